//! The parts of an instruction's line. A JIT prints every function that it certifies, so these go round `format!`.

use super::function::{Body, scalar};
use crate::{Block, Constant, Type, Value};

pub(super) trait Piece {
    fn put(self, body: &Body, line: &mut String);
}

/// Appends each piece to the line.
macro_rules! put {
    ($body:expr, $line:expr; $($piece:expr),+) => {{ $($crate::print::piece::Piece::put($piece, $body, $line);)+ }};
}
pub(super) use put;

impl Piece for &str {
    #[inline]
    fn put(self, _: &Body, line: &mut String) {
        line.push_str(self);
    }
}

impl Piece for i64 {
    fn put(self, _: &Body, line: &mut String) {
        line.push_str(itoa::Buffer::new().format(self));
    }
}

impl Piece for Block {
    fn put(self, body: &Body, line: &mut String) {
        put!(body, line; "b", i64::from(self.0));
    }
}

impl Piece for Type {
    fn put(self, body: &Body, line: &mut String) {
        match self {
            Self::Int(bits) => put!(body, line; "i", i64::from(bits)),
            Self::Ptr => line.push_str("ptr"),
            _ => line.push_str(&self.to_string()),
        }
    }
}

impl Piece for Value {
    fn put(self, body: &Body, line: &mut String) {
        let (function, ty) = (body.function, body.function.ty(self));
        match function.constant(self) {
            None => put!(body, line; "%v", i64::from(body.numbers[self.index()])),
            Some(Constant::Bits(low)) if let Type::Int(bits @ 2..=64) = ty => {
                put!(body, line; (low << (64 - bits)) as i64 >> (64 - bits));
            }
            Some(Constant::Bits(bits)) => line.push_str(&scalar(ty, &[bits])),
            Some(Constant::Wide(words)) => line.push_str(&scalar(ty, &function.words[words.range()])),
            Some(Constant::Symbol(symbol, addend)) => line.push_str(&body.printer.address(symbol, addend)),
            Some(Constant::Vector(lanes)) => put!(body, line; "<", &function.operands[lanes.range()], ">"),
            Some(Constant::Undef) => line.push_str("undef"),
            Some(Constant::Poison) => line.push_str("poison"),
        }
    }
}

/// Each value after its type, between commas.
impl Piece for &[Value] {
    fn put(self, body: &Body, line: &mut String) {
        for (position, &value) in self.iter().enumerate() {
            put!(body, line; if position == 0 { "" } else { ", " }, body.function.ty(value), " ", value);
        }
    }
}
