//! Calls: to functions, to intrinsics, and to inline assembly that holds no instruction.

use super::attributes::FunctionAttributes;
use super::body::{Body, Local};
use super::cursor::{Name, unescape};
use super::types::Ty;
use crate::error::Result;
use crate::{Call, Constant, Flags, Inst, Intrinsic, Op, Ordering, Passing, Symbol, Tail, Type, Value};

/// What becomes of a call to `llvm.*`.
#[derive(Clone, Copy)]
enum Treatment {
    Keep(Intrinsic),
    /// It is only a hint.
    Drop,
    /// Its result is its first argument.
    Identity,
    /// `is.constant`, which may always answer no.
    False,
    /// `objectsize`, which may always answer that it does not know.
    UnknownSize,
}

fn treatment(name: &str) -> Option<Treatment> {
    let is_type = |suffix: &[u8]| matches!(suffix, [b'.', b'i' | b'f' | b'p' | b'v', b'0'..=b'9']);
    let stem = &name[..name.as_bytes().windows(3).position(is_type).unwrap_or(name.len())];
    Some(match stem {
        "lifetime.start"
        | "lifetime.end"
        | "dbg.declare"
        | "dbg.value"
        | "dbg.label"
        | "dbg.assign"
        | "dbg.addr"
        | "assume"
        | "experimental.noalias.scope.decl"
        | "va_end"
        | "prefetch"
        | "donothing"
        | "sideeffect"
        | "invariant.start"
        | "invariant.end"
        | "var.annotation"
        | "fake.use"
        | "x86.sse2.pause"
        | "clear_cache" => Treatment::Drop,
        "expect"
        | "expect.with.probability"
        | "threadlocal.address"
        | "launder.invariant.group"
        | "annotation"
        | "strip.invariant.group"
        | "ptr.annotation"
        | "arithmetic.fence"
        | "ssa.copy" => Treatment::Identity,
        "is.constant" => Treatment::False,
        "objectsize" => Treatment::UnknownSize,
        "memcpy.inline" => Treatment::Keep(Intrinsic::Memcpy),
        "memset.inline" => Treatment::Keep(Intrinsic::Memset),
        "llround" => Treatment::Keep(Intrinsic::LRound),
        "llrint" => Treatment::Keep(Intrinsic::LRint),
        "minimumnum" => Treatment::Keep(Intrinsic::MinNum),
        "maximumnum" => Treatment::Keep(Intrinsic::MaxNum),
        "ubsantrap" => Treatment::Keep(Intrinsic::Trap),
        "smul.high" | "umul.high" => return None,
        _ => Treatment::Keep(Intrinsic::from_name(stem)?),
    })
}

impl Body<'_, '_> {
    pub fn call(&mut self, tail: Tail) -> Result<Local> {
        self.text.flags()?;
        let prefix = self.text.prefix()?;
        let (result, fixed_arguments) = match self.text.ty()? {
            Ty::Function => self.text.function_type,
            ty => (ty, None),
        };
        let callee = if self.text.peek() == b'@' {
            match self.text.name(b'@')? {
                Name::Text(name) if name.starts_with("llvm.") => return self.intrinsic(name, result),
                name => self.function.add_constant(Type::Ptr, Constant::Symbol(self.text.resolve(name)?, 0)),
            }
        } else if self.text.eat_word("asm") {
            return self.assembly(result);
        } else {
            self.value(Type::Ptr)?
        };
        self.operands.push(callee);
        self.arguments()?;
        let mut attributes = self.call_attributes(false)?;
        let (convention, result_passing) = (prefix.convention, prefix.passing);
        let mut call = Call { convention, result_passing, fixed_arguments, tail, ..Call::default() };
        if let Some(Constant::Symbol(symbol, 0)) = self.function.constant(callee) {
            attributes.join(FunctionAttributes { kept: self.text.module.global(symbol).attributes, ..attributes });
            self.inherit_passing(symbol, &mut call, result);
        }
        let crate::Attributes { no_return, cold, returns_twice, .. } = attributes.kept;
        call.attributes = crate::Attributes { no_return, cold, returns_twice, ..call.attributes };
        let site = self.function.add_call(call, &self.passing);
        let inst = self.push_call(Op::Call(site), result)?;
        if self.avx {
            let values = self.operands.iter().copied().chain(self.function.results(inst));
            self.refuse_avx(values.map(|value| self.function.ty(value)))?;
        }
        Ok(self.local_of(result, self.function[inst].results))
    }

    fn push_call(&mut self, op: Op, result: Ty) -> Result<Inst> {
        Ok(match result {
            Ty::Value(ty) => self.push_gathered(op, Flags::NONE, &[ty]),
            _ => self.push_gathered(op, Flags::NONE, &self.text.leaf_types(result)?),
        })
    }

    /// As in LLVM, what a declaration says about passing holds at a call that says nothing.
    fn inherit_passing(&mut self, callee: Symbol, call: &mut Call, result: Ty) {
        let Some((declared_result, declared)) = self.text.context.declared_passing.get(&callee) else { return };
        let inherit = |passing: &mut Passing, declared: Passing, ty: Type| {
            if *passing == Passing::Plain && crate::verify::suits(declared, ty) {
                *passing = declared;
            }
        };
        if let Ty::Value(ty) = result {
            inherit(&mut call.result_passing, *declared_result, ty);
        }
        for ((passing, &declared), &argument) in self.passing.iter_mut().zip(declared).zip(&self.operands[1..]) {
            inherit(passing, declared, self.function.ty(argument));
        }
    }

    /// Reads the arguments into `operands` and `passing`.
    fn arguments(&mut self) -> Result<()> {
        let first = self.operands.len();
        self.passing.clear();
        self.text.expect(b'(')?;
        let mut more = !self.text.eat(b')');
        while more {
            if self.text.eat_word("...") {
                return Err(self.text.unsupported("a `musttail` call that forwards `...`"));
            }
            let ty = self.text.ty()?;
            let passing = self.text.parameter_attributes(ty)?;
            self.push_operand(ty)?;
            self.passing.resize(self.operands.len() - first, passing);
            more = self.text.more(b')')?;
        }
        Ok(())
    }

    /// Reads what follows the arguments. Operand bundles are refused, except on a hint.
    fn call_attributes(&mut self, is_hint: bool) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        while self.text.on_same_line() {
            match self.text.peek() {
                b'[' if is_hint => self.text.skip()?,
                b'[' => return Err(self.text.unsupported("an operand bundle")),
                b'a'..=b'z' if matches!(self.text.peek_word(), "ret" | "br" | "call" | "store" | "unreachable") => {
                    break;
                }
                b'#' | b'"' | b'a'..=b'z' => self.text.function_attribute_or_group(&mut attributes)?,
                _ => break,
            }
        }
        Ok(attributes)
    }

    fn intrinsic(&mut self, name: &str, result: Ty) -> Result<Local> {
        let treatment = treatment(&name["llvm.".len()..]);
        let treatment = treatment.ok_or_else(|| self.text.unsupported(format!("the intrinsic `{name}`")))?;
        let is_hint = matches!(treatment, Treatment::Drop);
        if is_hint && self.text.peek() == b'(' {
            self.text.skip()?;
        } else {
            self.arguments()?;
        }
        self.call_attributes(is_hint)?;
        match (treatment, result, &self.operands[..]) {
            (Treatment::Drop, ..) => self.poison_of(result),
            (Treatment::Keep(intrinsic), ..) => {
                if intrinsic == Intrinsic::Trap {
                    self.operands.clear();
                }
                let inst = self.push_call(Op::Intrinsic(intrinsic), result)?;
                Ok(self.local_of(result, self.function[inst].results))
            }
            (Treatment::Identity, Ty::Value(ty), &[first, ..]) if self.function.ty(first) == ty => {
                Ok(Local::Value(first))
            }
            (Treatment::False, Ty::Value(Type::I1), _) => Ok(Local::Value(self.function.add_bits(Type::I1, &[0]))),
            (Treatment::UnknownSize, Ty::Value(ty @ Type::Int(..=64)), &[_, minimum, ..]) => {
                let size = if self.function.bits(minimum) == Some(1) { 0 } else { u64::MAX };
                Ok(Local::Value(self.function.add_bits(ty, &[size])))
            }
            _ => Err(self.text.invalid(format!("`{name}` has the wrong types"))),
        }
    }

    /// Assembly with no instructions hands each tied input to its output, and is otherwise a barrier to optimizers.
    fn assembly(&mut self, result: Ty) -> Result<Local> {
        while matches!(self.text.peek_word(), "sideeffect" | "alignstack" | "inteldialect" | "unwind") {
            self.text.word();
        }
        let template = self.text.raw_string()?;
        if !unescape(template).iter().all(u8::is_ascii_whitespace) {
            return Err(self.text.unsupported(format!("inline assembly (`{template:.40}`)")));
        }
        self.text.expect(b',')?;
        let constraints = self.text.raw_string()?;
        self.arguments()?;
        self.call_attributes(false)?;
        self.push(Op::Fence { ordering: Ordering::SeqCst, single_thread: true }, Flags::NONE, &[], &[]);
        let types = self.text.leaf_types(result)?;
        let outputs = self.tied_outputs(constraints, &types);
        let outputs =
            outputs.ok_or_else(|| self.text.unsupported(format!("inline assembly constrained by `{constraints}`")))?;
        Ok(match result {
            Ty::Void => Local::None,
            Ty::Value(_) => Local::Value(outputs[0]),
            _ => self.aggregate_of(&outputs),
        })
    }

    /// The value of each output. There is no answer if one would be read from a named register or cannot be followed.
    fn tied_outputs(&mut self, constraints: &str, types: &[Type]) -> Option<Vec<Value>> {
        let mut outputs: Vec<_> = types.iter().map(|_| None).collect();
        // For each output constraint: its result, or else the address that it writes through.
        let mut places: Vec<(Result<usize, Value>, &str)> = Vec::new();
        let (mut arguments, mut results) = (self.operands.clone().into_iter(), 0..types.len());
        for constraint in
            constraints.split(',').filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'))
        {
            if constraint.starts_with('=') {
                let place = if constraint.contains('*') { Err(arguments.next()?) } else { Ok(results.next()?) };
                places.push((place, constraint));
                continue;
            }
            let input = arguments.next()?;
            let Ok(tied) = constraint.split('|').next()?.parse::<usize>() else { continue };
            match places.get(tied)?.0 {
                Ok(result) if types[result] == self.function.ty(input) => outputs[result] = Some(input),
                Ok(_) => return None,
                Err(address) => drop(self.push(
                    Op::Store(crate::Access::plain(crate::Align::BYTE)),
                    Flags::NONE,
                    &[input, address],
                    &[],
                )),
            }
        }
        if places
            .iter()
            .any(|&(place, constraint)| constraint.contains('{') && place.is_ok_and(|result| outputs[result].is_none()))
        {
            return None;
        }
        let output = |(output, &ty): (Option<Value>, &Type)| {
            output.unwrap_or_else(|| self.function.add_constant(ty, Constant::Undef))
        };
        Some(outputs.into_iter().zip(types).map(output).collect())
    }
}
