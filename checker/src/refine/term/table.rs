//! Finds the term that a node already has.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Node, Stored, Term, Terms, signed};

/// Odd, and with its bits well mixed.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Terms by print and width. A place that is taken by another term sends the search on to the next.
#[derive(Default)]
pub(super) struct Table {
    /// None yet, or a power of two of them. At least half are free.
    places: Vec<Option<Term>>,
    taken: usize,
}

impl Table {
    pub fn reset(&mut self, expected: usize) {
        self.places.clear();
        self.places.resize((4 * expected).next_power_of_two().max(64), None);
        self.taken = 0;
    }

    /// The place of the first term of this print and width that `is_it`, or else a free one.
    #[inline]
    fn find(&self, print: u64, width: u32, is_it: impl Fn(Term) -> bool) -> usize {
        let mut place = (print.wrapping_add(u64::from(width) << 20).wrapping_mul(MIXER).swap_bytes()) as usize;
        loop {
            place &= self.places.len() - 1;
            if self.places[place].is_none_or(&is_it) {
                return place;
            }
            place += 1;
        }
    }

    #[cold]
    fn grow(&mut self, stored: &[Stored]) {
        let (terms, taken) = (std::mem::take(&mut self.places), self.taken);
        self.reset(taken);
        for term in terms.into_iter().flatten() {
            let place = self.find(stored[term.index()].print, stored[term.index()].width, |_| false);
            self.places[place] = Some(term);
        }
        self.taken = taken;
    }
}

impl Terms {
    #[inline(always)]
    pub(super) fn print(&self, node: Node, width: u32) -> u64 {
        let of = |term: Term| self.stored.borrow()[term.index()].print;
        match node {
            Node::Number(bits) => signed(bits, width) as u64,
            Node::Add(a, b) => of(a).wrapping_add(of(b)),
            Node::Scale(a, factor) => of(a).wrapping_mul(factor as u64),
            _ => {
                // The hash is nearly linear in the numbers of the operands, and a print must not be.
                let hash = FxBuildHasher.hash_one((node, width)).wrapping_mul(MIXER);
                hash ^ hash >> 29
            }
        }
    }

    /// The term for `node`, which is new unless there is one that is the same, or the same sum.
    #[inline(always)]
    pub(super) fn make(&self, node: Node, width: u32) -> Term {
        let print = self.print(node, width);
        let mut table = self.table.borrow_mut();
        if 2 * table.taken >= table.places.len() {
            table.grow(&self.stored.borrow());
        }
        let place = table.find(print, width, |term| {
            let other = &self.stored.borrow()[term.index()];
            other.print == print && other.width == width && (other.node == node || self.is_sum_of(node, term))
        });
        table.places[place].unwrap_or_else(|| {
            table.taken += 1;
            *table.places[place].insert(self.push(Stored { node, width, print, is_held: false }))
        })
    }
}
