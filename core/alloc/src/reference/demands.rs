//! What the instructions ask of each value and each register, in the form in which the textbooks have it.

use alloc::{vec, vec::Vec};

use regcert_model::{Class, Constraint, InstKind, Operand, Problem, Reg, Role, Value};

use crate::analysis::Analysis;
use crate::bundles::find_affinities;
use crate::cost::{RELOAD, REMAT, SPILL};
use crate::liveness::Segment;
use crate::registers::{bit, lowest, members, prefer};

/// An operand that wants its value in a register.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub position: u32,
    pub freq: f32,
}

/// A position at which an instruction takes a register for itself: a fixed interval.
#[derive(Clone, Copy)]
struct Claim {
    position: u32,
    by: Claimant,
}

#[derive(Clone, Copy, PartialEq)]
enum Claimant {
    Operand(Value),
    Clobber,
    /// A call, which takes the high bytes of a partly preserved register.
    HighBytes,
}

pub(super) struct Demands<'a> {
    pub problem: &'a Problem,
    pub analysis: &'a Analysis,
    /// By value, in order.
    pub uses: Vec<Vec<Use>>,
    /// By value: the registers that operands fix it to, each with the frequency of its block.
    pub pins: Vec<Vec<(Reg, f32)>>,
    /// By value: those that it is copied to or from, hottest first.
    partners: Vec<Vec<Value>>,
    /// By register, in order.
    claims: Vec<Vec<Claim>>,
}

/// The positions at which an operand of instruction `inst` occupies its place.
pub(super) fn extent(inst: u32, role: Role) -> Segment {
    Segment { start: 2 * inst + u32::from(role == Role::Def), end: 2 * inst + 1 + u32::from(role != Role::Use) }
}

/// Whether an operand cannot stay in memory.
pub(super) fn needs_register(operand: &Operand) -> bool {
    !matches!(operand.constraint, Constraint::Stack | Constraint::Slot(_) | Constraint::Any)
}

impl<'a> Demands<'a> {
    pub fn new(problem: &'a Problem, analysis: &'a Analysis) -> Self {
        let (values, claims) = (problem.values.len(), vec![Vec::new(); Class::ALL.len() * Reg::PER_CLASS]);
        let (uses, pins, partners) = (vec![Vec::new(); values], vec![Vec::new(); values], vec![Vec::new(); values]);
        let mut demands = Self { problem, analysis, uses, pins, partners, claims };
        for (block, &freq) in problem.blocks.iter().zip(&analysis.flow.freq) {
            (block.insts.start..block.insts.end).for_each(|inst| demands.add_inst(inst, freq));
        }
        demands.uses.iter_mut().for_each(|uses| uses.sort_by_key(|it| it.position));
        demands.claims.iter_mut().for_each(|claims| claims.sort_by_key(|it| it.position));
        let mut affinities = Vec::new();
        find_affinities(problem, analysis, &mut affinities);
        affinities.sort_by(|one, other| other.freq.total_cmp(&one.freq));
        for [one, other] in affinities.iter().map(|affinity| affinity.values) {
            demands.partners[one.index()].push(other);
            demands.partners[other.index()].push(one);
        }
        demands
    }

    fn add_inst(&mut self, inst: u32, freq: f32) {
        let data = &self.problem.insts[inst as usize];
        for operand in &self.problem.operands[data.operands.range()] {
            let (value, Segment { start, end }) = (operand.value, extent(inst, operand.role));
            if !matches!(operand.constraint, Constraint::Stack | Constraint::Slot(_)) && data.kind != InstKind::Undef {
                self.uses[value.index()].push(Use { position: start, freq });
            }
            if let Constraint::Fixed(reg) = operand.constraint {
                self.claims[reg.index()]
                    .extend((start..end).map(|position| Claim { position, by: Claimant::Operand(value) }));
                if self.allocatable(self.class(value)) & bit(reg) != 0 && reg.class() == self.class(value) {
                    self.pins[value.index()].push((reg, freq));
                }
            }
        }
        let Some(destroyed) = data.clobbers.map(|index| self.analysis.destroyed[index as usize]) else { return };
        for class in Class::ALL {
            let partly = if destroyed.high_bytes { self.analysis.registers.partly_saved[class as usize] } else { 0 };
            for (regs, by) in [(destroyed.regs[class as usize], Claimant::Clobber), (partly, Claimant::HighBytes)] {
                let regs = members(class, regs & self.allocatable(class));
                regs.for_each(|reg| self.claims[reg.index()].push(Claim { position: 2 * inst + 1, by }));
            }
        }
    }

    /// The values that are defined somewhere.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        (0..self.problem.values.len()).map(Value::new).filter(|&value| !self.segments(value).is_empty())
    }

    pub fn class(&self, value: Value) -> Class {
        self.analysis.facts[value.index()].class
    }

    pub fn allocatable(&self, class: Class) -> u64 {
        self.analysis.registers.allocatable[class as usize]
    }

    pub fn segments(&self, value: Value) -> &'a [Segment] {
        self.analysis.liveness.segments(value)
    }

    /// What it costs to keep `value` in memory throughout.
    pub fn weight(&self, value: Value) -> f32 {
        let facts = &self.analysis.facts[value.index()];
        if facts.constant { REMAT * facts.use_freq } else { RELOAD * facts.use_freq + SPILL * facts.def_freq }
    }

    /// The registers that would save a move: those of related values, as far as `home` knows them, and fixed ones.
    pub fn hints(&self, value: Value, home: impl Fn(Value) -> Option<Reg>) -> impl Iterator<Item = Reg> {
        // A value with thousands of relations is asked about once for each of its pieces.
        const MOST: usize = 8;
        let related = self.partners[value.index()].iter().take(MOST).filter_map(move |&partner| home(partner));
        related.chain(self.pins[value.index()].iter().take(MOST).map(|&(reg, _)| reg))
    }

    /// The first of `candidates` in the machine's order: caller-saved registers cost nothing to use.
    pub fn first(&self, class: Class, candidates: u64) -> Option<Reg> {
        (candidates != 0).then(|| lowest(class, prefer(candidates, self.analysis.registers.caller_saved(class))))
    }

    /// The first position of `segment`, from `from` on, at which an instruction would take `reg` from `value`.
    pub fn first_claim(&self, reg: Reg, value: Value, segment: Segment, from: u32) -> Option<u32> {
        let claims = &self.claims[reg.index()];
        let first = claims.partition_point(|claim| claim.position < from.max(segment.start));
        let mut within = claims[first..].iter().take_while(|claim| claim.position < segment.end);
        let too_wide = || self.analysis.registers.too_narrow_for(self.problem.values[value.index()]) & bit(reg) != 0;
        let claim = within.find(|claim| match claim.by {
            Claimant::Operand(owner) => owner != value,
            // A result is written after the clobbers of its own instruction.
            Claimant::Clobber => claim.position > segment.start,
            Claimant::HighBytes => claim.position > segment.start && too_wide(),
        });
        claim.map(|claim| claim.position)
    }

    /// The registers that no instruction takes from `value` during `segments`.
    pub fn unclaimed(&self, value: Value, segments: &[Segment]) -> u64 {
        let class = self.class(value);
        let is_free = |&reg: &Reg| segments.iter().all(|&segment| self.first_claim(reg, value, segment, 0).is_none());
        members(class, self.allocatable(class)).filter(is_free).map(bit).sum()
    }
}
