//! Comparisons, each of which is one bit. A constant is always the second operand.

use super::{Node, Term, Terms, signed, truncated};

impl Terms {
    pub fn equal(&self, a: Term, b: Term) -> Term {
        if self.width(a) > 64 {
            return self.wide_equal(a, b);
        }
        let (a, b) = self.ordered(a, b);
        let simple = match (self.node(a), self.as_number(b)) {
            _ if a == b => self.bit(true),
            (Node::Number(_), Some(_)) => self.bit(false),
            _ if self.width(a) == 1 => self.not(self.xor(a, b)),
            (Node::Add(base, offset), Some(_)) if let Some(offset) = self.as_number(offset) => {
                return self.law("equal-offset", self.equal(base, self.offset(b, (offset as i64).wrapping_neg())));
            }
            (Node::Join(..), Some(_)) if self.pieces(a).any(|piece| self.as_number(piece).is_some()) => {
                return self.law("equal-pieces", self.equal_in_pieces(a, b));
            }
            _ => return self.trimmed_comparison(a, b, Node::Equal, Self::equal),
        };
        self.law("equal-trivial", simple)
    }

    /// Compares with a constant, without the pieces that are constants themselves.
    fn equal_in_pieces(&self, term: Term, constant: Term) -> Term {
        let pairs = self.aligned(term, constant, 64);
        let is_known = |&&(piece, _): &&(Term, Term)| self.as_number(piece).is_some();
        if pairs.iter().filter(is_known).any(|(piece, wanted)| piece != wanted) {
            return self.bit(false);
        }
        let open = pairs.iter().filter(|pair| !is_known(pair));
        self.equal(self.join(open.clone().map(|pair| pair.0)), self.join(open.map(|pair| pair.1)))
    }

    pub fn is_zero(&self, term: Term) -> Term {
        self.equal(term, self.like(term, 0))
    }

    /// Whether `a < b` as unsigned numbers.
    pub fn below(&self, a: Term, b: Term) -> Term {
        let simple = match (self.as_number(a), self.as_number(b)) {
            _ if self.width(a) > 64 => return self.wide_less(a, b, false),
            _ if a == b => self.bit(false),
            (Some(a), Some(b)) => self.bit(a < b),
            (Some(bits), _) if bits == truncated(u64::MAX, self.width(a)) => self.bit(false),
            (Some(_), _) => self.not(self.below(b, self.offset(a, 1))),
            (_, Some(0)) => self.bit(false),
            (_, Some(1)) => self.is_zero(a),
            // A sum is below one of its parts just if it is below the other.
            (_, None)
                if let Node::Add(first, second) = self.node(a)
                    && second == b
                    && first != b =>
            {
                return self.law("carry", self.below(a, first));
            }
            _ => return self.trimmed_comparison(a, b, Node::Below, Self::below),
        };
        self.law("below-constant", simple)
    }

    /// Whether `a < b` as signed numbers.
    pub fn less(&self, a: Term, b: Term) -> Term {
        let width = self.width(a);
        let simple = match (self.as_number(a), self.as_number(b)) {
            _ if width > 64 => return self.wide_less(a, b, true),
            (Some(a), Some(b)) => self.bit(signed(a, width) < signed(b, width)),
            (Some(bits), _) if bits == truncated(u64::MAX, width) >> 1 => self.bit(false),
            (Some(_), _) => self.not(self.less(b, self.offset(a, 1))),
            (_, Some(0)) => self.top(a),
            _ if let (Some(a), Some(b)) = (self.unbiased(a), self.unbiased(b)) => {
                return self.law("less-biased", self.below(a, b));
            }
            _ => return self.make(Node::Less(a, b), 1),
        };
        self.law("less-constant", simple)
    }

    /// What `term` is with its sign bit flipped, if that is how it was made.
    fn unbiased(&self, term: Term) -> Option<Term> {
        let (plain, bias) = self.xor_of(term)?;
        (self.as_number(bias)? == 1 << (self.width(term) - 1)).then_some(plain)
    }

    pub fn is_less(&self, a: Term, b: Term, signed: bool) -> Term {
        if signed { self.less(a, b) } else { self.below(a, b) }
    }

    /// An unsigned comparison, without the upper bits that are zero in both.
    fn trimmed_comparison(
        &self,
        a: Term,
        b: Term,
        node: fn(Term, Term) -> Node,
        again: fn(&Self, Term, Term) -> Term,
    ) -> Term {
        let kept = self.significant(a).max(self.significant(b));
        if kept == self.width(a) || kept == 0 {
            return self.make(node(a, b), 1);
        }
        self.law("compare-trimmed", again(self, self.slice(a, 0, kept), self.slice(b, 0, kept)))
    }
}
