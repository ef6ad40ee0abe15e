//! What every allocator knows of a function before it decides anything.

use alloc::vec::Vec;
use core::ops::Range;

use regcert_model::{Area, Block, BlockData, Class, Constraint, InstKind, Problem, Slot, Type};

use crate::flow::Flow;
use crate::liveness::Liveness;
use crate::notable::{Notable, Noted};
use crate::registers::{Masks, Registers};
use crate::{Error, Feature, Options, refill, validate::validate};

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
        self.reassigned = self.def_freq > 0.0;
        self.def_freq += freq;
    }
}

/// Where the operands of all of a block's instructions are in [`Problem::operands`].
#[inline]
pub(crate) fn operands_of_block(problem: &Problem, block: &BlockData) -> Range<usize> {
    let insts = block.insts.range();
    problem.insts[insts.start].operands.range().start..problem.insts[insts.end - 1].operands.range().end
}

/// What one entry of [`Problem::clobbers`] destroys.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Destroyed {
    pub regs: Masks,
    /// Whether the high bytes of partly saved registers go too.
    pub high_bytes: bool,
    /// Whether most caller-saved registers go.
    pub is_call: bool,
}

#[derive(Default)]
pub(crate) struct Analysis {
    pub registers: Registers,
    pub notable: Notable,
    pub flow: Flow,
    pub liveness: Liveness,
    /// By value.
    pub facts: Vec<Facts>,
    /// By entry of [`Problem::clobbers`].
    pub destroyed: Vec<Destroyed>,
    /// By instruction, and for the end: how many calls stand before it.
    pub calls_before: Vec<u32>,
    /// By number of calls: the summed frequency of that many first calls.
    call_freq_sums: Vec<f64>,
    /// By class: the widest type of any value, if it has values.
    pub widest: [Option<Type>; 3],
    /// Whether a call may return twice. Each value then needs a slot that nothing else ever writes.
    pub returns_twice: bool,
    pub has_copies: bool,
}

impl Analysis {
    pub fn compute(&mut self, problem: &Problem, options: Options) -> Result<(), Error> {
        self.admit(problem)?;
        self.analyse(problem, options)
    }

    /// Resolves the machine, and refuses a malformed problem.
    pub fn admit(&mut self, problem: &Problem) -> Result<(), Error> {
        self.registers = Registers::new(&problem.machine)?;
        validate(problem, &self.registers, &mut self.notable)
    }

    /// The rest of [`Self::compute`], for a problem of the shape that was admitted.
    pub fn analyse(&mut self, problem: &Problem, options: Options) -> Result<(), Error> {
        self.flow.compute(problem)?;
        self.liveness.compute(problem, &self.flow, options.crowd())?;
        self.find_calls(problem);
        self.gather_facts(problem, options);
        Ok(())
    }

    /// Whether one of the instructions from `first` up to `end` is a call.
    #[inline]
    pub fn has_call(&self, first: u32, end: u32) -> bool {
        self.calls_before[first as usize] != self.calls_before[end as usize]
    }

    /// The summed frequency of the calls among the instructions from `first` up to `end`.
    #[inline]
    pub fn call_freq(&self, first: u32, end: u32) -> f32 {
        let sum = |inst: u32| self.call_freq_sums[self.calls_before[inst as usize] as usize];
        (sum(end) - sum(first)) as f32
    }

    fn find_calls(&mut self, problem: &Problem) {
        let caller_saved = self.registers.caller_saved(Class::Int);
        self.destroyed.clear();
        self.destroyed.extend(problem.clobbers.iter().map(|clobbers| {
            let regs = self.registers.destroyed(clobbers);
            let most = 2 * (regs[Class::Int as usize] & caller_saved).count_ones() > caller_saved.count_ones();
            Destroyed { regs, high_bytes: clobbers.caller_saved, is_call: most || clobbers.caller_saved }
        }));
        refill(&mut self.call_freq_sums, 1, 0.0);
        self.calls_before.clear();
        let (mut calls, mut sum) = (0, 0.0);
        for &Noted { inst, block } in &self.notable.fixed {
            if problem.insts[inst.index()].clobbers.is_some_and(|index| self.destroyed[index as usize].is_call) {
                self.calls_before.resize(inst.index() + 1, calls);
                (calls, sum) = (calls + 1, sum + f64::from(self.flow.freq[block.index()]));
                self.call_freq_sums.push(sum);
            }
        }
        self.calls_before.resize(problem.insts.len() + 1, calls);
    }

    fn gather_facts(&mut self, problem: &Problem, options: Options) {
        let blank = Type::ALL.map(|ty| {
            let class = self.registers.class_of(ty);
            Facts { ty, class, constant: false, reassigned: false, arrives_in: None, def_freq: 0.0, use_freq: 0.0 }
        });
        self.facts.clear();
        self.facts.extend(problem.values.iter().map(|&ty| blank[ty as usize]));
        let present = problem.values.iter().fold(0u32, |present, &ty| present | 1 << ty as u32);
        self.widest = [None; 3];
        // Within a class, the types are listed narrowest first.
        for facts in blank.iter().filter(|facts| present >> facts.ty as u32 & 1 != 0) {
            self.widest[facts.class as usize] = Some(facts.ty);
        }
        for (block, data) in problem.blocks.iter().enumerate() {
            let freq = self.flow.freq[block];
            problem.params_of(Block::new(block)).iter().for_each(|param| self.facts[param.index()].define(freq));
            for operand in &problem.operands[operands_of_block(problem, data)] {
                let facts = &mut self.facts[operand.value.index()];
                if operand.role.writes() { facts.define(freq) } else { facts.use_freq += freq }
            }
        }
        (self.returns_twice, self.has_copies) = (false, false);
        for inst in self.notable.special.iter().map(|inst| &problem.insts[inst.index()]) {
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
            facts.arrives_in = incoming_slot(operand.constraint).filter(|_| !facts.reassigned && !facts.constant);
        }
    }
}
