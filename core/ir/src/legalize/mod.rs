//! Legalization: rewrites a function into the part of the IR that the x86-64 selector knows.
//!
//! One pass does it all. An illegal operation is expanded into simpler ones, which are legalized as they are emitted,
//! so an expansion may use any type. A value of an illegal type is only a name for its *parts*, and no instruction of
//! the output uses it.

mod atomic;
mod bounds;
mod calls;
mod convention;
mod emit;
mod float;
mod formulas;
mod idioms;
mod integer;
mod lanes;
mod machine;
mod parts;
mod permutations;
mod poison;
mod products;
mod protector;
mod resize;
mod totals;
mod trace;
mod variadic;
mod vector;
mod wide;

use regcert_model::source::{Feature, Features};
use rustc_hash::FxHashMap;

pub use convention::needs_result_address;
pub use trace::{Piece, Trace};

use crate::error::Result;
use crate::{
    BinaryOp, Block, Builder, CastOp, Cfg, Constant, Convention, Error, ErrorKind, Flags, Function, Inst, Intrinsic,
    Module, Op, Span, Type, Value, limits,
};

/// Legalizes a verified function. `c` is what [`Convention::C`] means: `SysV` or `Win64`.
///
/// The result is valid IR with the same ABI, and with the same meaning once the selector has given each poison value
/// its fixed bits. Every block is reachable, and instructions have only:
///
/// - **Scalars** `i1 i8 i16 i32 i64 ptr float double`, with every opcode but `frem` and `va_arg`.
/// - **Intrinsics** on them: `memcpy memmove memset va_start va_copy stacksave stackrestore stackguard frameaddress
///   returnaddress trap smin smax umin umax abs ctlz cttz bswap fshl fshr fabs sqrt copysign`, the high multiplies,
///   and the six `with.overflow` on `i32` and `i64`.
/// - **`x86_fp80`**: plain `load` and `store`, `fadd fsub fmul fdiv fneg fabs sqrt fcmp`, `fpext` and `fptrunc`, and
///   `sitofp` and `fptosi` with `i64`.
/// - **Vectors** of exactly 128 bits with lanes of `i8 i16 i32 i64 float double`: `load`, `store`, `bitcast` among
///   them, any `shufflevector` of one type, `extractelement` and `insertelement` at a constant lane, and the arithmetic
///   that SSE2 has. A vector of `i1` exists only between a comparison and its one use: a `sext` to the operands' width,
///   or the `bitcast` to `i16` of `icmp slt <16 x i8> x, 0`.
/// - Calls of [`Builtin::Machine`](crate::Builtin::Machine), for the instructions that the IR has no word for.
/// - Phis, calls, returns, and selects with one condition, on all of those. Results always fit in registers.
///
/// Where the function's features allow, there are also `ctpop`, and the minima, maxima and comparisons of SSE4.
///
/// Values that no instruction uses may still have any type. What cannot be done in place calls libc, libm, libgcc or
/// (for atomics that are wide or misaligned) libatomic.
pub fn legalize(module: &Module, function: Function, c: Convention) -> Result<Function> {
    legalize_traced(module, function, c).map(|(function, _)| function)
}

/// [`legalize`], which also tells where each value went.
pub fn legalize_traced(module: &Module, mut function: Function, c: Convention) -> Result<(Function, Trace)> {
    function.remove_unreachable_blocks();
    poison::add_disjoint_bits(&mut function);
    let mut trace = Trace::unchanged(&function);
    let is_protected = protector::is_needed(&function);
    if !is_protected && !calls::has_illegal_signature(&function) && all_stay(&function) {
        return Ok((function, trace));
    }
    let order = Cfg::postorder(&function);
    let has_freeze = function.instructions.iter().any(|instruction| instruction.op == Op::Freeze);
    let (old_parameters, leaving) = calls::rewrite_signature(&mut function, c)?;
    trace.shift = function.values.len() as u32 - trace.first_new.0;
    trace.first_new.0 += trace.shift;
    let features = module.details(function.symbol).features;
    let totals = totals::find(&function);
    let (out, blocks) = Builder::reopen(function);
    let mut legalizer = Legalizer {
        module,
        c,
        features,
        out,
        parts: FxHashMap::default(),
        known_lanes: FxHashMap::default(),
        replaced: FxHashMap::default(),
        totals,
        loaded: FxHashMap::default(),
        split_phis: Vec::new(),
        leaving,
        passed_on: None,
        has_freeze,
        noted: 0,
        canary: None,
        error: None,
    };
    legalizer.receive_parameters(old_parameters);
    if is_protected {
        legalizer.place_canary(blocks[0])?;
    }
    let mut exits = vec![Block(0); blocks.len()];
    for &block in order.iter().rev() {
        legalizer.block(block, blocks[block.index()])?;
        exits[block.index()] = legalizer.out.current_block();
    }
    legalizer.finish(&blocks, &exits, trace)
}

struct Legalizer<'a> {
    module: &'a Module,
    c: Convention,
    features: Features,
    out: Builder,
    /// What each value of an illegal type is made of.
    parts: FxHashMap<Value, Vec<Value>>,
    /// The scalars that a vector was packed from.
    known_lanes: FxHashMap<Value, Vec<Value>>,
    /// The registers that have been loaded since the last effect, each with its address.
    loaded: FxHashMap<Value, Value>,
    /// The new value for each result of an instruction that was expanded.
    replaced: FxHashMap<Value, Value>,
    /// The vectors of which only the sum of the lanes counts, each with the register that has that sum once it is made.
    totals: FxHashMap<Value, Option<Value>>,
    /// Each phi of an illegal type, with the phis of its leaves.
    split_phis: Vec<(Inst, Vec<Value>)>,
    leaving: calls::Leaving,
    /// The carriers that a `musttail` call has left for the next `ret`.
    passed_on: Option<Vec<Value>>,
    has_freeze: bool,
    /// How many parts, lanes and entries of phis are held beside the function. They count toward its size.
    noted: usize,
    canary: Option<protector::Canary>,
    /// The first refusal. Expansion goes on with poison until the instruction ends.
    error: Option<Error>,
}

/// Whether a scalar lives in one register as it is.
#[inline]
fn is_legal_scalar(ty: Type) -> bool {
    matches!(ty, Type::Int(1 | 8 | 16 | 32 | 64) | Type::Ptr | Type::Float | Type::Double | Type::Fp80)
}

/// Whether the selector knows this operation on scalars of these types.
#[inline]
fn is_legal(op: Op, mut types: impl Iterator<Item = Type> + Clone) -> bool {
    use Intrinsic::*;
    if !types.clone().all(is_legal_scalar) {
        return false;
    }
    let has = |ty| types.clone().any(|other| other == ty);
    match op {
        Op::Binary(BinaryOp::FRem) | Op::VaArg => false,
        Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access) => {
            // The type that is accessed follows the address, but in a store.
            let accessed = || types.clone().nth(usize::from(!matches!(op, Op::Store(_))));
            access.ordering.is_none() || accessed().is_some_and(|ty| atomic::is_lock_free(ty, access))
        }
        Op::Cast(CastOp::FpToUi | CastOp::UiToFp) | Op::Intrinsic(CopySign) => !has(Type::Fp80),
        Op::Cast(CastOp::FpToSi | CastOp::SiToFp) => {
            types.clone().all(|ty| ty != Type::Fp80) || types.any(|ty| ty == Type::I64)
        }
        Op::Intrinsic(SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow) => {
            types.any(|ty| ty.bits() >= 32)
        }
        Op::Intrinsic(intrinsic) => {
            intrinsic.has_effect()
                || matches!(
                    intrinsic,
                    StackSave | StackGuard | FrameAddress | ReturnAddress | SMulHigh | UMulHigh | FAbs | Sqrt
                )
                || matches!(intrinsic, SMin | SMax | UMin | UMax | Abs | Ctlz | Cttz | Bswap | Fshl | Fshr)
        }
        _ => true,
    }
}

fn all_stay(function: &Function) -> bool {
    // Where all values are plain scalars, the commonest operations need no further look.
    let is_plain = function.values.iter().all(|value| is_legal_scalar(value.ty) && !matches!(value.ty, Type::Fp80));
    let is_common = |op| match op {
        Op::Binary(operation) => operation != BinaryOp::FRem,
        Op::Load(access) | Op::Store(access) => access.ordering.is_none(),
        Op::Address | Op::ICmp(_) | Op::Cast(_) | Op::Phi | Op::Jump | Op::Branch => true,
        _ => false,
    };
    function.places().all(|(_, inst)| is_plain && is_common(function[inst].op) || stays(function, inst))
}

/// Whether an instruction is legal as it stands.
#[inline]
fn stays(function: &Function, inst: Inst) -> bool {
    let results = function.results(inst).map(|value| function.ty(value));
    let types = function.operands(inst).iter().map(|&value| function.ty(value)).chain(results.clone());
    is_legal(function[inst].op, types)
        && match function[inst].op {
            Op::Call(_) if function[inst].flags.contains(Flags::SQUARE_ROOT) => false,
            Op::Call(site) => calls::are_returned_as_they_are(results, function[site].convention),
            _ => true,
        }
}

impl Legalizer<'_> {
    fn block(&mut self, block: Block, instructions: Span) -> Result<()> {
        self.out.switch_to(block);
        for inst in instructions.range().map(Inst::new) {
            let function = self.out.function();
            let (op, is_static) = (function[inst].op, block == Block(0) && function.operands(inst).is_empty());
            self.out.line = function[inst].line;
            if let (Op::Alloca { .. }, true) = (op, is_static) {
                self.keep_stack_variable(inst);
                continue;
            }
            self.check_canary_before(inst);
            if self.out.function()[inst].has_effect() {
                self.forget_loads();
            }
            let is_rewritten = self.passed_on.is_some() || !matches!(self.leaving, calls::Leaving::AsWritten);
            if stays(self.out.function(), inst) && !(op == Op::Return && is_rewritten) {
                self.out.keep(inst);
            } else {
                self.expand(inst);
                self.outcome()?;
            }
        }
        Ok(())
    }

    fn forget_loads(&mut self) {
        if !self.loaded.is_empty() {
            self.loaded = FxHashMap::default();
        }
    }

    /// Whether the function is still within its limit. An expansion that grows with a list asks at each item.
    fn has_room(&mut self) -> bool {
        let function = self.out.function();
        if function.values.len().max(function.operands.len()).max(self.noted) > limits::FUNCTION_SIZE {
            let what = "the number of values or operands in the legalized function";
            self.fail(ErrorKind::Limit { what, limit: limits::FUNCTION_SIZE as u64 }, &[]);
        }
        self.error.is_none()
    }

    fn outcome(&mut self) -> Result<()> {
        self.has_room();
        self.error.take().map_or(Ok(()), Err)
    }

    /// A static stack variable stays in the entry block, even if that has been split.
    fn keep_stack_variable(&mut self, inst: Inst) {
        if !self.replaced.contains_key(&self.out.function().result(inst)) {
            let current = self.out.current_block();
            self.out.switch_to(Block(0));
            self.out.keep(inst);
            self.out.switch_to(current);
        }
    }

    fn current(&self, old: Value) -> Value {
        self.replaced.get(&old).copied().unwrap_or(old)
    }

    /// An operand of the source.
    fn given(&mut self, old: Value) -> Value {
        self.settled(self.current(old))
    }

    fn expand(&mut self, inst: Inst) {
        if !self.totals.is_empty() && self.expand_total(inst) {
            return;
        }
        if let Some(new) = self.idiom(inst) {
            self.replaced.insert(self.out.function().result(inst), new);
            return;
        }
        let mut operands = self.out.function().operands(inst).to_vec();
        if self.out.function()[inst].op != Op::Phi {
            for operand in &mut operands {
                *operand = if self.has_room() { self.given(*operand) } else { return };
            }
        }
        let function = self.out.function();
        let olds = function.results(inst);
        let types: Vec<_> = olds.clone().map(|value| function.ty(value)).collect();
        let news = match function[inst].op {
            Op::Phi => {
                let phis: Vec<_> = parts::leaf_types(types[0]).into_iter().map(|ty| self.out.phi(ty)).collect();
                let whole = self.assemble(types[0], &mut phis.iter().copied());
                self.split_phis.push((inst, phis));
                vec![whole]
            }
            Op::Shuffle => {
                let mask = function.numbers(inst).to_vec();
                vec![self.source_shuffle(operands[0], operands[1], &mask)]
            }
            // Its operands each fill one register as they are.
            Op::Call(site) if self.module.builtin_of(function, inst).is_some() => {
                let (call, passing) = (function[site], function.passing(site).to_vec());
                self.out.call_with(call, &passing, operands[0], &operands[1..], &types)
            }
            Op::Call(site) if function[inst].flags.contains(Flags::SQUARE_ROOT) => {
                vec![self.square_root(function[site], operands[0], operands[1])]
            }
            Op::Call(site) => self.call_site(inst, site, &operands, &types),
            Op::Return => return self.ret(&operands),
            Op::Switch => return self.switch(inst, &operands),
            op => self.lower(op, &operands, &types),
        };
        self.replaced.extend(olds.zip(news));
    }

    /// Emits an operation that has no list, legally.
    fn lower(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Vec<Value> {
        let types = operands.iter().map(|&operand| self.ty(operand)).chain(results.iter().copied());
        let counts_ones = || {
            op == Op::Intrinsic(Intrinsic::Ctpop)
                && matches!(results, [Type::Int(8 | 16 | 32 | 64)])
                && self.features.contains(Feature::Popcnt)
        };
        if is_legal(op, types.clone()) || counts_ones() {
            return self.legal(op, operands, results);
        }
        let (has_vector, has_float) = (types.clone().any(Type::is_vector), types.clone().any(Type::is_float));
        match (op, operands) {
            (Op::Freeze, _) => operands.to_vec(),
            (Op::VaArg, &[list]) => vec![self.variadic_argument(list, results[0])],
            (Op::Select, &[condition, if_true, if_false]) if self.ty(condition) == Type::I1 => {
                let pairs = self.leaves(if_true).into_iter().zip(self.leaves(if_false));
                let leaves: Vec<_> =
                    pairs.map(|(a, b)| if a == b { a } else { self.out.select(condition, a, b) }).collect();
                vec![self.assemble(results[0], &mut leaves.into_iter())]
            }
            (Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access), _)
                if access.ordering.is_some() =>
            {
                self.atomic(op, access, operands, results)
            }
            (Op::Load(access), &[address]) => vec![self.load(results[0], address, access)],
            (Op::Store(access), &[value, address]) => {
                self.store(value, address, access);
                Vec::new()
            }
            (Op::Cast(CastOp::Bitcast), &[value]) => vec![self.reinterpret(value, results[0])],
            _ if has_vector => self.vector(op, operands, results),
            _ if has_float => self.float(op, operands, results),
            _ => self.integer(op, operands, results),
        }
    }

    /// Emits an operation as it is.
    fn legal(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Vec<Value> {
        let inst = self.out.push(op, operands, results);
        self.out.function().results(inst).collect()
    }

    fn refuse(&mut self, construct: String, results: &[Type]) -> Vec<Value> {
        self.fail(ErrorKind::Unsupported(construct), results)
    }

    fn fail(&mut self, cause: ErrorKind, results: &[Type]) -> Vec<Value> {
        self.error.get_or_insert(cause.at(self.out.line));
        results.iter().map(|&ty| self.poison(ty)).collect()
    }

    fn refuse_operation(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Vec<Value> {
        self.refuse(format!("`{}` on {}", op.name(), self.ty(operands[0])), results)
    }

    fn poison(&mut self, ty: Type) -> Value {
        self.out.function_mut().add_constant(ty, Constant::Poison)
    }

    /// `exits` gives the block that each of the old `blocks` now ends in.
    fn finish(mut self, blocks: &[Span], exits: &[Block], trace: Trace) -> Result<(Function, Trace)> {
        for (phi, leaves) in std::mem::take(&mut self.split_phis) {
            let function = self.out.function();
            let entries: Vec<_> =
                function.targets(phi).iter().copied().zip(function.operands(phi).iter().copied()).collect();
            let (mut by_source, is_total) = (FxHashMap::default(), self.totals.contains_key(&function.result(phi)));
            for (source, value) in entries {
                let exit = exits[source.index()];
                self.out.switch_to(exit);
                let values = by_source.entry(source).or_insert_with(|| match is_total {
                    true => vec![self.total_of(value)],
                    false => self.leaves(self.current(value)),
                });
                leaves.iter().zip(values).for_each(|(&leaf, value)| self.out.add_entry(leaf, exit, *value));
                self.noted += leaves.len();
                self.outcome()?;
            }
        }
        self.finish_signature();
        let function = self.out.function_mut();
        for inst in blocks.iter().flat_map(|block| block.range().map(Inst::new)) {
            if function[inst].op == Op::Phi {
                let list = function[inst].list.range();
                function.targets[list].iter_mut().for_each(|source| *source = exits[source.index()]);
            }
        }
        let mut function = self.out.finish();
        function.replace_uses(&self.replaced.iter().map(|(&old, &new)| (old, new)).collect::<Vec<_>>());
        let Self { replaced, parts, known_lanes, totals, .. } = self;
        Ok((function, Trace { replaced, parts, known_lanes, totals, is_changed: true, ..trace }))
    }
}
