//! Operations on bits: logic, choices and shifts.
//!
//! Bits that are known to be zero stay in sight as a piece of their own, so a value is the same term whether it was
//! computed narrow and extended, or extended and computed wide.

use super::{Logic, Node, Shift, Term, Terms, truncated};

impl Terms {
    pub fn and(&self, a: Term, b: Term) -> Term {
        self.logic(Logic::And, a, b)
    }

    pub fn or(&self, a: Term, b: Term) -> Term {
        self.logic(Logic::Or, a, b)
    }

    pub fn xor(&self, a: Term, b: Term) -> Term {
        self.logic(Logic::Xor, a, b)
    }

    pub fn not(&self, term: Term) -> Term {
        let width = self.width(term);
        match self.node(term) {
            Node::Number(bits) => self.law("not", self.number(!bits, width)),
            Node::Not(inner) => self.law("not", inner),
            Node::Fill(bit) => self.law("not", self.fill(self.not(bit), width)),
            _ if width > 64 => self.xor(term, self.like(term, -1)),
            _ => self.make(Node::Not(term), width),
        }
    }

    pub fn logic(&self, op: Logic, a: Term, b: Term) -> Term {
        let width = self.width(a);
        if width > 64 {
            return self.by_limbs(a, b, |a, b| self.logic(op, a, b));
        }
        let (a, b) = self.ordered(a, b);
        let ones = truncated(u64::MAX, width);
        let simple = match (op, self.node(a), self.node(b)) {
            (Logic::And, Node::Number(a), Node::Number(b)) => self.number(a & b, width),
            (Logic::Or, Node::Number(a), Node::Number(b)) => self.number(a | b, width),
            (Logic::Xor, Node::Number(a), Node::Number(b)) => self.number(a ^ b, width),
            (Logic::And, _, Node::Number(0)) => b,
            (_, _, Node::Number(0)) => a,
            (Logic::And, _, Node::Number(bits)) if bits == ones => a,
            (Logic::Or, _, Node::Number(bits)) if bits == ones => b,
            (Logic::Xor, _, Node::Number(bits)) if bits == ones => self.not(a),
            (Logic::Xor, ..) if a == b => self.number(0, width),
            _ if a == b => a,
            (_, _, Node::Not(opposite)) if opposite == a => self.number(if op == Logic::And { 0 } else { ones }, width),
            (_, Node::Fill(a), Node::Fill(b)) => self.fill(self.logic(op, a, b), width),
            (Logic::Or, ..) if let Some(both) = self.apart(a, b).or_else(|| self.apart(b, a)) => return both,
            (Logic::Xor, ..) if let Some(chosen) = self.blend(a, b).or_else(|| self.blend(b, a)) => return chosen,
            _ => return self.trimmed_logic(op, a, b, width),
        };
        self.law("logic-trivial", simple)
    }

    /// The ones of `low` and of `high`, if a shift has put all those of `high` above the others.
    fn apart(&self, low: Term, high: Term) -> Option<Term> {
        let zeros = match self.node(high) {
            Node::Scale(_, factor) if factor.count_ones() == 1 => factor.trailing_zeros(),
            Node::Join(first, _) if self.as_number(first) == Some(0) => self.width(first),
            _ => return None,
        };
        let is_apart = self.as_number(low).is_none() && self.significant(low) <= zeros;
        let upper = || self.slice(high, zeros, self.width(high) - zeros);
        is_apart.then(|| self.law("or-apart", self.join([self.slice(low, 0, zeros), upper()])))
    }

    /// `no ^ change` as a choice, if `change` is the difference from `no` under a mask.
    fn blend(&self, no: Term, change: Term) -> Option<Term> {
        let Node::Logic(Logic::And, a, b) = self.node(change) else { return None };
        [(a, b), (b, a)].into_iter().find_map(|(mask, difference)| {
            let Node::Fill(condition) = self.node(mask) else { return None };
            let (one, other) = self.xor_of(difference)?;
            let yes = [(one, other), (other, one)].into_iter().find(|pair| pair.1 == no)?.0;
            Some(self.law("blend", self.choose(condition, yes, no)))
        })
    }

    /// The operands of an `xor`. That of a lane may be a slice of a wider one.
    pub(super) fn xor_of(&self, term: Term) -> Option<(Term, Term)> {
        let (whole, low) = if let Node::Slice(whole, low) = self.node(term) { (whole, low) } else { (term, 0) };
        let Node::Logic(Logic::Xor, a, b) = self.node(whole) else { return None };
        Some([a, b].map(|operand| self.slice(operand, low, self.width(term))).into())
    }

    /// An operation that works bit by bit, done on each 64 bits.
    fn by_limbs(&self, a: Term, b: Term, op: impl Fn(Term, Term) -> Term) -> Term {
        self.law("by-limbs", self.join(self.split(a, 64).into_iter().zip(self.split(b, 64)).map(|(a, b)| op(a, b))))
    }

    /// The same, done on each piece. That keeps the lanes of a vector apart, though the instruction knows of none.
    pub fn by_pieces(&self, a: Term, b: Term, op: impl Fn(Term, Term) -> Term) -> Term {
        self.law("by-pieces", self.join(self.aligned(a, b, 64).into_iter().map(|(a, b)| op(a, b))))
    }

    /// Does `op` only on the bits that may be one.
    fn trimmed_logic(&self, op: Logic, a: Term, b: Term, width: u32) -> Term {
        let (first, second) = (self.significant(a), self.significant(b));
        let (low, high) = match op {
            Logic::And => (self.as_number(b).map_or(0, u64::trailing_zeros), first.min(second)),
            _ => (0, first.max(second)),
        };
        if (low, high) == (0, width) {
            return self.make(Node::Logic(op, a, b), width);
        }
        if low >= high {
            return self.law("logic-trimmed", self.number(0, width));
        }
        let middle = self.logic(op, self.slice(a, low, high - low), self.slice(b, low, high - low));
        let whole = if low == 0 { middle } else { self.join([self.number(0, low), middle]) };
        self.law("logic-trimmed", self.zero_extend(whole, width))
    }

    /// The operands of a commutative operation in their one order, in which a constant is second.
    #[inline]
    pub(super) fn ordered(&self, a: Term, b: Term) -> (Term, Term) {
        let rank = |term| (self.as_number(term).is_some(), term);
        if rank(b) < rank(a) { (self.law("commute", b), a) } else { (a, b) }
    }

    /// `yes` if `condition` is 1, and else `no`.
    pub fn choose(&self, condition: Term, yes: Term, no: Term) -> Term {
        let width = self.width(yes);
        let simple = match (self.node(condition), self.as_number(yes), self.as_number(no)) {
            _ if yes == no => yes,
            (Node::Number(bit), ..) => [no, yes][bit as usize],
            (Node::Not(opposite), ..) => self.choose(opposite, no, yes),
            _ if let Node::Choose(again, _, no) = self.node(no)
                && again == condition =>
            {
                self.choose(condition, yes, no)
            }
            _ if let Node::Choose(again, yes, _) = self.node(yes)
                && again == condition =>
            {
                self.choose(condition, yes, no)
            }
            (_, _, Some(0)) if width == 1 => self.and(condition, yes),
            (_, Some(1), _) if width == 1 => self.or(condition, no),
            (_, _, Some(1)) if width == 1 => self.not(self.and(condition, self.not(yes))),
            (_, Some(0), _) if width == 1 => self.not(self.or(condition, self.not(no))),
            _ if let (Node::Not(yes), Node::Not(no), 1) = (self.node(yes), self.node(no), width) => {
                self.not(self.choose(condition, yes, no))
            }
            _ => return self.proper_choice(condition, yes, no, width),
        };
        self.law("choose-trivial", simple)
    }

    fn proper_choice(&self, condition: Term, yes: Term, no: Term, width: u32) -> Term {
        if width > 64 {
            return self.by_limbs(yes, no, |yes, no| self.choose(condition, yes, no));
        }
        // Where the two are equal it does not matter which is chosen, so the comparison may be turned round.
        let is_extreme = |a, b| b < a && self.as_number(b).is_none() && [(a, b), (b, a)].contains(&(yes, no));
        match self.node(condition) {
            Node::Less(a, b) if is_extreme(a, b) => return self.law("extreme", self.choose(self.less(b, a), no, yes)),
            Node::Below(a, b) if is_extreme(a, b) => {
                return self.law("extreme", self.choose(self.below(b, a), no, yes));
            }
            _ => {}
        }
        let kept = self.significant(yes).max(self.significant(no));
        if kept == width {
            return self.make(Node::Choose(condition, yes, no), width);
        }
        let narrow = self.choose(condition, self.slice(yes, 0, kept), self.slice(no, 0, kept));
        self.law("choose-trimmed", self.zero_extend(narrow, width))
    }

    /// `term` shifted by a constant, of any size.
    pub fn shift_by(&self, shift: Shift, term: Term, count: u64) -> Term {
        let width = self.width(term);
        let count = count.min(width.into()) as u32;
        let shifted = match shift {
            Shift::Left => self.join([self.number(0, count), self.slice(term, 0, width - count)]),
            Shift::Right => self.zero_extend(self.slice(term, count, width - count), width),
            Shift::Arithmetic => self.join([self.slice(term, count, width - count), self.fill(self.top(term), count)]),
        };
        self.law("shift-constant", shifted)
    }

    /// `term`, of at most 64 bits, shifted by `count`. A constant left shift is a multiple, so that it can be part of a sum.
    pub fn shift(&self, shift: Shift, term: Term, count: Term) -> Term {
        let (width, kept) = (self.width(term), self.significant(term));
        match (shift, self.as_number(count)) {
            (Shift::Left, Some(count)) if count < width.into() => {
                self.law("shift-multiple", self.scale(term, 1 << count))
            }
            (_, Some(count)) => self.shift_by(shift, term, count),
            _ if kept == 0 => self.law("shift-trimmed", term),
            (Shift::Right, _) if kept < width => {
                let narrow = self.shift(shift, self.slice(term, 0, kept), count);
                self.law("shift-trimmed", self.zero_extend(narrow, width))
            }
            _ => self.make(Node::Shift(shift, term, count), width),
        }
    }

    /// `high` above `low`, shifted by a `count` below their width: the upper half of a left shift, or else the lower.
    pub fn funnel(&self, is_left: bool, high: Term, low: Term, count: Term) -> Term {
        let (width, both) = (self.width(low), self.join([low, high]));
        let shift = if is_left { Shift::Left } else { Shift::Right };
        let shifted = match self.as_number(count) {
            Some(count) => self.shift_by(shift, both, count),
            None => self.make(Node::Shift(shift, both, count), 2 * width),
        };
        self.slice(shifted, if is_left { width } else { 0 }, width)
    }

    /// The position of the highest one of `term`, or of the lowest, as wide as `term`. With none it is 0.
    pub fn find_one(&self, term: Term, is_highest: bool) -> Term {
        let width = self.width(term);
        if width == 1 {
            return self.bit(false);
        }
        let node = if is_highest { Node::Highest(term) } else { Node::Lowest(term) };
        self.zero_extend(self.make(node, (width - 1).ilog2() + 1), width)
    }
}
