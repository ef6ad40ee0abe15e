//! Reads types, and interns the aggregates among them.

use regcert_model::source::{Aggregate, AggregateId, Shape, Type, Types};
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::parser::{PARTS, Parser};
use crate::restrictions::Needs;
use crate::{ErrorKind, limits};

/// The aggregates of the top level, or of one function.
#[derive(Default)]
pub(crate) struct TypeTable {
    /// The top level's move to the module once it is read.
    pub aggregates: Vec<Aggregate>,
    summaries: Vec<Summary>,
    /// Those with no name.
    ids: FxHashMap<Shape, AggregateId>,
}

/// What the limits and the restrictions ask about a type.
#[derive(Clone, Copy, Default)]
pub(crate) struct Summary {
    depth: usize,
    /// How many scalars and vectors it holds.
    pub leaves: u64,
    pub needs: Needs,
}

/// Whether a word is the start of a type.
pub(crate) fn starts_type(word: &str) -> bool {
    matches!(word.as_bytes(), [b'i', b'0'..=b'9', ..])
        || matches!(word, "ptr" | "void" | "float" | "double" | "half" | "x86_fp80" | "fp128" | "metadata" | "label")
        || is_foreign_type(word)
}

fn is_foreign_type(word: &str) -> bool {
    matches!(word, "bfloat" | "ppc_fp128" | "x86_mmx" | "x86_amx" | "token" | "target")
}

fn is_sized(ty: Type) -> bool {
    !matches!(ty, Type::Void | Type::Opaque | Type::Metadata)
}

impl Parser<'_, '_> {
    #[inline]
    pub fn ty(&mut self) -> Result<Type> {
        let unresolved = self.unresolved.len();
        let ty = match self.rest() {
            [b'p', b't', b'r', b' ' | b',', ..] => self.took(3, Type::Ptr),
            [b'i', b'3', b'2', b' ' | b',', ..] => self.took(3, Type::I32),
            [b'i', b'6', b'4', b' ' | b',', ..] => self.took(3, Type::I64),
            [b'i', b'8', b' ' | b',', ..] => self.took(2, Type::I8),
            [b'i', b'1', b' ' | b',', ..] => self.took(2, Type::I1),
            [b'i', b'1', b'6', b' ' | b',', ..] => self.took(3, Type::Int(16)),
            _ => self.base_type()?,
        };
        if matches!(self.rest(), [b'*' | b'(', ..] | [b'a', b'd', b'd', b'r', ..]) {
            return self.type_suffixes(ty, unresolved);
        }
        Ok(ty)
    }

    #[inline]
    fn took(&mut self, length: usize, ty: Type) -> Type {
        self.advance(length);
        ty
    }

    /// Reads the type of a scalar or a vector.
    #[inline]
    pub fn simple_type(&mut self) -> Result<Type> {
        let ty = self.ty()?;
        if ty.lane().is_some() { Ok(ty) } else { Err(self.invalid("this type must be a scalar or a vector")) }
    }

    /// Reads a type that has a size.
    #[inline]
    pub fn sized_type(&mut self) -> Result<Type> {
        let ty = self.ty()?;
        self.require_size(ty).map(|()| ty)
    }

    /// Reads the type of a value.
    #[inline]
    pub fn value_type(&mut self) -> Result<Type> {
        let ty = self.ty()?;
        self.require_value(ty).map(|()| ty)
    }

    #[inline]
    pub fn require_size(&self, ty: Type) -> Result<()> {
        match self.unresolved.last() {
            _ if is_sized(ty) => Ok(()),
            Some(name) => Err(self.error(ErrorKind::Undefined(format!("%{name}")))),
            None => Err(self.invalid("this type has no size")),
        }
    }

    #[inline]
    pub fn require_value(&self, ty: Type) -> Result<()> {
        if let Type::Aggregate(_) = ty {
            self.within("the number of scalars in an aggregate value", self.summary(ty).leaves, limits::LEAVES)?;
        }
        self.require_size(ty)
    }

    /// Reads what turns a type into a typed pointer or a function type.
    fn type_suffixes(&mut self, mut ty: Type, unresolved: usize) -> Result<Type> {
        loop {
            if self.eat(b'*') {
                self.unresolved.truncate(unresolved);
                (ty, self.function_type) = (Type::Ptr, None);
            } else if self.eat(b'(') {
                self.function_type = Some((ty, self.nested(Self::parameter_types)?));
                ty = Type::Opaque;
            } else if !self.address_space()? {
                return Ok(ty);
            }
        }
    }

    /// Passes `addrspace(0)`, and refuses any other.
    pub fn address_space(&mut self) -> Result<bool> {
        if !self.eat_word("addrspace") {
            return Ok(false);
        }
        self.expect(b'(')?;
        let space = self.number()?;
        if space != 0 {
            self.refuse(format!("`addrspace({space})`"));
        }
        self.expect(b')').map(|()| true)
    }

    /// Passes the parameters of a function type, and counts them if it is variadic. The arguments repeat their types.
    fn parameter_types(&mut self) -> Result<Option<u32>> {
        let mut count = 0;
        let mut more = !self.eat(b')');
        while more {
            if self.eat_word("...") {
                return self.expect(b')').map(|()| Some(count));
            }
            self.ty()?;
            count += 1;
            more = self.more(b')')?;
        }
        Ok(None)
    }

    fn base_type(&mut self) -> Result<Type> {
        match self.peek() {
            b'%' => {
                let name = self.name(b'%')?;
                let ty = self.context.named_types.get(&name).copied().unwrap_or_else(|| {
                    self.unresolved.push(name);
                    Type::Opaque
                });
                return self.within(PARTS, self.unresolved.len() as u64, limits::PARTS).map(|_| ty);
            }
            b'[' | b'{' | b'<' => return self.nested(Self::compound_type),
            b'i' => {
                if let Some((bits @ 1.., length)) = self.peek_number(1) {
                    self.advance(length);
                    return Ok(Type::Int(self.within("the width of an integer", bits, limits::BITS.into())? as u16));
                }
            }
            _ => {}
        }
        let word = self.peek_word();
        let ty = match word {
            "ptr" => Type::Ptr,
            "void" => Type::Void,
            "float" => Type::Float,
            "double" => Type::Double,
            "half" => Type::Half,
            "x86_fp80" => Type::Fp80,
            "fp128" => Type::Fp128,
            "metadata" => Type::Metadata,
            "label" | "opaque" => Type::Opaque,
            _ if is_foreign_type(word) => {
                self.refusals.add(format!("the type `{word}`"), self.cursor.line);
                Type::Half
            }
            _ => return Err(self.expected("a type")),
        };
        Ok(self.took(word.len(), ty))
    }

    fn compound_type(&mut self) -> Result<Type> {
        let open = self.peek();
        self.advance(1);
        if open == b'{' {
            return self.structure(false);
        }
        if open == b'<' && self.eat(b'{') {
            let ty = self.structure(true)?;
            return self.expect(b'>').map(|()| ty);
        }
        if self.eat_word("vscale") {
            self.refuse("a scalable vector (`vscale`)");
            self.expect_word("x")?;
        }
        let count = self.number()?;
        self.expect_word("x")?;
        let element = self.ty()?;
        self.expect(if open == b'[' { b']' } else { b'>' })?;
        if open == b'[' { self.intern(Shape::Array { element, count }) } else { self.vector(element, count) }
    }

    fn vector(&self, lane: Type, count: u64) -> Result<Type> {
        match lane.lane().filter(|scalar| scalar.ty() == lane && count > 0) {
            Some(lane) => {
                self.within("the width of a vector", count.saturating_mul(lane.bits().into()), limits::BITS.into())?;
                Ok(Type::Vector(lane, count as u16))
            }
            None => Err(self.invalid("a vector must have at least one lane, of a scalar type")),
        }
    }

    fn structure(&mut self, packed: bool) -> Result<Type> {
        let mut fields = Vec::new();
        let mut more = !self.eat(b'}');
        while more {
            fields.push(self.ty()?);
            self.within(PARTS, fields.len() as u64, limits::PARTS)?;
            more = self.more(b'}')?;
        }
        self.intern(Shape::Structure { fields: fields.into(), packed })
    }

    /// The type with no name that has this shape.
    pub fn intern(&mut self, shape: Shape) -> Result<Type> {
        if let Some(&id) = self.context.types.ids.get(&shape).or_else(|| self.types.ids.get(&shape)) {
            return Ok(Type::Aggregate(id));
        }
        let ty = self.add_aggregate(Aggregate::new(shape.clone()))?;
        if let Type::Aggregate(id) = ty {
            self.types.ids.insert(shape, id);
        }
        Ok(ty)
    }

    pub fn add_aggregate(&mut self, aggregate: Aggregate) -> Result<Type> {
        let (members, times) = match &aggregate.shape {
            Shape::Array { element, count } => (std::slice::from_ref(element), *count),
            Shape::Structure { fields, .. } => (&**fields, 1),
        };
        if !members.iter().copied().all(is_sized) {
            return Ok(Type::Opaque);
        }
        // Each stage keeps a layout beside it.
        self.count(8 + members.len() as u64)?;
        let mut whole = Summary { depth: 1, ..Summary::default() };
        for member in members.iter().map(|&member| self.summary(member)) {
            whole.depth = whole.depth.max(member.depth + 1);
            whole.leaves = whole.leaves.saturating_add(member.leaves.saturating_mul(times));
            whole.needs = whole.needs | member.needs;
        }
        self.within("nesting", whole.depth as u64, limits::NESTING as u64)?;
        let id = AggregateId::new(self.context.types.summaries.len() + self.types.summaries.len());
        self.types.aggregates.push(aggregate);
        self.types.summaries.push(whole);
        Ok(Type::Aggregate(id))
    }

    pub fn summary(&self, ty: Type) -> Summary {
        let Type::Aggregate(id) = ty else { return Summary { depth: 0, leaves: 1, needs: Needs::of(ty) } };
        let shared = &self.context.types.summaries;
        *shared.get(id.index()).unwrap_or_else(|| &self.types.summaries[id.index() - shared.len()])
    }

    /// What a type holds, if it is an aggregate.
    pub fn shape(&self, ty: Type) -> Option<&Shape> {
        Types { shared: &self.module.aggregates, local: &self.types.aggregates }.shape(ty)
    }

    /// The type of a field or an element.
    pub fn member(&self, ty: Type, position: u64) -> Result<Type> {
        let shape = self.shape(ty).ok_or_else(|| self.invalid("this type has no members"))?;
        shape.member(position).ok_or_else(|| self.invalid(format!("the aggregate has no member {position}")))
    }
}
