//! Exceptions. An `invoke` is a call with a second way out, on which a `landingpad` gets its value as a phi does.
//!
//! That the unwinder takes that way, and with which selector, rests on the clauses: here the code's must be the
//! source's, and the check of the object holds the tables to the code's.

use regcert_model::source::{Block, CallSite, GlobalKind, Inst, Op, Type};
use regcert_model::x64::{Clause, reg};
use regcert_model::{Constraint, Edge};

use super::calls::Given;
use super::{Walk, mismatch};
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::assumption::Assumption;
use crate::refine::ir::Typed;
use crate::refine::term::Term;
use crate::refine::x86::{Call, Stop};

impl Walk<'_> {
    /// Finds the selector of each type that the code lists.
    pub(super) fn number_types(&mut self) -> Checked {
        self.kept.selectors = Default::default();
        for (&ty, position) in self.machine.function.handlers.types.iter().zip(0..) {
            let term = ty.map_or(Some(self.t.number(0, 64)), |symbol| self.machine.symbol(symbol));
            let is_new = term.is_some_and(|term| self.kept.selectors.insert(term, position).is_none());
            ensure!(is_new, "source", "the code lists a type of exception twice, or one that is no symbol");
        }
        Ok(())
    }

    fn type_number(&self, ty: Term) -> Checked<u32> {
        let Some(&position) = self.kept.selectors.get(&ty) else {
            reject!("source", "the code has no selector for this type of exception")
        };
        Ok(position)
    }

    pub(super) fn selector(&self, ty: Term) -> Checked<Term> {
        Ok(self.t.number(u64::from(self.type_number(ty)?) + 1, 32))
    }

    pub(super) fn invoke(&mut self, inst: Inst, site: CallSite, operands: &[Typed]) -> Checked {
        let result = self.call(inst, site, operands)?;
        self.claim(inst, result)?;
        let stop = self.next()?;
        let Stop::Leave(_) = stop else { return mismatch(stop, "goes on after a call") };
        self.go_only_to(inst, self.source.targets(inst)[0])?;
        // What the call defines is another value on each of its edges, and so has no term past them.
        std::mem::take(&mut self.invoked).iter().for_each(|result| self.machine.forget(result.value));
        Ok(())
    }

    /// Checks the second of the `edges` of a call that has just been made, and goes on along the first.
    pub(super) fn unwind(&mut self, inst: Inst, call: &Call<'_>, [returns, lands]: [Edge; 2]) -> Checked {
        let (t, pad) = (self.t, self.source.targets(inst)[1]);
        self.ir.assume(Assumption::Unwinder);
        self.check_clauses(pad, lands)?;
        let [exception, selector] = [reg::RAX, reg::RDX].map(|reg| {
            let (term, operand) =
                (t.unknown(64), call.results.iter().find(|it| it.constraint == Constraint::Fixed(reg)));
            operand.into_iter().for_each(|operand| self.machine.define(operand.value, term));
            term
        });
        self.landed = Some(t.join([exception, t.slice(selector, 0, 32)]));
        self.machine.follow(lands)?;
        self.go_only_to(inst, pad)?;
        self.landed = None;
        call.results.iter().for_each(|result| self.machine.forget(result.value));
        self.invoked = call.results.to_vec();
        self.machine.forget_memory();
        self.machine.turn_back(returns)
    }

    /// The clauses of the code's `edge` must be those that `pad` starts with.
    fn check_clauses(&mut self, pad: Block, edge: Edge) -> Checked {
        let (t, handlers) = (self.t, &self.machine.function.handlers);
        let personality = match &self.ir.module[self.source.symbol].kind {
            GlobalKind::Function(prototype) => prototype.personality.map(|symbol| self.ir.address_of(symbol)),
            _ => None,
        };
        let is_same =
            personality.is_some() && personality == handlers.personality.and_then(|it| self.machine.symbol(it));
        ensure!(is_same, "source", "the code has another personality");
        let first = self.source.insts(pad).find(|&inst| !matches!(self.source[inst].op, Op::Phi));
        let Some((inst, Op::LandingPad { cleanup })) = first.map(|inst| (inst, self.source[inst].op)) else {
            reject!("source", "the call unwinds to a block with no `landingpad`")
        };
        let mut wanted = Vec::new();
        for &clause in self.source.operands(inst) {
            let types = self.operand(clause)?;
            let mut each = (0..t.width(types) / 64).map(|position| self.type_number(t.slice(types, 64 * position, 64)));
            wanted.push(match self.source.ty(clause) {
                Type::Ptr => Clause::Catch(self.type_number(types)?),
                _ => Clause::Filter(each.by_ref().collect::<Checked<_>>()?),
            });
        }
        wanted.extend(cleanup.then_some(Clause::Cleanup));
        let found = handlers.landing(edge).map(|position| &handlers.landings[position].1);
        ensure!(found == Some(&wanted), "source", "the call lands for other exceptions than the source's");
        Ok(())
    }

    pub(super) fn resume(&mut self, exception: Term) -> Checked {
        let pointer = self.t.defined(self.t.slice(exception, 0, 64));
        self.ir.assume(Assumption::Unwinder);
        self.routine("_Unwind_Resume", &[Given::Value(pointer)]).map(drop)
    }
}
