//! Arithmetic on more than 64 bits, a limb of 64 at a time, so that no other term need be wider.

use super::{Shift, Term, Terms};

impl Terms {
    /// The limbs of `term`, lowest first, with the last extended to 64 bits.
    fn limbs(&self, term: Term, signed: bool) -> Vec<Term> {
        self.split(self.extend(term, self.width(term).next_multiple_of(64), signed), 64)
    }

    fn of_limbs(&self, limbs: Vec<Term>, width: u32) -> Term {
        self.slice(self.join(limbs), 0, width)
    }

    /// A sum of two limbs, and its carry as a limb.
    fn carrying(&self, a: Term, b: Term) -> (Term, Term) {
        let (result, carry) = self.checked_sum(a, b, false, false);
        (result, self.zero_extend(carry, 64))
    }

    pub(super) fn wide_sum(&self, a: Term, b: Term, subtracts: bool) -> Term {
        let mut carry = self.bit(false);
        let limbs = self.split(a, 64).into_iter().zip(self.split(b, 64)).map(|(a, b)| {
            let limb;
            (limb, carry) = self.carried_sum(a, b, carry, subtracts);
            limb
        });
        self.law("wide-sum", self.join(limbs))
    }

    /// A product of two limbs as one signed multiplication, if both factors are signed numbers of one limb.
    pub fn signed_product(&self, a: Term, b: Term) -> Option<Term> {
        let width = Some(self.width(a)).filter(|width| (65..=128).contains(width))?;
        let [(x, above_x), (y, above_y)] = [a, b].map(|it| (self.slice(it, 0, 64), self.slice(it, 64, width - 64)));
        let is_extension = |low, above| above == self.fill(self.top(low), width - 64);
        let has_sign = [above_x, above_y].into_iter().any(|above| self.as_number(above) != Some(0));
        let limbs = || vec![self.multiply(x, y), self.high_product(x, y, true)];
        (is_extension(x, above_x) && is_extension(y, above_y) && has_sign)
            .then(|| self.law("signed-product", self.of_limbs(limbs(), width)))
    }

    pub(super) fn wide_product(&self, a: Term, b: Term) -> Term {
        let (left, zero) = (self.limbs(a, false), self.number(0, 64));
        let mut product = vec![zero; left.len()];
        for (row, factor) in self.limbs(b, false).into_iter().enumerate() {
            let mut carry = zero;
            for (&limb, place) in left.iter().zip(&mut product[row..]) {
                let (partial, first) = self.carrying(*place, self.multiply(limb, factor));
                let (sum, second) = self.carrying(partial, carry);
                *place = sum;
                carry = self.add(self.high_product(limb, factor, false), self.add(first, second));
            }
        }
        self.law("wide-product", self.of_limbs(product, self.width(a)))
    }

    pub(super) fn wide_equal(&self, a: Term, b: Term) -> Term {
        let differences = self.limbs(a, false).into_iter().zip(self.limbs(b, false)).map(|(a, b)| self.xor(a, b));
        let any = differences.fold(self.number(0, 64), |any, difference| self.or(any, difference));
        self.law("wide-equal", self.is_zero(any))
    }

    pub(super) fn wide_less(&self, a: Term, b: Term, signed: bool) -> Term {
        let (left, right) = (self.limbs(a, signed), self.limbs(b, signed));
        let less = (1..left.len()).fold(self.below(left[0], right[0]), |lower, limb| {
            let here = self.is_less(left[limb], right[limb], signed && limb + 1 == left.len());
            self.choose(self.equal(left[limb], right[limb]), lower, here)
        });
        self.law("wide-less", less)
    }

    /// Moves whole limbs first, and then bits across limbs. A count that is too large loses its upper bits.
    pub fn wide_shift(&self, shift: Shift, term: Term, count: Term) -> Term {
        let (is_left, signed) = (shift == Shift::Left, shift == Shift::Arithmetic);
        let mut limbs = self.limbs(term, signed);
        let fill = self.fill(if signed { self.top(term) } else { self.bit(false) }, 64);
        // A left shift is a right shift of the limbs in reverse.
        let turn = |limbs: &mut Vec<Term>| is_left.then(|| limbs.reverse());
        let limb = |limbs: &[Term], index: usize| limbs.get(index).copied().unwrap_or(fill);
        turn(&mut limbs);
        for power in 0..limbs.len().next_power_of_two().ilog2() {
            let is_set = self.slice(count, 6 + power, 1);
            let moved = |index| self.choose(is_set, limb(&limbs, index + (1 << power)), limbs[index]);
            limbs = (0..limbs.len()).map(moved).collect();
        }
        let bits = self.slice(count, 0, 6);
        let shifted = |index: usize| match (limbs[index], limb(&limbs, index + 1)) {
            (last, _) if index + 1 == limbs.len() => self.shift(shift, last, bits),
            (own, next) if is_left => self.funnel(true, own, next, bits),
            (own, next) => self.funnel(false, next, own, bits),
        };
        limbs = (0..limbs.len()).map(shifted).collect();
        turn(&mut limbs);
        self.law("wide-shift", self.of_limbs(limbs, self.width(term)))
    }

    /// The zeros above the highest one, or below the lowest.
    pub(super) fn wide_zeros(&self, term: Term, is_leading: bool) -> Term {
        let mut limbs = self.split(term, 64);
        if !is_leading {
            limbs.reverse();
        }
        let zeros = limbs.into_iter().fold(self.number(0, 64), |further, limb| {
            self.choose(self.is_zero(limb), self.offset(further, 64), self.zeros_in_register(limb, is_leading))
        });
        self.law("wide-zeros", self.zero_extend(zeros, self.width(term)))
    }

    pub(super) fn wide_population(&self, term: Term) -> Term {
        let counts = self.limbs(term, false).into_iter().map(|limb| self.population(limb));
        let total = counts.fold(self.number(0, 64), |total, count| self.add(total, count));
        self.law("wide-population", self.zero_extend(total, self.width(term)))
    }
}
