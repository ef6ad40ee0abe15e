//! Arithmetic on the constants of a rule. It is in 64 bits and wraps, exactly as the prover has it.

use crate::Var;

/// A constant, computed from those that a pattern binds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    /// A number.
    Literal(i64),
    /// A constant variable.
    Variable(Var),
    /// An operator on two operands.
    Binary(Operator, Box<[Expr; 2]>),
}

/// An operator on constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `+`.
    Add,
    /// `-`.
    Subtract,
    /// `*`.
    Multiply,
    /// `&`.
    And,
    /// `|`.
    Or,
    /// `^`.
    Xor,
    /// `<<`, by the count modulo 64.
    ShiftLeft,
    /// `>>`, signed, by the count modulo 64.
    ShiftRight,
    /// `sext(value, bits)`: the low `bits` of the value, sign-extended. `bits` counts modulo 64, and 0 means 64.
    SignExtend,
    /// `zext(value, bits)`: the same, zero-extended.
    ZeroExtend,
    /// `ctz(value)`: the number of trailing zeros, 64 for 0. Its second operand is not used.
    TrailingZeros,
}

impl Operator {
    /// Its result on two numbers.
    #[inline]
    pub const fn apply(self, left: i64, right: i64) -> i64 {
        let unused_bits = right.wrapping_neg() as u32;
        match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::ShiftLeft => left.wrapping_shl(right as u32),
            Self::ShiftRight => left.wrapping_shr(right as u32),
            Self::SignExtend => left.wrapping_shl(unused_bits).wrapping_shr(unused_bits),
            Self::ZeroExtend => (left as u64).wrapping_shl(unused_bits).wrapping_shr(unused_bits) as i64,
            Self::TrailingZeros => left.trailing_zeros() as i64,
        }
    }
}

impl Expr {
    /// `operator` on two operands, worked out if both are numbers.
    pub(crate) fn binary(operator: Operator, left: Self, right: Self) -> Self {
        match (operator, &left, &right) {
            (_, &Self::Literal(left), &Self::Literal(right)) => Self::Literal(operator.apply(left, right)),
            (Operator::Add, Self::Literal(0), _) => right,
            _ => Self::Binary(operator, Box::new([left, right])),
        }
    }

    /// Its value, given that of each variable by [`Var::index`].
    #[inline]
    pub fn value(&self, constants: &[i64; Var::LIMIT]) -> i64 {
        match self {
            Self::Literal(value) => *value,
            Self::Variable(var) => constants[var.index()],
            Self::Binary(operator, operands) => Self::operate(*operator, operands, constants),
        }
    }

    /// Apart from [`Expr::value`], so that the leaves, which are most expressions, need no call.
    fn operate(operator: Operator, [left, right]: &[Self; 2], constants: &[i64; Var::LIMIT]) -> i64 {
        operator.apply(left.value(constants), right.value(constants))
    }
}
