//! The prologue and the epilogue, as [`Frame`](regcert_model::x64::Frame) spells them out.

use regcert_model::Reg;
use regcert_model::x64::reg::{R11, RBP, RSP};
use regcert_model::x64::{Access, Address, Arg, Cond, Instr, Op, Size};

use super::Lister;
use crate::frame::{PAGE, has_probe_loop};

fn whole(register: Reg) -> Arg<Reg> {
    Arg::Reg(register, Size::Qword)
}

impl Lister<'_> {
    pub(super) fn prologue(&mut self) {
        let frame = self.frame;
        for (position, &register) in frame.pushes.iter().enumerate() {
            self.listing.code.push(Instr::new(Op::Push, &[whole(register)]));
            if position == 0 && self.nodes.function.frame_pointer {
                self.listing.code.push(Instr::new(Op::Mov, &[whole(RBP), whole(RSP)]));
            }
        }
        let pages = frame.size / PAGE;
        if has_probe_loop(frame) {
            self.load_address(R11, Address::based(RSP, -((pages * PAGE) as i32)));
            let probe = self.next_label();
            self.close_block([probe]);
            self.probe_page();
            self.listing.code.push(Instr::new(Op::Cmp, &[whole(RSP), whole(R11)]));
            self.transfer(Op::Jcc, Some(Cond::Ne), probe);
            self.close_block([probe, probe + 1]);
        } else {
            (0..pages).for_each(|_| self.probe_page());
        }
        self.move_stack(Op::Sub, frame.size % PAGE);
        for &(register, offset) in &frame.vector_saves {
            let save = Instr::new(Op::Movaps, &[Arg::Mem(Size::Xmmword), Arg::Reg(register, Size::Xmmword)]);
            self.listing.code.push(save.with_address(self.in_frame(offset)));
        }
    }

    pub(super) fn epilogue(&mut self) {
        let frame = self.frame;
        for &(register, offset) in &frame.vector_saves {
            let reload = Instr::new(Op::Movaps, &[Arg::Reg(register, Size::Xmmword), Arg::Mem(Size::Xmmword)]);
            self.listing.code.push(reload.with_address(self.in_frame(offset)));
        }
        if self.nodes.function.frame_pointer {
            self.load_address(RSP, self.in_frame(-8 - 8 * frame.pushes.len() as i32));
        } else {
            self.move_stack(Op::Add, frame.size);
        }
        self.listing.code.extend(frame.pushes.iter().rev().map(|&register| Instr::new(Op::Pop, &[whole(register)])));
    }

    fn load_address(&mut self, register: Reg, address: Address<Reg>) {
        self.listing.code.push(Instr::new(Op::Lea, &[whole(register), Arg::Mem(Size::Qword)]).with_address(address));
    }

    fn move_stack(&mut self, op: Op, bytes: u32) {
        if bytes != 0 {
            self.listing.code.push(Instr::new(op, &[whole(RSP), Arg::Imm]).with_imm(bytes.into()));
        }
    }

    fn probe_page(&mut self) {
        self.move_stack(Op::Sub, PAGE);
        let mut touch = Instr::new(Op::Or, &[Arg::Mem(Size::Qword), Arg::Imm]).with_address(Address::based(RSP, 0));
        touch.access = Access::Volatile;
        self.listing.code.push(touch);
    }
}
