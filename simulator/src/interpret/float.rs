//! Floating-point operations on one lane, and what LLVM leaves open in them.
//!
//! A computed NaN has an unknown sign and payload, but is still known to be a NaN: so NaNs compare equal, and a program
//! that looks inside one is caught.

use regcert_ir::{FloatPredicate, Type};

use super::integer::Integers;
use super::value::{Bits, Word};
use crate::number::float::{Format, Operation};

pub(crate) fn format_of(ty: Type) -> Option<Format> {
    Some(match ty.scalar() {
        Type::Half => Format::Half,
        Type::Float => Format::Single,
        Type::Double => Format::Double,
        Type::Fp80 => Format::Extended,
        Type::Fp128 => Format::Quad,
        _ => return None,
    })
}

/// Bits that stand for the operand in arithmetic, if its unknown bits cannot matter.
pub(super) fn operand(format: Format, bits: Bits) -> Option<u128> {
    // The x87 has encodings without the integer bit, and the IR gives them no meaning.
    let exponent_is_zero = bits.value >> 64 & 0x7fff == 0;
    let strange = format == Format::Extended && exponent_is_zero == (bits.value >> 63 & 1 == 1);
    let certain = bits.unknown == 0 || format.is_nan(bits.value);
    (certain && !bits.poison && !strange).then_some(bits.value)
}

/// The result of arithmetic.
pub(super) fn result(format: Format, bits: u128) -> Bits {
    if format.is_nan(bits) {
        Bits::partly(format.nan(), format.sign() | (format.quiet() - 1))
    } else {
        Bits::known(bits)
    }
}

/// Applies `compute` to operands of the format `from`.
pub(super) fn arithmetic(from: Format, operands: &[Bits], to: Format, compute: impl FnOnce([u128; 3]) -> u128) -> Bits {
    let mut numbers = [0; 3];
    for (number, &bits) in numbers.iter_mut().zip(operands) {
        // A signalling NaN may be quieted, or pass through, or count as missing.
        match operand(from, bits).filter(|&bits| bits & from.quiet() != 0 || !from.is_nan(bits)) {
            Some(bits) => *number = bits,
            None => return Bits::spoiled(operands, to.width()),
        }
    }
    result(to, compute(numbers))
}

pub(super) fn apply(format: Format, operation: Operation, operands: &[Bits]) -> Bits {
    let result = arithmetic(format, operands, format, |numbers| format.apply(operation, numbers));
    let opposite_zeros = |a: Bits, b: Bits| a.value ^ b.value == format.sign() && a.value & b.value == 0;
    match (operation, operands) {
        (Operation::Extreme(_), &[a, b]) if result.get().is_some() && opposite_zeros(a, b) => {
            Bits::partly(0, format.sign())
        }
        _ => result,
    }
}

/// `magnitude` with the sign bit of `sign`.
pub(super) fn with_sign(format: Format, magnitude: Bits, sign: Bits) -> Bits {
    let join = |low: u128, high: u128| low & !format.sign() | high & format.sign();
    Bits::partly(join(magnitude.value, sign.value), join(magnitude.unknown, sign.unknown))
        .poisoned_if(magnitude.poison || sign.poison)
}

pub(super) fn compare(format: Format, predicate: FloatPredicate, a: Bits, b: Bits) -> Bits {
    let (Some(left), Some(right)) = (operand(format, a), operand(format, b)) else { return Bits::spoiled(&[a, b], 1) };
    let name = predicate.name();
    let holds = match (format.compare(left, right), name.get(1..).unwrap_or_default()) {
        _ if matches!(name, "true" | "false") => name == "true",
        (None, _) => name.starts_with('u'),
        (Some(order), "eq") => order.is_eq(),
        (Some(order), "ne") => order.is_ne(),
        (Some(order), "gt") => order.is_gt(),
        (Some(order), "ge") => order.is_ge(),
        (Some(order), "lt") => order.is_lt(),
        (Some(order), "le") => order.is_le(),
        (Some(_), _) => name == "ord",
    };
    Bits::known(holds.into())
}

/// The nearest float to an integer of any width.
pub(super) fn of_integer<W: Word>(format: Format, integer: Bits<W>, width: u32, signed: bool) -> Bits {
    let Some(value) = integer.get() else { return Bits::spoiled(&[integer], format.width()) };
    let integers = Integers::<W>::new(width);
    let negative = signed && integers.is_negative(value);
    let size = integers.negate_if(negative, value);
    // Of the bits past the first 128, it matters only whether any is set.
    let excess = (W::BITS - size.leading_zeros()).saturating_sub(128);
    let leading = (size >> excess as usize).low() | u128::from(size.trailing_zeros() < excess);
    let bits = format.scale(format.of_integer(leading, 128, false), excess as i32);
    Bits::known(if negative { bits | format.sign() } else { bits })
}

/// A float cut to an integer of any width. If it does not fit, the result is poison, or with `saturate` the nearest.
pub(super) fn to_integer<W: Word>(format: Format, float: Bits, width: u32, signed: bool, saturate: bool) -> Bits<W> {
    let Some(bits) = operand(format, float) else {
        return Bits::spoiled(&[float], width).poisoned_if(!saturate);
    };
    if format.is_nan(bits) {
        return Bits::known(W::zero()).poisoned_if(!saturate);
    }
    let (negative, size) = (bits & format.sign() != 0, bits & !format.sign());
    let most = match (signed, negative) {
        (false, false) => W::mask(width),
        (false, true) => W::zero(),
        (true, false) => W::mask(width - 1),
        (true, true) => W::mask(width - 1) + W::one(),
    };
    let size = format.split(size).1.filter(|&exponent| exponent <= W::BITS as i32).and_then(|exponent| {
        let excess = (exponent - 128).max(0);
        format.to_integer(format.scale(size, -excess), 128, false).ok().map(|leading| W::of(leading) << excess as usize)
    });
    let fitting = size.filter(|&size| size <= most);
    Bits::known(Integers::new(width).negate_if(negative, fitting.unwrap_or(most)))
        .poisoned_if(fitting.is_none() && !saturate)
}
