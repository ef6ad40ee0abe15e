//! `<math.h>`, and the arithmetic that compilers leave to their runtime.

use std::cmp::Ordering;

use rustc_apfloat::Round;

use super::{Class, Guest, INT};
use crate::number::float::{Format, Operation};

const WIDE: Class = Class::Integer(128);

/// A numerical function, with the format that it works in.
#[derive(Clone, Copy)]
pub(crate) enum Math {
    Exact(Format, Operation),
    /// One that the host's library computes, in double precision, with its arity.
    Transcendental(Format, usize, fn(f64, f64) -> f64),
    SineAndCosine(Format),
    Scale(Format),
    Split(Format),
    Power(Format),
    /// Gives -1, 0 or 1, or this number if the operands are unordered.
    Compare(Format, i32),
    Unordered(Format),
    Convert(Format, Format),
    ToInteger {
        format: Format,
        round: Round,
        width: u32,
        signed: bool,
    },
    OfInteger {
        format: Format,
        width: u32,
        signed: bool,
    },
    Divide {
        signed: bool,
        remainder: bool,
    },
}

impl Math {
    /// The function with this name in C.
    pub fn named(name: &str) -> Option<Self> {
        let suffixes = [("", Format::Double), ("f", Format::Single), ("l", Format::Extended), ("f128", Format::Quad)];
        match name.strip_prefix("__") {
            Some(name) => Self::runtime(name),
            None => {
                suffixes.into_iter().find_map(|(suffix, format)| Self::with_stem(name.strip_suffix(suffix)?, format))
            }
        }
    }

    /// The C function or LLVM intrinsic with this name, without its suffix.
    pub fn with_stem(name: &str, format: Format) -> Option<Self> {
        let to_long = |round| Some(Self::ToInteger { format, round, width: 64, signed: true });
        let (arity, body): (usize, fn(f64, f64) -> f64) = match name {
            "sin" => (1, |x, _| x.sin()),
            "cos" => (1, |x, _| x.cos()),
            "tan" => (1, |x, _| x.tan()),
            "asin" => (1, |x, _| x.asin()),
            "acos" => (1, |x, _| x.acos()),
            "atan" => (1, |x, _| x.atan()),
            "sinh" => (1, |x, _| x.sinh()),
            "cosh" => (1, |x, _| x.cosh()),
            "tanh" => (1, |x, _| x.tanh()),
            "exp" => (1, |x, _| x.exp()),
            "exp2" => (1, |x, _| x.exp2()),
            "exp10" => (1, |x, _| 10f64.powf(x)),
            "log" => (1, |x, _| x.ln()),
            "log2" => (1, |x, _| x.log2()),
            "log10" => (1, |x, _| x.log10()),
            "atan2" => (2, f64::atan2),
            "pow" => (2, f64::powf),
            "sincos" => return Some(Self::SineAndCosine(format)),
            "ldexp" => return Some(Self::Scale(format)),
            "frexp" => return Some(Self::Split(format)),
            "powi" => return Some(Self::Power(format)),
            "lround" | "llround" => return to_long(Round::NearestTiesToAway),
            "lrint" | "llrint" => return to_long(Round::NearestTiesToEven),
            _ => return Operation::named(name).map(|operation| Self::Exact(format, operation)),
        };
        Some(Self::Transcendental(format, arity, body))
    }

    /// libgcc's names: a verb, one or two machine modes, and perhaps the number of operands.
    fn runtime(name: &str) -> Option<Self> {
        let format = |mode| {
            let modes =
                [("hf", Format::Half), ("sf", Format::Single), ("df", Format::Double), ("xf", Format::Extended)];
            modes.into_iter().chain([("tf", Format::Quad)]).find(|it| it.0 == mode).map(|it| it.1)
        };
        let width = |mode| [("si", 32), ("di", 64), ("ti", 128)].into_iter().find(|it| it.0 == mode).map(|it| it.1);
        let name = name.trim_end_matches(['2', '3']);
        let (verb, last) = name.split_at_checked(name.len().checked_sub(2)?)?;
        let exact = |operation| Some(Self::Exact(format(last)?, operation));
        match verb {
            "div" | "udiv" | "mod" | "umod" if last == "ti" => {
                Some(Self::Divide { signed: !verb.starts_with('u'), remainder: verb.ends_with("mod") })
            }
            "add" => exact(Operation::Add),
            "sub" => exact(Operation::Subtract),
            "mul" => exact(Operation::Multiply),
            "div" => exact(Operation::Divide),
            "powi" => Some(Self::Power(format(last)?)),
            "eq" | "ne" | "lt" | "le" => Some(Self::Compare(format(last)?, 1)),
            "gt" | "ge" => Some(Self::Compare(format(last)?, -1)),
            "unord" => Some(Self::Unordered(format(last)?)),
            _ => match verb.split_at_checked(verb.len().checked_sub(2)?)? {
                ("extend" | "trunc", first) => Some(Self::Convert(format(first)?, format(last)?)),
                (verb @ ("fix" | "fixuns"), first) => {
                    let (format, width) = (format(first)?, width(last)?);
                    Some(Self::ToInteger { format, round: Round::TowardZero, width, signed: verb == "fix" })
                }
                (verb @ ("float" | "floatun"), first) => {
                    Some(Self::OfInteger { format: format(last)?, width: width(first)?, signed: verb == "float" })
                }
                _ => None,
            },
        }
    }

    pub fn result(self) -> Option<Class> {
        Some(match self {
            Self::SineAndCosine(_) => return None,
            Self::Exact(format, _) | Self::Transcendental(format, ..) | Self::Convert(_, format) => {
                Class::Float(format)
            }
            Self::Scale(format) | Self::Split(format) | Self::Power(format) => Class::Float(format),
            Self::OfInteger { format, .. } => Class::Float(format),
            // libgcc returns a whole word, and gcc reads all of it.
            Self::Compare(..) | Self::Unordered(_) => Class::Integer(64),
            Self::ToInteger { width, .. } => Class::Integer(width),
            Self::Divide { .. } => WIDE,
        })
    }

    /// Whether it takes or gives a scalar of more than 64 bits.
    pub fn is_wide(self) -> bool {
        let operand = match self {
            Self::SineAndCosine(format) | Self::Compare(format, _) | Self::Unordered(format) => format.width(),
            Self::Convert(format, _) | Self::ToInteger { format, .. } => format.width(),
            Self::OfInteger { width, .. } => width,
            _ => 0,
        };
        operand.max(self.result().map_or(0, Class::width)) > 64
    }

    pub fn call(self, guest: &mut dyn Guest) -> Result<u128, String> {
        let mut float = |format| guest.argument(Class::Float(format));
        Ok(match self {
            Self::Exact(format, operation) => format.apply(operation, floats(guest, format, operation.arity())?),
            Self::Transcendental(format, arity, body) => {
                let [x, y, _] = floats(guest, format, arity)?.map(|bits| format.to_host(bits));
                format.of_host(body(x, y))
            }
            Self::SineAndCosine(format) => {
                let angle = format.to_host(float(format)?);
                for value in [angle.sin(), angle.cos()] {
                    let address = guest.word()?;
                    guest.put(address, &format.of_host(value).to_le_bytes()[..format.width() as usize / 8])?;
                }
                0
            }
            Self::Scale(format) => format.scale(float(format)?, guest.argument(INT)? as i32),
            Self::Power(format) => format.power(float(format)?, guest.argument(INT)? as i32),
            Self::Split(format) => {
                let ((fraction, exponent), address) = (format.split(float(format)?), guest.word()?);
                guest.put(address, &exponent.unwrap_or(0).to_le_bytes())?;
                fraction
            }
            Self::Compare(format, unordered) => {
                format.compare(float(format)?, float(format)?).map_or(unordered, |order: Ordering| order as i32) as u128
            }
            Self::Unordered(format) => format.compare(float(format)?, float(format)?).is_none().into(),
            Self::Convert(from, to) => from.convert(float(from)?, to),
            Self::ToInteger { format, round, width, signed } => {
                let whole = format.apply(Operation::Integral(round), [float(format)?, 0, 0]);
                // Out of range, all that the real functions promise is some number.
                format.to_integer(whole, width, signed).unwrap_or(1 << (width - 1))
            }
            Self::OfInteger { format, width, signed } => {
                format.of_integer(guest.argument(Class::Integer(width))?, width, signed)
            }
            Self::Divide { signed, remainder } => {
                let (a, b) = (guest.argument(WIDE)?, guest.argument(WIDE)?);
                let result = match (signed, remainder) {
                    (false, false) => a.checked_div(b),
                    (false, true) => a.checked_rem(b),
                    (true, false) => (a as i128).checked_div(b as i128).map(|value| value as u128),
                    (true, true) => (a as i128).checked_rem(b as i128).map(|value| value as u128),
                };
                result.ok_or("a bad division")?
            }
        })
    }
}

fn floats(guest: &mut dyn Guest, format: Format, count: usize) -> Result<[u128; 3], String> {
    let mut operands = [0; 3];
    for operand in &mut operands[..count] {
        *operand = guest.argument(Class::Float(format))?;
    }
    Ok(operands)
}
