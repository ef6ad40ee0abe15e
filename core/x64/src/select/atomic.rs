//! Atomic updates and fences. Every locked x86 instruction is sequentially consistent, so orderings matter little.

use regcert_ir::{self as ir, AtomicOp, Inst, Ordering};
use regcert_model::x64::{Access, Address, Cond, Op, Size, reg};
use regcert_model::{Constraint, Role, Type, Value};

use super::Selection;
use super::draft::{Exit, Register};
use super::float::by_precision;

impl Selection<'_> {
    pub(super) fn fence(&mut self, ordering: Ordering, single_thread: bool) {
        if ordering == Ordering::SeqCst && !single_thread {
            self.code.op(Op::Mfence).emit();
        }
    }

    /// An `xchg` or `xadd`, which leaves the old contents of `address` in `old`.
    pub(super) fn exchange(&mut self, op: Op, old: Register, address: Address<Value>, value: Register) {
        let access = if op == Op::Xchg { Access::Volatile } else { Access::Locked };
        self.code.op(op).source(address, value.size()).update(old, value, value.size()).access(access).emit();
    }

    fn locked_compare(&mut self, old: Register, address: Address<Value>, expected: Register, new: Register) {
        let builder = self.code.op(Op::Cmpxchg).source(address, new.size()).read(new, new.size());
        builder.fixed(Role::Use, expected, reg::RAX).fixed(Role::Def, old, reg::RAX).access(Access::Locked).emit();
    }

    pub(super) fn compare_exchange(&mut self, inst: Inst) {
        let &[pointer, expected, new] = self.ir.operands(inst) else { return };
        let (address, expected, new) = (self.address(pointer), self.register(expected), self.register(new));
        let old = self.result(inst);
        self.locked_compare(old, address, expected, new);
        self.keep_flag_result(inst);
    }

    pub(super) fn atomic_update(&mut self, inst: Inst, op: AtomicOp) {
        let &[pointer, operand] = self.ir.operands(inst) else { return };
        if !matches!(self.ir.ty(operand), ir::Type::Int(8..) | ir::Type::Ptr) && !self.require_sse_float(operand) {
            return;
        }
        let is_read = self.is_wanted(self.ir.result(inst));
        let (result, address, value) = (self.result(inst), self.address(pointer), self.register(operand));
        let in_place = match op {
            AtomicOp::Add => Some(Op::Add),
            AtomicOp::Sub => Some(Op::Sub),
            AtomicOp::And => Some(Op::And),
            AtomicOp::Or => Some(Op::Or),
            AtomicOp::Xor => Some(Op::Xor),
            _ => None,
        };
        match (op, in_place) {
            (_, Some(op)) if !is_read => {
                self.code.op(op).source(address, value.size()).read(value, value.size()).access(Access::Locked).emit();
            }
            (AtomicOp::Xchg, _) if value.ty.is_int() => self.exchange(Op::Xchg, result, address, value),
            (AtomicOp::Add, _) => self.exchange(Op::Xadd, result, address, value),
            (AtomicOp::Sub, _) => {
                let negated = self.code.temporary(value.ty);
                self.unary(Op::Neg, negated, value);
                self.exchange(Op::Xadd, result, address, negated);
            }
            _ => self.retry(result, address, |this, old| match in_place {
                Some(op) => this.compute(op, old, value),
                None => this.updated(op, old, value),
            }),
        }
    }

    /// Replaces the contents of `address` by `update` of them, trying until no other thread comes between.
    fn retry(
        &mut self,
        result: Register,
        address: Address<Value>,
        update: impl FnOnce(&mut Self, Register) -> Register,
    ) {
        let ty = if result.ty.is_int() { result.ty } else { by_precision(result.ty, Type::I32, Type::I64) };
        let [first, expected, seen] = [(); 3].map(|()| self.code.temporary(ty));
        let (again, done) = (self.code.label(None), self.code.label(None));
        self.load_register(first, address);
        let args = self.code.list(&[first.value]);
        self.code.jump(Exit { label: again, args });
        self.code.start(again, &[expected.value]);
        let old = if result.ty == ty { expected } else { self.transferred(expected, result.ty) };
        let new = update(self, old);
        let new = if result.ty == ty { new } else { self.transferred(new, ty) };
        self.locked_compare(seen, address, expected, new);
        let args = self.code.list(&[seen.value]);
        self.code.branch(Cond::E, done, Exit { label: again, args }, 0.99);
        self.code.start(done, &[]);
        if result.ty == ty { self.code.copy(result, seen) } else { self.transfer(result, seen) }
    }

    /// `old op value`, for the operations that are no single integer instruction.
    fn updated(&mut self, op: AtomicOp, old: Register, value: Register) -> Register {
        let (new, size) = (self.code.temporary(old.ty), old.size());
        let mut keep_if = |cond| {
            self.code.op(Op::Cmp).read(old, size).source(value, size).emit();
            self.conditional_move(cond, new, old.into(), value);
        };
        match op {
            AtomicOp::Max => keep_if(Cond::G),
            AtomicOp::Min => keep_if(Cond::L),
            AtomicOp::UMax => keep_if(Cond::A),
            AtomicOp::UMin => keep_if(Cond::B),
            AtomicOp::Nand => {
                let both = self.compute(Op::And, old, value);
                self.unary(Op::Not, new, both);
            }
            AtomicOp::FAdd => self.sse(by_precision(old.ty, Op::Addss, Op::Addsd), new, old, value, size),
            AtomicOp::FSub => self.sse(by_precision(old.ty, Op::Subss, Op::Subsd), new, old, value, size),
            AtomicOp::FMax | AtomicOp::FMin => {
                let ops = if op == AtomicOp::FMax { (Op::Maxss, Op::Maxsd) } else { (Op::Minss, Op::Minsd) };
                // The instruction gives `old` if either is a NaN, which is right unless `old` is.
                let (extreme, is_nan) = (self.code.temporary(old.ty), self.code.temporary(old.ty));
                self.sse(by_precision(old.ty, ops.0, ops.1), extreme, value, old, size);
                let unordered = 3;
                let builder = self.code.op(by_precision(old.ty, Op::Cmpss, Op::Cmpsd)).update(is_nan, old, size);
                builder.named(Role::Use, old, Constraint::Reg, size).imm(unordered).emit();
                let [from_value, from_extreme] = [(Op::Andps, value), (Op::Andnps, extreme)].map(|(op, input)| {
                    let part = self.code.temporary(old.ty);
                    self.sse(op, part, is_nan, input, Size::Xmmword);
                    part
                });
                self.sse(Op::Orps, new, from_value, from_extreme, Size::Xmmword);
            }
            _ => return value,
        }
        new
    }
}
