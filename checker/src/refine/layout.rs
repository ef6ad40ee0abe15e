//! The checker's own layout of LLVM's types on x86-64.
//!
//! A type has two layouts. In memory it has a size, an alignment and padding. As a *value* it is one string of bits:
//! its lanes and members end to end from the lowest bit, with no padding. Sizes saturate, so that a huge type is
//! merely too large for whatever holds it.

use std::sync::Arc;

use regcert_model::source::{Aggregate, Function, Module, Shape, Type};

/// A member of an aggregate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Field {
    pub ty: Type,
    /// Where it starts in memory, in bytes.
    pub offset: u64,
    /// Where it starts in the value, in bits.
    pub position: u64,
}

#[derive(Clone, Debug)]
enum Members {
    Repeated { element: Type, count: u64 },
    Listed(Box<[Field]>),
}

#[derive(Clone, Debug)]
struct LaidOut {
    size: u64,
    align: u64,
    bits: u64,
    members: Members,
}

/// The layouts of a module's types, and of one of its functions'. A clone shares the module's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// The alignment of integers of more than 64 bits.
    wide_align: u64,
    shared: Arc<[LaidOut]>,
    local: Vec<LaidOut>,
}

impl Layout {
    pub fn new(module: &Module) -> Self {
        let mut layout = Self { wide_align: if module.old_integer_alignment { 8 } else { 16 }, ..Self::default() };
        layout.add(&module.aggregates);
        layout.shared = std::mem::take(&mut layout.local).into();
        layout
    }

    /// Makes the types of `function` known, in place of those of the function before.
    pub fn enter(&mut self, function: &Function) {
        self.local.clear();
        self.add(&function.aggregates);
    }

    /// The bytes from one element of an array of `ty` to the next.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        match self.aggregate(ty) {
            Some(aggregate) => aggregate.size,
            None => {
                // Every alignment is a power of two, which saves a division.
                let mask = self.align(ty) - 1;
                (u64::from(ty.bits().div_ceil(8)) + mask) & !mask
            }
        }
    }

    /// The alignment that the ABI gives `ty`.
    #[inline]
    pub fn align(&self, ty: Type) -> u64 {
        match (ty, self.aggregate(ty)) {
            (_, Some(aggregate)) => aggregate.align,
            (Type::Int(65..), _) => self.wide_align,
            _ => u64::from(ty.bits().div_ceil(8)).next_power_of_two(),
        }
    }

    /// The length of a value's string of bits.
    #[inline]
    pub fn bits(&self, ty: Type) -> u64 {
        self.aggregate(ty).map_or(ty.bits().into(), |aggregate| aggregate.bits)
    }

    /// The member of an aggregate at `index`, if it has one there.
    #[inline]
    pub fn field(&self, ty: Type, index: u64) -> Option<Field> {
        match self.aggregate(ty)?.members {
            Members::Listed(ref fields) => fields.get(usize::try_from(index).ok()?).copied(),
            Members::Repeated { element, count } => (index < count).then(|| Field {
                ty: element,
                offset: index.saturating_mul(self.size(element)),
                position: index.saturating_mul(self.bits(element)),
            }),
        }
    }

    /// The type that an index into an array or a vector steps over.
    #[inline]
    pub fn element(&self, ty: Type) -> Option<Type> {
        match (ty, self.aggregate(ty).map(|aggregate| &aggregate.members)) {
            (_, Some(&Members::Repeated { element, .. })) => Some(element),
            (Type::Vector(lane, _), _) => Some(lane.ty()),
            _ => None,
        }
    }

    /// Appends the scalars and vectors of a value of type `ty`, in order. There are at most [`Self::bits`] of them.
    pub fn leaves(&self, ty: Type, leaves: &mut Vec<Field>) {
        self.leaves_of(Field { ty, offset: 0, position: 0 }, leaves);
    }

    fn leaves_of(&self, whole: Field, leaves: &mut Vec<Field>) {
        if self.bits(whole.ty) == 0 {
            return;
        }
        if self.aggregate(whole.ty).is_none() {
            return leaves.push(whole);
        }
        for field in (0..).map_while(|index| self.field(whole.ty, index)) {
            let offset = whole.offset.saturating_add(field.offset);
            self.leaves_of(Field { offset, position: whole.position.saturating_add(field.position), ..field }, leaves);
        }
    }

    #[inline]
    fn aggregate(&self, ty: Type) -> Option<&LaidOut> {
        let Type::Aggregate(id) = ty else { return None };
        self.shared.get(id.index()).or_else(|| self.local.get(id.index() - self.shared.len()))
    }

    /// Members have lower numbers than what holds them, so one pass will do.
    fn add(&mut self, aggregates: &[Aggregate]) {
        for aggregate in aggregates {
            let laid_out = match aggregate.shape {
                Shape::Array { element, count } => LaidOut {
                    size: self.size(element).saturating_mul(count),
                    align: self.align(element),
                    bits: self.bits(element).saturating_mul(count),
                    members: Members::Repeated { element, count },
                },
                Shape::Structure { ref fields, packed } => self.structure(fields, packed),
            };
            self.local.push(laid_out);
        }
    }

    fn structure(&self, types: &[Type], packed: bool) -> LaidOut {
        let round_up = |bytes: u64, align| bytes.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        let (mut end, mut align, mut bits) = (0, 1, 0u64);
        let mut place = |&ty: &Type| {
            let own_align = if packed { 1 } else { self.align(ty) };
            let field = Field { ty, offset: round_up(end, own_align), position: bits };
            end = field.offset.saturating_add(self.size(ty));
            bits = bits.saturating_add(self.bits(ty));
            align = align.max(own_align);
            field
        };
        let members = Members::Listed(types.iter().map(&mut place).collect());
        LaidOut { size: round_up(end, align), align, bits, members }
    }
}
