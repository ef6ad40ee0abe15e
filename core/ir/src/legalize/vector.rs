//! Vector arithmetic: register by register where SSE2 has the operation or a short way to it, and else lane by lane.

use regcert_model::source::{Feature, Features};
use regcert_model::x64::Op as X86;

use super::Legalizer;
use super::bounds::uniform_number;
use super::parts::{Holding, holding};
use crate::BinaryOp::{self, *};
use crate::Intrinsic::{self, *};
use crate::{CastOp, FloatPredicate, IntPredicate, Lane, Op, Type, Value};

pub(super) fn in_registers(ty: Type) -> bool {
    matches!(holding(ty), Holding::Registers(..))
}

pub(super) fn is_mask(ty: Type) -> bool {
    matches!(holding(ty), Holding::Mask(_))
}

/// Whether the selector does this on registers with these lanes.
fn is_native(op: Op, lane: Lane, features: Features) -> bool {
    match op {
        Op::Intrinsic(UMin | UMax | SMin | SMax) if features.contains(Feature::Sse41) => lane != Lane::Int(64),
        Op::Binary(Add | Sub | And | Or | Xor | FAdd | FSub | FMul | FDiv) | Op::Intrinsic(Sqrt) => true,
        Op::Binary(Mul) => lane == Lane::Int(16) || lane == Lane::Int(32) && features.contains(Feature::Sse41),
        Op::Intrinsic(SAddSat | UAddSat | SSubSat | USubSat) => matches!(lane, Lane::Int(8 | 16)),
        Op::Intrinsic(UMin | UMax) => lane == Lane::Int(8),
        Op::Intrinsic(SMin | SMax) => lane == Lane::Int(16),
        _ => false,
    }
}

/// The operation that a reduction repeats.
fn reduction_step(intrinsic: Intrinsic) -> Option<Op> {
    Some(match intrinsic {
        ReduceAdd => Op::Binary(Add),
        ReduceMul => Op::Binary(Mul),
        ReduceAnd => Op::Binary(And),
        ReduceOr => Op::Binary(Or),
        ReduceXor => Op::Binary(Xor),
        ReduceFAdd => Op::Binary(FAdd),
        ReduceFMul => Op::Binary(FMul),
        ReduceSMin => Op::Intrinsic(SMin),
        ReduceSMax => Op::Intrinsic(SMax),
        ReduceUMin => Op::Intrinsic(UMin),
        ReduceUMax => Op::Intrinsic(UMax),
        ReduceFMin => Op::Intrinsic(MinNum),
        ReduceFMax => Op::Intrinsic(MaxNum),
        _ => return None,
    })
}

impl Legalizer<'_> {
    /// An operation with a vector among its operands.
    pub fn vector(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Vec<Value> {
        let (ty, result) = (self.ty(operands[0]), results[0]);
        let whole = match (op, operands) {
            (Op::ExtractElement, &[vector, index]) => Some(self.extract(vector, index)),
            (Op::InsertElement, &[vector, scalar, index]) => Some(self.insert(vector, scalar, index)),
            (Op::Intrinsic(intrinsic), _) if !result.is_vector() => {
                reduction_step(intrinsic).map(|step| self.reduce(step, operands))
            }
            (Op::Cast(op), &[value]) => self.convert(op, value, result),
            (Op::Select, &[condition, if_true, if_false]) if is_mask(ty) => self.blend(condition, if_true, if_false),
            (Op::Binary(op @ (And | Or | Xor)), &[left, right]) if is_mask(ty) => {
                let bits = self.mask_width(operands);
                let [left, right] = [left, right].map(|vector| self.mask(vector, bits));
                let mask = self.binary(op, left, right);
                Some(self.masked(mask))
            }
            _ if !in_registers(ty) => None,
            _ if is_native(op, ty.lane(), self.features) => Some(self.by_register(op, operands, result)),
            (Op::Binary(Mul), &[left, right]) => Some(self.multiply_lanes(left, right)),
            (Op::Binary(op @ (UDiv | SDiv | URem | SRem)), &[dividend, divisor]) => {
                let divisor = self.number(divisor).filter(|_| self.width(dividend) <= 32);
                divisor.and_then(|divisor| self.divide_lanes(op, dividend, divisor))
            }
            (Op::Intrinsic(intrinsic), _) if let Some(result) = self.lane_formula(intrinsic, operands) => Some(result),
            (Op::Binary(op @ (Shl | LShr | AShr)), &[value, amount]) => {
                self.number(amount).and_then(|amount| self.shift(op, value, amount))
            }
            // The checker could not always follow an ordering that is put together from halves.
            (Op::ICmp(predicate), _) if !self.has_comparison(predicate, ty) => None,
            (Op::ICmp(predicate), &[left, right]) => {
                let mask = self.compare_integers(predicate, left, right);
                Some(self.masked(mask))
            }
            (Op::FCmp(predicate), &[left, right]) => {
                let mask = self.compare_floats(predicate, left, right);
                Some(self.masked(mask))
            }
            (Op::Intrinsic(intrinsic), _) if ty.scalar().is_int() => match self.formula(intrinsic, operands, results) {
                Some(results) => return results,
                None => None,
            },
            _ => self.float_formula(op, operands, result),
        };
        whole.map_or_else(|| self.by_lane(op, operands, results), |whole| vec![whole])
    }

    fn by_lane(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Vec<Value> {
        let scalars: Vec<_> = results.iter().map(|ty| ty.scalar()).collect();
        let mut lanes = vec![Vec::new(); results.len()];
        for lane in 0..results[0].lanes() {
            let mut operand = |&operand| if self.ty(operand).is_vector() { self.lane(operand, lane) } else { operand };
            let operands: Vec<_> = operands.iter().map(&mut operand).collect();
            lanes.iter_mut().zip(self.lower(op, &operands, &scalars)).for_each(|(lanes, result)| lanes.push(result));
        }
        results.iter().zip(lanes).map(|(&ty, lanes)| self.vector_of(ty, lanes)).collect()
    }

    /// Emits `op` as it is on each register. A comparison gives its mask.
    pub fn by_register(&mut self, op: Op, operands: &[Value], result: Type) -> Value {
        let operands: Vec<_> = operands.iter().map(|&operand| self.parts(operand)).collect();
        let part = self.ty(operands[0][0]).with_scalar(result.scalar());
        let mut register = |index| {
            let operands: Vec<_> = operands.iter().map(|registers: &Vec<_>| registers[index]).collect();
            if let Op::ICmp(_) | Op::FCmp(_) = op {
                let holds = self.out.emit(op, &operands, part.with_scalar(Type::I1));
                return self.out.cast(CastOp::SExt, holds, part);
            }
            self.out.emit(op, &operands, part)
        };
        let registers = (0..operands[0].len()).map(&mut register).collect();
        self.join(result, registers)
    }

    fn shift(&mut self, op: BinaryOp, value: Value, amount: u64) -> Option<Value> {
        let (ty, bits) = (self.ty(value), self.width(value));
        let amount = amount.min((bits - 1).into()) as i64;
        match (op, bits) {
            (AShr, 8) if amount == 7 => {
                let zero = self.int(ty, 0);
                Some(self.compare_integers(IntPredicate::Sgt, zero, value))
            }
            (AShr, 8 | 64) => {
                // After a logical shift, subtracting the old sign bit twice extends it.
                let (shifted, sign) = (self.by(LShr, value, amount), self.int(ty, 1 << (i64::from(bits) - 1 - amount)));
                Some(self.negated_if(sign, shifted))
            }
            (_, 8) if ty.lanes() % 2 == 1 || ty.lanes() == 2 => None,
            (_, 8) => {
                let words = self.bitcast(value, Type::Vector(Lane::Int(16), ty.lanes() as u16 / 2));
                let shifted = self.by(op, words, amount);
                let bytes = self.bitcast(shifted, ty);
                Some(self.by(And, bytes, if op == Shl { 0xff << amount } else { 0xff >> amount }))
            }
            _ => {
                let amount = self.int(ty, amount);
                Some(self.by_register(Op::Binary(op), &[value, amount], ty))
            }
        }
    }

    fn has_comparison(&self, predicate: IntPredicate, ty: Type) -> bool {
        ty.scalar().bits() < 64
            || matches!(predicate, IntPredicate::Eq | IntPredicate::Ne)
            || self.features.contains(Feature::Sse42)
    }

    /// The mask of a comparison. SSE2 has only `eq` and `sgt`, on lanes of up to 32 bits; SSE4 has them on 64.
    fn compare_integers(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        use IntPredicate::*;
        let (ty, lanes) = (self.ty(left), self.ty(left).lanes() as i64);
        match predicate {
            _ if ty.scalar() == Type::Ptr => {
                let [left, right] = [left, right].map(|vector| self.resize_pointers(vector));
                self.compare_integers(predicate, left, right)
            }
            Ne | Sle | Ule => {
                let opposite = if predicate == Ne {
                    Eq
                } else if predicate == Sle {
                    Sgt
                } else {
                    Ugt
                };
                let mask = self.compare_integers(opposite, left, right);
                self.not(mask)
            }
            Slt => self.compare_integers(Sgt, right, left),
            Sge => self.compare_integers(Sle, right, left),
            Ult => self.compare_integers(Ugt, right, left),
            Uge => self.compare_integers(Ule, right, left),
            Eq if self.width(left) == 64 && !self.features.contains(Feature::Sse41) => {
                let [left, right] =
                    [left, right].map(|vector| self.bitcast(vector, Type::Vector(Lane::Int(32), 2 * lanes as u16)));
                let halves = self.compare_integers(Eq, left, right);
                let swapped = self.shuffle(halves, halves, &(0..2 * lanes).map(|half| half ^ 1).collect::<Vec<_>>());
                let both = self.binary(And, halves, swapped);
                self.bitcast(both, ty)
            }
            Ugt => {
                let sign = 1 << (self.width(left) - 1);
                let [left, right] = [left, right].map(|vector| match uniform_number(self.out.function(), vector) {
                    Some(number) => self.int(ty, number ^ sign),
                    None => self.by(Xor, vector, sign),
                });
                self.compare_integers(Sgt, left, right)
            }
            Eq | Sgt => self.by_register(Op::ICmp(predicate), &[left, right], ty),
        }
    }

    fn resize_pointers(&mut self, vector: Value) -> Value {
        self.reinterpret(vector, self.ty(vector).with_scalar(Type::I64))
    }

    fn compare_floats(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        use FloatPredicate::*;
        let mask = self.ty(left).with_scalar(Type::Int(self.width(left) as u16));
        let swapped = match predicate {
            False | True => return self.int(mask, -i64::from(predicate == True)),
            One | Ueq => {
                let (first, second, op) = if predicate == One { (Ord, Une, And) } else { (Uno, Oeq, Or) };
                let [first, second] = [first, second].map(|predicate| self.compare_floats(predicate, left, right));
                return self.binary(op, first, second);
            }
            Oeq | Olt | Ole | Uno | Une | Uge | Ugt | Ord => {
                return self.by_register(Op::FCmp(predicate), &[left, right], mask);
            }
            Ogt => Olt,
            Oge => Ole,
            Ule => Uge,
            Ult => Ugt,
        };
        self.compare_floats(swapped, right, left)
    }

    fn blend(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let ty = self.ty(if_true);
        if !is_mask(ty) && !in_registers(ty) {
            return None;
        }
        let bits = if is_mask(ty) { self.mask_width(&[condition, if_true, if_false]) } else { ty.scalar().bits() };
        let mask = self.mask(condition, bits);
        let [if_true, if_false] = [if_true, if_false]
            .map(|side| if is_mask(ty) { self.mask(side, bits) } else { self.reinterpret(side, self.ty(mask)) });
        let blended = if self.is_zero(if_true) {
            let opposite = self.not(mask);
            self.binary(And, opposite, if_false)
        } else {
            let difference = self.binary(Xor, if_true, if_false);
            let change = self.binary(And, difference, mask);
            self.binary(Xor, change, if_false)
        };
        Some(if is_mask(ty) { self.masked(blended) } else { self.reinterpret(blended, ty) })
    }

    /// The intrinsics that have a shorter way in SSE2 than their general formula.
    fn lane_formula(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Option<Value> {
        let (ty, first) = (self.ty(operands[0]), operands[0]);
        Some(match (intrinsic, ty.scalar()) {
            (Abs, Type::I8 | Type::I16) => {
                let zero = self.int(ty, 0);
                let negative = self.binary(Sub, zero, first);
                self.intrinsic(if ty.scalar() == Type::I8 { UMin } else { SMax }, &[negative, first])
            }
            (UMin | UMax, Type::I16) => {
                let excess = self.intrinsic(USubSat, operands);
                if intrinsic == UMin { self.binary(Sub, first, excess) } else { self.binary(Add, excess, operands[1]) }
            }
            (Bswap, _) => {
                let (size, count) = (i64::from(ty.scalar().bits() / 8), ty.bits() as usize / 8);
                let bytes = self.bitcast(first, Type::I8.with_lanes(count));
                let swapped =
                    self.shuffle(bytes, bytes, &(0..count as i64).map(|byte| byte ^ (size - 1)).collect::<Vec<_>>());
                self.bitcast(swapped, ty)
            }
            (Ctpop, Type::I64) => {
                let (bytes, zero) = (self.ones_in_bytes(first), self.int(ty, 0));
                self.packed(X86::Psadbw, &[bytes, zero], ty)
            }
            (Ctpop, _) => self.population(first),
            _ => return None,
        })
    }

    /// Integers are combined half against half. Floats are combined in order, after the start value if there is one.
    fn reduce(&mut self, step: Op, operands: &[Value]) -> Value {
        let (mut vector, start) = (operands[operands.len() - 1], &operands[..operands.len() - 1]);
        let ty = self.ty(vector);
        if let (Op::Binary(op @ (And | Or)), true) = (step, is_mask(ty)) {
            let bits = self.bitcast(vector, Type::Int(ty.lanes() as u16));
            return if op == And {
                self.test(IntPredicate::Eq, bits, -1)
            } else {
                self.test(IntPredicate::Ne, bits, 0)
            };
        }
        let mut lanes = ty.lanes() as i64;
        while in_registers(ty) && ty.scalar().is_int() && lanes > 2 && lanes % 2 == 0 {
            lanes /= 2;
            let halves =
                [0, lanes].map(|first| self.shuffle(vector, vector, &(first..first + lanes).collect::<Vec<_>>()));
            vector = self.op(step, &halves, self.ty(halves[0]));
        }
        let scalars = [start, &self.lanes(vector)].concat();
        scalars[1..].iter().fold(scalars[0], |total, &scalar| self.op(step, &[total, scalar], ty.scalar()))
    }
}
