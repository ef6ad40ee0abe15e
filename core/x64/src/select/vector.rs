//! Vectors of 128 bits, with SSE2.

use regcert_ir::Inst;

use super::Selection;

impl Selection<'_> {
    /// Selects an instruction with a vector among its operands or results. Loads, stores, calls, phis and selects with
    /// one condition do not come here.
    pub(super) fn vector(&mut self, _: Inst) {
        self.refuse_current();
    }
}
