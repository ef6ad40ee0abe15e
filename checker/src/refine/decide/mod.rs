//! Equality of terms that the laws have not made one.
//!
//! The two sides are unfolded as far as what they share, which becomes variables, and each bit of each is built as a
//! decision diagram. That is exact for logic, sums, comparisons and shifts. Products and floats are only functions. The
//! work is bounded, and what is not shown within the bound counts as unequal.

mod bdd;
mod blast;
mod cone;
mod plain;
mod ranges;

use bdd::Diagrams;
use blast::Blaster;
use cone::{Member, Reach};
use ranges::Ranges;
use rustc_hash::FxHashMap;

use super::term::{Term, Terms};

/// The attempts, in order: how many shared terms deep to look, and at how many terms for each 128 bits.
const ATTEMPTS: [(u32, usize); 6] = [(0, 24), (0, 4000), (1, 4000), (2, 4000), (4, 4000), (8, 4000)];
/// The steps that an attempt may take until all have been tried, and that each unit of a question's size adds.
const FIRST_STEPS: (usize, usize) = (60_000, 10_000);
/// The same for all the attempts at one question, and then again for those that were too large.
const MOST_STEPS: (usize, usize) = (1_500_000, 100_000);
/// The terms that each unit of size may add to a question about ranges.
const RANGE_STEPS: usize = 256;
/// Two lanes of one vector have small diagrams only if their bits alternate, so these widths of lanes are tried too.
const LANES: [i32; 2] = [16, 32];
/// A larger cone is first tried on one case, which mostly shows if it is too shallow.
const MOST_UNTRIED: usize = 24;
/// In how many cases two terms must agree to be tried as twins.
const CASES: u64 = 16;
/// With how many earlier terms each is tried.
const MOST_TRIED: usize = 6;
/// How many questions are remembered, and of how many terms.
const MOST_REMEMBERED: (usize, usize) = (2048, 400);

impl Terms {
    /// Whether `a` and `b` are shown to be equal, whatever their unknowns.
    #[inline]
    pub fn same(&self, a: Term, b: Term) -> bool {
        a == b || self.width(a) == self.width(b) && self.decide(a, b)
    }

    #[cold]
    fn decide(&self, a: Term, b: Term) -> bool {
        if self.is_same_sum(a, b) {
            return true;
        }
        let mut pairs = self.aligned(a, b, u32::MAX);
        pairs.retain(|&(a, b)| a != b && !self.is_same_sum(a, b));
        let (left, right): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        // A mask is narrow, but each of its bits may stand for a comparison of wide lanes.
        let size = 1 + (self.width(a) as usize / 128).max(pairs.len() / 2);
        self.first_unequal(&pairs, [&left, &right], size).is_none()
    }

    /// The position of the first of some `implications` that is not shown to hold. Each premise is the machine's and each
    /// conclusion the source's. If they all turn on one `subject`, all else in them is looked into.
    pub fn first_unfounded(&self, implications: &[(Term, Term)], subject: Option<Term>, size: usize) -> Option<usize> {
        let mut ranges = subject.and_then(|subject| Ranges::new(self, subject, RANGE_STEPS * size));
        let mut is_open = |(premise, conclusion)| match &mut ranges {
            Some(ranges) => !ranges.implies(premise, conclusion),
            None => !self.plainly_implies(premise, conclusion),
        };
        let open: Vec<_> = (0..implications.len()).filter(|&index| is_open(implications[index])).collect();
        open.first()?;
        let (premises, conclusions): (Vec<_>, Vec<_>) = open.iter().map(|&index| implications[index]).unzip();
        let unmet = |(&premise, &conclusion)| (self.and(premise, conclusion), premise);
        let pairs: Vec<_> = premises.iter().zip(&conclusions).map(unmet).collect();
        let first = match subject {
            Some(subject) => self.first_unequal(&pairs, [&[premises, conclusions].concat(), &[subject]], size),
            None => self.first_unequal(&pairs, [&premises, &conclusions], size),
        };
        first.map(|position| open[position])
    }

    /// `size` says how much larger than usual the question is.
    fn first_unequal(&self, pairs: &[(Term, Term)], sides: [&[Term]; 2], size: usize) -> Option<usize> {
        let mut open: Vec<_> = (0..pairs.len()).filter(|&index| pairs[index].0 != pairs[index].1).collect();

        let are_conditions = sides.iter().flat_map(|side| side.iter()).all(|&term| self.width(term) == 1);
        let first = are_conditions.then_some(Reach { shared: 0, terms: 64 * size, only_connectives: true });
        let others = ATTEMPTS.map(|(shared, terms)| Reach { shared, terms: terms * size, only_connectives: false });
        let most = MOST_STEPS.0 + MOST_STEPS.1 * size;
        self.steps_left.set(most);
        let (fuel, mut too_large) = (FIRST_STEPS.0 + FIRST_STEPS.1 * size, Vec::new());
        for reach in first.into_iter().chain(others) {
            let mut outcome = self.attempt(pairs, &mut open, sides, reach, (fuel, None));
            if let Outcome::TooLarge(cone) = &outcome {
                let has_merged = self.merge_twins(cone);
                for lane in has_merged.then_some(None).into_iter().chain(LANES.map(Some)) {
                    if matches!(outcome, Outcome::TooLarge(_)) {
                        outcome = self.attempt(pairs, &mut open, sides, reach, (fuel, lane));
                    }
                }
            }
            match outcome {
                Outcome::Settled => break,
                Outcome::TooShallow => {}
                Outcome::TooLarge(_) => too_large.push(reach),
            }
        }
        self.steps_left.set(most);
        for reach in too_large {
            self.attempt(pairs, &mut open, sides, reach, (self.steps_left.get() / 2, None));
        }
        self.unequal.set(open.first().map(|&index| pairs[index]));
        open.first().copied()
    }

    /// Takes each of the `open` positions whose pair is equal out of that list.
    fn attempt(
        &self,
        pairs: &[(Term, Term)],
        open: &mut Vec<usize>,
        sides: [&[Term]; 2],
        reach: Reach,
        (fuel, lane): (usize, Option<i32>),
    ) -> Outcome {
        if open.is_empty() {
            return Outcome::Settled;
        }
        let pair = |index: usize| [pairs[index].0, pairs[index].1].map(|term| self.merged_with(term));
        let goals: Vec<_> = open.iter().flat_map(|&index| pair(index)).collect();
        let (cone, is_cut) = cone::cone(self, &goals, sides, reach);
        let question = cone::question(self, &cone, &goals);
        if self.proved.borrow().contains(&question) {
            open.clear();
            return Outcome::Settled;
        }
        let further = if is_cut { Outcome::TooShallow } else { Outcome::Settled };
        if cone.len() > MOST_UNTRIED && self.width(goals[0]) > 1 {
            let mut case = Blaster::new(self, &cone, Diagrams::of_one_case(0));
            if goals.chunks(2).all(|pair| case.word(pair[0]) != case.word(pair[1])) {
                return further;
            }
        }
        let fuel = fuel.min(self.steps_left.get());
        let mut blaster = Blaster::new(self, &cone, Diagrams::new(fuel, lane));
        self.steps_left.set(self.steps_left.get() - (fuel - blaster.bdd.fuel()));
        if blaster.bdd.is_exhausted() {
            return Outcome::TooLarge(cone);
        }
        open.retain(|&index| blaster.word(pair(index)[0]) != blaster.word(pair(index)[1]));
        if open.is_empty() && question.len() <= MOST_REMEMBERED.1 && self.proved.borrow().len() < MOST_REMEMBERED.0 {
            self.proved.borrow_mut().insert(question);
        }
        if open.is_empty() { Outcome::Settled } else { further }
    }

    /// The earliest term that `term` has been shown to equal.
    fn merged_with(&self, term: Term) -> Term {
        let twins = self.twins.borrow();
        std::iter::successors(Some(term), |term| twins.get(term).copied()).last().unwrap_or(term)
    }

    /// Breaks a large question into small ones. Terms of `cone` that agree in a few cases are likely equal; each pair that
    /// proves so, from the earliest on, is one shared term to all that come after. Returns whether any did.
    fn merge_twins(&self, cone: &[Member]) -> bool {
        let before = self.twins.borrow().len();
        let mut cases: Vec<_> = (0..CASES).map(|seed| Blaster::new(self, cone, Diagrams::of_one_case(seed))).collect();
        let mut alike: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for &Member { term, .. } in cone.iter().filter(|member| member.is_open && self.width(member.term) <= 64) {
            let values: Vec<_> = cases.iter_mut().map(|case| case.word(term)).collect();
            if values.iter().all(|value| *value == values[0]) || self.steps_left.get() == 0 {
                continue;
            }
            // Carries and borrows often agree in a few cases without being equal, so there may be several to try.
            let earlier = alike.entry(values).or_default();
            match earlier.iter().rev().take(MOST_TRIED).find(|&&twin| self.are_twins(twin, term)) {
                Some(&twin) => {
                    self.twins.borrow_mut().insert(term, twin);
                    self.hold(twin);
                }
                None => earlier.push(term),
            }
        }
        self.twins.borrow().len() > before
    }

    fn are_twins(&self, a: Term, b: Term) -> bool {
        let mut open = vec![0];
        for shared in 0..2 {
            let reach = Reach { shared, terms: ATTEMPTS[0].1, only_connectives: false };
            self.attempt(&[(a, b)], &mut open, [&[a], &[b]], reach, (FIRST_STEPS.0, None));
        }
        open.is_empty()
    }
}

enum Outcome {
    /// Looking further would change nothing.
    Settled,
    TooShallow,
    TooLarge(Vec<Member>),
}
