//! Reading and writing the arguments of the instruction that is running.

use regcert_model::x64::{Access, Anchor, Arg, Op, Size, Virtual};
use regcert_model::{Constraint, Operand, Reg};

use super::{Machine, Risk, Stop};
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::term::{Node, Place, Term};

/// Where the C library keeps the stack protector's value, from the thread pointer.
const GUARD_OFFSET: i32 = 0x28;

impl Machine<'_> {
    /// The width of the argument at `position`. That of an SSE register means nothing.
    #[inline]
    pub(super) fn size(&self, position: usize) -> u32 {
        match self.code.args[position] {
            Arg::Reg(_, size) | Arg::Mem(size) => 8 * size.bytes(),
            _ => 0,
        }
    }

    pub(super) fn is_memory(&self, position: usize) -> bool {
        matches!(self.code.args[position], Arg::Mem(_))
    }

    #[inline]
    fn register(&mut self, register: Virtual, width: u32) -> Term {
        let whole = match register {
            Virtual::Operand(position) => self.input(self.operands[usize::from(position)]),
            _ => self.stack_pointer(),
        };
        self.t.pad(whole, width)
    }

    /// The low `width` bits of the argument at `position`.
    #[inline]
    pub(super) fn read(&mut self, position: usize, width: u32) -> Checked<Term> {
        Ok(match self.code.args[position] {
            Arg::Reg(register, _) => self.register(register, width),
            Arg::Imm => self.t.number(self.code.imm as u64, width),
            Arg::Mem(size) => {
                let whole = self.load(8 * size.bytes())?;
                self.t.pad(whole, width)
            }
            other => reject!("source", "argument {position} cannot be {other:?}"),
        })
    }

    /// The implicit input in `reg`.
    pub(super) fn implicit(&self, reg: Reg, width: u32) -> Term {
        let is_it = |operand: &&Operand| !operand.role.writes() && operand.constraint == Constraint::Fixed(reg);
        self.operands.iter().find(is_it).map_or_else(|| self.t.unknown(width), |&it| self.t.pad(self.input(it), width))
    }

    /// The low `width` bits of the instruction's address.
    #[inline]
    pub(super) fn address(&mut self, width: u32) -> Term {
        let (t, address) = (self.t, self.code.address);
        let mut sum = match address.anchor {
            Anchor::None => None,
            Anchor::Object(object) => Some(t.place(Place::Object(object))),
            Anchor::Incoming => Some(t.place(Place::Incoming)),
            Anchor::Outgoing => Some(t.place(Place::Outgoing)),
            Anchor::Table(table) => Some(t.place(Place::Table(table))),
            Anchor::Symbol(symbol) => Some(t.place(self.kept.symbols[symbol as usize])),
            _ => Some(t.unknown(64)),
        }
        .map(|anchor| t.slice(anchor, 0, width));
        for (register, scale) in [(address.base, 1), (address.index, address.scale)] {
            let Some(register) = register else { continue };
            let part = t.scale(self.register(register, width), scale.into());
            sum = Some(sum.map_or(part, |sum| t.add(sum, part)));
        }
        t.offset(sum.unwrap_or_else(|| t.number(0, width)), address.displacement.into())
    }

    /// The `width` bits at the instruction's address.
    pub(super) fn load(&mut self, width: u32) -> Checked<Term> {
        if let Some(fixed) = self.read_only(width)? {
            return Ok(fixed);
        }
        let address = self.address(64);
        if self.code.access != Access::Plain {
            let value = self.t.unknown(width);
            self.stop = Some(Stop::Load { address, value });
            return Ok(value);
        }
        // Of the instructions that take 16 bytes from memory, one alone takes them from anywhere.
        let needs_alignment = width == 128 && self.code.op != Op::Movups;
        // The arguments of calls are only written: a callee may change them.
        if let Some(extent) = self.scratch(address, (width / 8).into())
            && extent.place != Place::Outgoing
            && (!needs_alignment || extent.align >= 16)
        {
            return Ok(self.kept.scratch.contents(self.t, &extent, self.memory));
        }
        self.kept.risks.push(Risk::Load { address, size: (width / 8).into(), needs_alignment });
        Ok(self.t.load(address, self.memory, width))
    }

    /// What the instruction reads, if that is memory that the program cannot change.
    #[inline]
    fn read_only(&mut self, width: u32) -> Checked<Option<Term>> {
        let (t, address) = (self.t, self.code.address);
        let place = |symbol: u32| self.kept.symbols[symbol as usize];
        Ok(Some(match (address.anchor, address.base.or(address.index), address.displacement, width) {
            (Anchor::Constant(constant), _, offset, _) => {
                let bits = self.function.constants[constant as usize].bits >> (8 * offset);
                t.words(&[bits as u64, (bits >> 64) as u64], width)
            }
            (Anchor::Got(symbol), ..) => t.place(place(symbol)),
            (Anchor::ThreadOffset(symbol), ..) if let Place::Global(global) = place(symbol) => {
                t.place(Place::ThreadOffset(global))
            }
            (Anchor::Thread, None, 0, 64) => t.place(Place::ThreadPointer),
            (Anchor::Thread, None, GUARD_OFFSET, 64) => t.place(Place::Guard),
            (Anchor::Thread | Anchor::ThreadOffset(_), ..) => {
                reject!("source", "it reads an unknown part of the thread")
            }
            (Anchor::None, _, 0, 32) if address.scale == 4 => return Ok(self.table_entry()),
            _ => return Ok(None),
        }))
    }

    /// Whether its index is within the table is for the jump to show, which must end the block.
    fn table_entry(&mut self) -> Option<Term> {
        let base = self.register(self.code.address.base?, 64);
        let Node::Place(Place::Table(table)) = self.t.node(base) else { return None };
        let last = self.function.problem.blocks[self.block.index()].insts.end as usize - 1;
        let is_quiet = |code: &super::Instr<Virtual>| {
            matches!(code.op, Op::Add | Op::Copy) && !code.args.iter().any(|arg| matches!(arg, Arg::Mem(_)))
        };
        let jumps = matches!(self.function.code[last].args[0], Arg::Reg(_, Size::Qword))
            && self.function.code[last].op == Op::Jmp;
        if !jumps || !self.function.code.get(self.inst.index()..last)?.iter().all(is_quiet) {
            return None;
        }
        let (index, entry) = (self.register(self.code.address.index?, 64), self.t.unknown(32));
        self.table = Some((table, index, entry));
        Some(entry)
    }

    /// The result that takes the place of the argument at `position`, if that is a register and anyone keeps it.
    #[inline]
    fn result(&self, position: usize) -> Option<Operand> {
        let Arg::Reg(Virtual::Operand(named), _) = self.code.args[position] else { return None };
        let own = self.operands[usize::from(named)];
        if own.role.writes() {
            return Some(own);
        }
        let is_fixed = matches!(own.constraint, Constraint::Fixed(_));
        let is_tied = |other: &Operand| {
            other.constraint == Constraint::Reuse(named.into()) || is_fixed && other.constraint == own.constraint
        };
        self.operands.iter().copied().find(|other| other.role.writes() && is_tied(other))
    }

    /// How many bits of what it writes to its first argument are kept, if it writes `width`.
    #[inline]
    pub(super) fn kept_width(&self, width: u32) -> u32 {
        self.result(0).map_or(width, |result| width.min(8 * result.ty.bytes()))
    }

    /// Writes the argument at `position`.
    #[inline]
    pub(super) fn write(&mut self, position: usize, term: Term) -> Checked {
        match self.code.args[position] {
            Arg::Mem(size) => return self.store(self.t.pad(term, 8 * size.bytes())),
            Arg::Reg(Virtual::StackPointer, _) => {
                ensure!(self.stop.is_none(), "source", "one instruction has two effects");
                self.stop = Some(Stop::Stack(self.t.pad(term, 64)));
            }
            _ => self.result(position).into_iter().for_each(|result| self.define_register(result, term)),
        }
        Ok(())
    }

    /// Writes the implicit result in `reg`.
    pub(super) fn write_implicit(&mut self, reg: Reg, term: Term) {
        let is_it = |operand: &&Operand| operand.role.writes() && operand.constraint == Constraint::Fixed(reg);
        self.operands.iter().find(is_it).into_iter().for_each(|&result| self.define_register(result, term));
    }

    /// Writing 32 bits of a general register clears the rest.
    #[inline]
    fn define_register(&mut self, result: Operand, term: Term) {
        let clears = self.t.width(term) == 32 && result.ty == regcert_model::Type::I64;
        self.compute(result.value, if clears { self.t.zero_extend(term, 64) } else { term });
    }

    fn store(&mut self, value: Term) -> Checked {
        let (address, access) = (self.address(64), self.code.access);
        self.stop = match self.stop {
            Some(Stop::Load { value: old, .. }) if access == Access::Locked || self.code.op == Op::Xchg => {
                Some(Stop::Update { address, old, new: value })
            }
            Some(Stop::Load { value: old, .. }) if old == value => Some(Stop::Probe(address)),
            Some(_) => reject!("source", "one instruction has two effects"),
            None if access == Access::Plain && self.kept.scratch.write(self.t, self.function, address, value) => None,
            None => Some(Stop::Store { address, value, is_volatile: access != Access::Plain }),
        };
        Ok(())
    }
}
