//! The types of values, with their sizes on x86-64.

use std::fmt;

/// The type of a value. There are no aggregates and no `void`: those are lists of types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// A tag of its own is quicker to match than one hidden in a field.
#[repr(u8)]
pub enum Type {
    /// An integer of this many bits, at least one.
    Int(u16),
    /// A 64-bit pointer.
    Ptr,
    /// IEEE binary16.
    Half,
    /// IEEE binary32.
    Float,
    /// IEEE binary64.
    Double,
    /// The x87's 80-bit format: C's `long double`.
    Fp80,
    /// IEEE binary128.
    Fp128,
    /// This many lanes, at least one. Lane 0 is in the lowest bits, and there is no padding between lanes.
    Vector(Lane, u16),
}

/// The type of a vector's lanes: any [`Type`] but a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants are those of `Type`")]
pub enum Lane {
    Int(u16),
    Ptr,
    Half,
    Float,
    Double,
    Fp80,
    Fp128,
}

impl Lane {
    /// The type of one lane on its own.
    #[inline]
    pub const fn ty(self) -> Type {
        match self {
            Self::Int(bits) => Type::Int(bits),
            Self::Ptr => Type::Ptr,
            Self::Half => Type::Half,
            Self::Float => Type::Float,
            Self::Double => Type::Double,
            Self::Fp80 => Type::Fp80,
            Self::Fp128 => Type::Fp128,
        }
    }
}

impl Type {
    /// `i1`
    pub const I1: Self = Self::Int(1);
    /// `i8`
    pub const I8: Self = Self::Int(8);
    /// `i16`
    pub const I16: Self = Self::Int(16);
    /// `i32`
    pub const I32: Self = Self::Int(32);
    /// `i64`
    pub const I64: Self = Self::Int(64);
    /// `i128`
    pub const I128: Self = Self::Int(128);

    /// A vector's lane, or a scalar as a lane.
    #[inline]
    pub const fn lane(self) -> Lane {
        match self {
            Self::Int(bits) => Lane::Int(bits),
            Self::Ptr => Lane::Ptr,
            Self::Half => Lane::Half,
            Self::Float => Lane::Float,
            Self::Double => Lane::Double,
            Self::Fp80 => Lane::Fp80,
            Self::Fp128 => Lane::Fp128,
            Self::Vector(lane, _) => lane,
        }
    }

    /// The type of a vector's lanes; a scalar is its own.
    #[inline]
    pub const fn scalar(self) -> Self {
        self.lane().ty()
    }

    /// How many lanes there are; a scalar has one.
    #[inline]
    pub const fn lanes(self) -> usize {
        match self {
            Self::Vector(_, lanes) => lanes as usize,
            _ => 1,
        }
    }

    /// The type of the same shape whose lanes are `scalar`.
    #[inline]
    pub const fn with_scalar(self, scalar: Self) -> Self {
        match self {
            Self::Vector(_, lanes) => Self::Vector(scalar.lane(), lanes),
            _ => scalar,
        }
    }

    /// The vector with this many of its lanes.
    #[inline]
    pub(crate) const fn with_lanes(self, lanes: usize) -> Self {
        Self::Vector(self.lane(), lanes as u16)
    }

    /// Whether this is a scalar integer.
    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
    }

    /// Whether this is a scalar of any floating-point format.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double | Self::Fp80 | Self::Fp128)
    }

    /// Whether this is a vector.
    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self, Self::Vector(..))
    }

    /// The width of the whole value.
    #[inline]
    pub const fn bits(self) -> u32 {
        if let Self::Int(bits) = self {
            return bits as u32;
        }

        let lane = match self.lane() {
            Lane::Int(bits) => bits as u32,
            Lane::Half => 16,
            Lane::Float => 32,
            Lane::Ptr | Lane::Double => 64,
            Lane::Fp80 => 80,
            Lane::Fp128 => 128,
        };
        lane * self.lanes() as u32
    }

    /// The bytes that a load reads and a store writes.
    #[inline]
    pub const fn store_size(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The alignment that the ABI gives the type.
    pub fn align(self) -> Align {
        let bytes = self.store_size().next_power_of_two();
        Align::of(u64::from(if self.is_vector() { bytes } else { bytes.min(16) }))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Ptr => out.write_str("ptr"),
            Self::Half => out.write_str("half"),
            Self::Float => out.write_str("float"),
            Self::Double => out.write_str("double"),
            Self::Fp80 => out.write_str("x86_fp80"),
            Self::Fp128 => out.write_str("fp128"),
            Self::Vector(lane, lanes) => write!(out, "<{lanes} x {}>", lane.ty()),
        }
    }
}

/// An alignment: a power of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    /// No alignment at all.
    pub const BYTE: Self = Self(0);

    /// The largest alignment that divides `bytes`.
    #[inline]
    pub const fn of(bytes: u64) -> Self {
        Self((bytes | 1 << 32).trailing_zeros() as u8)
    }

    /// The alignment in bytes.
    #[inline]
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// What is left of the alignment, `offset` bytes further on.
    #[inline]
    pub const fn at_offset(self, offset: u64) -> Self {
        Self::of(self.bytes() | offset)
    }
}
