//! The instructions for an allocator's edits.

use regcert_model::x64::{Address, Arg, Instr, Op, Size};
use regcert_model::{Class, Edit, Inst, InstKind, Loc, Reg, Type, Value};

use super::Lister;

impl Lister<'_> {
    pub(super) fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::Move { to, from, ty } => self.carry(to, from, ty),
            Edit::Swap(a, b) if a.class() == Class::Int => self.between(Op::Xchg, a, b, Size::Qword),
            Edit::Swap(a, b) => {
                [(a, b), (b, a), (a, b)]
                    .into_iter()
                    .for_each(|(to, from)| self.between(Op::Xorps, to, from, Size::Xmmword));
            }
            Edit::Remat { to, value } => match self.constant(value) {
                Some(inst) => {
                    let placed = self.place(&self.nodes.function.code[inst.index()], &[to]);
                    self.listing.code.push(placed);
                }
                None => self.fail("computing again a value that is no constant"),
            },
            _ => self.fail(format!("{edit:?}")),
        }
    }

    fn between(&mut self, op: Op, to: Reg, from: Reg, size: Size) {
        self.listing.code.push(Instr::new(op, &[Arg::Reg(to, size), Arg::Reg(from, size)]));
    }

    /// A move, a spill or a reload.
    pub(super) fn carry(&mut self, to: Loc, from: Loc, ty: Option<Type>) {
        let capacity = |location| match location {
            Loc::Reg(register) if register.class() == Class::Int => 8,
            Loc::Slot(slot) => slot.size.into(),
            _ => 16,
        };
        let bytes = capacity(to).min(capacity(from)).min(ty.map_or(16, Type::bytes));
        let Some(size) = Size::from_bytes(bytes) else { return self.fail(format!("a move of {bytes} bytes")) };
        let is_general = |register: Reg| register.class() == Class::Int;
        let with_memory = |register| match size {
            _ if is_general(register) => Op::Mov,
            Size::Dword => Op::Movss,
            Size::Qword => Op::Movsd,
            _ => Op::Movups,
        };
        let (op, args, address): (_, _, Address<Reg>) = match (to, from) {
            _ if to == from => return,
            (Loc::Reg(to), Loc::Reg(from)) => {
                let (op, size) = match (is_general(to), is_general(from)) {
                    (true, true) => (Op::Mov, size.max(Size::Dword)),
                    (false, false) => (Op::Movaps, Size::Xmmword),
                    _ if size == Size::Qword => (Op::Movq, size),
                    _ => (Op::Movd, Size::Dword),
                };
                return self.between(op, to, from, size);
            }
            (Loc::Reg(to), Loc::Slot(from)) if size < Size::Dword => {
                (Op::Movzx, [Arg::Reg(to, Size::Dword), Arg::Mem(size)], self.slot(from))
            }
            (Loc::Reg(to), Loc::Slot(from)) => (with_memory(to), [Arg::Reg(to, size), Arg::Mem(size)], self.slot(from)),
            (Loc::Slot(to), Loc::Reg(from)) => {
                (with_memory(from), [Arg::Mem(size), Arg::Reg(from, size)], self.slot(to))
            }
            _ => return self.fail("a move with no register"),
        };
        self.listing.code.push(Instr::new(op, &args).with_address(address));
    }

    /// The `const` that defines `value`, directly or through copies.
    fn constant(&mut self, mut value: Value) -> Option<Inst> {
        let problem = &self.nodes.function.problem;
        if self.constants.is_empty() {
            self.constants.resize(problem.values.len(), None);
            for (index, inst) in problem.insts.iter().enumerate() {
                if matches!(inst.kind, InstKind::Const | InstKind::Copy) {
                    self.constants[problem.operands[inst.operands.start as usize].value.index()] =
                        Some(Inst::new(index));
                }
            }
        }
        for _ in 0..problem.values.len() {
            let inst = self.constants[value.index()]?;
            match problem.operands_of(inst) {
                [_, original] => value = original.value,
                _ => return Some(inst),
            }
        }
        None
    }
}
