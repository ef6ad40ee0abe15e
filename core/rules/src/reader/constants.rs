//! Parses constant expressions. The operators bind as in Rust.

use super::form::{Parsed, Parser};
use super::tokens::Class;
use crate::{Expr, Kind, Operator};

impl Parser<'_, '_> {
    pub fn expression(&mut self) -> Parsed<Expr> {
        self.tighter_than(0)
    }

    fn tighter_than(&mut self, floor: u8) -> Parsed<Expr> {
        let mut left = self.atom()?;
        loop {
            let (operator, precedence) = match self.peek_text() {
                "|" => (Operator::Or, 1),
                "^" => (Operator::Xor, 2),
                "&" => (Operator::And, 3),
                "<<" => (Operator::ShiftLeft, 4),
                ">>" => (Operator::ShiftRight, 4),
                "+" => (Operator::Add, 5),
                "-" => (Operator::Subtract, 5),
                "*" => (Operator::Multiply, 6),
                _ => return Ok(left),
            };
            if precedence <= floor {
                return Ok(left);
            }
            self.take();
            left = Expr::binary(operator, left, self.tighter_than(precedence)?);
        }
    }

    pub fn atom(&mut self) -> Parsed<Expr> {
        match (self.peek_class(), self.peek_text()) {
            (Some(Class::Number(value)), _) => {
                self.take();
                Ok(Expr::Literal(value))
            }
            (Some(Class::Constant), _) => {
                let name = self.take();
                Ok(Expr::Variable(self.known(name, Kind::Constant)?))
            }
            (_, "-") => self.prefix(Operator::Subtract, 0),
            (_, "~") => self.prefix(Operator::Xor, -1),
            (_, "sext") => self.call(Operator::SignExtend),
            (_, "zext") => self.call(Operator::ZeroExtend),
            (_, "ctz") => self.call(Operator::TrailingZeros),
            (_, "(") => {
                self.take();
                let inner = self.expression()?;
                self.expect(")")?;
                Ok(inner)
            }
            _ => self.expected("a constant"),
        }
    }

    fn prefix(&mut self, operator: Operator, left: i64) -> Parsed<Expr> {
        self.take();
        Ok(Expr::binary(operator, Expr::Literal(left), self.atom()?))
    }

    fn call(&mut self, function: Operator) -> Parsed<Expr> {
        self.take();
        self.expect("(")?;
        let value = self.expression()?;
        let mut bits = Expr::Literal(0);
        if function != Operator::TrailingZeros {
            self.expect(",")?;
            bits = self.expression()?;
        }
        self.expect(")")?;
        Ok(Expr::binary(function, value, bits))
    }
}
