//! What the SSE instructions mean.

use regcert_model::x64::{Arg, Op, Virtual};

use super::{Flags, Machine};
use crate::certify::fault::Checked;
use crate::refine::term::relation::{ANY, EQUAL, GREATER, LESS, UNORDERED};
use crate::refine::term::{Function, Shift, Term, Terms};

/// What each selector of `cmpps` and its like accepts. The last four are the opposites of the first.
const RELATIONS: [u8; 4] = [EQUAL, LESS, LESS | EQUAL, UNORDERED];

/// An operation on each pair of lanes.
#[derive(Clone, Copy)]
enum Lanewise {
    Float(Function),
    /// The first if it stands so to the second, and else the second.
    Pick(u8),
    Relate,
    Add,
    Subtract,
    Saturate {
        subtracts: bool,
        signed: bool,
    },
    Multiply,
    MultiplyLowHalves,
    MultiplyHigh {
        signed: bool,
    },
    /// The sum of the signed products of the halves.
    MultiplyPairs,
    /// The sum of the distances between the bytes.
    Distance,
    Average,
    Extreme {
        is_least: bool,
        signed: bool,
    },
    Equal,
    Greater,
}

/// The operation of an instruction that works lane by lane, the width of a lane, and whether it does only the lowest.
fn lanewise(op: Op) -> Option<(Lanewise, u32, bool)> {
    use {Function::*, Lanewise::*, Op::*};
    let saturate = |subtracts, signed| Saturate { subtracts, signed };
    let floats = [
        (Float(FloatSum), [Addss, Addsd, Addps, Addpd]),
        (Float(FloatDifference), [Subss, Subsd, Subps, Subpd]),
        (Float(FloatProduct), [Mulss, Mulsd, Mulps, Mulpd]),
        (Float(FloatQuotient), [Divss, Divsd, Divps, Divpd]),
        (Pick(LESS), [Minss, Minsd, Minps, Minpd]),
        (Pick(GREATER), [Maxss, Maxsd, Maxps, Maxpd]),
        (Relate, [Cmpss, Cmpsd, Cmpps, Cmppd]),
    ];
    let integers: [(Lanewise, u32, &[Op]); 19] = [
        (Lanewise::Add, 8, &[Paddb, Paddw, Paddd, Paddq]),
        (Subtract, 8, &[Psubb, Psubw, Psubd, Psubq]),
        (saturate(false, true), 8, &[Paddsb, Paddsw]),
        (saturate(false, false), 8, &[Paddusb, Paddusw]),
        (saturate(true, true), 8, &[Psubsb, Psubsw]),
        (saturate(true, false), 8, &[Psubusb, Psubusw]),
        (Multiply, 16, &[Pmullw, Pmulld]),
        (MultiplyLowHalves, 64, &[Pmuludq]),
        (MultiplyHigh { signed: true }, 16, &[Pmulhw]),
        (MultiplyHigh { signed: false }, 16, &[Pmulhuw]),
        (MultiplyPairs, 32, &[Pmaddwd]),
        (Distance, 64, &[Psadbw]),
        (Average, 8, &[Pavgb, Pavgw]),
        (Extreme { is_least: true, signed: false }, 8, &[Pminub, Pminuw, Pminud]),
        (Extreme { is_least: false, signed: false }, 8, &[Pmaxub, Pmaxuw, Pmaxud]),
        (Extreme { is_least: true, signed: true }, 8, &[Pminsb, Pminsw, Pminsd]),
        (Extreme { is_least: false, signed: true }, 8, &[Pmaxsb, Pmaxsw, Pmaxsd]),
        (Equal, 8, &[Pcmpeqb, Pcmpeqw, Pcmpeqd, Pcmpeqq]),
        (Greater, 8, &[Pcmpgtb, Pcmpgtw, Pcmpgtd, Pcmpgtq]),
    ];
    let position = |ops: &[Op]| ops.iter().position(|&other| other == op);
    let float = floats.into_iter().find_map(|(kind, ops)| position(&ops).map(|at| (kind, 32 << (at % 2), at < 2)));
    float.or_else(|| integers.into_iter().find_map(|(kind, least, ops)| Some((kind, least << position(ops)?, false))))
}

impl Lanewise {
    fn apply(self, t: &Terms, a: Term, b: Term, selector: usize) -> Term {
        let width = t.width(a);
        let low_half = |term| t.zero_extend(t.slice(term, 0, width / 2), width);
        let total = |part, of: &dyn Fn(Term, Term) -> Term| {
            let parts = t.split(a, part).into_iter().zip(t.split(b, part));
            t.zero_extend(parts.fold(t.number(0, 32), |sum, (a, b)| t.add(sum, of(a, b))), width)
        };
        match self {
            Self::Float(function) => t.float(function, a, b),
            Self::Pick(relation) => t.choose(t.floats_relate(relation, a, b), a, b),
            Self::Relate => {
                let relations = RELATIONS[selector % 4] ^ if selector & 4 == 0 { 0 } else { ANY };
                t.fill(t.floats_relate(relations, a, b), width)
            }
            Self::Add => t.add(a, b),
            Self::Subtract => t.subtract(a, b),
            Self::Saturate { subtracts, signed } => t.saturating_sum(a, b, subtracts, signed),
            Self::Multiply => t.multiply(a, b),
            Self::MultiplyLowHalves => t.multiply(low_half(a), low_half(b)),
            Self::MultiplyHigh { signed } => t.high_product(a, b, signed),
            Self::MultiplyPairs => total(16, &|a, b| t.multiply(t.sign_extend(a, 32), t.sign_extend(b, 32))),
            Self::Distance => total(8, &|a, b| {
                let difference = t.subtract(t.zero_extend(a, 32), t.zero_extend(b, 32));
                t.negate_if(t.top(difference), difference)
            }),
            Self::Average => t.average(a, b),
            Self::Extreme { is_least, signed } => t.extreme(a, b, is_least, signed),
            Self::Equal => t.fill(t.equal(a, b), width),
            Self::Greater => t.fill(t.less(b, a), width),
        }
    }
}

impl Machine<'_> {
    /// Runs the instruction, if it is one of these.
    pub(super) fn sse(&mut self) -> Checked<bool> {
        use Op::*;
        let (t, op) = (self.t, self.code.op);
        let kept = self.kept_width(128);
        let width = if matches!(op, Movd | Movss | Sqrtss | Sqrtps | Ucomiss | Cvtsi2ss | Cvttss2si) { 32 } else { 64 };
        let result = match op {
            Movups => self.read(1, 128)?,
            Movd | Movq => t.zero_extend(self.read(1, width)?, if self.is_vector(0) { kept } else { width }),
            Movss | Movsd if self.is_memory(0) || self.is_memory(1) => t.zero_extend(self.read(1, width)?, kept),
            Movss | Movsd => self.in_lowest_lane(width, |_, input| input)?,
            Xorps | Pxor if self.code.args[0] == self.code.args[1] => t.number(0, kept),
            Andps | Pand => self.on_bits(kept, Terms::and)?,
            Orps | Por => self.on_bits(kept, Terms::or)?,
            Xorps | Pxor => self.on_bits(kept, Terms::xor)?,
            Andnps | Pandn => self.on_bits(kept, |t, a, b| t.and(t.not(a), b))?,
            Ucomiss | Ucomisd => {
                self.flags = Flags::Floats(self.read(0, width)?, self.read(1, width)?);
                return Ok(true);
            }
            Sqrtss | Sqrtsd => self.in_lowest_lane(width, |t, input| t.convert(Function::SquareRoot, input, width))?,
            Cvtss2sd => self.in_lowest_lane(32, |t, input| t.convert(Function::FloatToFloat, input, 64))?,
            Cvtsd2ss => self.in_lowest_lane(64, |t, input| t.convert(Function::FloatToFloat, input, 32))?,
            Cvtsi2ss | Cvtsi2sd => {
                self.in_lowest_lane(self.size(1), |t, input| t.convert(Function::SignedToFloat, input, width))?
            }
            Cvttss2si | Cvttsd2si => t.convert(Function::FloatToSigned, self.read(1, width)?, self.size(0)),
            Sqrtps | Sqrtpd => self.each_lane(1, width, |lane| t.convert(Function::SquareRoot, lane, width))?,
            Cvtdq2ps => self.each_lane(1, 32, |lane| t.convert(Function::SignedToFloat, lane, 32))?,
            Cvttps2dq => self.each_lane(1, 32, |lane| t.convert(Function::FloatToSigned, lane, 32))?,
            Cvtps2pd | Cvtdq2pd => {
                let function = if op == Cvtps2pd { Function::FloatToFloat } else { Function::SignedToFloat };
                t.join(t.split(self.read(1, 64)?, 32).into_iter().map(|lane| t.convert(function, lane, 64)))
            }
            Cvtpd2ps | Cvttpd2dq => {
                let function = if op == Cvtpd2ps { Function::FloatToFloat } else { Function::FloatToSigned };
                t.zero_extend(self.each_lane(1, 64, |lane| t.convert(function, lane, 32))?, 128)
            }
            _ if let Some((kind, width, is_scalar)) = lanewise(op) => self.in_pairs(kind, width, is_scalar)?,
            _ if let Some(moved) = self.move_lanes()? => moved,
            _ => return Ok(false),
        };
        self.write(0, result).map(|()| true)
    }

    fn on_bits(&mut self, width: u32, op: impl Fn(&Terms, Term, Term) -> Term) -> Checked<Term> {
        let (t, a, b) = (self.t, self.read(0, width)?, self.read(1, width)?);
        Ok(if width <= 64 { op(t, a, b) } else { t.by_pieces(a, b, |a, b| op(t, a, b)) })
    }

    fn is_vector(&self, position: usize) -> bool {
        let Arg::Reg(Virtual::Operand(operand), _) = self.code.args[position] else { return false };
        !self.operands[usize::from(operand)].ty.is_int()
    }

    /// The first argument, with a function of `width` bits of the second in its lowest lane.
    fn in_lowest_lane(&mut self, width: u32, function: impl FnOnce(&Terms, Term) -> Term) -> Checked<Term> {
        let (lane, kept) = (function(self.t, self.read(1, width)?), self.kept_width(128));
        Ok(if kept <= self.t.width(lane) { lane } else { self.t.replace(self.read(0, kept)?, 0, lane) })
    }

    fn lanes(&mut self, position: usize, width: u32) -> Checked<Vec<Term>> {
        Ok(self.t.split(self.read(position, 128)?, width))
    }

    fn each_lane(&mut self, position: usize, width: u32, function: impl Fn(Term) -> Term) -> Checked<Term> {
        Ok(self.t.join(self.lanes(position, width)?.into_iter().map(function)))
    }

    fn in_pairs(&mut self, kind: Lanewise, width: u32, is_scalar: bool) -> Checked<Term> {
        let (t, selector) = (self.t, self.code.imm as usize);
        if is_scalar {
            let own = self.read(0, width)?;
            return self.in_lowest_lane(width, |t, other| kind.apply(t, own, other, selector));
        }
        let pairs = self.lanes(0, width)?.into_iter().zip(self.lanes(1, width)?);
        Ok(t.join(pairs.map(|(a, b)| kind.apply(t, a, b, selector))))
    }

    /// Shifts, shuffles and packs.
    fn move_lanes(&mut self) -> Checked<Option<Term>> {
        use Op::*;
        let (t, op, imm) = (self.t, self.code.op, self.code.imm as usize);
        let position = |ops: &[Op]| ops.iter().position(|&other| other == op);
        let picked = |lanes: &[Term], field: usize| lanes[imm >> (2 * field) & 3];
        let shifts = [Psllw, Pslld, Psllq, Pslldq, Psrlw, Psrld, Psrlq, Psrldq, Psraw, Psrad];
        let unpacks = [Punpcklbw, Punpcklwd, Punpckldq, Punpcklqdq, Punpckhbw, Punpckhwd, Punpckhdq, Punpckhqdq];
        Ok(Some(match op {
            _ if let Some(at) = position(&shifts) => {
                let (shift, width) = ([Shift::Left, Shift::Right, Shift::Arithmetic][at / 4], 16 << (at % 4));
                if self.code.args[1] != Arg::Imm && width < 128 {
                    let count = t.trimmed(self.read(1, 64)?);
                    return self.each_lane(0, width, |lane| t.shift(shift, lane, count)).map(Some);
                }
                // A whole register moves by bytes.
                let count = if width == 128 { 8 * imm } else { imm };
                self.each_lane(0, width, |lane| t.shift_by(shift, lane, count as u64))?
            }
            _ if let Some(at) = position(&unpacks) => {
                let (a, b) = (self.lanes(0, 8 << (at % 4))?, self.lanes(1, 8 << (at % 4))?);
                let half = a.len() / 2;
                t.join((0..half).map(|lane| lane + at / 4 * half).flat_map(|lane| [a[lane], b[lane]]))
            }
            Packsswb | Packssdw | Packuswb => {
                let width = if op == Packssdw { 32 } else { 16 };
                let lanes = [self.lanes(0, width)?, self.lanes(1, width)?].concat();
                t.join(lanes.into_iter().map(|lane| t.saturating_half(lane, op != Packuswb)))
            }
            Pshufb => {
                let (bytes, selectors) = (self.lanes(0, 8)?, self.lanes(1, 8)?);
                let pick = |selector| {
                    t.as_number(selector).map_or_else(
                        || t.unknown(8),
                        |it| if it < 0x80 { bytes[it as usize % 16] } else { t.number(0, 8) },
                    )
                };
                t.join(selectors.into_iter().map(pick))
            }
            Pshufd => {
                let lanes = self.lanes(1, 32)?;
                t.join((0..4).map(|field| picked(&lanes, field)))
            }
            Pshuflw | Pshufhw => {
                let (lanes, first) = (self.lanes(1, 16)?, if op == Pshuflw { 0 } else { 4 });
                let half = t.join((0..4).map(|field| picked(&lanes[first..], field)));
                t.replace(t.join(lanes), 16 * first as u32, half)
            }
            Shufps => {
                let halves = [self.lanes(0, 32)?, self.lanes(1, 32)?];
                t.join((0..4).map(|field| picked(&halves[field / 2], field)))
            }
            Pextrw if !self.is_memory(0) => t.zero_extend(self.lanes(1, 16)?[imm % 8], 32),
            Pinsrw => t.replace(self.read(0, 128)?, 16 * (imm % 8) as u32, self.read(1, 16)?),
            Pmovmskb => t.zero_extend(self.each_lane(1, 8, |lane| t.top(lane))?, 32),
            _ => return Ok(None),
        }))
    }
}
