//! Numbers that the source puts together from bytes in memory, the highest first: one load, and a swap.

use regcert_ir::{self as ir, BinaryOp, CastOp, Inst};
use regcert_model::Type;
use regcert_model::x64::{Op, Size};

use super::Selection;
use super::draft::Register;

/// Bounds the additions of constants that an address is followed through.
const MOST_STEPS: usize = 4;

/// An address without its constant part: a base, and perhaps an index with its scale.
type Origin = (ir::Value, Option<(ir::Value, i64)>);

impl Selection<'_> {
    /// Selects the `add` or the `or` at `inst`, if it completes such a number.
    pub(super) fn load_swapped(&mut self, result: Register, inst: Inst) -> bool {
        // By its place in the number: the address of each byte.
        let mut places = [None; 8];
        if !self.ir.operands(inst).iter().all(|&operand| self.find_bytes(operand, &mut places, 8)) {
            return false;
        }
        let count = places.iter().flatten().count();
        let (2 | 4 | 8, Some(first)) = (count, places[count - 1]) else { return false };
        let (origin, start) = self.origin(first);
        let follows = |(pointer, offset): (&Option<_>, i64)| {
            pointer.is_some_and(|it| self.origin(it) == (origin, start.wrapping_add(offset)))
        };
        if count > result.ty.bytes() as usize || !places[..count].iter().rev().zip(0..).all(follows) {
            return false;
        }
        let (address, loaded) =
            (self.address(first), self.code.temporary(if count == 8 { Type::I64 } else { Type::I32 }));
        if count == 2 {
            self.code.op(Op::Movzx).write(loaded, Size::Dword).source(address, Size::Word).emit();
            let swapped = self.code.temporary(Type::I32);
            self.unary_in_register(Op::Bswap, swapped, loaded);
            self.code.op(Op::Shr).update(result, swapped, Size::Dword).imm(16).emit();
        } else {
            self.load_register(loaded, address);
            self.unary_in_register(Op::Bswap, result, loaded);
        }
        true
    }

    fn unary_in_register(&mut self, op: Op, result: Register, input: Register) {
        self.code.op(op).update(result, input, input.size()).emit();
    }

    /// Whether `value` is only bytes that could be loaded here, each in a place of its own.
    fn find_bytes(&self, value: ir::Value, places: &mut [Option<ir::Value>; 8], depth: u32) -> bool {
        let (extended, count) = match self.sole_pattern(value) {
            Some((ir::Op::Binary(BinaryOp::Add | BinaryOp::Or), operands, _)) => {
                return depth > 0 && operands.iter().all(|&operand| self.find_bytes(operand, places, depth - 1));
            }
            Some((ir::Op::Binary(BinaryOp::Shl), &[shifted, count], _)) => (shifted, self.unsigned(count).unwrap_or(1)),
            _ => (value, 0),
        };
        let Some((ir::Op::Cast(CastOp::ZExt), &[byte], _)) = self.sole_pattern(extended) else { return false };
        let is_byte = self.ir.ty(self.facts[byte].root) == ir::Type::I8 && count.is_multiple_of(8);
        match (self.foldable_load(byte).filter(|_| is_byte), places.get_mut(count as usize / 8)) {
            (Some(pointer), Some(place)) => place.replace(pointer).is_none(),
            _ => false,
        }
    }

    /// `pointer` as an origin and an offset.
    fn origin(&self, mut pointer: ir::Value) -> (Origin, i64) {
        let (mut index, mut offset) = (None, 0i64);
        for _ in 0..MOST_STEPS {
            let Some((ir::Op::Address, operands, inst)) = self.pattern(pointer) else { break };
            match (operands, self.ir.numbers(inst)) {
                (&[_], _) => {}
                (&[_, mut own], &[_, scale]) if index.is_none() => {
                    if let Some((ir::Op::Binary(BinaryOp::Add), &[left, right], _)) = self.pattern(own)
                        && let Some(constant) = self.signed(right)
                    {
                        (own, offset) = (left, offset.wrapping_add(constant.wrapping_mul(scale)));
                    }
                    index = Some((self.facts[own].root, scale));
                }
                _ => break,
            }
            (pointer, offset) = (operands[0], offset.wrapping_add(self.ir.numbers(inst)[0]));
        }
        ((self.facts[pointer].root, index), offset)
    }
}
