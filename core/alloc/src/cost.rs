//! One measure for every allocator's solutions.
//!
//! It is an estimate, and the very one that `greedy` minimizes. Executed instructions are the fairer judge.

use core::ops::AddAssign;

use regcert_model::{Constraint, Edit, InstKind, Loc, Problem, Solution};

use crate::code::ENTRY;
use crate::error::Error;
use crate::flow::Flow;
use crate::registers::Registers;
use crate::tuning::{MOVE, RELOAD, REMAT, SAVE_AND_RESTORE, SPILL};
use crate::validate::validate;

/// What a solution adds to a function. The counts are static; `total` is weighted by frequency.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// 2 for a reload, 1 for a spill or a rematerialization and 0.6 for a move, each times its block's frequency; and
    /// 2 at the entry's frequency for each saved register.
    pub total: f64,
    /// Register moves and surviving copies. A swap counts as two.
    pub moves: u64,
    /// Stores, and results written to the stack that could have been in a register.
    pub spills: u64,
    /// Loads, and inputs read from the stack that could have been in a register.
    pub reloads: u64,
    /// Constants computed again.
    pub remats: u64,
    /// Callee-saved registers used.
    pub saves: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.moves += other.moves;
        self.spills += other.spills;
        self.reloads += other.reloads;
        self.remats += other.remats;
        self.saves += other.saves;
    }
}

impl Cost {
    fn add_move(&mut self, to: Loc, from: Loc, freq: f32) {
        let (counter, weight) = match (to, from) {
            _ if to == from => return,
            (Loc::Slot(_), _) => (&mut self.spills, SPILL),
            (_, Loc::Slot(_)) => (&mut self.reloads, RELOAD),
            _ => (&mut self.moves, MOVE),
        };
        *counter += 1;
        self.total += f64::from(weight) * f64::from(freq);
    }

    fn add_edit(&mut self, edit: Edit, freq: f32) {
        match edit {
            Edit::Move { to, from, .. } => self.add_move(to, from, freq),
            Edit::Swap(first, second) => (0..2).for_each(|_| self.add_move(Loc::Reg(first), Loc::Reg(second), freq)),
            _ => {
                self.remats += 1;
                self.total += f64::from(REMAT) * f64::from(freq);
            }
        }
    }

    fn add_operands(&mut self, problem: &Problem, inst: usize, locations: &[Loc], freq: f32) {
        let data = problem.insts[inst];
        let (operands, locations) = (&problem.operands[data.operands.range()], &locations[data.operands.range()]);
        if data.kind == InstKind::Copy {
            let def = usize::from(operands[1].role.writes());
            return self.add_move(locations[def], locations[1 - def], freq);
        }
        for (operand, &location) in operands.iter().zip(locations) {
            // A fixed slot is the problem's doing, and the edit that fills or reads it is counted already.
            if matches!(location, Loc::Slot(_)) && !matches!(operand.constraint, Constraint::Slot(_)) {
                let (to, from) = if operand.role.writes() { (location, Loc::None) } else { (Loc::None, location) };
                self.add_move(to, from, freq);
            }
        }
    }
}

/// The cost of any allocator's solution to `problem`.
///
/// A block without a frequency runs 10^min(loop depth, 3) times, and an edge as often as the colder of its ends.
pub fn cost(problem: &Problem, solution: &Solution) -> Result<Cost, Error> {
    validate(problem, &Registers::new(&problem.machine)?, &mut Default::default())?;
    let fits = solution.locations.len() == problem.operands.len()
        && solution.edits.iter().all(|(inst, _)| inst.index() < problem.insts.len())
        && solution.edge_edits.iter().all(|(edge, _)| edge.index() < problem.edges.len());
    if !fits {
        return Err(Error::Malformed("the solution is for another problem"));
    }
    let mut flow = Flow::default();
    flow.compute(problem)?;
    let mut cost = Cost { saves: solution.saves.iter().count() as u64, ..Cost::default() };
    cost.total = cost.saves as f64 * f64::from(SAVE_AND_RESTORE * flow.freq[ENTRY.index()]);
    for (block, &freq) in problem.blocks.iter().zip(&flow.freq) {
        block.insts.range().for_each(|inst| cost.add_operands(problem, inst, &solution.locations, freq));
    }
    for &(inst, edit) in &solution.edits {
        cost.add_edit(edit, flow.freq[problem.blocks.partition_point(|block| block.insts.end <= inst.0)]);
    }
    for &(edge, edit) in &solution.edge_edits {
        cost.add_edit(edit, flow.edge_freq[edge.index()]);
    }
    Ok(cost)
}
