//! The x86 instructions that the IR has no word for, as calls of [`Builtin::Machine`](crate::Builtin::Machine).

use regcert_model::x64::Op as X86;

use super::Legalizer;
use super::parts::leaf_types;
use crate::{Type, Value};

impl Legalizer<'_> {
    pub fn machine(&mut self, op: X86, operands: &[Value], results: &[Type]) -> Vec<Value> {
        let (line, function) = (self.out.line, self.out.function_mut());
        let inst = function.push_machine(self.module, op, operands, results);
        function[inst].line = line;
        self.out.keep(inst);
        self.out.function().results(inst).collect()
    }

    /// In each lane, the first float if it is less than the second, or else if it is greater; and otherwise the second.
    pub fn packed_extreme(&mut self, is_least: bool, sides: [Value; 2]) -> Value {
        let ops = if is_least { [X86::Minps, X86::Minpd] } else { [X86::Maxps, X86::Maxpd] };
        self.packed(ops[usize::from(self.width(sides[0]) == 64)], &sides, self.ty(sides[0]))
    }

    /// An SSE instruction on each register of some vectors, which all have as many as a `result`.
    pub fn packed(&mut self, op: X86, operands: &[Value], result: Type) -> Value {
        let operands: Vec<_> = operands.iter().map(|&operand| self.parts(operand)).collect();
        let mut register = |(index, part)| {
            let operands: Vec<_> = operands.iter().map(|registers: &Vec<_>| registers[index]).collect();
            self.machine(op, &operands, &[part])[0]
        };
        let registers = leaf_types(result).into_iter().enumerate().map(&mut register).collect();
        self.join(result, registers)
    }
}
