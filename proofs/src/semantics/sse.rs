//! The SSE moves and bitwise operations.

use regcert_model::x64::{Arg, Op};

use super::{Machine, Step};

impl Machine {
    pub(super) fn execute_sse(&mut self, step: &Step) {
        let source = self.read(step, 1);
        let result = match step.op {
            Op::Movaps | Op::Movups => source,
            Op::Andps | Op::Pand => self.read(step, 0).bvand(source),
            Op::Andnps | Op::Pandn => self.read(step, 0).bvnot().bvand(source),
            Op::Orps | Op::Por => self.read(step, 0).bvor(source),
            Op::Xorps | Op::Pxor => self.read(step, 0).bvxor(source),
            _ => {
                let bits = if matches!(step.op, Op::Movss | Op::Movd) { 32 } else { 64 };
                let scalar = source.extract(bits - 1, 0);
                match (step.op, step.args) {
                    (Op::Movss | Op::Movsd, [Arg::Reg(..), Arg::Reg(..), _]) => {
                        self.read(step, 0).extract(127, bits).concat(scalar)
                    }
                    _ => scalar.zero_ext(step.width() - bits),
                }
            }
        };
        self.write(step, result);
    }
}
