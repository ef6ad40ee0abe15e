//! What every allocator knows of a function before it decides anything.

use alloc::vec::Vec;

use regcert_model::{Area, Class, Constraint, Inst, InstKind, Problem, Slot, Type};

use crate::code::{ENTRY, operands_of_block};
use crate::collections::refill;
use crate::error::Error;
use crate::flow::Flow;
use crate::inst_lists::{InstInBlock, InstLists};
use crate::liveness::{Detail, Liveness};
use crate::options::{Feature, Options};
use crate::registers::{ByClass, Masks, Registers};
use crate::tuning::SAVE_AND_RESTORE;
use crate::validate::validate;

/// What holds for a value throughout the function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub ty: Type,
    pub class: Class,
    /// Its only definition is a `const`, so it never needs a slot.
    pub constant: bool,
    /// Defined more than once.
    pub reassigned: bool,
    /// The entry of [`Problem::fixed_slots`] in which it arrives, and may stay.
    pub arrives_in: Option<u16>,
    /// The summed frequency of its definitions.
    pub def_freq: f32,
    /// The summed frequency of its reads by instructions.
    pub use_freq: f32,
}

impl Facts {
    #[inline]
    fn define(&mut self, freq: f32) {
        // No block has frequency zero, so this tells whether it was defined before.
        debug_assert!(freq > 0.0);
        self.reassigned = self.def_freq > 0.0;
        self.def_freq += freq;
    }
}

/// What one entry of [`Problem::clobbers`] destroys.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Destroyed {
    pub regs: Masks,
    /// Whether the high bytes of partly saved registers go too.
    pub high_bytes: bool,
    /// Whether most caller-saved registers go. Some clients list them by name, and the estimates must see those calls too.
    pub is_call: bool,
}

#[derive(Default)]
pub(crate) struct Analysis {
    pub registers: Registers,
    pub inst_lists: InstLists,
    pub flow: Flow,
    pub liveness: Liveness,
    /// By value.
    pub facts: Vec<Facts>,
    /// By entry of [`Problem::clobbers`].
    pub destroyed: Vec<Destroyed>,
    /// By instruction, and for the end: how many calls stand before it.
    calls_before: Vec<u32>,
    /// By number of calls: the summed frequency of that many first calls.
    call_freq_sums: Vec<f64>,
    /// By class: the widest type of any value, if it has values.
    pub widest: ByClass<Option<Type>>,
    /// Whether a call may return twice. Each value then needs a slot that nothing else ever writes.
    pub returns_twice: bool,
    pub has_copies: bool,
}

impl Analysis {
    /// Resolves the machine, and refuses a malformed problem.
    pub fn admit(&mut self, problem: &Problem) -> Result<(), Error> {
        self.registers = Registers::new(&problem.machine)?;
        validate(problem, &self.registers, &mut self.inst_lists)
    }

    /// Analyses the problem that was admitted, or one that differs from it only in the values that are read.
    pub fn analyse(&mut self, problem: &Problem, options: Options, detail: Detail) -> Result<(), Error> {
        self.flow.compute(problem)?;
        if options.weighs_branches {
            self.flow.weigh_branches(problem);
        }
        self.liveness.compute(problem, &self.flow, detail)?;
        self.find_calls(problem);
        self.gather_facts(problem, options);
        Ok(())
    }

    /// How many of the instructions from `first` up to `end` are calls.
    #[inline]
    pub fn calls_between(&self, first: Inst, end: Inst) -> u32 {
        self.calls_before[end.index()] - self.calls_before[first.index()]
    }

    /// Those calls.
    pub fn calls(&self, first: Inst, end: Inst) -> impl Iterator<Item = Inst> {
        let numbers = self.calls_before[first.index()]..self.calls_before[end.index()];
        numbers.map(|number| Inst::new(self.calls_before.partition_point(|&before| before <= number) - 1))
    }

    /// The summed frequency of those calls.
    #[inline]
    pub fn call_freq(&self, first: Inst, end: Inst) -> f32 {
        let sum = |inst: Inst| self.call_freq_sums[self.calls_before[inst.index()] as usize];
        (sum(end) - sum(first)) as f32
    }

    pub fn is_leaf(&self) -> bool {
        self.calls_before.last() == Some(&0)
    }

    /// What it costs to use one more callee-saved register.
    #[inline]
    pub fn saving_cost(&self) -> f32 {
        SAVE_AND_RESTORE * self.flow.freq[ENTRY.index()]
    }

    fn find_calls(&mut self, problem: &Problem) {
        let caller_saved = self.registers.caller_saved(Class::Int);
        self.destroyed.clear();
        self.destroyed.extend(problem.clobbers.iter().map(|clobbers| {
            let regs = self.registers.destroyed(clobbers);
            let most = 2 * (regs[Class::Int] & caller_saved).count_ones() > caller_saved.count_ones();
            Destroyed { regs, high_bytes: clobbers.caller_saved, is_call: most || clobbers.caller_saved }
        }));
        // With running sums, a question about any stretch of code takes one subtraction.
        refill(&mut self.call_freq_sums, 1, 0.0);
        self.calls_before.clear();
        let (mut calls, mut sum) = (0, 0.0);
        for &InstInBlock { inst, block } in &self.inst_lists.fixed {
            if problem.insts[inst.index()].clobbers.is_some_and(|index| self.destroyed[index as usize].is_call) {
                self.calls_before.resize(inst.index() + 1, calls);
                (calls, sum) = (calls + 1, sum + f64::from(self.flow.freq[block.index()]));
                self.call_freq_sums.push(sum);
            }
        }
        self.calls_before.resize(problem.insts.len() + 1, calls);
    }

    fn gather_facts(&mut self, problem: &Problem, options: Options) {
        self.start_facts(problem);
        for (block, &freq) in problem.blocks.iter().zip(&self.flow.freq) {
            problem.params[block.params.range()].iter().for_each(|param| self.facts[param.index()].define(freq));
            for operand in &problem.operands[operands_of_block(problem, block)] {
                let facts = &mut self.facts[operand.value.index()];
                if operand.role.writes() { facts.define(freq) } else { facts.use_freq += freq }
            }
        }
        (self.returns_twice, self.has_copies) = (false, false);
        for inst in self.inst_lists.special.iter().map(|inst| &problem.insts[inst.index()]) {
            self.returns_twice |= inst.kind == InstKind::ReturnsTwice;
            self.has_copies |= inst.kind == InstKind::Copy;
            if inst.kind == InstKind::Const && options.has(Feature::Rematerialization) {
                let facts = &mut self.facts[problem.operands[inst.operands.range().start].value.index()];
                facts.constant = !facts.reassigned;
            }
        }
        if !problem.fixed_slots.is_empty() {
            self.find_arrivals(problem);
        }
    }

    /// Fills in what follows from the values' types alone.
    fn start_facts(&mut self, problem: &Problem) {
        let by_type: [_; Type::EVERY.len()] = core::array::from_fn(|index| {
            let ty = Type::EVERY[index];
            let class = self.registers.class_of(ty);
            Facts { ty, class, constant: false, reassigned: false, arrives_in: None, def_freq: 0.0, use_freq: 0.0 }
        });
        self.facts.clear();
        self.facts.extend(problem.values.iter().map(|&ty| by_type[ty as usize]));
        let mut is_present = [false; Type::EVERY.len()];
        problem.values.iter().for_each(|&ty| is_present[ty as usize] = true);
        self.widest = ByClass::default();
        // Within a class, the types are listed narrowest first.
        for facts in by_type.iter().filter(|facts| is_present[facts.ty as usize]) {
            self.widest[facts.class] = Some(facts.ty);
        }
    }

    /// Stack arguments may stay where they arrive, if the first instruction is the only one to touch that area.
    fn find_arrivals(&mut self, problem: &Problem) {
        let incoming = |slot: &Slot| slot.area == Area::Incoming;
        let incoming_slot = |constraint| match constraint {
            Constraint::Slot(index) if incoming(&problem.fixed_slots[usize::from(index)]) => Some(index),
            _ => None,
        };
        let (first, others) = problem.operands.split_at(problem.insts[0].operands.len());
        if others.iter().any(|operand| incoming_slot(operand.constraint).is_some())
            || problem.clobbers.iter().any(|clobbers| clobbers.slots.iter().any(incoming))
        {
            return;
        }
        for operand in first {
            let facts = &mut self.facts[operand.value.index()];
            // A later definition would have to be stored there, and a constant needs no slot at all.
            facts.arrives_in = incoming_slot(operand.constraint).filter(|_| !facts.reassigned && !facts.constant);
        }
    }
}
