//! Types, without their layout.
//!
//! Scalars and vectors describe themselves; arrays and structures are interned. The module's table holds those of the
//! top level, and each function numbers on from there with those that only its body spells, so that bodies can be
//! read in parallel. Within one function, or at the top level, types are equal exactly when LLVM's are.

use alloc::boxed::Box;

use crate::index::index;

index!(
    /// An array or structure type. Its members have lower numbers, so one pass in order can lay all out.
    AggregateId
);

/// Any type. Typed pointers such as `i8*` are all `ptr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
// A tag of its own is quicker to match than one hidden in a field.
#[repr(u8)]
pub enum Type {
    /// `void`
    #[default]
    Void,
    /// An integer of this many bits, at least one.
    Int(u16),
    /// `ptr`
    Ptr,
    /// `half`
    Half,
    /// `float`
    Float,
    /// `double`
    Double,
    /// `x86_fp80`
    Fp80,
    /// `fp128`
    Fp128,
    /// This many lanes, at least one.
    Vector(Lane, u16),
    /// An array or a structure, all of whose members have a size.
    Aggregate(AggregateId),
    /// A type with no size: an opaque structure, an aggregate that holds one, or a function's. No value has it.
    Opaque,
    /// `metadata`, which only the arguments of hints have.
    Metadata,
}

/// The type of a vector's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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

    /// Its width.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits as u32,
            Self::Half => 16,
            Self::Float => 32,
            Self::Ptr | Self::Double => 64,
            Self::Fp80 => 80,
            Self::Fp128 => 128,
        }
    }
}

impl Type {
    /// `i1`
    pub const I1: Self = Self::Int(1);
    /// `i8`
    pub const I8: Self = Self::Int(8);
    /// `i32`
    pub const I32: Self = Self::Int(32);
    /// `i64`
    pub const I64: Self = Self::Int(64);

    /// A vector's lane, or a scalar as a lane. Other types have none.
    #[inline]
    pub const fn lane(self) -> Option<Lane> {
        Some(match self {
            Self::Int(bits) => Lane::Int(bits),
            Self::Ptr => Lane::Ptr,
            Self::Half => Lane::Half,
            Self::Float => Lane::Float,
            Self::Double => Lane::Double,
            Self::Fp80 => Lane::Fp80,
            Self::Fp128 => Lane::Fp128,
            Self::Vector(lane, _) => lane,
            Self::Void | Self::Aggregate(_) | Self::Opaque | Self::Metadata => return None,
        })
    }

    /// The type of a vector's lanes; any other type is its own.
    #[inline]
    pub const fn scalar(self) -> Self {
        match self {
            Self::Vector(lane, _) => lane.ty(),
            _ => self,
        }
    }

    /// How many lanes a vector has; any other type counts as one.
    #[inline]
    pub const fn lanes(self) -> usize {
        match self {
            Self::Vector(_, lanes) => lanes as usize,
            _ => 1,
        }
    }

    /// A vector as long as this one with the given lanes; or, if this is no vector, one such lane.
    #[inline]
    pub const fn with_lane(self, lane: Lane) -> Self {
        match self {
            Self::Vector(_, lanes) => Self::Vector(lane, lanes),
            _ => lane.ty(),
        }
    }

    /// The width of a scalar or a vector; 0 for any other type.
    #[inline]
    pub const fn bits(self) -> u32 {
        match (self, self.lane()) {
            (Self::Int(bits), _) => bits as u32,
            (Self::Ptr, _) => 64,
            (_, Some(lane)) => lane.bits() * self.lanes() as u32,
            (_, None) => 0,
        }
    }
}

/// An array or a structure type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Aggregate {
    /// What it holds.
    pub shape: Shape,
    /// The name of an identified structure, as it is spelled after `%`.
    pub name: Option<Box<str>>,
}

impl Aggregate {
    /// One with no name.
    pub const fn new(shape: Shape) -> Self {
        Self { shape, name: None }
    }
}

/// What an aggregate holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// `[count x element]`
    Array {
        /// The type of each.
        element: Type,
        /// How many there are.
        count: u64,
    },
    /// `{ fields }`, or `<{ fields }>` if it is packed.
    Structure {
        /// The type of each.
        fields: Box<[Type]>,
        /// There is no padding, and the alignment is 1.
        packed: bool,
    },
}

impl Shape {
    /// How many members there are.
    #[inline]
    pub fn count(&self) -> u64 {
        match self {
            Self::Array { count, .. } => *count,
            Self::Structure { fields, .. } => fields.len() as u64,
        }
    }

    /// The type of a member, if there is one at this position.
    #[inline]
    pub fn member(&self, position: u64) -> Option<Type> {
        match self {
            Self::Array { element, count } => (position < *count).then_some(*element),
            Self::Structure { fields, .. } => fields.get(usize::try_from(position).ok()?).copied(),
        }
    }
}

/// The aggregates that one function, or the top level, can name.
#[derive(Clone, Copy, Debug)]
pub struct Types<'a> {
    /// The module's.
    pub shared: &'a [Aggregate],
    /// The function's, numbered on from the module's.
    pub local: &'a [Aggregate],
}

impl<'a> Types<'a> {
    /// One aggregate.
    #[inline]
    pub fn get(self, id: AggregateId) -> &'a Aggregate {
        self.shared.get(id.index()).unwrap_or_else(|| &self.local[id.index() - self.shared.len()])
    }

    /// What a type holds, if it is an aggregate.
    #[inline]
    pub fn shape(self, ty: Type) -> Option<&'a Shape> {
        match ty {
            Type::Aggregate(id) => Some(&self.get(id).shape),
            _ => None,
        }
    }
}

/// An alignment that is written: a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    /// The alignment of this many bytes, if that is a power of two.
    #[inline]
    pub const fn new(bytes: u64) -> Option<Self> {
        if bytes.is_power_of_two() { Some(Self(bytes.trailing_zeros() as u8)) } else { None }
    }

    /// The alignment in bytes.
    #[inline]
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }
}
