//! Reads the builtins for exceptions back as what they stand for: [`Builtin::Unwound`] and [`Builtin::LandingPad`].

use crate::{Block, Builtin, Constant, Function, Inst, Module, Op, Symbol, Type, Value};

/// A call that ends its block, as far as control goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invoke {
    /// The call.
    pub call: Inst,
    /// Where it goes if the callee returns.
    pub next: Block,
    /// Where it goes if the callee unwinds.
    pub pad: Block,
}

/// The start of a block that unwinding leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LandingPad {
    /// It gives the exception and its selector.
    pub inst: Inst,
    /// The routine that reads the clauses.
    pub personality: Symbol,
    /// It is entered even if no clause applies.
    pub cleanup: bool,
    /// In the order in which they are tried.
    pub clauses: Vec<Clause>,
}

/// Which exceptions a landing pad takes. A type is a global, or null for any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clause {
    /// Those of this type.
    Catch(Option<Symbol>),
    /// Those of none of these types.
    Filter(Vec<Option<Symbol>>),
}

impl Function {
    /// The type of exception that a constant names.
    pub fn exception_type(&self, value: Value) -> Option<Option<Symbol>> {
        match self.constant(value).filter(|_| self.ty(value) == Type::Ptr)? {
            Constant::Symbol(symbol, 0) => Some(Some(symbol)),
            Constant::Bits(0) => Some(None),
            _ => None,
        }
    }
}

impl Module {
    /// The call that `block` ends with, if its branch turns on that.
    #[inline]
    pub fn invoke(&self, function: &Function, block: Block) -> Option<Invoke> {
        let branch = function.terminator(block);
        let (Op::Branch, &[condition]) = (function[branch].op, function.operands(branch)) else { return None };
        let asked =
            function.defining(condition).filter(|&it| self.builtin_of(function, it) == Some(Builtin::Unwound))?;
        let mut effects = function.insts(block).rev().skip(1).filter(|&inst| function[inst].has_effect());
        let call = effects.next().filter(|&last| last == asked).and(effects.next())?;
        let is_call = matches!(function[call].op, Op::Call(_)) && self.builtin_of(function, call).is_none();
        let &[pad, next] = function.targets(branch) else { return None };
        is_call.then_some(Invoke { call, next, pad })
    }

    /// The landing pad that `block` starts with, if it has one that is well formed.
    #[inline]
    pub fn landing_pad(&self, function: &Function, block: Block) -> Option<LandingPad> {
        let inst = function.insts(block).find(|&inst| !matches!(function[inst].op, Op::Phi))?;
        self.builtin_of(function, inst).filter(|&builtin| builtin == Builtin::LandingPad)?;
        let &[_, personality, cleanup, ref rest @ ..] = function.operands(inst) else { return None };
        let (personality, cleanup) = (function.exception_type(personality)??, function.bits(cleanup)? != 0);
        let (mut clauses, mut rest) = (Vec::new(), rest.iter().copied());
        while let Some(first) = rest.next() {
            clauses.push(match function.exception_type(first) {
                Some(ty) => Clause::Catch(ty),
                None => {
                    let types = (0..function.bits(first)?).map(|_| function.exception_type(rest.next()?));
                    Clause::Filter(types.collect::<Option<_>>()?)
                }
            });
        }
        (cleanup || !clauses.is_empty()).then_some(LandingPad { inst, personality, cleanup, clauses })
    }
}
