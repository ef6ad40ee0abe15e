//! LLVM's types, and their layout on x86-64. Aggregates exist only here: the IR sees offsets and leaves.

use super::Parser;
use super::cursor::Name;
use crate::error::Result;
use crate::{Align, ErrorKind, Type, limits};

/// Any LLVM type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ty {
    Value(Type),
    /// An index into the context's aggregates, and then the parser's.
    Aggregate(u32),
    Void,
    /// See `Parser::function_type`.
    Function,
    /// An opaque structure, `label` or `metadata`.
    Unsized,
}

pub(super) struct Aggregate {
    pub shape: Shape,
    layout: Layout,
}

pub(super) enum Shape {
    Array(Member, u64),
    Structure(Vec<Member>),
}

/// A field or an element. In [`Shape::Array`], its offset and first leaf are those of element 1: the strides.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub ty: Ty,
    pub offset: u64,
    pub first_leaf: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    /// The distance between neighbours in an array.
    pub size: u64,
    pub align: Align,
    pub leaves: u64,
    depth: usize,
}

/// No size passes this, so sums of sizes cannot overflow.
const LARGEST_TYPE: u64 = 1 << 62;

/// Whether a word is the start of a type.
pub(super) fn starts_type(word: &str) -> bool {
    matches!(word.as_bytes(), [b'i', b'0'..=b'9', ..])
        || matches!(word, "ptr" | "void" | "float" | "double" | "half" | "x86_fp80" | "fp128" | "metadata" | "label")
        || is_foreign_type(word)
}

fn is_foreign_type(word: &str) -> bool {
    matches!(word, "bfloat" | "ppc_fp128" | "x86_mmx" | "x86_amx" | "token" | "target")
}

impl<'text> Parser<'_, 'text> {
    #[inline]
    pub fn ty(&mut self) -> Result<Ty> {
        let unresolved = self.unresolved.len();
        let ty = match self.rest() {
            [b'p', b't', b'r', b' ' | b',', ..] => self.took(3, Type::Ptr),
            [b'i', b'3', b'2', b' ' | b',', ..] => self.took(3, Type::I32),
            [b'i', b'6', b'4', b' ' | b',', ..] => self.took(3, Type::I64),
            [b'i', b'8', b' ' | b',', ..] => self.took(2, Type::I8),
            _ => self.base_type()?,
        };
        if matches!(self.rest(), [b'*' | b'(', ..] | [b'a', b'd', b'd', b'r', ..]) {
            return self.type_suffixes(ty, unresolved);
        }
        Ok(ty)
    }

    #[inline]
    fn took(&mut self, length: usize, ty: Type) -> Ty {
        self.advance(length);
        Ty::Value(ty)
    }

    /// Reads the type of a scalar or a vector.
    #[inline]
    pub fn value_type(&mut self) -> Result<Type> {
        match self.ty()? {
            Ty::Value(ty) => Ok(ty),
            _ => Err(self.invalid("this type must be a scalar or a vector")),
        }
    }

    /// Reads what turns a type into a typed pointer or a function type.
    fn type_suffixes(&mut self, mut ty: Ty, unresolved: usize) -> Result<Ty> {
        loop {
            if self.eat(b'*') {
                self.unresolved.truncate(unresolved);
                ty = Ty::Value(Type::Ptr);
            } else if self.eat(b'(') {
                self.function_type = (ty, self.nested(Self::parameter_types)?);
                ty = Ty::Function;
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
        match self.number()? {
            0 => self.expect(b')').map(|()| true),
            space => Err(self.unsupported(format!("`addrspace({space})`"))),
        }
    }

    fn parameter_types(&mut self) -> Result<Option<u32>> {
        let mut leaves = 0u64;
        let mut more = !self.eat(b')');
        while more {
            if self.eat_word("...") {
                return self.expect(b')').map(|()| Some(leaves.min(u32::MAX.into()) as u32));
            }
            let ty = self.ty()?;
            leaves = leaves.saturating_add(self.try_layout(ty).map_or(0, |layout| layout.leaves));
            more = self.more(b')')?;
        }
        Ok(None)
    }

    fn base_type(&mut self) -> Result<Ty> {
        match self.peek() {
            b'%' => return self.name(b'%').map(|name| self.named_type(name)),
            b'[' | b'{' | b'<' => return self.nested(Self::compound_type),
            b'i' => {
                if let Some((bits @ 1.., length)) = self.peek_number(1) {
                    self.advance(length);
                    let bits = self.within("the width of an integer", bits, limits::BITS.into())?;
                    return Ok(Ty::Value(Type::Int(bits as u16)));
                }
            }
            _ => {}
        }
        let word = self.peek_word();
        let ty = match word {
            "ptr" => Ty::Value(Type::Ptr),
            "void" => Ty::Void,
            "float" => Ty::Value(Type::Float),
            "double" => Ty::Value(Type::Double),
            "half" => Ty::Value(Type::Half),
            "x86_fp80" => Ty::Value(Type::Fp80),
            "fp128" => Ty::Value(Type::Fp128),
            "metadata" | "label" | "opaque" => Ty::Unsized,
            _ if is_foreign_type(word) => {
                return Err(ErrorKind::Unsupported(format!("the type `{word}`")).at(self.line));
            }
            _ => return Err(self.expected("a type")),
        };
        self.advance(word.len());
        Ok(ty)
    }

    fn named_type(&mut self, name: Name<'text>) -> Ty {
        self.context.named_types.get(&name).copied().unwrap_or_else(|| {
            self.unresolved.push(name);
            Ty::Unsized
        })
    }

    fn compound_type(&mut self) -> Result<Ty> {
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
            return Err(self.unsupported("a scalable vector (`vscale`)"));
        }
        let count = self.number()?;
        self.expect_word("x")?;
        let element = self.ty()?;
        self.expect(if open == b'[' { b']' } else { b'>' })?;
        if open == b'[' { self.array(element, count) } else { self.vector(element, count) }
    }

    fn vector(&self, lane: Ty, count: u64) -> Result<Ty> {
        match lane {
            Ty::Value(lane) if !lane.is_vector() && count > 0 => {
                self.within("the width of a vector", count.saturating_mul(lane.bits().into()), limits::BITS.into())?;
                Ok(Ty::Value(Type::Vector(lane.lane(), count as u16)))
            }
            _ => Err(self.invalid("a vector must have at least one lane, of a scalar type")),
        }
    }

    fn array(&mut self, element: Ty, count: u64) -> Result<Ty> {
        let Some(one) = self.try_layout(element) else { return Ok(Ty::Unsized) };
        let layout = Layout { size: one.size.saturating_mul(count), leaves: one.leaves.saturating_mul(count), ..one };
        self.add_aggregate(
            Shape::Array(Member { ty: element, offset: one.size, first_leaf: one.leaves }, count),
            layout,
        )
    }

    fn structure(&mut self, packed: bool) -> Result<Ty> {
        let (mut members, mut whole, mut sized) = (Vec::new(), Layout::default(), true);
        let mut more = !self.eat(b'}');
        while more {
            let ty = self.ty()?;
            let layout = self.try_layout(ty);
            sized &= layout.is_some();
            let Layout { size, align, leaves, depth } = layout.unwrap_or_default();
            let align = if packed { Align::BYTE } else { align };
            let offset = whole.size.next_multiple_of(align.bytes());
            members.push(Member { ty, offset, first_leaf: whole.leaves });
            whole = Layout {
                size: self.within("the size of a type", offset + size, LARGEST_TYPE)?,
                align: whole.align.max(align),
                leaves: whole.leaves + leaves,
                depth: whole.depth.max(depth),
            };
            more = self.more(b'}')?;
        }
        whole.size = whole.size.next_multiple_of(whole.align.bytes());
        if sized { self.add_aggregate(Shape::Structure(members), whole) } else { Ok(Ty::Unsized) }
    }

    fn add_aggregate(&mut self, shape: Shape, mut layout: Layout) -> Result<Ty> {
        layout.depth += 1;
        self.within("nesting", layout.depth as u64, limits::NESTING as u64)?;
        self.within("the size of a type", layout.size, LARGEST_TYPE)?;
        self.aggregates.push(Aggregate { shape, layout });
        Ok(Ty::Aggregate((self.context.aggregates.len() + self.aggregates.len() - 1) as u32))
    }

    #[inline]
    pub fn aggregate(&self, index: u32) -> &Aggregate {
        let shared = &self.context.aggregates;
        shared.get(index as usize).unwrap_or_else(|| &self.aggregates[index as usize - shared.len()])
    }

    #[inline]
    pub fn try_layout(&self, ty: Ty) -> Option<Layout> {
        match ty {
            Ty::Value(ty) => {
                let old = self.context.old_integer_alignment && ty.is_int();
                let align = if old { ty.align().min(Align::of(8)) } else { ty.align() };
                let size = (u64::from(ty.store_size()) + align.bytes() - 1) & !(align.bytes() - 1);
                Some(Layout { size, align, leaves: 1, depth: 0 })
            }
            Ty::Aggregate(index) => Some(self.aggregate(index).layout),
            Ty::Void | Ty::Function | Ty::Unsized => None,
        }
    }

    #[inline]
    pub fn layout(&self, ty: Ty) -> Result<Layout> {
        self.try_layout(ty).ok_or_else(|| match self.unresolved.last() {
            Some(name) => self.error(ErrorKind::Undefined(format!("%{name}"))),
            None => self.invalid("this type has no size"),
        })
    }

    /// A field or element of an aggregate.
    pub fn member(&self, ty: Ty, position: u64) -> Result<Member> {
        let Ty::Aggregate(index) = ty else { return Err(self.invalid("this type has no members")) };
        match &self.aggregate(index).shape {
            Shape::Structure(members) if position < members.len() as u64 => Ok(members[position as usize]),
            &Shape::Array(Member { ty, offset, first_leaf }, count) if position < count => {
                Ok(Member { ty, offset: offset * position, first_leaf: first_leaf * position })
            }
            _ => Err(self.invalid(format!("the aggregate has no member {position}"))),
        }
    }

    pub fn member_count(&self, index: u32) -> u64 {
        match &self.aggregate(index).shape {
            Shape::Structure(members) => members.len() as u64,
            Shape::Array(_, count) => *count,
        }
    }

    /// The scalars and vectors in a type, with their offsets. `void` has none.
    pub fn leaves(&self, ty: Ty) -> Result<Vec<(Type, u64)>> {
        let mut leaves = Vec::new();
        if ty != Ty::Void {
            self.within("the number of scalars in an aggregate value", self.layout(ty)?.leaves, limits::LEAVES)?;
            self.collect_leaves(ty, 0, &mut leaves)?;
        }
        Ok(leaves)
    }

    pub fn leaf_types(&self, ty: Ty) -> Result<Vec<Type>> {
        Ok(self.leaves(ty)?.into_iter().map(|(ty, _)| ty).collect())
    }

    fn collect_leaves(&self, ty: Ty, offset: u64, leaves: &mut Vec<(Type, u64)>) -> Result<()> {
        match ty {
            Ty::Value(ty) => leaves.push((ty, offset)),
            Ty::Aggregate(index) if self.aggregate(index).layout.leaves > 0 => {
                for position in 0..self.member_count(index) {
                    let member = self.member(ty, position)?;
                    self.collect_leaves(member.ty, offset + member.offset, leaves)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// One index of a `getelementptr`, after the first: moves `ty` inward, and says how the address moves.
    #[inline]
    pub fn step_into(&self, ty: &mut Ty, constant: Option<i64>) -> Result<Step> {
        let (inner, step) = match *ty {
            Ty::Aggregate(index) => match (&self.aggregate(index).shape, constant) {
                (Shape::Array(element, _), _) => (element.ty, Step::Scale(element.offset as i64)),
                (Shape::Structure(_), Some(position)) => {
                    let member = self.member(*ty, position as u64)?;
                    (member.ty, Step::Offset(member.offset as i64))
                }
                (Shape::Structure(_), None) => return Err(self.invalid("an index into a structure must be constant")),
            },
            Ty::Value(Type::Vector(lane, _)) => {
                (Ty::Value(lane.ty()), Step::Scale(self.layout(Ty::Value(lane.ty()))?.size as i64))
            }
            _ => return Err(self.invalid("`getelementptr` has too many indices")),
        };
        *ty = inner;
        Ok(step)
    }
}

/// What an index adds to an address.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Offset(i64),
    Scale(i64),
}
