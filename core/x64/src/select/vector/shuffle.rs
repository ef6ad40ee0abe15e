//! Moving lanes. Every shuffle is seen as one of bytes, and takes the first of several patterns that fits it; the last
//! fits all.

mod words;

use regcert_ir as ir;
use regcert_model::Type;
use regcert_model::source::Feature;
use regcert_model::x64::{Op, Size};

use crate::select::Selection;
use crate::select::draft::Register;
use crate::select::operand::{Literal, move_op};

/// For each byte of a result, the byte of two joined registers that it is; or nothing if any will do.
#[derive(Clone, Copy)]
struct Picks([Option<usize>; 16]);

impl Picks {
    fn of_lanes(bytes: usize, lane: impl Fn(usize) -> Option<usize>) -> Self {
        Self(std::array::from_fn(|byte| Some(lane(byte / bytes)? * bytes + byte % bytes)))
    }

    /// Whether the shuffle of lanes that `lane` describes will do.
    fn allow(self, bytes: usize, lane: impl Fn(usize) -> usize) -> bool {
        self.0
            .iter()
            .enumerate()
            .all(|(byte, pick)| pick.is_none_or(|pick| pick == lane(byte / bytes) * bytes + byte % bytes))
    }

    /// The lane of this size that one lane of the result would be, going by its first byte that matters.
    fn lane(self, bytes: usize, lane: usize) -> Option<usize> {
        self.0[lane * bytes..][..bytes].iter().flatten().next().map(|byte| byte / bytes)
    }

    fn moves_whole_lanes(self, bytes: usize) -> bool {
        self.allow(bytes, |lane| self.lane(bytes, lane).unwrap_or(0))
    }
}

/// The low and the high interleaving of lanes of each size.
const INTERLEAVINGS: [(usize, [Op; 2]); 4] = [
    (8, [Op::Punpcklqdq, Op::Punpckhqdq]),
    (4, [Op::Punpckldq, Op::Punpckhdq]),
    (2, [Op::Punpcklwd, Op::Punpckhwd]),
    (1, [Op::Punpcklbw, Op::Punpckhbw]),
];

fn selector(lanes: [usize; 4]) -> u8 {
    lanes.iter().rev().fold(0, |selector, lane| selector << 2 | (lane % 4) as u8)
}

impl Selection<'_> {
    pub(super) fn shuffle(&mut self, first: ir::Value, second: ir::Value, lanes: &[i64], bytes: usize) -> Register {
        let inputs =
            if first == second { [self.register(first); 2] } else { [self.register(first), self.register(second)] };
        self.rearranged(inputs, Picks::of_lanes(bytes, |lane| usize::try_from(lanes[lane]).ok()))
    }

    fn rearranged(&mut self, inputs: [Register; 2], picks: Picks) -> Register {
        let mut sources = picks.0.iter().flatten().map(|byte| byte / 16);
        let source = sources.next().unwrap_or(0);
        let shorter = if sources.all(|other| other == source) {
            self.within_register(inputs[source], Picks(picks.0.map(|pick| pick.map(|byte| byte % 16))))
        } else {
            None
        };
        shorter.or_else(|| self.interleaved(inputs, picks)).unwrap_or_else(|| match picks.moves_whole_lanes(4) {
            true => self.by_doublewords(inputs, picks),
            false if let Some(joined) = self.straddling(inputs, picks) => joined,
            false if self.features.contains(Feature::Ssse3) => self.by_bytes(inputs, picks),
            false => self.by_classes(inputs, picks).unwrap_or_else(|| self.by_words(inputs, picks)),
        })
    }

    /// Doublewords in any order.
    fn permuted(&mut self, input: Register, lanes: [usize; 4]) -> Register {
        self.permuted_by(Op::Pshufd, input, lanes)
    }

    /// Four lanes in any order: the doublewords, or the words of one half.
    fn permuted_by(&mut self, op: Op, input: Register, lanes: [usize; 4]) -> Register {
        let result = self.code.temporary(Type::V128);
        self.code.op(op).write(result, Size::Xmmword).source(input, Size::Xmmword).imm(selector(lanes).into()).emit();
        result
    }

    /// Permutations of doublewords, shifts of the whole register, and one small lane in every lane.
    fn within_register(&mut self, input: Register, picks: Picks) -> Option<Register> {
        let Some((place, byte)) = picks.0.iter().enumerate().find_map(|(place, pick)| Some((place, (*pick)?))) else {
            return Some(input);
        };
        if picks.allow(1, |lane| lane) {
            return Some(input);
        }
        if picks.moves_whole_lanes(4) {
            return Some(self.permuted(input, std::array::from_fn(|lane| picks.lane(4, lane).unwrap_or(lane))));
        }
        if picks.allow(1, |lane| (lane + byte).saturating_sub(place)) {
            return Some(self.shifted(
                if byte > place { Op::Psrldq } else { Op::Pslldq },
                input,
                byte.abs_diff(place) as u8,
            ));
        }
        let (bytes, ops) = INTERLEAVINGS[2..].iter().find(|(bytes, _)| picks.allow(*bytes, |_| byte / bytes))?;
        let doubled = self.combined(ops[byte / 8], input, input);
        self.within_register(doubled, Picks::of_lanes(2 * bytes, |_| Some(byte % 8 / bytes)))
    }

    /// Interleavings, and every other lane of one register before those of another.
    fn interleaved(&mut self, inputs: [Register; 2], picks: Picks) -> Option<Register> {
        for (bytes, ops) in INTERLEAVINGS {
            let lanes = 16 / bytes;
            for pair in [[0, 0], [1, 1], [0, 1], [1, 0]] {
                let [left, right] = pair.map(|input| inputs[input]);
                for (half, op) in ops.into_iter().enumerate() {
                    if picks.allow(bytes, |lane| pair[lane % 2] * lanes + half * lanes / 2 + lane / 2) {
                        return Some(self.combined(op, left, right));
                    }
                }
                let alternates = |&first: &usize| {
                    picks.allow(bytes, |lane| pair[2 * lane / lanes] * lanes + 2 * lane % lanes + first)
                };
                if let Some(first) = (0..2).find(alternates).filter(|_| bytes <= 2) {
                    let low = self.packable(left, bytes, first);
                    let high = if left == right { low } else { self.packable(right, bytes, first) };
                    return Some(self.combined(if bytes == 1 { Op::Packuswb } else { Op::Packssdw }, low, high));
                }
            }
        }
        None
    }

    /// Extends every other lane from the `first` over its neighbour, so that a saturating pack keeps it as it is.
    fn packable(&mut self, input: Register, bytes: usize, first: usize) -> Register {
        match (bytes, first) {
            (1, 0) => self.masked(input, |byte| byte % 2 == 0),
            (1, _) => self.shifted(Op::Psrlw, input, 8),
            _ => {
                let raised = if first == 0 { self.shifted(Op::Pslld, input, 16) } else { input };
                self.shifted(Op::Psrad, raised, 16)
            }
        }
    }

    /// `input` with zeros for the bytes that it does not keep.
    fn masked(&mut self, input: Register, keeps: impl Fn(usize) -> bool) -> Register {
        let mask = u128::from_le_bytes(std::array::from_fn(|byte| if keeps(byte) { 0xff } else { 0 }));
        let mask = self.pooled(mask, Type::V128);
        self.combined(Op::Pand, input, mask)
    }

    /// The last bytes of one register, and then the first of another.
    fn straddling(&mut self, inputs: [Register; 2], picks: Picks) -> Option<Register> {
        let start = (1..32).find(|&start| start != 16 && picks.allow(1, |byte| (start + byte) % 32))?;
        let low = self.shifted(Op::Psrldq, inputs[start / 16], start as u8 % 16);
        let high = self.shifted(Op::Pslldq, inputs[1 - start / 16], 16 - start as u8 % 16);
        Some(self.combined(Op::Por, low, high))
    }

    /// `shufps` takes each half of its result from one register, so a half with two sources is gathered first.
    fn by_doublewords(&mut self, inputs: [Register; 2], picks: Picks) -> Register {
        let lanes: [_; 4] = std::array::from_fn(|lane| picks.lane(4, lane));
        let from = |input| lanes.iter().flatten().copied().filter(|lane| lane / 4 == input).collect::<Vec<_>>();
        let is_mixed = |half: &[Option<usize>]| matches!(half, [Some(one), Some(other)] if one / 4 != other / 4);
        // With two lanes from each, they are gathered at once and then put in order.
        if let (&[a, b], &[c, d], true) = (&from(0)[..], &from(1)[..], lanes.chunks(2).any(is_mixed)) {
            let gathered = self.combined_by(Op::Shufps, inputs[0], inputs[1], selector([a, b, c, d]));
            let place = |lane| [a, b, c, d].iter().position(|&other| Some(other) == lane).unwrap_or(0);
            return self.permuted(gathered, lanes.map(place));
        }
        let [(low, [a, b]), (high, [c, d])] = [0, 2].map(|first| {
            let (one, other) = (picks.lane(4, first), picks.lane(4, first + 1));
            let (one, other) = (one.or(other).unwrap_or(0), other.or(one).unwrap_or(0));
            if one / 4 == other / 4 {
                return (inputs[one / 4], [one, other]);
            }
            (
                self.combined_by(Op::Shufps, inputs[one / 4], inputs[other / 4], selector([one, one, other, other])),
                [0, 2],
            )
        });
        self.combined_by(Op::Shufps, low, high, selector([a, b, c, d]))
    }

    /// `pshufb` takes any bytes of one register, and clears those whose selector is negative.
    fn by_bytes(&mut self, inputs: [Register; 2], picks: Picks) -> Register {
        let sources = (0..2).filter(|&source| picks.0.iter().flatten().any(|byte| byte / 16 == source));
        let parts: Vec<_> = sources
            .map(|source| {
                let selectors =
                    picks.0.map(|pick| pick.filter(|byte| byte / 16 == source).map_or(0x80, |byte| byte as u8 % 16));
                let selectors = self.pooled(u128::from_le_bytes(selectors), Type::V128);
                self.combined(Op::Pshufb, inputs[source], selectors)
            })
            .collect();
        parts.into_iter().reduce(|first, second| self.combined(Op::Por, first, second)).unwrap_or(inputs[0])
    }

    /// Replaces each word of the first register that is not right, through a general register.
    fn by_words(&mut self, inputs: [Register; 2], picks: Picks) -> Register {
        (0..8).fold(inputs[0], |result, word| {
            let [low, high] = [0, 1].map(|byte| picks.0[2 * word + byte]);
            let whole = |lane| low.is_none_or(|low| low == 2 * lane) && high.is_none_or(|high| high == 2 * lane + 1);
            let value = match picks.lane(2, word) {
                Some(lane) if whole(lane) && lane != word => {
                    self.extract_lane(inputs[lane / 8], lane % 8, Type::I16).viewed_as(Type::I32)
                }
                Some(lane) if !whole(lane) => {
                    let [low, high] = [low, high]
                        .map(|byte| byte.unwrap_or(0))
                        .map(|byte| self.extract_lane(inputs[byte / 16], byte % 16, Type::I8));
                    self.word_of(low, high)
                }
                _ => return result,
            };
            self.with_word(result, word, value)
        })
    }

    fn word_of(&mut self, low: Register, high: Register) -> Register {
        let [low, high] = [low, high].map(|byte| {
            let extended = self.code.temporary(Type::I32);
            self.code.op(Op::Movzx).write(extended, Size::Dword).source(byte, Size::Byte).emit();
            extended
        });
        let raised = self.compute(Op::Shl, high, 8);
        self.compute(Op::Or, raised, low)
    }

    fn with_word(&mut self, vector: Register, lane: usize, word: Register) -> Register {
        let result = self.code.temporary(Type::V128);
        self.code.op(Op::Pinsrw).update(result, vector, Size::Xmmword).read(word, Size::Dword).imm(lane as i64).emit();
        result
    }

    pub(super) fn extract_lane(&mut self, vector: Register, lane: usize, ty: Type) -> Register {
        let offset = lane * ty.bytes() as usize;
        if ty.bytes() <= 2 {
            let word = self.code.temporary(Type::I32);
            self.code.op(Op::Pextrw).write(word, Size::Dword).read(vector, Size::Xmmword).imm(offset as i64 / 2).emit();
            return if offset % 2 == 1 { self.compute(Op::Shr, word, 8) } else { word }.viewed_as(ty);
        }
        let lowered =
            if lane == 0 { vector } else { self.permuted(vector, [0, 1, 2, 3].map(|next| offset / 4 + next)) };
        if ty.is_int() { self.transferred(lowered, ty) } else { lowered.viewed_as(ty) }
    }

    pub(super) fn insert_lane(&mut self, vector: ir::Value, scalar: ir::Value, lane: usize) -> Register {
        let is_alone = lane == 0 && self.constant_bits(vector) == Some(0);
        let bytes = self.type_of(scalar).bytes() as usize;
        if is_alone
            && bytes >= 4
            && let Some(pointer) = self.foldable_load(scalar)
        {
            let (result, address) = (self.code.temporary(Type::V128), self.address(pointer));
            let (op, size) = if bytes == 4 { (Op::Movss, Size::Dword) } else { (Op::Movsd, Size::Qword) };
            self.code.op(op).write(result, size).source(address, size).emit();
            return result;
        }
        let scalar = if bytes < 4 { self.zero_extended(scalar, Type::I32) } else { self.register(scalar) };
        if is_alone {
            return self.in_lowest_lane(scalar);
        }
        let vector = self.register(vector);
        match bytes {
            1 => {
                let other = self.extract_lane(vector, lane ^ 1, Type::I8);
                let word =
                    if lane.is_multiple_of(2) { self.word_of(scalar, other) } else { self.word_of(other, scalar) };
                self.with_word(vector, lane / 2, word)
            }
            2 => self.with_word(vector, lane, scalar),
            _ if lane == 0 && !scalar.ty.is_int() => self.with_lowest_float(vector, scalar),
            _ => {
                let inputs = [vector, self.in_lowest_lane(scalar)];
                self.rearranged(
                    inputs,
                    Picks::of_lanes(bytes, |other| Some(if other == lane { 16 / bytes } else { other })),
                )
            }
        }
    }

    /// The other lanes are zero.
    fn in_lowest_lane(&mut self, scalar: Register) -> Register {
        if scalar.ty != Type::F32 {
            return self.transferred(scalar, Type::V128);
        }
        let cleared = self.literal(Literal::Bits(0), Type::V128, false);
        self.with_lowest_float(cleared, scalar)
    }

    /// The scalar must be in a register: from memory, the instruction would clear the other lanes.
    fn with_lowest_float(&mut self, vector: Register, scalar: Register) -> Register {
        let result = self.code.temporary(Type::V128);
        self.code.op(move_op(scalar.ty)).update(result, vector, scalar.size()).read(scalar, scalar.size()).emit();
        result
    }
}
