//! Spells out a solved function as [`Event`]s, in running order.
//!
//! All that the format says of roles, widths, overlapping slots, calls and the three special opcodes is decided here.

use std::ops::Range;

use regcert_model::{
    Block, Class, Clobbers, Edge, Edit, Inst, InstData, InstKind, Loc, Operand, Problem, Reg, RegSet, Role, Site,
    Solution, Span, Type, Value,
};

use super::event::{Event, Need};
use super::places::{Place, Places, WIDEST};
use super::tables::Registers;
use super::{Checked, Subject, refill};

/// A function as events.
#[derive(Default)]
pub struct Code {
    pub events: Vec<Event>,
    pub places: Places,
    /// By event, if asked for: where it came from.
    pub sites: Vec<Site>,
    blocks: Vec<Span>,
    edges: Vec<Span>,
    /// By value, if the function has constants: the place that always holds it.
    homes: Vec<Option<Place>>,
}

impl Code {
    /// Lowers `subject`, and stops if `inspect` refuses an instruction. One pass for both is much quicker than two.
    pub(super) fn lower(&mut self, subject: Subject, inspect: impl FnMut(Inst) -> Checked) -> Checked {
        self.build::<false>(subject, inspect)
    }

    /// Lowers `subject`, and notes where each event came from.
    pub(super) fn lower_with_sites(&mut self, subject: Subject) -> Checked {
        self.build::<true>(subject, |_| Ok(()))
    }

    fn build<const SITES: bool>(&mut self, subject: Subject, inspect: impl FnMut(Inst) -> Checked) -> Checked {
        let Subject { problem, solution, registers, definitions } = subject;
        self.places.number(problem, solution, definitions.constant_count());
        self.homes.clear();
        if definitions.constant_count() > 0 {
            let constants = (0..problem.values.len()).map(|value| definitions.constant(Value::new(value)));
            self.homes.extend(constants.map(|number| Some(self.places.of_constant(number?))));
        }
        self.events.clear();
        self.sites.clear();
        self.blocks.clear();
        refill(&mut self.edges, problem.edges.len(), Span::default());
        let Self { events, places, sites, blocks, edges, homes } = self;
        let mut lowering = Lowering::<SITES> { problem, solution, registers, places, homes, events, sites };
        lowering.blocks(blocks, inspect)?;
        lowering.edges(edges);
        Ok(())
    }

    /// The positions in `events` of a block's instructions and edits.
    pub fn of_block(&self, block: Block) -> Range<usize> {
        self.blocks[block.index()].range()
    }

    /// The positions in `events` of an edge's edits.
    pub fn of_edge(&self, edge: Edge) -> Range<usize> {
        self.edges[edge.index()].range()
    }

    /// The place that always holds `value`, if it is a constant.
    pub fn home(&self, value: Value) -> Option<Place> {
        *self.homes.get(value.index())?
    }

    /// Whether `need` asks for a constant in that constant's own place.
    #[inline(always)]
    pub fn always_meets(&self, need: Need) -> bool {
        need.place.0 >= self.places.of_constant(0).0 && self.home(need.value) == Some(need.place)
    }
}

struct Lowering<'a, const SITES: bool> {
    problem: &'a Problem,
    solution: &'a Solution,
    registers: &'a Registers,
    places: &'a Places,
    homes: &'a [Option<Place>],
    events: &'a mut Vec<Event>,
    sites: &'a mut Vec<Site>,
}

impl<const SITES: bool> Lowering<'_, SITES> {
    fn blocks(&mut self, spans: &mut Vec<Span>, mut inspect: impl FnMut(Inst) -> Checked) -> Checked {
        let (edits, mut next) = (&self.solution.edits[..], 0);
        for block in &self.problem.blocks {
            let start = self.events.len();
            for inst in block.insts.range().map(Inst::new) {
                while let Some((_, edit)) = edits.get(next).filter(|(before, _)| *before == inst) {
                    self.edit(edit);
                    self.attribute(Site::Edit(next as u32));
                    next += 1;
                }
                inspect(inst)?;
                self.inst(inst, &self.problem.insts[inst.index()]);
            }
            spans.push(Span::new(start, self.events.len()));
        }
        Ok(())
    }

    fn edges(&mut self, spans: &mut [Span]) {
        for (index, (edge, edit)) in (0..).zip(&self.solution.edge_edits) {
            let span = &mut spans[edge.index()];
            let start = if span.is_empty() { self.events.len() } else { span.start as usize };
            self.edit(edit);
            self.attribute(Site::EdgeEdit(index));
            *span = Span::new(start, self.events.len());
        }
    }

    /// Notes that the events since the last such note came from `site`.
    #[inline(always)]
    fn attribute(&mut self, site: Site) {
        if SITES {
            self.sites.resize(self.events.len(), site);
        }
    }

    #[inline(always)]
    fn inst(&mut self, inst: Inst, data: &InstData) {
        let operands = &self.problem.operands[data.operands.range()];
        let locations = &self.solution.locations[data.operands.range()];
        if !SITES && data.kind == InstKind::Plain && data.clobbers.is_none() {
            let start = self.events.len();
            if self.reads_then_result(operands, locations) {
                return;
            }
            self.events.truncate(start);
        }
        self.any_inst(inst, data, operands, locations);
    }

    /// Lowers, in one pass, the commonest instructions: those with at most one result, and every operand a `use` or a
    /// `def` in a register. Says whether this is one.
    #[inline(always)]
    fn reads_then_result(&mut self, operands: &[Operand], locations: &[Loc]) -> bool {
        let mut result = None;
        for (&Operand { value, role, ty, .. }, &loc) in operands.iter().zip(locations) {
            let Loc::Reg(reg) = loc else { return false };
            let place = Place::of_reg(reg);
            match role {
                Role::Use => self.events.push(Event::Read(Need { value, place, bytes: bytes(ty) })),
                Role::Def if result.is_none() => result = Some((value, place)),
                _ => return false,
            }
        }
        if let Some((value, place)) = result {
            self.events.push(Event::Define { value, place });
        }
        true
    }

    #[inline(never)]
    fn any_inst(&mut self, inst: Inst, data: &InstData, operands: &[Operand], locations: &[Loc]) {
        if data.kind == InstKind::Copy {
            return self.copy(inst, data, [operands[0], operands[1]], [locations[0], locations[1]]);
        }
        let steps = || (0..).zip(operands.iter().zip(locations));
        if operands.iter().any(|operand| operand.role == Role::Early) {
            steps().for_each(|(at, (operand, &loc))| self.operand(Role::Early, inst, at, operand, loc));
        }
        let mut has_late = false;
        for (at, (operand, &loc)) in steps() {
            self.operand(Role::Use, inst, at, operand, loc);
            has_late |= operand.role == Role::Late;
        }
        if (data.clobbers.is_some() || data.kind == InstKind::ReturnsTwice) && locations.first() != Some(&Loc::None) {
            self.clobbers(inst, data);
        }
        steps().for_each(|(at, (operand, &loc))| self.operand(Role::Def, inst, at, operand, loc));
        if has_late {
            steps().for_each(|(at, (operand, &loc))| self.operand(Role::Late, inst, at, operand, loc));
        }
    }

    /// Lowers an operand if it has `role`.
    #[inline(always)]
    fn operand(&mut self, role: Role, inst: Inst, position: u32, operand: &Operand, loc: Loc) {
        if operand.role == role {
            match role {
                Role::Early | Role::Def => self.result(self.problem.insts[inst.index()].kind, operand, loc),
                Role::Use | Role::Late => self.read(operand, loc),
            }
            self.attribute(Site::Operand(inst, position));
        }
    }

    #[inline(always)]
    fn read(&mut self, operand: &Operand, loc: Loc) {
        self.events.push(Event::Read(Need {
            value: operand.value,
            place: self.places.of(loc),
            bytes: bytes(operand.ty),
        }));
    }

    #[inline(always)]
    fn result(&mut self, kind: InstKind, operand: &Operand, loc: Loc) {
        let value = operand.value;
        match kind {
            InstKind::Const if let Some(home) = self.home(value) => self.fill(loc, home, bytes(operand.ty)),
            InstKind::Undef => {
                self.fill(loc, Place::NOWHERE, 0);
                self.events.push(Event::Forget { value });
            }
            // A deleted `const` that is no constant leaves its value where no read can find it: the scratch place is
            // always written before it is read.
            _ if loc == Loc::None => self.events.push(Event::Define { value, place: Place::SCRATCH }),
            _ => {
                let place = self.overwrite(loc);
                self.events.push(Event::Define { value, place });
            }
        }
    }

    /// A copy carries the bytes that it reads. Within one location it is no instruction at all, and carries everything.
    fn copy(&mut self, inst: Inst, data: &InstData, [result, source]: [Operand; 2], [to, from]: [Loc; 2]) {
        if from != Loc::None {
            self.read(&source, from);
            self.attribute(Site::Operand(inst, 1));
            let (origin, carried) = (self.places.of(from), bytes(source.ty));
            let between_slots = to != from && matches!((to, from), (Loc::Slot(_), Loc::Slot(_)));
            if between_slots || data.clobbers.is_some() {
                // The source is read first, since the clobbers or an overlapping destination may destroy it.
                self.events.push(Event::Move { to: Place::SCRATCH, from: origin, bytes: carried });
                self.clobbers(inst, data);
                self.fill(to, Place::SCRATCH, carried);
            } else if to != from {
                self.fill(to, origin, carried);
            }
        }
        self.events.push(Event::Equate { value: result.value, source: source.value });
        self.attribute(Site::Operand(inst, 0));
    }

    #[inline(always)]
    fn edit(&mut self, edit: &Edit) {
        match *edit {
            Edit::Move { to, from, ty } => {
                self.fill(to, self.places.of(from), size(from).min(ty.map_or(WIDEST, bytes)));
            }
            Edit::Swap(one, other) => {
                let bytes = Registers::bytes(one).min(Registers::bytes(other));
                let (one, other) = (Place::of_reg(one), Place::of_reg(other));
                let moves = [(Place::SCRATCH, one), (one, other), (other, Place::SCRATCH)];
                self.events.extend(moves.map(|(to, from)| Event::Move { to, from, bytes }));
            }
            Edit::Remat { to, value } => {
                self.fill(to, self.home(value).unwrap_or(Place::NOWHERE), bytes(self.problem.values[value.index()]));
            }
            _ => unreachable!("the shape check refuses other edits"),
        }
    }

    fn clobbers(&mut self, inst: Inst, data: &InstData) {
        let mut is_call = false;
        if let Some(index) = data.clobbers {
            let Clobbers { caller_saved, regs, ref slots, .. } = self.problem.clobbers[index as usize];
            self.destroy_regs(regs, 0);
            slots.iter().for_each(|&slot| self.fill(Loc::Slot(slot), Place::NOWHERE, 0));
            is_call = caller_saved;
        }
        if is_call {
            self.destroy_regs(self.registers.caller_saved(), 0);
            self.registers.partly_saved.iter().for_each(|&(regs, keep)| self.destroy_regs(regs, keep));
            // Stack arguments belong to the callee.
            self.destroy_places(self.places.outgoing());
        }
        let returns_twice = data.kind == InstKind::ReturnsTwice;
        if is_call || returns_twice {
            self.events.push(Event::Call { returns_twice });
        }
        self.attribute(Site::Inst(inst));
    }

    /// Writes `to`, unless it is missing, with up to `bytes` from `from`.
    #[inline(always)]
    fn fill(&mut self, to: Loc, from: Place, bytes: u8) {
        if to != Loc::None {
            let (bytes, to) = (bytes.min(size(to)), self.overwrite(to));
            self.events.push(Event::Move { to, from, bytes });
        }
    }

    /// Destroys what a write to `loc` touches in other places, and returns its own.
    #[inline(always)]
    fn overwrite(&mut self, loc: Loc) -> Place {
        let place = self.places.of(loc);
        if let Loc::Slot(slot) = loc {
            for (first, keep) in self.places.reaching_into(slot, place) {
                self.events.push(Event::Destroy { first, mask: 1, keep });
            }
            self.destroy_places(self.places.inside(slot, place));
        }
        place
    }

    fn destroy_regs(&mut self, regs: RegSet, keep: u8) {
        for class in Class::ALL.into_iter().filter(|&class| regs.mask(class) != 0) {
            self.events.push(Event::Destroy { first: Place::of_reg(Reg::new(class, 0)), mask: regs.mask(class), keep });
        }
    }

    #[inline(always)]
    fn destroy_places(&mut self, places: Range<u32>) {
        for first in places.clone().step_by(u64::BITS as usize) {
            let mask = u64::MAX >> u64::BITS.saturating_sub(places.end - first);
            self.events.push(Event::Destroy { first: Place(first), mask, keep: 0 });
        }
    }

    #[inline(always)]
    fn home(&self, value: Value) -> Option<Place> {
        *self.homes.get(value.index())?
    }
}

#[inline]
fn bytes(ty: Type) -> u8 {
    ty.bytes() as u8
}

/// How many bytes of a value `loc` can hold.
#[inline]
fn size(loc: Loc) -> u8 {
    match loc {
        Loc::None => 0,
        Loc::Reg(reg) => Registers::bytes(reg),
        Loc::Slot(slot) => slot.size.min(WIDEST.into()) as u8,
    }
}
