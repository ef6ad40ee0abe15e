//! What the source's definition of a vector tells of its lanes. It looks no deeper than the checker can follow.

use std::ops::RangeInclusive;

use crate::BinaryOp::*;
use crate::{CastOp, Constant, Function, Intrinsic, Op, Value};

/// How many operations deep bounds are worked out, beside those that only move bits.
const DEPTH: u32 = 2;
/// The same for all operations.
const MOST_STEPS: u32 = 6;

/// The least and the greatest number in any lane, read as signed.
pub(super) type Bounds = RangeInclusive<i128>;

/// The numbers that fit in this many `bits`.
pub(super) fn range_of(bits: u32, signed: bool) -> Bounds {
    if signed { -(1 << (bits - 1))..=(1 << (bits - 1)) - 1 } else { 0..=(1 << bits) - 1 }
}

/// Whether each lane of `vector`, of at most 64 bits, is an extension of one of this many `bits`.
pub(super) fn fits(function: &Function, vector: Value, bits: u32, signed: bool) -> bool {
    is_within(&bounds(function, vector, DEPTH, MOST_STEPS), &range_of(bits, signed))
}

fn is_within(inner: &Bounds, outer: &Bounds) -> bool {
    outer.contains(inner.start()) && outer.contains(inner.end())
}

pub(super) fn definition(function: &Function, value: Value) -> Option<(Op, &[Value])> {
    function.defining(value).map(|inst| (function[inst].op, function.operands(inst)))
}

/// The signed number in every lane of a constant.
pub(super) fn uniform_number(function: &Function, vector: Value) -> Option<i64> {
    let (Constant::Vector(lanes), ..=64) = (function.constant(vector)?, function.ty(vector).scalar().bits()) else {
        return None;
    };
    let mut numbers = function.operands[lanes.range()].iter().map(|&lane| function.signed(lane));
    numbers.next()?.filter(|&first| numbers.all(|number| number == Some(first)))
}

/// The scalar that a shuffle has put in every lane of `vector`.
pub(super) fn uniform_scalar(function: &Function, vector: Value) -> Option<Value> {
    let (Op::Shuffle, &[first, _]) = definition(function, vector)? else { return None };
    let (Op::InsertElement, &[_, scalar, lane]) = definition(function, first)? else { return None };
    let picks = function.numbers(function.defining(vector)?);
    (function.bits(lane) == Some(0) && picks.iter().all(|&pick| pick == 0)).then_some(scalar)
}

fn bounds(function: &Function, value: Value, depth: u32, steps: u32) -> Bounds {
    let all = range_of(function.ty(value).scalar().bits(), true);
    let found = if steps == 0 { None } else { worked_out(function, value, depth, steps - 1) };
    found.filter(|found| is_within(found, &all)).unwrap_or(all)
}

fn worked_out(function: &Function, value: Value, depth: u32, steps: u32) -> Option<Bounds> {
    if let Some(number) = uniform_number(function, value).or_else(|| function.signed(value)) {
        return Some(number.into()..=number.into());
    }
    let ((op, operands), bits) = (definition(function, value)?, function.ty(value).scalar().bits());

    let count = operands.get(1).and_then(|&count| uniform_number(function, count));
    let count = count.filter(|count| (1..bits.into()).contains(count));
    let of = |operand, depth| bounds(function, operand, depth, steps).into_inner();
    match (op, operands) {
        (Op::Cast(op @ (CastOp::ZExt | CastOp::SExt)), &[narrow]) => {
            return Some(range_of(function.ty(narrow).scalar().bits(), op == CastOp::SExt));
        }

        (Op::Shuffle, _) => return Some(bounds(function, uniform_scalar(function, value)?, depth, steps)),
        (Op::Binary(op @ (LShr | AShr)), &[shifted, _]) => {
            let (count, (least, most)) = (count?, of(shifted, depth));
            return Some(if op == LShr && least < 0 {
                range_of(bits - count as u32, false)
            } else {
                least >> count..=most >> count
            });
        }
        _ => {}
    }
    let (&[left, right], depth) = (operands, depth.checked_sub(1)?) else { return None };
    if function.ty(left) != function.ty(right) {
        return None;
    }
    let ((a, b), (c, d)) = (of(left, depth), of(right, depth));
    Some(match op {
        Op::Binary(Add) => a + c..=b + d,
        Op::Binary(Sub) => a - d..=b - c,
        Op::Binary(And) | Op::Intrinsic(Intrinsic::UMin) if c >= 0 => 0..=d,
        Op::Binary(Or | Xor) if a >= 0 && c >= 0 => 0..=(b.max(d) as u128 + 1).next_power_of_two() as i128 - 1,
        Op::Intrinsic(Intrinsic::SMin) => a.min(c)..=b.min(d),
        Op::Intrinsic(Intrinsic::SMax) => a.max(c)..=b.max(d),
        _ => return None,
    })
}
