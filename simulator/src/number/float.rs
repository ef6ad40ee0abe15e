//! IEEE arithmetic on bit patterns, in software, so that every host gives the same answers.

use std::cmp::Ordering;

use bnum::types::U256;
use rustc_apfloat::ieee::{Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::{low_bits, sign_extend};

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Half,
    Single,
    Double,
    Extended,
    Quad,
}

/// An operation on one, two or three numbers of one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    MultiplyAdd,
    SquareRoot,
    Integral(Round),
    /// The smaller or the larger, ignoring a NaN.
    Extreme(Ordering),
    /// The smaller or the larger, or NaN if either is; -0 is below +0.
    StrictExtreme(Ordering),
}

macro_rules! with_type {
    ($format:expr, $name:ident => $body:expr) => {
        match $format {
            Format::Half => {
                type $name = Half;
                $body
            }
            Format::Quad => {
                type $name = Quad;
                $body
            }
            Format::Single => {
                type $name = Single;
                $body
            }
            Format::Double => {
                type $name = Double;
                $body
            }
            Format::Extended => {
                type $name = X87DoubleExtended;
                $body
            }
        }
    };
}

impl Operation {
    pub fn arity(self) -> usize {
        match self {
            Self::SquareRoot | Self::Integral(_) => 1,
            Self::MultiplyAdd => 3,
            _ => 2,
        }
    }

    /// The operation of a C function or an LLVM intrinsic, without its type suffix.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "fmod" => Self::Remainder,
            "fma" => Self::MultiplyAdd,
            "sqrt" => Self::SquareRoot,
            "floor" => Self::Integral(Round::TowardNegative),
            "ceil" => Self::Integral(Round::TowardPositive),
            "trunc" => Self::Integral(Round::TowardZero),
            "round" => Self::Integral(Round::NearestTiesToAway),
            "rint" | "nearbyint" | "roundeven" => Self::Integral(Round::NearestTiesToEven),
            "fmin" | "minnum" => Self::Extreme(Ordering::Less),
            "fmax" | "maxnum" => Self::Extreme(Ordering::Greater),
            "minimum" => Self::StrictExtreme(Ordering::Less),
            "maximum" => Self::StrictExtreme(Ordering::Greater),
            _ => return None,
        })
    }

    fn apply<F: Float>(self, [a, b, c]: [F; 3]) -> F {
        match self {
            Self::Add => (a + b).value,
            Self::Subtract => (a - b).value,
            Self::Multiply => (a * b).value,
            Self::Divide => (a / b).value,
            Self::Remainder => a.c_fmod(b).value,
            Self::MultiplyAdd => a.mul_add(b, c).value,
            Self::SquareRoot => square_root(a),
            Self::Integral(round) => a.round_to_integral(round).value,
            Self::Extreme(Ordering::Less) => a.min(b),
            Self::Extreme(_) => a.max(b),
            Self::StrictExtreme(Ordering::Less) => a.minimum(b),
            Self::StrictExtreme(_) => a.maximum(b),
        }
    }
}

fn square_root<F: Float>(value: F) -> F {
    if value.is_nan() || value.is_zero() || value.is_pos_infinity() {
        return value;
    }
    if value.is_negative() {
        return F::NAN;
    }
    // Scaled by an even power of two to an integer, whose root has a few more bits than the format.
    let precision = F::PRECISION as i32;
    let shift = precision - 1 - value.ilogb();
    let scale = (shift + precision + 8) & !1;
    let significand = value.to_bits() & low_bits(F::PRECISION as u32 - 1);
    let significand = match value.is_denormal() {
        true => significand << (significand.leading_zeros() - (128 - precision as u32)),
        false => significand | 1 << (precision - 1),
    };
    let square = U256::from(significand) << (scale - shift) as u32;
    let mut root = 0u128;
    for bit in (0..precision + 5).rev() {
        let guess = U256::from(root | 1 << bit);
        root |= u128::from(guess * guess <= square) << bit;
    }
    let inexact = U256::from(root) * U256::from(root) != square;
    F::from_u128(root << 1 | u128::from(inexact)).value.scalbn(-scale / 2 - 1)
}

impl Format {
    pub fn width(self) -> u32 {
        with_type!(self, F => F::BITS as u32)
    }

    pub fn sign(self) -> u128 {
        1 << (self.width() - 1)
    }

    /// The bit that makes a NaN quiet. The payload lies below it.
    pub fn quiet(self) -> u128 {
        with_type!(self, F => 1 << (F::PRECISION - 2))
    }

    pub fn nan(self) -> u128 {
        with_type!(self, F => F::NAN.to_bits())
    }

    pub fn is_nan(self, bits: u128) -> bool {
        with_type!(self, F => F::from_bits(bits).is_nan())
    }

    /// The one bit of `llvm.is.fpclass`'s mask that describes this number.
    pub fn class(self, bits: u128) -> u32 {
        with_type!(self, F => {
            let value = F::from_bits(bits);
            let size = [value.is_zero(), value.is_denormal(), value.is_finite(), true].iter().position(|&is| is);
            let size = size.unwrap_or_default();
            match (value.is_nan(), value.is_negative()) {
                (true, _) => 1 << u32::from(!value.is_signaling()),
                (_, true) => 1 << (5 - size),
                (_, false) => 1 << (6 + size),
            }
        })
    }

    pub fn apply(self, operation: Operation, operands: [u128; 3]) -> u128 {
        match (self, operation) {
            // IEEE 754 leaves the host no choice, and it is far quicker. Two roundings do no harm at these widths.
            (Self::Half | Self::Single | Self::Double, Operation::SquareRoot) => {
                self.of_host(self.to_host(operands[0]).sqrt())
            }
            (Self::Single | Self::Double, Operation::Remainder) => {
                self.of_host(self.to_host(operands[0]) % self.to_host(operands[1]))
            }
            _ => with_type!(self, F => operation.apply(operands.map(F::from_bits)).to_bits()),
        }
    }

    /// The number times two to the power of `exponent`.
    pub fn scale(self, bits: u128, exponent: i32) -> u128 {
        with_type!(self, F => F::from_bits(bits).scalbn(exponent.clamp(-50_000, 50_000)).to_bits())
    }

    /// A fraction in [0.5, 1), and the exponent that scales it back. An infinity or a NaN has none.
    pub fn split(self, bits: u128) -> (u128, Option<i32>) {
        with_type!(self, F => {
            let (value, mut exponent) = (F::from_bits(bits), 0);
            (value.frexp(&mut exponent).to_bits(), value.is_finite().then_some(exponent))
        })
    }

    /// The number to an integer power, by the squarings that compilers' runtimes use.
    pub fn power(self, mut bits: u128, exponent: i32) -> u128 {
        let one = self.of_host(1.0);
        let mut product = one;
        for position in 0..32 - exponent.unsigned_abs().leading_zeros() {
            if exponent.unsigned_abs() >> position & 1 == 1 {
                product = self.apply(Operation::Multiply, [product, bits, 0]);
            }
            bits = self.apply(Operation::Multiply, [bits, bits, 0]);
        }
        if exponent < 0 { self.apply(Operation::Divide, [one, product, 0]) } else { product }
    }

    pub fn compare(self, a: u128, b: u128) -> Option<Ordering> {
        with_type!(self, F => F::from_bits(a).partial_cmp(&F::from_bits(b)))
    }

    pub fn convert(self, bits: u128, to: Self) -> u128 {
        with_type!(self, From => with_type!(to, To => {
            let converted: To = From::from_bits(bits).convert(&mut false).value;
            converted.to_bits()
        }))
    }

    /// The nearest number to an integer of `width` bits.
    pub fn of_integer(self, bits: u128, width: u32, signed: bool) -> u128 {
        with_type!(self, F => if signed { F::from_i128(sign_extend(bits, width)) } else { F::from_u128(bits) }.value.to_bits())
    }

    /// The number cut to an integer of `width` bits: `Err` with the nearest one (0 for NaN) if it does not fit.
    pub fn to_integer(self, bits: u128, width: u32, signed: bool) -> Result<u128, u128> {
        let result = with_type!(self, F => {
            let value = F::from_bits(bits).round_to_integral(Round::TowardZero).value;
            if signed { value.to_i128(128).map(|value| value as u128) } else { value.to_u128(128) }
        });
        let clamped = if signed {
            let largest = (low_bits(width) >> 1) as i128;
            (result.value as i128).clamp(-largest - 1, largest) as u128
        } else {
            result.value.min(low_bits(width))
        };
        let fits = clamped == result.value && !result.status.contains(Status::INVALID_OP);
        if fits { Ok(clamped & low_bits(width)) } else { Err(clamped & low_bits(width)) }
    }

    pub fn of_host(self, value: f64) -> u128 {
        Self::Double.convert(value.to_bits().into(), self)
    }

    pub fn to_host(self, bits: u128) -> f64 {
        f64::from_bits(self.convert(bits, Self::Double) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn square_roots_agree_with_the_host() {
        let mut random = Random::new(1);
        for _ in 0..20_000 {
            let bits = random.next() >> random.below(20) >> 1;
            let (double, single) = (f64::from_bits(bits), f32::from_bits((bits >> 32) as u32));
            let root = |format: Format, bits: u128| with_type!(format, F => square_root(F::from_bits(bits)).to_bits());
            assert!(double.is_nan() || root(Format::Double, bits.into()) == double.sqrt().to_bits().into());
            assert!(single.is_nan() || root(Format::Single, single.to_bits().into()) == single.sqrt().to_bits().into());
        }
    }
}
