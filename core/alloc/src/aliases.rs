//! Copies that need not exist.
//!
//! If both sides of a copy are defined once, they are equal wherever the result is live. Readers of the result can then
//! read the source instead, and the two never compete for registers. The copy stays, with a dead result, and is
//! deleted; by the meaning of `copy`, each place that holds the source holds the result too.

use alloc::vec::Vec;

use regcert_model::{InstKind, Problem, Value};

use crate::refill;
use crate::registers::Registers;
use crate::trace::{Event, Trace};

#[derive(Default)]
pub(crate) struct Aliases {
    problem: Problem,
    /// By value: how often it is defined, up to 2.
    definitions: Vec<u8>,
    /// By value: an equal value that is nearer the start of its chain of copies.
    originals: Vec<Value>,
}

impl Aliases {
    /// `problem`, or a version of the same shape in which the results of such copies are not read.
    pub fn resolve<'a>(&'a mut self, problem: &'a Problem, registers: &Registers, trace: &mut Trace) -> &'a Problem {
        let mut copies =
            problem.insts.iter().filter(|inst| inst.kind == InstKind::Copy && inst.clobbers.is_none()).peekable();
        if copies.peek().is_none() {
            return problem;
        }
        refill(&mut self.definitions, problem.values.len(), 0);
        let written = problem.operands.iter().filter(|operand| operand.role.writes()).map(|operand| &operand.value);
        for value in written.chain(&problem.params) {
            self.definitions[value.index()] = 2.min(self.definitions[value.index()] + 1);
        }
        self.originals.clear();
        self.originals.extend((0..problem.values.len()).map(Value::new));
        for copy in copies {
            let (result, source) =
                (problem.operands[copy.operands.range().start], problem.operands[copy.operands.range().start + 1]);
            let once = |value: Value| self.definitions[value.index()] == 1;
            let [narrow, wide] = [result, source].map(|operand| problem.values[operand.value.index()]);
            let fits = narrow.bytes() <= wide.bytes() && registers.class_of(narrow) == registers.class_of(wide);
            if result.role.writes() && once(result.value) && once(source.value) && fits {
                trace.record(result.value, Event::Coalesced(source.value));
                self.originals[result.value.index()] = self.original(source.value);
            }
        }
        self.copy(problem);
        for index in 0..problem.operands.len() {
            if !problem.operands[index].role.writes() {
                self.problem.operands[index].value = self.original(problem.operands[index].value);
            }
        }
        (0..problem.args.len()).for_each(|index| self.problem.args[index] = self.original(problem.args[index]));
        &self.problem
    }

    #[inline]
    fn original(&mut self, value: Value) -> Value {
        crate::bundles::find(&mut self.originals, value)
    }

    /// Copies all but the names, into the buffers of the last copy.
    fn copy(&mut self, problem: &Problem) {
        let copy = &mut self.problem;
        copy.values.clone_from(&problem.values);
        copy.blocks.clone_from(&problem.blocks);
        copy.insts.clone_from(&problem.insts);
        copy.operands.clone_from(&problem.operands);
        copy.params.clone_from(&problem.params);
        copy.edges.clone_from(&problem.edges);
        copy.args.clone_from(&problem.args);
        copy.clobbers.clone_from(&problem.clobbers);
        copy.choices.clone_from(&problem.choices);
        copy.fixed_slots.clone_from(&problem.fixed_slots);
    }
}
