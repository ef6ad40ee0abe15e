//! A function body: its local names, its operands and its blocks.
//!
//! A value that is used before its definition gets a placeholder, and a block gets a provisional number; one sweep
//! at the end puts both right. An aggregate is a list of leaves, so `insertvalue` and `extractvalue` emit nothing.

use rustc_hash::FxHashMap;

use super::Parser;
use super::constants::Piece;
use super::cursor::Name;
use super::globals::Header;
use super::literal::{Form, Literal};
use super::types::Ty;
use crate::error::{Result, check_size};
use crate::{
    BinaryOp, Block, CastOp, Constant, ErrorKind, Flags, Function, Global, GlobalKind, Inst, Op, Passing, Signature,
    Span, Symbol, Type, Value,
};

/// What a local name stands for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Local {
    /// Nothing yet; or, as the outcome of an instruction, no value.
    #[default]
    None,
    Value(Value),
    /// A run of `Body::leaves`.
    Leaves(Span),
    /// A provisional number.
    Block(Block),
}

#[derive(Clone, Copy, Default)]
struct Slot {
    local: Local,
    defined: bool,
}

pub(super) struct Body<'a, 'text> {
    pub text: Parser<'a, 'text>,
    pub function: Function,
    /// The line of the instruction being read.
    pub line: u32,
    pub avx: bool,
    pub leaves: Vec<Value>,
    /// Buffers for the instruction being read.
    pub operands: Vec<Value>,
    pub targets: Vec<Block>,
    pub numbers: Vec<i64>,
    pub passing: Vec<Passing>,
    /// The instructions that compute constants for phis, which move to the entry block.
    pub hoisted: Vec<Inst>,
    /// The blocks that end in `resume`, with its line.
    pub resumes: Vec<(Block, u32)>,
    numbered: Vec<Slot>,
    named: FxHashMap<Name<'text>, Slot>,
    next_number: u32,
    /// The names that were used before their definition, with the line of that use.
    awaited: Vec<(Name<'text>, u32)>,
    /// Each placeholder, with the value that it stood for.
    placeholders: Vec<(Value, Value)>,
    /// The block that each provisional number became.
    blocks: Vec<Block>,
}

pub(super) fn read(mut text: Parser<'_, '_>, symbol: Symbol) -> Result<Function> {
    let line = text.last_line;
    let header = text.header(&mut Global::new("", GlobalKind::Function))?;
    let mut function = declare(&text, symbol, &header)?;
    function.line = line;
    // Compilers print about 50 bytes for each instruction.
    let estimate = text.rest().len() / 48;
    function.instructions.reserve(estimate);
    function.values.reserve(estimate * 3 / 2);
    function.operands.reserve(estimate * 2);
    function.blocks.reserve(estimate / 4);
    function.targets.reserve(estimate / 2);
    function.weights.reserve(estimate / 2);
    function.numbers.reserve(estimate / 2);
    let mut body = Body {
        text,
        function,
        line,
        avx: header.attributes.avx,
        leaves: Vec::new(),
        operands: Vec::new(),
        targets: Vec::new(),
        numbers: Vec::new(),
        passing: Vec::new(),
        hoisted: Vec::new(),
        resumes: Vec::new(),
        numbered: vec![Slot::default(); estimate * 2 + 16],
        named: FxHashMap::default(),
        next_number: 0,
        awaited: Vec::with_capacity(estimate / 4),
        placeholders: Vec::new(),
        blocks: Vec::with_capacity(estimate / 4),
    };
    body.name_parameters(&header)?;
    body.text.expect(b'{')?;
    while body.function.blocks.is_empty() || !body.text.eat(b'}') {
        body.block()?;
    }
    body.finish()
}

fn declare(text: &Parser<'_, '_>, symbol: Symbol, header: &Header<'_>) -> Result<Function> {
    let mut signature = Signature {
        convention: header.prefix.convention,
        parameters: Vec::new(),
        variadic: header.variadic,
        results: text.leaf_types(header.result)?,
        result_passing: header.prefix.passing,
    };
    let mut types = Vec::new();
    for &(ty, passing, _) in &header.parameters {
        match ty {
            Ty::Value(ty) => types.push(ty),
            _ => types.extend(text.leaf_types(ty)?),
        }
        text.within("the number of parameters", types.len() as u64, crate::limits::FUNCTION_SIZE as u64)?;
        signature.parameters.resize(types.len(), passing);
    }
    Ok(Function { attributes: header.attributes.kept, ..Function::new(symbol, signature, &types) })
}

impl<'text> Body<'_, 'text> {
    fn name_parameters(&mut self, header: &Header<'text>) -> Result<()> {
        let mut next = 0;
        for &(ty, _, name) in &header.parameters {
            let end = next + self.text.layout(ty)?.leaves as usize;
            let local = self.local_of(ty, Span::new(next, end));
            self.define(name, local)?;
            next = end;
        }
        let types = self.function.values.iter().map(|value| value.ty);
        self.refuse_avx(types.chain(self.function.signature.results.iter().copied()))
    }

    /// Refuses a signature that AVX would pass in `ymm` or `zmm` registers.
    pub fn refuse_avx(&self, mut types: impl Iterator<Item = Type>) -> Result<()> {
        match types.find(|ty| ty.is_vector() && ty.bits() > 128) {
            Some(ty) if self.avx => Err(self.text.unsupported(format!("passing {ty} in an AVX register"))),
            _ => Ok(()),
        }
    }

    /// Consecutive values, as one value of type `ty`.
    pub fn local_of(&mut self, ty: Ty, values: Span) -> Local {
        match ty {
            Ty::Value(_) => Local::Value(Value(values.start)),
            Ty::Void => Local::None,
            _ => self.aggregate_of(&(values.start..values.end).map(Value).collect::<Vec<_>>()),
        }
    }

    pub fn aggregate_of(&mut self, leaves: &[Value]) -> Local {
        Local::Leaves(Span::append(&mut self.leaves, leaves))
    }

    fn block(&mut self) -> Result<()> {
        self.line = self.text.line;
        let mut ahead = self.text.cursor;
        let name = if ahead.peek() == b'%' { None } else { ahead.bare_name().ok().filter(|_| ahead.eat(b':')) };
        if name.is_some() {
            self.text.cursor = ahead;
        }
        let name = name.unwrap_or(Name::Number(self.next_number));
        let provisional = self.block_named(name)?;
        self.define(Some(name), Local::Block(provisional))?;
        self.blocks[provisional.index()] = self.function.push_block();
        let start = self.function.instructions.len();
        while !self.function.instructions[start..].last().is_some_and(|last| last.op.is_terminator()) {
            self.statement()?;
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        self.line = self.text.line;
        let name = match self.text.peek() {
            b'%' => {
                let name = self.text.name(b'%')?;
                self.text.expect(b'=').map(|()| Some(name))?
            }
            b'#' => {
                // A debug record.
                self.text.advance(1);
                self.text.word();
                return self.text.skip();
            }
            _ => None,
        };
        match (self.instruction()?, name) {
            (Local::None, None) => {}
            (Local::None, Some(name)) => return Err(self.text.invalid(format!("`%{name}` names no value"))),
            (local, _) => self.define(name, local)?,
        }
        while self.text.eat(b',') {
            if let Some(profile) = self.text.attachment()? {
                self.weigh(profile);
            }
        }
        self.text.within("the size of the function's aggregates", self.leaves.len() as u64, 1 << 26)?;
        check_size(&self.function, self.line)
    }

    fn weigh(&mut self, profile: u64) {
        let last = self.function.instructions.last().filter(|last| last.op.is_terminator());
        if let (Some(last), Some(weights)) = (last, self.text.context.branch_weights.get(&profile))
            && self.function.blocks.last().is_some_and(|block| !block.is_empty())
            && last.list.len() == weights.len()
        {
            self.function.weights[last.list.range()].copy_from_slice(weights);
        }
    }

    #[inline]
    fn slot(&mut self, name: Name<'text>) -> &mut Slot {
        match name {
            Name::Number(number) if (number as usize) < self.numbered.len() => &mut self.numbered[number as usize],
            _ => self.named.entry(name).or_default(),
        }
    }

    /// Binds a name; with none, the next number.
    #[inline]
    fn define(&mut self, name: Option<Name<'text>>, local: Local) -> Result<()> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        let old = std::mem::replace(self.slot(name), Slot { local, defined: true });
        match (old.local, local) {
            (Local::None, _) => Ok(()),
            _ if old.defined => Err(ErrorKind::Redefined(format!("%{name}")).at(self.line)),
            (Local::Block(_), Local::Block(_)) => Ok(()),
            (Local::Value(placeholder), Local::Value(value)) => self.fill(name, placeholder, value),
            (Local::Leaves(placeholders), Local::Leaves(values)) if placeholders.len() == values.len() => placeholders
                .range()
                .zip(values.range())
                .try_for_each(|(placeholder, value)| self.fill(name, self.leaves[placeholder], self.leaves[value])),
            _ => Err(self.misused(name)),
        }
    }

    fn fill(&mut self, name: Name<'_>, placeholder: Value, value: Value) -> Result<()> {
        self.placeholders.push((placeholder, value));
        if self.function.ty(placeholder) == self.function.ty(value) { Ok(()) } else { Err(self.misused(name)) }
    }

    #[cold]
    fn misused(&self, name: Name<'_>) -> crate::Error {
        self.text.invalid(format!("`%{name}` is used with a type other than its own"))
    }

    fn await_definition(&mut self, name: Name<'text>, local: Local) {
        self.slot(name).local = local;
        self.awaited.push((name, self.text.last_line));
    }

    fn block_named(&mut self, name: Name<'text>) -> Result<Block> {
        match self.slot(name).local {
            Local::Block(block) => Ok(block),
            Local::None => {
                let block = Block::new(self.blocks.len());
                self.blocks.push(block);
                self.await_definition(name, Local::Block(block));
                Ok(block)
            }
            _ => Err(self.text.invalid(format!("`%{name}` is used both as a value and as a block"))),
        }
    }

    /// Reads `%name` as a block.
    pub fn target(&mut self) -> Result<Block> {
        let name = self.text.name(b'%')?;
        self.block_named(name)
    }

    /// Reads `label %name`.
    pub fn label(&mut self) -> Result<Block> {
        self.text.expect_word("label")?;
        self.target()
    }

    /// Reads a scalar or vector operand of this type.
    #[inline]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        if self.text.peek() != b'%' {
            return self.constant(ty);
        }
        let name = self.text.name(b'%')?;
        let local = self.slot(name).local;
        match local {
            Local::Value(value) if self.function.ty(value) == ty => Ok(value),
            Local::None => {
                let placeholder = self.function.add_constant(ty, Constant::Poison);
                self.await_definition(name, Local::Value(placeholder));
                Ok(placeholder)
            }
            _ => Err(self.misused(name)),
        }
    }

    fn constant(&mut self, ty: Type) -> Result<Value> {
        if let Some(bits) = self.text.small_integer(ty) {
            return Ok(self.function.add_bits(ty, &[bits]));
        }
        let literal = self.text.literal(ty)?;
        Ok(self.materialize(literal))
    }

    #[inline]
    pub fn typed_value(&mut self) -> Result<Value> {
        let ty = self.text.value_type()?;
        self.value(ty)
    }

    /// Reads a comma, and then a typed value.
    #[inline]
    pub fn next_value(&mut self) -> Result<Value> {
        self.text.expect(b',')?;
        self.typed_value()
    }

    /// Reads an operand of any type, and adds its leaves to `operands`.
    #[inline]
    pub fn push_operand(&mut self, ty: Ty) -> Result<()> {
        match ty {
            Ty::Value(ty) => self.value(ty).map(|value| self.operands.push(value))?,
            _ => self.aggregate(ty).map(|leaves| self.operands.extend(leaves))?,
        }
        check_size(&self.function, self.line)?;
        self.text.within("the number of operands", self.operands.len() as u64, 1 << 24).map(drop)
    }

    /// Reads an operand of any type, as its leaves.
    pub fn aggregate(&mut self, ty: Ty) -> Result<Vec<Value>> {
        if let Ty::Value(ty) = ty {
            return Ok(vec![self.value(ty)?]);
        }
        let types = self.text.leaf_types(ty)?;
        if self.text.peek() != b'%' {
            return self.constant_aggregate(ty);
        }
        let name = self.text.name(b'%')?;
        let leaves: Vec<_> = match self.slot(name).local {
            Local::Leaves(span) => self.leaves[span.range()].to_vec(),
            Local::None => {
                let leaves: Vec<_> = types.iter().map(|&ty| self.function.add_constant(ty, Constant::Poison)).collect();
                let local = self.aggregate_of(&leaves);
                self.await_definition(name, local);
                leaves
            }
            _ => return Err(self.misused(name)),
        };
        if leaves.iter().map(|&leaf| self.function.ty(leaf)).eq(types) { Ok(leaves) } else { Err(self.misused(name)) }
    }

    fn constant_aggregate(&mut self, ty: Ty) -> Result<Vec<Value>> {
        let (mut pieces, mut literals) = (Vec::new(), Vec::new());
        self.text.constant(ty, 0, &mut |_, piece| {
            pieces.push(piece);
            Ok(())
        })?;
        for piece in pieces {
            match piece {
                Piece::Leaf(literal) => literals.push(literal),
                Piece::Bytes(bytes) => literals.extend(bytes.iter().map(|&byte| Literal::bits(Type::I8, byte.into()))),
                Piece::Filled(ty, form) => {
                    let leaf = |ty| form.clone().map_or_else(|| Literal::zero(ty), |form| Literal { ty, form });
                    literals.extend(self.text.leaf_types(ty)?.into_iter().map(leaf));
                }
            }
        }
        Ok(literals.into_iter().map(|literal| self.materialize(literal)).collect())
    }

    /// A literal as a constant, or else as instructions.
    pub fn materialize(&mut self, Literal { ty, form }: Literal) -> Value {
        match form {
            Form::Bits(bits) => self.function.add_constant(ty, Constant::Bits(bits)),
            Form::Wide(words) => self.function.add_bits(ty, &words),
            Form::Undef => self.function.add_constant(ty, Constant::Undef),
            Form::Poison => self.function.add_constant(ty, Constant::Poison),
            Form::Address { symbol, minus, addend } => self.materialize_address(ty, symbol, minus, addend),
            Form::Vector(lanes) => {
                let lanes: Vec<_> = lanes.into_iter().map(|lane| self.materialize(lane)).collect();
                if lanes.iter().all(|&lane| self.function.constant(lane).is_some()) {
                    return self.function.add_vector(&lanes);
                }
                let poison = self.function.add_constant(ty, Constant::Poison);
                lanes.iter().zip(0..).fold(poison, |vector, (&lane, index)| {
                    let index = self.function.add_bits(Type::I64, &[index]);
                    self.emit(Op::InsertElement, &[vector, lane, index], ty)
                })
            }
            Form::Operation(op, operands) => {
                let operands: Vec<_> = operands.into_iter().map(|operand| self.materialize(operand)).collect();
                self.emit(op, &operands, ty)
            }
        }
    }

    fn materialize_address(&mut self, ty: Type, symbol: Symbol, minus: Option<Symbol>, addend: i64) -> Value {
        let pointer = self.function.add_constant(Type::Ptr, Constant::Symbol(symbol, addend));
        let Some(minus) = minus else {
            return if ty == Type::Ptr { pointer } else { self.emit(Op::Cast(CastOp::PtrToInt), &[pointer], ty) };
        };
        let integer = if ty == Type::Ptr { Type::I64 } else { ty };
        let left = self.emit(Op::Cast(CastOp::PtrToInt), &[pointer], integer);
        let right = self.materialize_address(integer, minus, None, 0);
        let difference = self.emit(Op::Binary(BinaryOp::Sub), &[left, right], integer);
        if ty == integer { difference } else { self.emit(Op::Cast(CastOp::IntToPtr), &[difference], ty) }
    }

    #[inline]
    pub fn push(&mut self, op: Op, flags: Flags, operands: &[Value], results: &[Type]) -> Inst {
        let inst = self.function.push(op, operands, results);
        let instruction = &mut self.function[inst];
        (instruction.flags, instruction.line) = (flags, self.line);
        inst
    }

    /// Appends an instruction whose operands are in `operands`.
    #[inline]
    pub fn push_gathered(&mut self, op: Op, flags: Flags, results: &[Type]) -> Inst {
        let inst = self.push(op, flags, &[], results);
        self.function[inst].operands = Span::append(&mut self.function.operands, &self.operands);
        inst
    }

    pub fn emit(&mut self, op: Op, operands: &[Value], ty: Type) -> Value {
        let inst = self.push(op, Flags::NONE, operands, &[ty]);
        self.function.result(inst)
    }

    fn finish(mut self) -> Result<Function> {
        for (&name, &label) in self.text.context.labels.get(&self.function.symbol).into_iter().flatten() {
            let block = self.block_named(name)?;
            self.function.labels.push((label, self.blocks[block.index()]));
        }
        self.function.labels.sort_unstable();
        for (name, line) in std::mem::take(&mut self.awaited) {
            if !self.slot(name).defined {
                return Err(ErrorKind::Undefined(format!("%{name}")).at(line));
            }
        }
        let mut function = self.function;
        for target in &mut function.targets {
            *target = self.blocks[target.index()];
        }
        if !self.resumes.is_empty() {
            let mut reached = crate::Cfg::postorder(&function);
            reached.sort_unstable();
            if let Some(&(_, line)) = self.resumes.iter().find(|(block, _)| reached.binary_search(block).is_ok()) {
                return Err(ErrorKind::Unsupported("exception handling (`resume`)".into()).at(line));
            }
        }
        function.replace_uses(&self.placeholders);
        if !self.hoisted.is_empty() {
            let mut places: Vec<_> = function.places().collect();
            places.retain(|(_, inst)| self.hoisted.binary_search(inst).is_err());
            places.splice(..0, self.hoisted.iter().map(|&inst| (Block(0), inst)));
            function.rearrange(&places);
        }
        Ok(function)
    }
}
