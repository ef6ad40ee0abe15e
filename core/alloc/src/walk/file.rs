//! The register file at one point of the walk: which value each register holds, and the reverse.

use alloc::vec::Vec;

use regcert_model::{Class, Reg, Span, Type, Value};

use crate::analysis::Analysis;
use crate::liveness::NextRead;
use crate::plan::Plan;
use crate::registers::{Masks, bit, members};

/// A value, as the walk sees it now.
#[derive(Clone, Copy)]
pub(super) struct Tenant {
    /// The registers of its class that hold it.
    pub regs: u64,
    pub next: NextRead,
    pub leader: Value,
    /// Equals the file's stamp if the value is live into the block last stamped.
    pub stamp: u32,
    /// Then: its place among all live-in values, or after those, among all parameters.
    pub entry_index: u32,
    /// The summed frequency of the stores that it has needed.
    pub store_freq: f32,
    pub class: Class,
    pub ty: Type,
    /// In a register, and not in its slot.
    pub dirty: bool,
    pub constant: bool,
}

impl Tenant {
    /// Notes a definition that no store can follow directly.
    #[inline]
    pub fn forbid_early_store(&mut self) {
        self.store_freq = f32::NEG_INFINITY;
    }
}

/// One register's contents at the end of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Held {
    pub value: Value,
    pub reg: Reg,
    pub dirty: bool,
}

pub(super) struct RegisterFile {
    pub occupied: Masks,
    pub stamp: u32,
    tenants: Vec<Tenant>,
    /// By register, where it is occupied.
    holders: [Value; 256],
}

impl Default for RegisterFile {
    fn default() -> Self {
        Self { occupied: [0; 3], stamp: 0, tenants: Vec::new(), holders: [Value(0); 256] }
    }
}

impl RegisterFile {
    pub fn reset(&mut self, analysis: &Analysis, plan: &Plan) {
        (self.occupied, self.stamp) = ([0; 3], 0);
        self.tenants.clear();
        self.tenants.extend(analysis.facts.iter().zip(&plan.bundles.leader).map(|(facts, &leader)| Tenant {
            regs: 0,
            next: NextRead::NEVER,
            leader,
            stamp: 0,
            entry_index: 0,
            store_freq: 0.0,
            class: facts.class,
            ty: facts.ty,
            dirty: false,
            constant: facts.constant,
        }));
    }

    #[inline]
    pub fn peek(&self, value: Value) -> &Tenant {
        &self.tenants[value.index()]
    }

    #[inline]
    pub fn tenant(&mut self, value: Value) -> &mut Tenant {
        &mut self.tenants[value.index()]
    }

    /// Whether `value` is live into the block last stamped, as a parameter or not.
    #[inline]
    pub fn is_stamped(&self, value: Value) -> bool {
        self.peek(value).stamp == self.stamp
    }

    /// The value in a register that is occupied.
    #[inline]
    pub fn holder(&self, reg: Reg) -> Value {
        self.holders[reg.index()]
    }

    #[inline]
    pub fn is_free(&self, reg: Reg) -> bool {
        self.occupied[reg.class() as usize] & bit(reg) == 0
    }

    #[inline]
    pub fn occupy(&mut self, reg: Reg, value: Value) {
        debug_assert!(self.is_free(reg) && self.peek(value).class == reg.class());
        self.occupied[reg.class() as usize] |= bit(reg);
        self.holders[reg.index()] = value;
        self.tenant(value).regs |= bit(reg);
    }

    #[inline]
    pub fn release(&mut self, reg: Reg) {
        debug_assert!(!self.is_free(reg));
        self.occupied[reg.class() as usize] &= !bit(reg);
        self.tenant(self.holder(reg)).regs &= !bit(reg);
    }

    /// Frees every register that holds `value`.
    #[inline]
    pub fn kill(&mut self, value: Value) {
        let tenant = &mut self.tenants[value.index()];
        self.occupied[tenant.class as usize] &= !core::mem::take(&mut tenant.regs);
    }

    /// Visits the occupied registers. The visitor may release them.
    #[inline]
    pub fn each(&mut self, mut visit: impl FnMut(&mut Self, Reg, Value)) {
        for class in Class::ALL {
            for reg in members(class, self.occupied[class as usize]) {
                visit(self, reg, self.holder(reg));
            }
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.each(|file, _, value| file.tenant(value).regs = 0);
        self.occupied = [0; 3];
    }

    /// Appends the contents to `held`, in the order of the registers.
    #[inline]
    pub fn snapshot(&mut self, held: &mut Vec<Held>) -> Span {
        let (start, tenants) = (held.len(), &self.tenants[..]);
        for class in Class::ALL {
            for reg in members(class, self.occupied[class as usize]) {
                let value = self.holder(reg);
                held.push(Held { value, reg, dirty: tenants[value.index()].dirty });
            }
        }
        Span::new(start, held.len())
    }

    #[inline]
    pub fn restore(&mut self, held: &[Held]) {
        self.clear();
        let tenants = &mut self.tenants[..];
        for &Held { value, reg, dirty } in held {
            let tenant = &mut tenants[value.index()];
            (tenant.regs, tenant.dirty) = (tenant.regs | bit(reg), dirty);
            self.occupied[tenant.class as usize] |= bit(reg);
            self.holders[reg.index()] = value;
        }
    }
}
