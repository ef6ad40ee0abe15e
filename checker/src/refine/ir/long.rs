//! Arithmetic that is a loop in the code: division above 128 bits, and multiplication above 1,024.

use super::Meanings;
use crate::refine::assumption::Assumption;
use crate::refine::term::{Shift, Term};

/// The bits in which a division counts its trips.
pub(in crate::refine) const COUNT_BITS: u32 = 32;

/// A loop that the code must have for the instruction at hand.
pub(in crate::refine) enum Loop {
    /// It starts with the state `first`. A trip takes any `state` to `next`, and is the last if `done`.
    Division { first: Term, state: Term, next: Term, done: Term },
    /// It is not looked into.
    Product,
}

impl Meanings<'_> {
    pub(super) fn long_product(&self, width: u32) -> Term {
        self.assume(Assumption::LongArithmetic);
        self.loops.borrow_mut().push(Loop::Product);
        self.t.unknown(width)
    }

    /// The quotient or the remainder, in terms of the state on the last trip.
    pub(super) fn long_division(&self, operands: [Term; 2], signed: bool, is_quotient: bool) -> Term {
        let (t, width) = (self.t, self.t.width(operands[0]).next_multiple_of(64));
        let signs = operands.map(|operand| if signed { t.top(operand) } else { t.bit(false) });
        let negate_if = |bit, term| if signed { t.negate_if(bit, term) } else { term };
        let [dividend, divisor] = [0, 1].map(|side| negate_if(signs[side], t.extend(operands[side], width, signed)));
        let (first, state) = (self.first_trip(dividend), t.unknown(2 * width + COUNT_BITS));
        let (next, done) = self.trip(state, divisor);
        self.loops.borrow_mut().push(Loop::Division { first, state, next, done });
        match is_quotient {
            true => negate_if(t.xor(signs[0], signs[1]), t.slice(next, 0, width)),
            false => negate_if(signs[0], t.slice(next, width, width)),
        }
    }

    /// The state is the quotient, which the dividend leaves a bit at a time; the remainder; and the trips that are left.
    pub fn first_trip(&self, dividend: Term) -> Term {
        let t = self.t;
        t.join([dividend, t.like(dividend, 0), t.number(t.width(dividend).into(), COUNT_BITS)])
    }

    /// The state after one trip, and whether that is the last.
    pub fn trip(&self, state: Term, divisor: Term) -> (Term, Term) {
        let (t, width) = (self.t, self.t.width(divisor));
        let [quotient, remainder] = [0, width].map(|low| t.slice(state, low, width));
        let entered = |bit, term| t.or(self.shift(Shift::Left, term, t.like(term, 1)), t.zero_extend(bit, width));
        let remainder = entered(t.top(quotient), remainder);
        let fits = t.not(t.below(remainder, divisor));
        let left = t.offset(t.slice(state, 2 * width, COUNT_BITS), -1);
        (
            t.join([entered(fits, quotient), t.choose(fits, t.subtract(remainder, divisor), remainder), left]),
            t.is_zero(left),
        )
    }
}
