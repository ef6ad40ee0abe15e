//! Where the caller's frame and registers are, before each instruction of a function.
//!
//! Link 2 has shown that only the prologue and the epilogue push and pop, that only a function with a frame pointer
//! moves `rsp` in any other way, and that a register which is not saved keeps the caller's value. So a few instructions
//! tell the whole story. Offsets count from the first stack argument, which is DWARF's canonical frame address.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use regcert_model::x64::Anchor;

use crate::certify::expected::{ExpectedCode, Transfer};
use crate::certify::fault::{Checked, ensure, reject};

/// DWARF's numbers go up to that of `xmm15`.
pub(super) const COLUMNS: usize = 33;
pub(super) const RETURN_ADDRESS: usize = 16;

/// DWARF's number for a general or an SSE register.
pub(super) fn column(register: Register) -> usize {
    match register.number() {
        number if register.is_xmm() => 17 + number,
        low @ 0..8 => [0, 2, 1, 3, 7, 6, 4, 5][low],
        high => high,
    }
}

/// What is true on every path to one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct State {
    /// Where each of these points, if that is known.
    pub rsp: Option<i64>,
    pub rbp: Option<i64>,
    /// It marks the end of a probe loop, and is followed only through that loop.
    pub r11: Option<i64>,
    /// By column: the registers that may no longer hold the caller's value.
    pub changed: u64,
    /// By column: those whose slot holds it. A slot that has been popped lies in the red zone, and still does.
    pub saved: u64,
}

impl State {
    /// The return address counts as a register that is always saved.
    const ENTRY: Self =
        Self { rsp: Some(-8), rbp: None, r11: None, changed: 1 << RETURN_ADDRESS, saved: 1 << RETURN_ADDRESS };

    fn meet(self, other: Self) -> Self {
        let both = |one: Option<i64>, another| one.filter(|_| one == another);
        Self {
            rsp: both(self.rsp, other.rsp),
            rbp: both(self.rbp, other.rbp),
            r11: both(self.r11, other.r11),
            changed: self.changed | other.changed,
            saved: self.saved & other.saved,
        }
    }

    /// Where `register` points, if that is known.
    pub fn offset(&self, register: Register) -> Option<i64> {
        match register {
            Register::RSP => self.rsp,
            Register::RBP => self.rbp,
            Register::R11 => self.r11,
            _ => None,
        }
    }

    /// Where the memory operand of `instruction` lies, if that is known.
    fn address(&self, instruction: &Instruction) -> Option<i64> {
        let base = self.offset(instruction.memory_base()).filter(|_| instruction.memory_index() == Register::None)?;
        Some(base + instruction.memory_displacement64() as i64)
    }
}

/// The frames of one function. The buffers are kept for the next.
#[derive(Default)]
pub(super) struct Frames {
    /// The state from each of these positions among the decoded instructions on; none where control never comes.
    pub changes: Vec<(usize, Option<State>)>,
    /// By column: the one place where the register is ever saved.
    pub slots: Vec<Option<i64>>,
    /// By block: its state on entry.
    entries: Vec<Option<State>>,
    /// By block: the position of its first instruction. Padding counts to the block before, which runs into it.
    firsts: Vec<usize>,
    pending: Vec<usize>,
}

impl Frames {
    /// Follows `decoded`, which is `expected` with padding. Its blocks start at the addresses `starts`.
    pub fn follow(&mut self, expected: &ExpectedCode, decoded: &[Instruction], starts: &[u64]) -> Checked<&Self> {
        self.firsts.clear();
        let mut position = 0;
        for &start in starts {
            position += decoded[position..].iter().take_while(|instruction| instruction.ip() < start).count();
            self.firsts.push(position);
        }
        self.firsts.push(decoded.len());
        self.slots.clear();
        self.slots.resize(COLUMNS, None);
        self.slots[RETURN_ADDRESS] = Some(-8);
        for &(register, offset) in &expected.vector_saves {
            self.slots[17 + usize::from(register.number())] = Some(offset.into());
        }
        self.solve(expected, decoded)?;

        self.changes.clear();
        self.changes.push((0, Some(State::ENTRY)));
        for block in 0..starts.len() {
            let (mut state, range) = (self.entries[block], self.firsts[block]..self.firsts[block + 1]);
            if self.changes.last().is_none_or(|last| last.1 != state) {
                self.changes.push((range.start, state));
            }
            for (next, instruction) in (range.start + 1..).zip(&decoded[range]) {
                let Some(current) = &mut state else { break };
                if ends_flow(instruction) && next < self.firsts[block + 1] {
                    state = None;
                } else if !self.step(current, instruction, expected.frame_pointer)? {
                    continue;
                }
                self.changes.push((next, state));
            }
        }
        Ok(self)
    }

    /// Finds the state on entry to each block. A state only ever loses facts, so this ends.
    fn solve(&mut self, expected: &ExpectedCode, decoded: &[Instruction]) -> Checked {
        self.entries.clear();
        self.entries.resize(expected.block_ends.len(), None);
        self.pending.clear();
        self.flow_into(0, State::ENTRY);
        while let Some(block) = self.pending.pop() {
            let Some(mut state) = self.entries[block] else { continue };
            let (instructions, mut runs_on) = (&decoded[self.firsts[block]..self.firsts[block + 1]], true);
            let first = block.checked_sub(1).map_or(0, |previous| expected.block_ends[previous] as usize);
            let shapes = &expected.code[first..expected.block_ends[block] as usize];
            for (index, (instruction, shape)) in instructions.iter().zip(shapes).enumerate() {
                if let Anchor::Label(target) = shape.anchor {
                    self.flow_into(target as usize, state);
                    // A probe loop ends when `rsp` has come down to `r11`.
                    if state.r11.is_some() && leaves_when_equal(&instructions[..=index]) {
                        state.rsp = state.r11;
                    }
                } else if instruction.mnemonic() == Mnemonic::Jmp
                    && let Ok(found) = expected.transfers.binary_search_by_key(&(first + index), |transfer| transfer.0)
                    && let Transfer::Computed(targets) = &expected.transfers[found].1
                {
                    targets.iter().for_each(|&target| self.flow_into(target as usize, state));
                }
                if instruction.mnemonic() == Mnemonic::Call
                    && let Ok(found) = expected.transfers.binary_search_by_key(&(first + index), |transfer| transfer.0)
                    && let Transfer::Invoke { pad, .. } = expected.transfers[found].1
                {
                    self.flow_into(pad as usize, state);
                }
                self.step(&mut state, instruction, expected.frame_pointer)?;
                runs_on &= !ends_flow(instruction);
            }
            if runs_on {
                self.flow_into(block + 1, state);
            }
        }
        Ok(())
    }

    fn flow_into(&mut self, block: usize, state: State) {
        let Some(entry) = self.entries.get_mut(block) else { return };
        let met = Some(entry.map_or(state, |known| known.meet(state)));
        if std::mem::replace(entry, met) != met {
            self.pending.push(block);
        }
    }

    /// Moves `state` past `instruction`, and says whether it may have changed.
    #[inline(always)]
    fn step(&mut self, state: &mut State, instruction: &Instruction, has_frame_pointer: bool) -> Checked<bool> {
        let registers = [instruction.op0_register(), instruction.op1_register()];
        let matters =
            matches!(instruction.mnemonic(), Mnemonic::Push | Mnemonic::Pop | Mnemonic::Movaps | Mnemonic::Lea)
                || registers
                    .iter()
                    .any(|it| matches!(it, Register::RSP | Register::ESP | Register::SP | Register::SPL))
                || state.r11.is_some();
        if !matters {
            return Ok(false);
        }
        let before = *state;
        self.change(state, instruction, has_frame_pointer)?;
        Ok(*state != before)
    }

    fn change(&mut self, state: &mut State, instruction: &Instruction, has_frame_pointer: bool) -> Checked {
        use Register::{R11, RBP, RSP};
        let (first, second, before) = (instruction.op0_register(), instruction.op1_register(), *state);
        let amount = || instruction.try_immediate(1).ok().map(|amount| amount as i64);
        let is_at_slot =
            |register| before.address(instruction).is_some_and(|at| self.slots[column(register)] == Some(at));
        state.r11 = None;
        match (instruction.mnemonic(), first, second) {
            (Mnemonic::Push, ..) => {
                let Some(slot) = before.rsp.map(|rsp| rsp - 8).filter(|_| first.is_gpr64()) else {
                    reject!("unwind", "no unwind table can follow this `push`")
                };
                let is_usual = *self.slots[column(first)].get_or_insert(slot) == slot;
                ensure!(is_usual, "unwind", "{first:?} is saved in two places");
                state.rsp = Some(slot);
                state.saved |= 1 << column(first);
                state.changed |= 1 << column(first);
            }
            (Mnemonic::Pop, ..) => {
                state.rsp = before.rsp.map(|rsp| rsp + 8);
                state.rbp = before.rbp.filter(|_| first != RBP);
                if first.is_gpr64() && before.rsp.is_some() && before.rsp == self.slots[column(first)] {
                    state.changed &= !(1 << column(first));
                }
            }
            (Mnemonic::Movaps, Register::None, _) if is_at_slot(second) => {
                state.saved |= 1 << column(second);
                state.changed |= 1 << column(second);
            }
            (Mnemonic::Movaps, _, Register::None) if is_at_slot(first) => state.changed &= !(1 << column(first)),
            (Mnemonic::Mov, RBP, RSP) if has_frame_pointer => state.rbp = before.rsp,
            (Mnemonic::Lea, RSP, _) => state.rsp = before.address(instruction),
            (Mnemonic::Lea, R11, _) => state.r11 = before.address(instruction),
            (Mnemonic::Add, RSP, _) => state.rsp = before.rsp.zip(amount()).map(|(rsp, amount)| rsp + amount),
            (Mnemonic::Sub, RSP, _) => {
                (state.rsp, state.r11) = (before.rsp.zip(amount()).map(|(rsp, amount)| rsp - amount), before.r11);
            }
            // These write no register.
            (Mnemonic::Cmp | Mnemonic::Jne | Mnemonic::Nop, ..) => state.r11 = before.r11,
            (Mnemonic::Or, ..) if instruction.op0_kind() == OpKind::Memory => state.r11 = before.r11,
            (Mnemonic::Mov, _, RSP) if first != RSP => {}
            _ if [first, second].iter().any(|register| register.full_register() == RSP) => state.rsp = None,
            _ => {}
        }
        Ok(())
    }
}

fn ends_flow(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Jmp | Mnemonic::Ret | Mnemonic::Ud2)
}

/// Whether `instructions` end with `cmp rsp, r11` and `jne`.
fn leaves_when_equal(instructions: &[Instruction]) -> bool {
    matches!(instructions, [.., compare, jump] if jump.mnemonic() == Mnemonic::Jne
        && compare.mnemonic() == Mnemonic::Cmp
        && [compare.op0_register(), compare.op1_register()] == [Register::RSP, Register::R11])
}
