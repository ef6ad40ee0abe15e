//! `long double`. Its bits live in the low ten bytes of an SSE register, and visit the x87 stack through the frame.

use regcert_ir::Inst;
use regcert_model::x64::{Op, Size};

use super::Selection;
use super::draft::Register;

impl Selection<'_> {
    /// Selects an instruction with an `x86_fp80` among its operands or results. Calls, phis and selects do not come here.
    pub(super) fn x87(&mut self, _: Inst) {
        self.refuse_current();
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
