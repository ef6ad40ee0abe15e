//! Which values are live where, and when each is next read.
//!
//! Instruction *i* reads at position 2*i* and writes at 2*i* + 1. An `early` result starts at the first and a `late`
//! input lasts through the second. Parameters start at their block's first position, and arguments last through its
//! last. Two values can share a place exactly when their segments do not overlap.
//!
//! Live-in sets come from a backward search from upward-exposed reads, for 64 values at a time, so the work is bounded
//! by the total size of the sets. One backward pass over the code then gives the segments and the next reads.
//!
//! Thousands of values, each live through thousands of blocks, would make those sets quadratic. So a value that is live
//! into many *crowded* blocks becomes a *resident*: it has a slot of its own, which holds it at the end of every block,
//! and a crowded block lists it only if it reads it.

use alloc::vec::Vec;

use regcert_model::{Block, Inst, Operand, Problem, Role, Value};

use crate::analysis::operands_of_block;
use crate::{Error, flow::Flow, group, refill};

/// The positions from `start` up to `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Segment {
    pub start: u32,
    pub end: u32,
}

/// When a value is next read: an instruction of the same block, or one of two later times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NextRead(pub u32);

impl NextRead {
    /// Not in this block, but it is live at the end.
    pub const BEYOND: Self = Self(u32::MAX - 1);
    /// The value is dead.
    pub const NEVER: Self = Self(u32::MAX);
}

/// A value that is live into a block, other than as a parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LiveIn {
    pub value: Value,
    pub next: NextRead,
}

/// A value in the backward pass. Its segment stays open until a gap shows.
#[derive(Clone, Copy)]
struct Cursor {
    next: NextRead,
    /// The read after `next`, for an instruction that reads the value twice.
    later: NextRead,
    open: Segment,
}

/// A block's part in the search for one group of 64 values.
#[derive(Clone, Copy, Default)]
struct Sets {
    defined: u64,
    /// The values that it reads before any definition.
    exposed: u64,
    live_in: u64,
    /// The live-in values that predecessors have not heard of yet.
    pending: u64,
    /// How many live-in values it lists, of all the groups before.
    listed: u32,
}

/// That a block reads a value before defining it, or that it defines it.
#[derive(Clone, Copy)]
struct Mention {
    value: Value,
    block: Block,
    defines: bool,
}

#[derive(Default)]
pub(crate) struct Liveness {
    /// By operand: the next read of its value after its instruction. A read that the instruction overwrites has none.
    pub next: Vec<NextRead>,
    /// By parameter: its first read.
    pub param_next: Vec<NextRead>,
    /// The live-in values of all blocks.
    pub live_ins: Vec<LiveIn>,
    /// By value: whether it is a resident. Empty if none is.
    residents: Vec<bool>,
    live_in_starts: Vec<u32>,
    segments: Vec<Segment>,
    segment_starts: Vec<u32>,
    /// The values that are live into some block, and by value, its position among them.
    globals: Vec<Value>,
    global_number: Vec<u32>,
    last_mention: Vec<u32>,
    mentions: Vec<Mention>,
    grouped_mentions: Vec<Mention>,
    group_starts: Vec<u32>,
    sets: Vec<Sets>,
    work: Vec<Block>,
    reached: Vec<Block>,
    found: Vec<(Block, u32, u64)>,
    cursors: Vec<Cursor>,
    closed: Vec<(Value, Segment)>,
}

const LOCAL: u32 = u32::MAX;

impl Liveness {
    /// A block is crowded once it lists `crowd` values. With `u32::MAX` all sets are exact.
    pub fn compute(&mut self, problem: &Problem, flow: &Flow, crowd: u32) -> Result<(), Error> {
        self.find_mentions(problem);
        self.search(problem, flow, crowd);
        self.list_live_ins(problem);
        if let Some(undefined) = self.live_in(Block(0)).first() {
            return Err(Error::Undefined(undefined.value));
        }
        self.scan(problem);
        Ok(())
    }

    /// Where the live-in values of `block` are in [`Self::live_ins`].
    #[inline]
    pub fn live_in_range(&self, block: Block) -> core::ops::Range<usize> {
        self.live_in_starts[block.index()] as usize..self.live_in_starts[block.index() + 1] as usize
    }

    #[inline]
    pub fn live_in(&self, block: Block) -> &[LiveIn] {
        &self.live_ins[self.live_in_range(block)]
    }

    #[inline]
    pub fn has_residents(&self) -> bool {
        !self.residents.is_empty()
    }

    #[inline]
    pub fn is_resident(&self, value: Value) -> bool {
        self.residents.get(value.index()) == Some(&true)
    }

    /// The segments of `value`, in order. A dead result has one too.
    #[inline]
    pub fn segments(&self, value: Value) -> &[Segment] {
        &self.segments[self.segment_starts[value.index()] as usize..self.segment_starts[value.index() + 1] as usize]
    }

    fn find_mentions(&mut self, problem: &Problem) {
        refill(&mut self.last_mention, problem.values.len(), u32::MAX);
        refill(&mut self.global_number, problem.values.len(), LOCAL);
        self.globals.clear();
        self.mentions.clear();
        for (block, data) in problem.blocks.iter().enumerate() {
            let block = Block::new(block);
            problem.params[data.params.range()].iter().for_each(|&param| self.mention(param, block, true));
            for inst in &problem.insts[data.insts.range()] {
                let operands = &problem.operands[inst.operands.range()];
                for operand in operands {
                    if !operand.role.writes() {
                        self.mention(operand.value, block, false);
                    }
                }
                for operand in operands {
                    if operand.role.writes() {
                        self.mention(operand.value, block, true);
                    }
                }
            }
            for edge in &problem.edges[data.edges.range()] {
                problem.args_of(edge).iter().for_each(|&arg| self.mention(arg, block, false));
            }
        }
        self.mentions.retain(|mention| self.global_number[mention.value.index()] != LOCAL);
        let by_group = |&mention: &Mention| (self.global_number[mention.value.index()] as usize / 64, mention);
        let groups = self.globals.len().div_ceil(64);
        if groups == 1 {
            self.group_starts.splice(.., [0, self.mentions.len() as u32]);
            return core::mem::swap(&mut self.mentions, &mut self.grouped_mentions);
        }
        group(self.mentions.iter().map(by_group), groups, &mut self.group_starts, &mut self.grouped_mentions);
    }

    /// Only a block's first mention of a value matters: after an exposed read it is live-in whatever follows.
    #[inline]
    fn mention(&mut self, value: Value, block: Block, defines: bool) {
        if core::mem::replace(&mut self.last_mention[value.index()], block.0) == block.0 {
            return;
        }
        self.mentions.push(Mention { value, block, defines });
        if !defines && self.global_number[value.index()] == LOCAL {
            self.global_number[value.index()] = self.globals.len() as u32;
            self.globals.push(value);
        }
    }

    fn search(&mut self, problem: &Problem, flow: &Flow, crowd: u32) {
        refill(&mut self.sets, problem.blocks.len(), Sets::default());
        self.residents.clear();
        self.found.clear();
        for group in 0..self.group_starts.len() - 1 {
            let mentions = self.group_starts[group] as usize..self.group_starts[group + 1] as usize;
            for index in mentions.clone() {
                let Mention { value, block, defines } = self.grouped_mentions[index];
                let member = 1 << (self.global_number[value.index()] % 64);
                if defines {
                    self.sets[block.index()].defined |= member;
                } else {
                    self.sets[block.index()].exposed |= member;
                    self.make_live_in(block, member);
                }
            }
            while let Some(block) = self.work.pop() {
                let pending = core::mem::take(&mut self.sets[block.index()].pending);
                flow.incoming(block).iter().for_each(|edge| self.make_live_in(flow.source[edge.index()], pending));
            }
            let residents = if 64 * group >= crowd as usize { self.choose_residents(problem, group, crowd) } else { 0 };
            for block in self.reached.drain(..) {
                let sets = &mut self.sets[block.index()];
                let unlisted = if sets.listed >= crowd && block != Block(0) { residents & !sets.exposed } else { 0 };
                let members = sets.live_in & !unlisted;
                *sets = Sets { listed: sets.listed + members.count_ones(), ..Sets::default() };
                if members != 0 {
                    self.found.push((block, group as u32, members));
                }
            }
            self.grouped_mentions[mentions].iter().for_each(|mention| self.sets[mention.block.index()].defined = 0);
        }
    }

    /// Marks, and returns, the members of the group just searched that are live into over `crowd / 2` crowded blocks.
    fn choose_residents(&mut self, problem: &Problem, group: usize, crowd: u32) -> u64 {
        let (mut counts, mut residents) = ([0; 64], 0u64);
        for sets in self.reached.iter().map(|block| &self.sets[block.index()]).filter(|sets| sets.listed >= crowd) {
            for member in bits(sets.live_in & !residents) {
                counts[member] += 1;
                residents |= u64::from(counts[member] > crowd / 2) << member;
            }
        }
        // No store can follow the last instruction of a block.
        let (mentions, mut excluded) = (self.group_starts[group] as usize..self.group_starts[group + 1] as usize, 0);
        for mention in self.grouped_mentions[mentions].iter().filter(|_| residents != 0) {
            let last = Inst(problem.blocks[mention.block.index()].insts.end - 1);
            if problem.operands_of(last).iter().any(|operand| operand.role.writes() && operand.value == mention.value) {
                excluded |= 1 << (self.global_number[mention.value.index()] % 64);
            }
        }
        residents &= !excluded;
        for member in bits(residents) {
            self.residents.resize(problem.values.len(), false);
            self.residents[self.globals[64 * group + member].index()] = true;
        }
        residents
    }

    #[inline]
    fn make_live_in(&mut self, block: Block, members: u64) {
        let sets = &mut self.sets[block.index()];
        let new = members & !(sets.defined | sets.live_in);
        if new == 0 {
            return;
        }
        if sets.live_in == 0 {
            self.reached.push(block);
        }
        if sets.pending == 0 {
            self.work.push(block);
        }
        sets.live_in |= new;
        sets.pending |= new;
    }

    fn list_live_ins(&mut self, problem: &Problem) {
        let ends = &mut self.live_in_starts;
        refill(ends, problem.blocks.len() + 1, 0);
        self.found.iter().for_each(|&(block, _, members)| ends[block.index()] += members.count_ones());
        let total = crate::accumulate(ends);
        self.live_ins.resize(total, LiveIn { value: Value(0), next: NextRead::NEVER });
        for &(block, group, mut members) in &self.found {
            let (end, globals) = (&mut ends[block.index()], &self.globals[group as usize * 64..]);
            let mut free = self.live_ins[..*end as usize].iter_mut();
            while members != 0
                && let Some(live) = free.next_back()
            {
                live.value = globals[members.trailing_zeros() as usize];
                members &= members - 1;
            }
            *end = free.len() as u32;
        }
    }

    fn scan(&mut self, problem: &Problem) {
        let unopened = Segment { start: u32::MAX, end: u32::MAX };
        refill(
            &mut self.cursors,
            problem.values.len(),
            Cursor { next: NextRead::NEVER, later: NextRead::NEVER, open: unopened },
        );
        for (cursor, _) in self.cursors.iter_mut().zip(&self.residents).filter(|&(_, &is_resident)| is_resident) {
            cursor.open = Segment { start: 0, end: 2 * problem.insts.len() as u32 };
        }
        self.next.resize(problem.operands.len(), NextRead::NEVER);
        self.param_next.resize(problem.params.len(), NextRead::NEVER);
        self.closed.clear();
        (0..problem.blocks.len()).rev().for_each(|block| self.scan_block(problem, Block::new(block)));

        // A counting sort. Each value's segments were closed last to first, and its first is still open.
        let ends = &mut self.segment_starts;
        ends.clear();
        ends.extend(self.cursors.iter().map(|cursor| u32::from(cursor.open.start != u32::MAX)));
        ends.push(0);
        self.closed.iter().for_each(|(value, _)| ends[value.index()] += 1);
        self.segments.resize(crate::accumulate(ends), unopened);
        let (ends, segments) = (&mut ends[..], &mut self.segments[..]);
        for &(value, segment) in &self.closed {
            ends[value.index()] -= 1;
            segments[ends[value.index()] as usize] = segment;
        }
        for (end, cursor) in ends.iter_mut().zip(&self.cursors).filter(|(_, cursor)| cursor.open.start != u32::MAX) {
            *end -= 1;
            segments[*end as usize] = cursor.open;
        }
    }

    fn scan_block(&mut self, problem: &Problem, block: Block) {
        let data = &problem.blocks[block.index()];
        let (start, end) = (2 * data.insts.start, 2 * data.insts.end);
        for edge in problem.edges_of(block) {
            let (range, cursors) = (self.live_in_range(edge.target), &mut self.cursors[..]);
            for live in &self.live_ins[range] {
                cursors[live.value.index()].read(live.value, end, NextRead::BEYOND, &mut self.closed);
            }
            for &arg in problem.args_of(edge) {
                cursors[arg.index()].read(arg, end, NextRead::BEYOND, &mut self.closed);
            }
        }
        if self.has_residents() {
            let operands = problem.operands[operands_of_block(problem, data)].iter();
            let results = operands.filter(|operand| operand.role.writes()).map(|operand| &operand.value);
            for value in results.chain(problem.params_of(block)).filter(|value| self.residents[value.index()]) {
                self.cursors[value.index()].next = NextRead::BEYOND;
            }
        }
        for inst in data.insts.range().rev() {
            let range = problem.insts[inst].operands.range();
            self.scan_inst(inst as u32, range.start, &problem.operands[range]);
        }
        for index in data.params.range() {
            let param = problem.params[index];
            self.param_next[index] = self.cursors[param.index()].define(param, start, start + 1, &mut self.closed);
        }
        let (range, cursors) = (self.live_in_range(block), &mut self.cursors[..]);
        for live in &mut self.live_ins[range] {
            let cursor = &mut cursors[live.value.index()];
            live.next = core::mem::replace(&mut cursor.next, NextRead::NEVER);
            cursor.open.start = cursor.open.start.min(start);
        }
        if self.has_residents() {
            // Those that only a successor lists.
            for index in problem
                .edges_of(block)
                .iter()
                .flat_map(|edge| self.live_in_starts[edge.target.index()]..self.live_in_starts[edge.target.index() + 1])
            {
                self.cursors[self.live_ins[index as usize].value.index()].next = NextRead::NEVER;
            }
        }
    }

    #[inline]
    fn scan_inst(&mut self, inst: u32, first: usize, operands: &[Operand]) {
        let (cursors, next) = (&mut self.cursors[..], &mut self.next[first..first + operands.len()]);
        // Backward, so that of two results with one name the later is the one that lives.
        for (&Operand { value, role, .. }, next) in operands.iter().zip(next.iter_mut()).rev() {
            if role.writes() {
                let start = 2 * inst + u32::from(role == Role::Def);
                *next = cursors[value.index()].define(value, start, 2 * inst + 2, &mut self.closed);
            }
        }
        for (&Operand { value, role, .. }, next) in operands.iter().zip(next) {
            if role.writes() {
                continue;
            }
            let cursor = &mut cursors[value.index()];
            if cursor.next != NextRead(inst) {
                cursor.later = cursor.next;
            }
            *next = cursor.later;
            let end = 2 * inst + 1 + u32::from(role == Role::Late);
            cursor.read(value, end, NextRead(inst), &mut self.closed);
            if role == Role::Late {
                cursor.open.end = cursor.open.end.max(end);
            }
        }
    }
}

/// The positions of the bits of `mask`, rising.
fn bits(mask: u64) -> impl Iterator<Item = usize> {
    core::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

impl Cursor {
    /// Makes its `value` live up to `end`.
    #[inline(always)]
    fn read(&mut self, value: Value, end: u32, next: NextRead, closed: &mut Vec<(Value, Segment)>) {
        if self.next == NextRead::NEVER && self.open.start > end {
            if self.open.start != u32::MAX {
                closed.push((value, self.open));
            }
            self.open = Segment { start: end, end };
        }
        self.next = next;
    }

    /// Ends the life of its `value` at `start`, and gives its first read. If it has none, it lasts until `dead_end`.
    #[inline(always)]
    fn define(&mut self, value: Value, start: u32, dead_end: u32, closed: &mut Vec<(Value, Segment)>) -> NextRead {
        let next = self.next;
        self.read(value, dead_end, NextRead::NEVER, closed);
        self.open.start = self.open.start.min(start);
        next
    }
}
