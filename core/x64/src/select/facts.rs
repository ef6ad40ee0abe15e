//! What selection needs to know of each value and instruction before it starts: who uses it, and where.

use regcert_ir::{BinaryOp, Block, CastOp, Function, Inst, Intrinsic, Op, Type, Value};

use super::loops::Loops;
use super::refill;

/// Bounds the web of phis that is searched to keep one of them zero-extended.
const MOST_PHIS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Fact {
    /// The value whose register holds this one in its low bytes: truncations and the like cost no instruction.
    /// The other fields count for roots only.
    pub root: Value,
    pub uses: u32,
    /// Some use needs it as a number, and not just as an address to reach memory through.
    pub escapes: bool,
    pub feeds_phi: bool,
    /// It is a phi that is kept zero-extended to 64 bits.
    pub wide: bool,
    /// Some use extends it with zeros, and some with its sign to 64 bits.
    extensions: (bool, bool),
}

#[derive(Clone, Copy)]
pub(super) struct Site {
    pub block: Block,
    /// Two instructions have the same epoch if no effect on memory, no `alloca` and no start of a block lies between them.
    pub epoch: u32,
}

/// What `phi` gets on the edge `from` → `to`.
#[derive(Clone, Copy)]
pub(super) struct Incoming {
    from: Block,
    to: Block,
    pub phi: Value,
    pub value: Value,
}

#[derive(Default)]
pub(super) struct Facts {
    values: Vec<Fact>,
    sites: Vec<Site>,
    /// Sorted by edge, and then by phi.
    pub incoming: Vec<Incoming>,
    /// By block, and one more: where the run of `incoming` for the edges out of it starts.
    first_incoming: Vec<u32>,
    pub computed_jumps: usize,
    extended_phis: Vec<Value>,
    web: Vec<Value>,
}

impl std::ops::Index<Value> for Facts {
    type Output = Fact;

    fn index(&self, value: Value) -> &Fact {
        &self.values[self.values[value.index()].root.index()]
    }
}

impl std::ops::Index<Inst> for Facts {
    type Output = Site;

    fn index(&self, inst: Inst) -> &Site {
        &self.sites[inst.index()]
    }
}

impl Facts {
    pub fn compute(&mut self, function: &Function, loops: &Loops) {
        let fresh = |index| Fact {
            root: Value::new(index),
            uses: 0,
            escapes: false,
            feeds_phi: false,
            wide: false,
            extensions: (false, false),
        };
        self.values.clear();
        self.values.extend((0..function.values.len()).map(fresh));
        refill(&mut self.sites, function.instructions.len(), Site { block: Block(0), epoch: 0 });
        self.extended_phis.clear();
        self.computed_jumps = 0;
        let mut epoch = 0;
        for &block in &loops.order {
            for inst in function.insts(block) {
                self.sites[inst.index()] = Site { block, epoch };
                epoch += u32::from(function[inst].has_effect() || matches!(function[inst].op, Op::Alloca { .. }));
                self.visit(function, inst);
            }
        }
        self.list_incoming(function, loops);
        for index in 0..self.extended_phis.len() {
            self.widen(function, loops, self.extended_phis[index]);
        }
    }

    /// The run of `incoming` for the edge.
    pub fn edge(&self, from: Block, to: Block) -> std::ops::Range<usize> {
        let (first, end) = (self.first_incoming[from.index()] as usize, self.first_incoming[from.index() + 1] as usize);
        let start = first + self.incoming[first..end].partition_point(|entry| entry.to < to);
        start..start + self.incoming[start..end].iter().take_while(|entry| entry.to == to).count()
    }

    /// Whether the register of `value` can be had zero-extended to 64 bits at no cost.
    pub fn extends_freely(&self, function: &Function, value: Value) -> bool {
        let Fact { root, wide, .. } = self[value];
        let Some(inst) = function.defining(root).filter(|_| function.ty(root) == function.ty(value)) else {
            return false;
        };
        let (bits, operands) = (function.ty(root).bits(), function.operands(inst));
        match function[inst].op {
            Op::Phi => wide,
            Op::Load(_) => !self.is_signed_load(function, value),
            Op::Cast(CastOp::ZExt) => true,
            Op::Binary(BinaryOp::LShr) => bits > 1,
            Op::Binary(BinaryOp::And) if bits > 1 && function.bits(operands[1]).is_some() => true,
            Op::Binary(_) | Op::Select | Op::Cast(CastOp::SExt) => bits == 32,
            Op::Intrinsic(Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax) => bits == 32,
            Op::Intrinsic(Intrinsic::Abs | Intrinsic::Bswap | Intrinsic::Ctlz | Intrinsic::Cttz) => bits == 32,
            _ => false,
        }
    }

    /// Whether `value` is a load that sign-extends to 64 bits, for the uses that want that.
    pub fn is_signed_load(&self, function: &Function, value: Value) -> bool {
        let Fact { root, extensions, .. } = self[value];
        extensions == (false, true)
            && function.ty(root) == function.ty(value)
            && matches!(function.ty(root), Type::Int(8 | 16 | 32))
            && function.defining(root).is_some_and(|inst| matches!(function[inst].op, Op::Load(_)))
    }

    fn visit(&mut self, function: &Function, inst: Inst) {
        let (op, operands) = (function[inst].op, function.operands(inst));
        if is_alias(function, inst) {
            self.values[function.result(inst).index()].root = self[operands[0]].root;
            return;
        }
        let address = match op {
            // A phi's operands may not have their roots yet.
            Op::Phi => return,
            Op::Load(_) | Op::Address => Some(0),
            Op::Store(_) => Some(1),
            Op::Cast(CastOp::SExt) => {
                self.root_mut(operands[0]).extensions.1 |= function.ty(function.result(inst)) == Type::I64;
                None
            }
            Op::Cast(CastOp::ZExt) => {
                self.root_mut(operands[0]).extensions.0 = true;
                let root = self[operands[0]].root;
                if is_phi(function, root) && function.ty(root) == function.ty(operands[0]) {
                    self.extended_phis.push(root);
                }
                None
            }
            _ => None,
        };
        self.computed_jumps += usize::from(matches!(op, Op::IndirectBranch));
        for (position, &operand) in operands.iter().enumerate() {
            let fact = self.root_mut(operand);
            fact.uses += 1;
            fact.escapes |= address != Some(position);
        }
    }

    fn root_mut(&mut self, value: Value) -> &mut Fact {
        let root = self[value].root;
        &mut self.values[root.index()]
    }

    fn list_incoming(&mut self, function: &Function, loops: &Loops) {
        self.incoming.clear();
        for &to in &loops.order {
            for inst in function.phis(to) {
                let phi = function.result(inst);
                for (&from, &value) in function.targets(inst).iter().zip(function.operands(inst)) {
                    if loops.is_reached(from) {
                        let fact = self.root_mut(value);
                        (fact.uses, fact.escapes, fact.feeds_phi) = (fact.uses + 1, true, true);
                        self.incoming.push(Incoming { from, to, phi, value });
                    }
                }
            }
        }
        self.incoming.retain(|entry| self.values[entry.phi.index()].uses != 0);
        let key =
            |entry: &Incoming| u128::from(entry.from.0) << 64 | u128::from(entry.to.0) << 32 | u128::from(entry.phi.0);
        self.incoming.sort_unstable_by_key(key);
        self.incoming.dedup_by_key(|entry| (entry.from, entry.phi));
        self.first_incoming.clear();
        for (index, entry) in (0..).zip(&self.incoming) {
            self.first_incoming.resize(entry.from.index() + 1, index);
        }
        self.first_incoming.resize(function.blocks.len() + 1, self.incoming.len() as u32);
    }

    /// Keeps `phi` and the phis that feed it zero-extended, if that costs nothing inside a loop.
    fn widen(&mut self, function: &Function, loops: &Loops, phi: Value) {
        if self[phi].wide || !matches!(function.ty(phi), Type::Int(8 | 16 | 32)) {
            return;
        }
        self.web.clear();
        self.web.push(phi);
        let mut next = 0;
        while let Some(inst) = self.web.get(next).and_then(|&phi| function.defining(phi)) {
            next += 1;
            if function.operands(inst).len() > MOST_PHIS * MOST_PHIS {
                return;
            }
            for (&from, &value) in function.targets(inst).iter().zip(function.operands(inst)) {
                let root = self[value].root;
                let is_outside = loops[from].depth < loops[self[inst].block].depth;
                if is_outside || function.constant(root).is_some() || self.extends_freely(function, value) {
                    continue;
                }
                if !is_phi(function, root) || function.ty(root) != function.ty(phi) || self.web.len() == MOST_PHIS {
                    return;
                }
                if !self.web.contains(&root) {
                    self.web.push(root);
                }
            }
        }
        for member in &self.web {
            self.values[member.index()].wide = true;
        }
    }
}

pub(super) fn is_phi(function: &Function, value: Value) -> bool {
    function.defining(value).is_some_and(|inst| matches!(function[inst].op, Op::Phi))
}

/// Whether the result of `inst` is the low bytes of its first operand, in the same class of register.
fn is_alias(function: &Function, inst: Inst) -> bool {
    let types = || (function.ty(function.operands(inst)[0]), function.ty(function.result(inst)));
    match function[inst].op {
        Op::Freeze => true,
        Op::Address => function.numbers(inst) == [0],
        Op::Cast(CastOp::Trunc | CastOp::PtrToInt | CastOp::IntToPtr) => {
            let (from, to) = types();
            // An `i1` is 0 or 1 in its whole byte, so cutting to one is real work.
            from.bits() == to.bits()
                || (!to.is_vector() && to != Type::I1) && function[inst].op != Op::Cast(CastOp::IntToPtr)
        }
        Op::Cast(CastOp::Bitcast) => {
            let (from, to) = types();
            from == to || (from.is_vector() && to.is_vector() && from.bits() == 128)
        }
        _ => false,
    }
}
