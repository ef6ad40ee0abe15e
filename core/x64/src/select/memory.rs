//! Loads, stores, and copies and fills of memory.

use regcert_ir::{self as ir, BinaryOp, Inst, Intrinsic, Ordering};
use regcert_model::x64::{Access, Address, Op, Size};
use regcert_model::{Type, Value};

use super::Selection;
use super::address::displaced;
use super::draft::{Register, Source, exact_size};
use super::integer::simple_op;
use super::operand::{Literal, fits_immediate, move_op, sign_extend};

/// Copies and fills of up to this many bytes are done in line.
const MOST_INLINE: u64 = 128;
/// A copy that may overlap holds all of its bytes in registers at once.
const MOST_OVERLAPPING: u64 = 64;

fn access_of(access: ir::Access) -> Access {
    if access.is_plain() { Access::Plain } else { Access::Volatile }
}

/// Covers `length` bytes with few moves, of which the last may overlap the one before: their offsets and types.
fn pieces(length: u32, with_vectors: bool) -> impl Iterator<Item = (u32, Type)> {
    let types = [Type::I8, Type::I16, Type::I32, Type::I64, Type::V128];
    let widest =
        types.into_iter().rfind(|ty| ty.bytes() <= length && (with_vectors || ty.is_int())).unwrap_or(Type::I8);
    let rest = length % widest.bytes();
    let tail = types.into_iter().find(|ty| rest != 0 && ty.bytes() >= rest).map(|ty| (length - ty.bytes(), ty));
    (0..length / widest.bytes()).map(move |index| (index * widest.bytes(), widest)).chain(tail)
}

impl Selection<'_> {
    pub(super) fn load(&mut self, inst: Inst, access: ir::Access) {
        let (result, address) = (self.result(inst), self.address(self.ir.operands(inst)[0]));
        if self.ir.ty(self.ir.result(inst)) == ir::Type::I1 {
            // The byte may have been stored as another type.
            let byte = self.code.temporary(Type::I32);
            self.code
                .op(Op::Movzx)
                .write(byte, Size::Dword)
                .source(address, Size::Byte)
                .access(access_of(access))
                .emit();
            return self.alu(Op::And, result, byte, 1);
        }
        if self.code.defined_type(result) != result.ty && self.facts.is_signed_load(self.ir, self.ir.result(inst)) {
            let op = if result.ty == Type::I32 { Op::Movsxd } else { Op::Movsx };
            return self
                .code
                .op(op)
                .write(result, Size::Qword)
                .source(address, result.size())
                .access(access_of(access))
                .emit();
        }
        self.emit_load(result, address, access_of(access));
    }

    pub(super) fn load_register(&mut self, result: Register, address: Address<Value>) {
        self.emit_load(result, address, Access::Plain);
    }

    pub(super) fn emit_load(&mut self, result: Register, address: Address<Value>, access: Access) {
        let op = if result.ty.bytes() < 4 { Op::Movzx } else { move_op(result.ty) };
        self.code.op(op).write(result, result.full_size()).source(address, result.size()).access(access).emit();
    }

    pub(super) fn store(&mut self, inst: Inst, access: ir::Access) {
        let &[value, pointer] = self.ir.operands(inst) else { return };
        let ty = self.type_of(value);
        if access.ordering == Some(Ordering::SeqCst) {
            let (address, value) = (self.address(pointer), self.integer_bits(value));
            let old = self.code.temporary(value.ty);
            return self.exchange(Op::Xchg, old, address, value);
        }
        if access.is_plain() && self.update_in_place(value, pointer) {
            return;
        }
        let (address, size) = (self.address(pointer), exact_size(ty));
        let constant = self.constant_bits(value).filter(|_| ty != Type::V128);
        let builder =
            match constant.map(|bits| sign_extend(bits as i64, 8 * ty.bytes())).filter(|&imm| fits_immediate(imm)) {
                Some(imm) => self.code.op(Op::Mov).source(address, size).imm(imm),
                None => {
                    let value = self.register(value);
                    self.code.op(move_op(ty)).source(address, size).read(value, size)
                }
            };
        builder.access(access_of(access)).emit();
    }

    pub(super) fn store_register(&mut self, address: Address<Value>, value: Register) {
        self.code.op(move_op(value.ty)).source(address, value.size()).read(value, value.size()).emit();
    }

    /// Stores the low bytes of `bits`, as many as the integer type `ty` has.
    pub(super) fn store_bits(&mut self, address: Address<Value>, bits: u64, ty: Type) {
        match self.integer_source(bits as i64, ty) {
            Source::Reg(value) => self.store_register(address, value),
            imm => self.code.op(Op::Mov).source(address, exact_size(ty)).source(imm, exact_size(ty)).emit(),
        }
    }

    /// Selects `*pointer = *pointer op x` as one instruction, if `value` is that.
    fn update_in_place(&mut self, value: ir::Value, pointer: ir::Value) -> bool {
        let Some((ir::Op::Binary(binary), &[left, right], _)) = self.sole_pattern(value) else { return false };
        let is_old = |operand| self.foldable_load(operand).is_some_and(|from| self.is_same_address(from, pointer));
        let (op, other) = match simple_op(binary) {
            _ if !matches!(self.ir.ty(value), ir::Type::Int(8 | 16 | 32 | 64)) => return false,
            Some(op) if is_old(left) => (op, right),
            Some(op) if is_old(right) && binary != BinaryOp::Sub => (op, left),
            _ => return false,
        };
        let (address, size) = (self.address(pointer), exact_size(self.type_of(value)));
        let other = self.immediate(other).map_or_else(|| self.register(other).into(), Source::Imm);
        self.code.op(op).source(address, size).source(other, size).emit();
        true
    }

    fn is_same_address(&self, a: ir::Value, b: ir::Value) -> bool {
        let (a, b) = (self.facts[a].root, self.facts[b].root);
        a == b
            || matches!(self.ir.constant(a), Some(constant @ ir::Constant::Symbol(..)) if self.ir.constant(b) == Some(constant))
    }

    /// Selects `memcpy`, `memmove` or `memset`.
    pub(super) fn bulk(&mut self, inst: Inst, intrinsic: Intrinsic) {
        let &[to, from, length, volatile] = self.ir.operands(inst) else { return self.refuse_current() };
        let limit = if intrinsic == Intrinsic::Memmove { MOST_OVERLAPPING } else { MOST_INLINE };
        let short = self.unsigned(length).filter(|&length| length <= limit && self.unsigned(volatile) == Some(0));
        match (intrinsic, short, self.unsigned(from)) {
            (_, Some(0), _) => {}
            (Intrinsic::Memset, Some(length), Some(_)) => self.fill(to, from, length as u32),
            (Intrinsic::Memcpy | Intrinsic::Memmove, Some(length), _) => {
                let (to, from) = (self.address(to), self.address(from));
                self.copy_inline(to, from, length as u32, intrinsic == Intrinsic::Memmove);
            }
            _ => {
                let from = self.extended_as(from, ir::Passing::ZeroExtend);
                let arguments = [self.fresh_register(to), from, self.length(length)];
                self.call_routine(intrinsic.name(), &arguments);
            }
        }
    }

    pub(super) fn length(&mut self, length: ir::Value) -> Register {
        if self.ir.ty(length).bits() == 64 {
            self.fresh_register(length)
        } else {
            self.zero_extended(length, Type::I64)
        }
    }

    /// Copies between places that do not overlap.
    pub(super) fn copy_bytes(&mut self, to: Address<Value>, from: Address<Value>, length: u64) {
        if length <= 2 * MOST_INLINE {
            return self.copy_inline(to, from, length as u32, false);
        }
        let length = self.literal(Literal::Bits(length.into()), Type::I64, false);
        let arguments = [self.address_register(to, false), self.address_register(from, false), length];
        self.call_routine("memcpy", &arguments);
    }

    pub(super) fn copy_inline(&mut self, to: Address<Value>, from: Address<Value>, length: u32, may_overlap: bool) {
        let mut held = Vec::new();
        for (offset, ty) in pieces(length, self.may_use_sse()) {
            let piece = self.code.temporary(ty);
            self.load_register(piece, displaced(from, offset));
            if may_overlap {
                held.push((offset, piece));
            } else {
                self.store_register(displaced(to, offset), piece);
            }
        }
        held.into_iter().for_each(|(offset, piece)| self.store_register(displaced(to, offset), piece));
    }

    pub(super) fn fill(&mut self, to: ir::Value, byte: ir::Value, length: u32) {
        let to = self.address(to);
        let Some(byte) = self.unsigned(byte) else {
            let (byte, word) = (self.zero_extended(byte, Type::I64), self.code.temporary(Type::I64));
            self.multiply_by_constant(word, byte.into(), i64::from_le_bytes([1; 8]));
            return pieces(length, false)
                .for_each(|(offset, ty)| self.store_register(displaced(to, offset), word.viewed_as(ty)));
        };
        let (pattern, with_vectors) = (u128::from_le_bytes([byte as u8; 16]), length >= 16 && self.may_use_sse());
        let vector = with_vectors.then(|| self.literal(Literal::Bits(pattern), Type::V128, true));
        for (offset, ty) in pieces(length, with_vectors) {
            match vector.filter(|_| ty == Type::V128) {
                Some(vector) => self.store_register(displaced(to, offset), vector),
                None => self.store_bits(displaced(to, offset), pattern as u64, ty),
            }
        }
    }

    /// Whether code that names no float or vector may use their registers.
    pub(super) fn may_use_sse(&self) -> bool {
        !self.module.details(self.ir.symbol).no_implicit_float
    }

    /// `value`, of at most 64 bits, in a general register.
    pub(super) fn integer_bits(&mut self, value: ir::Value) -> Register {
        let register = self.register(value);
        match register.size() {
            _ if register.ty.is_int() => register,
            Size::Dword => self.transferred(register, Type::I32),
            _ => self.transferred(register, Type::I64),
        }
    }
}
