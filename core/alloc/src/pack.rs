//! Priority bin-packing: bundles take whole-life registers in order of falling weight / √length, and keep them.
//!
//! Fixed operands and clobbers are in the occupancy masks before any bundle is, so a bundle that crosses a call finds
//! only callee-saved registers free, with no rule about calls. This is all of `pack`'s plan. `greedy` starts from the
//! same packing, with true frequencies, no register set aside, hints served first, and a price on callee-saved
//! registers.

use alloc::vec::Vec;

use regcert_model::{Class, Constraint, Problem, Reg, Role, Value};

use crate::analysis::Analysis;
use crate::cost::{RELOAD, REMAT, SPILL};
use crate::liveness::Segment;
use crate::plan::{Plan, Policy};
use crate::registers::{Masks, bit, lowest, members, prefer};
use crate::trace::{Event, Trace};
use crate::{Allocator, Feature, Options, group, refill};

/// The registers of each class that `pack` leaves to spilled operands, if the class has at least four times as many.
const TEMPORARIES: usize = 2;

/// For each instruction, how many segments of large bundles `greedy` may visit while coalescing.
const COALESCING_BUDGET: usize = 32;

/// An operand that fixes a bundle to a register.
#[derive(Clone, Copy)]
struct Pin {
    position: u32,
    reg: Reg,
    freq: f32,
}

/// What a bundle would lose without a register, summed over its values.
#[derive(Clone, Copy, Default)]
struct Demand {
    reloads: f32,
    stores: f32,
    /// Its widest value.
    widest: Option<Value>,
}

/// The buffers.
#[derive(Default)]
pub(crate) struct Packer {
    demands: Vec<Demand>,
    unsorted_pins: Vec<(usize, Pin)>,
    pins: Vec<Pin>,
    pin_starts: Vec<u32>,
    partners: Vec<Value>,
    partner_starts: Vec<u32>,
    queue: Vec<u64>,
}

struct Packing<'a> {
    buffers: &'a mut Packer,
    problem: &'a Problem,
    analysis: &'a Analysis,
    plan: &'a mut Plan,
    trace: &'a mut Trace,
    options: Options,
    greedy: bool,
    available: Masks,
}

impl Packer {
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
        let mut available = analysis.registers.allocatable;
        for class in Class::ALL {
            let caller_saved = analysis.registers.caller_saved(class);
            if !greedy && available[class as usize].count_ones() as usize >= 4 * TEMPORARIES {
                let kept = (caller_saved.count_ones() as usize).saturating_sub(TEMPORARIES);
                available[class as usize] &= !members(class, caller_saved).skip(kept).map(bit).sum::<u64>();
            }
        }
        Packing { buffers: self, problem, analysis, plan, trace, options, greedy, available }.run();
    }
}

impl Packing<'_> {
    fn run(&mut self) {
        self.mark_fixed();
        self.weigh();
        let mut queue = core::mem::take(&mut self.buffers.queue);
        self.enqueue(&mut queue);
        let leader = |entry: &u64| Value(*entry as u32);
        if self.greedy {
            queue.retain(|entry| self.pins(leader(entry)).is_empty() || !self.place_at_pin(leader(entry)));
        }
        queue.iter().for_each(|entry| self.place(leader(entry)));
        self.buffers.queue = queue;
    }

    /// Enters fixed operands and clobbers in the occupancy masks.
    fn mark_fixed(&mut self) {
        let Self { problem, analysis, plan, buffers, .. } = self;
        for (occupancy, widest) in plan.occupancy.iter_mut().zip(analysis.widest) {
            occupancy.reset(if widest.is_some() { 2 * problem.insts.len() } else { 0 });
        }
        let mut take = |class: Class, position, regs| {
            if analysis.widest[class as usize].is_some() {
                plan.occupancy[class as usize].take_at(position, regs);
            }
        };
        buffers.unsorted_pins.clear();
        for noted in &analysis.notable.fixed {
            let (inst, read) = (&problem.insts[noted.inst.index()], 2 * noted.inst.0);
            let freq = analysis.flow.freq[noted.block.index()];
            if let Some(index) = inst.clobbers {
                let destroyed = analysis.destroyed[index as usize].regs;
                Class::ALL.into_iter().for_each(|class| take(class, read + 1, destroyed[class as usize]));
            }
            for operand in &problem.operands[inst.operands.range()] {
                let Constraint::Fixed(reg) = operand.constraint else { continue };
                for position in
                    read + u32::from(operand.role == Role::Def)..=read + u32::from(operand.role != Role::Use)
                {
                    take(reg.class(), position, bit(reg));
                    if reg.class() == analysis.facts[operand.value.index()].class {
                        let leader = plan.bundles.leader[operand.value.index()];
                        buffers.unsorted_pins.push((leader.index(), Pin { position, reg, freq }));
                    }
                }
            }
        }
        if !self.options.has(Feature::Hints) {
            buffers.unsorted_pins.clear();
        }
        group(buffers.unsorted_pins.iter().copied(), problem.values.len(), &mut buffers.pin_starts, &mut buffers.pins);
        let leaders = |values: [Value; 2]| values.map(|value| plan.bundles.leader[value.index()]);
        let pairs = plan.bundles.unmerged.iter().map(|affinity| leaders(affinity.values));
        let both_ways = pairs.flat_map(|[first, second]| [(first.index(), second), (second.index(), first)]);
        group(both_ways, problem.values.len(), &mut buffers.partner_starts, &mut buffers.partners);
    }

    fn weigh(&mut self) {
        let demands = &mut self.buffers.demands;
        refill(demands, self.problem.values.len(), Demand::default());
        for (value, (facts, &leader)) in self.analysis.facts.iter().zip(&self.plan.bundles.leader).enumerate() {
            let demand = &mut demands[leader.index()];
            if facts.constant {
                // Without a register its definition is deleted.
                demand.reloads += REMAT * facts.use_freq;
            } else {
                demand.reloads += RELOAD * facts.use_freq;
                demand.stores += SPILL * facts.def_freq;
            }
            if demand.widest.is_none_or(|widest| self.problem.values[widest.index()].bytes() < facts.ty.bytes()) {
                demand.widest = Some(Value::new(value));
            }
            if leader.index() != value {
                self.trace.record(Value::new(value), Event::Coalesced(leader));
            }
        }
    }

    /// Sorts the leaders by falling priority. Each entry has the leader in its low half.
    fn enqueue(&self, queue: &mut Vec<u64>) {
        queue.clear();
        for (leader, demand) in self.buffers.demands.iter().enumerate().filter(|(_, demand)| demand.widest.is_some()) {
            let segments = self.plan.bundles.segments(self.analysis, Value::new(leader));
            let length: u32 = segments.iter().map(|segment| segment.end - segment.start).sum();
            if length != 0 {
                let weight = if self.options.has(Feature::Weights) { demand.reloads + demand.stores } else { 1.0 };
                // The bits of a positive float rise with its logarithm, so this ranks weight / √length.
                let priority = weight.to_bits() + (1 << 30) - (length as f32).to_bits() / 2;
                queue.push(u64::from(!priority) << 32 | leader as u64);
            }
        }
        queue.sort_unstable();
    }

    #[inline]
    fn pins(&self, leader: Value) -> &[Pin] {
        let starts = &self.buffers.pin_starts;
        &self.buffers.pins[starts[leader.index()] as usize..starts[leader.index() + 1] as usize]
    }

    /// Those of `candidates` that are free for the whole life of the bundle. Its own pins do not stand in its way.
    fn free_for(&self, leader: Value, class: Class, mut candidates: u64) -> u64 {
        let occupancy = &self.plan.occupancy[class as usize];
        let (mut pins, mut whole) = (self.pins(leader), Default::default());
        for &Segment { mut start, end } in
            life(self.plan.bundles.segments(self.analysis, leader), self.options, &mut whole)
        {
            while let Some(position) = pins.first().map(|pin| pin.position).filter(|&position| position < end) {
                let (here, later) = pins.split_at(pins.iter().take_while(|pin| pin.position == position).count());
                pins = later;
                if position >= start {
                    let own = here.iter().fold(0, |own, pin| own | bit(pin.reg));
                    candidates = occupancy.free_during(start, position, candidates & (own | !occupancy.at(position)));
                    start = position + 1;
                }
            }
            candidates = occupancy.free_during(start, end, candidates);
            if candidates == 0 {
                return 0;
            }
        }
        let registers = &self.analysis.registers;
        if candidates & registers.partly_saved[class as usize] != 0 && self.crossed_calls(leader) > 0.0 {
            let widest = self.buffers.demands[leader.index()].widest.unwrap_or(leader);
            candidates &= !registers.too_narrow_for(self.problem.values[widest.index()]);
        }
        candidates
    }

    /// The summed frequency of the calls that the bundle lives through.
    fn crossed_calls(&self, leader: Value) -> f32 {
        let segments = self.plan.bundles.segments(self.analysis, leader);
        segments.iter().map(|segment| self.analysis.call_freq(segment.start.div_ceil(2), segment.end / 2)).sum()
    }

    /// The hottest register among `free` that an operand fixes the bundle to.
    #[inline]
    fn pinned(&self, leader: Value, free: u64) -> Option<Reg> {
        let pins = self.pins(leader).iter().filter(|pin| free & bit(pin.reg) != 0);
        pins.reduce(|best, pin| if pin.freq > best.freq { pin } else { best }).map(|pin| pin.reg)
    }

    /// A register among `free` that a related bundle has, or wants.
    #[inline]
    fn related(&self, leader: Value, free: u64) -> Option<Reg> {
        let starts = &self.buffers.partner_starts;
        let partners = &self.buffers.partners[starts[leader.index()] as usize..starts[leader.index() + 1] as usize];
        partners.iter().filter_map(|partner| self.plan.homes[partner.index()]).find(|&reg| free & bit(reg) != 0)
    }

    fn place_at_pin(&mut self, leader: Value) -> bool {
        let class = self.analysis.facts[leader.index()].class;
        let wanted = self.pins(leader).iter().fold(0, |wanted, pin| wanted | bit(pin.reg));
        let free = self.free_for(leader, class, self.available[class as usize] & wanted);
        self.pinned(leader, free).map(|reg| self.assign(leader, reg, true)).is_some()
    }

    fn place(&mut self, leader: Value) {
        let class = self.analysis.facts[leader.index()].class;
        let caller_saved = self.analysis.registers.caller_saved(class);
        let paid_for = caller_saved | self.plan.used[class as usize];
        let mut free = self.free_for(leader, class, self.available[class as usize]);
        if free != 0 && free & paid_for == 0 && !self.repays_saving(leader) {
            free = 0;
        }
        if let Some(reg) = self.pinned(leader, free).or_else(|| self.related(leader, free)) {
            self.assign(leader, reg, true);
        } else if free != 0 {
            self.assign(leader, lowest(class, prefer(prefer(free, paid_for), caller_saved)), false);
        } else {
            self.trace.record(leader, Event::Spilled { weight: self.weight(leader) });
        }
    }

    /// Whether one more callee-saved register costs no more than keeping the bundle in memory around its calls.
    fn repays_saving(&self, leader: Value) -> bool {
        if !self.greedy || !self.options.has(Feature::Pricing) {
            return true;
        }
        let (demand, calls) = (self.buffers.demands[leader.index()], self.crossed_calls(leader));
        let around_calls = if calls > 0.0 { (RELOAD + SPILL) * calls } else { f32::INFINITY };
        self.weight(leader).min(around_calls).min(demand.stores + around_calls)
            >= (RELOAD + SPILL) * self.analysis.flow.freq[0]
    }

    #[inline]
    fn weight(&self, leader: Value) -> f32 {
        let demand = self.buffers.demands[leader.index()];
        demand.reloads + demand.stores
    }

    fn assign(&mut self, leader: Value, reg: Reg, hinted: bool) {
        let (Plan { bundles, occupancy, .. }, mut whole) = (&mut *self.plan, Default::default());
        for &segment in life(bundles.segments(self.analysis, leader), self.options, &mut whole) {
            occupancy[reg.class() as usize].take(segment, bit(reg));
        }
        self.plan.assign(leader, reg);
        self.trace.record(leader, Event::Assigned { reg, hinted, weight: self.weight(leader) });
    }
}

/// The segments that a bundle holds its register for: its own, or without holes, one `whole` that covers them.
#[inline(always)]
fn life<'a>(segments: &'a [Segment], options: Options, whole: &'a mut [Segment; 1]) -> &'a [Segment] {
    match segments {
        [first, .., last] if !options.has(Feature::Holes) => {
            *whole = [Segment { end: last.end, ..*first }];
            whole
        }
        _ => segments,
    }
}
