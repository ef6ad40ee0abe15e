//! Operations on integers of any width that are formulas over simpler ones.

use super::{Shift, Term, Terms};

impl Terms {
    pub fn negate(&self, term: Term) -> Term {
        self.subtract(self.like(term, 0), term)
    }

    /// `term`, negated where `bit` is 1.
    pub fn negate_if(&self, bit: Term, term: Term) -> Term {
        let signs = self.fill(bit, self.width(term));
        self.law("negate-if", self.subtract(self.xor(term, signs), signs))
    }

    pub fn extreme(&self, a: Term, b: Term, is_least: bool, signed: bool) -> Term {
        self.choose(if is_least { self.is_less(a, b, signed) } else { self.is_less(b, a, signed) }, a, b)
    }

    /// A sum or a difference, and whether it overflows.
    pub fn checked_sum(&self, a: Term, b: Term, subtracts: bool, signed: bool) -> (Term, Term) {
        let result = if subtracts { self.subtract(a, b) } else { self.add(a, b) };
        let overflow = match (signed, subtracts) {
            (false, false) if self.width(a) > 64 => self.below(result, a),
            (false, false) => self.below(result, self.ordered(a, b).0),
            (false, true) => self.below(a, b),
            (true, _) => {
                let other = self.xor(if subtracts { a } else { result }, b);
                self.top(self.and(self.xor(result, a), other))
            }
        };
        (result, self.law("checked-sum", overflow))
    }

    /// A sum or a difference that takes a bit of `carry`, and the bit that it passes on.
    pub fn carried_sum(&self, a: Term, b: Term, carry: Term, subtracts: bool) -> (Term, Term) {
        let (partial, first) = self.checked_sum(a, b, subtracts, false);
        let (result, second) = self.checked_sum(partial, self.zero_extend(carry, self.width(a)), subtracts, false);
        (result, self.or(first, second))
    }

    /// The mean of two unsigned numbers, rounded up.
    pub fn average(&self, a: Term, b: Term) -> Term {
        let width = self.width(a);
        let [a, b] = [a, b].map(|term| self.zero_extend(term, 2 * width));
        self.slice(self.offset(self.add(a, b), 1), 1, width)
    }

    /// Whether the product of two numbers of at most 64 bits overflows.
    pub fn product_overflows(&self, a: Term, b: Term, signed: bool) -> Term {
        let sign = if signed { self.top(self.multiply(a, b)) } else { self.bit(false) };
        let fits = self.equal(self.high_product(a, b, signed), self.fill(sign, self.width(a)));
        self.law("product-overflows", self.not(fits))
    }

    /// The greatest signed number as wide as `like`, or the least.
    pub fn signed_limit(&self, like: Term, is_least: bool) -> Term {
        self.join([self.fill(self.bit(!is_least), self.width(like) - 1), self.bit(is_least)])
    }

    pub fn saturating_sum(&self, a: Term, b: Term, subtracts: bool, signed: bool) -> Term {
        let (result, overflow) = self.checked_sum(a, b, subtracts, signed);
        let limit = match signed {
            true => self.xor(self.fill(self.top(a), self.width(a)), self.signed_limit(a, false)),
            false => self.like(a, if subtracts { 0 } else { -1 }),
        };
        self.law("saturating-sum", self.choose(overflow, limit, result))
    }

    /// The signed `term` in half its width, or else the nearest number that fits there.
    pub fn saturating_half(&self, term: Term, to_signed: bool) -> Term {
        let (width, is_negative) = (self.width(term), self.top(term));
        let low = self.slice(term, 0, width / 2);
        let limit = self.choose(
            is_negative,
            if to_signed { self.signed_limit(low, true) } else { self.like(low, 0) },
            if to_signed { self.signed_limit(low, false) } else { self.like(low, -1) },
        );
        self.choose(self.equal(self.extend(low, width, to_signed), term), low, limit)
    }

    /// The zeros above the highest one, or below the lowest.
    pub fn count_zeros(&self, term: Term, is_leading: bool) -> Term {
        let width = self.width(term);
        let whole = if width > 64 { width.next_multiple_of(64) } else { width.next_power_of_two().max(8) };
        // Ones above it stop the count from below, and zeros add to that from above.
        let padded = self.join([term, self.fill(self.bit(!is_leading), whole - width)]);
        let zeros =
            if whole > 64 { self.wide_zeros(padded, is_leading) } else { self.zeros_in_register(padded, is_leading) };
        let excess = self.number(if is_leading { (whole - width).into() } else { 0 }, whole);
        self.law("count-zeros", self.slice(self.subtract(zeros, excess), 0, width))
    }

    /// The same for 8, 16, 32 or 64 bits.
    pub(super) fn zeros_in_register(&self, term: Term, is_leading: bool) -> Term {
        let (width, value) = (self.width(term), self.zero_extend(term, self.width(term).max(32)));
        // As the position of the highest one, twice the width less one comes out as the width.
        let (for_zero, flipped) = if is_leading { (2 * width - 1, width - 1) } else { (width, 0) };
        let position =
            self.choose(self.is_zero(value), self.like(value, for_zero.into()), self.find_one(value, is_leading));
        self.slice(self.xor(position, self.like(value, flipped.into())), 0, width)
    }

    /// The number of ones. A multiplication sums those of the bytes.
    pub fn population(&self, term: Term) -> Term {
        let width = self.width(term);
        match width {
            1 => return term,
            65.. => return self.wide_population(term),
            _ => {}
        }
        let bytes = self.ones_in_bytes(self.zero_extend(term, width.next_power_of_two().max(8)));
        let total = self.top_byte(self.scale(bytes, i64::from_le_bytes([1; 8])));
        self.law("population", self.zero_extend(total, width))
    }

    /// The same for a lane of 64 bits, whose bytes are added up.
    pub fn lane_population(&self, term: Term) -> Term {
        let bytes = self.split(self.ones_in_bytes(term), 8).into_iter().map(|byte| self.zero_extend(byte, 32));
        self.law("lane-population", self.zero_extend(self.total(self.join(bytes)), self.width(term)))
    }

    /// Sums bits into pairs, nibbles and bytes.
    fn ones_in_bytes(&self, value: Term) -> Term {
        let lowered = |term, count| self.shift_by(Shift::Right, term, count);
        let masked = |term, byte| self.and(term, self.like(term, i64::from_le_bytes([byte; 8])));
        let pairs = self.subtract(value, masked(lowered(value, 1), 0x55));
        let nibbles = self.add(masked(lowered(pairs, 2), 0x33), masked(pairs, 0x33));
        masked(self.add(nibbles, lowered(nibbles, 4)), 0x0f)
    }

    fn top_byte(&self, term: Term) -> Term {
        self.slice(term, self.width(term) - 8, 8)
    }

    /// The product of two numbers that are signed extensions of their low halves, from the unsigned product of those.
    pub fn product_of_extensions(&self, a: Term, b: Term) -> Option<Term> {
        let (width, half) = (self.width(a), self.width(a) / 2);
        let low = |term| Some(self.slice(term, 0, half)).filter(|&low| self.sign_extend(low, width) == term);
        let (a, b) = (low(a)?, low(b)?);
        let excess = |factor, other| self.and(self.fill(self.top(factor), half), other);
        let product = self.multiply(self.zero_extend(a, width), self.zero_extend(b, width));
        let high = self.subtract(self.slice(product, half, half), self.add(excess(a, b), excess(b, a)));
        Some(self.law("product-of-extensions", self.replace(product, half, high)))
    }

    /// The product of two 64-bit numbers from the products of their halves, which is all that SSE2 has.
    pub fn product_by_halves(&self, a: Term, b: Term) -> Term {
        let half = |term, low| self.zero_extend(self.slice(term, low, 32), 64);
        let middle = self.add(self.multiply(half(a, 32), half(b, 0)), self.multiply(half(b, 32), half(a, 0)));
        let product = self.add(self.multiply(half(a, 0), half(b, 0)), self.shift_by(Shift::Left, middle, 32));
        self.law("product-by-halves", product)
    }
}
