//! A function body: its local names, its operands and its blocks.
//!
//! A name that is used before its definition is noted with the place that awaits it, and filled in at the end.

use regcert_model::Span;
use regcert_model::source::{
    Block, Const, Constant, Flags, Function, GlobalKind, Instruction, Module, Op, Operand, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::cursor::Name;
use crate::error::Result;
use crate::parser::{Context, Parser, Refusals};
use crate::{BodyText, Error, ErrorKind, limits};

/// What a local name stands for.
#[derive(Clone, Copy)]
enum Local {
    Value(Value),
    Block(Block),
}

/// A use of a name that is not yet defined.
struct Awaited<'text> {
    name: Name<'text>,
    /// The type written beside a value; none for a block.
    ty: Option<Type>,
    /// Its position among the operands, or the targets.
    place: u32,
    line: u32,
}

pub(crate) struct Body<'a, 'text> {
    pub text: Parser<'a, 'text>,
    pub function: Function,
    /// The flags of the instruction being read.
    pub flags: Flags,
    numbered: Vec<Option<Local>>,
    named: FxHashMap<Name<'text>, Local>,
    next_number: u32,
    awaited: Vec<Awaited<'text>>,
}

pub(crate) fn read<'text>(
    context: &Context<'text>,
    module: &Module,
    text: &BodyText<'text>,
    refusals: &mut Refusals,
) -> Result<Function> {
    let global = module.globals.get(text.symbol.index());
    let Some((GlobalKind::Function(prototype), line)) = global.map(|global| (&global.kind, global.line)) else {
        return Err(text.cursor.invalid("this body belongs to another module"));
    };
    let mut function = Function::new(text.symbol, prototype.signature.clone(), prototype.attributes, line);
    // Compilers print about 50 bytes for each instruction.
    let estimate = (text.cursor.rest().len() / 48).min(limits::FUNCTION_SIZE);
    function.instructions.reserve(estimate);
    function.operands.reserve(estimate * 2);
    function.constants.reserve(estimate);
    function.blocks.reserve(estimate / 4);
    function.targets.reserve(estimate / 2);
    function.calls.reserve(estimate / 8);
    function.passing.reserve(estimate / 2);
    let mut body = Body {
        text: Parser::new(text.cursor, context, module, refusals),
        function,
        flags: Flags::NONE,
        numbered: vec![None; estimate * 2 + 16],
        named: FxHashMap::default(),
        next_number: 0,
        awaited: Vec::with_capacity(estimate / 3),
    };
    for (value, &name) in (0..).map(Value).zip(&text.parameter_names) {
        body.define(name, Local::Value(value), line)?;
    }
    body.text.expect(b'{')?;
    while body.function.blocks.is_empty() || !body.text.eat(b'}') {
        body.block()?;
    }
    body.resolve()?;
    body.text.enforce(text.restrictions, &body.function);
    body.function.weights.resize(body.function.targets.len(), 0);
    body.function.aggregates = body.text.types.aggregates;
    Ok(body.function)
}

impl<'text> Body<'_, 'text> {
    fn block(&mut self) -> Result<()> {
        let (line, name) = (self.text.line, self.label_definition());
        self.define(name, Local::Block(Block::new(self.function.blocks.len())), line)?;
        let start = self.function.instructions.len();
        while !self.function.instructions[start..].last().is_some_and(|last| last.op.is_terminator()) {
            let before = self.text.cursor;
            if let Err(error) = self.statement() {
                // The rest of the body may hold other causes for a refusal.
                self.text.refusals.absorb(error)?;
                self.text.cursor = before;
                self.text.rest_of_line()?;
                if self.text.at_end() {
                    return Err(self.text.expected("an instruction"));
                }
            }
        }
        self.function.blocks.push(Span::new(start, self.function.instructions.len()));
        while self.text.peek() == b'u' && self.text.peek_word() == "uselistorder" && self.text.peek_at(12) != b':' {
            // It ends with its list of numbers.
            while self.text.peek() != b',' {
                self.text.skip()?;
            }
            self.text.advance(1);
            self.text.skip()?;
        }
        Ok(())
    }

    /// Reads `name:`, if that is next.
    fn label_definition(&mut self) -> Option<Name<'text>> {
        let mut ahead = self.text.cursor;
        let name = if ahead.peek() == b'%' { None } else { ahead.bare_name().ok().filter(|_| ahead.eat(b':')) }?;
        self.text.cursor = ahead;
        Some(name)
    }

    fn statement(&mut self) -> Result<()> {
        let line = self.text.line;
        let name = match self.text.peek() {
            b'%' => {
                let name = self.text.name(b'%')?;
                self.text.expect(b'=').map(|()| Some(name))?
            }
            b'#' if self.text.rest().starts_with(b"#dbg_") => {
                self.text.advance(1);
                self.text.word();
                return self.text.skip();
            }
            _ => None,
        };
        let function = &self.function;
        let (operands, targets, indices) = (function.operands.len(), function.targets.len(), function.indices.len());
        self.flags = Flags::NONE;
        let (op, ty) = self.instruction()?;

        let function = &mut self.function;
        let (mut instruction, value) = (Instruction::new(op, ty, line), Value::new(function.value_count()));
        instruction.flags = self.flags;
        instruction.operands = Span::new(operands, function.operands.len());
        instruction.list = match op {
            Op::ExtractValue | Op::InsertValue => Span::new(indices, function.indices.len()),
            _ => Span::new(targets, function.targets.len()),
        };
        function.instructions.push(instruction);
        match (ty, name) {
            (Type::Void, None) => {}
            (Type::Void, Some(name)) => return Err(self.text.invalid(format!("`%{name}` names no value"))),
            _ => self.define(name, Local::Value(value), line)?,
        }
        while self.text.eat(b',') {
            if let Some(profile) = self.text.attachment()?.filter(|_| op.is_terminator()) {
                self.weigh(instruction.list, profile);
            }
        }
        self.check_size(value.index())
    }

    #[inline]
    fn check_size(&self, size: usize) -> Result<()> {
        let what = "the number of values or operands in the function";
        self.text.within(what, size as u64, limits::FUNCTION_SIZE as u64).map(drop)
    }

    fn weigh(&mut self, targets: Span, profile: u64) {
        if let Some(weights) = self.text.context.branch_weights.get(&profile).filter(|all| all.len() == targets.len()) {
            self.function.weights.resize(targets.start as usize, 0);
            self.function.weights.extend(weights);
        }
    }

    #[inline]
    fn local(&self, name: Name<'text>) -> Option<Local> {
        match name {
            Name::Number(number) if let Some(&local) = self.numbered.get(number as usize) => local,
            _ => self.named.get(&name).copied(),
        }
    }

    /// Binds a name; with none, the next number.
    #[inline]
    fn define(&mut self, name: Option<Name<'text>>, local: Local, line: u32) -> Result<()> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        let old = match name {
            Name::Number(number) if let Some(slot) = self.numbered.get_mut(number as usize) => slot.replace(local),
            _ => self.named.insert(name, local),
        };
        if old.is_none() { Ok(()) } else { Err(ErrorKind::Redefined(format!("%{name}")).at(line)) }
    }

    /// Reads `%name` as a block, and adds it to the targets.
    pub fn target(&mut self) -> Result<()> {
        let (name, place) = (self.text.name(b'%')?, self.function.targets.len());
        let block = match self.local(name) {
            Some(Local::Block(block)) => block,
            _ => {
                self.awaited.push(Awaited { name, ty: None, place: place as u32, line: self.text.last_line });
                Block(0)
            }
        };
        self.function.targets.push(block);
        self.check_size(place)
    }

    /// Reads an operand of this type, and adds it to the operands.
    #[inline]
    pub fn operand(&mut self, ty: Type) -> Result<()> {
        if self.text.peek() != b'%' {
            let constant = self.text.constant(ty)?;
            return self.push_constant(constant);
        }
        let (name, place) = (self.text.name(b'%')?, self.function.operands.len());
        let value = match self.local(name) {
            Some(Local::Value(value)) if self.function.value_type(value) == ty => value,
            Some(_) => return Err(misused(name, self.text.last_line)),
            None => {
                self.awaited.push(Awaited { name, ty: Some(ty), place: place as u32, line: self.text.last_line });
                Value(0)
            }
        };
        self.function.operands.push(Operand::Value(value));
        self.check_size(place)
    }

    #[inline]
    pub fn push_constant(&mut self, constant: Constant) -> Result<()> {
        self.function.operands.push(Operand::Constant(Const::new(self.function.constants.len())));
        self.function.constants.push(constant);
        self.check_size(self.function.operands.len())
    }

    /// Fills in what was used before its definition, and finds the blocks whose address is taken.
    fn resolve(&mut self) -> Result<()> {
        for Awaited { name, ty, place, line } in std::mem::take(&mut self.awaited) {
            match (self.local(name), ty) {
                (Some(Local::Block(block)), None) => self.function.targets[place as usize] = block,
                (Some(Local::Value(value)), Some(ty)) if self.function.value_type(value) == ty => {
                    self.function.operands[place as usize] = Operand::Value(value);
                }
                (Some(Local::Value(_)), None) => {
                    return Err(
                        ErrorKind::Invalid(format!("`%{name}` is used both as a value and as a block")).at(line)
                    );
                }
                (Some(_), Some(_)) => return Err(misused(name, line)),
                (None, _) => return Err(ErrorKind::Undefined(format!("%{name}")).at(line)),
            }
        }
        for (&name, &label) in self.text.context.labels.get(&self.function.symbol).into_iter().flatten() {
            let Some(Local::Block(block)) = self.local(name) else {
                return Err(ErrorKind::Undefined(format!("%{name}")).at(self.text.last_line));
            };
            self.function.labels.push((label, block));
        }
        self.function.labels.sort_unstable();
        Ok(())
    }
}

#[cold]
fn misused(name: Name<'_>, line: u32) -> Error {
    ErrorKind::Invalid(format!("`%{name}` is used with a type other than its own")).at(line)
}
