//! Builds a function from code, with its blocks filled in any order.

use crate::{
    Access, Align, BinaryOp, Block, Call, CastOp, Constant, FloatPredicate, Function, Inst, IntPredicate, Intrinsic,
    Op, Passing, Signature, Span, Symbol, Type, Value,
};

/// Builds one function. It checks nothing: [`verify`](crate::verify) does that.
///
/// ```
/// use regcert_ir::{BinaryOp, Builder, Global, GlobalKind, Module, Type};
///
/// let mut module = Module::default();
/// let symbol = module.add_global(Global::new("double", GlobalKind::Function));
/// let mut builder = Builder::new(symbol, &[Type::I64], &[Type::I64]);
/// let x = builder.parameter(0);
/// let sum = builder.binary(BinaryOp::Add, x, x);
/// builder.ret(&[sum]);
/// module.functions.push(builder.finish());
/// regcert_ir::verify(&module)?;
/// assert!(module.to_string().contains("add i64 %v0, %v0"));
/// # Ok::<(), regcert_ir::Error>(())
/// ```
#[derive(Debug)]
pub struct Builder {
    function: Function,
    block_count: usize,
    current: Block,
    /// Each instruction with its block, in order.
    places: Vec<(Block, Inst)>,
    /// The entries of phis: the phi, the predecessor, and the value.
    entries: Vec<(Value, Block, Value)>,
    pub(crate) line: u32,
}

impl Builder {
    /// Starts a function with the C convention, in its entry block.
    pub fn new(symbol: Symbol, parameters: &[Type], results: &[Type]) -> Self {
        Self::with_signature(symbol, Signature { results: results.to_vec(), ..Signature::default() }, parameters)
    }

    /// Starts a function with any signature, in its entry block.
    pub fn with_signature(symbol: Symbol, signature: Signature, parameters: &[Type]) -> Self {
        Self::reopen(Function::new(symbol, signature, parameters)).0
    }

    /// Empties a function's blocks, and returns what they held. Only the instructions that are kept will stay.
    pub(crate) fn reopen(mut function: Function) -> (Self, Vec<Span>) {
        let blocks = std::mem::take(&mut function.blocks);
        let (block_count, places) = (blocks.len().max(1), Vec::with_capacity(function.instructions.len()));
        (Self { function, block_count, current: Block(0), places, entries: Vec::new(), line: 0 }, blocks)
    }

    /// Appends an instruction that the function had when it was reopened.
    pub(crate) fn keep(&mut self, inst: Inst) {
        self.places.push((self.current, inst));
    }

    /// The function so far. It has no blocks until it is finished.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// The same, for adding constants, flags and attributes.
    pub fn function_mut(&mut self) -> &mut Function {
        &mut self.function
    }

    /// The parameter at this position.
    pub fn parameter(&self, position: usize) -> Value {
        Value::new(position)
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// Adds an empty block.
    pub fn block(&mut self) -> Block {
        self.block_count += 1;
        Block::new(self.block_count - 1)
    }

    /// The block that instructions go to.
    pub fn current_block(&self) -> Block {
        self.current
    }

    /// Sends the next instructions to the end of this block.
    pub fn switch_to(&mut self, block: Block) {
        self.current = block;
    }

    /// A constant integer or pointer, cut or sign-extended to its type; in every lane, if that is a vector.
    pub fn int(&mut self, ty: Type, number: i64) -> Value {
        let scalar = ty.scalar();
        let lane = if scalar.bits() <= 64 {
            self.function.add_bits(scalar, &[number as u64])
        } else {
            let mut words = vec![(number >> 63) as u64; scalar.bits().div_ceil(64) as usize];
            words[0] = number as u64;
            self.function.add_bits(scalar, &words)
        };
        if ty.is_vector() { self.function.add_vector(&vec![lane; ty.lanes()]) } else { lane }
    }

    /// A constant `float`.
    pub fn float(&mut self, number: f32) -> Value {
        self.function.add_bits(Type::Float, &[number.to_bits().into()])
    }

    /// A constant `double`.
    pub fn double(&mut self, number: f64) -> Value {
        self.function.add_bits(Type::Double, &[number.to_bits()])
    }

    /// The address of a global.
    pub fn symbol(&mut self, symbol: Symbol) -> Value {
        self.function.add_constant(Type::Ptr, Constant::Symbol(symbol, 0))
    }

    /// Appends any instruction.
    pub fn push(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Inst {
        let inst = self.function.push(op, operands, results);
        self.function[inst].line = self.line;
        self.keep(inst);
        inst
    }

    /// Appends any instruction that has one result.
    pub fn emit(&mut self, op: Op, operands: &[Value], result: Type) -> Value {
        let inst = self.push(op, operands, &[result]);
        self.function.result(inst)
    }

    /// Arithmetic or logic.
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.emit(Op::Binary(op), &[left, right], self.ty(left))
    }

    /// A comparison of integers or pointers.
    pub fn icmp(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.emit(Op::ICmp(predicate), &[left, right], self.ty(left).with_scalar(Type::I1))
    }

    /// A comparison of floats.
    pub fn fcmp(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        self.emit(Op::FCmp(predicate), &[left, right], self.ty(left).with_scalar(Type::I1))
    }

    /// A conversion.
    pub fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        self.emit(Op::Cast(op), &[value], to)
    }

    /// One of two values.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Op::Select, &[condition, if_true, if_false], self.ty(if_true))
    }

    /// An intrinsic whose result has the type of its first operand.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Value {
        self.emit(Op::Intrinsic(intrinsic), operands, self.ty(operands[0]))
    }

    /// A phi at the top of the current block. Give it its entries with [`Builder::add_entry`].
    pub fn phi(&mut self, ty: Type) -> Value {
        self.emit(Op::Phi, &[], ty)
    }

    /// Says that `phi` is `value` on the edge from `predecessor`.
    pub fn add_entry(&mut self, phi: Value, predecessor: Block, value: Value) {
        self.entries.push((phi, predecessor, value));
    }

    /// The address of a stack variable that lasts for the whole call, wherever this is asked for.
    pub fn stack_variable(&mut self, size: u32, align: Align) -> Value {
        let current = std::mem::replace(&mut self.current, Block(0));
        let address = self.emit(Op::Alloca { size, align }, &[], Type::Ptr);
        self.current = current;
        address
    }

    /// `base + offset + Σ index × scale`, with `i64` indices.
    pub fn address(&mut self, base: Value, offset: i64, terms: &[(Value, i64)]) -> Value {
        let (operands, numbers): (Vec<_>, Vec<_>) = [(base, offset)].iter().chain(terms).copied().unzip();
        let inst = self.push(Op::Address, &operands, &[Type::Ptr]);
        self.function.set_numbers(inst, &numbers);
        self.function.result(inst)
    }

    /// A load from an address that has the type's alignment.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.emit(Op::Load(Access::plain(ty.align())), &[address], ty)
    }

    /// A store to an address that has the type's alignment.
    pub fn store(&mut self, value: Value, address: Value) {
        self.push(Op::Store(Access::plain(self.ty(value).align())), &[value, address], &[]);
    }

    /// A call with the C convention and plain arguments.
    pub fn call(&mut self, callee: Value, arguments: &[Value], results: &[Type]) -> Vec<Value> {
        self.call_with(Call::default(), &vec![Passing::Plain; arguments.len()], callee, arguments, results)
    }

    /// Any call, with one entry of `passing` for each argument.
    pub fn call_with(
        &mut self,
        call: Call,
        passing: &[Passing],
        callee: Value,
        arguments: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let site = self.function.add_call(call, passing);
        let inst = self.push(Op::Call(site), &[&[callee], arguments].concat(), results);
        self.function.results(inst).collect()
    }

    /// Ends the current block with any terminator.
    pub fn terminate(&mut self, op: Op, operands: &[Value], targets: &[Block]) -> Inst {
        let inst = self.push(op, operands, &[]);
        self.function.set_targets(inst, targets);
        inst
    }

    /// Ends the current block with a jump.
    pub fn jump(&mut self, target: Block) {
        self.terminate(Op::Jump, &[], &[target]);
    }

    /// Ends the current block with a two-way branch.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.terminate(Op::Branch, &[condition], &[if_true, if_false]);
    }

    /// Ends the current block by returning these results.
    pub fn ret(&mut self, results: &[Value]) {
        self.terminate(Op::Return, results, &[]);
    }

    /// Lays the function out. Phis and static stack variables move to the top of their blocks, terminators to the end.
    pub fn finish(self) -> Function {
        let Self { mut function, block_count, mut places, mut entries, .. } = self;
        entries.sort_by_key(|&(phi, ..)| phi);
        for entries in entries.chunk_by(|left, right| left.0 == right.0) {
            let Some(phi) = function.defining(entries[0].0) else { continue };
            let (sources, values): (Vec<_>, Vec<_>) = entries.iter().map(|&(_, source, value)| (source, value)).unzip();
            function[phi].operands = Span::append(&mut function.operands, &values);
            function.set_targets(phi, &sources);
        }
        places.sort_by_cached_key(|&(block, inst)| match function[inst].op {
            Op::Alloca { .. } if block == Block(0) && function[inst].operands.is_empty() => 0,
            Op::Phi => 0,
            op => 1 + u8::from(op.is_terminator()),
        });
        function.blocks = vec![Span::default(); block_count];
        function.rearrange(&places);
        function
    }
}
