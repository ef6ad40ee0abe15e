//! An instruction in the decoder's terms, and the one test of whether decoded bytes are that instruction.
//!
//! Link 2 uses the test to find the real instruction whose effects it asks for, and link 4 to compare the object. So
//! the two cannot mean different instructions by one name.

use std::fmt::{self, Write};

use iced_x86::{DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use regcert_model::x64::{Access, Anchor, Arg, Instr, Op, Size};
use regcert_model::{Class, Reg};

/// AMD honours an operand-size prefix on a branch and Intel ignores it. Read AMD's way, such a branch matches nothing.
pub(super) const DECODER_OPTIONS: u32 = DecoderOptions::AMD;

#[rustfmt::skip]
const REGISTERS: [[Register; 16]; 5] = {
    use Register::*;
    [
        [AL, CL, DL, BL, SPL, BPL, SIL, DIL, R8L, R9L, R10L, R11L, R12L, R13L, R14L, R15L],
        [AX, CX, DX, BX, SP, BP, SI, DI, R8W, R9W, R10W, R11W, R12W, R13W, R14W, R15W],
        [EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, R8D, R9D, R10D, R11D, R12D, R13D, R14D, R15D],
        [RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15],
        [XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7, XMM8, XMM9, XMM10, XMM11, XMM12, XMM13, XMM14, XMM15],
    ]
};

const X87_REGISTERS: [Register; 8] = {
    use Register::*;
    [ST0, ST1, ST2, ST3, ST4, ST5, ST6, ST7]
};

/// Whether the immediate of `op` is a signed number as wide as its first argument. Any other is an unsigned byte.
#[inline]
pub(super) fn has_signed_immediate(op: Op) -> bool {
    use Op::*;
    matches!(op, Mov | Add | Adc | Sub | Sbb | And | Or | Xor | Cmp | Test | Imul)
}

/// An explicit argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    None,
    Reg(Register),
    /// Memory of this many bytes; 0 for `lea`.
    Mem(u8),
    Imm {
        signed: bool,
    },
    Target,
}

/// What some bytes must decode to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub mnemonic: Mnemonic,
    pub locked: bool,
    pub args: [Field; 3],
    pub base: Register,
    pub index: Register,
    pub scale: u8,
    pub anchor: Anchor,
    pub displacement: i32,
    pub imm: i64,
}

#[inline]
fn register(reg: Reg, size: Size) -> Option<Register> {
    let row = match reg.class() {
        Class::Int if size <= Size::Qword => size as usize,
        Class::Float => 4,
        _ => return None,
    };
    REGISTERS[row].get(usize::from(reg.number())).copied()
}

impl Shape {
    /// The shape of `instr`, unless it names something that the machine lacks.
    #[inline(always)]
    pub fn of(instr: &Instr<Reg>) -> Option<Self> {
        let mnemonic = super::mnemonics::of(instr.op, instr.cond)?;
        let mut args = [Field::None; 3];
        for (field, arg) in args.iter_mut().zip(&instr.args) {
            *field = match *arg {
                Arg::None => Field::None,
                Arg::Reg(reg, size) => Field::Reg(register(reg, size)?),
                Arg::Mem(_) if instr.op == Op::Lea => Field::Mem(0),
                Arg::Mem(size) => Field::Mem(size.bytes() as u8),
                Arg::Imm => Field::Imm { signed: has_signed_immediate(instr.op) },
                Arg::Target => Field::Target,
                Arg::St(number) => Field::Reg(*X87_REGISTERS.get(usize::from(number))?),
                _ => return None,
            };
        }
        let address = &instr.address;
        let whole = |reg: Option<Reg>| reg.map_or(Some(Register::None), |reg| register(reg, Size::Qword));
        Some(Self {
            mnemonic,
            locked: instr.access == Access::Locked,
            args,
            base: whole(address.base)?,
            index: whole(address.index)?,
            scale: address.scale,
            anchor: address.anchor,
            displacement: address.displacement,
            imm: instr.imm,
        })
    }

    /// How many arguments it has.
    #[inline]
    pub fn arity(&self) -> usize {
        3 - self.args.iter().rev().take_while(|field| matches!(field, Field::None)).count()
    }

    /// Whether `found` is this instruction. Where a branch or a `rip`-relative address leads is left to the caller.
    #[inline]
    pub fn matches(&self, found: &Instruction) -> bool {
        let segment = if matches!(self.anchor, Anchor::Thread) { Register::FS } else { Register::None };
        let count = found.op_count() as usize;
        let same_kind = found.mnemonic() == self.mnemonic
            && count == self.arity()
            && found.has_lock_prefix() == self.locked
            && found.segment_prefix() == segment
            && !(found.has_rep_prefix() || found.has_repne_prefix())
            && (!matches!(self.mnemonic, Mnemonic::Ret | Mnemonic::Push) || found.stack_pointer_increment().abs() == 8);
        let symmetric = matches!(self.mnemonic, Mnemonic::Xchg | Mnemonic::Test);
        same_kind
            && ((0..count).all(|position| self.has(self.args[position], found, position as u32))
                || symmetric && self.has(self.args[0], found, 1) && self.has(self.args[1], found, 0))
    }

    #[inline(always)]
    fn has(&self, field: Field, found: &Instruction, position: u32) -> bool {
        match (field, found.op_kind(position)) {
            (Field::Reg(register), OpKind::Register) => found.op_register(position) == register,
            (Field::Mem(bytes), OpKind::Memory) => {
                found.memory_size().size() == usize::from(bytes) && self.has_address(found)
            }
            (Field::Imm { signed: false }, OpKind::Immediate8) => self.imm == i64::from(found.immediate8()),
            (Field::Imm { signed: true }, kind) => Some(self.imm) == signed_immediate(found, kind),
            (Field::Target, OpKind::NearBranch64) => true,
            _ => false,
        }
    }

    #[inline]
    fn has_address(&self, found: &Instruction) -> bool {
        match self.anchor {
            Anchor::None | Anchor::Thread => {
                found.memory_base() == self.base
                    && found.memory_index() == self.index
                    && (self.index == Register::None || found.memory_index_scale() == u32::from(self.scale))
                    && found.memory_displacement64() as i64 == i64::from(self.displacement)
            }
            Anchor::Symbol(_)
            | Anchor::Got(_)
            | Anchor::ThreadOffset(_)
            | Anchor::ThreadAddress(_)
            | Anchor::Constant(_)
            | Anchor::Table(_) => {
                found.memory_base() == Register::RIP && self.base == Register::None && self.index == Register::None
            }
            _ => false,
        }
    }
}

#[inline]
fn signed_immediate(found: &Instruction, kind: OpKind) -> Option<i64> {
    Some(match kind {
        OpKind::Immediate8 | OpKind::Immediate8to16 | OpKind::Immediate8to32 | OpKind::Immediate8to64 => {
            (found.immediate8() as i8).into()
        }
        OpKind::Immediate16 => (found.immediate16() as i16).into(),
        OpKind::Immediate32 | OpKind::Immediate32to64 => (found.immediate32() as i32).into(),
        OpKind::Immediate64 => found.immediate64() as i64,
        _ => return None,
    })
}

/// Much as in Intel syntax, for messages.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{}{:?}", if self.locked { "lock " } else { "" }, self.mnemonic);
        let anchor = (self.anchor != Anchor::None).then(|| format!("{:?}", self.anchor));
        let base = (self.base != Register::None).then(|| format!("{:?}", self.base));
        let index = (self.index != Register::None).then(|| format!("{:?}*{}", self.index, self.scale));
        let address = [anchor, base, index].into_iter().flatten().collect::<Vec<_>>().join("+");
        for (position, field) in self.args.iter().enumerate() {
            text += if position == 0 { " " } else { ", " };
            match *field {
                Field::None => {}
                Field::Reg(register) => write!(text, "{register:?}")?,
                Field::Mem(bytes) => {
                    let size = Size::from_bytes(bytes.into()).map_or("", Size::name);
                    write!(text, "{size}[{address}{:+}]", self.displacement)?;
                }
                Field::Imm { .. } => write!(text, "{}", self.imm)?,
                Field::Target => text += &address,
            }
        }
        f.write_str(text.to_lowercase().trim_end_matches([',', ' ']))
    }
}
