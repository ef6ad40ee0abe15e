//! The loops that the code has within one instruction of the source. Each is checked on any one trip, and its edges
//! carry the induction.

use regcert_model::{Block, Edge, Value};

use super::{Walk, mismatch};
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::ir::{COUNT_BITS, Loop};
use crate::refine::term::Term;
use crate::refine::x86::Stop;

impl Walk<'_> {
    /// A loop's `state` as its parameters hold it: from the lowest bits up, and with zeros above.
    fn as_parameters(&self, parameters: &[Value], state: Term) -> Vec<Term> {
        let widths = parameters.iter().map(|&parameter| self.machine.width_of(parameter));
        self.t.cut(self.t.zero_extend(state, widths.clone().sum()), widths)
    }

    /// Checks that `edge` leads to `header`, and passes it `state`.
    pub(super) fn passes(&self, edge: Edge, header: Block, state: Term) -> Checked {
        let wanted = self.as_parameters(self.machine.function.problem.params_of(header), state);
        ensure!(self.machine.target(edge) == header, "source", "the code leaves its loop");
        let agrees = self.machine.arguments(edge).zip(wanted).all(|(found, wanted)| self.t.same(found, wanted));
        ensure!(agrees, "source", "the code's loop goes on with another value");
        Ok(())
    }

    /// Enters the loop that comes next, whose state has `width` bits and starts as `first`, or as anything. Returns its
    /// header, and its state on some trip.
    pub(super) fn enter_loop(&mut self, first: Option<Term>, width: u32) -> Checked<(Block, Term)> {
        let state = self.t.unknown(width);
        Ok((self.enter_loop_with(first, state)?, state))
    }

    /// The same, for a `state` that is a new unknown.
    fn enter_loop_with(&mut self, first: Option<Term>, state: Term) -> Checked<Block> {
        let stop = self.next()?;
        let Stop::Loop(edge) = stop else { return mismatch(stop, "needs a loop") };
        let (header, width) = (self.machine.target(edge), self.t.width(state));
        let parameters = self.machine.function.problem.params_of(header);
        let room: u32 = parameters.iter().map(|&parameter| self.machine.width_of(parameter)).sum();
        ensure!(room >= width, "source", "the code's loop keeps too little");
        let first = first.unwrap_or_else(|| self.t.slice(self.t.join(self.machine.arguments(edge)), 0, width));
        self.passes(edge, header, first)?;
        self.machine.enter_loop(edge, &self.as_parameters(parameters, state));
        self.forget_reads();
        Ok(header)
    }

    /// The code must now branch on `condition`. Returns the edges for true and false.
    pub(super) fn fork(&mut self, condition: Term) -> Checked<(Edge, Edge)> {
        let (t, stop) = (self.t, self.next()?);
        match self.machine.fork()? {
            Some((found, yes, no)) if found == t.not(condition) => Ok((no, yes)),
            Some((found, yes, no)) if t.same(found, condition) => Ok((yes, no)),
            Some((found, yes, no)) if t.same(t.not(found), condition) => Ok((no, yes)),
            Some(_) => reject!("source", "the code branches on another condition"),
            None => mismatch(stop, "needs a branch"),
        }
    }

    /// The code must now go round its loop again, with `state`.
    pub(super) fn jump_back(&mut self, header: Block, state: Term) -> Checked {
        let stop = self.next()?;
        let Some(edge) = self.machine.jump()? else { return mismatch(stop, "goes round a loop") };
        self.passes(edge, header, state)
    }

    /// Goes through the loops of the latest instruction. Returns whether its result is taken on trust.
    #[cold]
    pub(super) fn long_arithmetic(&mut self) -> Checked<bool> {
        let (t, loops) = (self.t, self.ir.loops.take());
        for one in &loops {
            let &Loop::Division { first, state, next, done } = one else {
                self.skip_loop()?;
                continue;
            };
            // If nothing uses the results, the code only counts, and has no value that could match them.
            let only_counts = matches!(self.next()?, Stop::Loop(edge) if self.machine.arguments(edge).count() == 1);
            let kept = if only_counts { COUNT_BITS } else { t.width(state) };
            let [first, state, next] = [first, state, next].map(|whole| t.slice(whole, t.width(whole) - kept, kept));
            let header = self.enter_loop_with(Some(first), state)?;
            let (exit, back) = self.fork(done)?;
            self.passes(back, header, next)?;
            self.machine.follow(exit)?;
        }
        Ok(loops.iter().any(|one| matches!(one, Loop::Product)))
    }

    /// Goes past a loop, and those within it, without looking at what they compute. That is an assumption.
    fn skip_loop(&mut self) -> Checked {
        let mut headers = Vec::new();
        let mut stop = self.next()?;
        loop {
            match (stop, self.machine.fork()?, headers.last()) {
                (Stop::Loop(edge), ..) => {
                    let state: Vec<_> =
                        self.machine.arguments(edge).map(|it| self.t.unknown(self.t.width(it))).collect();
                    headers.push(self.machine.target(edge));
                    self.machine.enter_loop(edge, &state);
                }
                (Stop::Store { is_volatile: false, .. }, _, Some(_)) => self.machine.resume(),
                (_, Some((_, yes, no)), Some(&header))
                    if [yes, no].map(|it| self.machine.target(it)).contains(&header) =>
                {
                    self.machine.follow(if self.machine.target(yes) == header { no } else { yes })?;
                    headers.pop();
                }
                _ => return mismatch(stop, "needs a loop"),
            }
            if headers.is_empty() {
                self.machine.forget_memory();
                self.forget_reads();
                return Ok(());
            }
            stop = self.machine.run()?;
        }
    }
}
