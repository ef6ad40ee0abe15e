//! Implications that hold by `and`, `or` and `not` alone, as those of a branch that the code takes in halves.

use crate::refine::term::{Logic, Node, Term, Terms};

/// Bounds the connectives, one within the other, that are looked into.
const MOST_DEPTH: u32 = 6;

impl Terms {
    /// Whether `conclusion` is 1 given only the bits that `premise` fixes outright.
    pub(super) fn plainly_implies(&self, premise: Term, conclusion: Term) -> bool {
        self.is_given(premise, (conclusion, true), MOST_DEPTH)
    }

    /// Whether `premise` gives the bit `term` this `value`.
    fn is_given(&self, premise: Term, (term, value): (Term, bool), depth: u32) -> bool {
        let inner = |part, value| depth > 0 && self.is_given(premise, (part, value), depth - 1);
        self.fixes((premise, true), (term, value), MOST_DEPTH)
            || match self.node(term) {
                Node::Not(opposite) => inner(opposite, !value),
                Node::Logic(Logic::Xor, ..) => false,
                Node::Logic(op, a, b) if (op == Logic::And) == value => inner(a, value) && inner(b, value),
                Node::Logic(_, a, b) => inner(a, value) || inner(b, value),
                _ => false,
            }
    }

    /// Whether `wanted` is the `known` bit with its value, or one of those that must all hold for that.
    fn fixes(&self, known @ (term, value): (Term, bool), wanted: (Term, bool), depth: u32) -> bool {
        let inner = |part, value| depth > 0 && self.fixes((part, value), wanted, depth - 1);
        known == wanted
            || match (self.node(term), value) {
                (Node::Not(opposite), _) => inner(opposite, !value),
                (Node::Logic(Logic::And, a, b), true) | (Node::Logic(Logic::Or, a, b), false) => {
                    inner(a, value) || inner(b, value)
                }
                _ => false,
            }
    }
}
