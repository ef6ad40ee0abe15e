//! Parses what follows `if`.

use super::form::{Parsed, Parser};
use super::tokens::Class;
use crate::{Flag, Guard, Kind, Registers, Relation, Var};

impl Parser<'_, '_> {
    pub fn written_guards(&mut self) -> Parsed<()> {
        self.list(|parser| {
            if parser.eat("dead") {
                parser.expect("(")?;
                parser.list(Self::dead)?;
                parser.expect(")")
            } else if parser.eat("apart") {
                parser.expect("(")?;
                let register = parser.register()?;
                parser.expect(",")?;
                parser.list(|parser| parser.apart(register))?;
                parser.expect(")")
            } else {
                parser.comparisons()
            }
        })
    }

    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        item(self)?;
        while self.eat(",") {
            item(self)?;
        }
        Ok(())
    }

    /// A register variable. A width after it is ignored, so that a choice of operands can stand in a guard.
    fn register(&mut self) -> Parsed<Var> {
        let Some((var, _)) = self.bound(self.peek_text(), |kind| matches!(kind, Kind::General | Kind::Sse)) else {
            return self.expected("a register of the pattern");
        };
        self.take();
        self.ignore_width()?;
        Ok(var)
    }

    fn ignore_width(&mut self) -> Parsed<()> {
        if self.peek_text() == ":" {
            self.size()?;
        }
        Ok(())
    }

    fn dead(&mut self) -> Parsed<()> {
        let name = self.peek_text();
        let named = Flag::ALL.into_iter().filter(|flag| name == "flags" || name == flag.name());
        let flags = named.map(Flag::bit).sum();
        if flags != 0 {
            self.take();
            match self.guards.last_mut() {
                Some(Guard::DeadFlags(earlier)) => *earlier |= flags,
                _ => self.guards.push(Guard::DeadFlags(flags)),
            }
            return Ok(());
        }
        let register = self.register()?;
        let mut above = 0;
        if self.kind(register) == Kind::General && self.eat("above") {
            above = match self.peek_class() {
                Some(Class::Number(bits @ (8 | 16 | 32 | 64))) => bits as u8,
                _ => return self.expected("8, 16, 32 or 64"),
            };
            self.take();
        }
        if above < 64 {
            self.guards.push(Guard::Dead(register, above));
        }
        Ok(())
    }

    /// One operand that must not mention `register`.
    fn apart(&mut self, register: Var) -> Parsed<()> {
        if self.at_register() {
            let other = self.register()?;
            self.guards.push(Guard::Distinct(register, other));
        } else if self.eat("[") {
            match self.place()?.registers {
                Registers::Any(address) => self.guards.push(Guard::Outside(register, address)),
                Registers::Exactly { base, index } => {
                    let others = base.into_iter().chain(index.map(|(index, _)| index));
                    self.guards.extend(others.map(|other| Guard::Distinct(register, other)));
                }
            }
            self.ignore_width()?;
        } else {
            self.expression()?;
        }
        Ok(())
    }

    /// A chain such as `0 <= $k < 128`.
    fn comparisons(&mut self) -> Parsed<()> {
        let mut left = self.expression()?;
        let before = self.guards.len();
        loop {
            let (relation, mirrored) = match self.peek_text() {
                "==" => (Relation::Equal, false),
                "!=" => (Relation::Unequal, false),
                "<" => (Relation::Less, false),
                "<=" => (Relation::AtMost, false),
                ">" => (Relation::Less, true),
                ">=" => (Relation::AtMost, true),
                _ if self.guards.len() > before => return Ok(()),
                _ => return self.expected("a comparison"),
            };
            self.take();
            let right = self.expression()?;
            let (first, second) = if mirrored { (right.clone(), left) } else { (left, right.clone()) };
            self.guards.push(Guard::Compare(first, relation, second));
            left = right;
        }
    }
}
