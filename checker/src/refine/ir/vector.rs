//! Operations across the lanes of vectors.

use regcert_model::source::{BinaryOp, CastOp, Flags, Intrinsic, Type};

use super::{Meanings, Typed, fills_register, is_float};
use crate::certify::fault::Checked;
use crate::refine::term::{Function, Logic, Shift, Term};

/// The operation that a reduction repeats.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Binary(BinaryOp),
    Intrinsic(Intrinsic),
}

pub(super) fn reduction_step(intrinsic: Intrinsic) -> Option<Step> {
    use {BinaryOp::*, Intrinsic::*};
    Some(match intrinsic {
        ReduceAdd => Step::Binary(Add),
        ReduceMul => Step::Binary(Mul),
        ReduceAnd => Step::Binary(And),
        ReduceOr => Step::Binary(Or),
        ReduceXor => Step::Binary(Xor),
        ReduceFAdd => Step::Binary(FAdd),
        ReduceFMul => Step::Binary(FMul),
        ReduceSMin => Step::Intrinsic(SMin),
        ReduceSMax => Step::Intrinsic(SMax),
        ReduceUMin => Step::Intrinsic(UMin),
        ReduceUMax => Step::Intrinsic(UMax),
        ReduceFMin => Step::Intrinsic(MinNum),
        ReduceFMax => Step::Intrinsic(MaxNum),
        _ => return None,
    })
}

/// Whether SSE2 has these integer lanes.
fn is_packed(ty: Type) -> bool {
    matches!(ty, Type::Vector(_, 2..)) && fills_register(ty.scalar().bits()) && !is_float(ty.scalar())
}

impl Meanings<'_> {
    pub(super) fn vector_binary(&self, op: BinaryOp, a: Typed, b: Typed) -> Checked<Term> {
        let (t, width, is_packed) = (self.t, a.ty.scalar().bits(), is_packed(a.ty));
        let shift = match op {
            // Lanes make no difference to these.
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor if is_packed => {
                let logic = [Logic::And, Logic::Or, Logic::Xor][op as usize - BinaryOp::And as usize];
                return Ok(t.by_pieces(t.defined(a.term), t.defined(b.term), |a, b| t.logic(logic, a, b)));
            }
            BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem
                if is_packed
                    && width <= 32
                    && let Some(result) = self.short_way(self.packed_division(op, a, b)) =>
            {
                return Ok(result);
            }
            BinaryOp::Shl => Some(Shift::Left),
            BinaryOp::LShr => Some(Shift::Right),
            BinaryOp::AShr => Some(Shift::Arithmetic),
            _ => None,
        };
        self.lanewise(&[a, b], a.ty, |lanes| match (shift, t.as_number(lanes[1].term).filter(|_| is_packed)) {
            (Some(_), Some(count)) if count >= width.into() => Ok(t.undefined(width)),
            (Some(shift), Some(count)) => Ok(t.shift_by(shift, lanes[0].term, count)),
            _ if op == BinaryOp::Mul && width == 64 && is_packed => {
                let (a, b) = (lanes[0].term, lanes[1].term);
                Ok(self.short_way(t.product_of_extensions(a, b)).unwrap_or_else(|| t.product_by_halves(a, b)))
            }
            _ => self.binary(op, Flags::NONE, lanes[0], lanes[1].term),
        })
    }

    /// A division by one constant in every lane.
    fn packed_division(&self, op: BinaryOp, dividends: Typed, divisors: Typed) -> Option<Term> {
        let (t, divisors) = (self.t, self.lanes(divisors));
        let divisor = Some(divisors[0]).filter(|first| divisors.iter().all(|other| other == first))?;
        let lane = |dividend| {
            let quotient = t.lane_quotient(dividend, divisor, matches!(op, BinaryOp::SDiv | BinaryOp::SRem))?;
            // The code may divide all the same.
            self.divide(op, Flags::NONE, dividend, divisor);
            Some(match (op, t.as_number(divisor)) {
                (BinaryOp::UDiv | BinaryOp::SDiv, _) => quotient,
                (BinaryOp::URem, Some(bits)) if bits.is_power_of_two() => t.and(dividend, t.offset(divisor, -1)),
                _ => t.subtract(dividend, t.multiply(quotient, divisor)),
            })
        };
        Some(t.join(self.lanes(dividends).into_iter().map(lane).collect::<Option<Vec<_>>>()?))
    }

    /// The conversions that SSE2 does in another way for lanes than for scalars. What does not fit is poison.
    #[inline]
    pub(super) fn packed_cast(&self, op: CastOp, flags: Flags, value: Typed, to: Type) -> Option<Term> {
        use Type::{Double, Float, Int};
        let (t, Type::Vector(_, 2..)) = (self.t, to) else { return None };
        let (width, whole) = (to.scalar().bits(), |lane| t.convert(Function::FloatToSigned, lane, 32));
        let convert: &dyn Fn(Term) -> Term = match (op, value.ty.scalar(), to.scalar()) {
            (CastOp::UiToFp, Int(32), Float | Double) if flags.contains(Flags::NNEG) => {
                &|lane| t.convert(Function::SignedToFloat, lane, width)
            }
            (CastOp::UiToFp, Int(32), Float | Double) => &|lane| t.unsigned_lane_to_float(lane, width),
            (CastOp::FpToUi, Float, Int(32)) => &|lane| t.float_to_unsigned(lane, 32),
            (CastOp::FpToSi, Float | Double, Int(16)) => &|lane| t.saturating_half(whole(lane), true),
            (CastOp::FpToSi | CastOp::FpToUi, Float | Double, Int(8)) => {
                &|lane| t.saturating_half(t.saturating_half(whole(lane), true), op == CastOp::FpToSi)
            }
            _ => return None,
        };
        self.short_way(Some(t.join(self.lanes(value).into_iter().map(convert))))
    }

    /// `index` as a lane, if it is a constant. One that is too large is poison.
    fn constant_lane(&self, index: Term) -> Option<u64> {
        let is_small = self.t.is_zero(self.t.shift_by(Shift::Right, index, 64)) == self.t.bit(true);
        self.short_way(self.t.as_number(self.t.zero_extend(index, 64)).filter(|_| is_small))
    }

    fn is_lane(&self, index: Term, lane: u64) -> Term {
        self.t.equal(self.t.zero_extend(index, 32), self.t.number(lane, 32))
    }

    pub(super) fn extract(&self, vector: Typed, index: Term) -> Term {
        let (t, width) = (self.t, vector.ty.scalar().bits());
        match self.constant_lane(index) {
            Some(lane) if lane < vector.ty.lanes() as u64 => t.slice(vector.term, lane as u32 * width, width),
            Some(_) => t.number(0, width),
            None => {
                let lanes = self.lanes(vector);
                (0..)
                    .zip(&lanes)
                    .skip(1)
                    .fold(lanes[0], |chosen, (at, &lane)| t.choose(self.is_lane(index, at), lane, chosen))
            }
        }
    }

    pub(super) fn insert(&self, vector: Typed, scalar: Term, index: Term) -> Term {
        let t = self.t;
        match self.constant_lane(index) {
            Some(lane) if lane < vector.ty.lanes() as u64 => {
                t.replace(vector.term, lane as u32 * t.width(scalar), scalar)
            }
            Some(_) => vector.term,
            None => {
                let (lanes, scalar) = ((0..).zip(self.lanes(vector)), t.defined(scalar));
                t.join(lanes.map(|(at, lane)| t.choose(self.is_lane(index, at), scalar, lane)))
            }
        }
    }

    pub(super) fn shuffle(&self, first: Typed, second: Typed, mask: Typed) -> Term {
        let (t, width) = (self.t, first.ty.scalar().bits());
        let lanes = [t.split(first.term, width), t.split(second.term, width)].concat();
        let pick = |pick| t.as_number(pick).and_then(|lane| lanes.get(lane as usize).copied());
        t.join(t.split(mask.term, 32).into_iter().map(|it| pick(it).unwrap_or_else(|| t.undefined(width))))
    }

    /// Floats are combined in order, after the `start` if there is one. Integers may be in any order, and are combined
    /// half against half while they can be.
    pub(super) fn reduce(&self, step: Step, start: &[Typed], mut vector: Typed) -> Checked<Term> {
        let t = self.t;
        let combine = |a: Typed, b: Typed| match step {
            Step::Binary(op) if a.ty != a.ty.scalar() => self.vector_binary(op, a, b),
            Step::Binary(op) => self.binary(op, Flags::NONE, a, b.term),
            Step::Intrinsic(which) => {
                self.lanewise(&[a, b], a.ty, |lanes| self.intrinsic(which, lanes, a.ty.scalar(), true))
            }
        };
        while let Type::Vector(lane, count @ 3..) = vector.ty
            && is_packed(vector.ty)
            && count % 2 == 0
        {
            let ty = Type::Vector(lane, count / 2);
            let [low, high] = [0, ty.bits()].map(|low| Typed { term: t.slice(vector.term, low, ty.bits()), ty });
            vector = low.with(combine(low, high)?);
        }
        let mut scalars = start.iter().map(|start| t.defined(start.term)).chain(self.lanes(vector));
        let first = Typed { term: scalars.next().unwrap_or(vector.term), ty: vector.ty.scalar() };
        scalars.try_fold(first.term, |total, scalar| combine(first.with(total), first.with(scalar)))
    }
}
