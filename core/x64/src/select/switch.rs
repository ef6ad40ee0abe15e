//! Switches: jump tables where the cases are dense, bit tests where they are close and few, and else a search.

use regcert_ir::{self as ir, Block, Inst};
use regcert_model::x64::{Address, Anchor, Cond, Op, Size};
use regcert_model::{Edge, Type};

use super::Selection;
use super::control::Detours;
use super::draft::{Exit, Register};
use super::operand::Literal;

/// A table pays from this many runs of cases.
const FEWEST_FOR_TABLE: usize = 5;
/// A table has at most this many entries for each run.
const MOST_ENTRIES_PER_RUN: u64 = 10;
/// So many runs are tried one by one.
const MOST_IN_SEQUENCE: usize = 3;

/// Neighbouring cases with one target.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    exit: Exit,
    weight: f32,
}

#[derive(Clone, Copy)]
struct Switch {
    /// An `i32` or an `i64`, compared as signed.
    value: Register,
    /// Whether its register is zero-extended to 64 bits.
    is_wide: bool,
    /// Where other values go, unless there are none.
    default: Option<Exit>,
    default_weight: f32,
}

/// A case's value, target and probability.
type Case = (i64, Block, f32);

impl Selection<'_> {
    pub(super) fn switch(&mut self, inst: Inst, detours: &mut Detours) {
        let (operands, targets) = (self.ir.operands(inst), self.ir.targets(inst));
        let probabilities = self.frequencies.probabilities(self.ir, inst);
        let is_narrow = self.ir.ty(operands[0]).bits() < 32;
        let number = |case| if is_narrow { self.unsigned(case).map(|bits| bits as i64) } else { self.signed(case) };
        let cases = (1..targets.len()).filter(|&index| targets[index] != targets[0]);
        let cases: Vec<_> =
            cases.filter_map(|index| Some((number(operands[index])?, targets[index], probabilities[index]))).collect();
        let is_total =
            !cases.is_empty() && self.ir.insts(targets[0]).all(|inst| self.ir[inst].op == ir::Op::Unreachable);
        let default_weight = (1.0 - cases.iter().map(|case| case.2).sum::<f32>()).max(f32::EPSILON);
        let default = (!is_total).then(|| self.exit(targets[0], detours));
        let runs = self.runs(cases, detours);
        // A table or a bit test may want all 64 bits, which often cost nothing.
        let is_wide = runs.len() > MOST_IN_SEQUENCE && (is_narrow || self.facts.extends_freely(self.ir, operands[0]));
        let ty = if self.ir.ty(operands[0]).bits() == 64 { Type::I64 } else { Type::I32 };
        let value = self.zero_extended(operands[0], if is_wide { Type::I64 } else { ty }).viewed_as(ty);
        self.decide(Switch { value, is_wide, default, default_weight }, &runs);
    }

    /// An `indirectbr` that is one of several. Their edges differ, so a label cannot be the address of one: the object
    /// gives the function's labels consecutive bytes of data instead, in the order of their symbols.
    pub(super) fn switch_on_label(&mut self, inst: Inst, detours: &mut Detours) {
        let mut symbols: Vec<_> = self.ir.labels.iter().map(|&(symbol, _)| symbol).collect();
        symbols.sort_unstable();
        let labels = self.labels_among(self.ir.targets(inst));
        let rank = |symbol| symbols.partition_point(|&other| other < symbol) as i64;
        let cases: Vec<_> =
            labels.iter().map(|&(symbol, block)| (rank(symbol), block, 1.0 / labels.len() as f32)).collect();
        if cases.is_empty() {
            return self.code.op(Op::Ud2).emit();
        }
        let runs = self.runs(cases, detours);
        let first = Address::at(Anchor::Symbol(self.symbol(symbols[0])), 0);
        let (first, address) = (self.address_register(first, true), self.register(self.ir.operands(inst)[0]));
        let value = self.compute(Op::Sub, address, first);
        self.decide(Switch { value, is_wide: true, default: None, default_weight: 0.0 }, &runs);
    }

    fn runs(&mut self, mut cases: Vec<Case>, detours: &mut Detours) -> Vec<Run> {
        cases.sort_unstable_by_key(|&(number, target, _)| (target, number));
        let mut runs = Vec::new();
        for same in cases.chunk_by(|a, b| a.1 == b.1) {
            let exit = self.exit(same[0].1, detours);
            runs.extend(same.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| Run {
                low: run[0].0,
                high: run[run.len() - 1].0,
                exit,
                weight: run.iter().map(|case| case.2).sum(),
            }));
        }
        runs.sort_unstable_by_key(|run| run.low);
        runs
    }

    fn decide(&mut self, switch: Switch, runs: &[Run]) {
        let (Some(first), Some(last)) = (runs.first(), runs.last()) else {
            return switch.default.into_iter().for_each(|default| self.code.jump(default));
        };
        let span = last.high.abs_diff(first.low);
        let comparisons: usize = runs.iter().map(|run| 1 + usize::from(run.low != run.high)).sum();
        if span < 64 && comparisons > 2 * by_exit(runs).len() {
            return self.test_membership(switch, runs);
        }
        let is_dense = runs.len() >= FEWEST_FOR_TABLE && span / MOST_ENTRIES_PER_RUN < runs.len() as u64;
        if is_dense && !self.module.details(self.ir.symbol).no_jump_tables {
            return self.jump_through_table(switch, runs);
        }
        if runs.len() <= MOST_IN_SEQUENCE {
            return self.try_in_turn(switch, runs);
        }
        // The widest gap, so that dense parts stay whole; among gaps alike, the one nearest the middle. The margin keeps
        // the search shallow.
        let margin = if runs.len() > 64 { runs.len() / 8 } else { 1 };
        let merit = |&at: &usize| {
            let gap = runs[at].low.abs_diff(runs[at - 1].high);
            (gap.ilog2() / 3, std::cmp::Reverse(at.abs_diff(runs.len() / 2)))
        };
        let (lower, upper) = runs.split_at((margin..=runs.len() - margin).max_by_key(merit).unwrap_or(margin));
        let half = Switch { default_weight: switch.default_weight / 2.0, ..switch };
        let labels = [self.code.label(None), self.code.label(None)];
        self.compare_with(switch.value, upper[0].low);
        self.code.branch(Cond::L, labels[0], labels[1], half.weight(lower) / switch.weight(runs));
        for (label, part) in labels.into_iter().zip([lower, upper]) {
            self.code.start(label, &[]);
            self.decide(half, part);
        }
    }

    fn try_in_turn(&mut self, switch: Switch, runs: &[Run]) {
        let mut runs = runs.to_vec();
        runs.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        for (index, run) in runs.iter().enumerate() {
            let is_last = index + 1 == runs.len();
            let next = if is_last { switch.default } else { Some(self.code.label(None).into()) };
            let Some(next) = next else { return self.code.jump(run.exit) };
            let cond = if run.low == run.high {
                self.compare_with(switch.value, run.low);
                Cond::E
            } else {
                let offset = self.offset_from(switch.value, run.low);
                self.compare_with(offset, run.high - run.low);
                Cond::Be
            };
            self.code.branch(cond, run.exit, next, run.weight / switch.weight(&runs[index..]));
            if !is_last {
                self.code.start(next.label, &[]);
            }
        }
    }

    fn test_membership(&mut self, switch: Switch, runs: &[Run]) {
        let high = runs[runs.len() - 1].high;
        let low = if runs[0].low >= 0 && high < 64 { 0 } else { runs[0].low };
        let offset = self.offset_within(switch, runs, low, high - low >= 32);
        let (groups, ty) = (by_exit(runs), if high - low < 32 { Type::I32 } else { Type::I64 });
        let mut left = switch.weight(runs);
        for (index, &(exit, weight)) in groups.iter().enumerate() {
            let is_last = index + 1 == groups.len();
            let next = if is_last { switch.default } else { Some(self.code.label(None).into()) };
            let Some(next) = next else { return self.code.jump(exit) };
            let members = runs.iter().filter(|run| run.exit == exit).flat_map(|run| run.low..=run.high);
            let mask = self.integer(members.fold(0, |mask, case| mask | 1 << (case - low)), ty);
            self.code.op(Op::Bt).read(mask, mask.size()).read(offset, mask.size()).emit();
            self.code.branch(Cond::B, exit, next, (weight / left).clamp(0.0, 1.0));
            left -= weight;
            if !is_last {
                self.code.start(next.label, &[]);
            }
        }
    }

    fn jump_through_table(&mut self, switch: Switch, runs: &[Run]) {
        let is_near_zero = (0..=2).contains(&runs[0].low);
        let (low, high) = (if is_near_zero { 0 } else { runs[0].low }, runs[runs.len() - 1].high);
        let index = self.offset_within(switch, runs, low, true);
        let mut entries = vec![switch.default.unwrap_or(runs[0].exit); (high - low) as usize + 1];
        for run in runs {
            entries[(run.low - low) as usize..=(run.high - low) as usize].fill(run.exit);
        }
        let mut edges = by_exit(runs);
        edges.extend(
            switch.default.filter(|default| entries.contains(default)).map(|exit| (exit, switch.default_weight / 2.0)),
        );
        edges.sort_unstable_by_key(|(exit, _)| exit.label);
        let total: f32 = edges.iter().map(|edge| edge.1).sum();

        let table = Address::at(Anchor::Table(self.code.function.tables.len() as u32), 0);
        let table = self.literal(Literal::Address(table), Type::I64, true);
        let entry = self.code.temporary(Type::I64);
        let place = Address { index: Some(index.value), scale: 4, ..Address::based(table.value, 0) };
        self.code.op(Op::Movsxd).write(entry, Size::Qword).source(place, Size::Dword).emit();
        let target = self.code.temporary(Type::I64);
        self.code.op(Op::Add).update(target, entry, Size::Qword).read(table, Size::Qword).emit();
        let first = self.code.next_edge();
        let edge_to = |exit: &Exit| Edge::new(first + edges.partition_point(|edge| edge.0.label < exit.label));
        self.code.function.tables.push(entries.iter().map(edge_to).collect());
        let edges = edges.iter().map(|&(exit, weight)| (exit, weight / total));
        self.code.op(Op::Jmp).read(target, Size::Qword).edges(edges).emit();
    }

    /// The value less `low`, as an `i64` if `is_wide`. Values past the last of `runs`, or below `low`, have left.
    fn offset_within(&mut self, switch: Switch, runs: &[Run], low: i64, is_wide: bool) -> Register {
        let Switch { value, .. } = switch;
        let offset = if switch.is_wide && low == 0 {
            value.viewed_as(Type::I64)
        } else if is_wide && value.ty != Type::I64 {
            let offset = self.code.temporary(Type::I64);
            let builder = self.code.op(if low == 0 { Op::Mov } else { Op::Lea }).write(offset, Size::Dword);
            match low {
                0 => builder.source(value, Size::Dword).emit(),
                _ => builder.sum(Some(value), None, (low as i32).wrapping_neg(), Size::Dword).emit(),
            }
            offset
        } else {
            self.offset_from(value, low)
        };
        if let Some(default) = switch.default {
            let inside = self.code.label(None);
            self.compare_with(offset.viewed_as(value.ty), runs[runs.len() - 1].high - low);
            self.code.branch(Cond::A, default, inside, switch.default_weight / 2.0 / switch.weight(runs));
            self.code.start(inside, &[]);
        }
        offset
    }

    fn offset_from(&mut self, value: Register, low: i64) -> Register {
        if low == 0 {
            return value;
        }
        let negated = self.integer_source(low.wrapping_neg(), value.ty);
        self.compute(Op::Add, value, negated)
    }

    fn compare_with(&mut self, value: Register, number: i64) {
        let number = self.integer_source(number, value.ty);
        self.code.op(Op::Cmp).source(value, value.size()).source(number, value.size()).emit();
    }
}

impl Switch {
    /// The weight of `runs` and the default together.
    fn weight(self, runs: &[Run]) -> f32 {
        runs.iter().map(|run| run.weight).sum::<f32>() + self.default_weight + f32::MIN_POSITIVE
    }
}

/// The distinct exits of `runs`, each with its weight.
fn by_exit(runs: &[Run]) -> Vec<(Exit, f32)> {
    let mut runs = runs.to_vec();
    runs.sort_by_key(|run| run.exit.label);
    let groups = runs.chunk_by(|a, b| a.exit == b.exit);
    groups.map(|same| (same[0].exit, same.iter().map(|run| run.weight).sum())).collect()
}
