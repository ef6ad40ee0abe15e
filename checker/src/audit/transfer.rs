//! How an instruction passes control on, as far as its own bytes tell.

use iced_x86::{Code, FlowControl, Instruction, Mnemonic};

use super::engine::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Transfer {
    Next,
    Jump,
    Branch,
    IndirectJump,
    /// Direct or indirect.
    Call,
    Return,
    /// Execution stops here.
    Trap,
    Unfollowed(Reason),
}

impl Transfer {
    #[inline]
    pub fn of(instruction: &Instruction) -> Self {
        /// Windows' `__fastfail`.
        const FAST_FAIL: u8 = 0x29;
        match (instruction.flow_control(), instruction.code()) {
            (_, Code::Hlt) => Self::Trap,
            (FlowControl::Next, _) => Self::Next,
            (FlowControl::ConditionalBranch, _) | (_, Code::Xbegin_rel32) => Self::Branch,
            (_, Code::Jmp_rel8_64 | Code::Jmp_rel32_64) => Self::Jump,
            (_, Code::Jmp_rm64) => Self::IndirectJump,
            (_, Code::Call_rel32_64 | Code::Call_rm64) => Self::Call,
            (_, Code::Retnq | Code::Retnq_imm16) => Self::Return,
            (_, Code::INVALID) => Self::Unfollowed(Reason::Undecodable),
            (FlowControl::Exception, _) => Self::Trap,
            (_, Code::Int_imm8) if instruction.immediate8() == FAST_FAIL => Self::Trap,
            // A debugger can resume after `int3`, so it goes on like a system call.
            (FlowControl::Interrupt, _) => Self::Next,
            _ if matches!(instruction.mnemonic(), Mnemonic::Syscall | Mnemonic::Vmcall | Mnemonic::Vmmcall) => {
                Self::Next
            }
            _ => Self::Unfollowed(Reason::SystemTransfer),
        }
    }

    /// Whether the next instruction can follow this one.
    pub fn falls_through(self) -> bool {
        matches!(self, Self::Next | Self::Branch | Self::Call)
    }
}

/// Whether `instruction` is one that assemblers and linkers fill gaps with.
pub(super) fn is_padding(instruction: &Instruction) -> bool {
    let is_zero_bytes = instruction.code() == Code::Add_rm8_r8
        && (instruction.memory_base(), instruction.op1_register(), instruction.len())
            == (iced_x86::Register::RAX, iced_x86::Register::AL, 2);
    is_zero_bytes || matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}
