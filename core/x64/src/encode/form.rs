//! From one instruction of a listing to iced-x86's, in its shortest encoding.

use iced_x86::Code::{self, *};
use iced_x86::{Instruction, OpKind, Register};
use regcert_model::x64::{Access, Anchor, Arg, Instr, Op, Size, reg};
use regcert_model::{Class, Reg};

use super::extensions;
use super::table::{self, Form};

/// Whether the address at `anchor` is relative to `rip`, and left to the linker.
pub(crate) fn is_linked(anchor: Anchor) -> bool {
    matches!(
        anchor,
        Anchor::Symbol(_) | Anchor::Got(_) | Anchor::ThreadOffset(_) | Anchor::Constant(_) | Anchor::Table(_)
    )
}

/// `code` for the encoder, or `None` if x86-64 has no such instruction. A linked address, and the target of a direct
/// transfer, are 0.
#[inline]
pub(crate) fn translate(code: &Instr<Reg>) -> Option<Instruction> {
    let (chosen, immediate) = choose(code)?;
    let mut instruction = Instruction::default();
    instruction.set_code(chosen);
    instruction.set_has_lock_prefix(code.access == Access::Locked);
    for (position, arg) in (0..).zip(code.args) {
        let kind = match arg {
            Arg::Reg(register, size) => {
                instruction.set_op_register(position, named(register, size)?);
                OpKind::Register
            }
            Arg::St(number) if number < 8 => {
                instruction.set_op_register(position, Register::ST0 + u32::from(number));
                OpKind::Register
            }
            Arg::Mem(_) => {
                set_address(&mut instruction, code)?;
                OpKind::Memory
            }
            Arg::Imm => {
                instruction.set_op_kind(position, immediate);
                instruction.set_immediate_i64(position, code.imm);
                continue;
            }
            Arg::Target => OpKind::NearBranch64,
            Arg::None => break,
            _ => return None,
        };
        instruction.set_op_kind(position, kind);
    }
    (chosen != INVALID).then_some(instruction)
}

fn named(register: Reg, size: Size) -> Option<Register> {
    let number = u32::from(register.number());
    let first = match (register.class(), size) {
        _ if number >= 16 => return None,
        // iced-x86 numbers `ah` to `bh` between `bl` and `spl`.
        (Class::Int, Size::Byte) if number >= 4 => Register::AH,
        (Class::Int, Size::Byte) => Register::AL,
        (Class::Int, Size::Word) => Register::AX,
        (Class::Int, Size::Dword) => Register::EAX,
        (Class::Int, Size::Qword) => Register::RAX,
        (Class::Float, _) => Register::XMM0,
        _ => return None,
    };
    Some(first + number)
}

fn set_address(instruction: &mut Instruction, code: &Instr<Reg>) -> Option<()> {
    let address = code.address;
    if is_linked(address.anchor) {
        instruction.set_memory_base(Register::RIP);
        instruction.set_memory_displ_size(8);
        return (address.base.is_none() && address.index.is_none()).then_some(());
    }
    match address.anchor {
        Anchor::None => {}
        Anchor::Thread => instruction.set_segment_prefix(Register::FS),
        _ => return None,
    }
    if let Some(base) = address.base {
        instruction.set_memory_base(named(base, Size::Qword)?);
    }
    if let Some(index) = address.index {
        instruction.set_memory_index(named(index, Size::Qword)?);
        instruction.set_memory_index_scale(address.scale.into());
    }
    // The encoder widens a one-byte displacement that does not fit.
    instruction.set_memory_displ_size(if address.base.is_none() { 8 } else { u32::from(address.displacement != 0) });
    instruction.set_memory_displacement64(i64::from(address.displacement) as u64);
    Some(())
}

fn size_of(arg: Arg<Reg>) -> Option<Size> {
    match arg {
        Arg::Reg(_, size) | Arg::Mem(size) => Some(size),
        _ => None,
    }
}

fn is_sse(arg: Arg<Reg>) -> bool {
    matches!(arg, Arg::Reg(register, _) if register.class() != Class::Int)
}

/// The code, and the kind of its immediate if it has one.
#[inline]
fn choose(code: &Instr<Reg>) -> Option<(Code, OpKind)> {
    let [first, second, _] = code.args;
    let chosen = match code.op {
        op if op > Op::Assembly => extensions::code(op, size_of(first), size_of(second)),
        _ if is_sse(first) || is_sse(second) => choose_sse(code),
        Op::Call if first == Arg::Target => Call_rel32_64,
        Op::Call => Call_rm64,
        Op::Jmp | Op::TailCall if first == Arg::Target => Jmp_rel32_64,
        Op::Jmp | Op::TailCall => Jmp_rm64,
        Op::Jcc => table::JUMP_IF[code.cond? as usize],
        Op::Setcc => table::SET[code.cond? as usize],
        Op::Cmovcc => *table::MOVE_IF[code.cond? as usize].get((size_of(first)? as usize).checked_sub(1)?)?,
        Op::Ret => Retnq,
        Op::Ud2 => Ud2,
        Op::Int3 => Int3,
        Op::Cdq => Cdq,
        Op::Cqo => Cqo,
        Op::Mfence => Mfence,
        Op::Movzx | Op::Movsx | Op::Movsxd => choose_extension(code.op, size_of(first)?, size_of(second)?),
        Op::Cvttss2si | Op::Cvttsd2si => choose_sse(code),
        op if op >= Op::Fld => choose_x87(op, first),
        _ => return choose_integer(code),
    };
    Some((chosen, OpKind::Immediate8))
}

#[inline]
fn choose_integer(code: &Instr<Reg>) -> Option<(Code, OpKind)> {
    let (op, [first, second, third]) = (code.op, code.args);
    let size = size_of(first).filter(|&size| size <= Size::Qword)?;
    let lookup = |form| Some(table::integer(op, form)[size as usize]).filter(|&found| found != INVALID);
    let is_shift = matches!(op, Op::Shl | Op::Shr | Op::Sar | Op::Rol | Op::Ror | Op::Shld | Op::Shrd);
    let last = if third == Arg::None { second } else { third };
    let chosen = match last {
        Arg::None => lookup(Form::Unary),
        Arg::Imm if is_shift || matches!(op, Op::Bt | Op::Bts | Op::Btr | Op::Btc) => {
            u8::try_from(code.imm).ok()?;
            lookup(Form::ByOne).filter(|_| code.imm == 1).or(lookup(Form::Imm8))
        }
        Arg::Imm => return choose_immediate(code, size),
        Arg::Reg(reg::RCX, Size::Byte) if is_shift => lookup(Form::ByCl),
        _ if size_of(second) != Some(size) || third != Arg::None => None,
        Arg::Mem(_) => lookup(Form::Load),
        _ => lookup(Form::Store).or(lookup(Form::Load)),
    };
    Some((chosen?, OpKind::Immediate8))
}

fn choose_immediate(code: &Instr<Reg>, size: Size) -> Option<(Code, OpKind)> {
    let (width, imm) = (size as usize, code.imm);
    let lookup = |form| Some(table::integer(code.op, form)[width]).filter(|&found| found != INVALID);
    let fits = |bits: u32| imm == imm << (64 - bits) >> (64 - bits);
    let is_move_to_register = code.op == Op::Mov && matches!(code.args[0], Arg::Reg(..));
    if !fits(8 * size.bytes().min(4)) {
        return (is_move_to_register && size == Size::Qword).then_some((Mov_r64_imm64, OpKind::Immediate64));
    }
    if let Some(short) = lookup(Form::Imm8).filter(|_| fits(8) && size != Size::Byte) {
        return Some((short, [OpKind::Immediate8to16, OpKind::Immediate8to32, OpKind::Immediate8to64][width - 1]));
    }
    let chosen = match code.args[0] {
        _ if is_move_to_register => Some([Mov_r8_imm8, Mov_r16_imm16, Mov_r32_imm32, Mov_rm64_imm32][width]),
        Arg::Reg(reg::RAX, _) => lookup(Form::Accumulator).or(lookup(Form::Imm)),
        _ => lookup(Form::Imm),
    };
    Some((chosen?, [OpKind::Immediate8, OpKind::Immediate16, OpKind::Immediate32, OpKind::Immediate32to64][width]))
}

fn choose_extension(op: Op, to: Size, from: Size) -> Code {
    match (op, to, from) {
        (Op::Movzx, Size::Word, Size::Byte) => Movzx_r16_rm8,
        (Op::Movzx, Size::Dword, Size::Byte) => Movzx_r32_rm8,
        (Op::Movzx, Size::Dword, Size::Word) => Movzx_r32_rm16,
        (Op::Movzx, Size::Qword, Size::Byte) => Movzx_r64_rm8,
        (Op::Movzx, Size::Qword, Size::Word) => Movzx_r64_rm16,
        (Op::Movsx, Size::Word, Size::Byte) => Movsx_r16_rm8,
        (Op::Movsx, Size::Dword, Size::Byte) => Movsx_r32_rm8,
        (Op::Movsx, Size::Dword, Size::Word) => Movsx_r32_rm16,
        (Op::Movsx, Size::Qword, Size::Byte) => Movsx_r64_rm8,
        (Op::Movsx, Size::Qword, Size::Word) => Movsx_r64_rm16,
        (Op::Movsxd, Size::Qword, Size::Dword) => Movsxd_r64_rm32,
        _ => INVALID,
    }
}

fn choose_sse(code: &Instr<Reg>) -> Code {
    let [first, second, _] = code.args;
    let by_width = |arg, narrow, wide| if size_of(arg) == Some(Size::Qword) { wide } else { narrow };
    let is_store = matches!(first, Arg::Mem(_));
    match code.op {
        Op::Movss if is_store => Movss_xmmm32_xmm,
        Op::Movsd if is_store => Movsd_xmmm64_xmm,
        Op::Movaps if is_store => Movaps_xmmm128_xmm,
        Op::Movups if is_store => Movups_xmmm128_xmm,
        Op::Movq if is_store => Movq_xmmm64_xmm,
        Op::Movd if is_sse(first) => Movd_xmm_rm32,
        Op::Movd => Movd_rm32_xmm,
        Op::Movq if !is_sse(first) => Movq_rm64_xmm,
        Op::Movq if is_sse(second) || matches!(second, Arg::Mem(_)) => Movq_xmm_xmmm64,
        Op::Movq => Movq_xmm_rm64,
        Op::Cvtsi2ss => by_width(second, Cvtsi2ss_xmm_rm32, Cvtsi2ss_xmm_rm64),
        Op::Cvtsi2sd => by_width(second, Cvtsi2sd_xmm_rm32, Cvtsi2sd_xmm_rm64),
        Op::Cvttss2si => by_width(first, Cvttss2si_r32_xmmm32, Cvttss2si_r64_xmmm32),
        Op::Cvttsd2si => by_width(first, Cvttsd2si_r32_xmmm64, Cvttsd2si_r64_xmmm64),
        Op::Movmskps => Movmskps_r32_xmm,
        Op::Movmskpd => Movmskpd_r32_xmm,
        Op::Pmovmskb => Pmovmskb_r32_xmm,
        Op::Pextrw => Pextrw_r32_xmm_imm8,
        Op::Pinsrw => Pinsrw_xmm_r32m16_imm8,
        op if second == Arg::Imm => table::sse_shift(op),
        op => table::sse(op),
    }
}

fn choose_x87(op: Op, first: Arg<Reg>) -> Code {
    match (op, size_of(first)) {
        (Op::Fld, None) => Fld_sti,
        (Op::Fld, Some(Size::Dword)) => Fld_m32fp,
        (Op::Fld, Some(Size::Qword)) => Fld_m64fp,
        (Op::Fld, Some(Size::Tbyte)) => Fld_m80fp,
        (Op::Fstp, None) => Fstp_sti,
        (Op::Fstp, Some(Size::Dword)) => Fstp_m32fp,
        (Op::Fstp, Some(Size::Qword)) => Fstp_m64fp,
        (Op::Fstp, Some(Size::Tbyte)) => Fstp_m80fp,
        (Op::Fild, Some(Size::Word)) => Fild_m16int,
        (Op::Fild, Some(Size::Dword)) => Fild_m32int,
        (Op::Fild, Some(Size::Qword)) => Fild_m64int,
        (Op::Fistp, Some(Size::Word)) => Fistp_m16int,
        (Op::Fistp, Some(Size::Dword)) => Fistp_m32int,
        (Op::Fistp, Some(Size::Qword)) => Fistp_m64int,
        (Op::Faddp, _) => Faddp_sti_st0,
        (Op::Fsubp, _) => Fsubp_sti_st0,
        (Op::Fmulp, _) => Fmulp_sti_st0,
        (Op::Fdivp, _) => Fdivp_sti_st0,
        (Op::Fchs, _) => Fchs,
        (Op::Fabs, _) => Fabs,
        (Op::Fsqrt, _) => Fsqrt,
        (Op::Fucomip, _) => Fucomip_st0_sti,
        (Op::Fnstcw, _) => Fnstcw_m2byte,
        (Op::Fldcw, _) => Fldcw_m2byte,
        _ => INVALID,
    }
}
