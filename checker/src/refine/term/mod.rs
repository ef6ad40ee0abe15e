//! Terms: strings of bits, as expressions over unknowns.
//!
//! Terms are shared, so two that are built alike have one number, and a term's parts have lower numbers than it has.
//! The constructors bring each to a normal form, and most of what the compiler does then vanishes: the machine's term
//! and the source's are the same number. Every such step is a named *law*, which `regcert prove` proves.
//!
//! A term has no place in the code. Each unknown stands for the latest value of one definition, and a load names the
//! state of memory that it reads.

mod compare;
mod divide;
mod float;
mod formulas;
mod linear;
mod logic;
mod show;
mod table;
mod wide;
mod wiring;

use std::cell::{Cell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use float::{relation, significand_bits};
use table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(u32);

/// One state of memory. Each block starts one, and so does each effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Memory(pub u32);

/// A word that is fixed while the function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// The address of this global of the source.
    Global(u32),
    /// The address of this symbol of the machine function, which is no global of the source.
    Foreign(u32),
    /// The offset of this thread-local from the thread pointer.
    ThreadOffset(u32),
    ThreadPointer,
    /// The stack protector's value.
    Guard,
    Object(u32),
    Incoming,
    Outgoing,
    Table(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Logic {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shift {
    Left,
    Right,
    /// To the right, with copies of the sign.
    Arithmetic,
}

/// A function of which the checker knows only that equal operands give equal results. Widths tell the float formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Function {
    Product,
    HighProduct {
        signed: bool,
    },
    Quotient {
        signed: bool,
    },
    Remainder {
        signed: bool,
    },
    FloatSum,
    FloatDifference,
    FloatProduct,
    FloatQuotient,
    /// Ordered, and less or equal. Every comparison of floats is a function of this one in both directions.
    AtMost,
    // These have one operand, which stands in both places.
    SquareRoot,
    FloatToFloat,
    SignedToFloat,
    /// Toward zero. What does not fit gives the sign bit alone.
    FloatToSigned,
    /// The library routine with this number.
    Routine(u32),
}

impl Function {
    /// Floats commute but for the payload of a NaN, which LLVM leaves open.
    pub fn commutes(self) -> bool {
        matches!(self, Self::Product | Self::HighProduct { .. } | Self::FloatSum | Self::FloatProduct)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// At most 64 bits. A wider constant is a join of these.
    Number(u64),
    /// `undef` or poison. Only the source has it, and only under joins: see [`Terms::defined`].
    Undefined,
    Unknown(u32),
    Place(Place),
    /// The bits of `memory` that start `bit` bits from the address `base`.
    Load {
        base: Term,
        memory: Memory,
        bit: i64,
    },
    /// Its operand, which no law looks at: see [`Terms::sealed`].
    Sealed(Term),
    /// The bits of a term from this one up.
    Slice(Term, u32),
    /// The lowest piece, which is no join, and the rest.
    Join(Term, Term),
    /// One bit in every place.
    Fill(Term),
    /// Sums and multiples have at most 64 bits, and any constant is the second operand of the outermost sum.
    Add(Term, Term),
    Scale(Term, i64),
    Logic(Logic, Term, Term),
    Not(Term),
    Equal(Term, Term),
    /// Less, as unsigned numbers.
    Below(Term, Term),
    /// Less, as signed numbers.
    Less(Term, Term),
    /// A condition, and the values if it is 1 and if it is 0.
    Choose(Term, Term, Term),
    /// By an unsigned count of any width. A large count shifts everything out.
    Shift(Shift, Term, Term),
    /// The position of the highest one, or 0 if there is none.
    Highest(Term),
    /// The position of the lowest one, or 0 if there is none.
    Lowest(Term),
    Apply(Function, Term, Term),
}

#[derive(Clone, Copy)]
struct Stored {
    node: Node,
    width: u32,
    /// A hash that respects sums and multiples, so that `(a + b) + c` meets `a + (b + c)` in the table.
    print: u64,
    /// Whether it is what a value of the source comes down to.
    is_held: bool,
}

/// The terms of one function. Constructors take `&self`, so that formulas nest as they read.
#[derive(Default)]
pub(super) struct Terms {
    stored: RefCell<Vec<Stored>>,
    table: RefCell<Table>,
    /// Spare buffers for lists of pieces.
    spare: RefCell<Vec<Vec<Term>>>,
    /// The last two terms that could not be shown equal, for messages.
    pub unequal: Cell<Option<(Term, Term)>>,
    /// Terms that have been shown to equal an earlier one.
    pub twins: RefCell<FxHashMap<Term, Term>>,
    /// The work that the current question may still take.
    pub steps_left: Cell<usize>,
    /// The questions that have been answered yes, in any function.
    pub proved: RefCell<FxHashSet<Vec<(Node, u32)>>>,
    /// The laws used so far, if someone is asking.
    laws: Cell<Option<Vec<&'static str>>>,
    is_logging: bool,
}

impl Node {
    /// The same kind of term, of other operands. A load has none.
    #[inline]
    pub fn map(self, mut f: impl FnMut(Term) -> Term) -> Self {
        match self {
            Self::Number(_) | Self::Undefined | Self::Unknown(_) | Self::Place(_) | Self::Load { .. } => self,
            Self::Sealed(a) => Self::Sealed(f(a)),
            Self::Slice(a, low) => Self::Slice(f(a), low),
            Self::Join(a, b) => Self::Join(f(a), f(b)),
            Self::Fill(a) => Self::Fill(f(a)),
            Self::Add(a, b) => Self::Add(f(a), f(b)),
            Self::Scale(a, factor) => Self::Scale(f(a), factor),
            Self::Logic(op, a, b) => Self::Logic(op, f(a), f(b)),
            Self::Not(a) => Self::Not(f(a)),
            Self::Equal(a, b) => Self::Equal(f(a), f(b)),
            Self::Below(a, b) => Self::Below(f(a), f(b)),
            Self::Less(a, b) => Self::Less(f(a), f(b)),
            Self::Choose(a, b, c) => Self::Choose(f(a), f(b), f(c)),
            Self::Shift(shift, a, b) => Self::Shift(shift, f(a), f(b)),
            Self::Highest(a) => Self::Highest(f(a)),
            Self::Lowest(a) => Self::Lowest(f(a)),
            Self::Apply(function, a, b) => Self::Apply(function, f(a), f(b)),
        }
    }

    pub fn operands(self) -> impl Iterator<Item = Term> {
        let (mut operands, mut count) = ([Term(0); 3], 0);
        self.map(|operand| {
            (operands[count], count) = (operand, count + 1);
            operand
        });
        operands.into_iter().take(count)
    }
}

impl Term {
    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The low `width` bits of `bits`, for a width of 1 to 64.
pub(super) fn truncated(bits: u64, width: u32) -> u64 {
    bits & u64::MAX >> (64 - width)
}

/// The same, as a signed number.
pub(super) fn signed(bits: u64, width: u32) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width)
}

impl Terms {
    /// Terms that keep a list of the laws that they use.
    pub fn logging() -> Self {
        Self { is_logging: true, ..Self::default() }
    }

    pub fn take_laws(&self) -> Vec<&'static str> {
        self.laws.take().unwrap_or_default()
    }

    /// Forgets every term, and makes room for about `expected`.
    pub fn reset(&mut self, expected: usize) {
        self.stored.get_mut().clear();
        self.unequal.set(None);
        *self.twins.get_mut() = FxHashMap::default();
        self.table.get_mut().reset(expected);
    }

    pub fn len(&self) -> usize {
        self.stored.borrow().len()
    }

    #[inline]
    pub fn node(&self, term: Term) -> Node {
        self.stored.borrow()[term.index()].node
    }

    #[inline]
    pub fn width(&self, term: Term) -> u32 {
        self.stored.borrow()[term.index()].width
    }

    #[inline]
    pub fn as_number(&self, term: Term) -> Option<u64> {
        if let Node::Number(bits) = self.node(term) { Some(bits) } else { None }
    }

    /// What `term` only moves the bits of, or adds a constant to. The laws see through such a step.
    #[inline]
    pub fn beneath(&self, term: Term) -> Option<Term> {
        match self.node(term) {
            Node::Slice(inner, _) | Node::Fill(inner) | Node::Not(inner) => Some(inner),
            Node::Add(inner, offset) if self.as_number(offset).is_some() => Some(inner),
            _ => None,
        }
    }

    /// Notes that both sides have `term` as a value, so that proofs about later ones need seldom look into it.
    #[inline]
    pub fn hold(&self, term: Term) {
        for mut piece in self.pieces(term) {
            while let Some(inner) = self.beneath(piece) {
                piece = inner;
            }
            self.stored.borrow_mut()[piece.index()].is_held = true;
        }
    }

    pub fn is_held(&self, term: Term) -> bool {
        self.stored.borrow()[term.index()].is_held
    }

    /// `bits`, cut or zero-extended to `width`.
    pub fn number(&self, bits: u64, width: u32) -> Term {
        if width > 64 || width == 0 {
            return self.words(&[bits], width);
        }
        self.make(Node::Number(truncated(bits, width)), width)
    }

    /// `value`, cut or sign-extended to the width of `like`.
    #[inline]
    pub fn like(&self, like: Term, value: i64) -> Term {
        match self.width(like) {
            width @ ..=64 => self.number(value as u64, width),
            width => self.sign_extend(self.number(value as u64, 64), width),
        }
    }

    /// The number with these words, lowest first.
    pub fn words(&self, words: &[u64], width: u32) -> Term {
        let word = |index: u32| words.get(index as usize).copied().unwrap_or(0);
        self.join((0..width.div_ceil(64)).map(|index| self.number(word(index), (width - 64 * index).min(64))))
    }

    #[inline]
    pub fn bit(&self, value: bool) -> Term {
        self.number(value.into(), 1)
    }

    /// A term that equals no other.
    #[inline]
    pub fn unknown(&self, width: u32) -> Term {
        // Nobody can ask for it again, so it stays out of the table.
        let node = Node::Unknown(self.len() as u32);
        self.push(Stored { node, width, print: self.print(node, width), is_held: false })
    }

    pub fn undefined(&self, width: u32) -> Term {
        self.make(Node::Undefined, width)
    }

    #[inline]
    pub fn place(&self, place: Place) -> Term {
        self.make(Node::Place(place), 64)
    }

    /// The `width` bits at `address`.
    #[inline]
    pub fn load(&self, address: Term, memory: Memory, width: u32) -> Term {
        let (base, offset) = self.base_and_offset(address);
        // An offset too large to count in bits stays in the base.
        let (base, bit) = if offset.unsigned_abs() < 1 << 59 { (base, 8 * offset) } else { (address, 0) };
        self.make(Node::Load { base, memory, bit }, width)
    }

    pub fn apply(&self, function: Function, first: Term, second: Term, width: u32) -> Term {
        if function.commutes() && second < first {
            return self.law("commute", self.make(Node::Apply(function, second, first), width));
        }
        self.make(Node::Apply(function, first, second), width)
    }

    /// Marks `result` as given by the law `name`.
    #[inline]
    fn law(&self, name: &'static str, result: Term) -> Term {
        if self.is_logging {
            self.log(name);
        }
        result
    }

    #[cold]
    fn log(&self, name: &'static str) {
        let mut laws = self.take_laws();
        laws.push(name);
        self.laws.set(Some(laws));
    }

    #[inline]
    fn push(&self, term: Stored) -> Term {
        let mut stored = self.stored.borrow_mut();
        stored.push(term);
        Term(stored.len() as u32 - 1)
    }
}
