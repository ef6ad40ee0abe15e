//! The instructions that depend on layout: stack variables, addresses, loads, stores and atomics.

use super::body::{Body, Local};
use super::types::{Step, Ty};
use crate::error::Result;
use crate::{Access, Align, AtomicOp, BinaryOp, CastOp, Constant, Flags, Op, Ordering, Type, Value, limits};

impl Body<'_, '_> {
    pub fn alloca(&mut self) -> Result<Local> {
        if let word @ ("inalloca" | "swifterror") = self.text.peek_word() {
            return Err(self.text.unsupported(format!("`alloca {word}`")));
        }
        let ty = self.text.ty()?;
        let layout = self.text.layout(ty)?;
        let (mut size, mut align, mut count) = (layout.size, layout.align, None);
        while self.comma_before_operand() {
            if self.text.eat_word("align") {
                align = self.text.alignment()?;
            } else if !self.text.address_space()? {
                let value = self.typed_value()?;
                match self.function.bits(value) {
                    Some(count) => size = size.saturating_mul(count),
                    None => count = Some(self.resize(value, CastOp::ZExt)),
                }
            }
        }
        let size = self.text.within("the size of a stack variable", size, limits::STACK_OBJECT)? as u32;
        Ok(Local::Value(self.emit(Op::Alloca { size, align }, count.as_slice(), Type::Ptr)))
    }

    /// An integer, or each lane of a vector, as 64 bits.
    fn resize(&mut self, value: Value, extension: CastOp) -> Value {
        let ty = self.function.ty(value);
        match ty.scalar().bits() {
            64 => value,
            bits => self.emit(
                Op::Cast(if bits < 64 { extension } else { CastOp::Trunc }),
                &[value],
                ty.with_scalar(Type::I64),
            ),
        }
    }

    pub fn address(&mut self) -> Result<Local> {
        let inbounds = self.text.eat_word("inbounds");
        self.text.flags()?;
        let mut ty = self.text.ty()?;
        let base = self.next_value()?;
        self.operands.push(base);
        self.numbers.clear();
        self.numbers.push(0);
        let (mut first, mut shape) = (true, self.function.ty(base));
        while self.comma_before_operand() {
            let index_type = self.text.value_type()?;
            shape = if index_type.is_vector() { index_type } else { shape };
            let (index, constant) = self.index(index_type)?;
            let step = match std::mem::take(&mut first) {
                true => Step::Scale(self.text.layout(ty)?.size as i64),
                false => self.text.step_into(&mut ty, constant)?,
            };
            match (step, index) {
                (Step::Offset(bytes), _) => self.numbers[0] = self.numbers[0].wrapping_add(bytes),
                (Step::Scale(0), _) => {}
                (Step::Scale(scale), Some(index)) => {
                    let index = self.resize(index, CastOp::SExt);
                    self.operands.push(index);
                    self.numbers.push(scale);
                }
                (Step::Scale(scale), None) => {
                    self.numbers[0] = self.numbers[0].wrapping_add(scale.wrapping_mul(constant.unwrap_or(0)));
                }
            }
        }
        if shape.is_vector() {
            return Ok(Local::Value(self.vector_address(shape.with_scalar(Type::I64))));
        }
        if self.numbers == [0] && shape == Type::Ptr {
            return Ok(Local::Value(base));
        }
        let inst = self.push_gathered(Op::Address, if inbounds { Flags::INBOUNDS } else { Flags::NONE }, &[Type::Ptr]);
        self.function.set_numbers(inst, &self.numbers);
        Ok(self.outcome(inst))
    }

    /// Reads an index: a value, or a number that is the same in every lane.
    #[inline]
    fn index(&mut self, ty: Type) -> Result<(Option<Value>, Option<i64>)> {
        if let Some(bits) = self.text.small_integer(ty) {
            let unused = 64 - ty.bits();
            return Ok((None, Some((bits << unused) as i64 >> unused)));
        }
        let index = self.value(ty)?;
        let constant = match self.function.constant(index) {
            Some(Constant::Vector(lanes)) => {
                let mut lanes = self.function.operands[lanes.range()].iter().map(|&lane| self.function.signed(lane));
                let first = lanes.next().flatten();
                first.filter(|_| lanes.all(|lane| lane == first))
            }
            _ => self.function.signed(index),
        };
        Ok((constant.is_none().then_some(index), constant))
    }

    /// The gathered address, as arithmetic on vectors of type `ty`.
    fn vector_address(&mut self, ty: Type) -> Value {
        let base = self.operands[0];
        let base = self.emit(Op::Cast(CastOp::PtrToInt), &[base], self.function.ty(base).with_scalar(Type::I64));
        let mut sum = self.spread(base, ty);
        for position in 0..self.numbers.len() {
            let number = self.function.add_bits(Type::I64, &[self.numbers[position] as u64]);
            let mut term = self.function.add_vector(&vec![number; ty.lanes()]);
            if position > 0 {
                let index = self.spread(self.operands[position], ty);
                term = self.emit(Op::Binary(BinaryOp::Mul), &[index, term], ty);
            }
            sum = self.emit(Op::Binary(BinaryOp::Add), &[sum, term], ty);
        }
        self.emit(Op::Cast(CastOp::IntToPtr), &[sum], ty.with_scalar(Type::Ptr))
    }

    /// A scalar in every lane of `ty`; a vector as it is.
    fn spread(&mut self, value: Value, ty: Type) -> Value {
        if self.function.ty(value).is_vector() {
            return value;
        }
        let (poison, zero) =
            (self.function.add_constant(ty, Constant::Poison), self.function.add_bits(Type::I64, &[0]));
        let first = self.emit(Op::InsertElement, &[poison, value, zero], ty);
        let inst = self.push(Op::Shuffle, Flags::NONE, &[first, poison], &[ty]);
        self.function.set_numbers(inst, &vec![0; ty.lanes()]);
        self.function.result(inst)
    }

    /// Reads an optional `syncscope`, and says whether it is that of one thread.
    fn scope(&mut self) -> Result<bool> {
        if !self.text.eat_word("syncscope") {
            return Ok(false);
        }
        self.text.expect(b'(')?;
        let single_thread = self.text.raw_string()? == "singlethread";
        self.text.expect(b')').map(|()| single_thread)
    }

    fn ordering(&mut self) -> Result<Ordering> {
        self.scope()?;
        self.text.keyword("an atomic ordering", Ordering::from_name)
    }

    /// Reads the optional alignment that ends an access to a `ty`.
    #[inline]
    fn access(&mut self, ty: Ty, volatile: bool, ordering: Option<Ordering>) -> Result<Access> {
        let align = if self.comma_before_operand() {
            self.text.expect_word("align")?;
            self.text.alignment()?
        } else {
            self.text.layout(ty)?.align
        };
        Ok(Access { align, volatile, ordering })
    }

    /// Reads the address and the rest of a load or a store.
    #[inline]
    fn place(&mut self, ty: Ty, atomic: bool, volatile: bool) -> Result<(Value, Access)> {
        let address = self.next_value()?;
        let ordering = if atomic { Some(self.ordering()?) } else { None };
        if atomic && !matches!(ty, Ty::Value(_)) {
            return Err(self.text.invalid("an aggregate cannot be accessed atomically"));
        }
        Ok((address, self.access(ty, volatile, ordering)?))
    }

    fn leaf_place(&mut self, address: Value, access: Access, offset: u64) -> (Value, Access) {
        if offset == 0 {
            return (address, access);
        }
        let inst = self.push(Op::Address, Flags::NONE, &[address], &[Type::Ptr]);
        self.function.set_numbers(inst, &[offset as i64]);
        (self.function.result(inst), Access { align: Align::at_offset(access.align, offset), ..access })
    }

    pub fn load(&mut self) -> Result<Local> {
        let (atomic, volatile) = (self.text.eat_word("atomic"), self.text.eat_word("volatile"));
        let ty = self.text.ty()?;
        let (address, access) = self.place(ty, atomic, volatile)?;
        if let Ty::Value(ty) = ty {
            return Ok(Local::Value(self.emit(Op::Load(access), &[address], ty)));
        }
        let mut leaves = Vec::new();
        for (ty, offset) in self.text.leaves(ty)? {
            let (address, access) = self.leaf_place(address, access, offset);
            leaves.push(self.emit(Op::Load(access), &[address], ty));
        }
        Ok(self.aggregate_of(&leaves))
    }

    pub fn store(&mut self) -> Result<Local> {
        let (atomic, volatile) = (self.text.eat_word("atomic"), self.text.eat_word("volatile"));
        let ty = self.text.ty()?;
        self.push_operand(ty)?;
        let (address, access) = self.place(ty, atomic, volatile)?;
        if let Ty::Value(_) = ty {
            self.push(Op::Store(access), Flags::NONE, &[self.operands[0], address], &[]);
            return Ok(Local::None);
        }
        for (leaf, (_, offset)) in self.text.leaves(ty)?.into_iter().enumerate() {
            let (address, access) = self.leaf_place(address, access, offset);
            self.push(Op::Store(access), Flags::NONE, &[self.operands[leaf], address], &[]);
        }
        Ok(Local::None)
    }

    pub fn atomic_update(&mut self) -> Result<Local> {
        let volatile = self.text.eat_word("volatile");
        let name = self.text.word();
        let op = AtomicOp::from_name(name).ok_or_else(|| self.text.unsupported(format!("`atomicrmw {name}`")))?;
        let operands = [self.typed_value()?, self.next_value()?];
        let (ty, ordering) = (self.function.ty(operands[1]), self.ordering()?);
        let access = self.access(Ty::Value(ty), volatile, Some(ordering))?;
        Ok(Local::Value(self.emit(Op::AtomicRmw(op, access), &operands, ty)))
    }

    pub fn compare_exchange(&mut self) -> Result<Local> {
        self.text.eat_word("weak");
        let volatile = self.text.eat_word("volatile");
        let operands = [self.typed_value()?, self.next_value()?, self.next_value()?];
        let ordering = match (self.ordering()?, self.ordering()?) {
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (success, failure) => success.max(failure),
        };
        let ty = self.function.ty(operands[1]);
        let access = self.access(Ty::Value(ty), volatile, Some(ordering))?;
        let inst = self.push(Op::CmpXchg(access), Flags::NONE, &operands, &[ty, Type::I1]);
        let old = self.function.result(inst);
        Ok(self.aggregate_of(&[old, Value(old.0 + 1)]))
    }

    pub fn fence(&mut self) -> Result<Local> {
        let (single_thread, ordering) = (self.scope()?, self.ordering()?);
        self.push(Op::Fence { ordering, single_thread }, Flags::NONE, &[], &[]);
        Ok(Local::None)
    }
}
