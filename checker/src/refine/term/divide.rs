//! Division at 8 to 64 bits. By a constant it is the shifts and products that [`regcert_rules::division`] gives, which
//! tests for each divisor the condition that Z3 has proved to be enough.

use regcert_rules::division;

use super::{Function, Shift, Term, Terms, signed};

impl Terms {
    /// The division itself, which may trap. Two that are the same term trap alike.
    pub fn division(&self, dividend: Term, divisor: Term, signed: bool) -> Term {
        self.apply(Function::Quotient { signed }, dividend, divisor, self.width(dividend))
    }

    pub fn quotient(&self, dividend: Term, divisor: Term, signed: bool) -> Term {
        self.constant_quotient(dividend, divisor, signed).unwrap_or_else(|| self.division(dividend, divisor, signed))
    }

    pub fn remainder(&self, dividend: Term, divisor: Term, signed: bool) -> Term {
        let remainder = match (self.as_number(divisor), self.constant_quotient(dividend, divisor, signed)) {
            (Some(bits), _) if !signed && bits.is_power_of_two() => self.and(dividend, self.offset(divisor, -1)),
            (_, Some(quotient)) => self.subtract(dividend, self.multiply(quotient, divisor)),
            _ => return self.apply(Function::Remainder { signed }, dividend, divisor, self.width(dividend)),
        };
        self.law("remainder", remainder)
    }

    /// The signed quotient by a power of two or its negation, where nothing remains.
    pub fn exact_quotient(&self, dividend: Term, divisor: Term) -> Option<Term> {
        let divisor = signed(self.as_number(divisor)?, self.width(divisor));
        divisor.unsigned_abs().is_power_of_two().then(|| {
            let magnitude = self.shift_by(Shift::Arithmetic, dividend, divisor.trailing_zeros().into());
            self.law("exact-quotient", self.scale(magnitude, divisor.signum()))
        })
    }

    /// The quotient by a constant as SSE2 gets it, which has no signed product of 32-bit lanes.
    pub fn lane_quotient(&self, dividend: Term, divisor: Term, is_signed: bool) -> Option<Term> {
        let number = signed(self.as_number(divisor)?, self.width(divisor));
        let is_by_magnitude = is_signed && self.width(divisor) == 32;
        let by_magnitude = is_by_magnitude.then(|| self.quotient_by_magnitude(dividend, number)).flatten();
        by_magnitude.or_else(|| self.constant_quotient(dividend, divisor, is_signed))
    }

    /// The signed multiplier is right for every magnitude, so it also serves as an unsigned one.
    pub fn quotient_by_magnitude(&self, dividend: Term, divisor: i64) -> Option<Term> {
        let (recipe, is_negative) = (division::signed(divisor, self.width(dividend))?, self.top(dividend));
        let high =
            self.high_product(self.negate_if(is_negative, dividend), self.like(dividend, recipe.multiplier), false);
        let quotient = self.negate_if(is_negative, self.shift_by(Shift::Right, high, recipe.shift.into()));
        Some(self.law("quotient-magnitude", self.scale(quotient, divisor.signum())))
    }

    fn constant_quotient(&self, dividend: Term, divisor: Term, is_signed: bool) -> Option<Term> {
        let bits = self.as_number(divisor)?;
        match is_signed {
            true => self.signed_quotient(dividend, signed(bits, self.width(divisor))),
            false => self.unsigned_quotient(dividend, bits),
        }
    }

    fn unsigned_quotient(&self, dividend: Term, divisor: u64) -> Option<Term> {
        let (width, lowered) =
            (self.width(dividend), |term, count: u32| self.shift_by(Shift::Right, term, count.into()));
        if divisor.is_power_of_two() {
            return Some(self.law("quotient-shift", lowered(dividend, divisor.trailing_zeros())));
        }
        let recipe = division::unsigned(divisor, width)?;
        let mut high =
            self.high_product(lowered(dividend, recipe.pre_shift), self.number(recipe.multiplier, width), false);
        if recipe.add {
            high = self.add(lowered(self.subtract(dividend, high), 1), high);
        }
        Some(self.law("quotient-product", lowered(high, recipe.shift)))
    }

    fn signed_quotient(&self, dividend: Term, divisor: i64) -> Option<Term> {
        let width = self.width(dividend);
        let lowered = |term, count: u32| self.shift_by(Shift::Arithmetic, term, count.into());
        let magnitude = if divisor.unsigned_abs().is_power_of_two() {
            // A shift rounds down, so a negative dividend first gains one less than the divisor.
            let bias = self.zero_extend(self.fill(self.top(dividend), divisor.trailing_zeros()), width);
            self.law("quotient-shift", lowered(self.add(bias, dividend), divisor.trailing_zeros()))
        } else {
            let recipe = division::signed(divisor, width)?;
            let high = self.high_product(dividend, self.like(dividend, recipe.multiplier), true);
            let high = lowered(if recipe.add { self.add(high, dividend) } else { high }, recipe.shift);
            self.law("quotient-product", self.add(high, self.zero_extend(self.top(high), width)))
        };
        Some(self.scale(magnitude, divisor.signum()))
    }
}
