//! What the index of the rules is keyed by. The build script has this file too.

use regcert_model::x64::{Access, Arg, Instr, Op, Size};
use regcert_model::{Class, Reg};
use regcert_rules::Template;

/// An opcode with the kind and size of each argument: all that a form fixes about an instruction but its values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape(u32);

impl Shape {
    /// The shape of what no rule may touch.
    const UNTOUCHABLE: Self = Self(1 << 31);

    #[inline]
    pub fn of(instr: &Instr<Reg>) -> Self {
        if instr.access != Access::Plain {
            return Self::UNTOUCHABLE;
        }
        Self::pack(instr.op, &instr.args, |register| register.class() != Class::Int)
    }

    pub fn of_template(template: &Template) -> Self {
        Self::pack(template.op, &template.args, |_| false)
    }

    #[inline]
    fn pack<R: Copy>(op: Op, args: &[Arg<R>; 3], is_sse: impl Fn(R) -> bool) -> Self {
        Self(args.iter().fold(op as u32, |packed, &arg| {
            let code = match arg {
                Arg::None => 0,
                Arg::Imm => 1,
                Arg::Target => 2,
                Arg::Reg(register, _) if is_sse(register) => 8 + Size::Xmmword as u32,
                Arg::Reg(_, size) => 8 + size as u32,
                Arg::Mem(size) => 16 + size as u32,
                _ => 3,
            };
            packed << 5 | code
        }))
    }
}

/// The key of the forms that end in `last`, after `previous` or after nothing.
#[inline]
pub fn key(previous: Option<Shape>, last: Shape) -> u64 {
    previous.map_or(0, |shape| u64::from(shape.0) + 1) << 32 | u64::from(last.0)
}
