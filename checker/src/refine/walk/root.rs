//! Calls of the C library's `sqrt` and `sqrtf`, which do no more than the instruction unless they must set `errno`.

use regcert_model::source::{CallSite, Convention, Inst, Type};

use super::Walk;
use crate::certify::fault::{Checked, ensure};
use crate::refine::assumption::Assumption;
use crate::refine::ir::Typed;
use crate::refine::term::relation::{EQUAL, GREATER};
use crate::refine::term::{Function, Node, Place, Term};

impl Walk<'_> {
    /// Whether a call with one argument is of such a function.
    #[inline]
    pub(super) fn is_square_root(&self, inst: Inst, site: CallSite, callee: Term) -> bool {
        let (call, ty) = (&self.source[site], self.source[inst].ty);
        let (Type::Float | Type::Double, Node::Place(Place::Global(global))) = (ty, self.t.node(callee)) else {
            return false;
        };
        let global = &self.ir.module.globals[global as usize];
        global.name == if ty == Type::Float { "sqrtf" } else { "sqrt" }
            && !global.is_defined()
            && self.declaration(inst, callee).is_some_and(|it| !it.attributes.no_builtin)
            && !(call.attributes.no_builtin || self.source.attributes.no_builtin)
            && call.convention == Convention::C
            && self.source.ty(self.source.operands(inst)[1]) == ty
    }

    /// The code must now take the root of a number that is not below zero, make the call for any other, and join the two.
    pub(super) fn square_root(&mut self, inst: Inst, site: CallSite, operands: &[Typed]) -> Checked<Term> {
        let (t, number) = (self.t, self.t.defined(operands[1].term));
        let (quick, slow) = self.fork(t.floats_relate(GREATER | EQUAL, number, t.like(number, 0)))?;
        let (join, width) = (self.machine.target(quick), t.width(number));
        self.passes(quick, join, t.convert(Function::SquareRoot, number, width))?;
        self.machine.follow(slow)?;
        let called = self.call(inst, site, &[operands[0], operands[1].with(number)])?;
        let (reached, root) = self.enter_loop(Some(called), width)?;
        ensure!(reached == join, "source", "the two ways to a square root do not meet");
        self.ir.assume(Assumption::LibraryRoutines);
        Ok(root)
    }
}
