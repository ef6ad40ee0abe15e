//! The x86-64 registers, by their hardware numbers. Which of them a convention preserves is not said here.

use super::Size;
use crate::{Class, Reg};

macro_rules! general {
    ($($name:ident $number:literal)*) => {
        $(#[doc = concat!("General register ", $number, ".")] pub const $name: Reg = Reg::new(Class::Int, $number);)*
    };
}
general!(RAX 0 RCX 1 RDX 2 RBX 3 RSP 4 RBP 5 RSI 6 RDI 7 R8 8 R9 9 R10 10 R11 11 R12 12 R13 13 R14 14 R15 15);

/// The SSE register `number`.
#[inline]
pub const fn xmm(number: u8) -> Reg {
    Reg::new(Class::Float, number)
}

/// The register's bit in a 32-bit mask: the general registers, then the SSE ones.
#[inline]
pub const fn bit(reg: Reg) -> u32 {
    let first = if matches!(reg.class(), Class::Int) { 0 } else { 16 };
    1 << (first + (reg.number() & 15))
}

/// The name of the low `size` bytes of `reg`, or `None` if x86-64 has no such register.
pub fn name(reg: Reg, size: Size) -> Option<&'static str> {
    let names = match (reg.class(), size) {
        (Class::Int, Size::Byte) => "al cl dl bl spl bpl sil dil r8b r9b r10b r11b r12b r13b r14b r15b",
        (Class::Int, Size::Word) => "ax cx dx bx sp bp si di r8w r9w r10w r11w r12w r13w r14w r15w",
        (Class::Int, Size::Dword) => "eax ecx edx ebx esp ebp esi edi r8d r9d r10d r11d r12d r13d r14d r15d",
        (Class::Int, Size::Qword) => "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15",
        (Class::Float, _) => "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15",
        _ => return None,
    };
    names.split(' ').nth(reg.number().into())
}
