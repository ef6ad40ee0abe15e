//! What the source's pure operations mean.
//!
//! Each has one total meaning, which is LLVM's wherever that is not poison. Every use of a value sees the same term, so
//! `freeze` has nothing to do. What is poison or `undef` whatever the operands stays [undefined](Terms::undefined) while
//! it is only moved, and is zero to anything that computes with it.
//!
//! Where LLVM's meaning is far from any x86 instruction, the meaning here is a formula. `regcert prove` proves those.

mod constants;
mod convert;
mod float;
mod integer;
mod long;
mod vector;

use std::cell::{Cell, RefCell};

use regcert_model::source::{BinaryOp, CastOp, Flags, Intrinsic, Module, Op, Type};

use super::assumption::{Assumption, Assumptions};
use super::layout::Layout;
use super::library::Library;
use super::term::{Term, Terms};
use crate::certify::fault::{Checked, reject};
pub(super) use long::{COUNT_BITS, Loop};

/// A value with its type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Typed {
    pub term: Term,
    pub ty: Type,
}

pub(super) struct Meanings<'a> {
    pub t: &'a Terms,
    pub module: &'a Module,
    pub layout: &'a Layout,
    library: &'a Library,
    /// Whether to take the short way that a promise, or a constant that has been worked out, allows. The compiler may
    /// not have known of it.
    pub takes_short_ways: Cell<bool>,
    /// Whether one has been taken.
    pub took_short_way: Cell<bool>,
    /// The divisions and the calls of routines so far, which the machine may therefore make too.
    pub applications: RefCell<Vec<Term>>,
    /// The loops that the latest instruction stands for.
    pub loops: RefCell<Vec<Loop>>,
    pub assumed: Cell<Assumptions>,
}

impl<'a> Meanings<'a> {
    pub fn new(t: &'a Terms, module: &'a Module, layout: &'a Layout, library: &'a Library) -> Self {
        let (took_short_way, applications, loops, assumed) = Default::default();
        Self {
            t,
            module,
            layout,
            library,
            takes_short_ways: Cell::new(true),
            took_short_way,
            applications,
            loops,
            assumed,
        }
    }

    pub fn assume(&self, assumption: Assumption) {
        self.assumed.set(self.assumed.get().with(assumption));
    }

    /// The length of a value of type `ty`.
    #[inline]
    pub fn width(&self, ty: Type) -> u32 {
        self.layout.bits(ty).min(1 << 30) as u32
    }

    /// `way`, if short ways are being taken.
    fn short_way<T>(&self, way: Option<T>) -> Option<T> {
        way.filter(|_| self.takes_short_ways.get()).inspect(|_| self.took_short_way.set(true))
    }

    /// The result, of type `ty`, of an operation that has no effect and reads no memory.
    #[inline]
    pub fn pure(&self, op: Op, flags: Flags, operands: &[Typed], ty: Type) -> Checked<Term> {
        let t = self.t;
        Ok(match (op, operands) {
            (Op::Freeze | Op::Cast(CastOp::Bitcast), &[value]) => value.term,
            (Op::GetElementPtr(element), [_, ..]) => {
                self.lanewise(operands, ty, |lanes| self.address(element, lanes, ty.lanes() > 1))?
            }
            (Op::Select, &[condition, yes, no]) if condition.ty == Type::I1 => {
                let [condition, yes, no] = [condition, yes, no].map(|operand| t.defined(operand.term));
                let choose = |yes, no| t.choose(condition, yes, no);
                if matches!(ty, Type::Vector(..) | Type::Aggregate(_)) {
                    t.by_pieces(yes, no, choose)
                } else {
                    choose(yes, no)
                }
            }
            (Op::ExtractElement, &[vector, index]) => self.extract(vector, t.defined(index.term)),
            (Op::InsertElement, &[vector, scalar, index]) => self.insert(vector, scalar.term, t.defined(index.term)),
            (Op::ShuffleVector, &[first, second, mask]) => self.shuffle(first, second, mask),
            (Op::Intrinsic(intrinsic, _), [first, ..]) if intrinsic.is_identity() => first.term,
            (Op::Intrinsic(intrinsic, _), [.., vector]) if let Some(step) = vector::reduction_step(intrinsic) => {
                self.reduce(step, &operands[..operands.len() - 1], *vector)?
            }
            (Op::Intrinsic(intrinsic, _), _) if matches!(ty, Type::Aggregate(_)) => {
                self.pairs(intrinsic, operands, ty)?
            }
            (Op::Binary(op), &[a, b]) if matches!(ty, Type::Vector(..)) => self.vector_binary(op, a, b)?,
            (Op::Cast(op), &[value]) if let Some(converted) = self.packed_cast(op, flags, value, ty) => converted,
            _ => self.lanewise(operands, ty, |lanes| self.scalar(op, flags, lanes, ty.scalar(), ty != ty.scalar()))?,
        })
    }

    /// Applies `scalar` to each lane of the operands, or to the operands themselves. One that is no vector is in every lane.
    #[inline]
    fn lanewise(&self, operands: &[Typed], ty: Type, scalar: impl Fn(&[Typed]) -> Checked<Term>) -> Checked<Term> {
        if !matches!(ty, Type::Vector(..)) && !operands.iter().any(|operand| self.t.has_undefined(operand.term)) {
            return scalar(operands);
        }
        let lanes = self.by_lane(operands, ty.lanes()).map(|lanes| scalar(&lanes)).collect::<Checked<Vec<_>>>()?;
        Ok(self.t.join(lanes))
    }

    /// For each of `count` lanes, that lane of each operand.
    fn by_lane(&self, operands: &[Typed], count: usize) -> impl Iterator<Item = Vec<Typed>> {
        let split = |operand: &Typed| (self.lanes(*operand), operand.ty.scalar());
        let split: Vec<_> = operands.iter().map(split).collect();
        let at =
            |(lanes, ty): &(Vec<Term>, Type), lane: usize| Typed { term: lanes[lane.min(lanes.len() - 1)], ty: *ty };
        (0..count).map(move |lane| split.iter().map(|operand| at(operand, lane)).collect())
    }

    fn lanes(&self, value: Typed) -> Vec<Term> {
        self.t.split(self.t.defined(value.term), value.ty.scalar().bits())
    }

    /// An operation on scalars, or on one lane of vectors.
    #[inline]
    fn scalar(&self, op: Op, flags: Flags, operands: &[Typed], ty: Type, is_lane: bool) -> Checked<Term> {
        let flags = if is_lane { Flags::NONE } else { flags };
        Ok(match (op, operands) {
            (Op::Binary(op), &[a, b]) => self.binary(op, flags, a, b.term)?,
            (Op::ICmp(predicate), &[a, b]) => self.compare_integers(predicate, a.term, b.term)?,
            (Op::FCmp(predicate), &[a, b]) => self.compare_floats(predicate as u8, a, b.term),
            (Op::FNeg, &[a]) => self.t.with_sign(a.term, self.t.not(self.t.top(a.term))),
            (Op::Cast(op), &[value]) => self.cast(op, flags, value, ty)?,
            (Op::Select, &[condition, yes, no]) => self.t.choose(condition.term, yes.term, no.term),
            (Op::Intrinsic(intrinsic, _), _) => self.intrinsic(intrinsic, operands, ty, is_lane)?,
            _ => reject!("source", "the checker does not know what {op:?} means here"),
        })
    }

    #[inline]
    pub fn binary(&self, op: BinaryOp, flags: Flags, a: Typed, b: Term) -> Checked<Term> {
        if is_float(a.ty) { self.float_binary(op, a, b) } else { self.integer_binary(op, flags, a.term, b) }
    }

    pub fn intrinsic(&self, intrinsic: Intrinsic, operands: &[Typed], ty: Type, is_lane: bool) -> Checked<Term> {
        let result = match operands.first() {
            Some(first) if is_float(first.ty) && intrinsic != Intrinsic::IsConstant => {
                self.float_intrinsic(intrinsic, operands, ty)?
            }
            _ => self.integer_intrinsic(intrinsic, operands, ty, is_lane)?,
        };
        let Some(result) = result else { reject!("source", "the checker does not know `llvm.{}`", intrinsic.name()) };
        Ok(result)
    }

    /// An intrinsic with two results.
    fn pairs(&self, intrinsic: Intrinsic, operands: &[Typed], ty: Type) -> Checked<Term> {
        let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
        for lanes in self.by_lane(operands, self.layout.field(ty, 0).map_or(0, |field| field.ty.lanes())) {
            let pair = match lanes[..] {
                [a] => self.float_pair(intrinsic, a)?,
                [a, b] => self.checked(intrinsic, a.term, b.term),
                _ => None,
            };
            let Some((first, second)) = pair else {
                reject!("source", "the checker does not know `llvm.{}`", intrinsic.name())
            };
            firsts.push(first);
            seconds.push(second);
        }
        Ok(self.t.join(firsts.into_iter().chain(seconds)))
    }

    /// `getelementptr`, whose first index steps over values of type `element`.
    #[inline]
    fn address(&self, mut element: Type, operands: &[Typed], is_packed: bool) -> Checked<Term> {
        let t = self.t;
        let (mut sum, mut offset) = (operands[0].term, 0i64);
        for (position, index) in operands[1..].iter().enumerate() {
            let index = t.sign_extend(index.term, 64);
            let number = t.as_number(index);
            if let Some(inner) = if position == 0 { Some(element) } else { self.layout.element(element) } {
                let size = self.layout.size(inner) as i64;
                match number {
                    Some(number) => offset = offset.wrapping_add(size.wrapping_mul(number as i64)),
                    None if is_packed && size.count_ones() > 1 => {
                        sum = t.add(sum, t.product_by_halves(index, t.like(index, size)))
                    }
                    None => sum = t.add(sum, t.scale(index, size)),
                }
                element = inner;
            } else if let Some(field) = number.and_then(|number| self.layout.field(element, number)) {
                (element, offset) = (field.ty, offset.wrapping_add(field.offset as i64));
            } else {
                reject!("source", "index {position} of `getelementptr` names no member");
            }
        }
        Ok(t.offset(sum, offset))
    }

    /// What the library routine `name` gives for these arguments; and then `outputs` further results.
    fn routine_with_outputs(&self, name: &str, arguments: &[Typed], result: Type, outputs: usize) -> Term {
        let arguments: Vec<_> = arguments.iter().map(|argument| (argument.term, argument.ty)).collect();
        let applied = self.library.call(self.t, name, &arguments, result, outputs);
        self.assume(Assumption::LibraryRoutines);
        self.applications.borrow_mut().push(applied);
        applied
    }

    fn routine(&self, name: &str, arguments: &[Typed], result: Type) -> Term {
        self.t.slice(self.routine_with_outputs(name, arguments, result, 0), 0, result.bits())
    }

    /// `term` as an integer of its width.
    fn integer(&self, term: Term) -> Typed {
        Typed { term, ty: Type::Int(self.t.width(term) as u16) }
    }
}

impl Typed {
    /// Another value of its type.
    pub fn with(self, term: Term) -> Self {
        Self { term, ..self }
    }
}

pub(super) fn is_float(ty: Type) -> bool {
    matches!(ty, Type::Half | Type::Float | Type::Double | Type::Fp80 | Type::Fp128)
}

/// Whether a general register holds just this many bits.
fn fills_register(width: u32) -> bool {
    matches!(width, 8 | 16 | 32 | 64)
}
