//! Parallel moves, made sequential without a spare register.
//!
//! A move is ready once nothing still reads its destination. When none is ready only cycles are left, and one is
//! broken with swaps, a free register or a scratch slot. A move between slots goes through a free register, or else
//! through one that is saved around it. Loads that hold nothing up come last, so their destinations are free until then.

use alloc::vec::Vec;

use regcert_model::{Class, Edit, Loc, Reg, RegSet, Type, Value};

use crate::analysis::Analysis;
use crate::registers::{Masks, bit, lowest, prefer};
use crate::slots::{ALWAYS, Slots, number_of, numbered};

/// Where a move gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Place(Loc),
    Constant(Value),
}

#[derive(Clone, Copy)]
struct Move {
    to: Loc,
    from: Source,
    ty: Type,
    done: bool,
}

/// The pending moves that touch one register or spill slot.
#[derive(Clone, Copy, Default)]
struct Traffic {
    readers: u32,
    writer: Option<u32>,
}

/// How many edits are searched for an earlier load of the same slot.
const LOOK_BACK: usize = 8;

const REGISTER_KEYS: usize = 3 * Reg::PER_CLASS;

/// Fixed slots have no key: within one parallel move each is only read or only written.
#[inline]
fn key(location: Loc) -> Option<usize> {
    match location {
        Loc::Reg(reg) => Some(reg.index()),
        _ => number_of(location).map(|number| REGISTER_KEYS + number),
    }
}

#[inline]
fn source_key(source: Source) -> Option<usize> {
    match source {
        Source::Place(location) => key(location),
        Source::Constant(_) => None,
    }
}

/// The one edit that does a move, if one can.
#[inline]
pub(crate) fn direct(to: Loc, from: Source, ty: Type) -> Option<Edit> {
    match (to, from) {
        (Loc::Slot(_), Source::Place(Loc::Slot(_))) => None,
        // A wider constant may not fit a store's immediate.
        (Loc::Slot(_), Source::Constant(_)) if ty != Type::I32 => None,
        (_, Source::Place(from)) => Some(Edit::Move { to, from, ty: Some(ty) }),
        (_, Source::Constant(value)) => Some(Edit::Remat { to, value }),
    }
}

/// What the resolver may use.
pub(crate) struct Means<'a> {
    pub analysis: &'a Analysis,
    pub slots: &'a mut Slots,
    /// Registers whose contents must survive, other than the destinations.
    pub kept: Masks,
    /// Registers that cost nothing more to write.
    pub paid_for: Masks,
    pub swaps: bool,
}

#[derive(Default)]
pub(crate) struct ParallelMoves {
    /// The result of the last [`Self::resolve`].
    pub edits: Vec<Edit>,
    moves: Vec<Move>,
    traffic: Vec<Traffic>,
    ready: Vec<u32>,
    loads: Vec<u32>,
    /// The registers that pending moves read.
    read: Masks,
    /// The slots for a borrowed register and for a broken cycle.
    scratch: [Option<u32>; 2],
}

impl ParallelMoves {
    pub fn reset(&mut self) {
        self.moves.clear();
        self.scratch = [None; 2];
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.moves.is_empty()
    }

    /// Adds a move. No two may have the same destination, and a register that stays must be among those kept.
    #[inline]
    pub fn add(&mut self, to: Loc, from: Source, mut ty: Type) {
        // A value that stands in for a narrower copy of itself goes to that copy's slots.
        if let Loc::Slot(slot) = to
            && u32::from(slot.size) < ty.bytes()
        {
            let narrower =
                if ty.is_int() { [Type::I32, Type::I16, Type::I8] } else { [Type::F64, Type::F32, Type::F32] };
            ty = narrower.into_iter().find(|narrow| narrow.bytes() <= slot.size.into()).unwrap_or(ty);
        }
        if from != Source::Place(to) {
            self.moves.push(Move { to, from, ty, done: false });
        }
    }

    /// Turns the moves into [`Self::edits`]. Fails if a move between slots has no register of any class to go through.
    pub fn resolve(&mut self, mut means: Means) -> Option<()> {
        self.edits.clear();
        if let [Move { to, from, ty, .. }] = self.moves[..]
            && let Some(edit) = direct(to, from, ty)
        {
            self.edits.push(edit);
            self.moves.clear();
            return Some(());
        }
        let resolved = self.sequence(&mut means);
        if resolved.is_none() {
            *self = Self::default();
        }
        self.moves.clear();
        resolved
    }

    fn sequence(&mut self, means: &mut Means) -> Option<()> {
        self.traffic.resize(self.traffic.len().max(REGISTER_KEYS + means.slots.count() + 2), Traffic::default());
        for index in 0..self.moves.len() {
            key(self.moves[index].to).into_iter().for_each(|key| self.traffic[key].writer = Some(index as u32));
            self.start_reading(self.moves[index].from);
        }
        for index in (0..self.moves.len()).rev() {
            if key(self.moves[index].to).is_none_or(|key| self.traffic[key].readers == 0) {
                self.schedule(index as u32);
            }
        }
        self.drain(means)?;
        for index in 0..self.moves.len() {
            if !self.moves[index].done {
                self.break_cycle(index, means)?;
                self.drain(means)?;
            }
        }
        while let Some(index) = self.loads.pop() {
            self.perform(index as usize, means)?;
        }
        Some(())
    }

    fn start_reading(&mut self, source: Source) {
        source_key(source).into_iter().for_each(|key| self.traffic[key].readers += 1);
        if let Source::Place(Loc::Reg(reg)) = source {
            self.read[reg.class() as usize] |= bit(reg);
        }
    }

    /// Returns the move that was waiting for this reader alone.
    fn stop_reading(&mut self, source: Source) -> Option<u32> {
        let traffic = &mut self.traffic[source_key(source)?];
        traffic.readers -= 1;
        if traffic.readers != 0 {
            return None;
        }
        if let Source::Place(Loc::Reg(reg)) = source {
            self.read[reg.class() as usize] &= !bit(reg);
        }
        traffic.writer.filter(|&writer| !self.moves[writer as usize].done)
    }

    fn schedule(&mut self, index: u32) {
        let pending = &mut self.moves[index as usize];
        let is_load = matches!(pending.to, Loc::Reg(_)) && !matches!(pending.from, Source::Place(Loc::Reg(_)));
        let holds_nothing_up = source_key(pending.from).is_none_or(|key| self.traffic[key].writer.is_none());
        let is_cycle_scratch = source_key(pending.from) == self.scratch[1].map(|slot| REGISTER_KEYS + slot as usize);
        pending.done = true;
        if is_load && holds_nothing_up && !is_cycle_scratch { &mut self.loads } else { &mut self.ready }.push(index);
    }

    fn drain(&mut self, means: &mut Means) -> Option<()> {
        while let Some(index) = self.ready.pop() {
            self.perform(index as usize, means)?;
        }
        Some(())
    }

    fn perform(&mut self, index: usize, means: &mut Means) -> Option<()> {
        let Move { to, from, ty, .. } = self.moves[index];
        self.emit(to, from, ty, means)?;
        self.retire(index, means).into_iter().for_each(|waiting| self.schedule(waiting));
        Some(())
    }

    fn retire(&mut self, index: usize, means: &mut Means) -> Option<u32> {
        let Move { to, from, .. } = self.moves[index];
        self.moves[index].done = true;
        key(to).into_iter().for_each(|key| self.traffic[key].writer = None);
        if let Loc::Reg(reg) = to {
            means.kept[reg.class() as usize] |= bit(reg);
        }
        self.stop_reading(from)
    }

    fn free_register(&self, class: Class, means: &Means, wanted: u64) -> Option<Reg> {
        let index = class as usize;
        let free = means.analysis.registers.allocatable[index] & !(means.kept[index] | self.read[index]) & wanted;
        (free != 0).then(|| lowest(class, prefer(free, means.paid_for[index])))
    }

    fn scratch_slot(&mut self, which: usize, ty: Type, means: &mut Means) -> Loc {
        numbered(*self.scratch[which].get_or_insert_with(|| means.slots.add(ALWAYS)), ty)
    }

    /// A register of the same class as `to` that one of the last few edits has filled from the slot `from`.
    #[inline]
    fn just_loaded(&self, to: Loc, from: Source, ty: Type) -> Option<Source> {
        let (Loc::Reg(to), Source::Place(slot @ Loc::Slot(_))) = (to, from) else { return None };
        let mut overwritten = RegSet::EMPTY;
        for edit in self.edits.iter().rev().take(LOOK_BACK) {
            let &Edit::Move { to: Loc::Reg(reg), from, ty: carried } = edit else { return None };
            if (from, carried) == (slot, Some(ty)) && reg.class() == to.class() && !overwritten.contains(reg) {
                return Some(Source::Place(Loc::Reg(reg)));
            }
            overwritten.insert(reg);
        }
        None
    }

    fn emit(&mut self, to: Loc, from: Source, ty: Type, means: &mut Means) -> Option<()> {
        if let Some(edit) = direct(to, self.just_loaded(to, from, ty).unwrap_or(from), ty) {
            self.edits.push(edit);
            return Some(());
        }
        let registers = &means.analysis.registers;
        let class = registers.class_of(ty);
        let through = |reg| [direct(Loc::Reg(reg), from, ty), direct(to, Source::Place(Loc::Reg(reg)), ty)];
        if let Some(reg) = self.free_register(class, means, u64::MAX) {
            self.edits.extend(through(reg).into_iter().flatten());
            return Some(());
        }
        let candidates = registers.allocatable[class as usize];
        let borrowed = (candidates != 0).then(|| lowest(class, prefer(candidates, means.paid_for[class as usize])))?;
        // It may carry a value of another class to a fixed operand, so it is saved at the widest that it can hold.
        let widest = means.analysis.widest.into_iter().flatten().filter(|ty| class != Class::Int || ty.bytes() <= 8);
        let bytes = widest.map(Type::bytes).max()?;
        let whole = if bytes > 8 {
            Type::V128
        } else if class == Class::Int {
            Type::I64
        } else {
            Type::F64
        };
        let saved = self.scratch_slot(0, whole, means);
        let restore = Edit::Move { to: Loc::Reg(borrowed), from: saved, ty: Some(whole) };
        if self.edits.pop_if(|last| *last == restore).is_none() {
            self.edits.push(Edit::Move { to: saved, from: Loc::Reg(borrowed), ty: Some(whole) });
        }
        self.edits.extend(through(borrowed).into_iter().flatten().chain([restore]));
        Some(())
    }

    /// The move that overwrites this one's source.
    fn successor(&self, index: usize) -> Option<usize> {
        Some(self.traffic[source_key(self.moves[index].from)?].writer? as usize)
    }

    fn break_cycle(&mut self, first: usize, means: &mut Means) -> Option<()> {
        let Move { from, ty, .. } = self.moves[first];
        let class = means.analysis.registers.class_of(ty);
        let free = self.free_register(class, means, means.paid_for[class as usize]);
        let mut cycle =
            core::iter::successors(Some(first), |&index| self.successor(index).filter(|&next| next != first));
        let in_registers = cycle.all(|index| matches!(self.moves[index].to, Loc::Reg(reg) if reg.class() == class));
        // Integer registers swap in one instruction; others usually take three.
        if means.swaps && in_registers && (class == Class::Int || free.is_none()) {
            let mut index = first;
            while let (Some(next), Loc::Reg(to), Source::Place(Loc::Reg(from))) =
                (self.successor(index), self.moves[index].to, self.moves[index].from)
            {
                self.edits.push(Edit::Swap(to, from));
                self.retire(index, means);
                index = next;
            }
            self.retire(index, means);
            return Some(());
        }
        let aside = free.map_or_else(|| self.scratch_slot(1, ty, means), Loc::Reg);
        self.emit(aside, from, ty, means)?;
        self.moves[first].from = Source::Place(aside);
        self.start_reading(Source::Place(aside));
        self.stop_reading(from).into_iter().for_each(|waiting| self.schedule(waiting));
        Some(())
    }
}
