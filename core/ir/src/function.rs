//! A function: flat arrays of values, instructions and blocks.
//!
//! Invariants: the parameters are the first values; the blocks own consecutive runs of the instructions, in order,
//! each ending in its only terminator; and no edge leads to block 0. A value need not be used, and equal constants
//! need not be one value.

use crate::{Align, Block, CallSite, Flags, Inst, Instruction, Op, Span, Symbol, Type, Value};

/// A function with a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The global that it defines.
    pub symbol: Symbol,
    /// How it is called.
    pub signature: Signature,
    /// What else is known or asked of it.
    pub attributes: Attributes,
    /// The line of its `define`, or 0.
    pub line: u32,
    /// Indexed by [`Value`].
    pub values: Vec<ValueData>,
    /// Indexed by [`Inst`].
    pub instructions: Vec<Instruction>,
    /// Each [`Block`]'s run of instructions.
    pub blocks: Vec<Span>,
    /// The operands of instructions, and the lanes of constant vectors.
    pub operands: Vec<Value>,
    /// The successors of terminators, and the predecessors that phis name.
    pub targets: Vec<Block>,
    /// Beside each of `targets`, its `!prof` weight; 0 where there is none.
    pub weights: Vec<u32>,
    /// Offsets, scales and shuffle masks.
    pub numbers: Vec<i64>,
    /// The words of wide constants.
    pub words: Vec<u64>,
    /// Indexed by [`CallSite`].
    pub calls: Vec<Call>,
    /// How the arguments of calls are passed.
    pub passing: Vec<Passing>,
    /// The blocks whose address is taken, each with the [label](crate::GlobalKind::Label) that stands for it.
    pub labels: Vec<(Symbol, Block)>,
}

/// A value's type and origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueData {
    /// Its type.
    pub ty: Type,
    /// Where it comes from.
    pub definition: Definition,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// The parameter whose position is the value's index.
    Parameter,
    /// A result of this instruction.
    Result(Inst),
    /// A constant, available everywhere.
    Constant(Constant),
}

/// A constant, to be read with its value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// An integer, pointer or float of at most 64 bits, zero-extended.
    Bits(u64),
    /// A scalar of more than 64 bits: a run of `Function::words`, lowest first, zero-extended to a whole word.
    Wide(Span),
    /// The address of a global plus a number of bytes; always a `ptr`. A thread-local is the running thread's.
    Symbol(Symbol, i64),
    /// A run of `Function::operands`, with a scalar constant for each lane.
    Vector(Span),
    /// `undef`
    Undef,
    /// `poison`
    Poison,
}

/// A calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Convention {
    /// The C convention of the ABI being compiled for.
    #[default]
    C,
    /// `fastcc` or `coldcc`: any convention will do, if both sides agree.
    Fast,
    /// `x86_64_sysvcc`
    SysV,
    /// `win64cc`
    Win64,
}

/// How an argument or a result is passed, beyond what its type says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Passing {
    /// As its type says.
    #[default]
    Plain,
    /// `signext`
    SignExtend,
    /// `zeroext`
    ZeroExtend,
    /// `byval`: the pointer stands for a copy of what it points at, among the stack arguments.
    ByValue {
        /// The bytes copied.
        size: u32,
        /// The alignment of the copy.
        align: Align,
    },
    /// `sret`: the address for the result, which the callee also returns.
    StructReturn,
    /// The low half of an `i128` argument, made by legalization. The next argument is the high half; both go in
    /// registers, or both on the stack, aligned to 16.
    Pair,
}

/// How a function is called. The types of its parameters are those of its first values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// The calling convention.
    pub convention: Convention,
    /// One entry for each parameter.
    pub parameters: Vec<Passing>,
    /// Whether more arguments may follow.
    pub variadic: bool,
    /// The types of the results: none for `void`, several for an aggregate.
    pub results: Vec<Type>,
    /// How a lone result is extended.
    pub result_passing: Passing,
}

/// What a call says about being the caller's last act.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tail {
    /// Nothing.
    #[default]
    Unmarked,
    /// `tail`: the callee does not use the caller's stack variables.
    May,
    /// `musttail`
    Must,
    /// `notail`
    Never,
}

/// The description of one call. Its types are those of the instruction's operands and results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// The calling convention.
    pub convention: Convention,
    /// A run of `Function::passing`, with one entry for each argument.
    pub passing: Span,
    /// How a lone result is extended.
    pub result_passing: Passing,
    /// If the callee is variadic, how many of the arguments are fixed.
    pub fixed_arguments: Option<u32>,
    /// Its tail marker.
    pub tail: Tail,
    /// The attributes of the call, joined with those of a callee that is named.
    pub attributes: Attributes,
}

/// Which frames get a canary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StackProtector {
    /// None.
    #[default]
    Off,
    /// `ssp`: those with buffers.
    Buffers,
    /// `sspstrong`: those with any variable in memory.
    Strong,
    /// `sspreq`: all.
    Always,
}

/// The attributes of a function or a call that matter to a back end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    /// `noreturn`
    pub no_return: bool,
    /// `cold`
    pub cold: bool,
    /// `returns_twice`, like `setjmp`.
    pub returns_twice: bool,
    /// `"frame-pointer"="all"` or `"non-leaf"`.
    pub frame_pointer: bool,
    /// `noredzone`
    pub no_red_zone: bool,
    /// `"stackrealign"` or `alignstack`: the caller may not have aligned the stack.
    pub realign_stack: bool,
    /// The stack protector.
    pub stack_protector: StackProtector,
}

impl Function {
    /// A function with these parameters and no blocks yet. Parameters that `signature` leaves out are plain.
    pub fn new(symbol: Symbol, mut signature: Signature, parameters: &[Type]) -> Self {
        signature.parameters.resize(parameters.len(), Passing::Plain);
        Self {
            symbol,
            signature,
            attributes: Attributes::default(),
            line: 0,
            values: parameters.iter().map(|&ty| ValueData { ty, definition: Definition::Parameter }).collect(),
            instructions: Vec::new(),
            blocks: Vec::new(),
            operands: Vec::new(),
            targets: Vec::new(),
            weights: Vec::new(),
            numbers: Vec::new(),
            words: Vec::new(),
            calls: Vec::new(),
            passing: Vec::new(),
            labels: Vec::new(),
        }
    }

    /// The parameters.
    #[inline]
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        (0..self.signature.parameters.len() as u32).map(Value)
    }

    /// The blocks, in order.
    #[inline]
    pub fn all_blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + Clone + use<> {
        (0..self.blocks.len() as u32).map(Block)
    }

    /// The instructions of a block.
    #[inline]
    pub fn insts(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + Clone + use<> {
        let span = self.blocks[block.index()];
        (span.start..span.end).map(Inst)
    }

    /// The phis of a block.
    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        self.insts(block).take_while(|&inst| matches!(self[inst].op, Op::Phi))
    }

    /// The last instruction of a block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        Inst(self.blocks[block.index()].end - 1)
    }

    /// The targets of a block's terminator.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        self.targets(self.terminator(block))
    }

    /// The operands of an instruction.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        &self.operands[self[inst].operands.range()]
    }

    /// The results of an instruction.
    #[inline]
    pub fn results(&self, inst: Inst) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone + use<> {
        let span = self[inst].results;
        (span.start..span.end).map(Value)
    }

    /// The first result of an instruction that has one.
    #[inline]
    pub fn result(&self, inst: Inst) -> Value {
        debug_assert!(!self[inst].results.is_empty());
        Value(self[inst].results.start)
    }

    /// The blocks that a phi or a terminator names.
    #[inline]
    pub fn targets(&self, inst: Inst) -> &[Block] {
        &self.targets[self[inst].list.range()]
    }

    /// The weights of a terminator's targets: all positive, or all 0.
    #[inline]
    pub fn weights(&self, inst: Inst) -> &[u32] {
        &self.weights[self[inst].list.range()]
    }

    /// The numbers of an address or a shuffle.
    #[inline]
    pub fn numbers(&self, inst: Inst) -> &[i64] {
        &self.numbers[self[inst].list.range()]
    }

    /// How each argument of a call is passed.
    #[inline]
    pub fn passing(&self, site: CallSite) -> &[Passing] {
        &self.passing[self[site].passing.range()]
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The instruction that defines a value, if one does.
    #[inline]
    pub fn defining(&self, value: Value) -> Option<Inst> {
        match self[value].definition {
            Definition::Result(inst) => Some(inst),
            _ => None,
        }
    }

    /// The constant that a value is, if it is one.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<Constant> {
        match self[value].definition {
            Definition::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// The zero-extended bits of a scalar constant of at most 64 bits.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self[value].definition {
            Definition::Constant(Constant::Bits(bits)) => Some(bits),
            _ => None,
        }
    }

    /// The same, sign-extended.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        let bits = self.bits(value)?;
        let unused = 64 - self.ty(value).bits();
        Some((bits << unused) as i64 >> unused)
    }

    /// Adds a constant.
    #[inline]
    pub fn add_constant(&mut self, ty: Type, constant: Constant) -> Value {
        self.values.push(ValueData { ty, definition: Definition::Constant(constant) });
        Value::new(self.values.len() - 1)
    }

    /// Adds a scalar constant of any width from its words, lowest first, which are cut or zero-extended to fit.
    pub fn add_bits(&mut self, ty: Type, words: &[u64]) -> Value {
        let bits = ty.bits();
        let word = |index| word_of(words, bits, index);
        if bits <= 64 {
            return self.add_constant(ty, Constant::Bits(word(0)));
        }
        let start = self.words.len();
        self.words.extend((0..bits.div_ceil(64)).map(word));
        self.add_constant(ty, Constant::Wide(Span::new(start, self.words.len())))
    }

    /// Adds a constant vector with these scalar constants as lanes.
    pub fn add_vector(&mut self, lanes: &[Value]) -> Value {
        let ty = Type::Vector(self.ty(lanes[0]).lane(), lanes.len() as u16);
        let span = Span::append(&mut self.operands, lanes);
        self.add_constant(ty, Constant::Vector(span))
    }

    /// Adds the description of a call, filling in its `passing`.
    pub fn add_call(&mut self, call: Call, passing: &[Passing]) -> CallSite {
        self.calls.push(Call { passing: Span::append(&mut self.passing, passing), ..call });
        CallSite::new(self.calls.len() - 1)
    }

    /// Opens a new last block.
    #[inline]
    pub fn push_block(&mut self) -> Block {
        self.blocks.push(Span::new(self.instructions.len(), self.instructions.len()));
        Block::new(self.blocks.len() - 1)
    }

    /// Appends an instruction to the last block, with new values for its results, and no flags, list or line.
    #[inline]
    pub fn push(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Inst {
        let inst = Inst::new(self.instructions.len());
        let first = self.values.len();
        self.values.extend(results.iter().map(|&ty| ValueData { ty, definition: Definition::Result(inst) }));
        self.instructions.push(Instruction {
            op,
            flags: Flags::NONE,
            operands: Span::append(&mut self.operands, operands),
            results: Span::new(first, self.values.len()),
            list: Span::default(),
            line: 0,
        });
        if let Some(block) = self.blocks.last_mut() {
            block.end = inst.0 + 1;
        }
        inst
    }

    /// Gives a phi or a terminator its targets, without weights.
    #[inline]
    pub fn set_targets(&mut self, inst: Inst, targets: &[Block]) {
        self[inst].list = Span::append(&mut self.targets, targets);
        self.weights.resize(self.targets.len(), 0);
    }

    /// Gives an address or a shuffle its numbers.
    #[inline]
    pub fn set_numbers(&mut self, inst: Inst, numbers: &[i64]) {
        self[inst].list = Span::append(&mut self.numbers, numbers);
    }
}

/// One word of a number of `bits` bits, from `words` cut or zero-extended to that width.
#[inline]
pub(crate) fn word_of(words: &[u64], bits: u32, index: u32) -> u64 {
    let unused = 64u32.saturating_sub(bits - 64 * index);
    words.get(index as usize).map_or(0, |word| word << unused >> unused)
}

macro_rules! indexed_by {
    ($index:ty, $array:ident, $item:ty) => {
        impl std::ops::Index<$index> for Function {
            type Output = $item;

            #[inline]
            fn index(&self, index: $index) -> &$item {
                &self.$array[index.index()]
            }
        }

        impl std::ops::IndexMut<$index> for Function {
            #[inline]
            fn index_mut(&mut self, index: $index) -> &mut $item {
                &mut self.$array[index.index()]
            }
        }
    };
}
indexed_by!(Value, values, ValueData);
indexed_by!(Inst, instructions, Instruction);
indexed_by!(CallSite, calls, Call);
