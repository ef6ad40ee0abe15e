//! Operations that are calls of reserved `llvm.*` declarations.
//!
//! [`Op`](crate::Op) and [`Intrinsic`](crate::Intrinsic) cannot grow, so a new operation is a call, as it is in LLVM.
//! A pass that does not know it sees a call of an external function, which is conservative. [`scan`](crate::scan)
//! declares those that a text names. Like a library routine, one that a pass calls needs no declaration: see
//! [`Module::builtin_symbol`](crate::Module::builtin_symbol).

use std::sync::LazyLock;

use memchr::memmem;

use regcert_model::x64;

use crate::{Call, Constant, Flags, Function, Global, GlobalKind, Inst, Module, Op, Passing, Type, Value};

/// What a call of a reserved name does. Each variant gives its `[arguments]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Builtin {
    /// `[to, from, length, volatile]`: `memcpy`, but it must call nothing.
    MemcpyInline,
    /// `[to, byte, length, volatile]`: `memset`, but it must call nothing.
    MemsetInline,
    /// `[]`: a breakpoint, after which the code goes on.
    DebugTrap,
    /// `[]`, giving an `i32`: C's `FLT_ROUNDS`.
    GetRounding,
    /// `[]`, giving an `i1`: whether an exception has left the last call of its block, whose results are then poison. Only
    /// operations with no effect stand between the two. The branch after it, which is its only use, then goes to a landing pad.
    Unwound,
    /// `[personality, cleanup, clause…]`, giving the exception and its `i32` selector. It follows the phis of a block that
    /// only unwinding leads to. A `catch` is a `ptr`, and a `filter` is an `i32` and then that many of them. All are constants.
    LandingPad,
    /// `[type]`, giving an `i32`: the selector of a `catch` of that type in this function.
    TypeId,
    /// The arguments and results of inline assembly. Each statement has a global of its own, whose name holds its text: see
    /// [`Assembly`](crate::assembly::Assembly).
    Assembly,
    /// The arguments and results of an `llvm.x86.*`, each of which has a global of its own name.
    Target,
    /// `[opcode, operand…]`, which only legalization makes: one x86 instruction that has no effect, by its position in
    /// [`Op::ALL`](regcert_model::x64::Op::ALL). That of SSE takes and gives vectors. `mul` and `imul` give both halves of
    /// a product of two `i64`. `add` and `sub` take the `i64` limbs of two numbers, and give those of the result.
    Machine,
}

impl Builtin {
    /// Every variant, in order.
    pub const ALL: &[Self] = &[
        Self::MemcpyInline,
        Self::MemsetInline,
        Self::DebugTrap,
        Self::GetRounding,
        Self::Unwound,
        Self::LandingPad,
        Self::TypeId,
        Self::Assembly,
        Self::Target,
        Self::Machine,
    ];

    /// The name of its global, which has no type suffixes; or how the names of its globals start.
    pub const fn name(self) -> &'static str {
        match self {
            Self::MemcpyInline => "llvm.memcpy.inline",
            Self::MemsetInline => "llvm.memset.inline",
            Self::DebugTrap => "llvm.debugtrap",
            Self::GetRounding => "llvm.get.rounding",
            Self::Unwound => "llvm.regcert.unwound",
            Self::LandingPad => "llvm.regcert.landingpad",
            Self::TypeId => "llvm.eh.typeid.for",
            Self::Assembly => "llvm.regcert.asm ",
            Self::Target => "llvm.x86.",
            Self::Machine => "llvm.regcert.machine",
        }
    }

    /// Those that a text may have something lowered to.
    pub(crate) fn mentioned_in(text: &str) -> impl Iterator<Item = Self> {
        let mut is_mentioned = [false; Self::ALL.len()];
        for start in memmem::find_iter(text.as_bytes(), "llvm.") {
            for (&builtin, is_mentioned) in Self::ALL.iter().zip(&mut is_mentioned) {
                *is_mentioned |= text[start..].starts_with(builtin.name());
            }
            is_mentioned[Self::GetRounding as usize] |= text[start..].starts_with("llvm.flt.rounds");
        }
        let lands = memmem::find(text.as_bytes(), b"landingpad ").is_some();
        Self::ALL.iter().copied().filter(move |&builtin| match builtin {
            Self::Assembly | Self::Target | Self::Machine => false,
            Self::Unwound | Self::LandingPad => lands,
            _ => is_mentioned[builtin as usize],
        })
    }

    #[inline]
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let is_named = |builtin: &Self| match builtin {
            Self::Assembly | Self::Target => name.starts_with(builtin.name()),
            _ => name == builtin.name(),
        };
        name.starts_with("llvm.").then(|| Self::ALL.iter().copied().find(is_named))?
    }
}

impl Function {
    /// Appends a call of [`Builtin::Machine`].
    #[doc(hidden)]
    pub fn push_machine(&mut self, module: &Module, op: x64::Op, operands: &[Value], results: &[Type]) -> Inst {
        let callee = self.add_constant(Type::Ptr, Constant::Symbol(module.builtin_symbol(Builtin::Machine), 0));
        let head = [callee, self.add_bits(Type::I32, &[op as u64])];
        let site = self.add_call(Call::default(), &vec![Passing::Plain; operands.len() + 1]);
        let inst = self.push(Op::Call(site), &[&head, operands].concat(), results);
        self[inst].flags = Flags::PURE;
        inst
    }
}

/// The declaration of each of [`Builtin::ALL`].
pub(crate) fn declarations() -> &'static [Global] {
    static ALL: LazyLock<Vec<Global>> = LazyLock::new(|| {
        Builtin::ALL.iter().map(|builtin| Global::new(builtin.name(), GlobalKind::ExternalFunction)).collect()
    });
    &ALL
}
