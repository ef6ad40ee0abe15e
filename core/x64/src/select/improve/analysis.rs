//! What one loop computes from its counters, and which uses of them could be served in another way.

use regcert_ir::{BinaryOp, Block, CastOp, Constant, Flags, Function, Inst, IntPredicate, Op, Symbol, Type, Value};
use rustc_hash::FxHashMap;

use super::editor::Editor;
use super::form::{Form, is_scale};
use super::{Loop, OFTEN};

/// Bounds the additions of constants that a value is followed through.
const MOST_STEPS: usize = 8;
/// Bounds each kind of thing that a plan is made for.
const MOST_USES: usize = 96;
const MOST_COUNTERS: usize = 8;

/// `first + trips * step`
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Series {
    pub first: Form,
    pub step: i64,
}

/// A phi of the source that goes up by a constant.
pub(super) struct Induction {
    pub phi: Value,
    /// What the latch passes it.
    pub next: Value,
    pub series: Series,
    /// Something that stays needs it.
    pub is_needed: bool,
}

/// A load or a store whose address is an invariant and a multiple of a value that follows no rule.
pub(super) struct Lookup {
    pub inst: Inst,
    pub table: Form,
    pub index: (Value, i64),
}

/// A multiplication in the header, of a series by an invariant.
pub(super) struct Product {
    pub inst: Inst,
    pub series: Series,
    pub factor: Value,
}

#[derive(Default)]
pub(super) struct Analysis {
    pub inductions: Vec<Induction>,
    /// The loads and the stores whose addresses are series.
    pub accesses: Vec<(Inst, Series)>,
    pub lookups: Vec<Lookup>,
    pub products: Vec<Product>,
    /// The latch's comparison, and the difference that it tests for zero.
    pub test: Option<(Inst, Series)>,
    /// About how many instructions each trip spends on all these.
    pub cost: f32,
}

struct Analyzer<'a, 'e> {
    editor: &'a mut Editor<'e>,
    found: Analysis,
    /// The sums that the loop computes, each with how many of its uses have been accounted for.
    forms: FxHashMap<Value, (Form, u32)>,
    /// One constant for each global, since equal ones need not be one value.
    globals: Vec<(Symbol, Value)>,
}

/// The value that `value` adds a constant to, and that constant.
fn stepped(function: &Function, value: Value) -> Option<(Value, i64)> {
    let inst = function.defining(value)?;
    match (function[inst].op, function.operands(inst)) {
        (Op::Address, &[base]) => Some((base, function.numbers(inst)[0])),
        (Op::Binary(BinaryOp::Add), &[left, right]) => Some((left, function.signed(right)?)),
        _ => None,
    }
}

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::I64 | Type::Ptr)
}

/// The position of its address among the operands of a load or a store.
pub(super) fn address_position(op: Op) -> Option<usize> {
    match op {
        Op::Load(_) => Some(0),
        Op::Store(_) => Some(1),
        _ => None,
    }
}

impl Analysis {
    pub fn of(editor: &mut Editor<'_>, own: &Loop<'_>, latch: Block, first_new: Value) -> Self {
        let found = Self::default();
        let mut this = Analyzer { editor, found, forms: FxHashMap::default(), globals: Vec::new() };
        let phis: Vec<_> = this.editor.function.phis(own.header).collect();
        phis.into_iter().for_each(|phi| _ = this.induction(phi, latch, first_new));
        let mut sums = Vec::new();
        for &(block, share) in own.blocks {
            for inst in this.editor.function.insts(block) {
                if this.sum(inst).is_some() {
                    sums.push((inst, share));
                } else if share >= OFTEN && this.access(inst).is_none() && block == own.header {
                    this.product(inst);
                }
            }
        }
        this.test(latch);
        this.weigh(&sums);
        this.found
    }
}

impl Analyzer<'_, '_> {
    fn induction(&mut self, inst: Inst, latch: Block, first_new: Value) -> Option<()> {
        let function = &*self.editor.function;
        let (phi, &[a, b]) = (function.result(inst), function.operands(inst)) else { return None };
        let is_written = phi < first_new && !function[inst].flags.contains(Flags::PROMOTED);
        if !is_word(function.ty(phi)) || !is_written || self.found.inductions.len() == MOST_COUNTERS {
            return None;
        }
        let (next, first) = if function.targets(inst)[0] == latch { (a, b) } else { (b, a) };
        let earlier = |&(value, total): &(Value, i64)| {
            stepped(function, value).map(|(inner, step)| (inner, total.wrapping_add(step)))
        };
        let (_, step) = std::iter::successors(Some((next, 0)), earlier).take(MOST_STEPS).find(|it| it.0 == phi)?;
        let first = self.invariant(first).filter(|_| step != 0)?;
        self.found.inductions.push(Induction { phi, next, series: Series { first, step }, is_needed: false });
        self.forms.insert(phi, (Form::of(phi), 0));
        Some(())
    }

    /// The form of a value from outside the loop.
    fn invariant(&mut self, mut value: Value) -> Option<Form> {
        let (function, mut offset) = (&mut *self.editor.function, 0i64);
        for _ in 0..MOST_STEPS {
            let Some((base, step)) = stepped(function, value).filter(|_| function.ty(value) == Type::Ptr) else {
                break;
            };
            (value, offset) = (base, offset.wrapping_add(step));
        }
        let form = match function.constant(value) {
            None => Form::of(value),
            Some(Constant::Bits(bits)) => Form::constant(bits as i64),
            Some(Constant::Symbol(symbol, addend)) if self.editor.module.global(symbol).thread_local.is_none() => {
                let known = self.globals.iter().find(|known| known.0 == symbol).map(|known| known.1);
                let global = known.unwrap_or_else(|| function.add_constant(Type::Ptr, Constant::Symbol(symbol, 0)));
                self.globals.extend((known.is_none() && self.globals.len() < MOST_USES).then_some((symbol, global)));
                Form::of(global).moved_by(addend)
            }
            Some(_) => return None,
        };
        Some(form.moved_by(offset))
    }

    fn series_of(&self, value: Value) -> Option<Series> {
        self.found.inductions.iter().find(|it| it.phi == value).map(|it| it.series)
    }

    /// Whether `value` changes from trip to trip by no known rule.
    fn is_irregular(&self, value: Value) -> bool {
        self.editor.is_inside(value) && self.series_of(value).is_none()
    }

    fn form(&mut self, value: Value) -> Option<Form> {
        let Some(&(form, _)) = self.forms.get(&value) else {
            return if self.editor.is_inside(value) { Some(Form::of(value)) } else { self.invariant(value) };
        };
        // To look through a shared integer would keep what it is made of alive beside it.
        let is_shared = self.editor.uses(value) > 1 && self.editor.function.ty(value) != Type::Ptr;
        Some(if is_shared && form.terms().iter().any(|term| self.is_irregular(term.0)) {
            Form::of(value)
        } else {
            form
        })
    }

    /// Notes that one use of `value` needs no more than its form.
    fn account_for(&mut self, value: Value) {
        if self.form(value) == self.forms.get(&value).map(|known| known.0) {
            self.forms.entry(value).and_modify(|known| known.1 += 1);
        }
    }

    fn series(&self, form: Form) -> Option<Series> {
        let mut series = Series { first: form, step: 0 };
        for &(value, factor) in form.terms().iter().filter(|term| self.editor.is_inside(term.0)) {
            let own = self.series_of(value)?;
            series.first = series.first.plus(&Form::of(value), factor.wrapping_neg())?.plus(&own.first, factor)?;
            series.step = series.step.wrapping_add(own.step.wrapping_mul(factor));
        }
        Some(series).filter(|series| !matches!(series.step, 0 | i64::MIN))
    }

    /// Gives `inst` its form, if it is a sum or a multiple.
    fn sum(&mut self, inst: Inst) -> Option<()> {
        use BinaryOp::*;
        let function = &*self.editor.function;
        let result =
            function.results(inst).next().filter(|&it| is_word(function.ty(it)) && self.editor.is_inside(it))?;
        let constant = |value| function.signed(value);
        let (offset, factors) = match (function[inst].op, function.operands(inst)) {
            (Op::Binary(Add), _) => (0, [1, 1, 0, 0]),
            (Op::Binary(Sub), _) => (0, [1, -1, 0, 0]),
            (Op::Binary(Mul), &[_, factor]) => (0, [constant(factor)?, 0, 0, 0]),
            (Op::Binary(Shl), &[_, count]) => {
                (0, [1 << constant(count).filter(|count| (0..64).contains(count))?, 0, 0, 0])
            }
            (Op::Binary(Xor), &[_, ones]) if constant(ones) == Some(-1) => (-1, [-1, 0, 0, 0]),
            (Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr), &[inner]) if is_word(function.ty(inner)) => {
                (0, [1, 0, 0, 0])
            }
            (Op::Address, operands) if operands.len() <= 4 => {
                let numbers = function.numbers(inst);
                (numbers[0], std::array::from_fn(|at| if at == 0 { 1 } else { numbers.get(at).copied().unwrap_or(0) }))
            }
            _ => return None,
        };
        let (mut form, operands) = (Form::constant(offset), function[inst].operands.range());
        for (operand, factor) in operands.clone().zip(factors) {
            form = form.plus(&self.form(self.editor.function.operands[operand])?, factor)?;
        }
        operands.for_each(|operand| self.account_for(self.editor.function.operands[operand]));
        self.forms.insert(result, (form, 0));
        Some(())
    }

    fn access(&mut self, inst: Inst) -> Option<()> {
        let pointer = self.editor.function.operands(inst)[address_position(self.editor.function[inst].op)?];
        let form = self.forms.get(&pointer)?.0;
        if self.found.accesses.len() + self.found.lookups.len() == MOST_USES {
            return None;
        }
        if let Some(series) = self.series(form) {
            self.found.accesses.push((inst, series));
        } else {
            let mut varying = form.terms().iter().copied().filter(|term| self.editor.is_inside(term.0));
            let index = varying.next().filter(|index| is_scale(index.1) && varying.next().is_none())?;
            let table = form.plus(&Form::of(index.0), -index.1)?;
            let is_mode =
                table.cost() == 0 || index.1 == 1 && matches!(table.terms(), &[(_, factor)] if is_scale(factor));
            self.found.lookups.push((!is_mode && self.is_irregular(index.0)).then_some(Lookup {
                inst,
                table,
                index,
            })?);
        }
        self.account_for(pointer);
        Some(())
    }

    fn product(&mut self, inst: Inst) -> Option<()> {
        let function = &*self.editor.function;
        let (Op::Binary(BinaryOp::Mul), &[a, b]) = (function[inst].op, function.operands(inst)) else { return None };
        let (counted, factor) = if self.editor.is_inside(a) { (a, b) } else { (b, a) };
        if self.editor.is_inside(factor)
            || function.constant(factor).is_some()
            || self.found.products.len() == MOST_COUNTERS
        {
            return None;
        }
        let series = self.series(self.forms.get(&counted)?.0)?;
        self.found.products.push(Product { inst, series, factor });
        self.found.cost += 2.0;
        self.account_for(counted);
        Some(())
    }

    fn test(&mut self, latch: Block) -> Option<()> {
        let function = &*self.editor.function;
        let condition = *function.operands(function.terminator(latch)).first()?;
        let inst = function
            .defining(condition)
            .filter(|_| self.editor.uses(condition) == 1 && self.editor.is_inside(condition))?;
        let (Op::ICmp(IntPredicate::Eq | IntPredicate::Ne), &[left, right]) =
            (function[inst].op, function.operands(inst))
        else {
            return None;
        };
        let is_free = function.bits(right) == Some(0);
        if !is_word(function.ty(left)) {
            return None;
        }
        let difference = self.form(left)?.plus(&self.form(right)?, -1)?;
        let series = self.series(difference)?;
        self.found.inductions.iter().find(|it| it.series.step.wrapping_abs() == series.step.abs())?;
        self.found.test = Some((inst, series));
        self.found.cost += if is_free { 0.0 } else { 1.0 };
        [left, right].into_iter().for_each(|operand| self.account_for(operand));
        Some(())
    }

    /// Finds what stays needed, and adds the cost of the other `sums`.
    fn weigh(&mut self, sums: &[(Inst, f32)]) {
        for position in 0..self.found.inductions.len() {
            self.account_for(self.found.inductions[position].next);
        }
        let function = &*self.editor.function;
        for &(inst, share) in sums.iter().rev() {
            let (result, operands) = (function.result(inst), function.operands(inst));
            let uses = self.editor.uses(result);
            if self.forms[&result].1 < uses {
                operands.iter().for_each(|operand| _ = self.forms.entry(*operand).and_modify(|known| known.1 = 0));
                continue;
            }
            let is_step = self.found.inductions.iter().any(|it| it.next == result);
            let has_index = |base| {
                function.defining(base).is_some_and(|it| {
                    self.forms.contains_key(&base) && function.operands(it).len() > 1 && function[it].op == Op::Address
                })
            };
            let cost = match (function[inst].op, operands) {
                (Op::Address, &[base, _, ..]) => {
                    let products = function.numbers(inst)[1..].iter().filter(|&&scale| !is_scale(scale)).count();
                    products + operands.len() - 2 + usize::from(has_index(base) || uses > 4)
                }
                (Op::Address | Op::Cast(_), _) => 0,
                _ if stepped(function, result).is_some() => usize::from(!is_step && uses > 2),
                _ => 1,
            };
            self.found.cost += share * cost as f32;
        }
        for induction in &mut self.found.inductions {
            induction.is_needed = self.forms[&induction.phi].1 < self.editor.uses(induction.phi);
            self.found.cost += 1.0;
        }
    }
}
