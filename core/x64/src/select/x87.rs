//! `long double`. Its bits live in the low ten bytes of an SSE register, and visit the x87 stack through the frame.
//!
//! Invariant: the x87 stack is empty between any two instructions of the IR.

use regcert_ir::{self as ir, BinaryOp, CastOp, FloatPredicate, Inst, Intrinsic};
use regcert_model::Type;
use regcert_model::x64::{Access, Arg, Op, Size};

use super::Selection;
use super::address::displaced;
use super::draft::Register;

/// The bits of the x87 control word that make it round toward zero.
const TOWARD_ZERO: i64 = 0xc00;

impl Selection<'_> {
    /// Selects an instruction with an `x86_fp80` among its operands or results. Calls, phis and selects do not come here.
    pub(super) fn x87(&mut self, inst: Inst) {
        let (op, operands) = (self.ir[inst].op, self.ir.operands(inst));
        let access_of = |access: ir::Access| if access.is_plain() { Access::Plain } else { Access::Volatile };
        match (op, operands) {
            (ir::Op::Store(access), &[value, pointer]) => {
                let (address, value) = (self.address(pointer), self.register(value));
                self.x87_push(value);
                return self.code.op(Op::Fstp).source(address, Size::Tbyte).access(access_of(access)).emit();
            }
            (ir::Op::FCmp(predicate), &[left, right]) => return self.x87_compare(inst, predicate, left, right),
            (ir::Op::Cast(CastOp::FpTrunc | CastOp::FpToSi), &[input]) => return self.x87_narrow(inst, input),
            (ir::Op::Load(access), &[pointer]) => {
                let address = self.address(pointer);
                self.code.op(Op::Fld).source(address, Size::Tbyte).access(access_of(access)).emit();
            }
            (ir::Op::Cast(op @ (CastOp::FpExt | CastOp::SiToFp)), &[input]) => {
                let (input, scratch) = (self.register(input), self.scratch());
                self.store_register(scratch, input);
                self.code.op(if op == CastOp::FpExt { Op::Fld } else { Op::Fild }).source(scratch, input.size()).emit();
            }
            _ => self.x87_compute(op, operands),
        }
        let result = self.result(inst);
        self.x87_pop(result);
    }

    /// Leaves the result of some arithmetic on the x87 stack.
    fn x87_compute(&mut self, op: ir::Op, operands: &[ir::Value]) {
        let op = match op {
            ir::Op::Binary(BinaryOp::FAdd) => Op::Faddp,
            ir::Op::Binary(BinaryOp::FSub) => Op::Fsubp,
            ir::Op::Binary(BinaryOp::FMul) => Op::Fmulp,
            ir::Op::Binary(BinaryOp::FDiv) => Op::Fdivp,
            ir::Op::FNeg => Op::Fchs,
            ir::Op::Intrinsic(Intrinsic::FAbs) => Op::Fabs,
            ir::Op::Intrinsic(Intrinsic::Sqrt) => Op::Fsqrt,
            _ => return self.refuse_current(),
        };
        self.x87_push_all(operands);
        let builder = self.code.op(op);
        if operands.len() == 2 { builder.arg(Arg::St(1)).arg(Arg::St(0)).emit() } else { builder.emit() }
    }

    fn x87_compare(&mut self, inst: Inst, predicate: FloatPredicate, left: ir::Value, right: ir::Value) {
        use FloatPredicate::{Ole, Olt, Uge, Ugt};
        self.x87_push_all(&if matches!(predicate, Olt | Ole | Ugt | Uge) { [left, right] } else { [right, left] });
        self.code.op(Op::Fucomip).arg(Arg::St(0)).arg(Arg::St(1)).emit();
        self.code.op(Op::Fstp).arg(Arg::St(0)).emit();
        let (result, cond) = (self.result(inst), self.float_cond(predicate));
        self.set(cond, result);
    }

    /// Converts to a `float`, a `double` or an `i64`. For the last, the rounding mode changes for one instruction.
    fn x87_narrow(&mut self, inst: Inst, input: ir::Value) {
        let (result, scratch) = (self.result(inst), self.scratch());
        self.x87_push_all(&[input]);
        if result.ty.is_int() {
            let (saved, changed, word) =
                (displaced(scratch, 16), displaced(scratch, 24), self.code.temporary(Type::I16));
            self.code.op(Op::Fnstcw).source(saved, Size::Word).emit();
            self.load_register(word, saved);
            let word = self.compute(Op::Or, word, TOWARD_ZERO);
            self.store_register(changed, word);
            self.code.op(Op::Fldcw).source(changed, Size::Word).emit();
            self.code.op(Op::Fistp).source(scratch, result.size()).emit();
            self.code.op(Op::Fldcw).source(saved, Size::Word).emit();
        } else {
            self.code.op(Op::Fstp).source(scratch, result.size()).emit();
        }
        self.load_register(result, scratch);
    }

    fn x87_push_all(&mut self, values: &[ir::Value]) {
        for &value in values {
            let value = self.register(value);
            self.x87_push(value);
        }
    }

    pub(super) fn x87_push(&mut self, value: Register) {
        let scratch = self.scratch();
        self.store_register(scratch, value);
        self.code.op(Op::Fld).source(scratch, Size::Tbyte).emit();
    }

    pub(super) fn x87_pop(&mut self, result: Register) {
        let scratch = self.scratch();
        self.code.op(Op::Fstp).source(scratch, Size::Tbyte).emit();
        self.load_register(result, scratch);
    }
}
