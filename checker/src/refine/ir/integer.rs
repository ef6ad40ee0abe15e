//! Operations on one integer, or one lane.

use regcert_model::source::{BinaryOp, Flags, IntPredicate, Intrinsic, Type};

use super::{Meanings, Typed, fills_register};
use crate::certify::fault::{Checked, reject};
use crate::refine::assumption::Assumption;
use crate::refine::term::{Shift, Term};

/// A wider product is a loop in the code.
const WIDEST_PRODUCT: u32 = 1024;

impl Meanings<'_> {
    #[inline]
    pub(super) fn integer_binary(&self, op: BinaryOp, flags: Flags, a: Term, b: Term) -> Checked<Term> {
        use BinaryOp::*;
        let (t, width) = (self.t, self.t.width(a));
        if width > 128 && !matches!(op, And | Or | Xor) {
            self.assume(Assumption::WideIntegers);
        }
        Ok(match op {
            Add => t.add(a, b),
            // With no bit in both, it is a sum, and addresses use it as one.
            Or if flags.contains(Flags::DISJOINT) && fills_register(width) => t.add(a, b),
            Sub => t.subtract(a, b),
            Mul => self.product(a, b),
            And => t.and(a, b),
            Or => t.or(a, b),
            Xor => t.xor(a, b),
            Shl => self.shift(Shift::Left, a, b),
            LShr => self.shift(Shift::Right, a, b),
            AShr => self.shift(Shift::Arithmetic, a, b),
            UDiv | SDiv | URem | SRem => self.divide(op, flags, a, b),
            _ => reject!("source", "`{}` is no operation on integers", op.name()),
        })
    }

    fn product(&self, a: Term, b: Term) -> Term {
        match self.t.width(a) {
            ..=64 => self.t.multiply(a, b),
            65..=WIDEST_PRODUCT => self.short_way(self.t.signed_product(a, b)).unwrap_or_else(|| self.t.multiply(a, b)),
            width => self.long_product(width),
        }
    }

    /// A count past the width is poison. It then loses its upper bits, as on the processor.
    pub(super) fn shift(&self, shift: Shift, value: Term, count: Term) -> Term {
        let (t, width) = (self.t, self.t.width(value));
        match width {
            1 => value,
            ..=64 => t.shift(shift, value, t.zero_extend(count, if width <= 32 { 5 } else { 6 })),
            _ if t.as_number(t.slice(count, 0, 64)).is_some_and(|count| count >= width.into()) => t.undefined(width),
            _ => t.wide_shift(shift, value, count),
        }
    }

    pub(super) fn divide(&self, op: BinaryOp, flags: Flags, dividend: Term, divisor: Term) -> Term {
        let (t, width) = (self.t, self.t.width(dividend));
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let is_quotient = matches!(op, BinaryOp::SDiv | BinaryOp::UDiv);
        let [a, b] = [dividend, divisor].map(|term| t.extend(term, width.next_power_of_two().max(32), signed));
        let whole = match width {
            // The only divisor of one bit is 1.
            1 => return if is_quotient { dividend } else { t.bit(false) },
            ..=64 => {
                self.applications.borrow_mut().push(t.division(a, b, signed));
                let is_exact = op == BinaryOp::SDiv && flags.contains(Flags::EXACT) && fills_register(width);
                match self.short_way(t.exact_quotient(a, b).filter(|_| is_exact)) {
                    Some(quotient) => quotient,
                    None if is_quotient => t.quotient(a, b, signed),
                    None => t.remainder(a, b, signed),
                }
            }
            65..=128 => {
                let name = format!("__{}{}ti3", if signed { "" } else { "u" }, if is_quotient { "div" } else { "mod" });
                self.routine(&name, &[self.integer(a), self.integer(b)], Type::Int(128))
            }
            _ => self.long_division([dividend, divisor], signed, is_quotient),
        };
        t.slice(whole, 0, width)
    }

    #[inline]
    pub(super) fn compare_integers(&self, predicate: IntPredicate, a: Term, b: Term) -> Checked<Term> {
        use IntPredicate::*;
        let (t, signed) = (self.t, matches!(predicate, Sgt | Sge | Slt | Sle));
        if t.width(a) > 128 {
            self.assume(Assumption::WideIntegers);
        }
        Ok(match predicate {
            Eq => t.equal(a, b),
            Ne => t.not(t.equal(a, b)),
            Ult | Slt => t.is_less(a, b, signed),
            Ugt | Sgt => t.is_less(b, a, signed),
            Uge | Sge => t.not(t.is_less(a, b, signed)),
            Ule | Sle => t.not(t.is_less(b, a, signed)),
            _ => reject!("source", "the checker does not know the comparison `{}`", predicate.name()),
        })
    }

    pub(super) fn integer_intrinsic(
        &self,
        intrinsic: Intrinsic,
        operands: &[Typed],
        ty: Type,
        is_lane: bool,
    ) -> Checked<Option<Term>> {
        use Intrinsic::*;
        let t = self.t;
        if operands.first().is_some_and(|first| first.ty.bits() > 128) {
            self.assume(Assumption::WideIntegers);
        }
        let terms: Vec<_> = operands.iter().map(|operand| operand.term).collect();
        Ok(Some(match (intrinsic, &terms[..]) {
            (SMin | SMax | UMin | UMax, &[a, b]) => {
                t.extreme(a, b, matches!(intrinsic, SMin | UMin), matches!(intrinsic, SMin | SMax))
            }
            (Abs, &[a, _]) if fills_register(ty.bits()) && !is_lane => t.choose(t.top(t.negate(a)), a, t.negate(a)),
            (Abs, &[a, _]) => t.negate_if(t.top(a), a),
            (SCmp | UCmp, &[a, b]) => {
                let counted = |a, b| t.zero_extend(t.is_less(a, b, intrinsic == SCmp), ty.bits());
                t.subtract(counted(b, a), counted(a, b))
            }
            (Ctlz | Cttz, &[a, _]) => t.count_zeros(a, intrinsic == Ctlz),
            (Ctpop, &[a]) if is_lane && ty == Type::I64 && self.short_way(Some(())).is_some() => t.lane_population(a),
            (Ctpop, &[a]) => t.population(a),
            (Bswap, &[a]) => t.reversed(a, 8),
            (BitReverse, &[a]) => t.reversed(a, 1),
            (Fshl | Fshr, &[high, low, count]) => self.funnel_shift(intrinsic == Fshl, high, low, count),
            (SAddSat | UAddSat | SSubSat | USubSat, &[a, b]) => {
                t.saturating_sum(a, b, matches!(intrinsic, SSubSat | USubSat), matches!(intrinsic, SAddSat | SSubSat))
            }
            (PtrMask, &[pointer, mask]) => t.and(pointer, mask),
            // Each may always say that it does not know.
            (IsConstant, _) => t.bit(false),
            (ObjectSize, &[_, wants_least, ..]) => t.fill(t.not(wants_least), ty.bits()),
            _ => return Ok(None),
        }))
    }

    fn funnel_shift(&self, is_left: bool, high: Term, low: Term, count: Term) -> Term {
        let (t, width) = (self.t, self.t.width(high));
        if fills_register(width) {
            return t.funnel(is_left, high, low, t.slice(count, 0, width.ilog2()));
        }
        let (near, far, toward, away) =
            if is_left { (high, low, Shift::Left, Shift::Right) } else { (low, high, Shift::Right, Shift::Left) };
        let is_small = t.is_zero(t.shift_by(Shift::Right, count, 64)) == t.bit(true);
        let number = t.as_number(t.zero_extend(count, 64)).filter(|_| is_small);
        match self.short_way(number) {
            _ if width == 1 => near,
            Some(number) => {
                // The code may not know the count, and divide all the same.
                if width <= 128 && !width.is_power_of_two() {
                    self.divide(BinaryOp::URem, Flags::NONE, count, t.like(count, width.into()));
                }
                t.funnel(is_left, high, low, t.number(number % u64::from(width), 64))
            }
            None => {
                let most = t.like(count, i64::from(width) - 1);
                let count = match width.is_power_of_two() {
                    true => t.and(count, most),
                    false => self.divide(BinaryOp::URem, Flags::NONE, count, t.like(count, width.into())),
                };
                // Two steps, so that a count of zero never shifts by the whole width.
                let rest = self.shift(away, self.shift(away, far, t.like(count, 1)), t.subtract(most, count));
                t.or(self.shift(toward, near, count), rest)
            }
        }
    }

    /// The result of a `with.overflow` intrinsic, and whether it overflows.
    pub fn checked(&self, intrinsic: Intrinsic, a: Term, b: Term) -> Option<(Term, Term)> {
        use Intrinsic::*;
        let (t, width) = (self.t, self.t.width(a));
        let signed = matches!(intrinsic, SAddOverflow | SSubOverflow | SMulOverflow);
        let is_product = matches!(intrinsic, SMulOverflow | UMulOverflow);
        if width > if is_product { 64 } else { 128 } {
            self.assume(Assumption::WideIntegers);
        }
        Some(match intrinsic {
            SAddOverflow | UAddOverflow => t.checked_sum(a, b, false, signed),
            SSubOverflow | USubOverflow => t.checked_sum(a, b, true, signed),
            _ if !is_product => return None,
            _ if matches!(width, 32 | 64) => (t.multiply(a, b), t.product_overflows(a, b, signed)),
            _ => {
                let double =
                    if width < 32 { (2 * width).next_power_of_two().max(32) } else { (2 * width).next_multiple_of(64) };
                let exact = self.product(t.extend(a, double, signed), t.extend(b, double, signed));
                let result = t.slice(exact, 0, width);
                (result, t.not(t.equal(t.extend(result, double, signed), exact)))
            }
        })
    }

    /// Where the result of an intrinsic is poison, for those whose code may then give anything: all ones in those lanes.
    pub fn excuse(&self, intrinsic: Intrinsic, operands: &[Typed]) -> Option<Term> {
        let (t, &[value, zero_is_poison]) = (self.t, operands) else { return None };
        let applies = matches!(intrinsic, Intrinsic::Ctlz | Intrinsic::Cttz) && zero_is_poison.term == t.bit(true);
        applies.then(|| t.join(self.lanes(value).into_iter().map(|lane| t.fill(t.is_zero(lane), t.width(lane)))))
    }
}
