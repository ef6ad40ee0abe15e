//! Constants and constant expressions. An aggregate is handed on piece by piece, and never built.

use super::Parser;
use super::cursor::unescape;
use super::literal::{self, Form, Literal};
use super::types::{Step, Ty};
use crate::error::Result;
use crate::{BinaryOp, CastOp, ErrorKind, FloatPredicate, IntPredicate, Op, Type};

/// A part of a constant of any type.
pub(super) enum Piece {
    Leaf(Literal),
    /// An array of `i8`.
    Bytes(Vec<u8>),
    /// An aggregate whose leaves are all undefined, all poison, or (with no form) all zero.
    Filled(Ty, Option<Form>),
}

/// Receives each piece with its offset, in order.
pub(super) type Sink<'a> = dyn FnMut(u64, Piece) -> Result<(), ErrorKind> + 'a;

/// Whether a word is the start of a constant.
pub(super) fn starts_constant(word: &str) -> bool {
    matches!(word, "true" | "false" | "null" | "undef" | "poison" | "zeroinitializer" | "c" | "splat" | "blockaddress")
        || matches!(word, "getelementptr" | "select" | "icmp" | "fcmp" | "dso_local_equivalent" | "no_cfi")
        || matches!(word, "addrspacecast" | "extractelement" | "insertelement" | "shufflevector" | "ptrtoaddr")
        || word.starts_with("u0x")
        || CastOp::from_name(word).is_some()
        || BinaryOp::from_name(word).is_some()
}

impl Parser<'_, '_> {
    /// Reads a constant of any type, which lies at `offset`.
    pub fn constant(&mut self, ty: Ty, offset: u64, sink: &mut Sink<'_>) -> Result<()> {
        let piece = match ty {
            Ty::Value(ty) => Piece::Leaf(self.literal(ty)?),
            Ty::Aggregate(_) if self.eat_word("zeroinitializer") => Piece::Filled(ty, None),
            Ty::Aggregate(_) if self.eat_word("undef") => Piece::Filled(ty, Some(Form::Undef)),
            Ty::Aggregate(_) if self.eat_word("poison") => Piece::Filled(ty, Some(Form::Poison)),
            Ty::Aggregate(_) if self.eat_word("c") => {
                let bytes = unescape(self.raw_string()?);
                let layout = self.layout(ty)?;
                if layout.size != bytes.len() as u64 || layout.leaves != layout.size {
                    return Err(self.invalid(format!("a string of {} bytes does not fit its type", bytes.len())));
                }
                Piece::Bytes(bytes)
            }
            Ty::Aggregate(index) => return self.nested(|parser| parser.members(index, offset, sink)),
            _ => return self.layout(ty).map(drop),
        };
        sink(offset, piece).map_err(|kind| self.error(kind))
    }

    fn members(&mut self, aggregate: u32, offset: u64, sink: &mut Sink<'_>) -> Result<()> {
        let packed = self.eat(b'<');
        let close = if self.eat(b'[') { b']' } else { self.expect(b'{').map(|()| b'}')? };
        let mut count = 0;
        let mut more = !self.eat(close);
        while more {
            let written = self.ty()?;
            let member = self.member(Ty::Aggregate(aggregate), count)?;
            if written != member.ty && !matches!((written, member.ty), (Ty::Aggregate(_), Ty::Aggregate(_))) {
                return Err(self.invalid(format!("member {count} of this constant has the wrong type")));
            }
            self.constant(member.ty, offset + member.offset, sink)?;
            count += 1;
            more = self.more(close)?;
        }
        if count != self.member_count(aggregate) {
            return Err(self.invalid("this constant has too few members"));
        }
        if packed { self.expect(b'>') } else { Ok(()) }
    }

    /// Reads an integer of at most 64 bits in plain decimal, if one is next. The result is not cut to its type.
    #[inline]
    pub fn small_integer(&mut self, ty: Type) -> Option<u64> {
        let negative = self.peek() == b'-';
        let (magnitude, length) = self.peek_number(usize::from(negative)).filter(|_| matches!(ty, Type::Int(..=64)))?;
        self.advance(length);
        Some(if negative { magnitude.wrapping_neg() } else { magnitude })
    }

    /// Reads a constant scalar or vector of this type.
    pub fn literal(&mut self, ty: Type) -> Result<Literal> {
        if let Some(bits) = self.small_integer(ty) {
            return Ok(Literal::bits(ty, bits));
        }
        let literal = match self.peek() {
            b'@' => Literal::symbol(self.symbol()?),
            b'<' => self.nested(Self::vector_literal)?,
            b'0'..=b'9' | b'-' => self.numeral(ty)?,
            b'u' if self.peek_at(1) == b'0' => self.numeral(ty)?,
            _ => self.nested(|parser| parser.named_literal(ty))?,
        };
        if literal.ty != ty {
            return Err(self.invalid(format!("this constant has the type {}, not {ty}", literal.ty)));
        }
        Ok(literal)
    }

    pub fn typed_literal(&mut self) -> Result<Literal> {
        let ty = self.value_type()?;
        self.literal(ty)
    }

    fn numeral(&mut self, ty: Type) -> Result<Literal> {
        let rest = self.rest();
        let in_numeral = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let text = str::from_utf8(&rest[..rest.iter().take_while(in_numeral).count()]).unwrap_or_default();
        let literal = match ty {
            Type::Int(_) => literal::integer(ty, text),
            _ if ty.is_float() => literal::float(ty, text),
            _ => None,
        };
        let literal = literal.ok_or_else(|| self.expected(&format!("a constant that is exact in {ty}")))?;
        self.advance(text.len());
        Ok(literal)
    }

    fn vector_literal(&mut self) -> Result<Literal> {
        self.expect(b'<')?;
        let lanes = self.literals(b'>')?;
        let lane = lanes[0].ty;
        if lane.is_vector() || lanes.len() > u16::MAX.into() || lanes.iter().any(|other| other.ty != lane) {
            return Err(self.invalid("the lanes of a vector must be scalars of one type"));
        }
        Ok(Literal { ty: Type::Vector(lane.lane(), lanes.len() as u16), form: Form::Vector(lanes) })
    }

    /// Reads one or more typed literals, and `close`.
    fn literals(&mut self, close: u8) -> Result<Vec<Literal>> {
        let mut literals = vec![self.typed_literal()?];
        while self.more(close)? {
            literals.push(self.typed_literal()?);
        }
        Ok(literals)
    }

    fn arguments<const N: usize>(&mut self) -> Result<[Literal; N]> {
        self.expect(b'(')?;
        self.literals(b')')?.try_into().map_err(|_| self.invalid(format!("this expression must have {N} operands")))
    }

    fn named_literal(&mut self, ty: Type) -> Result<Literal> {
        let before = self.cursor;
        let word = self.word();
        Ok(match word {
            "true" | "false" => Literal::bits(Type::I1, u64::from(word == "true")),
            "null" => Literal::zero(Type::Ptr),
            "zeroinitializer" => Literal::zero(ty),
            "undef" => Literal { ty, form: Form::Undef },
            "poison" => Literal { ty, form: Form::Poison },
            "splat" => match self.arguments()? {
                [lane] if lane.ty == ty.scalar() => lane.splat(ty),
                _ => return Err(self.invalid(format!("this `splat` does not make a {ty}"))),
            },
            "dso_local_equivalent" | "no_cfi" => Literal::symbol(self.symbol()?),
            "blockaddress" => self.block_address()?,
            "getelementptr" => self.constant_address()?,
            _ if starts_constant(word) => self.expression(word, ty)?,
            _ => return Err(before.expected("a value")),
        })
    }

    fn expression(&mut self, opcode: &str, ty: Type) -> Result<Literal> {
        self.flags()?;
        if let Some(op) = BinaryOp::from_name(opcode) {
            let [left, right] = self.arguments()?;
            return Ok(Literal::binary(op, left, right));
        }
        if let Some(op) = CastOp::from_name(opcode) {
            self.expect(b'(')?;
            let operand = self.typed_literal()?;
            self.expect_word("to")?;
            let to = self.value_type()?;
            return self.expect(b')').map(|()| operand.cast(op, to));
        }
        let op = match opcode {
            "icmp" => Op::ICmp(self.keyword("a predicate", IntPredicate::from_name)?),
            "fcmp" => Op::FCmp(self.keyword("a predicate", FloatPredicate::from_name)?),
            "select" => Op::Select,
            "extractelement" => Op::ExtractElement,
            "insertelement" => Op::InsertElement,
            _ => return Err(self.unsupported(format!("the constant expression `{opcode}`"))),
        };
        self.expect(b'(')?;
        Ok(Literal { ty, form: Form::Operation(op, self.literals(b')')?) })
    }

    fn block_address(&mut self) -> Result<Literal> {
        self.expect(b'(')?;
        let function = self.symbol()?;
        self.expect(b',')?;
        let block = self.name(b'%')?;
        self.expect(b')')?;
        let label = self.context.labels.get(&function).and_then(|labels| labels.get(&block));
        label
            .map(|&label| Literal::symbol(label))
            .ok_or_else(|| self.invalid("`blockaddress` needs a defined function"))
    }

    fn constant_address(&mut self) -> Result<Literal> {
        self.flags()?;
        self.expect(b'(')?;
        let mut ty = self.ty()?;
        self.expect(b',')?;
        let mut address = self.typed_literal()?;
        let (mut offset, mut indices) = (0i64, 0);
        while self.more(b')')? {
            self.eat_word("inrange");
            let index = self.typed_literal()?;
            if address.ty != Type::Ptr || !index.ty.is_int() {
                return Err(self.unsupported("a constant `getelementptr` on vectors"));
            }
            indices += 1;
            self.within("nesting", indices, crate::limits::NESTING as u64)?;
            let step = match indices {
                1 => Step::Scale(self.layout(ty)?.size as i64),
                _ => self.step_into(&mut ty, index.signed())?,
            };
            match (step, index.signed()) {
                (Step::Offset(bytes), _) => offset = offset.wrapping_add(bytes),
                (Step::Scale(scale), Some(index)) => offset = offset.wrapping_add(index.wrapping_mul(scale)),
                (Step::Scale(_), None) if indices > 2 => {
                    return Err(self.unsupported("an inner index that is no number"));
                }
                (Step::Scale(scale), None) => {
                    let index = match index.ty.bits() {
                        64 => index,
                        bits => index.cast(if bits < 64 { CastOp::SExt } else { CastOp::Trunc }, Type::I64),
                    };
                    address =
                        address.moved(Literal::binary(BinaryOp::Mul, index, Literal::bits(Type::I64, scale as u64)));
                }
            }
        }
        Ok(if offset == 0 { address } else { address.moved(Literal::bits(Type::I64, offset as u64)) })
    }
}
