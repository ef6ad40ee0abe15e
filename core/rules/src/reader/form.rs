//! Parses one form: its instructions here, its constants and guards in the neighbouring modules.
//!
//! Only the pattern binds variables, so a form that has been read never uses one that a match leaves unset.

use regcert_model::x64::{Arg, Cond, Op, Size};

use super::ReadError;
use super::tokens::{Class, Token};
use crate::{Condition, Expr, Form, Guard, Kind, Operator, Place, Registers, Relation, Template, Var};

pub type Parsed<T> = Result<T, ReadError>;

pub struct Parser<'a, 'r> {
    /// The tokens that are left.
    tokens: &'r [Token<'a>],
    /// The line of the last token taken.
    line: u32,
    variables: &'r mut Vec<(&'a str, Kind)>,
    /// The variables that this form has bound, one bit each.
    bound: u32,
    in_pattern: bool,
    pub guards: Vec<Guard>,
}

pub fn parse<'a>(tokens: &[Token<'a>], line: u32, variables: &mut Vec<(&'a str, Kind)>) -> Parsed<Form> {
    let mut parser = Parser { tokens, line, variables, bound: 0, in_pattern: true, guards: Vec::new() };
    let pattern = parser.instructions()?;
    parser.expect("=>")?;
    parser.in_pattern = false;
    let replacement = if parser.eat("nothing") { Vec::new() } else { parser.instructions()? };
    if parser.eat("if") {
        // The written guards go first: they are the ones that fail.
        let implied = parser.guards.len();
        parser.written_guards()?;
        parser.guards.rotate_left(implied);
    }
    if !parser.tokens.is_empty() {
        return parser.expected("the end of the rule");
    }
    let jump = |side: &[Template]| side.iter().position(|template| template.op == Op::Jcc).map(|at| side.len() - at);
    if !matches!((jump(&pattern), jump(&replacement)), (None, None) | (Some(1), Some(1))) {
        return Err(ReadError::new(line, "a `jcc` must be the last instruction of both sides"));
    }
    Ok(Form { pattern, replacement, guards: parser.guards })
}

impl<'a> Parser<'a, '_> {
    pub fn peek(&self) -> Option<Token<'a>> {
        self.tokens.first().copied()
    }

    pub fn peek_class(&self) -> Option<Class> {
        self.peek().map(|token| token.class)
    }

    pub fn peek_text(&self) -> &'a str {
        self.peek().map_or("", |token| token.text)
    }

    /// Takes the next token's text.
    pub fn take(&mut self) -> &'a str {
        let Some(token) = self.tokens.split_off_first() else { return "" };
        self.line = token.line;
        token.text
    }

    #[inline]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek_text() == text;
        if found {
            self.take();
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        match self.peek() {
            Some(token) => Err(ReadError::new(token.line, format!("expected {what}, found `{}`", token.text))),
            None => self.fail(format!("expected {what}, but the rule ends")),
        }
    }

    pub fn fail<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(ReadError::new(self.line, message))
    }

    /// The variable called `name` that this form has bound, if its kind passes `wanted`.
    pub fn bound(&self, name: &str, wanted: impl Fn(Kind) -> bool) -> Option<(Var, Kind)> {
        let mut variables = self.variables.iter().zip(0..);
        let found =
            variables.find(|&(&(own, kind), index)| self.bound >> index & 1 == 1 && wanted(kind) && own == name);
        found.map(|(&(_, kind), index)| (Var(index), kind))
    }

    pub fn kind(&self, var: Var) -> Kind {
        self.variables[var.index()].1
    }

    /// The variable `name`, which must be bound already.
    pub fn known(&self, name: &str, kind: Kind) -> Parsed<Var> {
        match self.bound(name, |own| own == kind) {
            Some((var, _)) => Ok(var),
            None => self.fail(format!("`{name}` is used before the pattern binds it")),
        }
    }

    /// The variable `name`, which the pattern may bind here.
    pub fn variable(&mut self, name: &'a str, kind: Kind) -> Parsed<Var> {
        let is_register = |kind| matches!(kind, Kind::General | Kind::Sse);
        match self.bound(name, |own| own == kind || is_register(own)) {
            Some((var, own)) if own == kind => return Ok(var),
            Some(_) => return self.fail(format!("`{name}` is both a general and an SSE register")),
            None if !self.in_pattern => return self.known(name, kind),
            None => {}
        }
        let index = self.variables.iter().position(|&own| own == (name, kind)).unwrap_or_else(|| {
            self.variables.push((name, kind));
            self.variables.len() - 1
        });
        if index >= Var::LIMIT {
            return self.fail(format!("the rule has more than {} variables", Var::LIMIT));
        }
        self.bound |= 1 << index;
        Ok(Var(index as u8))
    }

    /// Takes a constant variable that stands alone, which is where a pattern may bind one.
    fn lone_constant(&mut self, followers: &[&str]) -> Parsed<Option<Expr>> {
        let alone = self.tokens.get(1).is_none_or(|next| followers.contains(&next.text));
        if !(self.peek_class() == Some(Class::Constant) && alone) {
            return Ok(None);
        }
        let name = self.take();
        Ok(Some(Expr::Variable(self.variable(name, Kind::Constant)?)))
    }

    fn instructions(&mut self) -> Parsed<Vec<Template>> {
        let mut side = Vec::with_capacity(2);
        loop {
            side.push(self.instruction()?);
            if !self.eat(";") {
                return Ok(side);
            }
            if side.len() == Form::LONGEST {
                return self.fail(format!("a side has at most {} instructions", Form::LONGEST));
            }
        }
    }

    fn instruction(&mut self) -> Parsed<Template> {
        let Some(op) = Op::from_name(self.peek_text()) else { return self.expected("a mnemonic") };
        self.take();
        let mut template = Template { op, condition: None, args: [Arg::None; 3], place: None, imm: None };
        if matches!(op, Op::Jcc | Op::Setcc | Op::Cmovcc) {
            template.condition = Some(self.condition()?);
        }
        if op == Op::Jcc {
            template.args[0] = Arg::Target;
            return Ok(template);
        }
        for position in 0..3 {
            if position > 0 && !self.eat(",") {
                break;
            }
            template.args[position] = self.operand(&mut template)?;
            // Matchers bind an instruction's address before its immediate.
            if template.imm.is_some() {
                break;
            }
        }
        self.encodable(&mut template)?;
        Ok(template)
    }

    fn condition(&mut self) -> Parsed<Condition> {
        self.expect("(")?;
        let opposite = self.eat("~");
        let name = self.peek_text();
        let fixed = Cond::ALL.into_iter().find(|cond| cond.name() == name);
        let condition = match (self.peek_class(), fixed) {
            (Some(Class::Condition), _) if opposite => Condition::Opposite(self.known(name, Kind::Condition)?),
            (Some(Class::Condition), _) => Condition::Same(self.variable(name, Kind::Condition)?),
            (_, Some(cond)) => Condition::Fixed(Cond::ALL[cond as usize ^ usize::from(opposite)]),
            _ => return self.expected("a condition code, such as `ne` or `?c`"),
        };
        self.take();
        self.expect(")")?;
        Ok(condition)
    }

    /// Parses an argument, and leaves its address or its value in `template`.
    fn operand(&mut self, template: &mut Template) -> Parsed<Arg<Var>> {
        if self.eat("[") {
            if template.place.replace(self.place()?).is_some() {
                return self.fail("an instruction has at most one address");
            }
            return match (template.op, template.args[0]) {
                (Op::Lea, Arg::Reg(_, size)) => Ok(Arg::Mem(size)),
                _ => Ok(Arg::Mem(self.size()?)),
            };
        }
        if self.at_register() {
            let name = self.take();
            let size = self.size()?;
            let kind = if size == Size::Xmmword { Kind::Sse } else { Kind::General };
            return Ok(Arg::Reg(self.variable(name, kind)?, size));
        }
        let lone = self.lone_constant(&[";", "=>", "if"])?;
        template.imm = Some(lone.map_or_else(|| self.expression(), Ok)?);
        Ok(Arg::Imm)
    }

    /// Whether the next token is a word, and no function's name.
    pub fn at_register(&self) -> bool {
        self.peek_class() == Some(Class::Word) && self.tokens.get(1).is_none_or(|next| next.text != "(")
    }

    pub fn size(&mut self) -> Parsed<Size> {
        if !self.eat(":") {
            return self.expected("`:` and a width");
        }
        let size = match self.peek_class() {
            Some(Class::Number(8)) => Size::Byte,
            Some(Class::Number(16)) => Size::Word,
            Some(Class::Number(32)) => Size::Dword,
            Some(Class::Number(64)) => Size::Qword,
            Some(Class::Number(128)) => Size::Xmmword,
            _ => return self.expected("a width of 8, 16, 32, 64 or 128"),
        };
        self.take();
        Ok(size)
    }

    /// Parses an address, from after its `[`.
    pub fn place(&mut self) -> Parsed<Place> {
        let mut displacement = Expr::Literal(0);
        let registers = if self.peek_class() == Some(Class::Address) {
            let name = self.take();
            if self.peek_text() != "]" {
                self.known(name, Kind::Address)?;
            }
            // The displacement is a constant of the same name, which no rule can spell otherwise.
            displacement = Expr::Variable(self.variable(name, Kind::Constant)?);
            Registers::Any(self.variable(name, Kind::Address)?)
        } else {
            self.base_and_index()?
        };
        if self.peek_text() != "]" {
            if self.peek_text() != "-" {
                self.expect("+")?;
            }
            let lone = if displacement == Expr::Literal(0) { self.lone_constant(&["]"])? } else { None };
            displacement = Expr::binary(Operator::Add, displacement, lone.map_or_else(|| self.expression(), Ok)?);
        }
        self.expect("]")?;
        Ok(Place { registers, displacement })
    }

    fn base_and_index(&mut self) -> Parsed<Registers> {
        let first = self.address_register()?;
        if self.eat("*") {
            return Ok(Registers::Exactly { base: None, index: Some((first, self.scale()?)) });
        }
        let before = self.tokens;
        if !(self.eat("+") && self.at_register()) {
            self.tokens = before;
            return Ok(Registers::Exactly { base: Some(first), index: None });
        }
        let index = self.address_register()?;
        let scale = if self.eat("*") { self.scale()? } else { Expr::Literal(1) };
        Ok(Registers::Exactly { base: Some(first), index: Some((index, scale)) })
    }

    fn address_register(&mut self) -> Parsed<Var> {
        if !self.at_register() {
            return self.expected("a register, or an address such as `@m`");
        }
        let name = self.take();
        self.variable(name, Kind::General)
    }

    fn scale(&mut self) -> Parsed<Expr> {
        self.lone_constant(&["+", "-", "]"])?.map_or_else(|| self.atom(), Ok)
    }

    /// Brings the immediate into the form that instructions store, and adds the guards that say all constants fit.
    fn encodable(&mut self, template: &mut Template) -> Parsed<()> {
        if let Some(place) = &template.place {
            self.require_within(&place.displacement, i32::MIN.into(), i32::MAX.into())?;
            if let Registers::Exactly { index: Some((_, scale)), .. } = &place.registers {
                self.require_scale(scale)?;
            }
        }
        let Some(mut imm) = template.imm.take() else { return Ok(()) };
        let is_count = matches!(template.op, Op::Shl | Op::Shr | Op::Sar | Op::Rol | Op::Ror)
            || matches!(template.op, Op::Bt | Op::Bts | Op::Btr | Op::Btc);
        match template.args[0] {
            _ if is_count => self.require_within(&imm, 0, 255)?,
            Arg::Reg(_, Size::Qword) if template.op == Op::Mov => {}
            Arg::Reg(_, size) | Arg::Mem(size) if size <= Size::Dword => {
                let bits = 8 * i64::from(size.bytes());
                if self.in_pattern && matches!(imm, Expr::Variable(_)) {
                    self.require_within(&imm, -1 << (bits - 1), (1 << (bits - 1)) - 1)?;
                } else {
                    imm = Expr::binary(Operator::SignExtend, imm, Expr::Literal(bits));
                }
            }
            _ => self.require_within(&imm, i32::MIN.into(), i32::MAX.into())?,
        }
        template.imm = Some(imm);
        Ok(())
    }

    fn require_within(&mut self, expr: &Expr, least: i64, most: i64) -> Parsed<()> {
        let repeats = |guard: &Guard| matches!(guard, Guard::Within(e, l, m) if (e, *l, *m) == (expr, least, most));
        match *expr {
            Expr::Literal(value) if (least..=most).contains(&value) => {}
            Expr::Literal(value) => {
                return self.fail(format!("{value} cannot be encoded; it must be {least} to {most}"));
            }
            _ if self.guards.iter().any(repeats) => {}
            _ => self.guards.push(Guard::Within(expr.clone(), least, most)),
        }
        Ok(())
    }

    fn require_scale(&mut self, scale: &Expr) -> Parsed<()> {
        match *scale {
            Expr::Literal(1 | 2 | 4 | 8) => Ok(()),
            Expr::Literal(value) => self.fail(format!("the scale {value} is not 1, 2, 4 or 8")),
            _ => {
                let below = Expr::binary(Operator::Subtract, scale.clone(), Expr::Literal(1));
                let shared_bits = Expr::binary(Operator::And, scale.clone(), below);
                self.guards.push(Guard::Compare(shared_bits, Relation::Equal, Expr::Literal(0)));
                self.require_within(scale, 1, 8)
            }
        }
    }
}
