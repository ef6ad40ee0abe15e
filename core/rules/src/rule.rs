//! What a rule is, once it has been read.
//!
//! A [`Form`] claims: in any machine state, and for any values of its variables that pass its guards, the replacement
//! leaves memory and whatever the guards do not call dead just as the pattern does. Nothing is left implicit in the
//! constants: that each immediate, scale and displacement can be encoded is among the guards, where the reader put it.

use regcert_model::x64::{Arg, Cond, Op};

use crate::Expr;

/// A named rewrite.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rule<'a> {
    /// Its name, by which certificates refer to it.
    pub name: &'a str,
    /// The line on which it starts, from 1.
    pub line: u32,
    /// The name and kind of each [`Var`] of its forms.
    pub variables: Vec<(&'a str, Kind)>,
    /// One form for each choice of its alternatives. The rule does what the first form that applies does.
    pub forms: Vec<Form>,
}

/// A variable: an index into [`Rule::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var(pub(crate) u8);

impl Var {
    /// The most variables in one rule.
    pub const LIMIT: usize = 16;

    /// Its position, below [`Var::LIMIT`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::LIMIT
    }
}

/// What a variable stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A general register other than `rsp`. Two variables may be the same register.
    General,
    /// An SSE register.
    Sse,
    /// A 64-bit constant.
    Constant,
    /// All of an address but its displacement.
    Address,
    /// A condition code.
    Condition,
}

/// A rule with its opcodes, widths and kinds of operand chosen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Form {
    /// Consecutive instructions, none of them volatile or locked: at least one, at most [`Form::LONGEST`]. A constant
    /// is bound where it first stands alone, in the order of instructions, then scale, displacement and immediate.
    pub pattern: Vec<Template>,
    /// What takes their place. It ends in a `jcc` if the pattern does, with the same target; no other is a jump.
    pub replacement: Vec<Template>,
    /// What must all hold.
    pub guards: Vec<Guard>,
}

impl Form {
    /// The most instructions on either side.
    pub const LONGEST: usize = 4;
}

/// An instruction with variables.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Template {
    /// The mnemonic.
    pub op: Op,
    /// The condition of `jcc`, `setcc` and `cmovcc`.
    pub condition: Option<Condition>,
    /// The arguments. A register of size `Xmmword` is an SSE register, whatever size the instruction gives it.
    pub args: [Arg<Var>; 3],
    /// The address of its memory argument.
    pub place: Option<Place>,
    /// The value of its immediate argument.
    pub imm: Option<Expr>,
}

/// A condition code with variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// This one.
    Fixed(Cond),
    /// Any.
    Same(Var),
    /// The negation of one that is already bound.
    Opposite(Var),
}

/// An address with variables.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Place {
    /// All but the displacement.
    pub registers: Registers,
    /// The displacement.
    pub displacement: Expr,
}

/// The part of an address that is not its displacement.
#[derive(Clone, Debug)]
pub enum Registers {
    /// Any base (`rsp` too), index and scale, with no anchor or with that of a symbol or a constant.
    Any(Var),
    /// Exactly these, and no anchor.
    Exactly {
        /// The base.
        base: Option<Var>,
        /// The index and its scale.
        index: Option<(Var, Expr)>,
    },
}

/// A status flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    /// `cf`.
    Carry,
    /// `pf`.
    Parity,
    /// `af`.
    Adjust,
    /// `zf`.
    Zero,
    /// `sf`.
    Sign,
    /// `of`.
    Overflow,
}

impl Flag {
    /// Every flag, in the order of their discriminants.
    pub const ALL: [Self; 6] = [Self::Carry, Self::Parity, Self::Adjust, Self::Zero, Self::Sign, Self::Overflow];

    /// Its name in a rule.
    pub const fn name(self) -> &'static str {
        ["cf", "pf", "af", "zf", "sf", "of"][self as usize]
    }

    /// Its bit in [`Guard::DeadFlags`].
    #[inline]
    pub const fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// One condition of a form. *Dead* means that no path from the end of the pattern reads it before writing it.
#[derive(Clone, Debug)]
pub enum Guard {
    /// These flags, a set of [`Flag::bit`], are dead.
    DeadFlags(u8),
    /// The register is dead above this many low bits: 0, or for a general register 8, 16 or 32.
    Dead(Var, u8),
    /// The two registers differ.
    Distinct(Var, Var),
    /// The register is neither the base nor the index of the address.
    Outside(Var, Var),
    /// The constant lies between these two, inclusive.
    Within(Expr, i64, i64),
    /// The constants are so related, as signed numbers.
    Compare(Expr, Relation, Expr),
}

/// A comparison of constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// `==`.
    Equal,
    /// `!=`.
    Unequal,
    /// `<`.
    Less,
    /// `<=`.
    AtMost,
}

impl Relation {
    /// Whether `left` is so related to `right`.
    #[inline]
    pub const fn holds(self, left: i64, right: i64) -> bool {
        match self {
            Self::Equal => left == right,
            Self::Unequal => left != right,
            Self::Less => left < right,
            Self::AtMost => left <= right,
        }
    }
}
