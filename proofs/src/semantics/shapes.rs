//! Which instructions the model covers. Each of them has an encoding.

use regcert_model::x64::{Arg, Op, Size};

/// Whether the model covers `op` with these arguments, in which an SSE register has the size `Xmmword`.
pub fn is_modelled<R: Copy>(op: Op, args: &[Arg<R>; 3]) -> bool {
    use Arg::{Imm, Mem, Reg};
    use Size::{Byte, Dword, Qword, Word, Xmmword};
    // The width of a general register or of memory.
    let width = |arg| match arg {
        Reg(_, size) | Mem(size) if size <= Qword => Some(size),
        _ => None,
    };
    let count = args.iter().take_while(|arg| !matches!(arg, Arg::None)).count();
    match (op, &args[..count]) {
        (Op::Jcc, [Arg::Target]) => true,
        (Op::Setcc, &[to]) => width(to) == Some(Byte),
        (Op::Inc | Op::Dec | Op::Neg | Op::Not, &[to]) => width(to).is_some(),
        (Op::Bswap, [Reg(_, Dword | Qword)]) => true,
        (_, [Mem(_), Mem(_), ..]) | (Op::Test, [Reg(..), Mem(_)]) => false,
        (
            Op::Mov | Op::Add | Op::Adc | Op::Sub | Op::Sbb | Op::And | Op::Or | Op::Xor | Op::Cmp | Op::Test,
            &[to, from],
        ) => width(to).is_some() && (matches!(from, Imm) || width(from) == width(to)),
        (Op::Movzx | Op::Movsx, &[Reg(_, Dword | Qword), from]) => matches!(width(from), Some(Byte | Word)),
        (Op::Movsxd, &[Reg(_, Qword), from]) => width(from) == Some(Dword),
        (Op::Xchg, [Reg(_, Qword), Reg(_, Qword)]) => true,
        (Op::Lea, &[Reg(_, size @ (Dword | Qword)), Mem(other)]) => size == other,
        (Op::Imul | Op::Cmovcc, &[Reg(_, size @ (Word | Dword | Qword)), from])
        | (Op::Imul, &[Reg(_, size @ (Word | Dword | Qword)), from, Imm]) => width(from) == Some(size),
        (Op::Shl | Op::Shr | Op::Sar | Op::Rol | Op::Ror, &[to, Imm | Reg(_, Byte)]) => width(to).is_some(),
        (Op::Bt | Op::Bts | Op::Btr | Op::Btc, &[to, Imm]) => width(to) >= Some(Word),
        (Op::Bt | Op::Bts | Op::Btr | Op::Btc, &[Reg(_, size @ (Word | Dword | Qword)), Reg(_, other)]) => {
            size == other
        }
        (Op::Movaps | Op::Movups, [Reg(_, Xmmword) | Mem(Xmmword), Reg(_, Xmmword) | Mem(Xmmword)])
        | (Op::Movss | Op::Movsd | Op::Movq, [Reg(_, Xmmword), Reg(_, Xmmword)])
        | (Op::Movss, [Reg(_, Xmmword), Mem(Dword)] | [Mem(Dword), Reg(_, Xmmword)])
        | (Op::Movsd, [Reg(_, Xmmword), Mem(Qword)] | [Mem(Qword), Reg(_, Xmmword)]) => true,
        (Op::Movd, &[Reg(_, Xmmword), other] | &[other, Reg(_, Xmmword)]) => width(other) == Some(Dword),
        (Op::Movq, &[Reg(_, Xmmword), other] | &[other, Reg(_, Xmmword)]) => width(other) == Some(Qword),
        (
            Op::Andps | Op::Andnps | Op::Orps | Op::Xorps | Op::Pand | Op::Pandn | Op::Por | Op::Pxor,
            [Reg(_, Xmmword), Reg(_, Xmmword) | Mem(Xmmword)],
        ) => true,
        _ => false,
    }
}
