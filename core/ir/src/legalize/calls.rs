//! Parameters, arguments and results of illegal types, passed as LLVM passes them; and `va_arg`.
//!
//! A value travels as its leaves, except that a `half` travels in an SSE register. Results that do not fit in
//! registers go through memory, whose address is a new first argument.

use super::parts::leaf_types;
use super::{Legalizer, is_legal_scalar};
use crate::{
    Access, Align, BinaryOp, Call, Constant, Convention, Definition, Function, IntPredicate, Passing, Tail, Type,
    Value, ValueData,
};

/// Each result that goes through memory has a slot of this size.
const SLOT: u32 = 16;

/// The types that a value travels as, each with how it is passed.
fn carriers(ty: Type, passing: Passing) -> Vec<(Type, Passing)> {
    let types = if ty == Type::Half { vec![Type::Float] } else { leaf_types(ty) };
    let mut carriers: Vec<_> =
        types.iter().map(|&ty| (ty, if types.len() == 1 { passing } else { Passing::Plain })).collect();
    if let Type::Int(65..=128) = ty {
        carriers[0].1 = Passing::Pair;
    }
    carriers
}

fn result_carriers(types: &[Type]) -> Vec<Type> {
    types.iter().flat_map(|&ty| carriers(ty, Passing::Plain)).map(|(ty, _)| ty).collect()
}

/// Whether results of these legal types can be returned in `rax rdx rcx`, `xmm0` to `xmm3`, and `st0 st1`.
pub(super) fn fit_in_registers(types: impl Iterator<Item = Type>) -> bool {
    let mut left = [3, 4, 2];
    for ty in types {
        left[if ty == Type::Fp80 { 2 } else { usize::from(ty.is_float() || ty.is_vector()) }] -= 1;
    }
    left.iter().all(|&left: &i64| left >= 0)
}

pub(super) fn has_illegal_signature(function: &Function) -> bool {
    let results = function.signature.results.iter().copied();
    let mut types = function.parameters().map(|parameter| function.ty(parameter)).chain(results.clone());
    !types.all(is_legal_scalar) || !fit_in_registers(results)
}

/// The parameters as they were, which are now ordinary values.
#[derive(Default)]
pub(super) struct OldParameters {
    values: Vec<Value>,
    has_result_address: bool,
}

/// Puts legal parameters in front of all values, if the signature needs it.
pub(super) fn rewrite_signature(function: &mut Function) -> OldParameters {
    if !has_illegal_signature(function) {
        return OldParameters::default();
    }
    let results = result_carriers(&function.signature.results);
    let has_result_address = !fit_in_registers(results.iter().copied());
    let old = function.parameters().zip(&function.signature.parameters);
    let new = old.flat_map(|(parameter, &passing)| carriers(function.ty(parameter), passing));
    let new: Vec<_> = has_result_address.then_some((Type::Ptr, Passing::StructReturn)).into_iter().chain(new).collect();

    let shift = new.len() as u32;
    function.parameters().for_each(|parameter| function[parameter].definition = Definition::Constant(Constant::Poison));
    let values = function.parameters().map(|parameter| Value(parameter.0 + shift)).collect();
    function.values.splice(..0, new.iter().map(|&(ty, _)| ValueData { ty, definition: Definition::Parameter }));
    function.operands.iter_mut().for_each(|operand| operand.0 += shift);
    for instruction in &mut function.instructions {
        instruction.results.start += shift;
        instruction.results.end += shift;
    }
    let signature = &mut function.signature;
    signature.parameters = new.into_iter().map(|(_, passing)| passing).collect();
    if results.len() != 1 {
        signature.result_passing = Passing::Plain;
    }
    signature.results = if has_result_address { Vec::new() } else { results };
    OldParameters { values, has_result_address }
}

impl Legalizer<'_> {
    fn send(&mut self, value: Value, passing: Passing) -> Vec<Value> {
        let (ty, leaves) = (self.ty(value), self.leaves(value));
        match (ty, &leaves[..]) {
            (Type::Half, &[bits]) => {
                let bits = self.resize(bits, 32, false);
                vec![self.bitcast(bits, Type::Float)]
            }
            (Type::Int(_), &[limb]) if passing != Passing::Plain => {
                vec![self.resize(value, self.width(limb), passing == Passing::SignExtend)]
            }
            _ => leaves,
        }
    }

    fn receive(&mut self, ty: Type, carriers: &mut dyn Iterator<Item = Value>) -> Value {
        if ty != Type::Half {
            return self.assemble(ty, carriers);
        }
        let single = self.assemble(Type::Float, carriers);
        let bits = self.bits_of(single);
        let bits = self.resize(bits, 16, false);
        self.bitcast(bits, ty)
    }

    pub(super) fn receive_parameters(&mut self, old: OldParameters) {
        let mut parameters = self.out.function().parameters();
        if old.has_result_address {
            self.result_address = parameters.next();
        }
        for value in old.values {
            let received = self.receive(self.ty(value), &mut parameters);
            self.replaced.insert(value, received);
        }
    }

    pub fn ret(&mut self, results: &[Value]) {
        let passing = self.out.function().signature.result_passing;
        let carriers: Vec<_> = results.iter().flat_map(|&result| self.send(result, passing)).collect();
        let Some(base) = self.result_address else { return self.out.ret(&carriers) };
        for (carrier, index) in carriers.into_iter().zip(0..) {
            let address = self.offset(base, SLOT * index);
            self.out.store(carrier, address);
        }
        self.out.ret(&[]);
    }

    pub fn call(
        &mut self,
        mut call: Call,
        passing: &[Passing],
        callee: Value,
        arguments: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let types = result_carriers(results);
        let memory = (!fit_in_registers(types.iter().copied()))
            .then(|| self.out.stack_variable(SLOT * types.len() as u32, Align::of(SLOT.into())));
        let (mut values, mut how): (Vec<_>, Vec<_>) =
            memory.map(|address| (address, Passing::StructReturn)).into_iter().unzip();
        let mut fixed = values.len();
        for ((&argument, &passing), position) in arguments.iter().zip(passing).zip(0..) {
            values.extend(self.send(argument, passing));
            how.extend(carriers(self.ty(argument), passing).into_iter().map(|(_, passing)| passing));
            fixed = if Some(position) < call.fixed_arguments { values.len() } else { fixed };
        }
        call.fixed_arguments = call.fixed_arguments.map(|_| fixed as u32);
        if types.len() != 1 {
            call.result_passing = Passing::Plain;
        }
        let carriers = match memory {
            None => self.out.call_with(call, &how, callee, &values, &types),
            Some(_) if call.tail == Tail::Must => {
                return self.refuse("a `musttail` call whose results do not fit in registers".into(), results);
            }
            Some(base) => {
                self.out.call_with(Call { tail: Tail::Unmarked, ..call }, &how, callee, &values, &[]);
                let mut load = |(&ty, index)| {
                    let address = self.offset(base, SLOT * index);
                    self.out.load(ty, address)
                };
                types.iter().zip(0..).map(&mut load).collect()
            }
        };
        let mut carriers = carriers.into_iter();
        results.iter().map(|&ty| self.receive(ty, &mut carriers)).collect()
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

    pub fn variadic_argument(&mut self, list: Value, ty: Type) -> Value {
        let convention = match self.out.function().signature.convention {
            Convention::C | Convention::Fast => self.c,
            explicit => explicit,
        };
        let address = match ty.bits() {
            ..=64 if convention == Convention::Win64 && !ty.is_vector() => {
                let address = self.out.load(Type::Ptr, list);
                let next = self.offset(address, 8);
                self.out.store(next, list);
                address
            }
            ..=128
                if convention != Convention::Win64
                    && !matches!(ty, Type::Vector(crate::Lane::Int(1), _) | Type::Vector(_, 1)) =>
            {
                self.next_system_v_argument(list, ty)
            }
            _ => return self.refuse(format!("`va_arg` of {ty}"), &[ty])[0],
        };
        self.load(ty, address, Access::plain(Align::of(8)))
    }

    /// The list is `{ i32 general_offset, i32 float_offset, ptr stack_area, ptr register_area }`.
    fn next_system_v_argument(&mut self, list: Value, ty: Type) -> Value {
        let size = if ty.is_vector() { 16 } else { ty.store_size().next_multiple_of(8) };
        let stack_field = self.offset(list, 8);
        let old_stack = self.out.load(Type::Ptr, stack_field);
        let (raised, mask) = (self.offset(old_stack, size - 1), self.int(Type::I64, -i64::from(size)));
        let on_stack = self.intrinsic(crate::Intrinsic::PtrMask, &[raised, mask]);
        let new_stack = self.offset(on_stack, size);
        if ty == Type::Fp80 {
            self.out.store(new_stack, stack_field);
            return on_stack;
        }
        let (field, step, end) = if ty.is_float() || ty.is_vector() { (4, 16, 176) } else { (0, size, 48) };
        let (field, registers_field) = (self.offset(list, field), self.offset(list, 16));
        let (used, registers) = (self.out.load(Type::I32, field), self.out.load(Type::Ptr, registers_field));
        let (after, index) = (self.by(BinaryOp::Add, used, step), self.resize(used, 64, false));
        let (fits, in_register) =
            (self.test(IntPredicate::Ule, after, end), self.out.address(registers, 0, &[(index, 1)]));
        for (if_fits, otherwise, field) in [(after, used, field), (old_stack, new_stack, stack_field)] {
            let value = self.select(fits, if_fits, otherwise);
            self.out.store(value, field);
        }
        self.select(fits, in_register, on_stack)
    }
}
