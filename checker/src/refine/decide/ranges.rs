//! Conditions on one number, as the ranges in which they hold. A `switch` needs no more, and this is far quicker than
//! diagrams.
//!
//! Each answer is a set of values of the *root*: the subject, less the constants that were added or joined to it. A set
//! may be too large but is never too small, so whatever is not understood is every value.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::refine::term::{Logic, Node, Shift, Term, Terms};

/// Ranges from a start up to an end, in order and apart.
type Set = Vec<(u128, u128)>;

const MOST_DEPTH: u32 = 32;

pub(super) struct Ranges<'a> {
    t: &'a Terms,
    root: Term,
    /// How many more terms may be looked at.
    steps: usize,
    /// The sets of the chains of connectives so far.
    known: FxHashMap<(Term, bool), Rc<Set>>,
}

impl<'a> Ranges<'a> {
    pub fn new(t: &'a Terms, subject: Term, steps: usize) -> Option<Self> {
        let inner = |&term: &Term| match t.node(term) {
            Node::Add(inner, constant) | Node::Join(inner, constant) if t.as_number(constant).is_some() => Some(inner),
            Node::Join(constant, inner) if t.as_number(constant).is_some() => Some(inner),
            _ => None,
        };
        let root = std::iter::successors(Some(subject), inner).take(MOST_DEPTH as usize).last()?;
        (t.width(subject) <= 64).then(|| Self { t, root, steps, known: FxHashMap::default() })
    }

    pub fn implies(&mut self, premise: Term, conclusion: Term) -> bool {
        // Many conclusions share one large alternative, whose set is then worked out once.
        let [one, other] = match self.t.node(conclusion) {
            Node::Logic(Logic::Or, one, other) => [one, other],
            _ => [conclusion; 2],
        };
        let unmet = intersection(&self.where_is(premise, true, 0), &self.where_is(one, false, 0));
        unmet.is_empty() || intersection(&unmet, &self.where_is(other, false, 0)).is_empty()
    }

    fn end_of(&self, term: Term) -> u128 {
        1 << self.t.width(term).min(64)
    }

    fn everywhere(&self) -> Set {
        vec![(0, self.end_of(self.root))]
    }

    /// Where the bit `condition` may be `wanted`.
    fn where_is(&mut self, condition: Term, wanted: bool, depth: u32) -> Rc<Set> {
        match self.t.node(condition) {
            _ if depth == MOST_DEPTH => Rc::new(self.everywhere()),
            Node::Not(opposite) => self.where_is(opposite, !wanted, depth + 1),
            Node::Logic(Logic::And | Logic::Or, ..) if let Some(known) = self.known.get(&(condition, wanted)) => {
                known.clone()
            }
            Node::Logic(op @ (Logic::And | Logic::Or), ..) => {
                let set = Rc::new(self.connected(condition, op, wanted, depth));
                self.known.insert((condition, wanted), set.clone());
                set
            }
            _ => Rc::new(self.compared(condition, wanted)),
        }
    }

    /// The same for a whole chain of one connective.
    fn connected(&mut self, condition: Term, op: Logic, wanted: bool, depth: u32) -> Set {
        let (needs_all, end) = ((op == Logic::And) == wanted, self.end_of(self.root));
        let (mut pending, mut ranges) = (vec![condition], Vec::new());
        while let Some(term) = pending.pop() {
            let Some(steps) = self.steps.checked_sub(1) else { return self.everywhere() };
            self.steps = steps;
            match self.t.node(term) {
                Node::Logic(own, a, b) if own == op => pending.extend([a, b]),
                _ if needs_all => ranges.extend(complement(&self.where_is(term, wanted, depth + 1), end)),
                _ => ranges.extend(self.where_is(term, wanted, depth + 1).iter()),
            }
        }
        if needs_all { complement(&union(ranges), end) } else { union(ranges) }
    }

    fn compared(&self, condition: Term, wanted: bool) -> Set {
        let t = self.t;
        let number = |term| t.as_number(term).map(u128::from);
        let (operand, holds) = match t.node(condition) {
            Node::Number(bit) => return if (bit == 1) == wanted { self.everywhere() } else { Set::new() },
            _ if condition == self.root => (condition, vec![(1, 2)]),
            Node::Equal(a, b) if let Some(b) = number(b) => (a, vec![(b, b + 1)]),
            Node::Below(a, b) if let Some(b) = number(b) => (a, vec![(0, b)]),
            Node::Less(a, b) if let Some(b) = number(b) => {
                let half = self.end_of(a) / 2;
                (a, rotated(&[(0, b ^ half)], half, 2 * half))
            }
            Node::Slice(tested, 0)
                if let Node::Shift(Shift::Right, bits, count) = t.node(tested)
                    && let Some(bits) = number(bits).filter(|_| t.width(count) <= 6) =>
            {
                (
                    count,
                    union((0..self.end_of(count)).filter(|at| bits >> at & 1 == 1).map(|at| (at, at + 1)).collect()),
                )
            }
            Node::Slice(a, low) if low + 1 == t.width(a) && low < 64 => (a, vec![(1 << low, 2 << low)]),
            _ => return self.everywhere(),
        };
        self.where_in(operand, if wanted { holds } else { complement(&holds, self.end_of(operand)) })
    }

    /// Where `term`, of at most 64 bits, may be one of `values`.
    fn where_in(&self, mut term: Term, mut values: Set) -> Set {
        let t = self.t;
        for _ in 0..MOST_DEPTH {
            let (end, number) = (self.end_of(term), |term| t.as_number(term).map(u128::from));
            (term, values) = match t.node(term) {
                _ if term == self.root => return union(values),
                Node::Add(inner, offset) if let Some(offset) = number(offset) => {
                    (inner, rotated(&values, end - offset, end))
                }
                Node::Join(inner, high) if number(high) == Some(0) => {
                    (inner, intersection(&values, &[(0, self.end_of(inner))]))
                }
                Node::Join(low, inner) if let Some(bits) = number(low) => {
                    let above = |bound: u128| bound.saturating_sub(bits).div_ceil(self.end_of(low));
                    (inner, union(values.iter().map(|&(start, end)| (above(start), above(end))).collect()))
                }
                // It is the whole where that fits, and may be anything elsewhere.
                Node::Slice(whole, 0) if t.width(whole) <= 64 => {
                    values.push((end, self.end_of(whole)));
                    (whole, values)
                }
                _ => break,
            };
        }
        self.everywhere()
    }
}

/// Any ranges, as a set.
fn union(mut ranges: Vec<(u128, u128)>) -> Set {
    ranges.retain(|&(start, end)| start < end);
    ranges.sort_unstable();
    ranges.dedup_by(|later, kept| {
        let touches = later.0 <= kept.1;
        kept.1 = if touches { kept.1.max(later.1) } else { kept.1 };
        touches
    });
    ranges
}

/// The other numbers below `end`.
fn complement(set: &[(u128, u128)], end: u128) -> Set {
    let (starts, ends) = (set.iter().map(|range| range.1), set.iter().map(|range| range.0));
    [0].into_iter().chain(starts).zip(ends.chain([end])).filter(|&(start, end)| start < end).collect()
}

/// Its work follows `few` and the result, however large `many` is.
fn intersection(few: &[(u128, u128)], many: &[(u128, u128)]) -> Set {
    let within = |&(start, end): &(u128, u128)| {
        let overlapping =
            many[many.partition_point(|other| other.1 <= start)..].iter().take_while(move |it| it.0 < end);
        overlapping.map(move |other| (start.max(other.0), end.min(other.1)))
    };
    few.iter().flat_map(within).collect()
}

/// Each number of `set` plus `offset`, modulo `end`. The offset is at most that.
fn rotated(set: &[(u128, u128)], offset: u128, end: u128) -> Set {
    let parts = |&(start, own_end): &(u128, u128)| {
        let (start, own_end) = (start + offset, own_end + offset);
        [(start, own_end.min(end)), (start.saturating_sub(end), own_end.saturating_sub(end))]
    };
    union(set.iter().flat_map(parts).collect())
}
