//! Calls of functions, and how their arguments are passed.

use regcert_model::source::{self, Mode, Operand, Parameter};

use super::body::Body;
use super::layout::{Layouts, align, simple};
use super::{Outcome, unsupported};
use crate::error::within;
use crate::legalize::needs_result_address;
use crate::{Access, Attributes, Call, Constant, Convention, Flags, Inst, Op, Passing, Tail, limits};

pub(super) fn convention(written: source::Convention) -> Outcome<Convention> {
    Ok(match written {
        // A callee that preserves more is a C function to its callers. The reader refuses to let ours be called by
        // code that counts on more.
        source::Convention::C | source::Convention::PreserveMost => Convention::C,
        source::Convention::Fast | source::Convention::Cold => Convention::Fast,
        source::Convention::SysV => Convention::SysV,
        source::Convention::Win64 => Convention::Win64,
        other => return unsupported(format!("the calling convention `{}`", other.name())),
    })
}

/// How each leaf of a parameter, an argument or a result is passed.
#[inline]
pub(super) fn passing(layouts: &Layouts<'_>, Parameter { ty, passing }: Parameter) -> Outcome<Passing> {
    Ok(match passing.mode {
        Mode::Plain | Mode::Element(_) => Passing::Plain,
        _ if matches!(ty, source::Type::Aggregate(_)) => Passing::Plain,
        Mode::SignExtend => Passing::SignExtend,
        Mode::ZeroExtend => Passing::ZeroExtend,
        Mode::StructReturn => Passing::StructReturn,
        Mode::ByValue(copied) => {
            let layout = layouts.unchecked(copied);
            let size = within("the size of a `byval` argument", layout.size, limits::STACK_OBJECT)? as u32;
            Passing::ByValue { size, align: passing.align.map_or(layout.align, align) }
        }
        _ => return unsupported("this parameter attribute"),
    })
}

/// Whether a result goes through memory in a layout that its leaves alone do not tell. Its address is then spelled out.
#[inline]
pub(super) fn is_given_by_address(
    layouts: &Layouts<'_>,
    result: source::Type,
    convention: Convention,
) -> Outcome<bool> {
    Ok(matches!(result, source::Type::Aggregate(_)) && needs_result_address(&layouts.leaves(result)?, convention))
}

/// As in LLVM, what a declaration says about passing holds at a call that says nothing, if their types agree.
#[inline]
fn inherit(ty: source::Type, own: source::Passing, declared: Option<&Parameter>) -> Parameter {
    match declared {
        Some(&declared) if matches!(own.mode, Mode::Plain) => declared,
        _ => Parameter { ty, passing: own },
    }
}

impl Body<'_> {
    pub fn call(&mut self, inst: source::Inst, site: source::CallSite) -> Outcome<()> {
        let (written, ty, operands) = (&self.source[site], self.source[inst].ty, self.source.operands(inst));
        let (callee, arguments, written_op) = (self.value(operands[0])?, &operands[1..], self.source[inst].op);
        let prototype = match self.function.constant(callee) {
            Some(Constant::Symbol(symbol, 0)) => match &self.source_module.globals[symbol.index()].kind {
                source::GlobalKind::Function(prototype) => Some(prototype),
                _ => None,
            },
            _ => None,
        };
        let signature = prototype.map(|prototype| &prototype.signature);
        let signature = signature.filter(|signature| self.has_type(signature, written, ty, arguments));

        self.operands.push(callee);
        self.passing.clear();
        let mut fixed_arguments = written.fixed_arguments.map(|_| 0);
        for (position, (&argument, &own)) in arguments.iter().zip(self.source.passing(site)).enumerate() {
            let (ty, declared) = (self.source.ty(argument), signature.and_then(|all| all.parameters.get(position)));
            self.gather(argument, ty)?;
            self.passing.resize(self.operands.len() - 1, passing(self.layouts, inherit(ty, own, declared))?);
            if written.fixed_arguments == Some(position as u32 + 1) {
                fixed_arguments = Some(self.passing.len() as u32);
            }
        }
        let (own, declared) = (&written.attributes, prototype.map(|prototype| &prototype.attributes));
        let has = |test: fn(&source::Attributes) -> bool| test(own) || declared.is_some_and(test);
        let call = Call {
            convention: convention(written.convention)?,
            result_passing: passing(self.layouts, inherit(ty, written.result, signature.map(|all| &all.result)))?,
            fixed_arguments,
            tail: self.tail(written.tail),
            attributes: Attributes {
                no_return: has(|said| said.no_return),
                cold: has(|said| said.cold),
                returns_twice: has(|said| said.returns_twice),
                ..Attributes::default()
            },
            ..Call::default()
        };
        if is_given_by_address(self.layouts, ty, call.convention)? {
            return self.call_with_result_address(call, ty);
        }
        let site = self.function.add_call(call, &self.passing);
        let inst = self.push_with_result(Op::Call(site), ty)?;
        let is_builtin = !has(|said| said.no_builtin) && !self.source.attributes.no_builtin;
        if is_builtin
            && matches!(written_op, source::Op::Call(_))
            && written.convention == source::Convention::C
            && self.module.is_square_root(&self.function, inst)
        {
            self.function[inst].flags = Flags::SQUARE_ROOT;
        }
        Ok(())
    }

    fn call_with_result_address(&mut self, call: Call, ty: source::Type) -> Outcome<()> {
        if call.tail == Tail::Must {
            return unsupported("a `musttail` call whose result is a nested or packed structure in memory");
        }
        self.hoisted.push(Inst::new(self.function.instructions.len()));
        let address = self.alloca(ty, None, &[])?;
        self.operands.insert(1, address);
        self.passing.insert(0, Passing::StructReturn);
        let call = Call { tail: Tail::Unmarked, fixed_arguments: call.fixed_arguments.map(|fixed| fixed + 1), ..call };
        let site = self.function.add_call(call, &self.passing);
        self.push_gathered(Op::Call(site), Flags::NONE, &[]);
        self.load_leaves(ty, address, Access::plain(self.layouts.unchecked(ty).align))
    }

    /// Whether a call, which gives a `result`, has the function type of `signature`.
    fn has_type(
        &self,
        signature: &source::Signature,
        call: &source::Call,
        result: source::Type,
        arguments: &[Operand],
    ) -> bool {
        let fixed = &arguments[..call.fixed_arguments.map_or(arguments.len(), |fixed| fixed as usize)];
        signature.result.ty == result
            && signature.variadic == call.fixed_arguments.is_some()
            && signature.parameters.len() == fixed.len()
            && signature
                .parameters
                .iter()
                .zip(fixed)
                .all(|(parameter, &argument)| parameter.ty == self.source.ty(argument))
    }

    fn tail(&self, written: Option<source::Tail>) -> Tail {
        match written {
            Some(source::Tail::May) if !self.source.attributes.no_tail_calls => Tail::May,
            Some(source::Tail::Must) => Tail::Must,
            Some(source::Tail::Never) => Tail::Never,
            _ => Tail::Unmarked,
        }
    }

    /// Appends an instruction on the gathered operands, whose results are the leaves of a `ty`.
    pub fn push_with_result(&mut self, op: Op, ty: source::Type) -> Outcome<Inst> {
        let inst = match ty {
            source::Type::Aggregate(_) => self.push_gathered(op, Flags::NONE, &self.layouts.leaf_types(ty)?),
            _ => self.push_gathered(op, Flags::NONE, simple(ty).as_slice()),
        };
        self.leaves.extend(self.function.results(inst));
        Ok(inst)
    }
}
