//! How a use gets at a value: in a register, as an immediate, or straight from memory.

use regcert_ir::{self as ir, CastOp, Constant, Inst};
use regcert_model::x64::{self, Address, Anchor, Op, Size};
use regcert_model::{InstKind, Type, Value};

use super::Selection;
use super::draft::{Register, Source};

/// A constant is defined before its loop if its use runs this many times as often.
const HOIST_GAIN: f32 = 5.0;
/// Bounds the constants that wait in registers for one loop.
const MOST_HOISTED: usize = 12;

/// What a `const` instruction computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Literal {
    /// An integer, zero-extended, or the bits of a float or a vector.
    Bits(u128),
    /// An address that needs no register.
    Address(Address<Value>),
    /// The word in the global offset table at this anchor.
    Linked(Anchor),
}

/// The low `bits` bits of `value`, sign-extended.
pub(super) fn sign_extend(value: i64, bits: u32) -> i64 {
    value << (64 - bits) >> (64 - bits)
}

pub(super) fn fits_immediate(value: i64) -> bool {
    i32::try_from(value).is_ok()
}

/// Whether it takes ten bytes to put `value` in a register. To read it from memory is shorter, and no instruction.
pub(super) fn is_long(value: i64) -> bool {
    !fits_immediate(value) && u32::try_from(value).is_err()
}

/// The instruction that moves a value of type `ty` between memory and a register.
pub(crate) fn move_op(ty: Type) -> Op {
    match ty {
        Type::F32 => Op::Movss,
        Type::F64 => Op::Movsd,
        Type::V128 => Op::Movups,
        _ => Op::Mov,
    }
}

impl<'a> Selection<'a> {
    #[inline]
    pub(super) fn machine_type(&mut self, ty: ir::Type) -> Type {
        match ty {
            ir::Type::Int(1 | 8) => Type::I8,
            ir::Type::Int(16) => Type::I16,
            ir::Type::Int(32) => Type::I32,
            ir::Type::Int(64) | ir::Type::Ptr => Type::I64,
            ir::Type::Float => Type::F32,
            ir::Type::Double => Type::F64,
            ir::Type::Fp80 => Type::V128,
            ir::Type::Vector(..) if ty.bits() == 128 => Type::V128,
            _ => self.refuse_type(ty),
        }
    }

    #[cold]
    fn refuse_type(&mut self, ty: ir::Type) -> Type {
        self.refuse(format!("the type {ty}"));
        Type::I64
    }

    pub(super) fn type_of(&mut self, value: ir::Value) -> Type {
        self.machine_type(self.ir.ty(value))
    }

    /// The register that the definition of the root `value` writes.
    pub(super) fn defined(&mut self, value: ir::Value) -> Register {
        let ty = self.type_of(value);
        let defined_type = if self.facts[value].wide { Type::I64 } else { ty };
        let slot = &mut self.tables.registers[value.index()];
        Register { value: *slot.get_or_insert_with(|| self.code.temporary(defined_type).value), ty }
    }

    /// The register for the first result of `inst`.
    pub(super) fn result(&mut self, inst: Inst) -> Register {
        self.defined(self.ir.result(inst))
    }

    /// Whether a later instruction has asked for the register of `value`.
    pub(super) fn is_wanted(&self, value: ir::Value) -> bool {
        self.tables.registers[self.facts[value].root.index()].is_some()
    }

    /// Whether the current instruction is likely the last use of `value`, so that its register may be overwritten.
    pub(super) fn dies_here(&self, value: ir::Value) -> bool {
        let root = self.facts[value].root;
        if self.ir.constant(root).is_some() {
            return true;
        }
        let home = self.ir.defining(root).map_or(ir::Block(0), |inst| self.facts[inst].block);
        match self.pattern(value) {
            Some((ir::Op::Cast(CastOp::ZExt), &[narrow], _)) if self.facts.extends_freely(self.ir, narrow) => {
                self.facts[value].uses == 1 && !self.is_wanted(narrow)
            }
            _ => !self.is_wanted(value) && self.loops[home].depth >= self.loops[self.current_block()].depth,
        }
    }

    /// `value` in a register.
    pub(super) fn register(&mut self, value: ir::Value) -> Register {
        self.fetch(value, true)
    }

    /// `value` in a register, for a use that would have to move it anyway: a constant is best made on the spot.
    pub(super) fn fresh_register(&mut self, value: ir::Value) -> Register {
        self.fetch(value, false)
    }

    fn fetch(&mut self, value: ir::Value, may_hoist: bool) -> Register {
        let (root, ty) = (self.facts[value].root, self.type_of(value));
        if let Some(bits) = self.constant_bits(value) {
            return self.literal(Literal::Bits(bits), ty, may_hoist);
        }
        if self.ir.ty(root) == ir::Type::Ptr && self.is_recomputed(root, may_hoist) {
            let address = self.address(root);
            return self.address_register(address, may_hoist).viewed_as(ty);
        }
        match self.pattern(root) {
            Some((ir::Op::Cast(CastOp::ZExt), &[narrow], _)) if self.facts.extends_freely(self.ir, narrow) => {
                self.widened(narrow).viewed_as(ty)
            }
            Some((ir::Op::Cast(CastOp::SExt), &[narrow], _))
                if self.ir.ty(root) == ir::Type::I64 && self.facts.is_signed_load(self.ir, narrow) =>
            {
                self.widened(narrow).viewed_as(ty)
            }
            _ => self.defined(root).viewed_as(ty),
        }
    }

    /// Asks the definition of `value`, which extends freely or is a signed load, to leave it extended.
    fn widened(&mut self, mut value: ir::Value) -> Register {
        while let Some((ir::Op::Cast(CastOp::ZExt), &[narrow], _)) = self.pattern(value)
            && self.facts.extends_freely(self.ir, narrow)
        {
            value = narrow;
        }
        let register = self.defined(self.facts[value].root);
        self.code.function.problem.values[register.value.index()] = Type::I64;
        register.viewed_as(Type::I64)
    }

    /// The integer `value`, zero-extended to `ty`.
    pub(super) fn zero_extended(&mut self, value: ir::Value, ty: Type) -> Register {
        if self.type_of(value).bytes() >= ty.bytes() {
            self.register(value)
        } else if let Some(bits) = self.constant_bits(value) {
            self.literal(Literal::Bits(bits), ty, false)
        } else if self.facts.extends_freely(self.ir, value) {
            self.widened(value).viewed_as(ty)
        } else {
            let result = self.code.temporary(ty);
            self.zero_extend_into(result, value);
            result
        }
    }

    /// The integer `value`, sign-extended to `ty`.
    pub(super) fn sign_extended(&mut self, value: ir::Value, ty: Type) -> Register {
        if self.ir.ty(value).bits() >= 8 * ty.bytes() {
            return self.register(value);
        }
        if let Some(constant) = self.signed(value) {
            return self.integer(constant, ty);
        }
        let result = self.code.temporary(ty);
        self.sign_extend_into(result, value);
        result
    }

    /// The bits of `value`, if it is a constant other than an address. What is undefined is zero.
    #[inline]
    pub(super) fn constant_bits(&self, value: ir::Value) -> Option<u128> {
        self.bits_of(value, self.ir.constant(self.facts[value].root)?)
    }

    fn bits_of(&self, value: ir::Value, constant: Constant) -> Option<u128> {
        let bits = match constant {
            Constant::Bits(bits) => bits.into(),
            Constant::Undef | Constant::Poison => 0,
            Constant::Symbol(..) => return None,
            Constant::Wide(words) => {
                self.ir.words[words.range()].iter().rev().fold(0, |high, &word| high << 64 | u128::from(word))
            }
            Constant::Vector(lanes) => {
                let width = self.ir.ty(self.facts[value].root).scalar().bits();
                let mut lanes = self.ir.operands[lanes.range()].iter().rev();
                lanes.try_fold(0u128, |high, &lane| Some(high.unbounded_shl(width) | self.constant_bits(lane)?))?
            }
        };
        Some(bits & u128::MAX >> 128u32.saturating_sub(self.ir.ty(value).bits()))
    }

    /// A constant integer of at most 64 bits, zero-extended.
    pub(super) fn unsigned(&self, value: ir::Value) -> Option<u64> {
        self.constant_bits(value).map(|bits| bits as u64)
    }

    /// The same, sign-extended.
    pub(super) fn signed(&self, value: ir::Value) -> Option<i64> {
        Some(sign_extend(self.unsigned(value)? as i64, self.ir.ty(value).bits().min(64)))
    }

    /// An integer as an immediate, if it is a constant that fits.
    pub(super) fn immediate(&self, value: ir::Value) -> Option<i64> {
        let imm = if self.ir.ty(value) == ir::Type::I1 { self.unsigned(value)? as i64 } else { self.signed(value)? };
        fits_immediate(imm).then_some(imm)
    }

    /// The definition of `value`, for a use to fold: its operation, operands and instruction.
    #[inline]
    pub(super) fn pattern(&self, value: ir::Value) -> Option<(ir::Op, &'a [ir::Value], Inst)> {
        let root = self.facts[value].root;
        let is_whole = |ty: ir::Type| ty == self.ir.ty(root) || (ty.bits() == 64 && !ty.is_vector());
        let inst = self.ir.defining(root).filter(|_| value == root || is_whole(self.ir.ty(value)))?;
        Some((self.ir[inst].op, self.ir.operands(inst), inst))
    }

    /// The same, if the current instruction is its only use and runs no more often than it would.
    pub(super) fn sole_pattern(&self, value: ir::Value) -> Option<(ir::Op, &'a [ir::Value], Inst)> {
        self.pattern(value).filter(|&(.., inst)| self.facts[value].uses == 1 && self.is_in_same_loop(inst))
    }

    pub(super) fn is_in_same_loop(&self, inst: Inst) -> bool {
        self.loops[self.facts[inst].block].header == self.loops[self.current_block()].header
    }

    /// The pointer that `value` is loaded through, if the current instruction can do the load itself.
    pub(super) fn foldable_load(&self, value: ir::Value) -> Option<ir::Value> {
        let fact = self.facts[value];
        let inst = self.ir.defining(fact.root)?;
        let ir::Op::Load(access) = self.ir[inst].op else { return None };
        let ty = self.ir.ty(fact.root);
        // SSE instructions fault on a vector that is not aligned.
        let whole = match ty {
            ir::Type::Fp80 | ir::Type::I1 => false,
            ir::Type::Vector(..) => access.align.bytes() >= 16,
            _ => true,
        };
        let is_near = self.facts[inst].epoch == self.facts[self.current].epoch;
        (whole && is_near && fact.uses == 1 && access.is_plain()).then(|| self.ir.operands(inst)[0])
    }

    /// `value` in a register or in memory, for an argument that reads exactly its type.
    pub(super) fn register_or_memory(&mut self, value: ir::Value) -> Source {
        if let Some(pointer) = self.foldable_load(value) {
            return Source::Mem(self.address(pointer));
        }
        let ty = self.type_of(value);
        match self.constant_bits(value) {
            Some(bits) if !ty.is_int() && bits != 0 => Source::Mem(self.pooled(bits, ty)),
            Some(bits) if ty == Type::I64 && is_long(bits as i64) => Source::Mem(self.pooled(bits, ty)),
            _ => Source::Reg(self.register(value)),
        }
    }

    /// An integer in whichever form is cheapest, for an argument of `size`.
    pub(super) fn source(&mut self, value: ir::Value, size: Size) -> Source {
        match self.immediate(value) {
            Some(imm) => Source::Imm(imm),
            None if self.type_of(value).bytes() >= size.bytes() => self.register_or_memory(value),
            None => Source::Reg(self.register(value)),
        }
    }

    /// The constant `value` as an argument of the integer type `ty`.
    pub(super) fn integer_source(&mut self, value: i64, ty: Type) -> Source {
        let value = sign_extend(value, 8 * ty.bytes());
        if fits_immediate(value) { Source::Imm(value) } else { Source::Reg(self.integer(value, ty)) }
    }

    /// The constant `value` in a register.
    pub(super) fn integer(&mut self, value: i64, ty: Type) -> Register {
        let bits = value as u64 & u64::MAX >> (64 - 8 * ty.bytes());
        self.literal(Literal::Bits(bits.into()), ty, true)
    }

    /// The address of these bits in read-only memory.
    pub(super) fn pooled(&mut self, bits: u128, ty: Type) -> Address<Value> {
        let constant = x64::Constant { bits, size: ty.bytes() as u8 };
        let constants = &mut self.code.function.constants;
        let index = *self.tables.constants.entry(constant).or_insert_with(|| {
            constants.push(constant);
            constants.len() as u32 - 1
        });
        Address::at(Anchor::Constant(index), 0)
    }

    /// The machine function's number for `symbol`.
    pub(super) fn symbol(&mut self, symbol: ir::Symbol) -> u32 {
        *self.tables.symbols.entry(symbol).or_insert_with(|| {
            self.symbols.push(symbol);
            self.symbols.len() as u32 - 1
        })
    }

    /// A register with `literal` in it, defined here or before the loop. It leaves the flags alone.
    pub(super) fn literal(&mut self, literal: Literal, ty: Type, may_hoist: bool) -> Register {
        let block = self.current_block();
        let runs = |block: ir::Block| self.frequencies.blocks[block.index()];
        let preheader = self.loops[block].header.and_then(|header| self.loops[header].preheader);
        if let Some(preheader) = preheader.filter(|&before| may_hoist && runs(block) > HOIST_GAIN * runs(before)) {
            let hoisted = self.tables.hoisted.entry(preheader).or_default();
            if let Some(&(_, register)) = hoisted.iter().find(|(known, held)| *known == literal && held.ty == ty) {
                return register;
            }
            if hoisted.len() < MOST_HOISTED {
                let register = self.code.temporary(ty);
                hoisted.push((literal, register));
                return register;
            }
        }
        let register = self.code.temporary(ty);
        self.define_literal(register, literal);
        register
    }

    /// Defines the constants that the loops after the current block left to it.
    pub(super) fn define_hoisted(&mut self) {
        for (literal, register) in self.tables.hoisted.remove(&self.current_block()).unwrap_or_default() {
            self.define_literal(register, literal);
        }
    }

    pub(super) fn define_literal(&mut self, result: Register, literal: Literal) {
        let builder = match literal {
            Literal::Bits(bits) if result.ty.is_int() => match u32::try_from(bits) {
                Ok(small) => self.code.op(Op::Mov).write(result, Size::Dword).imm((small as i32).into()),
                Err(_) => self.code.op(Op::Mov).write(result, Size::Qword).imm(bits as i64),
            },
            Literal::Bits(0) => self.code.op(Op::Xorps).write(result, Size::Xmmword).again(),
            Literal::Bits(bits) => {
                let address = self.pooled(bits, result.ty);
                self.code.op(move_op(result.ty)).write(result, result.size()).source(address, result.size())
            }
            Literal::Address(address) => self.code.op(Op::Lea).write(result, Size::Qword).source(address, Size::Qword),
            Literal::Linked(anchor) => {
                self.code.op(Op::Mov).write(result, Size::Qword).source(Address::at(anchor, 0), Size::Qword)
            }
        };
        builder.kind(InstKind::Const).emit();
    }

    /// Makes `result` equal to `input`, zero-extended if a use has widened it. Then the bits of `input` up to 32 must
    /// be right.
    pub(super) fn assign(&mut self, result: Register, input: Register) {
        if self.code.defined_type(result) == result.ty {
            self.code.copy(result, input);
        } else {
            self.code.op(Op::Mov).write(result, Size::Dword).source(input, Size::Dword).emit();
        }
    }

    /// `result = left op right`, with a two-address integer instruction.
    pub(super) fn alu(&mut self, op: Op, result: Register, left: Register, right: impl Into<Source>) {
        let (size, right) = (result.full_size(), right.into());
        let builder = self.code.op(op);
        match right {
            Source::Imm(imm) => builder.update_anywhere(result, left, size).imm(imm).emit(),
            _ => builder.update(result, left, size).source(right, size).emit(),
        }
    }

    /// `left op right` in a new register of the type of `left`.
    pub(super) fn compute(&mut self, op: Op, left: Register, right: impl Into<Source>) -> Register {
        let result = self.code.temporary(left.ty);
        self.alu(op, result, left, right);
        result
    }

    /// `result = op input`, with a one-address integer instruction.
    pub(super) fn unary(&mut self, op: Op, result: Register, input: Register) {
        self.code.op(op).update_anywhere(result, input, result.full_size()).emit();
    }
}
