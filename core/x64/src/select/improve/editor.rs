//! Changes a function loop by loop. Instructions keep their numbers until the end, when all are laid out anew.

use regcert_ir::{BinaryOp, Block, Function, Inst, Module, Op, Span, Type, Value};
use regcert_model::x64;

use super::analysis::{Analysis, Product, address_position};
use super::form::Form;
use super::plan::Plan;
use super::{Counter, Loop};

pub(super) struct Editor<'a> {
    pub module: &'a Module,
    pub function: &'a mut Function,
    /// By value, as the function came.
    pub uses: Vec<u32>,
    /// By value: the header of the innermost loop that defines it, once that has been entered.
    homes: Vec<Option<Block>>,
    header: Block,
    /// The terminator of the preheader.
    before: Inst,
    /// What has been computed there.
    held: Vec<(Form, Value)>,
    /// Each instruction that is new or has moved, after the one that it is to stand before.
    pub placed: Vec<(Inst, Inst)>,
    pub counters: Vec<Counter>,
}

impl<'a> Editor<'a> {
    pub fn new(module: &'a Module, function: &'a mut Function) -> Self {
        let mut uses = vec![0; function.values.len()];
        for instruction in &function.instructions {
            function.operands[instruction.operands.range()].iter().for_each(|operand| uses[operand.index()] += 1);
        }
        let (homes, (held, placed, counters)) = (vec![None; uses.len()], Default::default());
        Self { module, function, uses, homes, header: Block(0), before: Inst(0), held, placed, counters }
    }

    /// Turns to a loop.
    pub fn enter(&mut self, own: &Loop<'_>) {
        (self.header, self.before) = (own.header, self.function.terminator(own.preheader));
        self.held.clear();
        for inst in own.blocks.iter().flat_map(|&(block, _)| self.function.insts(block)) {
            self.homes[self.function[inst].results.range()].fill(Some(own.header));
        }
    }

    /// Whether the current loop defines `value`.
    pub fn is_inside(&self, value: Value) -> bool {
        self.homes.get(value.index()) == Some(&Some(self.header))
    }

    pub fn uses(&self, value: Value) -> u32 {
        self.uses[value.index()]
    }

    pub fn move_out(&mut self, inst: Inst) {
        self.homes[self.function.result(inst).index()] = None;
        self.placed.push((self.before, inst));
    }

    /// Puts the instruction that `push` appends before `next`.
    fn place(&mut self, next: Inst, push: impl FnOnce(&mut Function) -> Inst) -> Inst {
        let blocks = std::mem::take(&mut self.function.blocks);
        let inst = push(self.function);
        (self.function.blocks, self.function[inst].line) = (blocks, self.function[next].line);
        self.placed.push((next, inst));
        inst
    }

    fn emit(&mut self, next: Inst, op: Op, operands: &[Value], ty: Type) -> Value {
        let inst = self.place(next, |function| function.push(op, operands, &[ty]));
        self.function.result(inst)
    }

    fn number(&mut self, number: i64) -> Value {
        self.function.add_bits(Type::I64, &[number as u64])
    }

    fn binary(&mut self, next: Inst, op: BinaryOp, left: Value, right: Value) -> Value {
        self.emit(next, Op::Binary(op), &[left, right], Type::I64)
    }

    fn address(&mut self, next: Inst, base: Value, offset: i64, indices: &[(Value, i64)]) -> Value {
        let (operands, numbers): (Vec<_>, Vec<_>) = [(base, offset)].iter().chain(indices).copied().unzip();
        let inst = self.place(next, |function| function.push(Op::Address, &operands, &[Type::Ptr]));
        self.function.set_numbers(inst, &numbers);
        self.function.result(inst)
    }

    /// `value + offset`, of the same type.
    fn moved(&mut self, next: Inst, value: Value, offset: i64) -> Value {
        match (offset, self.function.ty(value)) {
            (0, _) => value,
            (_, Type::Ptr) => self.address(next, value, offset, &[]),
            _ => {
                let offset = self.number(offset);
                self.binary(next, BinaryOp::Add, value, offset)
            }
        }
    }

    /// `form`, computed before the loop.
    fn hold(&mut self, form: Form) -> Value {
        if let Some(&(_, value)) = self.held.iter().find(|held| held.0 == form) {
            return value;
        }
        let (before, mut terms) = (self.before, form.terms().to_vec());
        terms.sort_by_key(|&(value, factor)| (factor == -1, factor != 1, self.function.ty(value) != Type::Ptr));
        let mut sum = match terms.first() {
            None => return self.number(form.offset),
            Some(&(value, 1)) => value,
            Some(&(value, -1)) => {
                let zero = self.number(0);
                self.binary(before, BinaryOp::Sub, zero, value)
            }
            Some(&(value, factor)) => {
                let factor = self.number(factor);
                self.binary(before, BinaryOp::Mul, value, factor)
            }
        };
        let (added, taken) = terms[1..].split_at(terms[1..].partition_point(|term| term.1 != -1));
        let offset = if added.is_empty() { form.offset } else { 0 };
        if !added.is_empty() {
            sum = self.address(before, sum, form.offset, added);
        }
        sum = taken.iter().fold(sum, |sum, &(value, _)| self.binary(before, BinaryOp::Sub, sum, value));
        sum = self.moved(before, sum, offset);
        self.held.push((form, sum));
        sum
    }

    fn set_operands(&mut self, inst: Inst, operands: &[Value]) {
        self.function[inst].operands = Span::append(&mut self.function.operands, operands);
    }

    /// A phi of the header that starts as `first`. `step` gives its next value.
    fn phi(&mut self, latch: Block, first: Value, step: impl FnOnce(&mut Self, Value) -> Value) -> (Value, Value) {
        let (top, ty) = (Inst(self.function.blocks[self.header.index()].start), self.function.ty(first));
        let inst = self.place(top, |function| function.push(Op::Phi, &[], &[ty]));
        let phi = self.function.result(inst);
        let next = step(self, phi);
        self.set_operands(inst, &[first, next]);
        self.function.set_targets(inst, &[self.function.block_of(self.before), latch]);
        (phi, next)
    }

    /// Gives the load or the store `inst` the address `table + index * scale`.
    fn redirect(&mut self, inst: Inst, table: Form, (index, scale): (Value, i64)) {
        let address = if table.terms().is_empty() && scale == 1 {
            self.address(inst, index, table.offset, &[])
        } else {
            let base = self.hold(table.without_offset());
            let (base, index) =
                if scale == 1 && self.function.ty(base) != Type::Ptr { (index, base) } else { (base, index) };
            self.address(inst, base, table.offset, &[(index, scale)])
        };
        let position =
            self.function[inst].operands.start as usize + address_position(self.function[inst].op).unwrap_or(0);
        self.function.operands[position] = address;
    }

    pub fn carry_out(&mut self, latch: Block, analysis: &Analysis, plan: &Plan) {
        let (header, end) = (self.header, self.function.terminator(latch));
        self.counters.extend(analysis.inductions.iter().map(|it| Counter {
            header,
            phi: it.phi,
            step: it.series.step,
            stride: None,
        }));
        self.add_up_products(latch, &analysis.products);
        // The counter that is tested steps last, and so leaves its flags for the branch.
        let mut order: Vec<_> = (0..plan.counters.len()).collect();
        order.sort_by_key(|&position| plan.test.is_some_and(|test| test.0 == position));
        let mut counters = vec![(Value(0), Value(0)); order.len()];
        for position in order {
            let (kept, step) = (plan.counters[position], plan.counters[position].series.step);
            counters[position] = kept
                .old
                .map(|old| (analysis.inductions[old].phi, analysis.inductions[old].next))
                .unwrap_or_else(|| {
                    let first = self.hold(kept.series.first);
                    let (phi, next) = self.phi(latch, first, |this, phi| this.moved(end, phi, step));
                    self.counters.push(Counter { header, phi, step, stride: None });
                    (phi, next)
                });
        }
        for (&(inst, _), mode) in analysis.accesses.iter().zip(&plan.modes) {
            let ((phi, next), kept) = (counters[mode.counter], plan.counters[mode.counter]);
            // Once a counter has stepped, its old value would take a second register.
            let has_stepped = kept.old.and(self.function.defining(next)).is_some_and(|step| {
                let (home, block) = (self.function.block_of(step), self.function.block_of(inst));
                if home == block { step < inst } else { home == header }
            });
            let behind = if has_stepped { kept.series.step.wrapping_mul(-mode.scale) } else { 0 };
            self.redirect(inst, mode.base.moved_by(behind), (if has_stepped { next } else { phi }, mode.scale));
        }
        analysis.lookups.iter().for_each(|lookup| self.redirect(lookup.inst, lookup.table, lookup.index));
        if let Some(((comparison, _), (counter, limit))) = analysis.test.zip(plan.test) {
            let limit = self.hold(limit);
            let condition = self.emit(end, self.function[comparison].op, &[counters[counter].1, limit], Type::I1);
            self.set_operands(end, &[condition]);
        }
    }

    /// The first of some products that differ by constant multiples of their factor becomes a phi, and each other a sum
    /// from the one before. Each keeps its value, which the checker compares with the source's.
    fn add_up_products(&mut self, latch: Block, products: &[Product]) {
        let kind = |it: &Product| (it.factor, it.series.step, it.series.first.without_offset());
        for (position, first) in products.iter().enumerate() {
            if products[..position].iter().any(|earlier| kind(earlier) == kind(first)) {
                continue;
            }
            // The witness needs a register that is sure to hold the factor.
            let (module, before) = (self.module, self.before);
            let copy = self
                .place(before, |function| function.push_machine(module, x64::Op::Copy, &[first.factor], &[Type::I64]));
            let stride = self.function.result(copy);
            let multiple = |this: &mut Self, count: i64| {
                this.hold(Form::ZERO.plus(&Form::of(stride), count).unwrap_or(Form::ZERO))
            };
            let start = match first.series.first {
                form if form.terms().is_empty() => multiple(self, form.offset),
                form => {
                    let counted = self.hold(form);
                    self.binary(before, BinaryOp::Mul, counted, stride)
                }
            };
            let (phi, _) = self.phi(latch, start, |this, phi| {
                this.function[first.inst].op = Op::Freeze;
                this.set_operands(first.inst, &[phi]);
                let (mut last, mut reached) = (phi, first.series.first.offset);
                for other in products[position + 1..].iter().filter(|other| kind(other) == kind(first)) {
                    let increase = multiple(this, other.series.first.offset.wrapping_sub(reached));
                    this.function[other.inst].op = Op::Binary(BinaryOp::Add);
                    this.set_operands(other.inst, &[last, increase]);
                    (last, reached) = (this.function.result(other.inst), other.series.first.offset);
                }
                let increase =
                    multiple(this, first.series.first.offset.wrapping_add(first.series.step).wrapping_sub(reached));
                this.binary(this.function.terminator(latch), BinaryOp::Add, last, increase)
            });
            self.counters.push(Counter { header: self.header, phi, step: first.series.step, stride: Some(stride) });
        }
    }
}
