//! Priority bin-packing: bundles take whole-life registers in order of falling weight / √length, and keep them.
//!
//! Weight alone would let one long range shut out many short ones, and weight / length would give every register to
//! ranges so short that they could borrow one. The root lies between.
//!
//! Fixed operands and clobbers are in the occupancy masks before any bundle is, so a bundle that crosses a call finds
//! only callee-saved registers free, with no rule about calls. This is all of `pack`'s plan. `greedy` starts from the
//! same packing, but sets no register aside, serves hints first, puts a price on callee-saved registers, and lets what is
//! left over have a register between rare calls.

use alloc::vec::Vec;

use regcert_model::{Class, Constraint, Problem, Reg, Type, Value};

use crate::analysis::Analysis;
use crate::collections::{Lists, refill};
use crate::inst_lists::InstInBlock;
use crate::options::{Allocator, Feature, Options};
use crate::plan::{Plan, Policy};
use crate::position::{Position, Segment};
use crate::registers::{Mask, Masks, Registers, bit, has, lowest, mask_of, members, prefer};
use crate::trace::{Event, Trace};
use crate::tuning::{
    COALESCING_BUDGET, LEAST_REGISTERS_FOR_TEMPORARIES, MOST_CALLS_SPLIT_AROUND, RELOAD, REMAT, SPILL, SPLITTING_GAIN,
    TEMPORARIES,
};

/// An operand that fixes a bundle to a register, at one of its positions.
#[derive(Clone, Copy)]
struct Pin {
    position: Position,
    reg: Reg,
    freq: f32,
}

/// What a bundle would lose without a register, summed over its values.
#[derive(Clone, Copy, Default)]
struct Demand {
    reloads: f32,
    stores: f32,
    /// The type of its widest value. Only a leader has one.
    widest: Option<Type>,
}

impl Demand {
    #[inline]
    fn weight(self) -> f32 {
        self.reloads + self.stores
    }
}

/// A bundle in the queue. As one number, so that sorting is quick: by falling priority, and then by leader.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry(u64);

impl Entry {
    #[inline]
    fn new(leader: Value, weight: f32, length: u32) -> Self {
        // The bits of a positive float rise with its logarithm, so halving them takes a root, and subtracting divides.
        const KEEPS_POSITIVE: u32 = 1 << 30;
        let priority = weight.to_bits() + KEEPS_POSITIVE - (length as f32).to_bits() / 2;
        Self(u64::from(!priority) << u32::BITS | u64::from(leader.0))
    }

    #[inline]
    fn leader(self) -> Value {
        Value(self.0 as u32)
    }
}

/// The buffers. All tables are by leader.
#[derive(Default)]
pub(crate) struct Packer {
    demands: Vec<Demand>,
    unsorted_pins: Vec<(usize, Pin)>,
    /// In the order of the code.
    pins: Lists<Pin>,
    /// The bundles that it is copied to or from but could not merge with, hottest first.
    partners: Lists<Value>,
    queue: Vec<Entry>,
}

struct Packing<'a> {
    buffers: &'a mut Packer,
    problem: &'a Problem,
    analysis: &'a Analysis,
    plan: &'a mut Plan,
    trace: &'a mut Trace,
    options: Options,
    greedy: bool,
    /// The registers that bundles may have.
    available: Masks,
}

impl Packer {
    /// Fills `plan`, which has just been reset.
    pub fn run(
        &mut self,
        problem: &Problem,
        analysis: &Analysis,
        options: Options,
        plan: &mut Plan,
        trace: &mut Trace,
    ) {
        let greedy = options.allocator == Allocator::Greedy;
        plan.policy = match (options.has(Feature::Caching), greedy) {
            (false, _) => Policy::Exact,
            (true, false) => Policy::Cached,
            (true, true) => Policy::Adaptive,
        };
        if options.has(Feature::Coalescing) {
            plan.bundles.coalesce(problem, analysis, if greedy { COALESCING_BUDGET * problem.insts.len() } else { 0 });
        }
        let available = if greedy { analysis.registers.allocatable } else { without_temporaries(&analysis.registers) };
        Packing { buffers: self, problem, analysis, plan, trace, options, greedy, available }.run();
    }
}

/// `pack`'s walk does not weigh its evictions, so the plan leaves it registers in which to reload.
fn without_temporaries(registers: &Registers) -> Masks {
    Masks::from_fn(|class| {
        let (all, caller_saved) = (registers.allocatable[class], registers.caller_saved(class));
        if (all.count_ones() as usize) < LEAST_REGISTERS_FOR_TEMPORARIES {
            return all;
        }
        let kept = (caller_saved.count_ones() as usize).saturating_sub(TEMPORARIES);
        all & !mask_of(members(class, caller_saved).skip(kept))
    })
}

impl Packing<'_> {
    fn run(&mut self) {
        self.mark_fixed();
        self.list_hints();
        self.weigh();
        let mut queue = core::mem::take(&mut self.buffers.queue);
        self.enqueue(&mut queue);
        if self.greedy {
            // A bundle that can have its hint gets it before one that would be as happy in any other register.
            queue.retain(|entry| {
                let Some(reg) = self.free_pin(entry.leader()) else { return true };
                self.assign(entry.leader(), reg, true);
                false
            });
        }
        queue.retain(|entry| !self.place(entry.leader()));
        for leader in queue.iter().map(|entry| entry.leader()) {
            match self.free_between_calls(leader) {
                Some(reg) => self.assign(leader, reg, false),
                None => {
                    self.trace.record(leader, Event::Spilled { weight: self.buffers.demands[leader.index()].weight() })
                }
            }
        }
        self.buffers.queue = queue;
    }

    /// Enters fixed operands and clobbers in the occupancy masks, and collects the pins.
    fn mark_fixed(&mut self) {
        let Self { problem, analysis, plan, buffers, .. } = self;
        // A class without values is never asked about, so it gets no table.
        let has_values = |class| analysis.widest[class].is_some();
        for class in Class::ALL {
            plan.occupancy[class].reset(if has_values(class) { Position::end(problem) } else { Position::FIRST });
        }
        buffers.unsorted_pins.clear();
        for &InstInBlock { inst, block } in &analysis.inst_lists.fixed {
            let (data, freq) = (&problem.insts[inst.index()], analysis.flow.freq[block.index()]);
            if let Some(index) = data.clobbers {
                // Inputs have been read by then, so one that dies here may sit in a clobbered register.
                for class in Class::ALL.into_iter().filter(|&class| has_values(class)) {
                    plan.occupancy[class]
                        .take_at(Position::write(inst), analysis.destroyed[index as usize].regs[class]);
                }
            }
            for operand in &problem.operands[data.operands.range()] {
                let Constraint::Fixed(reg) = operand.constraint else { continue };
                debug_assert_eq!(reg.class(), analysis.facts[operand.value.index()].class, "`validate` sees to this");
                let leader = plan.bundles.leader[operand.value.index()];
                for position in Segment::of_operand(inst, operand.role).positions() {
                    plan.occupancy[reg.class()].take_at(position, bit(reg));
                    buffers.unsorted_pins.push((leader.index(), Pin { position, reg, freq }));
                }
            }
        }
    }

    fn list_hints(&mut self) {
        let (buffers, bundles, leaders) = (&mut *self.buffers, &self.plan.bundles, self.problem.values.len());
        if !self.options.has(Feature::Hints) {
            buffers.unsorted_pins.clear();
        }
        buffers.pins.fill(leaders, buffers.unsorted_pins.iter().copied());
        let pairs = bundles.unmerged.iter().map(|affinity| affinity.values.map(|value| bundles.leader[value.index()]));
        let both_ways = pairs.flat_map(|[first, second]| [(first.index(), second), (second.index(), first)]);
        buffers.partners.fill(leaders, both_ways);
    }

    fn weigh(&mut self) {
        let demands = &mut self.buffers.demands;
        refill(demands, self.problem.values.len(), Demand::default());
        for (value, (facts, &leader)) in (0..).map(Value).zip(self.analysis.facts.iter().zip(&self.plan.bundles.leader))
        {
            let demand = &mut demands[leader.index()];
            if facts.constant {
                // Without a register its definition is deleted, and each reader computes it.
                demand.reloads += REMAT * facts.use_freq;
            } else {
                demand.reloads += RELOAD * facts.use_freq;
                demand.stores += SPILL * facts.def_freq;
            }
            if demand.widest.is_none_or(|widest| widest.bytes() < facts.ty.bytes()) {
                demand.widest = Some(facts.ty);
            }
            if leader != value {
                self.trace.record(value, Event::Coalesced(leader));
            }
        }
    }

    /// Sorts the bundles by falling priority.
    fn enqueue(&self, queue: &mut Vec<Entry>) {
        queue.clear();
        for (leader, demand) in (0..).map(Value).zip(&self.buffers.demands).filter(|(_, it)| it.widest.is_some()) {
            let length: u32 = self.plan.bundles.segments(self.analysis, leader).iter().map(|it| it.len()).sum();
            // A value that nothing defines has no life at all.
            if length != 0 {
                let weight = if self.options.has(Feature::Weights) { demand.weight() } else { 1.0 };
                queue.push(Entry::new(leader, weight, length));
            }
        }
        queue.sort_unstable();
    }

    /// Returns whether the bundle gets a register.
    fn place(&mut self, leader: Value) -> bool {
        let class = self.analysis.facts[leader.index()].class;
        let caller_saved = self.analysis.registers.caller_saved(class);
        let paid_for = caller_saved | self.plan.used[class];
        let free = self.free_for(leader, class, self.available[class]);
        // If all that is free is callee-saved and unused, memory may be cheaper.
        if free == 0 || (free & paid_for == 0 && !self.repays_saving(leader)) {
            return false;
        }
        let hint = self.hottest_pin(leader, free).or_else(|| self.partner_register(leader, free));
        // Callee-saved registers are left to the bundles that cross calls, which can use no others.
        let reg = hint.unwrap_or_else(|| lowest(class, prefer(prefer(free, paid_for), caller_saved)));
        self.assign(leader, reg, hint.is_some());
        true
    }

    /// A register that only calls take from the bundle, if those are rare. The walk stores and reloads it around them.
    fn free_between_calls(&self, leader: Value) -> Option<Reg> {
        if !self.greedy || !self.options.has(Feature::Splitting) {
            return None;
        }
        let (analysis, class) = (self.analysis, self.analysis.facts[leader.index()].class);
        let cost = (RELOAD + SPILL) * self.crossed_calls(leader);
        if cost == 0.0 || self.buffers.demands[leader.index()].weight() < SPLITTING_GAIN * cost {
            return None;
        }
        let (occupancy, mut free) = (&self.plan.occupancy[class], analysis.registers.caller_saved(class));
        let mut calls_left = MOST_CALLS_SPLIT_AROUND;
        for &Segment { mut start, end } in self.plan.bundles.segments(analysis, leader) {
            for call in analysis.calls(start.first_whole_inst(), end.inst()) {
                calls_left = calls_left.checked_sub(1).filter(|_| free != 0)?;
                free = occupancy.free_during(Segment::new(start, Position::write(call)), free);
                start = Position::write(call).next();
            }
            free = occupancy.free_during(Segment::new(start, end), free);
        }
        (free != 0).then(|| self.partner_register(leader, free).unwrap_or_else(|| lowest(class, free)))
    }

    fn assign(&mut self, leader: Value, reg: Reg, hinted: bool) {
        let (Plan { bundles, occupancy, .. }, mut hull) = (&mut *self.plan, Default::default());
        for &segment in tenure(bundles.segments(self.analysis, leader), self.options, &mut hull) {
            occupancy[reg.class()].take(segment, bit(reg));
        }
        self.plan.assign(leader, reg);
        self.trace
            .record(leader, Event::Assigned { reg, hinted, weight: self.buffers.demands[leader.index()].weight() });
    }

    /// Those of `candidates` that are free for the whole life of the bundle. Its own pins do not stand in its way.
    fn free_for(&self, leader: Value, class: Class, mut candidates: Mask) -> Mask {
        let occupancy = &self.plan.occupancy[class];
        let (mut pins, mut hull) = (self.buffers.pins.get(leader.index()), Default::default());
        let segments = tenure(self.plan.bundles.segments(self.analysis, leader), self.options, &mut hull);
        for &Segment { mut start, end } in segments {
            // Each pin's position is judged apart, and the stretches between them as wholes.
            while let Some(position) = pins.first().map(|pin| pin.position).filter(|&position| position < end) {
                let (here, later) = pins.split_at(pins.iter().take_while(|pin| pin.position == position).count());
                pins = later;
                if position >= start {
                    let free_here = mask_of(here.iter().map(|pin| pin.reg)) | !occupancy.at(position);
                    candidates = occupancy.free_during(Segment::new(start, position), candidates & free_here);
                    start = position.next();
                }
            }
            candidates = occupancy.free_during(Segment::new(start, end), candidates);
            if candidates == 0 {
                return 0;
            }
        }
        // The masks cannot say that a call takes only the high bytes of a register.
        let registers = &self.analysis.registers;
        if candidates & registers.partly_saved[class] != 0
            && self.crossed_calls(leader) > 0.0
            && let Some(widest) = self.buffers.demands[leader.index()].widest
        {
            candidates &= !registers.too_narrow_for(widest);
        }
        candidates
    }

    /// The best register that an operand fixes the bundle to, and that is free for all its life.
    #[inline]
    fn free_pin(&self, leader: Value) -> Option<Reg> {
        let pins = self.buffers.pins.get(leader.index());
        let class = pins.first()?.reg.class();
        let wanted = self.available[class] & mask_of(pins.iter().map(|pin| pin.reg));
        self.hottest_pin(leader, self.free_for(leader, class, wanted))
    }

    /// The register among `free` that the most frequent operand fixes the bundle to; of equals, the first.
    #[inline]
    fn hottest_pin(&self, leader: Value, free: Mask) -> Option<Reg> {
        let pins = self.buffers.pins.get(leader.index()).iter().filter(|pin| has(free, pin.reg));
        pins.reduce(|best, pin| if pin.freq > best.freq { pin } else { best }).map(|pin| pin.reg)
    }

    /// A register among `free` that a related bundle has.
    #[inline]
    fn partner_register(&self, leader: Value, free: Mask) -> Option<Reg> {
        let partners = self.buffers.partners.get(leader.index()).iter();
        partners.filter_map(|partner| self.plan.bundle_registers[partner.index()]).find(|&reg| has(free, reg))
    }

    /// The summed frequency of the calls that the bundle lives through.
    fn crossed_calls(&self, leader: Value) -> f32 {
        let within = |segment: &Segment| self.analysis.call_freq(segment.start.first_whole_inst(), segment.end.inst());
        self.plan.bundles.segments(self.analysis, leader).iter().map(within).sum()
    }

    /// Whether one more callee-saved register costs no more than doing without.
    fn repays_saving(&self, leader: Value) -> bool {
        let is_priced = self.greedy && self.options.has(Feature::Pricing);
        !is_priced || self.buffers.demands[leader.index()].weight() >= self.analysis.saving_cost()
    }
}

/// The segments that a bundle holds its register for: its own, or without holes, the one `hull` that covers them.
#[inline(always)]
fn tenure<'a>(segments: &'a [Segment], options: Options, hull: &'a mut [Segment; 1]) -> &'a [Segment] {
    match segments {
        [first, .., last] if !options.has(Feature::Holes) => {
            *hull = [first.hull(*last)];
            hull
        }
        _ => segments,
    }
}
