//! The model as weighted MaxSAT: one variable for each value, location and state, and a soft clause for each edit.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use regcert_alloc::Survey;
use regcert_model::{Area, Block, Constraint, Edge, Inst, InstKind, Loc, Operand, Problem, Reg, Role, Value};
use z3::ast::{Bool, atmost};

use super::places::{Places, named, overlap};
use super::search::Search;

const RELOAD: f64 = 2.0;
const SPILL: f64 = 1.0;
const REMAT: f64 = 1.0;
const MOVE: f64 = 0.6;
const SAVE_AND_RESTORE: f64 = 2.0;

/// Weights are whole numbers, of which a cost of 1 in the entry block has this many.
const RESOLUTION: f64 = 1e6;

/// The locations that something may have, each with the condition under which it does.
pub type Whereabouts = BTreeMap<Loc, Bool>;

/// Where each live value is.
pub type State = BTreeMap<Value, Whereabouts>;

/// What a parallel move's edits are attached to.
#[derive(Clone, Copy)]
pub enum Gap {
    Before(Inst),
    On(Edge),
}

/// One value's part in a parallel move.
pub struct Transfer {
    pub value: Value,
    /// The constant that it can be computed from.
    pub constant: Option<Value>,
    pub from: Whereabouts,
    pub to: Whereabouts,
}

pub struct Encoding<'a> {
    pub problem: &'a Problem,
    pub solver: Search,
    /// By operand. With no location, its instruction is deleted.
    pub operands: Vec<Whereabouts>,
    pub moves: Vec<(Gap, Vec<Transfer>)>,
    /// For each callee-saved register, whether it is written.
    pub saved: BTreeMap<Reg, Bool>,
    /// Each thing that costs, and how much.
    pub charges: Vec<(Bool, f64)>,
    survey: &'a Survey<'a>,
    places: Places,
}

fn any<B: Borrow<Bool>>(conditions: impl IntoIterator<Item = B>) -> Bool {
    Bool::or(&conditions.into_iter().map(|condition| condition.borrow().clone()).collect::<Vec<_>>())
}

fn is_reg(loc: Loc) -> bool {
    matches!(loc, Loc::Reg(_))
}

/// Whether some location that `picks` is among the whereabouts.
fn in_any(whereabouts: &Whereabouts, picks: impl Fn(Loc) -> bool) -> Bool {
    any(whereabouts.iter().filter(|(loc, _)| picks(**loc)).map(|(_, there)| there))
}

impl<'a> Encoding<'a> {
    pub fn of(problem: &'a Problem, survey: &'a Survey) -> Self {
        let mut encoding = Self {
            problem,
            solver: Search::new(),
            operands: vec![Whereabouts::new(); problem.operands.len()],
            moves: Vec::new(),
            saved: survey.callee_saved().iter().map(|reg| (reg, Bool::fresh_const("saved"))).collect(),
            charges: Vec::new(),
            survey,
            places: Places::new(problem, survey),
        };
        encoding.charge(encoding.saved.values().cloned().collect(), SAVE_AND_RESTORE, survey.block_freq(Block(0)));
        let entries: Vec<_> =
            problem.blocks.iter().map(|block| encoding.state_before(Inst(block.insts.start))).collect();
        (0..entries.len()).for_each(|block| encoding.block(Block::new(block), &entries));
        encoding
    }

    /// Makes each of `conditions` that holds cost `price`, `freq` times.
    fn charge(&mut self, conditions: Vec<Bool>, price: f64, freq: f32) {
        let cost = price * f64::from(freq);
        let weight = RESOLUTION * cost / f64::from(self.survey.block_freq(Block(0)));
        self.charges.extend(conditions.iter().map(|condition| (condition.clone(), cost)));
        self.solver.charge(conditions, 0, (weight.round() as u64).max(1));
    }

    fn block(&mut self, block: Block, entries: &[State]) {
        let (problem, freq) = (self.problem, self.survey.block_freq(block));
        let data = &problem.blocks[block.index()];
        let mut state = entries[block.index()].clone();
        for inst in data.insts.range().map(Inst::new) {
            for _ in 0..self.moves_before(block, inst) {
                let next = self.state_before(inst);
                self.parallel_move(Gap::Before(inst), &state, &next, freq, |value| value);
                state = next;
            }
            state = self.inst(inst, state, freq);
        }
        for (edge, data) in data.edges.range().map(Edge::new).zip(problem.edges_of(block)) {
            let param = |value| problem.params_of(data.target).iter().position(|&param| param == value);
            let source = |value| param(value).map_or(value, |index| problem.args_of(data)[index]);
            self.parallel_move(
                Gap::On(edge),
                &state,
                &entries[data.target.index()],
                self.survey.edge_freq(edge),
                source,
            );
        }
    }

    /// How many parallel moves stand before `inst`.
    fn moves_before(&self, block: Block, inst: Inst) -> usize {
        let (problem, insts) = (self.problem, self.problem.blocks[block.index()].insts);
        let in_memory =
            |it: &Operand| !it.role.writes() && matches!(it.constraint, Constraint::Stack | Constraint::Slot(_));
        // An input that must be in a slot may have to come from another, by way of a register.
        let extra = usize::from(problem.operands_of(inst).iter().any(in_memory));
        // The only edge into a block is as cheap a place for moves as the block's top, and a copy needs nothing placed.
        let mut ways_in = problem.edges.iter().filter(|edge| edge.target == block);
        let after_edge =
            inst.0 == insts.start && ways_in.next().is_none_or(|edge| edge.splittable) && ways_in.next().is_none();
        let before_copy = problem.insts[inst.index()].kind == InstKind::Copy && inst.0 + 1 < insts.end;
        extra + usize::from(!after_edge && !before_copy)
    }

    /// A state that the solver is free to choose, with at most one value in each place.
    fn state_before(&self, inst: Inst) -> State {
        let is_early =
            |value| self.problem.operands_of(inst).iter().any(|it| it.role == Role::Early && it.value == value);
        let live = self.places.live[2 * inst.index()].iter().copied().filter(|&value| !is_early(value));
        let state: State = live.map(|value| (value, self.fresh(value, |_| true))).collect();
        self.apart(state.values());
        state
    }

    fn fresh(&self, value: Value, allowed: impl Fn(Loc) -> bool) -> Whereabouts {
        let places = self.places.of[value.index()].iter().filter(|&&loc| allowed(loc));
        places.map(|&loc| (loc, Bool::fresh_const("at"))).collect()
    }

    fn apart<'w>(&self, all: impl Iterator<Item = &'w Whereabouts>) {
        let mut tenants: BTreeMap<Loc, Vec<&Bool>> = BTreeMap::new();
        all.flatten().for_each(|(&loc, there)| tenants.entry(loc).or_default().push(there));
        for &loc in tenants.keys() {
            // Slots that overlap all hold the first byte of one of them.
            let rivals =
                tenants.range(..=loc).filter(|&(&other, _)| overlap(loc, other)).flat_map(|(_, it)| it.iter().copied());
            let rivals: Vec<_> = rivals.collect();
            if rivals.len() > 1 {
                self.solver.assert(atmost(rivals, 1));
            }
        }
    }

    fn writes(&self, loc: Loc, condition: &Bool) {
        if let Loc::Reg(reg) = loc
            && let Some(saved) = self.saved.get(&reg)
        {
            self.solver.assert(condition.implies(saved));
        }
    }

    /// Whether an edit on `gap` may put `value` in `loc`. A reserved register is filled only for the input that is next.
    fn may_fill(&self, gap: Gap, value: Value, loc: Loc) -> bool {
        let next = match gap {
            Gap::Before(inst) => inst,
            Gap::On(edge) if !self.problem.edges[edge.index()].splittable => return false,
            Gap::On(edge) => Inst(self.problem.blocks[self.problem.edges[edge.index()].target.index()].insts.start),
        };
        let Loc::Reg(reg) = loc else { return true };
        let reads = |it: &Operand| !it.role.writes() && (it.value, it.constraint) == (value, Constraint::Fixed(reg));
        // A copy is deleted, so it reads nothing.
        let is_copy = self.problem.insts[next.index()].kind == InstKind::Copy;
        self.survey.allocatable().contains(reg) || (!is_copy && self.problem.operands_of(next).iter().any(reads))
    }

    fn parallel_move(&mut self, gap: Gap, old: &State, new: &State, freq: f32, source: impl Fn(Value) -> Value) {
        let transfer = |(&value, to): (&Value, &Whereabouts)| {
            let from = old.get(&source(value)).cloned().unwrap_or_default();
            Transfer { value, constant: self.places.constant[source(value).index()], from, to: to.clone() }
        };
        let transfers: Vec<_> = new.iter().map(transfer).collect();
        let arrivals: Vec<Whereabouts> = transfers.iter().map(Transfer::arrivals).collect();
        for (transfer, arrives) in transfers.iter().zip(&arrivals) {
            let in_register = in_any(&transfer.from, is_reg);
            for (&loc, arrives) in arrives {
                if !self.may_fill(gap, transfer.value, loc) {
                    self.solver.assert(arrives.not());
                    continue;
                }
                self.writes(loc, arrives);
                if !is_reg(loc) {
                    self.solver.assert(arrives.implies(&in_register));
                }
            }
            for (in_registers, price) in [(true, MOVE), (false, SPILL)] {
                let arrivals = arrives.iter().filter(|(loc, _)| is_reg(**loc) == in_registers);
                self.charge(arrivals.map(|(_, arrives)| arrives.clone()).collect(), price, freq);
            }
            // The first register is filled by a reload or a rematerialization, in place of one of the moves.
            let restored = in_any(arrives, is_reg) & in_register.not();
            if transfer.constant.is_none() {
                let overwritten = |slot| any(arrivals.iter().map(|other| in_any(other, |loc| overlap(loc, slot))));
                let slots = transfer.from.iter().filter(|(loc, _)| !is_reg(**loc));
                self.solver.assert(restored.implies(any(slots.map(|(&slot, there)| there & overwritten(slot).not()))));
            }
            self.charge(vec![restored], if transfer.constant.is_some() { REMAT } else { RELOAD } - MOVE, freq);
        }
        self.moves.push((gap, transfers));
    }

    /// Places the operands of `inst`, and returns the state after it.
    fn inst(&mut self, inst: Inst, mut state: State, freq: f32) -> State {
        let (data, operands) = (&self.problem.insts[inst.index()], self.problem.operands_of(inst));
        if data.kind == InstKind::Copy {
            // It is deleted: the result is wherever the source is, until the next parallel move parts them.
            state.insert(operands[0].value, state[&operands[1].value].clone());
            return state;
        }
        let at: Vec<_> = operands.iter().map(|operand| self.operand(inst, operand, freq)).collect();
        for (index, operand) in operands.iter().enumerate() {
            if let Constraint::Reuse(input) = operand.constraint {
                self.tie(&at, index, input.into());
            }
        }
        let placed = |roles: &'static [Role]| operands.iter().zip(&at).filter(move |(it, _)| roles.contains(&it.role));
        let written = |roles, loc| any(placed(roles).map(|(_, at)| in_any(at, |other| overlap(loc, other))));
        self.apart(placed(&[Role::Early, Role::Def]).map(|(_, at)| at));
        for (operand, at) in placed(&[Role::Use, Role::Late]) {
            let hazards: &[_] = if operand.role == Role::Late { &[Role::Early, Role::Def] } else { &[Role::Early] };
            for (&loc, chosen) in at {
                self.solver.assert(chosen.implies(&state[&operand.value][&loc] & written(hazards, loc).not()));
            }
        }
        let clobbered = data.clobbers.map(|index| self.problem.clobbers[index as usize].regs).unwrap_or_default();
        clobbered.iter().for_each(|reg| self.writes(Loc::Reg(reg), &Bool::from_bool(true)));
        for (&value, whereabouts) in &mut state {
            whereabouts.retain(|&loc, _| !self.destroys(inst, value, loc));
            whereabouts
                .iter_mut()
                .for_each(|(&loc, there)| *there = &*there & written(&[Role::Early, Role::Def], loc).not());
        }
        for (operand, at) in placed(&[Role::Early, Role::Def]) {
            at.iter().for_each(|(&loc, chosen)| self.writes(loc, chosen));
            let lasts = |loc| operand.role == Role::Def || !self.destroys(inst, operand.value, loc);
            state.insert(operand.value, at.clone().into_iter().filter(|&(loc, _)| lasts(loc)).collect());
        }
        self.operands[data.operands.range()].clone_from_slice(&at);
        state
    }

    /// Chooses one location that meets the operand's constraint; for a constant, at most one.
    fn operand(&mut self, inst: Inst, operand: &Operand, freq: f32) -> Whereabouts {
        let siblings = self.problem.operands_of(inst);
        let allowed = |loc| {
            let by_kind = match (operand.constraint, loc) {
                (Constraint::Reuse(_), _) => true,
                (Constraint::Reg | Constraint::Any, Loc::Reg(reg)) => self.survey.allocatable().contains(reg),
                (Constraint::Stack | Constraint::Any, Loc::Slot(slot)) => u32::from(slot.size) >= operand.ty.bytes(),
                _ => named(self.problem, siblings, operand).contains(&loc),
            };
            by_kind && !(operand.role == Role::Late && self.destroys(inst, operand.value, loc))
        };
        let at = self.fresh(operand.value, allowed);
        self.solver.assert(atmost(at.values(), 1));
        if !(operand.role.writes() && self.places.constant[operand.value.index()].is_some()) {
            self.solver.assert(any(at.values()));
        }
        if !matches!(operand.constraint, Constraint::Slot(_)) {
            self.charge(
                vec![in_any(&at, |loc| !is_reg(loc))],
                if operand.role.writes() { SPILL } else { RELOAD },
                freq,
            );
        }
        at
    }

    fn tie(&self, at: &[Whereabouts], result: usize, input: usize) {
        for (loc, chosen) in &at[result] {
            self.solver.assert(at[input].get(loc).map_or_else(|| chosen.not(), |there| chosen.implies(there)));
        }
    }

    fn destroys(&self, inst: Inst, value: Value, loc: Loc) -> bool {
        let Some(index) = self.problem.insts[inst.index()].clobbers else { return false };
        let clobbers = &self.problem.clobbers[index as usize];
        match loc {
            Loc::Reg(reg) => self.survey.destroys(inst, value, reg),
            Loc::Slot(slot) if clobbers.caller_saved && slot.area == Area::Outgoing => true,
            _ => clobbers.slots.iter().any(|&slot| overlap(Loc::Slot(slot), loc)),
        }
    }
}

impl Transfer {
    /// Where the value is afterwards, and was not before.
    fn arrivals(&self) -> Whereabouts {
        let arrives =
            |loc, there: &Bool| self.from.get(loc).map_or_else(|| there.clone(), |before| there & before.not());
        self.to.iter().map(|(loc, there)| (*loc, arrives(loc, there))).collect()
    }
}
