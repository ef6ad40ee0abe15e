//! The operations that the IR writes as calls of reserved names.

use regcert_ir::{self as ir, Builtin, Inst};
use regcert_model::Type;
use regcert_model::x64::{Access, Address, Cond, Op, Size};

use super::Selection;
use super::draft::Exit;

/// A copy or a fill that may call nothing is a loop from this many bytes on.
const FEWEST_IN_LOOP: u64 = 4097;
/// `FLT_ROUNDS` for each rounding mode of the x87, two bits each from the lowest: nearest, down, up, toward zero.
const ROUNDING_NUMBERS: i64 = 0b00_10_11_01;

impl Selection<'_> {
    pub(super) fn builtin(&mut self, inst: Inst, builtin: Builtin) {
        match (builtin, &self.ir.operands(inst)[1..]) {
            (Builtin::MemcpyInline | Builtin::MemsetInline, &[to, from, length, volatile]) => {
                let access = if self.unsigned(volatile) == Some(0) { Access::Plain } else { Access::Volatile };
                match self.unsigned(length).filter(|&length| length < FEWEST_IN_LOOP && access == Access::Plain) {
                    Some(length) if builtin == Builtin::MemsetInline => self.fill(to, from, length as u32),
                    Some(length) => {
                        let (to, from) = (self.address(to), self.address(from));
                        self.copy_inline(to, from, length as u32, false);
                    }
                    None => self.byte_by_byte(to, from, length, access),
                }
            }
            (Builtin::DebugTrap, []) => self.code.op(Op::Int3).emit(),
            (Builtin::GetRounding, []) => self.rounding_mode(inst),
            // The edges of the call have done their work.
            (Builtin::Unwound, []) if self.invoke.is_some() => {}
            (Builtin::LandingPad, _) => {}
            (Builtin::Target, _) => self.target(inst),
            (Builtin::Machine, &[opcode, ref operands @ ..]) => {
                match (self.unsigned(opcode).and_then(|opcode| Op::ALL.get(opcode as usize)), operands) {
                    (Some(&op @ (Op::Add | Op::Sub)), _) => self.sum_of_limbs(inst, op, operands),
                    (Some(&op @ (Op::Mul | Op::Imul)), &[left, right]) => self.whole_product(inst, op, left, right),
                    (Some(Op::Copy), &[input]) => {
                        let (result, input) = (self.result(inst), self.register(input));
                        self.code.copy(result, input);
                    }
                    (Some(&op), _) => self.packed_instruction(inst, op, operands),
                    (None, _) => self.refuse_current(),
                }
            }
            (Builtin::Assembly, _) => self.assembly(inst),
            (Builtin::TypeId, &[ty]) => self.type_id(inst, ty),
            _ => self.refuse(format!("`{}`", builtin.name())),
        }
    }

    /// A loop that stores `length` bytes: those that `from` points at, or else `from` itself.
    fn byte_by_byte(&mut self, to: ir::Value, from: ir::Value, length: ir::Value, access: Access) {
        let is_copy = self.ir.ty(from) == ir::Type::Ptr;
        let (to, from, length) = (self.register(to), self.register(from), self.length(length));
        let [test, body, done] = [(); 3].map(|()| self.code.label(None));
        let (first, index) = (self.integer(0, Type::I64), self.code.temporary(Type::I64));
        let args = self.code.list(&[first.value]);
        self.code.jump(Exit { label: test, args });
        self.code.start(test, &[index.value]);
        self.code.op(Op::Cmp).read(index, Size::Qword).read(length, Size::Qword).emit();
        self.code.branch(Cond::B, body, done, 0.9);
        self.code.start(body, &[]);
        let at = |base| Address { index: Some(index.value), ..Address::based(base, 0) };
        let byte = if is_copy { self.code.temporary(Type::I8) } else { from };
        if is_copy {
            self.emit_load(byte, at(from.value), access);
        }
        self.code.op(Op::Mov).source(at(to.value), Size::Byte).read(byte, Size::Byte).access(access).emit();
        let next = self.compute(Op::Add, index, 1);
        let args = self.code.list(&[next.value]);
        self.code.jump(Exit { label: test, args });
        self.code.start(done, &[]);
    }

    /// As in LLVM, the x87's mode speaks for both units. It is bits 10 and 11 of the control word.
    fn rounding_mode(&mut self, inst: Inst) {
        let (result, scratch, word) = (self.result(inst), self.scratch(), self.code.temporary(Type::I32));
        self.code.op(Op::Fnstcw).source(scratch, Size::Word).emit();
        self.code.op(Op::Movzx).write(word, Size::Dword).source(scratch, Size::Word).emit();
        let lowered = self.compute(Op::Shr, word, 9);
        let (count, numbers) = (self.compute(Op::And, lowered, 6), self.integer(ROUNDING_NUMBERS, Type::I32));
        let number = self.code.temporary(Type::I32);
        self.code.op(Op::Shr).update(number, numbers, Size::Dword).count(count.viewed_as(Type::I8).into()).emit();
        self.alu(Op::And, result, number, 3);
    }
}
