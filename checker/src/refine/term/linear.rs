//! Sums and multiples, of at most 64 bits.
//!
//! They are not flattened, which would make a long chain of additions quadratic. Instead two sums that are likely equal
//! meet in the table of terms, and are one term if their difference cancels.

use super::{Function, Node, Term, Terms, signed, truncated};

/// Bounds the sums that are unfolded to show that a difference cancels.
const MOST_UNFOLDINGS: usize = 64;
/// The same for a sum over the lanes of several vectors.
const MOST_LANES_UNFOLDED: usize = 8192;

impl Terms {
    /// A term as a part with no constant, and a constant.
    #[inline]
    pub fn base_and_offset(&self, term: Term) -> (Term, i64) {
        let (base, offset) = self.variable_and_constant(term);
        (base.unwrap_or_else(|| self.like(term, 0)), offset)
    }

    #[inline]
    fn variable_and_constant(&self, term: Term) -> (Option<Term>, i64) {
        match self.node(term) {
            Node::Number(bits) => (None, signed(bits, self.width(term))),
            Node::Add(base, offset) if let Some(bits) = self.as_number(offset) => {
                (Some(base), signed(bits, self.width(term)))
            }
            Node::Not(opposite) if self.width(term) == 64 => {
                let (variable, constant) = self.variable_and_constant(self.law("not-as-sum", self.scale(opposite, -1)));
                (variable, constant.wrapping_sub(1))
            }
            _ => (Some(term), 0),
        }
    }

    /// `term + offset`
    #[inline]
    pub fn offset(&self, term: Term, offset: i64) -> Term {
        if offset == 0 {
            return term;
        }
        let (variable, constant) = self.variable_and_constant(term);
        self.with_constant(variable, constant.wrapping_add(offset), self.width(term))
    }

    #[inline]
    fn with_constant(&self, variable: Option<Term>, constant: i64, width: u32) -> Term {
        // The variable parts of two sums may have cancelled.
        let sum = match variable.filter(|&variable| self.as_number(variable) != Some(0)) {
            None => self.number(constant as u64, width),
            Some(variable) if truncated(constant as u64, width) == 0 => variable,
            Some(variable) => self.make(Node::Add(variable, self.number(constant as u64, width)), width),
        };
        self.law("sum-constants", sum)
    }

    #[inline]
    pub fn add(&self, a: Term, b: Term) -> Term {
        let width = self.width(a);
        if width > 64 {
            return self.wide_sum(a, b, false);
        }
        let ((a, first), (b, second)) = (self.variable_and_constant(a), self.variable_and_constant(b));
        let variable = match (a, b) {
            (Some(a), Some(b)) if a == b => Some(self.law("double", self.scale(a, 2))),
            (Some(a), Some(b)) => {
                let sum = Node::Add(a.min(b), a.max(b));
                if self.print(sum, width) == 0 {
                    // It may be zero, which must be in the table to be found there.
                    self.number(0, width);
                }
                Some(self.make(sum, width))
            }
            _ => a.or(b),
        };
        self.with_constant(variable, first.wrapping_add(second), width)
    }

    pub fn subtract(&self, a: Term, b: Term) -> Term {
        if self.width(a) > 64 { self.wide_sum(a, b, true) } else { self.add(a, self.scale(b, -1)) }
    }

    /// `term * factor`
    #[inline]
    pub fn scale(&self, term: Term, factor: i64) -> Term {
        if factor == 1 {
            return term;
        }
        let width = self.width(term);
        let (variable, constant) = self.variable_and_constant(term);
        let variable = variable.and_then(|variable| {
            let (variable, factor) = match self.node(variable) {
                Node::Scale(inner, own) => (self.law("scale-scale", inner), own.wrapping_mul(factor)),
                _ => (variable, factor),
            };
            match signed(factor as u64, width) {
                0 => None,
                factor if factor == 1 || width == 1 => Some(variable),
                -1 if self.significant(variable) == 1 => {
                    Some(self.law("negate-bit", self.fill(self.slice(variable, 0, 1), width)))
                }
                factor => Some(self.make(Node::Scale(variable, factor), width)),
            }
        });
        self.with_constant(variable, constant.wrapping_mul(factor), width)
    }

    pub fn multiply(&self, a: Term, b: Term) -> Term {
        match (self.as_number(a), self.as_number(b)) {
            _ if self.width(a) > 64 => self.wide_product(a, b),
            _ if self.width(a) == 1 => self.law("multiply-bits", self.and(a, b)),
            (_, Some(factor)) => self.scale(a, factor as i64),
            (Some(factor), _) => self.scale(b, factor as i64),
            _ => self.apply(Function::Product, a, b, self.width(a)),
        }
    }

    /// The upper half of the whole product of `a` and `b`.
    pub fn high_product(&self, a: Term, b: Term, signed: bool) -> Term {
        let width = self.width(a);
        if self.as_number(a) == Some(0) || self.as_number(b) == Some(0) {
            return self.law("high-product-zero", self.number(0, width));
        }
        if signed && width > 32 && self.significant(a).max(self.significant(b)) < width {
            return self.law("high-product-positive", self.high_product(a, b, false));
        }
        if width > 32 {
            return self.apply(Function::HighProduct { signed }, a, b, width);
        }
        self.slice(self.multiply(self.extend(a, 2 * width, signed), self.extend(b, 2 * width, signed)), width, width)
    }

    /// Whether `sum` is a sum or a multiple that equals `other`.
    #[cold]
    pub(super) fn is_sum_of(&self, sum: Node, other: Term) -> bool {
        let terms = match sum {
            Node::Add(a, b) => vec![(other, -1), (a, 1), (b, 1)],
            Node::Scale(a, factor) => vec![(other, -1), (a, factor)],
            _ => return false,
        };
        // This runs while a term is being made, and so must make none: hence no narrowing.
        self.cancels(terms, self.width(other), false, MOST_UNFOLDINGS)
    }

    /// Whether `a` and `b` are the same sum, when what is computed wide and then cut is computed narrow.
    pub fn is_same_sum(&self, a: Term, b: Term) -> bool {
        let (width, print) = (self.width(a), |term: Term| self.stored.borrow()[term.index()].print as u32);
        let bound = if width == 32 && print(a) == print(b) { MOST_LANES_UNFOLDED } else { MOST_UNFOLDINGS };
        width <= 64 && self.cancels(vec![(a, 1), (b, -1)], width, true, bound)
    }

    /// Whether the bits `a` and `b` are one, or both test the same difference for zero.
    pub fn is_same_test(&self, a: Term, b: Term) -> bool {
        match (self.node(a), self.node(b)) {
            _ if a == b => true,
            (Node::Not(a), Node::Not(b)) => self.is_same_test(a, b),
            (Node::Equal(a, b), Node::Equal(c, d)) if self.width(a) == self.width(c) => {
                let cancels = |sign: i64| {
                    self.cancels(vec![(a, 1), (b, -1), (c, -sign), (d, sign)], self.width(a), true, MOST_UNFOLDINGS)
                };
                let is_same = cancels(1) || cancels(-1);
                if is_same && self.is_logging {
                    self.log("same-test");
                }
                is_same
            }
            _ => false,
        }
    }

    /// The sum of the 32-bit lanes of `vector`.
    pub fn total(&self, vector: Term) -> Term {
        self.split(vector, 32).into_iter().fold(self.number(0, 32), |sum, lane| self.add(sum, lane))
    }

    /// A product as multiples of simpler ones, if a factor is a sum or a multiple.
    fn distributed(&self, earlier: Term, later: Term) -> Option<Vec<(Term, i64)>> {
        let has_constant = matches!(self.node(earlier), Node::Add(_, offset) if self.as_number(offset).is_some());
        let orders = if has_constant { [(earlier, later); 2] } else { [(later, earlier), (earlier, later)] };
        orders.into_iter().find_map(|(sum, other)| {
            let times = |part| self.law("distribute", self.multiply(part, other));
            match self.node(sum) {
                Node::Add(a, b) => Some(vec![(times(a), 1), (times(b), 1)]),
                Node::Scale(a, factor) => Some(vec![(times(a), factor)]),
                _ => None,
            }
        })
    }

    /// Whether the low `width` bits of a sum of multiples are zero. The latest term is unfolded first, so that the two
    /// sides meet at what they share.
    fn cancels(&self, mut terms: Vec<(Term, i64)>, width: u32, may_narrow: bool, mut bound: usize) -> bool {
        let (mut constant, mut irreducible) = (0i64, Vec::new());
        let narrow = |term| self.slice(term, 0, width);
        let mut unfolded = 0;
        while unfolded < bound {
            unfolded += 1;
            gather(&mut terms, width);
            let Some((term, factor)) = terms.pop() else { break };
            match self.node(term) {
                Node::Number(bits) => constant = constant.wrapping_add(factor.wrapping_mul(bits as i64)),
                Node::Add(a, b) => terms.extend([(a, factor), (b, factor)]),
                Node::Scale(a, own) => terms.push((a, factor.wrapping_mul(own))),
                _ if !may_narrow => return false,
                Node::Slice(whole, 0) if self.width(whole) <= 64 => terms.push((whole, factor)),
                Node::Apply(Function::Product, a, b) if self.width(term) > width => {
                    terms.push((self.multiply(narrow(a), narrow(b)), factor));
                }
                Node::Apply(Function::Product, a, b)
                    if width == 64
                        && let Some(parts) = self.distributed(a, b) =>
                {
                    terms.extend(parts.into_iter().map(|(part, own)| (part, factor.wrapping_mul(own))));
                    bound = 8 * MOST_UNFOLDINGS;
                }
                Node::Join(..) if self.width(term) > width => terms.push((narrow(term), factor)),
                _ => irreducible.push((narrow(term), factor)),
            }
        }
        terms.append(&mut irreducible);
        gather(&mut terms, width);
        let is_zero = terms.is_empty() && truncated(constant as u64, width) == 0;
        match (is_zero && self.is_logging, may_narrow) {
            (true, true) => self.log("narrow-sum"),
            (true, false) => self.log("same-sum"),
            (false, _) => {}
        }
        is_zero
    }
}

/// Sorts multiples by term, adds up those of one term, and drops those that are zero.
fn gather(terms: &mut Vec<(Term, i64)>, width: u32) {
    terms.sort_unstable();
    terms.dedup_by(|later, kept| {
        let is_same = later.0 == kept.0;
        if is_same {
            kept.1 = kept.1.wrapping_add(later.1);
        }
        is_same
    });
    terms.retain(|&(_, factor)| truncated(factor as u64, width) != 0);
}
