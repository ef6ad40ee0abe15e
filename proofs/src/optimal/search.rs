//! Weighted MaxSAT by unsatisfiable cores (the OLL method), on Z3's incremental SAT solver.
//!
//! It starts by assuming that nothing is paid for. Each refutation names assumptions that cannot all hold, so one of
//! them must be paid: their least weight is taken off each, and a new assumption says that *only* one of them fails.
//! The first set of assumptions that can be met is an optimum. Z3's own optimizer builds a model after every core, which
//! on these problems takes most of its time.

use std::collections::HashSet;
use std::time::Instant;

use z3::ast::{Bool, atmost};
use z3::{Model, Params, SatResult, Solver};

use super::Error;

/// That no more than `bound` of some conditions hold. Each one beyond costs `price`.
struct Assumption {
    literal: Bool,
    conditions: Vec<Bool>,
    bound: usize,
    price: u64,
    /// What is left of the price, after the shares that cores have taken.
    weight: u64,
}

pub struct Search {
    solver: Solver,
    assumptions: Vec<Assumption>,
}

impl Search {
    pub fn new() -> Self {
        Self { solver: Solver::new_for_logic("QF_FD").unwrap_or_default(), assumptions: Vec::new() }
    }

    pub fn assert(&self, condition: Bool) {
        self.solver.assert(condition);
    }

    /// Makes each of `conditions` that holds, beyond the first `bound`, cost `price`.
    pub fn charge(&mut self, conditions: Vec<Bool>, bound: usize, price: u64) {
        if bound < conditions.len() {
            let literal = Bool::fresh_const("free");
            self.assert(literal.implies(if bound == 0 {
                Bool::or(&conditions).not()
            } else {
                atmost(&conditions, bound as u32)
            }));
            self.assumptions.push(Assumption { literal, conditions, bound, price, weight: price });
        }
    }

    pub fn minimize(&mut self, deadline: Option<Instant>) -> Result<Model, Error> {
        // Heavy assumptions go first, which keeps cores small and their weights whole.
        let mut threshold = self.heaviest_below(u64::MAX).unwrap_or(1);
        let mut cores = Vec::new();
        loop {
            let active = self.assumptions.iter().filter(|it| it.weight >= threshold);
            match self.check(&active.map(|it| it.literal.clone()).collect::<Vec<_>>(), deadline) {
                SatResult::Unknown => return Err(Error::Unknown),
                SatResult::Unsat => cores.extend(self.pay(self.solver.get_unsat_core().into_iter().collect())?),
                // The new assumptions wait until no other core is found, so that the cores are disjoint.
                SatResult::Sat if !cores.is_empty() => {
                    cores.drain(..).for_each(|(conditions, bound, price)| self.charge(conditions, bound, price));
                }
                SatResult::Sat => match self.heaviest_below(threshold) {
                    Some(next) => threshold = next,
                    None => return self.solver.get_model().ok_or(Error::Unknown),
                },
            }
        }
    }

    /// The next threshold: half the greatest weight below `limit`.
    fn heaviest_below(&self, limit: u64) -> Option<u64> {
        let weights = self.assumptions.iter().map(|it| it.weight).filter(|weight| (1..limit).contains(weight));
        weights.max().map(|weight| weight.div_ceil(2))
    }

    fn check(&self, literals: &[Bool], deadline: Option<Instant>) -> SatResult {
        let left =
            deadline.map_or(u128::MAX, |deadline| deadline.saturating_duration_since(Instant::now()).as_millis());
        if left == 0 {
            return SatResult::Unknown;
        }
        let mut params = Params::new();
        params.set_u32("timeout", left.try_into().unwrap_or(u32::MAX));
        params.set_bool("core.minimize", true);
        self.solver.set_params(&params);
        self.solver.check_assumptions(literals)
    }

    /// Takes the least weight off each member of `core`, and returns what is to be charged in exchange.
    fn pay(&mut self, core: HashSet<Bool>) -> Result<Vec<(Vec<Bool>, usize, u64)>, Error> {
        let members: Vec<_> = self.assumptions.iter_mut().filter(|it| core.contains(&it.literal)).collect();
        let share = members.iter().map(|member| member.weight).min().ok_or(Error::Infeasible)?;
        let mut charges = vec![(members.iter().map(|member| member.literal.not()).collect(), 1, share)];
        for member in members {
            member.weight -= share;
            charges.push((std::mem::take(&mut member.conditions), member.bound + 1, member.price));
        }
        Ok(charges)
    }
}
