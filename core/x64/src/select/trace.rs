//! What the latest selection made of each value and block, for the witness of a certificate. Nothing here is trusted.

use regcert_ir::{self as ir, Function};
use regcert_model::x64::Anchor;
use regcert_model::x64::certificate::{Counted, Counter, Holder, Home};
use regcert_model::{Block, Inst, source};

use super::draft::Label;
use super::{Selector, facts};

/// Each takes the `function` that was selected last.
#[doc(hidden)]
impl Selector {
    /// The machine value that holds a `piece`, if any use has asked for one.
    #[inline]
    pub fn holder(&self, function: &Function, piece: ir::Piece) -> Option<Holder> {
        let fact = self.facts[piece.value];
        let mut holder = Holder::new(self.tables.registers[fact.root.index()]?, piece.offset, piece.bits);
        holder.stride = piece.stride as u8;
        let ty = function.ty(fact.root);
        if fact.wide || ty == ir::Type::I1 && facts::is_phi(function, fact.root) {
            holder.zero_from = Some(ty.bits() as u8);
        }
        Some(holder)
    }

    /// Where the stack variable at `address` is in the frame, if it is used and has a fixed place.
    pub fn home(&self, function: &Function, address: ir::Value) -> Option<Home> {
        let mut inst = function.defining(address)?;
        // A stack protector makes each variable a part of one.
        let mut offset = 0;
        if function[inst].op == ir::Op::Address {
            (offset, inst) = (function.numbers(inst)[0] as u32, function.defining(function.operands(inst)[0])?);
        }
        let (ir::Op::Alloca { align, .. }, whole) = (function[inst].op, function.result(inst)) else { return None };
        match self.tables.variables.get(&whole).map(|address| (address.anchor, address.displacement as u32)) {
            Some((Anchor::Object(object), start)) => Some(Home::Object { object, rounding: 1, offset: start + offset }),
            _ => {
                Some(Home::Object { object: *self.tables.rounded.get(&whole)?, rounding: align.bytes() as u32, offset })
            }
        }
    }

    /// The machine block that starts `block`, if anything leads there.
    pub fn start(&self, block: ir::Block) -> Option<Block> {
        self.draft.block(Label(block.0))
    }

    /// The counters of the loops that have been changed. `source_block` names a header, and `written` a phi of one, if the
    /// source has that.
    pub fn counters(
        &self,
        source_block: impl Fn(ir::Block) -> source::Block,
        written: impl Fn(source::Block, ir::Value) -> Option<Counted>,
    ) -> Vec<Counter> {
        let (register, mut counters) = (|value: ir::Value| self.tables.registers[value.index()], Vec::new());
        for counter in self.counters.iter().filter(|it| it.stride.is_none_or(|stride| register(stride).is_some())) {
            let (block, stride) = (source_block(counter.header), counter.stride.and_then(register));
            let both = written(block, counter.phi).into_iter().chain(register(counter.phi).map(Counted::Parameter));
            counters.extend(both.map(|counted| Counter { block, counted, step: counter.step, stride }));
        }
        counters
    }

    /// The instructions that stand for calls of `llvm.x86.*`.
    pub fn intrinsics(&self) -> &[Inst] {
        &self.draft.intrinsics
    }

    /// Each call of the machine function, with the instruction that it was made for.
    pub fn calls(&self) -> impl Iterator<Item = (Inst, ir::Inst)> {
        self.draft
            .calls
            .iter()
            .filter(|&&(_, origin)| origin != u32::MAX)
            .map(|&(call, origin)| (call, ir::Inst(origin)))
    }
}
