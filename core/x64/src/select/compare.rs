//! Conditions. A comparison is made right before the branch, `cmov` or `setcc` that reads its flags.

use regcert_ir::{self as ir, BinaryOp, CastOp, FloatPredicate, Inst, IntPredicate};
use regcert_model::Type;
use regcert_model::x64::{Cond, Op, Size};

use super::Selection;
use super::draft::{Register, Source, exact_size};
use super::float::by_precision;
use super::operand::sign_extend;

pub(crate) fn negated(cond: Cond) -> Cond {
    Cond::ALL[cond as usize ^ 1]
}

/// The condition that holds with the operands exchanged.
fn swapped(cond: Cond) -> Cond {
    let pairs = [(Cond::B, Cond::A), (Cond::Be, Cond::Ae), (Cond::L, Cond::G), (Cond::Le, Cond::Ge)];
    pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == cond).map_or(cond, |pair| pair.1)
}

fn integer_cond(predicate: IntPredicate, is_bit: bool) -> Cond {
    let (cond, for_bits) = match predicate {
        IntPredicate::Eq => (Cond::E, Cond::E),
        IntPredicate::Ne => (Cond::Ne, Cond::Ne),
        IntPredicate::Ugt => (Cond::A, Cond::A),
        IntPredicate::Uge => (Cond::Ae, Cond::Ae),
        IntPredicate::Ult => (Cond::B, Cond::B),
        IntPredicate::Ule => (Cond::Be, Cond::Be),
        // A true `i1` is held as 1, and means -1.
        IntPredicate::Sgt => (Cond::G, Cond::B),
        IntPredicate::Sge => (Cond::Ge, Cond::Be),
        IntPredicate::Slt => (Cond::L, Cond::A),
        IntPredicate::Sle => (Cond::Le, Cond::Ae),
    };
    if is_bit { for_bits } else { cond }
}

/// The condition that is the second result of `op`, right after it.
pub(super) fn flag_result(op: ir::Op) -> Option<Cond> {
    use ir::Intrinsic::*;
    match op {
        ir::Op::CmpXchg(_) => Some(Cond::E),
        ir::Op::Intrinsic(UAddOverflow | USubOverflow) => Some(Cond::B),
        ir::Op::Intrinsic(SAddOverflow | SSubOverflow | SMulOverflow | UMulOverflow) => Some(Cond::O),
        _ => None,
    }
}

impl Selection<'_> {
    /// Gives the second result of `inst` its register, if a use has asked for one.
    pub(super) fn keep_flag_result(&mut self, inst: Inst) {
        let wanted = self.ir.results(inst).nth(1).filter(|&bit| self.is_wanted(bit));
        if let Some((bit, cond)) = wanted.zip(flag_result(self.ir[inst].op)) {
            let bit = self.defined(bit);
            self.set(cond, bit);
        }
    }

    /// `value` without the negations around it, and whether their number is odd.
    pub(super) fn strip_negations(&self, mut value: ir::Value) -> (ir::Value, bool) {
        let mut is_negated = false;
        for _ in 0..4 {
            match self.pattern(value) {
                Some((ir::Op::Binary(BinaryOp::Xor), &[inner, one], _)) if self.unsigned(one) == Some(1) => {
                    (value, is_negated) = (inner, !is_negated);
                }
                _ => break,
            }
        }
        (value, is_negated)
    }

    /// Sets the flags, and returns the condition under which the `i1` `value` is true.
    pub(super) fn condition(&mut self, value: ir::Value) -> Cond {
        let (value, is_negated) = self.strip_negations(value);
        let cond = match self.pattern(value) {
            Some((ir::Op::ICmp(_) | ir::Op::FCmp(_), _, inst)) if self.is_repeated(inst) => self.comparison(inst),
            Some((op, _, inst))
                if self.previous == Some(inst)
                    && let Some(cond) = flag_result(op)
                    && self.code.keeps_flags()
                    && self.ir.ty(self.ir.result(inst)) != ir::Type::I1 =>
            {
                // Asking for the other result makes sure that the instruction is selected.
                self.result(inst);
                cond
            }
            Some((ir::Op::Cast(CastOp::Trunc), &[whole], _)) if !self.ir.ty(whole).is_vector() => {
                let whole = self.register_or_memory(whole);
                self.code.op(Op::Test).source(whole, Size::Byte).imm(1).emit();
                Cond::Ne
            }
            _ => {
                let bit = self.register_or_memory(value);
                self.code.op(Op::Cmp).source(bit, Size::Byte).imm(0).emit();
                Cond::Ne
            }
        };
        if is_negated { negated(cond) } else { cond }
    }

    /// Whether each use makes the comparison `inst` again, because that keeps no more in registers than its result.
    pub(super) fn is_repeated(&self, inst: Inst) -> bool {
        let &[left, right] = self.ir.operands(inst) else { return false };
        let is_sole = self.facts[self.ir.result(inst)].uses == 1 && self.is_in_same_loop(inst);
        let is_cheap = self.facts[inst].block == self.current_block() || self.constant_bits(right).is_some();
        (is_sole || is_cheap)
            && matches!(self.ir.ty(left), ir::Type::Int(_) | ir::Type::Ptr | ir::Type::Float | ir::Type::Double)
    }

    pub(super) fn materialize_comparison(&mut self, inst: Inst) {
        let (result, cond) = (self.result(inst), self.comparison(inst));
        self.set(cond, result);
    }

    /// `result` is 1 if `cond` holds, and else 0.
    pub(super) fn set(&mut self, cond: Cond, result: Register) {
        self.code.op(Op::Setcc).cond(cond).write(result, Size::Byte).emit();
    }

    fn comparison(&mut self, inst: Inst) -> Cond {
        let (left, right) = (self.ir.operands(inst)[0], self.ir.operands(inst)[1]);
        let may_fold = self.facts[self.ir.result(inst)].uses == 1;
        match self.ir[inst].op {
            ir::Op::FCmp(predicate) => self.compare_floats(predicate, left, right),
            ir::Op::ICmp(predicate) => self.compare_integers(predicate, left, right, may_fold),
            _ => Cond::E,
        }
    }

    /// `may_fold` tells that nothing else repeats the comparison, so that it may do the loads of its operands.
    pub(super) fn compare_integers(
        &mut self,
        predicate: IntPredicate,
        mut left: ir::Value,
        mut right: ir::Value,
        may_fold: bool,
    ) -> Cond {
        let mut cond = integer_cond(predicate, self.ir.ty(left) == ir::Type::I1);
        let is_load = |this: &Self, value| may_fold && this.foldable_load(value).is_some();
        if self.constant_bits(left).is_some() || (is_load(self, right) && !is_load(self, left)) {
            (left, right, cond) = (right, left, swapped(cond));
        }
        let (ty, constant) = (self.type_of(left), self.immediate(right));
        let size = exact_size(ty);
        if matches!(cond, Cond::E | Cond::Ne)
            && constant == Some(0)
            && let Some((ir::Op::Binary(BinaryOp::And), &[a, b], _)) = self.sole_pattern(left)
        {
            let is_zero = self.test_bits(a, b, may_fold);
            return if cond == Cond::E { is_zero } else { negated(is_zero) };
        }
        // Comparisons with zero become `test`, or reuse the flags of the instruction before.
        let (cond, constant) = match (cond, constant) {
            (Cond::G, Some(-1)) => (Cond::Ns, Some(0)),
            (Cond::L, Some(0)) => (Cond::S, Some(0)),
            (Cond::L, Some(1)) => (Cond::Le, Some(0)),
            other => other,
        };
        let right = constant.map_or_else(|| Source::Reg(self.register(right)), Source::Imm);
        let left = if may_fold { self.register_or_memory(left) } else { self.register(left).into() };
        let builder = self.code.op(Op::Cmp);
        match (left, right) {
            (Source::Reg(left), Source::Reg(_)) => builder.read(left, size).source(right, size).emit(),
            _ => builder.source(left, size).source(right, size).emit(),
        }
        cond
    }

    /// Sets the flags, and returns the condition under which `a & b` is zero.
    fn test_bits(&mut self, a: ir::Value, b: ir::Value, may_fold: bool) -> Cond {
        let ty = self.type_of(a);
        let size = exact_size(ty);
        for (whole, mask) in [(a, b), (b, a)] {
            if let Some((ir::Op::Binary(BinaryOp::Shl), &[one, position], _)) = self.sole_pattern(mask)
                && self.unsigned(one) == Some(1)
                && size >= Size::Dword
            {
                let (whole, position) = (self.register(whole), self.register(position));
                self.code.op(Op::Bt).read(whole, size).read(position, size).emit();
                return Cond::Ae;
            }
        }
        let (a, b) = if self.foldable_load(b).is_some() || self.unsigned(a).is_some() { (b, a) } else { (a, b) };
        let whole = if may_fold { self.register_or_memory(a) } else { self.register(a).into() };
        let Some(mask) = self.unsigned(b) else {
            let mask = self.register(b);
            self.code.op(Op::Test).source(whole, size).read(mask, size).emit();
            return Cond::E;
        };
        let byte = mask.trailing_zeros().min(63) / 8;
        let (whole, size, mask) = match whole {
            _ if mask <= 0xff => (whole, Size::Byte, sign_extend(mask as i64, 8).into()),
            Source::Mem(address) if mask >> (8 * byte) <= 0xff => {
                let part = sign_extend((mask >> (8 * byte)) as i64, 8);
                (super::address::displaced(address, byte).into(), Size::Byte, part.into())
            }
            _ if mask <= 0xffff_ffff && size == Size::Qword => {
                (whole, Size::Dword, sign_extend(mask as i64, 32).into())
            }
            _ => (whole, size, self.integer_source(mask as i64, ty)),
        };
        let builder = self.code.op(Op::Test).source(whole, size);
        match mask {
            Source::Reg(mask) => builder.read(mask, size).emit(),
            _ => builder.source(mask, size).emit(),
        }
        Cond::E
    }

    /// Sets the flags as `ucomisd` does: unordered looks like equal and below at once, and sets parity.
    pub(super) fn order_floats(&mut self, left: ir::Value, right: ir::Value) {
        if self.require_sse_float(left) {
            let (right, left) = (self.register_or_memory(right), self.register(left));
            let op = by_precision(left.ty, Op::Ucomiss, Op::Ucomisd);
            self.code.op(op).read(left, left.size()).source(right, left.size()).emit();
        }
    }

    fn compare_floats(&mut self, predicate: FloatPredicate, left: ir::Value, right: ir::Value) -> Cond {
        use FloatPredicate::*;
        let (left, right) = if matches!(predicate, Olt | Ole | Ugt | Uge) { (right, left) } else { (left, right) };
        self.order_floats(left, right);
        self.float_cond(predicate)
    }

    /// The condition for `predicate` after `ucomisd` or `fucomip`, whose operands were exchanged for `olt`, `ole`,
    /// `ugt` and `uge`.
    pub(super) fn float_cond(&mut self, predicate: FloatPredicate) -> Cond {
        use FloatPredicate::*;
        let mut both = |first, second| {
            let [first, second] = [first, second].map(|cond| {
                let bit = self.code.temporary(Type::I8);
                self.set(cond, bit);
                bit
            });
            self.code.op(Op::Test).read(first, Size::Byte).read(second, Size::Byte).emit();
            Cond::Ne
        };
        match predicate {
            Ogt | Olt => Cond::A,
            Oge | Ole => Cond::Ae,
            Ult | Ugt => Cond::B,
            Ule | Uge => Cond::Be,
            One => Cond::Ne,
            Ueq => Cond::E,
            Ord => Cond::Np,
            Uno => Cond::P,
            Oeq => both(Cond::E, Cond::Np),
            Une => negated(both(Cond::E, Cond::Np)),
            False => both(Cond::P, Cond::Np),
            True => negated(both(Cond::P, Cond::Np)),
        }
    }

    /// `result = cond ? yes : no`, on integers.
    pub(super) fn conditional_move(&mut self, cond: Cond, result: Register, yes: Source, no: Register) {
        let size = result.full_size();
        self.code.op(Op::Cmovcc).cond(cond).update(result, no, size).source(yes, size).emit();
    }

    /// Selects a `select` whose condition is one bit.
    pub(super) fn select(&mut self, inst: Inst) {
        let (result, &[condition, yes, no]) = (self.result(inst), self.ir.operands(inst)) else { return };
        if !result.ty.is_int() {
            return self.select_in_sse(result, condition, yes, no);
        }
        if let Some((op, left, right)) = self.logical(inst) {
            let (left, right) = (self.register(left), self.register(right));
            return self.alu(if op == BinaryOp::And { Op::And } else { Op::Or }, result, left, right);
        }
        let (overwritten, _) = self.commute(no, yes);
        let is_flipped = if self.constant_bits(no).is_some() {
            false
        } else {
            self.constant_bits(yes).is_some() || overwritten != no
        };
        let (kept, other) = if is_flipped { (yes, no) } else { (no, yes) };
        let (kept, other) = (self.fresh_register(kept), self.register(other));
        let cond = self.condition(condition);
        self.conditional_move(if is_flipped { negated(cond) } else { cond }, result, other.into(), kept);
    }

    /// `inst` as an `and` or an `or` of two `i1`.
    pub(super) fn logical(&self, inst: Inst) -> Option<(BinaryOp, ir::Value, ir::Value)> {
        match (self.ir[inst].op, self.ir.operands(inst)) {
            (_, [.., last]) if self.ir.ty(*last) != ir::Type::I1 => None,
            (ir::Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[left, right]) => Some((op, left, right)),
            (ir::Op::Select, &[left, right, no]) if self.unsigned(no) == Some(0) => Some((BinaryOp::And, left, right)),
            (ir::Op::Select, &[left, yes, right]) if self.unsigned(yes) == Some(1) => Some((BinaryOp::Or, left, right)),
            _ => None,
        }
    }

    /// SSE has no conditional move, so this branches.
    fn select_in_sse(&mut self, result: Register, condition: ir::Value, yes: ir::Value, no: ir::Value) {
        if self.float_extreme(result, condition, yes, no) {
            return;
        }
        let join = self.code.label(None);
        let [yes, no] = [yes, no].map(|value| {
            let value = self.fresh_register(value).value;
            super::draft::Exit { label: join, args: self.code.list(&[value]) }
        });
        let cond = self.condition(condition);
        self.code.branch(cond, yes, no, 0.5);
        self.code.start(join, &[result.value]);
    }
}
