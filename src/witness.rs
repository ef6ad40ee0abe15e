//! Gathers the witness of link 0 from what each stage tells of its work. A mistake here can only make the check fail.

use regcert_ir::{Constant, Function, Module, Op, Origins, Piece, Promotion, Trace, Value};
use regcert_model::source;
use regcert_model::x64::Abi;
use regcert_model::x64::certificate::{Counted, Holder, Home, Merge, Variable, Witness};
use regcert_x64::Selector;

/// The way of one function from the source to the machine function.
pub(crate) struct Stages<'a> {
    pub module: &'a Module,
    pub source: &'a source::Function,
    pub origins: &'a Origins,
    pub promotion: &'a Promotion,
    pub trace: &'a Trace,
    pub legalized: &'a Function,
    pub selector: &'a Selector,
}

impl Stages<'_> {
    pub fn witness(&self, abi: Abi) -> Witness {
        let (mut witness, mut pieces) = (Witness::default(), Vec::new());
        let blocks = self.reachable_blocks();
        witness.starts.reserve(blocks.len());
        let starts =
            (0..).zip(&blocks).map(|(kept, &block)| Some((self.selector.start(regcert_ir::Block(kept))?, block)));
        witness.starts.extend(starts.flatten());
        witness.abi = abi;

        witness.claims.reserve(self.source.value_count() / 2);
        for value in (0..self.source.value_count()).map(source::Value::new) {
            let mut position = 0;
            for &leaf in self.origins.values(value) {
                let holders = self.holders(leaf, &mut pieces).map(|mut holder| (holder.offset += position, holder).1);
                witness.claims.extend(holders.map(|holder| (value, holder)));
                let bits = self.trace.width(self.legalized, leaf);
                if let Some(total) = self.trace.total(leaf) {
                    let holder = self.selector.holder(self.legalized, Piece::new(total, position, bits));
                    witness.totals.extend(holder.map(|holder| (value, holder)));
                }
                position += bits;
            }
        }

        // The source's name for each promoted variable.
        let mut promoted = Vec::new();
        for inst in
            self.source.insts(source::Block(0)).filter(|&it| matches!(self.source[it].op, source::Op::Alloca(..)))
        {
            let address = self.source.result(inst);
            let lowered = self.origins.values(address)[0];
            let home = if self.promotion.variables.get(promoted.len()) == Some(&lowered) {
                promoted.push(address);
                Some(Home::Promoted)
            } else {
                pieces.clear();
                self.trace.pieces(self.legalized, lowered, &mut pieces);
                pieces.first().and_then(|piece| self.selector.home(self.legalized, piece.value))
            };
            witness.variables.extend(home.map(|home| Variable { address, home }));
        }
        for &(block, variable, phi) in &self.promotion.merges {
            let variable = promoted[self.promotion.variables.partition_point(|&other| other < variable)];
            let merge = Merge {
                block: blocks[block.index()],
                variable,
                bits: self.trace.width(self.legalized, phi),
                holder: None,
            };
            let before = witness.merges.len();
            witness.merges.extend(self.holders(phi, &mut pieces).map(|holder| Merge { holder: Some(holder), ..merge }));
            witness.merges.extend((witness.merges.len() == before).then_some(merge));
        }
        witness.counters =
            self.selector.counters(|header| blocks[header.index()], |block, phi| self.counted(block, phi));
        witness.intrinsics.extend(self.selector.intrinsics());
        witness
            .helpers
            .extend(self.selector.calls().filter(|&(_, origin)| self.is_helper(origin)).map(|(call, _)| call));
        witness
    }

    /// The part of a phi of `block` that was lowered to `phi`.
    fn counted(&self, block: source::Block, phi: Value) -> Option<Counted> {
        let phis = self.source.insts(block).take_while(|&inst| matches!(self.source[inst].op, source::Op::Phi));
        phis.map(|inst| self.source.result(inst)).find_map(|value| {
            let leaves = self.origins.values(value);
            let before = &leaves[..leaves.iter().position(|&leaf| self.trace.renumbered(leaf) == phi)?];
            Some(Counted::Phi(value, before.iter().map(|&leaf| self.trace.width(self.legalized, leaf)).sum()))
        })
    }

    /// The passes drop the other blocks, and keep the order of these.
    fn reachable_blocks(&self) -> Vec<source::Block> {
        // Legalization may add blocks, but then it has changed something.
        if !self.trace.is_changed && self.legalized.blocks.len() == self.source.blocks.len() {
            return (0..self.source.blocks.len()).map(source::Block::new).collect();
        }
        let (mut is_reached, mut pending) = (vec![false; self.source.blocks.len()], vec![source::Block(0)]);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block.index()], true) {
                pending.extend(self.source.targets(self.source.terminator(block)));
            }
        }
        (0..).map(source::Block).zip(is_reached).filter_map(|(block, is_reached)| is_reached.then_some(block)).collect()
    }

    #[inline]
    fn holders<'a>(&'a self, lowered: Value, pieces: &'a mut Vec<Piece>) -> impl Iterator<Item = Holder> {
        pieces.clear();
        self.trace.pieces(self.legalized, lowered, pieces);
        pieces.iter().filter_map(|&piece| self.selector.holder(self.legalized, piece))
    }

    /// Whether `inst` is a call that legalization made for a pure operation.
    fn is_helper(&self, inst: regcert_ir::Inst) -> bool {
        let (Op::Call(_), &[callee, ..]) = (self.legalized[inst].op, self.legalized.operands(inst)) else {
            return false;
        };
        let Some(Constant::Symbol(symbol, _)) = self.legalized.constant(callee) else { return false };
        callee >= self.trace.first_new
            && !self.legalized[inst].results.is_empty()
            && !self.module.global(symbol).name.starts_with("__atomic")
    }
}
