//! The decoder's mnemonic for each opcode. They go by name.

use iced_x86::Mnemonic::{self, *};
use regcert_model::x64::{Cond, Op};

/// What stands for inline assembly, whose bytes are compared as they are. The decoder never gives it.
pub(super) const ASSEMBLY: Mnemonic = Db;

/// `jcc`, `setcc` and `cmovcc`, by condition.
#[rustfmt::skip]
const CONDITIONAL: [[Mnemonic; 16]; 3] = [
    [Jo, Jno, Jb, Jae, Je, Jne, Jbe, Ja, Js, Jns, Jp, Jnp, Jl, Jge, Jle, Jg],
    [Seto, Setno, Setb, Setae, Sete, Setne, Setbe, Seta, Sets, Setns, Setp, Setnp, Setl, Setge, Setle, Setg],
    [
        Cmovo, Cmovno, Cmovb, Cmovae, Cmove, Cmovne, Cmovbe, Cmova,
        Cmovs, Cmovns, Cmovp, Cmovnp, Cmovl, Cmovge, Cmovle, Cmovg,
    ],
];

macro_rules! namesakes {
    ($op:expr; $($name:ident)*) => {
        match $op {
            $(Op::$name => $name,)*
            Op::TailCall => Jmp,
            Op::Assembly => ASSEMBLY,
            _ => return None,
        }
    };
}

/// The mnemonic of `op` under `cond`, if x86-64 has one.
#[inline]
pub(super) fn of(op: Op, cond: Option<Cond>) -> Option<Mnemonic> {
    if let Some(cond) = cond {
        let row = [Op::Jcc, Op::Setcc, Op::Cmovcc].iter().position(|&other| other == op)?;
        return Some(CONDITIONAL[row][cond as usize]);
    }
    Some(namesakes! { op;
        Jmp Call Ret Ud2 Mov Movzx Movsx Movsxd Lea Xchg Push Pop Add Adc Sub Sbb And Or Xor Cmp Test Inc Dec Neg Not
        Imul Mul Div Idiv Cdq Cqo Shl Shr Sar Rol Ror Shld Shrd Bt Bts Btr Btc Bsf Bsr Bswap Xadd Cmpxchg Mfence Movd
        Movq Movss Movsd Addss Addsd Subss Subsd Mulss Mulsd Divss Divsd Sqrtss Sqrtsd Minss Minsd Maxss Maxsd Cmpss
        Cmpsd Ucomiss Ucomisd Cvtsi2ss Cvtsi2sd Cvttss2si Cvttsd2si Cvtss2sd Cvtsd2ss Movaps Movups Andps Andnps Orps
        Xorps Addps Addpd Subps Subpd Mulps Mulpd Divps Divpd Sqrtps Sqrtpd Minps Minpd Maxps Maxpd Cmpps Cmppd Shufps
        Shufpd Unpcklps Unpckhps Unpcklpd Unpckhpd Movmskps Movmskpd Cvtdq2ps Cvttps2dq Cvtdq2pd Cvttpd2dq Cvtps2pd
        Cvtpd2ps Paddb Paddw Paddd Paddq Psubb Psubw Psubd Psubq Paddsb Paddsw Paddusb Paddusw Psubsb Psubsw Psubusb
        Psubusw Pmullw Pmulhw Pmulhuw Pmuludq Pmaddwd Psadbw Pand Pandn Por Pxor Pcmpeqb Pcmpeqw Pcmpeqd Pcmpgtb Pcmpgtw
        Pcmpgtd Pminub Pmaxub Pminsw Pmaxsw Psllw Pslld Psllq Pslldq Psrlw Psrld Psrlq Psrldq Psraw Psrad Pshufd Pshuflw
        Pshufhw Punpcklbw Punpcklwd Punpckldq Punpcklqdq Punpckhbw Punpckhwd Punpckhdq Punpckhqdq Packsswb Packssdw
        Packuswb Pextrw Pinsrw Pmovmskb Fld Fild Fstp Fistp Faddp Fsubp Fmulp Fdivp Fchs Fabs Fsqrt Fucomip Fnstcw Fldcw
        Int3 Pavgb Pavgw Rcpss Rcpps Rsqrtss Rsqrtps Cvtss2si Cvtsd2si Cvtps2dq Cvtpd2dq Addsubps Addsubpd Haddps Haddpd
        Hsubps Hsubpd Pshufb Phaddw Phaddd Phaddsw Phsubw Phsubd Phsubsw Pmaddubsw Pmulhrsw Psignb Psignw Psignd
        Pblendvb Blendvps Blendvpd Dpps Dppd Insertps Mpsadbw Packusdw Phminposuw Ptest Roundss Roundsd Roundps Roundpd
        Pmulld Pminsb Pminsd Pminuw Pminud Pmaxsb Pmaxsd Pmaxuw Pmaxud Pcmpeqq Pcmpgtq Pcmpestri Pcmpestrm Pcmpistri
        Pcmpistrm Aesenc Aesenclast Aesdec Aesdeclast Aesimc Aeskeygenassist Pclmulqdq Sha1msg1 Sha1msg2 Sha1nexte
        Sha1rnds4 Sha256msg1 Sha256msg2 Sha256rnds2 Crc32 Popcnt Lzcnt Tzcnt Bextr Bzhi Pdep Pext Shlx Shrx Sarx Lfence
        Sfence Rdtsc Xgetbv Clflush Ldmxcsr Stmxcsr
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mnemonic_has_the_name_of_its_opcode() {
        for &op in Op::ALL.iter().filter(|op| !matches!(op, Op::TailCall | Op::Assembly)) {
            let name = |cond| of(op, cond).map(|mnemonic| format!("{mnemonic:?}").to_lowercase());
            let stem = op.name().strip_suffix("cc");
            let has_own = stem.is_none() && !matches!(op, Op::Args | Op::Copy | Op::Undef);
            assert_eq!(name(None).as_deref(), has_own.then_some(op.name()));
            for cond in Cond::ALL {
                assert_eq!(name(Some(cond)), stem.map(|stem| format!("{stem}{}", cond.name())));
            }
        }
    }
}
