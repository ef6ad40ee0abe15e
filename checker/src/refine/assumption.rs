//! What link 0 takes on trust about a function.

/// Something that a function's proof rests on, and that is not itself proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Assumption {
    /// The routines of libc, libm, libgcc and libatomic that stand for instructions do what their names say.
    LibraryRoutines,
    /// The formulas for integers of several words, which are proved at a few widths, hold above 128 bits.
    WideIntegers,
    /// The loop for multiplication above 1,024 bits is right. It is not looked into.
    LongArithmetic,
    /// The unwinder and the personality routine follow the tables, and restore the callee-saved registers at a landing pad.
    Unwinder,
    /// The bytes of inline assembly are its template's, with the registers that the certificate names; and they, and what
    /// they call, leave the stack and the other registers as they found them.
    InlineAssembly,
    /// The sections and symbols that the object has from `module asm` are that text's. They are not looked into.
    ModuleAssembly,
}

impl Assumption {
    /// Every assumption.
    pub const ALL: &[Self] = &[
        Self::LibraryRoutines,
        Self::WideIntegers,
        Self::LongArithmetic,
        Self::Unwinder,
        Self::InlineAssembly,
        Self::ModuleAssembly,
    ];

    /// Its stable name, in certificates and reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::LibraryRoutines => "library-routines",
            Self::WideIntegers => "wide-integers",
            Self::LongArithmetic => "long-arithmetic",
            Self::Unwinder => "unwinder",
            Self::InlineAssembly => "inline-assembly",
            Self::ModuleAssembly => "module-assembly",
        }
    }
}

/// A set of assumptions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Assumptions(u32);

impl Assumptions {
    /// Its members, in the order of [`Assumption::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Assumption> {
        Assumption::ALL.iter().copied().filter(move |&assumption| self.0 >> assumption as u32 & 1 == 1)
    }

    pub(super) fn with(self, assumption: Assumption) -> Self {
        Self(self.0 | 1 << assumption as u32)
    }
}
