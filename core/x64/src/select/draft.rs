//! The machine function while it is being selected.
//!
//! Selection runs backward, so code arrives in chunks: each in running order, but the last chunk first. `finish` puts
//! them right, drops blocks that nothing leads to, and numbers what is left.

use regcert_model::source::Position;
use regcert_model::x64::{Access, Address, Arg, Cond, Instr, MachineFunction, Op, Size, Virtual, reg};
use regcert_model::{Block, Clobbers, Constraint, Edge, Inst, InstKind, Operand, Reg, RegSet, Role, Span, Type, Value};

use super::negated;
use crate::error::MOST_INSTRUCTIONS;

/// Added to the frequency of each block, for the allocator: an edit takes room even where it seldom runs.
const SIZE_WEIGHT: f32 = 0.15;

/// A machine value, and how much of it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Register {
    pub value: Value,
    pub ty: Type,
}

impl Register {
    /// The same value, of which `ty` counts.
    pub fn viewed_as(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// The size that holds exactly its type.
    pub fn size(self) -> Size {
        exact_size(self.ty)
    }

    /// The size to compute an integer in: narrow ones take 32 bits, which is shorter and writes the whole register.
    pub fn full_size(self) -> Size {
        self.size().max(Size::Dword)
    }
}

/// Whether `op` is one of the common instructions that write no flag, and end no block.
fn leaves_flags(op: Op) -> bool {
    use Op::*;
    matches!(op, Mov | Movzx | Movsx | Movsxd | Lea | Copy | Undef | Xorps | Cmovcc | Setcc)
}

pub(crate) fn exact_size(ty: Type) -> Size {
    Size::from_bytes(ty.bytes()).unwrap_or(Size::Xmmword)
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    Reg(Register),
    Imm(i64),
    Mem(Address<Value>),
}

impl From<Register> for Source {
    fn from(register: Register) -> Self {
        Self::Reg(register)
    }
}

impl From<i64> for Source {
    fn from(imm: i64) -> Self {
        Self::Imm(imm)
    }
}

impl From<Address<Value>> for Source {
    fn from(address: Address<Value>) -> Self {
        Self::Mem(address)
    }
}

/// A block, before blocks are numbered. The first labels are the IR's blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Label(pub u32);

/// Where an edge goes, and a run of `Draft::lists` that it passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Exit {
    pub label: Label,
    pub args: Span,
}

impl From<Label> for Exit {
    fn from(label: Label) -> Self {
        Self { label, args: Span::default() }
    }
}

#[derive(Clone, Copy, Default)]
struct LabelData {
    params: Span,
    edges: Span,
    /// Without one, it is the sum of the edges that lead here.
    frequency: Option<f32>,
    inflow: f32,
    block: Option<Block>,
}

enum Item {
    Start(Label),
    Inst {
        code: Instr<Virtual>,
        operands: Span,
        kind: InstKind,
        clobbers: Option<u32>,
        edges: Span,
        origin: u32,
        is_pinned: bool,
    },
}

#[derive(Default)]
pub(super) struct Draft {
    /// Takes values, symbols and the like at once. Until `finish`, its tables, labels and landings hold positions in `edges`.
    pub function: MachineFunction,
    items: Vec<Item>,
    chunks: Vec<u32>,
    operands: Vec<Operand>,
    labels: Vec<LabelData>,
    /// Each with its probability.
    edges: Vec<(Exit, f32)>,
    lists: Vec<Value>,
    /// The position in the IR of the instruction that is being selected.
    pub origin: u32,
    /// Each call of the finished function, with its origin.
    pub calls: Vec<(Inst, u32)>,
    /// Each of its instructions that stands for an intrinsic.
    pub intrinsics: Vec<Inst>,
    /// The size of the clauses of all landings, which counts toward the function's.
    pub clauses: usize,
}

impl Draft {
    /// Starts a function of about this many `values`.
    pub fn reset(&mut self, values: usize) {
        self.function = MachineFunction::default();
        self.function.problem.values.reserve(values);
        self.items.clear();
        self.chunks.clear();
        self.operands.clear();
        self.labels.clear();
        self.edges.clear();
        self.lists.clear();
        self.calls.clear();
        self.intrinsics.clear();
        self.clauses = 0;
    }

    pub fn is_too_large(&self) -> bool {
        self.items.len() > MOST_INSTRUCTIONS
            || self.operands.len() + self.lists.len() + self.clauses > 4 * MOST_INSTRUCTIONS
    }

    /// What is emitted from now on runs before all that was emitted so far.
    pub fn open_chunk(&mut self) {
        if self.chunks.last() != Some(&(self.items.len() as u32)) {
            self.chunks.push(self.items.len() as u32);
        }
    }

    /// Whether the open chunk has left the flags as it found them.
    pub fn keeps_flags(&self) -> bool {
        self.items[self.chunks.last().map_or(0, |&start| start as usize)..]
            .iter()
            .all(|item| matches!(item, Item::Inst { code, .. } if leaves_flags(code.op)))
    }

    pub fn temporary(&mut self, ty: Type) -> Register {
        Register { value: self.function.problem.add_value(ty), ty }
    }

    /// The type that `register` is defined with, which a user may have widened.
    pub fn defined_type(&self, register: Register) -> Type {
        self.function.problem.values[register.value.index()]
    }

    pub fn label(&mut self, frequency: Option<f32>) -> Label {
        self.labels.push(LabelData { frequency, ..LabelData::default() });
        Label(self.labels.len() as u32 - 1)
    }

    pub fn list(&mut self, values: &[Value]) -> Span {
        self.lists.extend_from_slice(values);
        Span::new(self.lists.len() - values.len(), self.lists.len())
    }

    pub fn start(&mut self, label: Label, params: &[Value]) {
        self.labels[label.0 as usize].params = self.list(params);
        self.items.push(Item::Start(label));
    }

    /// The block that `label` has become in the finished function, if anything leads there.
    pub fn block(&self, label: Label) -> Option<Block> {
        self.labels[label.0 as usize].block
    }

    /// The position in `edges` that the next edge gets.
    pub fn next_edge(&self) -> usize {
        self.edges.len()
    }

    pub fn op(&mut self, op: Op) -> Builder<'_> {
        let first = self.operands.len();
        let code = Instr::new(op, &[]);
        Builder {
            draft: self,
            code,
            first,
            args: 0,
            kind: InstKind::Plain,
            clobbers: None,
            edges: Span::default(),
            is_pinned: false,
        }
    }

    pub fn copy(&mut self, to: Register, from: Register) {
        let builder = self.op(Op::Copy).kind(InstKind::Copy);
        builder
            .operand(Role::Def, to, Constraint::Reg)
            .operand(Role::Use, from.viewed_as(to.ty), Constraint::Any)
            .emit();
    }

    pub fn jump(&mut self, exit: impl Into<Exit>) {
        self.op(Op::Jmp).edges([(exit.into(), 1.0)]).emit();
    }

    pub fn branch(&mut self, cond: Cond, taken: impl Into<Exit>, other: impl Into<Exit>, probability: f32) {
        // If neither edge falls through, the second takes one more jump.
        let (taken, other) = ((taken.into(), probability), (other.into(), 1.0 - probability));
        let (cond, edges) = if probability < 0.5 { (negated(cond), [other, taken]) } else { (cond, [taken, other]) };
        self.op(Op::Jcc).cond(cond).edges(edges).emit();
    }

    /// The finished function, and how often each of its edges is taken. `position` tells where an origin comes from.
    pub fn finish(&mut self, position: Option<impl Fn(u32) -> Position>) -> (MachineFunction, Vec<f32>) {
        self.chunks.push(self.items.len() as u32);
        let (items, chunks) = (std::mem::take(&mut self.items), std::mem::take(&mut self.chunks));
        let in_order = || chunks.windows(2).rev().flat_map(|ends| &items[ends[0] as usize..ends[1] as usize]);
        let blocks = self.number_blocks(in_order());
        let problem = &mut self.function.problem;
        problem.blocks.reserve_exact(blocks);
        problem.edges.reserve_exact(self.edges.len());
        problem.params.reserve(self.lists.len() / 2);
        problem.args.reserve(self.lists.len());
        // The places of the labels leave room for the copies that edges add.
        problem.insts.reserve(items.len());
        problem.operands.reserve(self.operands.len() + 2 * blocks);
        self.function.code.reserve(items.len());
        let mut renumbered = vec![None; self.edges.len()];
        let mut frequencies = Vec::with_capacity(self.edges.len());
        // The comparison whose flags are still there, and need not be made again.
        let (mut running, mut compared) = (None, None);
        for item in in_order() {
            match (item, running) {
                (&Item::Start(label), _) => {
                    let data = self.labels[label.0 as usize];
                    running = data.block.map(|_| data.frequency.unwrap_or(data.inflow).max(f32::EPSILON));
                    if running.is_some() {
                        self.function
                            .problem
                            .add_block(&self.lists[data.params.range()], running.map(|runs| runs + SIZE_WEIGHT));
                    }
                }
                (&Item::Inst { code, operands, kind, clobbers, edges, origin, is_pinned }, Some(runs)) => {
                    if matches!(code.op, Op::Cmp | Op::Test) && !code.args.iter().any(|arg| matches!(arg, Arg::Mem(_)))
                    {
                        let is_same = |(other, read): (_, Span)| {
                            code == other && self.operands[operands.range()] == self.operands[read.range()]
                        };
                        if compared.replace((code, operands)).is_some_and(is_same) {
                            continue;
                        }
                    } else if !leaves_flags(code.op) {
                        compared = None;
                    }
                    edges.range().for_each(|edge| self.narrow_arguments(edge));
                    let inst = self.function.problem.add_inst(kind, &self.operands[operands.range()], clobbers);
                    self.calls.extend((code.op == Op::Call).then_some((inst, origin)));
                    self.intrinsics.extend(is_pinned.then_some(inst));
                    self.function.code.push(code);
                    if let Some(position) = &position {
                        self.function.positions.resize(self.function.code.len(), position(origin));
                    }
                    for edge in edges.range() {
                        let (exit, probability) = self.edges[edge];
                        let target = &mut self.labels[exit.label.0 as usize];
                        target.inflow += runs * probability;
                        frequencies.push(runs * probability);
                        let args = &self.lists[exit.args.range()];
                        renumbered[edge] = target.block.map(|block| self.function.problem.add_edge(block, args));
                    }
                }
                (Item::Inst { .. }, None) => {}
            }
        }
        let renumber = |edge: &mut Edge| renumbered[edge.index()].map(|new| *edge = new).is_some();
        self.function.tables.iter_mut().for_each(|table| table.retain_mut(renumber));
        self.function.labels.retain_mut(|(edge, _)| renumber(edge));
        self.function.handlers.landings.retain_mut(|(edge, _)| renumber(edge));
        self.function.handlers.landings.sort_unstable_by_key(|&(edge, _)| edge);
        (self.items, self.chunks) = (items, chunks);
        (std::mem::take(&mut self.function), frequencies)
    }

    /// Gives a block to each label that the entry reaches, and returns how many there are.
    fn number_blocks<'a>(&mut self, items: impl Iterator<Item = &'a Item>) -> usize {
        let mut order = Vec::with_capacity(self.labels.len());
        for item in items {
            match (item, order.last()) {
                (Item::Start(label), _) => order.push(label.0 as usize),
                (Item::Inst { edges, .. }, Some(&label)) if !edges.is_empty() => self.labels[label].edges = *edges,
                _ => {}
            }
        }
        let mut pending = Vec::with_capacity(self.labels.len());
        pending.push(0);
        while let Some(label) = pending.pop() {
            let data: &mut LabelData = &mut self.labels[label];
            if data.block.replace(Block(0)).is_none() {
                pending.extend(self.edges[data.edges.range()].iter().map(|(exit, _)| exit.label.0 as usize));
            }
        }
        order.retain(|&label| self.labels[label].block.is_some());
        for (index, &label) in order.iter().enumerate() {
            self.labels[label].block = Some(Block::new(index));
        }
        order.len()
    }

    /// An argument must have its parameter's type, but may have been widened since, or be the low part of a wider one.
    fn narrow_arguments(&mut self, edge: usize) {
        let (problem, exit) = (&mut self.function.problem, &mut self.edges[edge].0);
        if exit.args.is_empty() {
            return;
        }
        // Edges from several blocks may share a list, and a copy reaches only those of its own block.
        self.lists.extend_from_within(exit.args.range());
        exit.args = Span::new(self.lists.len() - exit.args.len(), self.lists.len());
        for (arg, param) in exit.args.range().zip(self.labels[exit.label.0 as usize].params.range()) {
            let (wide, ty) = (self.lists[arg], problem.values[self.lists[param].index()]);
            if problem.values[wide.index()] != ty {
                let narrow = problem.add_value(ty);
                let operands = [
                    Operand::new(Role::Def, narrow, ty, Constraint::Reg),
                    Operand::new(Role::Use, wide, ty, Constraint::Any),
                ];
                problem.add_inst(InstKind::Copy, &operands, None);
                self.function.code.push(Instr::new(Op::Copy, &[]));
                self.lists[arg] = narrow;
            }
        }
    }
}

/// One instruction in the making. Arguments are added in Intel's order.
#[must_use]
pub(super) struct Builder<'a> {
    draft: &'a mut Draft,
    code: Instr<Virtual>,
    first: usize,
    args: usize,
    kind: InstKind,
    clobbers: Option<u32>,
    edges: Span,
    is_pinned: bool,
}

impl Builder<'_> {
    /// An operand that no argument names.
    pub fn operand(mut self, role: Role, register: Register, constraint: Constraint) -> Self {
        self.push(role, register, constraint);
        self
    }

    /// An implicit operand.
    pub fn fixed(self, role: Role, register: Register, reg: Reg) -> Self {
        self.operand(role, register, Constraint::Fixed(reg))
    }

    /// An argument that is any operand at all.
    #[inline(always)]
    pub fn named(mut self, role: Role, register: Register, constraint: Constraint, size: Size) -> Self {
        let narrower = [Type::I8, Type::I16, Type::I32].get(size as usize).copied();

        let read = narrower.filter(|ty| register.ty.is_int() && ty.bytes() < register.ty.bytes());
        let name = self.push(role, register.viewed_as(read.unwrap_or(register.ty)), constraint);
        self.arg(Arg::Reg(name, size))
    }

    /// A result.
    pub fn write(self, result: Register, size: Size) -> Self {
        self.named(Role::Def, result, Constraint::Reg, size)
    }

    /// An input that the result replaces.
    pub fn update(self, result: Register, input: Register, size: Size) -> Self {
        self.tie(result, input, Constraint::Reg, size)
    }

    /// The same where x86 can work in memory. No other argument may be memory.
    pub fn update_anywhere(self, result: Register, input: Register, size: Size) -> Self {
        // A slot has no upper half to be cleared, and none to read junk from.
        let fits = self.draft.defined_type(result).bytes() == size.bytes() && input.ty.bytes() >= size.bytes();
        self.tie(result, input, if fits { Constraint::Any } else { Constraint::Reg }, size)
    }

    /// An input that must be in a register.
    pub fn read(self, input: Register, size: Size) -> Self {
        self.named(Role::Use, input, Constraint::Reg, size)
    }

    /// An input where x86 takes memory too.
    #[inline(always)]
    pub fn source(mut self, source: impl Into<Source>, size: Size) -> Self {
        match source.into() {
            Source::Reg(input) => {
                let has_memory = self.code.args.iter().any(|arg| matches!(arg, Arg::Mem(_)))
                    || self.draft.operands[self.first..].iter().any(|operand| operand.constraint == Constraint::Any);
                let anywhere = !has_memory && input.ty.bytes() >= size.bytes();
                self.named(Role::Use, input, if anywhere { Constraint::Any } else { Constraint::Reg }, size)
            }
            Source::Imm(imm) => self.imm(imm),
            Source::Mem(address) => {
                let [base, index] = [address.base, address.index].map(|value| {
                    value.map(|value| self.push(Role::Use, Register { value, ty: Type::I64 }, Constraint::Reg))
                });
                let Address { anchor, scale, displacement, .. } = address;
                self.memory(Address { anchor, base, index, scale, displacement }, size)
            }
        }
    }

    /// The count of a shift: an immediate, or `cl`.
    pub fn count(self, count: Source) -> Self {
        match count {
            Source::Reg(count) => self.named(Role::Use, count, Constraint::Fixed(reg::RCX), Size::Byte),
            _ => self.source(count, Size::Byte),
        }
    }

    /// The address `base + index * scale + displacement` of an `lea` that does arithmetic.
    pub fn sum(mut self, base: Option<Register>, index: Option<(Register, u8)>, displacement: i32, size: Size) -> Self {
        let scale = index.map_or(1, |(_, scale)| scale);
        let [base, index] = [base, index.map(|(index, _)| index)]
            .map(|part| part.map(|part| self.push(Role::Use, part, Constraint::Reg)));
        self.memory(Address { base, index, scale, displacement, ..Address::NONE }, size)
    }

    pub fn memory(mut self, address: Address<Virtual>, size: Size) -> Self {
        self.code.address = address;
        self.arg(Arg::Mem(size))
    }

    pub fn target(mut self, address: Address<Virtual>) -> Self {
        self.code.address = address;
        self.arg(Arg::Target)
    }

    pub fn imm(mut self, imm: i64) -> Self {
        self.code.imm = imm;
        self.arg(Arg::Imm)
    }

    /// The first argument once more, as in `xorps x, x`.
    pub fn again(self) -> Self {
        let first = self.code.args[0];
        self.arg(first)
    }

    pub fn arg(mut self, arg: Arg<Virtual>) -> Self {
        self.code.args[self.args] = arg;
        self.args += 1;
        self
    }

    pub fn cond(mut self, cond: Cond) -> Self {
        self.code.cond = Some(cond);
        self
    }

    pub fn access(mut self, access: Access) -> Self {
        self.code.access = access;
        self
    }

    /// Marks it as the instruction that an intrinsic asks for.
    pub fn pinned(mut self) -> Self {
        self.is_pinned = true;
        self
    }

    pub fn kind(mut self, kind: InstKind) -> Self {
        self.kind = kind;
        self
    }

    pub fn signature(mut self, index: u32) -> Self {
        self.code.boundary = index;
        self
    }

    pub fn clobber(self, reg: Reg) -> Self {
        self.clobbers(false, RegSet::from_iter([reg]))
    }

    pub fn clobbers(mut self, caller_saved: bool, regs: RegSet) -> Self {
        let known = &mut self.draft.function.problem.clobbers;
        let found = known.iter().position(|known| known.caller_saved == caller_saved && known.regs == regs);
        self.clobbers = Some(found.unwrap_or_else(|| {
            let mut clobbers = Clobbers::default();
            (clobbers.caller_saved, clobbers.regs) = (caller_saved, regs);
            known.push(clobbers);
            known.len() - 1
        }) as u32);
        self
    }

    /// Makes it a terminator with these edges, each with its probability.
    pub fn edges(mut self, edges: impl IntoIterator<Item = (Exit, f32)>) -> Self {
        let first = self.draft.edges.len();
        self.draft.edges.extend(edges);
        self.edges = Span::new(first, self.draft.edges.len());
        self
    }

    #[inline(always)]
    pub fn emit(self) {
        let Self { draft, code, first, kind, clobbers, edges, is_pinned, .. } = self;
        let operands = Span::new(first, draft.operands.len());
        draft.items.push(Item::Inst { code, operands, kind, clobbers, edges, origin: draft.origin, is_pinned });
    }

    fn tie(self, result: Register, input: Register, constraint: Constraint, size: Size) -> Self {
        let position = (self.draft.operands.len() - self.first) as u16;
        self.named(Role::Use, input, constraint, size).operand(Role::Def, result, Constraint::Reuse(position))
    }

    /// Adds an operand. Only the first few can be named, and only those are.
    fn push(&mut self, role: Role, register: Register, constraint: Constraint) -> Virtual {
        let ty = if role.writes() { self.draft.defined_type(register) } else { register.ty };
        self.draft.operands.push(Operand::new(role, register.value, ty, constraint));
        Virtual::Operand((self.draft.operands.len() - 1 - self.first) as u8)
    }
}
