//! Moving lanes: into and out of registers, between masks and `i1`s, and by shuffles.

use rustc_hash::FxHashMap;

use super::Legalizer;
use super::parts::{Holding, holding};
use crate::{Access, Align, CastOp, Constant, IntPredicate, Lane, Op, Type, Value};

impl Legalizer<'_> {
    /// One lane of a 128-bit vector. It is loaded by itself, if memory still has it.
    pub fn register_lane(&mut self, register: Value, lane: usize) -> Value {
        if let Some(&address) = self.loaded.get(&register) {
            let ty = self.ty(register).scalar();
            let address = self.offset(address, lane as u32 * ty.store_size());
            return self.load(ty, address, Access::plain(Align::BYTE));
        }
        let index = self.int(Type::I32, lane as i64);
        self.out.emit(Op::ExtractElement, &[register, index], self.ty(register).scalar())
    }

    pub fn with_register_lane(&mut self, register: Value, lane: usize, scalar: Value) -> Value {
        let ty = self.ty(register);
        let (scalar, index) = (self.cast(CastOp::PtrToInt, scalar, ty.scalar()), self.int(Type::I32, lane as i64));
        self.out.emit(Op::InsertElement, &[register, scalar, index], ty)
    }

    /// One lane of any vector.
    pub fn lane(&mut self, vector: Value, lane: usize) -> Value {
        let (ty, function) = (self.ty(vector), self.out.function());
        match (self.known_lanes.get(&vector), function.constant(vector), holding(ty)) {
            (Some(lanes), ..) => lanes[lane],
            (_, Some(Constant::Vector(lanes)), _) => function.operands[lanes.range()][lane],
            _ if self.is_undefined(vector) => self.poison(ty.scalar()),
            (.., Holding::Registers(part, _)) => {
                let register = self.parts.get(&vector).map_or(vector, |parts| parts[lane / part.lanes()]);
                let scalar = self.register_lane(register, lane % part.lanes());
                self.cast(CastOp::IntToPtr, scalar, ty.scalar())
            }
            (.., Holding::Mask(_)) => {
                let wide = self.lane(self.parts[&vector][0], lane);
                self.resize(wide, 1, false)
            }
            _ => self.parts[&vector][lane],
        }
    }

    pub fn lanes(&mut self, vector: Value) -> Vec<Value> {
        (0..self.ty(vector).lanes()).map(|lane| self.lane(vector, lane)).collect()
    }

    /// Scalars in registers of type `part`: the constant ones first, and then each of the others inserted.
    pub fn pack(&mut self, lanes: &[Value], part: Type) -> Vec<Value> {
        let junk = self.poison(part.scalar());
        let mut register = |lanes: &[Value]| {
            let bits: Vec<_> = lanes.iter().map(|&lane| self.out.function().bits(lane)).collect();
            if lanes.len() > 2 && part.lanes() == 4 && bits.iter().all(Option::is_none) {
                let pairs = [&lanes[..2], &lanes[2..]].map(|pair| {
                    let alone: Vec<_> = pair.iter().map(|&lane| self.pack(&[lane], part)[0]).collect();
                    self.shuffle(alone[0], alone[alone.len() - 1], &[0, 4, 1, 5])
                });
                return self.shuffle(pairs[0], pairs[1], &[0, 1, 4, 5]);
            }
            let mut constants: Vec<_> =
                bits.iter().map(|bits| bits.map_or(junk, |bits| self.with_words(part.scalar(), &[bits]))).collect();
            constants.resize(part.lanes(), junk);
            let has_constant = bits.iter().any(Option::is_some);
            let mut register =
                if has_constant { self.out.function_mut().add_vector(&constants) } else { self.poison(part) };
            for (index, &lane) in lanes.iter().enumerate() {
                if bits[index].is_none() && !self.is_undefined(lane) {
                    register = self.with_register_lane(register, index, lane);
                }
            }
            register
        };
        lanes.chunks(part.lanes()).map(&mut register).collect()
    }

    /// The vector with these lanes. If only its lanes are ever asked for, the code that packs them is dead.
    pub fn vector_of(&mut self, ty: Type, lanes: Vec<Value>) -> Value {
        let parts = match holding(ty) {
            Holding::Registers(part, _) => self.pack(&lanes, part),
            Holding::Mask(mask) => vec![self.mask_of_lanes(&lanes, mask)],
            _ => return self.join(ty, lanes),
        };
        let vector = self.join(ty, parts);
        self.noted += lanes.len();
        self.known_lanes.insert(vector, lanes);
        vector
    }

    fn mask_of_lanes(&mut self, lanes: &[Value], mask: Type) -> Value {
        let mut widen = |&lane| match self.out.function().signed(lane) {
            Some(all) => self.int(mask.scalar(), all),
            None if self.is_undefined(lane) => self.int(mask.scalar(), 0),
            None => self.cast(CastOp::SExt, lane, mask.scalar()),
        };
        let lanes = lanes.iter().map(&mut widen).collect();
        self.vector_of(mask, lanes)
    }

    /// A vector of `i1` as a mask with lanes of this width.
    pub fn mask(&mut self, vector: Value, bits: u32) -> Value {
        if let Some(parts) = self.parts.get(&vector).filter(|_| !self.known_lanes.contains_key(&vector)) {
            return self.resize_mask(parts[0], bits);
        }
        let lanes = self.lanes(vector);
        self.mask_of_lanes(&lanes, self.ty(vector).with_scalar(Type::Int(bits as u16)))
    }

    /// Names a mask as the vector of `i1` that it stands for.
    pub fn masked(&mut self, mask: Value) -> Value {
        self.join(self.ty(mask).with_scalar(Type::I1), vec![mask])
    }

    /// The width at which the first of these vectors of `i1` that is no constant is held.
    pub fn mask_width(&self, vectors: &[Value]) -> u32 {
        vectors.iter().find_map(|vector| self.parts.get(vector)).map_or(8, |parts| self.width(parts[0]))
    }

    /// A vector of `i1` as an `i16` for each 16 lanes.
    pub fn mask_bits(&mut self, vector: Value) -> Vec<Value> {
        let (bytes, zero) = (self.mask(vector, 8), self.int(Type::Vector(Lane::Int(8), 16), 0));
        let registers = self.parts(bytes);
        let mut gather = |register| {
            let signs = self.out.icmp(IntPredicate::Slt, register, zero);
            self.out.cast(CastOp::Bitcast, signs, Type::I16)
        };
        registers.into_iter().map(&mut gather).collect()
    }

    /// `extractelement`. An index that is not constant chooses among all the lanes.
    pub fn extract(&mut self, vector: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        match self.number(index) {
            Some(lane) if lane < ty.lanes() as u64 => self.lane(vector, lane as usize),
            Some(_) => self.int(ty.scalar(), 0),
            None => {
                let (index, lanes) = (self.resize(index, 32, false), self.lanes(vector));
                lanes.iter().zip(0..).skip(1).fold(lanes[0], |chosen, (&lane, position)| {
                    let is_it = self.test(IntPredicate::Eq, index, position);
                    self.select(is_it, lane, chosen)
                })
            }
        }
    }

    /// `insertelement`.
    pub fn insert(&mut self, vector: Value, scalar: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        let lanes = match (self.number(index).map(|lane| lane as usize), holding(ty)) {
            (Some(lane), _) if lane >= ty.lanes() => return vector,
            (Some(lane), Holding::Registers(part, _)) => {
                let mut registers = self.parts(vector);
                registers[lane / part.lanes()] =
                    self.with_register_lane(registers[lane / part.lanes()], lane % part.lanes(), scalar);
                return self.join(ty, registers);
            }
            (Some(lane), _) => {
                let mut lanes = self.lanes(vector);
                lanes[lane] = scalar;
                lanes
            }
            (None, _) => {
                let (index, lanes) = (self.resize(index, 32, false), self.lanes(vector));
                let mut update = |(lane, position)| {
                    let is_it = self.test(IntPredicate::Eq, index, position);
                    self.select(is_it, scalar, lane)
                };
                lanes.into_iter().zip(0..).map(&mut update).collect()
            }
        };
        self.vector_of(ty, lanes)
    }

    /// `shufflevector`.
    pub fn shuffle(&mut self, first: Value, second: Value, picks: &[i64]) -> Value {
        let from = self.ty(first);
        let to = Type::Vector(from.lane(), picks.len() as u16);
        let source = |pick: i64| usize::try_from(pick).ok().map(|pick| (pick / from.lanes(), pick % from.lanes()));
        match (holding(from), holding(to)) {
            (Holding::Mask(_), Holding::Mask(_)) => {
                let bits = self.mask_width(&[first, second]);
                let [first, second] = [first, second].map(|vector| self.mask(vector, bits));
                let mask = self.shuffle(first, second, picks);
                self.masked(mask)
            }
            (Holding::Registers(part, _), Holding::Registers(..)) => {
                let inputs = [first, second].map(|vector| (!self.is_undefined(vector)).then(|| self.parts(vector)));
                let locate = |&pick: &i64| {
                    let (input, lane) = source(pick)?;
                    Some((inputs[input].as_ref()?[lane / part.lanes()], lane % part.lanes()))
                };
                let sources: Vec<_> = picks.iter().map(locate).collect();
                let mut gathered = FxHashMap::default();
                let mut gather = |sources| *gathered.entry(sources).or_insert_with(|| self.gather(sources, part));
                let registers = sources.chunks(part.lanes()).map(&mut gather).collect();
                self.join(to, registers)
            }
            _ => {
                let mut lane = |&pick: &i64| match source(pick) {
                    Some((input, lane)) => self.lane([first, second][input], lane),
                    None => self.poison(from.scalar()),
                };
                let lanes = picks.iter().map(&mut lane).collect();
                self.vector_of(to, lanes)
            }
        }
    }

    /// A register whose lanes come from those of other registers: two at first, and then one more at a time.
    fn gather(&mut self, sources: &[Option<(Value, usize)>], part: Type) -> Value {
        let mut registers = Vec::new();
        for &(register, _) in sources.iter().flatten() {
            if !registers.contains(&register) {
                registers.push(register);
            }
        }
        let Some(&first) = registers.first() else { return self.poison(part) };
        let mut picks = vec![-1; part.lanes()];
        let take = |picks: &mut [i64], register, base| {
            for (pick, source) in picks.iter_mut().zip(sources) {
                *pick = source.filter(|source| source.0 == register).map_or(*pick, |(_, lane)| (base + lane) as i64);
            }
        };
        take(&mut picks, first, 0);
        if registers.len() == 1 && picks.iter().zip(0..).all(|(&pick, lane)| pick < 0 || pick == lane) {
            return first;
        }
        let mut gathered = first;
        for &register in &registers[usize::from(registers.len() > 1)..] {
            if register != first {
                take(&mut picks, register, part.lanes());
            }
            let inst = self.out.push(Op::Shuffle, &[gathered, register], &[part]);
            self.out.function_mut().set_numbers(inst, &picks);
            gathered = self.out.function().result(inst);
            picks.iter_mut().zip(0..).filter(|(pick, _)| **pick >= 0).for_each(|(pick, lane)| *pick = lane);
        }
        gathered
    }
}
