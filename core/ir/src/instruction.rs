//! Instructions: what is done ([`Op`]), and where in the function's arrays the operands and results are.

use crate::index::keywords;
use crate::{Align, CallSite, Intrinsic, Span};

/// One instruction. Read its lists through [`Function`](crate::Function)'s accessors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// What it does.
    pub op: Op,
    /// The promises whose breach makes the result poison.
    pub flags: Flags,
    /// Its run of `Function::operands`.
    pub operands: Span,
    /// The values that it defines, which are numbered consecutively.
    pub results: Span,
    /// Its run of `Function::targets` (phis and terminators) or `Function::numbers` (addresses and shuffles).
    pub list: Span,
    /// The line of the source text, from 1; or 0 if there is no text.
    pub line: u32,
}

impl Instruction {
    /// Whether it must run even when nothing uses its results.
    #[inline]
    pub const fn has_effect(&self) -> bool {
        self.op.has_effect() && !self.flags.contains(Flags::PURE)
    }
}

/// An operation. Each variant gives its `[operands]`; it has one result unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// A tag of its own is quicker to match than one hidden in a field.
#[repr(u8)]
pub enum Op {
    /// `[left, right]`
    Binary(BinaryOp),
    /// `[value]`
    FNeg,
    /// `[value]`
    Freeze,
    /// `[left, right]`: integers or pointers.
    ICmp(IntPredicate),
    /// `[left, right]`
    FCmp(FloatPredicate),
    /// `[value]`, to the type of the result.
    Cast(CastOp),
    /// `[condition, if true, if false]`
    Select,
    /// One operand for each of its targets, which are the predecessors: one entry for each edge, so a block that
    /// branches here twice is listed twice, with the same value. Phis come first in their block.
    Phi,
    /// `[]`, or `[count]` with an unsigned `i64` count. It is static if it has no count and is in the entry block.
    Alloca {
        /// The bytes in one element.
        size: u32,
        /// The alignment of the whole.
        align: Align,
    },
    /// `[address]`
    Load(Access),
    /// `[value, address]`; no result.
    Store(Access),
    /// `[base, index…]` with the numbers `[offset, scale…]`: the pointer `base + offset + Σ index × scale`.
    /// Indices are `i64`, and nothing is a vector.
    Address,
    /// `[address, value]`; the result is the old value.
    AtomicRmw(AtomicOp, Access),
    /// `[address, expected, new]`; two results: the old value, and an `i1` for success. It never fails spuriously,
    /// and has the one ordering whether it succeeds or not.
    CmpXchg(Access),
    /// `[]`; no result.
    Fence {
        /// At least acquire or release.
        ordering: Ordering,
        /// It orders only against signal handlers, and so needs no instruction.
        single_thread: bool,
    },
    /// `[vector, index]`
    ExtractElement,
    /// `[vector, scalar, index]`
    InsertElement,
    /// `[first, second]`, with a number for each lane of the result: a lane of the two joined, or -1 for poison.
    Shuffle,
    /// `[address of a va_list]`
    VaArg,
    /// `[callee, argument…]`; any number of results.
    Call(CallSite),
    /// Operands and results as in LLVM, constant flags included.
    Intrinsic(Intrinsic),
    /// `[]`, with one target.
    Jump,
    /// `[condition]`, with the targets `[if true, if false]`.
    Branch,
    /// `[value, case…]` with the targets `[default, case…]`. The cases are distinct constants.
    Switch,
    /// `[address]`, with every possible target.
    IndirectBranch,
    /// `[result…]`
    Return,
    /// `[]`
    Unreachable,
}

impl Op {
    /// The [names](Self::name) of the operations that are not a [`BinaryOp`], [`CastOp`] or [`Intrinsic`].
    #[rustfmt::skip]
    pub const OTHER_NAMES: &[&str] = &[
        "fneg", "freeze", "icmp", "fcmp", "select", "phi", "alloca", "load", "store", "getelementptr", "atomicrmw",
        "cmpxchg", "fence", "extractelement", "insertelement", "shufflevector", "va_arg", "call", "br", "switch",
        "indirectbr", "ret", "unreachable",
    ];

    /// LLVM's name for the opcode or the intrinsic.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Binary(op) => op.name(),
            Self::Cast(op) => op.name(),
            Self::Intrinsic(intrinsic) => intrinsic.name(),
            Self::FNeg => "fneg",
            Self::Freeze => "freeze",
            Self::ICmp(_) => "icmp",
            Self::FCmp(_) => "fcmp",
            Self::Select => "select",
            Self::Phi => "phi",
            Self::Alloca { .. } => "alloca",
            Self::Load(_) => "load",
            Self::Store(_) => "store",
            Self::Address => "getelementptr",
            Self::AtomicRmw(..) => "atomicrmw",
            Self::CmpXchg(_) => "cmpxchg",
            Self::Fence { .. } => "fence",
            Self::ExtractElement => "extractelement",
            Self::InsertElement => "insertelement",
            Self::Shuffle => "shufflevector",
            Self::VaArg => "va_arg",
            Self::Call(_) => "call",
            Self::Jump | Self::Branch => "br",
            Self::Switch => "switch",
            Self::IndirectBranch => "indirectbr",
            Self::Return => "ret",
            Self::Unreachable => "unreachable",
        }
    }

    /// Whether it ends a block.
    #[inline]
    pub const fn is_terminator(self) -> bool {
        matches!(
            self,
            Self::Jump | Self::Branch | Self::Switch | Self::IndirectBranch | Self::Return | Self::Unreachable
        )
    }

    /// Whether its list is of blocks, rather than of numbers.
    #[inline]
    pub const fn has_targets(self) -> bool {
        matches!(self, Self::Phi) || self.is_terminator()
    }

    /// Whether it must run even when nothing uses its results.
    #[inline]
    pub const fn has_effect(self) -> bool {
        match self {
            Self::Load(access) => !access.is_plain(),
            Self::Intrinsic(intrinsic) => intrinsic.has_effect(),
            Self::Store(_) | Self::AtomicRmw(..) | Self::CmpXchg(_) | Self::Fence { .. } => true,
            Self::VaArg | Self::Call(_) => true,
            _ => self.is_terminator(),
        }
    }
}

/// A set of promises about an instruction. Dropping any of them is always correct.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

impl Flags {
    /// No promise.
    pub const NONE: Self = Self(0);
    /// `nuw`, on `add`, `sub`, `mul`, `shl` and `trunc`.
    pub const NUW: Self = Self(1);
    /// `nsw`, on the same.
    pub const NSW: Self = Self(2);
    /// `exact`, on divisions and right shifts.
    pub const EXACT: Self = Self(4);
    /// `disjoint`, on `or`.
    pub const DISJOINT: Self = Self(8);
    /// `nneg`, on `zext` and `uitofp`.
    pub const NNEG: Self = Self(16);
    /// `samesign`, on `icmp`.
    pub const SAMESIGN: Self = Self(32);
    /// `inbounds`, on an address.
    pub const INBOUNDS: Self = Self(64);

    /// On a call: it only computes its results.
    pub(crate) const PURE: Self = Self(128);
    /// On a call: its callee is the C library's `sqrt` or `sqrtf`.
    pub(crate) const SQUARE_ROOT: Self = Self(256);
    /// On a phi: the source has a stack variable in its place.
    #[doc(hidden)]
    pub const PROMOTED: Self = Self(512);
    /// Each flag that has a keyword, with that.
    pub const ALL: &[(Self, &str)] = &[
        (Self::NUW, "nuw"),
        (Self::NSW, "nsw"),
        (Self::EXACT, "exact"),
        (Self::DISJOINT, "disjoint"),
        (Self::NNEG, "nneg"),
        (Self::SAMESIGN, "samesign"),
        (Self::INBOUNDS, "inbounds"),
    ];

    /// Whether all of `other` is promised.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl std::ops::BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How memory is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The promised alignment of the address.
    pub align: Align,
    /// The access may not be removed, merged or repeated.
    pub volatile: bool,
    /// The ordering, if the access is atomic.
    pub ordering: Option<Ordering>,
}

impl Access {
    /// An access that is neither volatile nor atomic.
    #[inline]
    pub const fn plain(align: Align) -> Self {
        Self { align, volatile: false, ordering: None }
    }

    /// Whether it is neither volatile nor atomic.
    #[inline]
    pub const fn is_plain(self) -> bool {
        !self.volatile && self.ordering.is_none()
    }
}

keywords! {
    /// An operation on two values of one type, lane by lane.
    BinaryOp {
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
        Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
    }
}

impl BinaryOp {
    /// Whether it works on floating-point values.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }
}

keywords! {
    /// A conversion. All but `bitcast` work lane by lane.
    CastOp {
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        PtrToInt = "ptrtoint", IntToPtr = "inttoptr", Bitcast = "bitcast",
    }
}

keywords! {
    /// A comparison of integers or pointers.
    IntPredicate {
        Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

impl IntPredicate {
    /// Whether it reads its operands as signed.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::Sgt | Self::Sge | Self::Slt | Self::Sle)
    }
}

keywords! {
    /// A comparison of floats. As a number, its bits from the lowest accept: equal, greater, less, unordered.
    FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une", True = "true",
    }
}

keywords! {
    /// What an `atomicrmw` does.
    AtomicOp {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or", Xor = "xor",
        Max = "max", Min = "min", UMax = "umax", UMin = "umin",
        FAdd = "fadd", FSub = "fsub", FMax = "fmax", FMin = "fmin",
    }
}

keywords! {
    /// The ordering of an atomic operation.
    Ordering {
        Unordered = "unordered", Monotonic = "monotonic", Acquire = "acquire", Release = "release",
        AcqRel = "acq_rel", SeqCst = "seq_cst",
    }
}
