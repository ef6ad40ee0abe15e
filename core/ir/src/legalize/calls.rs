//! Parameters, arguments and results: from values to their [carriers](super::convention), and back.
//!
//! Results that do not fit in registers go through memory, whose address is a new first argument.

use super::convention::{Arguments, ResultBlock, Shape, carriers, result_carriers, shape};
use super::{Legalizer, is_legal_scalar};
use crate::error::Result;
use crate::{
    Access, Align, Call, CallSite, CastOp, Constant, Convention, Definition, ErrorKind, Function, Inst, Lane, Op,
    Passing, Tail, Type, Value, ValueData,
};

/// The most carriers in one signature. The selector has as many stack slots.
const MOST_CARRIERS: usize = 1 << 16;

/// `SysV` or `Win64`, where `c` is what the C convention means.
pub(super) fn resolved(convention: Convention, c: Convention) -> Convention {
    if let Convention::C | Convention::Fast = convention { c } else { convention }
}

/// Whether results of these legal types are their own carriers.
pub(super) fn are_returned_as_they_are(types: impl Iterator<Item = Type> + Clone, convention: Convention) -> bool {
    types.clone().nth(2).is_none() || result_carriers(types.clone(), convention).is_some_and(|all| types.eq(all))
}

pub(super) fn has_illegal_signature(function: &Function) -> bool {
    let results = function.signature.results.iter().copied();
    let mut types = function.parameters().map(|parameter| function.ty(parameter)).chain(results.clone());
    !types.all(is_legal_scalar) || !are_returned_as_they_are(results, function.signature.convention)
}

/// Refuses the vectors whose lanes LLVM pads with further registers.
fn check_lanes(types: &[Type]) -> Result<(), ErrorKind> {
    match types.iter().find(|ty| matches!(ty, Type::Vector(Lane::Int(bits @ 129..), _) if !bits.is_power_of_two())) {
        Some(ty) => Err(ErrorKind::Unsupported(format!("an argument or a result of type {ty}"))),
        None => Ok(()),
    }
}

/// Adds an argument to `arguments`, unless it cannot be passed. Returns whether an idle carrier stands before its own.
fn admit(arguments: &mut Arguments, ty: Type, passing: Passing, convention: Convention) -> Result<bool, ErrorKind> {
    // Microsoft's rule passes it by reference, and LLVM 19 in an SSE register of its own choosing.
    if convention == Convention::Win64 && ty.lane() == Lane::Fp128 {
        return Err(ErrorKind::Unsupported(format!("a `win64cc` argument of type {ty}")));
    }
    check_lanes(&[ty])?;
    let is_padded = arguments.push(ty, passing);
    if arguments.all.len() > MOST_CARRIERS {
        let what = "the number of registers and stack words in a signature";
        return Err(ErrorKind::Limit { what, limit: MOST_CARRIERS as u64 });
    }
    Ok(is_padded)
}

/// How the function being legalized is left.
#[derive(Default)]
pub(super) enum Leaving {
    /// Its signature is unchanged.
    #[default]
    AsWritten,
    InCarriers,
    /// Its results go to the address in its new first parameter.
    InMemory,
}

/// The parameters as they were, which are now ordinary values, each with whether an idle carrier precedes its own.
pub(super) type OldParameters = Vec<(Value, bool)>;

/// Puts legal parameters in front of all values, if the signature needs it.
pub(super) fn rewrite_signature(function: &mut Function, c: Convention) -> Result<(OldParameters, Leaving)> {
    if !has_illegal_signature(function) {
        return Ok(Default::default());
    }
    check_lanes(&function.signature.results).map_err(|kind| kind.at(function.line))?;
    let convention = function.signature.convention;
    let results = result_carriers(function.signature.results.iter().copied(), convention);
    let mut arguments = Arguments::new(resolved(convention, c));
    if results.is_none() {
        arguments.push(Type::Ptr, Passing::StructReturn);
    }
    let mut old = OldParameters::new();
    for (parameter, &passing) in function.parameters().zip(&function.signature.parameters) {
        let is_padded = admit(&mut arguments, function.ty(parameter), passing, convention);
        old.push((parameter, is_padded.map_err(|kind| kind.at(function.line))?));
    }

    let shift = arguments.all.len() as u32;
    for (parameter, _) in &mut old {
        function[*parameter].definition = Definition::Constant(Constant::Poison);
        parameter.0 += shift;
    }
    let new = arguments.all.iter().map(|&(ty, _)| ValueData { ty, definition: Definition::Parameter });
    function.values.splice(..0, new);
    function.operands.iter_mut().for_each(|operand| operand.0 += shift);
    for instruction in &mut function.instructions {
        instruction.results.start += shift;
        instruction.results.end += shift;
    }
    let leaving = if results.is_some() { Leaving::InCarriers } else { Leaving::InMemory };
    let signature = &mut function.signature;
    signature.parameters = arguments.all.into_iter().map(|(_, passing)| passing).collect();
    signature.results = results.unwrap_or_default();
    Ok((old, leaving))
}

/// The attribute of a result, which stays only on a lone carrier.
fn lone(passing: Passing, carriers: &[Type]) -> Passing {
    if carriers.len() == 1 { passing } else { Passing::Plain }
}

impl Legalizer<'_> {
    /// The carriers of a value.
    fn send(&mut self, value: Value, passing: Passing) -> Vec<Value> {
        let ty = self.ty(value);
        match ty {
            Type::Half => {
                let bits = self.bits_of(value);
                let bits = self.resize(bits, 32, false);
                vec![self.bitcast(bits, Type::Float)]
            }
            Type::Int(_) if passing != Passing::Plain => {
                let filled = carriers(ty).iter().map(|limb| limb.bits()).sum();
                let extended = self.resize(value, filled, passing == Passing::SignExtend);
                self.parts(extended)
            }
            Type::Vector(lane, _) => match shape(ty) {
                Shape::Packed(register, _) if lane == Lane::Half => {
                    let bits: Vec<_> = self.lanes(value).into_iter().map(|half| self.bits_of(half)).collect();
                    self.pack(&bits, register)
                }
                Shape::Packed(..) => self.parts(value),
                Shape::Spread(register) => {
                    let spread = self.resize(value, register.scalar().bits(), lane == Lane::Int(1));
                    self.parts(spread)
                }
                Shape::Scalars => {
                    let lanes = self.lanes(value).into_iter();
                    let send = |scalar| match lane {
                        Lane::Ptr => vec![self.cast(CastOp::PtrToInt, scalar, Type::I64)],
                        _ => self.send(scalar, Passing::Plain),
                    };
                    lanes.flat_map(send).collect()
                }
            },
            _ => self.leaves(value),
        }
    }

    /// Takes the carriers of a `ty`, and makes its value.
    fn receive(&mut self, ty: Type, carriers: &mut dyn Iterator<Item = Value>) -> Value {
        match ty {
            Type::Half => {
                let single = self.assemble(Type::Float, carriers);
                let bits = self.bits_of(single);
                let bits = self.resize(bits, 16, false);
                self.bitcast(bits, ty)
            }
            Type::Vector(lane, lanes) => match shape(ty) {
                Shape::Packed(_, count) if lane == Lane::Half => {
                    let registers: Vec<_> = carriers.take(count).collect();
                    let half = |index: usize| {
                        let bits = self.register_lane(registers[index / 8], index % 8);
                        self.bitcast(bits, Type::Half)
                    };
                    let halves = (0..lanes.into()).map(half).collect();
                    self.vector_of(ty, halves)
                }
                Shape::Packed(..) => self.assemble(ty, carriers),
                Shape::Spread(register) => {
                    let spread = self.assemble(register, carriers);
                    self.cast(CastOp::Trunc, spread, ty)
                }
                Shape::Scalars => {
                    let scalar = |_| {
                        let scalar = self.receive(if lane == Lane::Ptr { Type::I64 } else { lane.ty() }, carriers);
                        self.cast(CastOp::IntToPtr, scalar, lane.ty())
                    };
                    let scalars = (0..lanes).map(scalar).collect();
                    self.vector_of(ty, scalars)
                }
            },
            _ => self.assemble(ty, carriers),
        }
    }

    pub(super) fn receive_parameters(&mut self, old: OldParameters) {
        let mut parameters = self.out.function().parameters().skip(matches!(self.leaving, Leaving::InMemory).into());
        for (value, is_padded) in old {
            if is_padded {
                parameters.next();
            }
            let received = self.receive(self.ty(value), &mut parameters);
            self.replaced.insert(value, received);
        }
    }

    /// Settles the function's own result attribute, which its returns have obeyed.
    pub(super) fn finish_signature(&mut self) {
        let signature = &mut self.out.function_mut().signature;
        signature.result_passing = lone(signature.result_passing, &signature.results);
    }

    pub fn ret(&mut self, results: &[Value]) {
        if let Some(carriers) = self.passed_on.take() {
            return self.out.ret(&carriers);
        }
        if let Leaving::InMemory = self.leaving {
            let block = ResultBlock::new(results.iter().map(|&result| self.ty(result)));
            for (&result, offset) in results.iter().zip(block.offsets) {
                if self.has_room() {
                    let address = self.offset(self.out.parameter(0), offset);
                    self.store(result, address, Access::plain(Align::BYTE));
                }
            }
            return self.out.ret(&[]);
        }
        let signature = &self.out.function().signature;
        let (passing, types) = (signature.result_passing, signature.results.clone());
        let sent: Vec<_> = results.iter().flat_map(|&result| self.send(result, passing)).collect();
        let sent: Vec<_> = sent.into_iter().zip(types).map(|(value, ty)| self.cast(CastOp::FpExt, value, ty)).collect();
        self.out.ret(&sent);
    }

    /// Expands the call `inst`. The carriers of a `musttail` call go untouched to the `ret` that follows it.
    pub fn call_site(&mut self, inst: Inst, site: CallSite, operands: &[Value], results: &[Type]) -> Vec<Value> {
        if let Err(kind) = check_lanes(results) {
            return self.fail(kind, results);
        }
        let function = self.out.function();
        let (call, passing, next) = (function[site], function.passing(site).to_vec(), Inst(inst.0 + 1));
        if call.tail != Tail::Must {
            return self.call(call, &passing, operands[0], &operands[1..], results);
        }
        let is_returned =
            function[next].op == Op::Return && function.results(inst).eq(function.operands(next).to_vec());
        let carriers = result_carriers(results.iter().copied(), call.convention);
        let address = matches!(self.leaving, Leaving::InMemory).then(|| self.out.parameter(0));
        let carriers = match (carriers, address) {
            (Some(carriers), None) if is_returned && carriers == function.signature.results => carriers,
            (None, Some(_)) if is_returned => Vec::new(),
            _ => return self.refuse("this form of `musttail` call".into(), results),
        };
        self.passed_on = Some(self.call_with_carriers(call, &passing, operands[0], &operands[1..], address, &carriers));
        results.iter().map(|&ty| self.poison(ty)).collect()
    }

    fn call(
        &mut self,
        call: Call,
        passing: &[Passing],
        callee: Value,
        values: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        self.forget_loads();
        if let Some(types) = result_carriers(results.iter().copied(), call.convention) {
            let returned = self.call_with_carriers(call, passing, callee, values, None, &types);
            let narrowed = returned.into_iter().zip(results.iter().flat_map(|&ty| carriers(ty)));
            let narrowed: Vec<_> = narrowed.map(|(value, ty)| self.cast(CastOp::FpTrunc, value, ty)).collect();
            let mut narrowed = narrowed.into_iter();
            return results.iter().map(|&ty| self.receive(ty, &mut narrowed)).collect();
        }
        let block = ResultBlock::new(results.iter().copied());
        let base = self.out.stack_variable(block.size, block.align);
        self.call_with_carriers(Call { tail: Tail::Unmarked, ..call }, passing, callee, values, Some(base), &[]);
        let load = |(&ty, offset): (&Type, u32)| {
            if !self.has_room() {
                return self.poison(ty);
            }
            let address = self.offset(base, offset);
            self.load(ty, address, Access::plain(block.align.at_offset(offset.into())))
        };
        results.iter().zip(block.offsets.iter().copied()).map(load).collect()
    }

    /// Emits a call whose `results` are carriers already.
    fn call_with_carriers(
        &mut self,
        mut call: Call,
        passing: &[Passing],
        callee: Value,
        values: &[Value],
        result_address: Option<Value>,
        results: &[Type],
    ) -> Vec<Value> {
        let mut arguments = Arguments::new(resolved(call.convention, self.c));
        let mut sent = Vec::from_iter(result_address);
        if result_address.is_some() {
            arguments.push(Type::Ptr, Passing::StructReturn);
        }
        let mut fixed = sent.len();
        for ((&value, &passing), position) in values.iter().zip(passing).zip(0..) {
            match admit(&mut arguments, self.ty(value), passing, call.convention) {
                Ok(is_padded) => sent.extend(is_padded.then(|| self.int(Type::I64, 0))),
                Err(kind) => return self.fail(kind, results),
            }
            sent.extend(self.send(value, passing));
            fixed = if Some(position) < call.fixed_arguments { sent.len() } else { fixed };
        }
        call.fixed_arguments = call.fixed_arguments.map(|_| fixed as u32);
        call.result_passing = lone(call.result_passing, results);
        let passing: Vec<_> = arguments.all.into_iter().map(|(_, passing)| passing).collect();
        self.out.call_with(call, &passing, callee, &sent, results)
    }

    /// Calls a library routine.
    pub fn call_routine(&mut self, name: &str, arguments: &[Value], results: &[Type]) -> Vec<Value> {
        let Some(symbol) = self.module.routine(name) else {
            return self.refuse(format!("a call to `{name}`"), results);
        };
        let callee = self.out.symbol(symbol);
        // On ELF, the routines for scalars of over 64 bits exist only with the System V convention.
        let mut types = arguments.iter().map(|&argument| self.ty(argument)).chain(results.iter().copied());
        let convention = if types.any(|ty| ty.bits() > 64) { Convention::SysV } else { Convention::C };
        self.call(
            Call { convention, ..Call::default() },
            &vec![Passing::Plain; arguments.len()],
            callee,
            arguments,
            results,
        )
    }

    /// Calls a library routine that has one result.
    pub fn routine(&mut self, name: &str, arguments: &[Value], result: Type) -> Value {
        self.call_routine(name, arguments, &[result])[0]
    }
}
