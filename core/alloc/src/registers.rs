//! What the machines' names stand for. The checker keeps tables of its own, on purpose.
//!
//! Within a class, registers are preferred caller-saved first, and then by rising number.

use regcert_model::{Class, Clobbers, Machine, MachineKind, Reg, RegSet, Type};

use crate::Error;

/// One bit mask of register numbers for each class.
pub(crate) type Masks = [u64; 3];

pub(crate) fn masks(set: RegSet) -> Masks {
    Class::ALL.map(|class| set.mask(class))
}

/// The bit of `reg` in its class's mask.
#[inline]
pub(crate) const fn bit(reg: Reg) -> u64 {
    1 << reg.number()
}

/// The lowest register in a mask that is not empty.
#[inline]
pub(crate) const fn lowest(class: Class, mask: u64) -> Reg {
    Reg::new(class, mask.trailing_zeros() as u8 & 63)
}

/// The registers in a mask, by rising number.
#[inline]
pub(crate) fn members(class: Class, mut mask: u64) -> impl Iterator<Item = Reg> {
    core::iter::from_fn(move || {
        let reg = (mask != 0).then(|| lowest(class, mask))?;
        mask &= mask - 1;
        Some(reg)
    })
}

/// The members of `mask` that are also in `wanted`, or all of them if none is.
#[inline]
pub(crate) const fn prefer(mask: u64, wanted: u64) -> u64 {
    if mask & wanted != 0 { mask & wanted } else { mask }
}

const fn numbers(first: u32, last: u32) -> u64 {
    (u64::MAX >> (63 - last)) & (u64::MAX << first)
}

/// A machine, resolved.
#[derive(Clone, Debug)]
pub(crate) struct Registers {
    /// The registers that any value of the class may use.
    pub allocatable: Masks,
    /// The registers of which at least the low bytes survive a call.
    pub callee_saved: Masks,
    /// The callee-saved registers that lose their high bytes in a call.
    pub partly_saved: Masks,
    /// For each of those, the bytes that survive.
    saved_bytes: [u8; 3 * Reg::PER_CLASS],
    vector_class: Class,
}

impl Default for Registers {
    fn default() -> Self {
        Self::with([0; 3], [0; 3])
    }
}

impl Registers {
    fn with(allocatable: Masks, callee_saved: Masks) -> Self {
        let saved_bytes = [8; 3 * Reg::PER_CLASS];
        Self { allocatable, callee_saved, partly_saved: [0; 3], saved_bytes, vector_class: Class::Float }
    }

    pub fn new(machine: &Machine) -> Result<Self, Error> {
        const X64: Masks = [numbers(0, 3) | numbers(5, 15), numbers(0, 15), 0];
        // The stack pointers, and RISC-V's `gp` and `tp`, are callee-saved too: an operand may be fixed to one.
        const SYSV_SAVED: u64 = numbers(3, 5) | numbers(12, 15);
        const RISCV_SAVED: u64 = numbers(8, 9) | numbers(18, 27);
        let mut registers = match &machine.kind {
            MachineKind::X64SysV => Self::with(X64, [SYSV_SAVED, 0, 0]),
            MachineKind::X64Win64 => Self::with(X64, [SYSV_SAVED | numbers(6, 7), numbers(6, 15), 0]),
            MachineKind::Aarch64 => Self {
                partly_saved: [0, numbers(8, 15), 0],
                ..Self::with(
                    [numbers(0, 17) | numbers(19, 28), numbers(0, 31), 0],
                    [numbers(19, 29) | 1 << 31, numbers(8, 15), 0],
                )
            },
            MachineKind::Riscv64 => Self {
                partly_saved: [0, RISCV_SAVED, 0],
                ..Self::with(
                    [numbers(5, 31), numbers(0, 31), numbers(0, 31)],
                    [RISCV_SAVED | numbers(2, 4), RISCV_SAVED, 0],
                )
            },
            MachineKind::Custom(custom) => {
                if custom.classes.iter().any(|names| names.len() > Reg::PER_CLASS) {
                    return Err(Error::Malformed("a class has more than 64 registers"));
                }
                let all = custom.classes.each_ref().map(|names| (0..names.len()).map(|number| 1 << number).sum());
                let mut registers = Self::with(all, [0; 3]);
                custom.callee_saved.iter().for_each(|&(reg, bytes)| registers.add_callee_saved(reg, bytes));
                registers
            }
            _ => return Err(Error::UnknownMachine),
        };
        if registers.allocatable[Class::Vector as usize] != 0 {
            registers.vector_class = Class::Vector;
        }
        for class in Class::ALL {
            registers.allocatable[class as usize] &= !machine.reserved.mask(class);
        }
        Ok(registers)
    }

    fn add_callee_saved(&mut self, reg: Reg, bytes: u8) {
        let class = reg.class() as usize;
        self.callee_saved[class] |= bit(reg);
        if bytes < if reg.class() == Class::Int { 8 } else { 16 } {
            self.partly_saved[class] |= bit(reg);
            self.saved_bytes[reg.index()] = bytes;
        }
    }

    #[inline]
    pub fn class_of(&self, ty: Type) -> Class {
        match ty {
            Type::V128 => self.vector_class,
            _ if ty.is_int() => Class::Int,
            _ => Class::Float,
        }
    }

    #[inline]
    pub fn caller_saved(&self, class: Class) -> u64 {
        self.allocatable[class as usize] & !self.callee_saved[class as usize]
    }

    /// The registers that `clobbers` destroys whole.
    pub fn destroyed(&self, clobbers: &Clobbers) -> Masks {
        let by_call = |class: Class| if clobbers.caller_saved { !self.callee_saved[class as usize] } else { 0 };
        Class::ALL.map(|class| clobbers.regs.mask(class) | by_call(class))
    }

    /// The callee-saved registers in which a value of this type does not survive a call.
    #[inline]
    pub fn too_narrow_for(&self, ty: Type) -> u64 {
        let class = self.class_of(ty);
        let partly_saved = members(class, self.partly_saved[class as usize]);
        partly_saved.filter(|reg| u32::from(self.saved_bytes[reg.index()]) < ty.bytes()).map(bit).sum()
    }
}

/// Reserves registers until each class of `machine` has at most `count` to allocate.
///
/// The budget keeps the machine's proportion of callee-saved registers, rounded down, and of each kind the most
/// preferred. Operands may still be fixed to the others.
pub fn limit_registers(machine: &mut Machine, count: usize) {
    let Ok(registers) = Registers::new(machine) else { return };
    for class in Class::ALL {
        let caller_saved = registers.caller_saved(class);
        let callee_saved = registers.allocatable[class as usize] & !caller_saved;
        let total = (caller_saved | callee_saved).count_ones() as usize;
        if total > count {
            let kept = count * callee_saved.count_ones() as usize / total;
            let dropped =
                members(class, callee_saved).skip(kept).chain(members(class, caller_saved).skip(count - kept));
            dropped.for_each(|reg| machine.reserved.insert(reg));
        }
    }
}

/// The registers of `machine` that any value of their class may use.
pub fn allocatable_registers(machine: &Machine) -> Result<RegSet, Error> {
    Ok(RegSet::from_masks(Registers::new(machine)?.allocatable))
}
