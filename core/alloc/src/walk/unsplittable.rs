//! Edges that cannot be split, such as those of a computed jump.
//!
//! Such an edge is *rigid* if neither of its ends can hold its edits either. Nothing can then be put right on the way,
//! so both ends keep to a convention. The target expects every value in its slot, and each parameter in a *transfer
//! slot* of its own, which the source fills before its last instruction. Only a value that this instruction defines
//! cannot be put there. The target takes it wherever the first rigid edge leaves it, and all others must agree.

use alloc::vec::Vec;

use regcert_model::{Block, Edge, Loc, Span, Value};

use super::{Stranded, Walk};
use crate::code::{edges_of, last_inst};
use crate::error::Error;
use crate::position::Segment;
use crate::slots::numbered;

impl Walk<'_> {
    /// Every parameter gets one. Those that the solution never mentions take no bytes.
    pub(super) fn add_transfer_slots(&mut self) {
        if self.problem.edges.iter().any(|edge| !edge.splittable) {
            self.transfer_slots = Some(self.state.slots.count() as u32);
            for _ in &self.problem.params {
                self.state.slots.add(Segment::ALWAYS);
            }
        }
    }

    /// A parameter's own slot will not do: it is filled before the branch, when other edges may still need what is there.
    fn transfer_slot(&self, param: usize) -> Loc {
        let first = self.transfer_slots.expect("a function with a rigid edge has transfer slots");
        numbered(first + param as u32, self.problem.values[self.problem.params[param].index()])
    }

    #[inline]
    pub(super) fn is_rigid(&self, edge: Edge) -> bool {
        let data = &self.problem.edges[edge.index()];
        let fits_in_target = || self.analysis.flow.incoming(data.target).len() == 1 && data.args.is_empty();
        !data.splittable && !self.fits_in_source(edge) && !fits_in_target()
    }

    #[inline]
    pub(super) fn has_rigid_edge_into(&self, block: Block) -> bool {
        self.transfer_slots.is_some() && self.analysis.flow.incoming(block).iter().any(|&edge| self.is_rigid(edge))
    }

    /// The operand by which the last instruction before `edge` defines `value`, if it does and `value` needs a place.
    fn defined_on(&self, edge: Edge, value: Value) -> Option<usize> {
        let last = last_inst(self.data_of(self.analysis.flow.source(edge)));
        let defines =
            |&index: &usize| self.problem.operands[index].role.writes() && self.problem.operands[index].value == value;
        self.problem.insts[last.index()].operands.range().rfind(defines).filter(|_| !self.state.file[value].constant)
    }

    /// Before the last instruction of a block with rigid edges: stores everything, and passes their arguments.
    #[inline]
    pub(super) fn prepare_rigid_edges(&mut self) -> Result<(), Error> {
        if self.transfer_slots.is_none() {
            return Ok(());
        }
        let mut rigid: Vec<Edge> = edges_of(self.data_of(self.block)).filter(|&edge| self.is_rigid(edge)).collect();
        if rigid.is_empty() {
            return Ok(());
        }
        let held = self.state.file.snapshot(&mut self.state.held);
        held.range().for_each(|index| self.store(self.state.held[index].value));
        let target = |edge: &Edge| self.problem.edges[edge.index()].target;
        rigid.sort_by_key(target);
        for same_target in rigid.chunk_by(|first, second| target(first) == target(second)) {
            self.fill_transfer_slots(same_target)?;
        }
        self.emit_parallel(self.inst, self.state.file.occupied)
    }

    /// `edges` lead from the current block to one target. They share its transfer slots, so they must pass the same.
    fn fill_transfer_slots(&mut self, edges: &[Edge]) -> Result<(), Error> {
        let problem = self.problem;
        let args = |edge: Edge| problem.args_of(&problem.edges[edge.index()]);
        let params = self.data_of(problem.edges[edges[0].index()].target).params.range();
        for (position, (param, &arg)) in params.zip(args(edges[0])).enumerate() {
            if self.analysis.liveness.after_params()[param].is_never() {
                continue;
            }
            if let Some(&other) = edges.iter().find(|&&other| args(other)[position] != arg) {
                return Err(Error::Unsplittable(other));
            }
            if self.defined_on(edges[0], arg).is_none() {
                self.state.moves.add(self.transfer_slot(param), self.source(arg), problem.values[arg.index()]);
            }
        }
        Ok(())
    }

    /// Where rigid `edge` leaves each value that is live into the block last marked, if not in its slot.
    pub(super) fn deliveries(&self, edge: Edge) -> impl Iterator<Item = Stranded> {
        let data = &self.problem.edges[edge.index()];
        let written = move |value| self.defined_on(edge, value).map(|index| self.locations[index]);
        let params =
            self.data_of(data.target).params.range().zip(self.problem.args_of(data)).map(move |(index, &arg)| {
                Stranded { value: self.problem.params[index], at: written(arg).unwrap_or(self.transfer_slot(index)) }
            });
        let live_in = self.analysis.liveness.live_in(data.target).iter();
        let others = live_in.filter_map(move |live| Some(Stranded { value: live.value, at: written(live.value)? }));
        params.filter(|param| self.state.file.is_live_in(param.value)).chain(others)
    }

    /// Starts a block that a rigid edge leads to: with empty registers, and its parameters stranded.
    pub(super) fn enter_after_rigid_edge(&mut self) -> Result<(), Error> {
        let (flow, block) = (&self.analysis.flow, self.block);
        let mut stranded = core::mem::take(&mut self.state.stranded);
        let first = stranded.len();
        let is_walked = |edge: Edge| self.state.visits[flow.source(edge).index()].is_walked;
        if let Some(&edge) = flow.incoming(block).iter().find(|&&edge| self.is_rigid(edge) && is_walked(edge)) {
            stranded.extend(self.deliveries(edge));
        } else {
            // All are back edges. Should one deliver elsewhere, `resolve_edges` refuses the function.
            let params = self.data_of(block).params.range();
            let params =
                params.map(|index| Stranded { value: self.problem.params[index], at: self.transfer_slot(index) });
            stranded.extend(params.filter(|param| self.state.file.is_live_in(param.value)));
        }
        let visit = &mut self.state.visits[block.index()];
        (visit.entry, visit.stranded_at_entry) = (Span::default(), Span::new(first, stranded.len()));
        self.state.stranded = stranded;
        self.rescue(first, self.inst)
    }
}
