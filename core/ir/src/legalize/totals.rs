//! Vectors of which only the sum of the lanes counts: those that are only added up, on the way to a reduction.
//!
//! Each is held in one register of four 32-bit lanes with the same total. `psadbw` and `pmaddwd`, which sum across
//! lanes, can then add to it.

use regcert_model::x64::Op as X86;
use rustc_hash::FxHashMap;

use super::Legalizer;
use super::bounds::definition;
use super::idioms::{distance, extension, operands_of};
use crate::{BinaryOp, Flags, Function, Inst, Intrinsic, Lane, Op, Type, Value};

const TOTAL: Type = Type::Vector(Lane::Int(32), 4);
const REDUCTION: Op = Op::Intrinsic(Intrinsic::ReduceAdd);
/// Bounds the totals in one function, and so the sums that the checker has to take apart.
const MOST_TOTALS: usize = 48;

/// A vector whose lanes one instruction sums in part: the instruction, and the narrow vectors that it takes.
type Summand = (X86, [Option<Value>; 2]);

fn summand(function: &Function, vector: Value) -> Option<Summand> {
    let narrow = |wide, wanted| {
        let (narrow, signed) = extension(function, wide)?;
        ((function.ty(narrow).scalar(), signed) == wanted).then_some(narrow)
    };
    let both = |sides: [Value; 2], wanted| Some([Some(narrow(sides[0], wanted)?), Some(narrow(sides[1], wanted)?)]);
    match (distance(function, vector), operands_of(function, vector, Op::Binary(BinaryOp::Mul))) {
        (Some(sides), _) => Some((X86::Psadbw, both(sides, (Type::I8, false))?)),
        (_, Some(factors)) => Some((X86::Pmaddwd, both(factors, (Type::I16, true))?)),
        _ => Some((X86::Psadbw, [Some(narrow(vector, (Type::I8, false))?), None])),
    }
}

/// The summands of a function that go into nothing but totals, and those totals.
pub(super) fn find(function: &Function) -> FxHashMap<Value, Option<Value>> {
    let mut totals = FxHashMap::default();
    if !function.instructions.iter().any(|instruction| instruction.op == REDUCTION) {
        return totals;
    }
    let mut users: FxHashMap<Value, Vec<Inst>> = FxHashMap::default();
    for (_, inst) in function.places() {
        let vectors = function.operands(inst).iter().filter(|&&operand| function.ty(operand).is_vector());
        vectors.for_each(|&operand| users.entry(operand).or_default().push(inst));
    }
    let users_of = |value| users.get(&value).map_or(&[][..], Vec::as_slice);
    // The checker knows the terms of a summand only if none of its steps is also computed lane by lane.
    let is_private = |vector| {
        let difference = operands_of(function, vector, Op::Intrinsic(Intrinsic::Abs)).map(|operands| operands[0]);
        difference.is_none_or(|difference| users_of(difference).len() == 1)
    };
    for first in (0..function.values.len()).map(Value::new) {
        let is_summand = matches!(function.ty(first), Type::Vector(Lane::Int(32), 4 | 8 | 16))
            && summand(function, first).is_some()
            && is_private(first);
        let (mut web, mut next) = (Vec::from_iter(is_summand.then_some(first)), 0);
        while let Some(&member) = web.get(next).filter(|_| totals.len() + web.len() <= MOST_TOTALS) {
            let mut joins = |user: Inst| {
                let adds = matches!(function[user].op, Op::Phi | Op::Binary(BinaryOp::Add));
                let sum =
                    adds.then(|| function.result(user)).filter(|_| !function[user].flags.contains(Flags::PROMOTED));
                web.extend(sum.filter(|sum| !web.contains(sum) && !totals.contains_key(sum)));
                sum.is_some() || function[user].op == REDUCTION
            };
            if users_of(member).len() > MOST_TOTALS || !users_of(member).iter().all(|&user| joins(user)) {
                break;
            }
            next += 1;
        }
        if next == web.len() {
            totals.extend(web.into_iter().map(|member| (member, None)));
        }
    }
    totals
}

impl Legalizer<'_> {
    /// Expands `inst`, if it makes or reduces a total.
    pub fn expand_total(&mut self, inst: Inst) -> bool {
        let function = self.out.function();
        let Some(result) = function.results(inst).next() else { return false };
        let total = match (function[inst].op, function.operands(inst)) {
            (REDUCTION, &[vector]) if self.totals.contains_key(&vector) => {
                let total = self.total_of(vector);
                let sum = self.op(REDUCTION, &[total], Type::I32);
                self.replaced.insert(result, sum);
                return true;
            }
            _ if !self.totals.contains_key(&result) => return false,
            (Op::Phi, _) => {
                let phi = self.out.phi(TOTAL);
                self.split_phis.push((inst, vec![phi]));
                phi
            }
            (Op::Binary(BinaryOp::Add), &[left, right]) => {
                let [left, right] = [left, right].map(|term| self.total_of(term));
                self.binary(BinaryOp::Add, left, right)
            }
            _ => {
                let Some((op, sides)) = summand(function, result) else { return false };
                let [left, right] = sides.map(|side| side.map(|side| self.with_zeros_above(side)));
                let zero = self.int(TOTAL, 0);
                let mut sum = |(index, &register): (usize, &Value)| {
                    self.machine(op, &[register, right.as_ref().map_or(zero, |right| right[index])], &[TOTAL])[0]
                };
                let sums: Vec<_> = left.iter().flatten().enumerate().map(&mut sum).collect();
                self.sum_of_registers(&sums)
            }
        };
        self.totals.insert(result, Some(total));
        true
    }

    /// A register whose lanes add up to the same as those of the source's `vector`.
    pub fn total_of(&mut self, vector: Value) -> Value {
        self.totals.get(&vector).copied().flatten().unwrap_or_else(|| {
            let vector = self.given(vector);
            let registers = self.parts(vector);
            self.sum_of_registers(&registers)
        })
    }

    fn sum_of_registers(&mut self, registers: &[Value]) -> Value {
        registers[1..].iter().fold(registers[0], |sum, &register| self.binary(BinaryOp::Add, sum, register))
    }

    /// The registers of the source's `vector`, with zeros for the junk in the last. A load leaves none.
    fn with_zeros_above(&mut self, vector: Value) -> Vec<Value> {
        let is_loaded = matches!(definition(self.out.function(), vector), Some((Op::Load(_), _)));
        let (ty, vector) = (self.ty(vector), self.given(vector));
        if is_loaded || ty.bits() >= 128 {
            return self.parts(vector);
        }
        let (zero, lanes) = (self.int(ty, 0), ty.lanes() as i64);
        let picks: Vec<_> = (0..i64::from(128 / ty.scalar().bits()))
            .map(|lane| if lane < lanes { lane } else { lanes + lane % lanes })
            .collect();
        let whole = self.shuffle(vector, zero, &picks);
        self.parts(whole)
    }
}
