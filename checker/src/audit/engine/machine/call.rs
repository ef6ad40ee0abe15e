//! Calls and returns: where the convention is assumed of others, and demanded of the function itself.

use std::ops::Range;
use std::sync::Arc;

use iced_x86::{Instruction, OpKind};

use super::Machine;
use super::memory::Access;
use crate::audit::abi::{Abi, Location, Locations};
use crate::audit::engine::bases::Base;
use crate::audit::engine::fault::{Hazard, Problem, Reason};
use crate::audit::engine::graph::{Callee, Indirect};
use crate::audit::engine::state::{State, mode};
use crate::audit::engine::value::{Nibble, Value};

/// What a function does to its caller, in terms of the state at the call.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The state after it has returned; `None` if it never does.
    pub exit: Option<State>,
    /// The bytes that it may write above its return address, counted from that address, and whether it is
    /// certain to on some path.
    pub writes: Vec<(Range<i32>, bool)>,
    /// Whether it calls other code before setting the direction flag and the MMX state itself.
    pub passes_modes_on: bool,
    /// Set if it may go wrong with the stack alignment that it was summarized for: to whether it certainly does.
    pub misaligned: Option<bool>,
}

impl Summary {
    /// Whether the function returns, if at all, as `abi` demands.
    pub fn keeps(&self, abi: Abi) -> bool {
        self.exit.as_ref().is_none_or(|exit| {
            abi.preserved().without(exit.intact()) == Locations::default()
                && exit.stack_pointer() == (Base::ENTRY, 8)
                && (exit.modes.direction | exit.modes.mmx) & mode::ON == 0
        })
    }
}

/// What a call to a function of the same file does.
pub enum Effect {
    Standard(Abi),
    Summarized {
        summary: Arc<Summary>,
        home_space: i32,
        /// Whether some path is known on which it breaks the convention. If not, what it seems to change is only in doubt.
        is_certain: bool,
    },
    /// It may break the convention in ways that could not be followed.
    Unknown,
}

/// Tells what the functions behind [`Callee::Local`] do.
pub trait Callees {
    /// `residue` is the callee's entry `rsp` modulo 16, when known.
    fn effect(&self, function: u32, residue: Option<u8>) -> Effect;
}

/// For code that has no [`Callee::Local`].
impl Callees for () {
    fn effect(&self, _: u32, _: Option<u8>) -> Effect {
        Effect::Unknown
    }
}

/// Beyond this many separate ranges, a summary has one that covers them all.
const MAX_WRITTEN_RANGES: usize = 64;

impl Machine {
    /// Tells whether the callee may return.
    pub(super) fn call(&mut self, instruction: &Instruction, callee: Callee, callees: &dyn Callees) -> bool {
        if callee == Callee::Next {
            self.push(self.relative(instruction.next_ip()).map_or(Value::Data, Value::Address), 8);
            return true;
        }
        // A call into the middle of unrolled code reaches no function that is audited.
        if instruction.op0_kind() != OpKind::NearBranch64 && matches!(self.read(instruction, 0), Value::Indexed(_)) {
            self.doubt(Problem::Unfollowed(Reason::ComputedJump));
            return false;
        }
        self.expose(i64::MIN..0, Hazard::BelowCall);
        self.run_callee(callee, callees, false)
    }

    /// Applies a callee, with `rsp` just above its return address.
    fn run_callee(&mut self, callee: Callee, callees: &dyn Callees, is_tail: bool) -> bool {
        if !self.settings.lean {
            for slot in &mut self.state.slots {
                if let Value::Stack { stale, .. } = &mut slot.value {
                    *stale = true;
                }
            }
        }
        let effect = match callee {
            Callee::Standard(abi) => Effect::Standard(abi),
            Callee::Local(function) => {
                let residue = self.bases.residue(self.state.get(Location::RSP).plus(-8));
                callees.effect(function, residue.map(Nibble::get))
            }
            Callee::Hook(changed) => {
                self.state.clobber(Locations(changed.into()));
                return true;
            }
            Callee::Next => return true,
        };
        match effect {
            Effect::Standard(abi) => {
                self.run_standard(abi, is_tail);
                true
            }
            Effect::Summarized { summary, home_space, is_certain } => {
                self.give_home_space(home_space, is_tail);
                self.run_summary(&summary, is_certain)
            }
            Effect::Unknown => {
                self.doubt(Problem::Unfollowed(Reason::Helper));
                false
            }
        }
    }

    fn run_standard(&mut self, abi: Abi, is_tail: bool) {
        let residue = self.bases.residue(self.state.get(Location::RSP));
        if residue != Nibble::of(0) {
            self.fault(Problem::Misaligned(residue), residue.is_some());
        }
        self.check_modes();
        self.give_home_space(abi.home_space(), is_tail);
        let mut volatile = Locations::GENERAL.with(Locations::LANES).without(abi.preserved());
        volatile.remove(Location::RSP);
        self.state.clobber(volatile);
        self.state.modes.upper_halves = mode::OFF;
    }

    fn give_home_space(&mut self, size: i32, is_tail: bool) {
        if size == 0 {
            return;
        }
        let stack_pointer = self.state.stack_pointer();
        let (least, greatest) = self.bases.distance(stack_pointer, (Base::ENTRY, 0));
        if is_tail && self.settings.abi.home_space() < size {
            self.fault(Problem::HomeSpace, true);
        } else if !is_tail && greatest > (-size).into() {
            self.fault(Problem::HomeSpace, least > (-size).into());
        }
        self.note_write(stack_pointer, size, stack_pointer.0 == Base::ENTRY);
        self.expose(0..size.into(), Hazard::HomeSpace);
    }

    /// Gives the bytes in `range`, counted from `rsp`, to a callee.
    fn expose(&mut self, range: Range<i64>, hazard: Hazard) {
        let stack_pointer = self.state.stack_pointer();
        let mut slots = std::mem::take(&mut self.state.slots);
        slots.retain_mut(|slot| {
            let (least, greatest) = self.bases.distance(slot.place(), stack_pointer);
            let size = i64::from(slot.size);
            if least >= range.end || greatest + size <= range.start {
                return true;
            }
            let certain = greatest < range.end && least + size > range.start;
            let kept = self.is_precious(slot.value) || matches!(slot.value, Value::Exposed(_));
            slot.value = if certain { Value::Exposed(hazard) } else { Value::Lost };
            (kept || !certain) && !self.settings.lean
        });
        self.state.slots = slots;
    }

    fn run_summary(&mut self, summary: &Summary, is_certain: bool) -> bool {
        let entry = self.state.get(Location::RSP).plus(-8);
        if let Some(certain) = summary.misaligned {
            let residue = self.bases.residue(self.state.get(Location::RSP));
            self.fault(Problem::Misaligned(residue), certain && residue.is_some());
        }
        if summary.passes_modes_on {
            self.check_modes();
        }
        for (range, is_certain) in &summary.writes {
            let (address, size) = (entry.plus(range.start.into()), range.end.saturating_sub(range.start));
            match address.anchor() {
                Some(place) if !is_certain => self.cast_doubt(place, size, true),
                _ => self.store(Access { address, size, direct: true }, Value::Data),
            }
        }
        let Some(exit) = &summary.exit else { return false };
        let before = self.state.clone();
        let translate = |value| match value {
            Value::Entry { location: Location::RETURN_ADDRESS, .. } => Value::Data,
            Value::Entry { location, offset } => before.get(location).plus(offset.into()),
            Value::Stack { base: Base::ENTRY, offset, .. } => entry.plus(offset.into()),
            Value::Below { .. } | Value::Near { .. } | Value::Stack { .. } => Value::ANYWHERE,
            Value::Derived { location, change } => {
                self.changed(before.get(location), Value::Data, change).unwrap_or(Value::NUMBER)
            }
            Value::Target(_) | Value::AnyTarget => Value::NUMBER,
            Value::Flags(_) => Value::Data,
            _ => value,
        };
        let locations = Locations::GENERAL.with(Locations::LANES).with(Locations::CONTROL_WORDS);
        let after: Vec<_> = locations.iter().map(|location| (location, translate(exit.get(location)))).collect();
        exit.escaped.iter().for_each(|location| self.escape(before.get(location)));
        for (location, value) in after {
            let is_in_doubt =
                !is_certain && self.preserved.contains(location) && exit.get(location) != Value::entry(location);
            self.set(location, if is_in_doubt { Value::Lost } else { value });
        }
        let inherit =
            |left: u8, found: u8| if left & mode::INHERITED == 0 { left } else { left ^ mode::INHERITED | found };
        self.state.modes = exit.modes.combine(before.modes, inherit);
        true
    }

    /// The unwinder enters a landing pad with the callee-saved registers and the frame as they were at the call.
    pub(super) fn catch(&mut self, popped: i32) {
        let mut volatile = Locations::GENERAL.with(Locations::LANES).without(self.preserved);
        volatile.remove(Location::RSP);
        self.state.clobber(volatile);
        self.set_stack_pointer(self.state.get(Location::RSP).plus(popped.into()));
    }

    pub(super) fn return_to_caller(&mut self, instruction: &Instruction) {
        if self.pop_return_address(instruction.stack_pointer_increment() - 8) {
            self.exit();
        }
    }

    pub(super) fn tail_call(&mut self, callee: Callee, callees: &dyn Callees) {
        let faults = self.faults.len();
        if !self.pop_return_address(0) {
            return;
        }
        // With the stack unbalanced, the callee's alignment is beside the point.
        if self.faults.len() > faults || self.run_callee(callee, callees, true) {
            self.exit();
        }
    }

    pub(super) fn leave_indirectly(&mut self, indirect: &Indirect, callees: &dyn Callees) {
        if let Some(reason) = indirect.doubt {
            return self.doubt(Problem::Unfollowed(reason));
        }
        let Some(callee) = indirect.leaves else { return };
        let faults = self.faults.len();
        self.aside(|machine| machine.tail_call(callee, callees));
        // Nothing says that the target is a function: it may be code that finishes the job.
        let unfinished = self.faults[faults..].iter().any(|fault| matches!(fault.problem, Problem::Unbalanced(_)));
        self.faults[faults..].iter_mut().for_each(|fault| fault.certain = false);
        if unfinished {
            self.faults.truncate(faults);
            self.doubt(Problem::Unfollowed(Reason::JumpWithFrame));
        }
    }

    /// Pops the return address and `extra` bytes. Tells whether control may be going back to the caller.
    fn pop_return_address(&mut self, extra: i32) -> bool {
        let stack_pointer = self.state.stack_pointer();
        let address = self.pop(8);
        if matches!(address, Value::Address(_) | Value::Target(_) | Value::AnyTarget | Value::Indexed(_))
            && stack_pointer != (Base::ENTRY, 0)
        {
            self.doubt(Problem::Unfollowed(Reason::ComputedJump));
            return false;
        }
        let (least, greatest) = self.bases.distance(stack_pointer, (Base::ENTRY, -extra));
        let may_pop_more = self.settings.summarize.is_some() && address == Value::RETURN_ADDRESS;
        if (least, greatest) != (0, 0) && !(may_pop_more && least == greatest) {
            let exact = i32::try_from(least).ok().filter(|_| least == greatest);
            self.fault(Problem::Unbalanced(exact), least > 0 || greatest < 0);
        } else if address != Value::RETURN_ADDRESS {
            self.fault(Problem::ReturnAddress, self.is_certainly_not(address, Location::RETURN_ADDRESS));
        }
        self.set_stack_pointer(self.state.get(Location::RSP).plus(extra.into()));
        true
    }

    fn exit(&mut self) {
        let summarizing = self.settings.summarize.is_some();
        match &mut self.summary.exit {
            Some(exit) if summarizing => {
                exit.absorb(&self.state, &self.bases, false);
                if exit.stack_pointer() != self.state.stack_pointer() {
                    self.doubt(Problem::Unbalanced(None));
                }
            }
            Some(_) => {}
            None if summarizing => self.summary.exit = Some(self.state.clone()),
            None => self.summary.exit = Some(State::default()),
        }
        if !summarizing {
            self.check_registers();
            self.check_modes();
        }
    }

    fn check_registers(&mut self) {
        let changed = self.preserved.with(Locations::CONTROL_WORDS).without(self.state.intact());
        for location in changed.iter() {
            let value = self.state.get(location);
            if location.is_control_word() {
                self.fault(Problem::ControlWord(location), true);
                continue;
            }
            if let Value::Exposed(hazard) = value {
                self.fault(Problem::Exposed(location, hazard), true);
            }
            self.fault(Problem::Clobbered(location, value), self.is_certainly_not(value, location));
        }
        if self.state.modes.upper_halves & mode::ON != 0 {
            self.fault(Problem::UpperHalves, true);
        }
    }

    fn is_certainly_not(&self, value: Value, location: Location) -> bool {
        let may_have_come_back =
            matches!(value, Value::Loaded | Value::Element(..)) && self.state.escaped.contains(location);
        value != Value::Lost && !may_have_come_back
    }

    /// Both conventions want the direction flag clear and the x87 stack usable at each call and return.
    fn check_modes(&mut self) {
        let modes = self.state.modes;
        for (state, problem) in [(modes.direction, Problem::Direction), (modes.mmx, Problem::Mmx)] {
            self.summary.passes_modes_on |= state & mode::INHERITED != 0;
            if state & mode::ON != 0 {
                self.fault(problem, state == mode::ON);
            }
        }
    }

    /// Records a write that may reach the caller's frame.
    #[inline]
    pub(super) fn note_write(&mut self, place: (Base, i32), size: i32, mut is_certain: bool) {
        let (least, greatest) = self.bases.distance(place, (Base::ENTRY, 0));
        let end = greatest + i64::from(size);
        if end <= 8 || place.0 == Base::FOREIGN {
            return;
        }
        let clamp = |bound: i64| bound.clamp(8, i32::MAX.into()) as i32;
        let mut written = clamp(least)..clamp(end);
        let is_crowded = self.summary.writes.len() >= MAX_WRITTEN_RANGES;
        is_certain &= !is_crowded;
        self.summary.writes.retain(|(other, as_certain)| {
            let merges =
                is_crowded || (*as_certain == is_certain && other.start <= written.end && written.start <= other.end);
            if merges {
                written = written.start.min(other.start)..written.end.max(other.end);
            }
            !merges
        });
        self.summary.writes.push((written, is_certain));
    }

    /// Records an access that faults unless its address is a multiple of 16.
    pub(super) fn note_aligned_access(&mut self, access: Access) {
        if let (Some(_), Some((base, offset))) = (self.settings.summarize, access.address.anchor()) {
            let address =
                if let Value::Near { .. } = access.address { Value::stack(base, offset) } else { access.address };
            let residue = self.bases.residue(address);
            if residue != Nibble::of(0) {
                self.summary.misaligned = self.summary.misaligned.max(Some(residue.is_some()));
            }
        }
    }
}
