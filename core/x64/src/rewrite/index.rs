//! Finds the few forms worth trying, by the shapes of the last two instructions.

use std::sync::LazyLock;

use regcert_model::x64::{Access, Arg, Instr, Op, Size};
use regcert_model::{Class, Reg};
use regcert_rules::{Form, Guard, Template};
use rustc_hash::FxHashMap;

use super::usage::Parts;

pub static INDEX: LazyLock<Index> = LazyLock::new(Index::of_built_in_rules);

/// An opcode with the kind and size of each argument: all that a form fixes about an instruction but its values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape(u32);

impl Shape {
    /// The shape of what no rule may touch.
    const UNTOUCHABLE: Self = Self(u32::MAX);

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

/// One form of a rule.
pub struct Entry {
    pub rule: &'static str,
    pub form: &'static Form,
    /// The flags that its guards need dead, which is the cheapest thing to test.
    pub dead_flags: Parts,
}

/// The forms that end in one shape.
#[derive(Default)]
struct Ending {
    /// Those of several instructions, by the shape of the last but one.
    after: FxHashMap<Shape, Vec<Entry>>,
    alone: Vec<Entry>,
}

pub struct Index(FxHashMap<Shape, Ending>);

impl Index {
    fn of_built_in_rules() -> Self {
        let mut endings = FxHashMap::<Shape, Ending>::default();
        for rule in regcert_rules::built_in() {
            for form in &rule.forms {
                let mut shapes = form.pattern.iter().rev().map(Shape::of_template);
                let Some(last) = shapes.next() else { continue };
                let ending = endings.entry(last).or_default();
                let entries = shapes.next().map_or(&mut ending.alone, |shape| ending.after.entry(shape).or_default());
                let dead_flags = form.guards.iter().fold(Parts::NONE, |parts, guard| match *guard {
                    Guard::DeadFlags(flags) => parts | Parts::flags(flags),
                    _ => parts,
                });
                entries.push(Entry { rule: rule.name, form, dead_flags });
            }
        }
        Self(endings)
    }

    /// The first entry that `accepts` among those that end in these shapes, the single instructions last.
    #[inline]
    pub fn find(
        &self,
        previous: Option<Shape>,
        last: Shape,
        mut accepts: impl FnMut(&Entry) -> bool,
    ) -> Option<&Entry> {
        let ending = self.0.get(&last)?;
        let several = previous.and_then(|shape| ending.after.get(&shape));
        let found = several.and_then(|entries| entries.iter().find(|entry| accepts(entry)));
        found.or_else(|| ending.alone.iter().find(|entry| accepts(entry)))
    }
}
