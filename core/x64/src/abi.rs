//! The compiler's tables for the two calling conventions. The checker has its own.

use regcert_model::x64::reg::{self, R8, R9, RAX, RCX, RDI, RDX, RSI};
use regcert_model::x64::{Abi, Param};
use regcert_model::{MachineKind, Reg, RegSet, Type};

/// The bytes at the start of the stack arguments that a Win64 callee may use as it likes.
const HOME_SPACE: u32 = 32;

pub(crate) fn machine(abi: Abi) -> MachineKind {
    if abi == Abi::Win64 { MachineKind::X64Win64 } else { MachineKind::X64SysV }
}

/// The registers that survive a call, `rsp` among them, as a mask of [`reg::bit`].
pub(crate) fn preserved(abi: Abi) -> u32 {
    // rbx, rsp, rbp and r12 to r15; Win64 adds rsi, rdi and xmm6 to xmm15.
    if abi == Abi::Win64 { 0xffc0_f0f8 } else { 0xf038 }
}

pub(crate) fn destroyed(abi: Abi) -> RegSet {
    let mask = u64::from(!preserved(abi));
    RegSet::from_masks([mask & 0xffff, mask >> 16, 0])
}

pub(crate) fn integer_arguments(abi: Abi) -> &'static [Reg] {
    if abi == Abi::Win64 { &[RCX, RDX, R8, R9] } else { &[RDI, RSI, RDX, RCX, R8, R9] }
}

/// Where an argument goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Reg(Reg),
    /// This many bytes into the stack arguments.
    Stack(u32),
}

/// Hands out the places of one signature's arguments, in order.
pub(crate) struct Arguments {
    abi: Abi,
    /// The integer registers taken; under Win64, the positions.
    pub integers: usize,
    /// The SSE registers taken under System V.
    pub floats: u8,
    /// The stack bytes taken.
    pub stack: u32,
}

impl Arguments {
    pub fn new(abi: Abi) -> Self {
        Self { abi, integers: 0, floats: 0, stack: if abi == Abi::Win64 { HOME_SPACE } else { 0 } }
    }

    /// The place of the next argument, and for a [`Param::Pair`] that of its high half.
    pub fn next(&mut self, param: Param) -> (Place, Option<Place>) {
        let registers = integer_arguments(self.abi);
        match param {
            Param::Value(ty) => (self.value(ty), None),
            Param::Memory { size, align } => (Place::Stack(self.take_stack(size, align)), None),
            _ if self.integers + 2 <= registers.len() => (self.value(Type::I64), Some(self.value(Type::I64))),
            _ => {
                let offset = self.take_stack(16, 16);
                (Place::Stack(offset), Some(Place::Stack(offset.saturating_add(8))))
            }
        }
    }

    fn value(&mut self, ty: Type) -> Place {
        let register = if ty.is_int() || self.abi == Abi::Win64 {
            let position = self.integers;
            let register = integer_arguments(self.abi).get(position);
            self.integers += usize::from(register.is_some());
            register.map(|&register| if ty.is_int() { register } else { reg::xmm(position as u8) })
        } else if self.floats < 8 {
            self.floats += 1;
            Some(reg::xmm(self.floats - 1))
        } else {
            None
        };
        register.map_or_else(|| Place::Stack(self.take_stack(ty.bytes(), ty.bytes())), Place::Reg)
    }

    /// Saturates, so that an absurd size ends as a frame that is too large.
    fn take_stack(&mut self, size: u32, align: u32) -> u32 {
        let round = |bytes: u32, to| bytes.checked_next_multiple_of(to).unwrap_or(u32::MAX);
        let offset = round(self.stack, align.max(8));
        self.stack = offset.saturating_add(round(size, 8));
        offset
    }
}

/// Hands out the registers of one signature's results, in order.
#[derive(Default)]
pub(crate) struct Results {
    integers: usize,
    floats: u8,
}

impl Results {
    /// The register of the next result, if one is left.
    pub fn next(&mut self, ty: Type) -> Option<Reg> {
        if ty.is_int() {
            self.integers += 1;
            [RAX, RDX, RCX].get(self.integers - 1).copied()
        } else {
            self.floats = self.floats.saturating_add(1);
            (self.floats <= 4).then(|| reg::xmm(self.floats - 1))
        }
    }
}
