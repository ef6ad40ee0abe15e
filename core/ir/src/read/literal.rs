//! Scalar and vector constants as trees, folded as they are built into what a relocation can hold.

use crate::{BinaryOp, CastOp, Op, Symbol, Type};

#[derive(Clone)]
pub(super) struct Literal {
    pub ty: Type,
    pub form: Form,
}

#[derive(Clone)]
pub(super) enum Form {
    /// Zero-extended, for a scalar of at most 64 bits.
    Bits(u64),
    /// The words of a wider scalar, lowest first.
    Wide(Vec<u64>),
    Undef,
    Poison,
    /// `symbol + addend - minus`, cut to the type, which has at most 64 bits.
    Address {
        symbol: Symbol,
        minus: Option<Symbol>,
        addend: i64,
    },
    Vector(Vec<Literal>),
    /// What did not fold.
    Operation(Op, Vec<Literal>),
}

impl Literal {
    pub fn bits(ty: Type, bits: u64) -> Self {
        Self::words(ty, &[bits])
    }

    /// A scalar from words that are cut or zero-extended to fit.
    pub fn words(ty: Type, words: &[u64]) -> Self {
        let word = |index| crate::function::word_of(words, ty.bits(), index);
        let count = ty.bits().div_ceil(64);
        Self { ty, form: if count == 1 { Form::Bits(word(0)) } else { Form::Wide((0..count).map(word).collect()) } }
    }

    pub fn zero(ty: Type) -> Self {
        Self::bits(ty.scalar(), 0).splat(ty)
    }

    /// This scalar in every lane of `ty`.
    pub fn splat(self, ty: Type) -> Self {
        if ty.is_vector() { Self { ty, form: Form::Vector(vec![self; ty.lanes()]) } } else { self }
    }

    pub fn symbol(symbol: Symbol) -> Self {
        Self { ty: Type::Ptr, form: Form::Address { symbol, minus: None, addend: 0 } }
    }

    pub fn signed(&self) -> Option<i64> {
        let Form::Bits(bits) = self.form else { return None };
        let unused = 64 - self.ty.bits();
        Some((bits << unused) as i64 >> unused)
    }

    pub fn cast(self, op: CastOp, ty: Type) -> Self {
        use CastOp::*;
        let keeps_low_bits = !ty.is_vector() && crate::verify::is_valid_cast(op, self.ty, ty);
        match (op, &self.form) {
            (Bitcast, _) if self.ty == ty => self,
            (Trunc | ZExt | PtrToInt | IntToPtr | Bitcast, &Form::Bits(bits)) if keeps_low_bits => Self::bits(ty, bits),
            (Trunc | PtrToInt | IntToPtr, Form::Address { .. }) if keeps_low_bits && ty.bits() <= self.ty.bits() => {
                Self { ty, ..self }
            }
            _ => Self { ty, form: Form::Operation(Op::Cast(op), vec![self]) },
        }
    }

    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Self {
        use BinaryOp::{Add, Mul, Sub};
        let ty = left.ty;
        let form = match (op, &left.form, &right.form) {
            _ if !ty.is_int() || ty != right.ty => None,
            (Add, &Form::Bits(a), &Form::Bits(b)) => return Self::bits(ty, a.wrapping_add(b)),
            (Sub, &Form::Bits(a), &Form::Bits(b)) => return Self::bits(ty, a.wrapping_sub(b)),
            (Mul, &Form::Bits(a), &Form::Bits(b)) => return Self::bits(ty, a.wrapping_mul(b)),
            (Add, Form::Bits(_), Form::Address { .. }) => return Self::binary(op, right, left),
            (Add | Sub, &Form::Address { symbol, minus, addend }, Form::Bits(_)) => right.signed().map(|amount| {
                let addend = if op == Add { addend.wrapping_add(amount) } else { addend.wrapping_sub(amount) };
                Form::Address { symbol, minus, addend }
            }),
            (
                Sub,
                &Form::Address { symbol, minus: None, addend: a },
                &Form::Address { symbol: other, minus: None, addend: b },
            ) => Some(if symbol == other {
                Self::bits(ty, a.wrapping_sub(b) as u64).form
            } else {
                Form::Address { symbol, minus: Some(other), addend: a.wrapping_sub(b) }
            }),
            _ => None,
        };
        Self { ty, form: form.unwrap_or_else(|| Form::Operation(Op::Binary(op), vec![left, right])) }
    }

    /// This pointer, moved by an `i64` number of bytes.
    pub fn moved(self, bytes: Self) -> Self {
        Self::binary(BinaryOp::Add, self.cast(CastOp::PtrToInt, Type::I64), bytes).cast(CastOp::IntToPtr, Type::Ptr)
    }
}

/// An integer of any width, in decimal or as `u0x…`.
pub(super) fn integer(ty: Type, text: &str) -> Option<Literal> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let (radix, digits) = digits.strip_prefix("u0x").map_or((10, digits), |digits| (16, digits));
    if digits.is_empty() || digits.len() > crate::limits::BITS as usize {
        return None;
    }
    let mut words = vec![0u64; ty.bits().div_ceil(64) as usize];
    for digit in digits.chars() {
        let mut carry = u64::from(digit.to_digit(radix)?);
        for word in &mut words {
            (*word, carry) = word.carrying_mul(radix.into(), carry);
        }
    }
    if negative {
        let mut borrow = false;
        for word in &mut words {
            (*word, borrow) = 0u64.borrowing_sub(*word, borrow);
        }
    }
    Some(Literal::words(ty, &words))
}

/// A float, in decimal or in one of LLVM's hexadecimal forms. It must be exact in `ty`.
pub(super) fn float(ty: Type, text: &str) -> Option<Literal> {
    let hexadecimal = |prefix| u128::from_str_radix(text.strip_prefix(prefix)?, 16).ok();
    let bits = match ty {
        Type::Fp80 => hexadecimal("0xK")?,
        // The low word is written first.
        Type::Fp128 => hexadecimal("0xL")?.rotate_left(64),
        Type::Half if text.starts_with("0xH") => hexadecimal("0xH")?,
        _ => {
            let double = match hexadecimal("0x") {
                Some(bits) => u64::try_from(bits).ok()?,
                None => text.parse::<f64>().ok().filter(|_| text.contains('.'))?.to_bits(),
            };
            u128::from(match ty {
                Type::Half => narrow(double, 5, 10)?,
                Type::Float => narrow(double, 8, 23)?,
                _ => double,
            })
        }
    };
    Some(Literal::words(ty, &[bits as u64, (bits >> 64) as u64]))
}

/// A double in a narrower format, if it is exact there. This is done on bits, so that a NaN keeps its payload.
fn narrow(double: u64, exponent_bits: u32, fraction_bits: u32) -> Option<u64> {
    let (exponent, fraction) = ((double >> 52 & 0x7ff) as i64, double & ((1 << 52) - 1));
    let all_ones = (1i64 << exponent_bits) - 1;
    let dropped = 52 - fraction_bits;
    let (exponent, fraction, dropped) = match exponent - 1023 + all_ones / 2 {
        _ if exponent == 0x7ff => (all_ones, fraction, dropped),
        _ if exponent == 0 => (0, fraction, 63),
        biased if biased >= all_ones => return None,
        biased @ 1.. => (biased, fraction, dropped),
        biased => (0, fraction | 1 << 52, (dropped + (1 - biased) as u32).min(63)),
    };
    let sign = double >> 63 << (exponent_bits + fraction_bits);
    (fraction.trailing_zeros() >= dropped).then_some(sign | (exponent as u64) << fraction_bits | fraction >> dropped)
}
