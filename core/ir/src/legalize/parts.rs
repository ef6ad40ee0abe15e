//! How a value of each type is held, and so how it is loaded, stored and reinterpreted.
//!
//! | type | parts |
//! | --- | --- |
//! | an integer of another width | *limbs*, lowest first: one of the next legal width, or several `i64`; junk above |
//! | `half`, `fp128` | its bits, as `i16` or `<2 x i64>` |
//! | a vector that SSE2 has lanes for | *registers* of 128 bits, with junk lanes at the end; pointers as `i64` |
//! | a vector of `i1` | a *mask*: one vector of any such integer lanes, each all ones or all zeros |
//! | any other vector | its lanes |

use super::{Legalizer, is_legal_scalar};
use crate::{Access, Align, BinaryOp, CastOp, Constant, Lane, Op, Type, Value};

pub(super) const QUADWORDS: Type = Type::Vector(Lane::Int(64), 2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holding {
    Whole,
    /// This many limbs of this type.
    Limbs(Type, usize),
    Bits(Type),
    /// This many registers of this type.
    Registers(Type, usize),
    /// A mask, which has this type where two paths must agree.
    Mask(Type),
    Lanes,
}

pub(super) fn holding(ty: Type) -> Holding {
    match ty {
        _ if is_legal_scalar(ty) => Holding::Whole,
        Type::Half => Holding::Bits(Type::I16),
        Type::Fp128 => Holding::Bits(QUADWORDS),
        Type::Int(bits) => Holding::Limbs(Type::Int(bits.next_power_of_two().clamp(8, 64)), bits.div_ceil(64).into()),
        Type::Vector(Lane::Int(1), lanes @ 2..) => {
            Holding::Mask(Type::Vector(Lane::Int((128 / lanes.next_power_of_two()).max(8)), lanes))
        }
        Type::Vector(lane @ (Lane::Int(8 | 16 | 32 | 64) | Lane::Ptr | Lane::Float | Lane::Double), 2..) => {
            let lane = if lane == Lane::Ptr { Lane::Int(64) } else { lane };
            Holding::Registers(Type::Vector(lane, (128 / lane.ty().bits()) as u16), ty.bits().div_ceil(128) as usize)
        }
        _ => Holding::Lanes,
    }
}

/// The legal types that a value comes down to.
pub(super) fn leaf_types(ty: Type) -> Vec<Type> {
    match holding(ty) {
        Holding::Whole => vec![ty],
        Holding::Bits(part) => vec![part],
        Holding::Limbs(part, count) | Holding::Registers(part, count) => vec![part; count],
        Holding::Mask(mask) => leaf_types(mask),
        Holding::Lanes => leaf_types(ty.scalar()).repeat(ty.lanes()),
    }
}

impl Legalizer<'_> {
    /// Names some parts as one value.
    pub fn join(&mut self, ty: Type, parts: Vec<Value>) -> Value {
        if self.ty(parts[0]) == ty {
            return parts[0];
        }
        let whole = self.poison(ty);
        self.noted += parts.len();
        self.parts.insert(whole, parts);
        whole
    }

    /// The parts of a value. Those of a constant are made here.
    pub fn parts(&mut self, value: Value) -> Vec<Value> {
        if let Some(parts) = self.parts.get(&value) {
            return parts.clone();
        }
        let (ty, function) = (self.ty(value), self.out.function());
        let words = match function.constant(value) {
            None => return vec![value],
            Some(Constant::Bits(bits)) => vec![bits],
            Some(Constant::Wide(words)) => function.words[words.range()].to_vec(),
            Some(_) => vec![0; ty.bits().div_ceil(64) as usize],
        };
        match holding(ty) {
            Holding::Whole => vec![value],
            Holding::Bits(QUADWORDS) => {
                let lanes = [self.with_words(Type::I64, &words[..1]), self.with_words(Type::I64, &words[1..])];
                vec![self.out.function_mut().add_vector(&lanes)]
            }
            Holding::Limbs(part, _) | Holding::Bits(part) => {
                words.iter().map(|&word| self.with_words(part, &[word])).collect()
            }
            Holding::Registers(part, _) => {
                let lanes = self.lanes(value);
                self.pack(&lanes, part)
            }
            Holding::Mask(mask) => vec![self.mask(value, mask.scalar().bits())],
            Holding::Lanes => self.lanes(value),
        }
    }

    /// A value as legal values, of its [`leaf_types`].
    pub fn leaves(&mut self, value: Value) -> Vec<Value> {
        match holding(self.ty(value)) {
            Holding::Mask(mask) => {
                let mask = self.mask(value, mask.scalar().bits());
                self.parts(mask)
            }
            Holding::Lanes => self.parts(value).into_iter().flat_map(|lane| self.leaves(lane)).collect(),
            _ => self.parts(value),
        }
    }

    /// Takes the leaves of a `ty`, and names them as one value. It emits no code.
    pub fn assemble(&mut self, ty: Type, leaves: &mut dyn Iterator<Item = Value>) -> Value {
        let parts = match holding(ty) {
            Holding::Mask(mask) => vec![self.assemble(mask, leaves)],
            Holding::Lanes => (0..ty.lanes()).map(|_| self.assemble(ty.scalar(), leaves)).collect(),
            Holding::Whole | Holding::Bits(_) => leaves.take(1).collect(),
            Holding::Limbs(_, count) | Holding::Registers(_, count) => leaves.take(count).collect(),
        };
        self.join(ty, parts)
    }

    /// A `bitcast`, which also takes pointers as their bits.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        if self.ty(value) == to {
            return value;
        }
        let in_registers = |ty| match holding(ty) {
            Holding::Registers(part, _) | Holding::Bits(part @ QUADWORDS) => Some(part),
            _ => None,
        };
        if let (Some(from), Some(part)) = (in_registers(self.ty(value)), in_registers(to)) {
            let registers = self.parts(value);
            let cast = |register| if from == part { register } else { self.out.cast(CastOp::Bitcast, register, part) };
            let parts = registers.into_iter().map(cast).collect();
            return self.join(to, parts);
        }
        let bits = self.as_integer(value);
        self.integer_as(bits, to)
    }

    fn as_integer(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let integer = Type::Int(ty.bits() as u16);
        let pieces = match holding(ty) {
            _ if ty == integer => return value,
            _ if ty == Type::Ptr => return self.cast(CastOp::PtrToInt, value, integer),
            _ if ty == Type::Fp80 => return self.through_memory(value, integer),
            _ if ty == Type::Half => return self.parts(value)[0],
            Holding::Whole | Holding::Limbs(..) => return self.out.cast(CastOp::Bitcast, value, integer),
            Holding::Bits(_) | Holding::Registers(..) => {
                let registers = self.parts(value).into_iter().map(|register| self.reinterpret(register, QUADWORDS));
                let registers: Vec<_> = registers.collect();
                (0..ty.bits().div_ceil(64) as usize)
                    .map(|limb| self.register_lane(registers[limb / 2], limb % 2))
                    .collect()
            }
            Holding::Mask(_) => self.mask_bits(value),
            Holding::Lanes => self.parts(value).into_iter().map(|lane| self.as_integer(lane)).collect::<Vec<_>>(),
        };
        self.concatenate(&pieces, ty.bits())
    }

    /// Integers laid end to end from the lowest bit, and cut to `bits`.
    fn concatenate(&mut self, pieces: &[Value], bits: u32) -> Value {
        let mut limbs = vec![self.int(Type::I64, 0); bits.div_ceil(64) as usize];
        let mut position = 0;
        for &piece in pieces {
            let (first, shift, width) = (position as usize / 64, position % 64, self.width(piece));
            let wide = self.resize(piece, (shift + width).next_multiple_of(64), false);
            let moved = self.by(BinaryOp::Shl, wide, shift);
            for (limb, part) in limbs.iter_mut().skip(first).zip(self.parts(moved)) {
                *limb = self.binary(BinaryOp::Or, *limb, part);
            }
            position += width;
        }
        let whole = self.join(Type::Int(64 * limbs.len() as u16), limbs);
        self.resize(whole, bits, false)
    }

    /// The `bits` bits from `position` on, of an integer given as `i64` limbs.
    fn field(&mut self, limbs: &[Value], position: u32, bits: u32) -> Value {
        let limbs = &limbs[position as usize / 64..(position + bits).div_ceil(64) as usize];
        let whole = self.join(Type::Int(64 * limbs.len() as u16), limbs.to_vec());
        let moved = self.by(BinaryOp::LShr, whole, position % 64);
        self.resize(moved, bits, false)
    }

    fn quadwords(&mut self, integer: Value) -> Vec<Value> {
        let wide = self.resize(integer, self.width(integer).next_multiple_of(64), false);
        self.parts(wide)
    }

    fn integer_as(&mut self, bits: Value, to: Type) -> Value {
        match holding(to) {
            _ if to.is_int() => bits,
            _ if to == Type::Ptr => self.cast(CastOp::IntToPtr, bits, to),
            _ if to == Type::Fp80 => self.through_memory(bits, to),
            _ if to == Type::Half => self.join(to, vec![bits]),
            Holding::Whole | Holding::Limbs(..) => self.out.cast(CastOp::Bitcast, bits, to),
            Holding::Bits(part) | Holding::Registers(part, _) => {
                let limbs = self.quadwords(bits);
                let parts =
                    self.pack(&limbs, QUADWORDS).into_iter().map(|register| self.reinterpret(register, part)).collect();
                self.join(to, parts)
            }
            Holding::Mask(_) | Holding::Lanes => {
                let (limbs, width) = (self.quadwords(bits), to.scalar().bits());
                let mut lane = |index| {
                    let field = self.field(&limbs, index * width, width);
                    self.integer_as(field, to.scalar())
                };
                let lanes = (0..to.lanes() as u32).map(&mut lane).collect();
                self.vector_of(to, lanes)
            }
        }
    }

    fn through_memory(&mut self, value: Value, to: Type) -> Value {
        let slot = self.spill(value);
        self.load(to, slot, Access::plain(Align::of(16)))
    }

    /// A new stack variable with room for a `ty`.
    pub fn slot(&mut self, ty: Type) -> Value {
        self.out.stack_variable(ty.store_size().next_multiple_of(16), Align::of(16))
    }

    /// A new stack variable that holds a value.
    pub fn spill(&mut self, value: Value) -> Value {
        let slot = self.slot(self.ty(value));
        self.store(value, slot, Access::plain(Align::of(16)));
        slot
    }

    /// A load that is not atomic. It reads no byte beyond the value.
    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        if is_legal_scalar(ty) {
            return self.out.emit(Op::Load(access), &[address], ty);
        }
        let piece = |this: &mut Self, (offset, piece): (u32, Type)| {
            let address = this.offset(address, offset);
            this.out.emit(
                Op::Load(Access { align: access.align.at_offset(offset.into()), ..access }),
                &[address],
                piece,
            )
        };
        let [registers, rest] = memory_pieces(ty);
        let mut parts: Vec<_> = registers.into_iter().map(|register| piece(self, register)).collect();
        for (&register, index) in parts.iter().zip(0..).filter(|_| access.is_plain()) {
            let address = self.offset(address, 16 * index);
            self.loaded.insert(register, address);
        }
        let rest: Vec<_> = rest.into_iter().map(|scalar| piece(self, scalar)).collect();
        match holding(ty) {
            Holding::Registers(part, _)
                if let [float] = rest[..]
                    && self.ty(float).is_float() =>
            {
                let cleared = self.int(lowest_in(self.ty(float)), 0);
                let register = self.with_register_lane(cleared, 0, float);
                parts.push(self.reinterpret(register, part));
                self.join(ty, parts)
            }
            Holding::Registers(part, _) | Holding::Bits(part @ QUADWORDS) => {
                if !rest.is_empty() {
                    let bits = self.concatenate(&rest, (ty.bits() % 128).next_multiple_of(64));
                    let limbs = self.parts(bits);
                    let register = self.pack(&limbs, QUADWORDS)[0];
                    parts.push(self.reinterpret(register, part));
                }
                self.join(ty, parts)
            }
            _ => {
                let bits = self.concatenate(&rest, ty.bits());
                self.integer_as(bits, ty)
            }
        }
    }

    /// A store that is not atomic. It writes no byte beyond the value.
    pub fn store(&mut self, value: Value, address: Value, access: Access) {
        let ty = self.ty(value);
        let piece = |this: &mut Self, offset: u32, piece: Value| {
            let address = this.offset(address, offset);
            this.out.push(
                Op::Store(Access { align: access.align.at_offset(offset.into()), ..access }),
                &[piece, address],
                &[],
            );
        };
        if is_legal_scalar(ty) {
            return piece(self, 0, value);
        }
        let [registers, rest] = memory_pieces(ty);
        if !registers.is_empty() {
            for (&(offset, _), register) in registers.iter().zip(self.parts(value)) {
                piece(self, offset, register);
            }
        }
        if let [(offset, float @ (Type::Float | Type::Double))] = rest[..] {
            let last = self.parts(value)[registers.len()];
            let register = self.reinterpret(last, lowest_in(float));
            let lowest = self.register_lane(register, 0);
            piece(self, offset, lowest);
        } else if !rest.is_empty() {
            let bits = self.as_integer(value);
            let limbs = self.quadwords(bits);
            for (offset, integer) in rest {
                let field = self.field(&limbs, 8 * offset, integer.bits());
                piece(self, offset, field);
            }
        }
    }
}

/// The type of a register with lanes of this float.
fn lowest_in(float: Type) -> Type {
    float.with_lanes(128 / float.bits() as usize)
}

/// The whole registers of a type in memory, and then the integers that cover the rest; each with its offset. A rest that
/// one instruction moves to or from a register is a float.
fn memory_pieces(ty: Type) -> [Vec<(u32, Type)>; 2] {
    let registers = match holding(ty) {
        Holding::Registers(part, _) | Holding::Bits(part @ QUADWORDS) => {
            (0..ty.bits() / 128).map(|index| (16 * index, part)).collect()
        }
        _ => Vec::new(),
    };
    let (mut rest, mut offset) = (Vec::new(), 16 * registers.len() as u32);
    if let (Holding::Registers(..), bytes @ (4 | 8)) = (holding(ty), ty.store_size() - offset) {
        return [registers, vec![(offset, if bytes == 4 { Type::Float } else { Type::Double })]];
    }
    while offset < ty.store_size() {
        let bytes = 1 << (ty.store_size() - offset).min(8).ilog2();
        rest.push((offset, Type::Int(8 * bytes)));
        offset += u32::from(bytes);
    }
    [registers, rest]
}
