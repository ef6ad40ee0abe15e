//! Edges that can hold no edits, and whose ends cannot hold them either: those of a computed jump, say.
//!
//! Their target is *sealed*: it expects every value in its slot, and each parameter in a transfer slot of its own,
//! which the source fills before its last instruction. Only a value that this instruction defines cannot be put there.
//! The target takes it wherever the first such edge leaves it, and all others must agree.

use regcert_model::{Block, Edge, Loc, Span, Value};

use super::Walk;
use crate::Error;
use crate::slots::{ALWAYS, numbered};

impl Walk<'_> {
    pub(super) fn add_transfer_slots(&mut self) {
        if self.problem.edges.iter().any(|edge| !edge.splittable) {
            self.transfer_slots = Some(self.state.slots.count() as u32);
            self.problem.params.iter().for_each(|_| _ = self.state.slots.add(ALWAYS));
        }
    }

    fn transfer_slot(&self, param: usize) -> Loc {
        let ty = self.problem.values[self.problem.params[param].index()];
        numbered(self.transfer_slots.unwrap_or_default() + param as u32, ty)
    }

    pub(super) fn is_hard(&self, edge: Edge) -> bool {
        let data = &self.problem.edges[edge.index()];
        !data.splittable
            && !self.fits_in_source(edge)
            && (self.analysis.flow.incoming(data.target).len() > 1 || !data.args.is_empty())
    }

    #[inline]
    pub(super) fn is_sealed(&self, block: Block) -> bool {
        self.transfer_slots.is_some() && self.analysis.flow.incoming(block).iter().any(|&edge| self.is_hard(edge))
    }

    /// The operand by which the last instruction before `edge` defines `value`, if it does.
    fn defined_on(&self, edge: Edge, value: Value) -> Option<usize> {
        let last = self.problem.blocks[self.analysis.flow.source[edge.index()].index()].insts.range().end - 1;
        let defines =
            |&index: &usize| self.problem.operands[index].role.writes() && self.problem.operands[index].value == value;
        self.problem.insts[last].operands.range().rev().find(defines).filter(|_| !self.state.file.peek(value).constant)
    }

    /// Before the last instruction of a block: stores everything, and passes the arguments of its hard edges.
    pub(super) fn prepare_sealed_edges(&mut self) -> Result<(), Error> {
        let edges = self.problem.blocks[self.block.index()].edges.range().map(Edge::new);
        let mut hard: alloc::vec::Vec<Edge> = edges.filter(|&edge| self.is_hard(edge)).collect();
        if hard.is_empty() {
            return Ok(());
        }
        let held = self.state.file.snapshot(&mut self.state.held);
        held.range().for_each(|index| self.store(self.state.held[index].value));
        let data = |edge: Edge| &self.problem.edges[edge.index()];
        hard.sort_by_key(|&edge| data(edge).target);
        for same_target in hard.chunk_by(|&first, &second| data(first).target == data(second).target) {
            let (edge, args) = (same_target[0], self.problem.args_of(data(same_target[0])));
            for (position, param) in self.problem.blocks[data(edge).target.index()].params.range().enumerate() {
                if self.analysis.liveness.param_next[param] == crate::liveness::NextRead::NEVER {
                    continue;
                }
                let arg = args[position];
                if let Some(&other) =
                    same_target.iter().find(|&&other| self.problem.args_of(data(other))[position] != arg)
                {
                    return Err(Error::Unsplittable(other));
                }
                if self.defined_on(edge, arg).is_none() {
                    self.state.moves.add(self.transfer_slot(param), self.source(arg), self.problem.values[arg.index()]);
                }
            }
        }
        self.emit_parallel(self.inst, self.state.file.occupied)
    }

    /// For each value that is live into the block last stamped, where hard `edge` leaves it if not in its slot.
    pub(super) fn deliveries(&self, edge: Edge) -> impl Iterator<Item = (Value, Loc)> {
        let data = &self.problem.edges[edge.index()];
        let written = move |value| self.defined_on(edge, value).map(|index| self.locations[index]);
        let params = self.problem.blocks[data.target.index()].params.range().zip(self.problem.args_of(data));
        let params = params
            .map(move |(index, &arg)| (self.problem.params[index], written(arg).unwrap_or(self.transfer_slot(index))));
        let live_in = self.analysis.liveness.live_in(data.target).iter();
        let others = live_in.filter_map(move |live| Some((live.value, written(live.value)?)));
        params.filter(|&(param, _)| self.state.file.is_stamped(param)).chain(others)
    }

    pub(super) fn enter_sealed(&mut self) -> Result<(), Error> {
        let (flow, block) = (&self.analysis.flow, self.block);
        let mut stranded = core::mem::take(&mut self.state.stranded);
        let first = stranded.len();
        let is_walked = |edge: Edge| self.state.visits[flow.source[edge.index()].index()].walk == self.walk;
        if let Some(&edge) = flow.incoming(block).iter().find(|&&edge| self.is_hard(edge) && is_walked(edge)) {
            stranded.extend(self.deliveries(edge));
        } else {
            let params = self.problem.blocks[block.index()].params.range();
            let params = params.map(|index| (self.problem.params[index], self.transfer_slot(index)));
            stranded.extend(params.filter(|&(param, _)| self.state.file.is_stamped(param)));
        }
        let visit = &mut self.state.visits[block.index()];
        (visit.entry, visit.stranded_at_entry) = (Span::default(), Span::new(first, stranded.len()));
        self.state.stranded = stranded;
        self.rescue(first, self.inst)
    }
}
