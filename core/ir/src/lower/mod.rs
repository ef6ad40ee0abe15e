//! Lowering: from the module as it is written to the working IR.
//!
//! It resolves layout, flattens aggregates into their leaves, folds constant expressions as far as a relocation needs,
//! and drops hints. Otherwise it keeps in step with the source: globals and blocks keep their numbers, and instructions
//! their order and their lines. Nothing here is trusted, and all that it returns has been verified.

mod assembly;
mod body;
mod calls;
mod data;
mod exceptions;
mod globals;
mod instructions;
mod intrinsics;
mod layout;
mod literal;
mod memory;
mod target;

use regcert_model::source;

use self::layout::{Layouts, Table};
use crate::assembly::{Assembly, top_level_name};
use crate::error::Result;
use crate::{Builtin, ErrorKind, Function, Global, GlobalKind, Module, Span, Symbol, Value, verify, verify_function};

/// A fault whose line the caller knows.
type Outcome<T> = Result<T, ErrorKind>;

fn invalid<T>(rule: impl Into<String>) -> Outcome<T> {
    Err(ErrorKind::Invalid(rule.into()))
}

fn unsupported<T>(construct: impl Into<String>) -> Outcome<T> {
    Err(ErrorKind::Unsupported(construct.into()))
}

/// Reads and verifies a whole module.
///
/// ```
/// let module = regcert_ir::parse("define i32 @answer() { ret i32 42 }")?;
/// assert_eq!(module.global(module.functions[0].symbol).name, "answer");
/// # Ok::<(), regcert_ir::Error>(())
/// ```
pub fn parse(text: &str) -> Result<Module> {
    let (mut module, bodies) = scan(text)?;
    module.functions = (0..bodies.len()).map(|index| bodies.read(&module, index)).collect::<Result<_>>()?;
    Ok(module)
}

/// Reads a module's globals, and leaves its `functions` empty: their bodies can be read in any order, on any thread.
pub fn scan(text: &str) -> Result<(Module, Bodies<'_>)> {
    let (source, texts) = regcert_llvm::scan(text)?;
    let table = Table::of(&source);
    let mut module = globals::lower(&source, &Layouts::of_module(&source, &table))?;
    // Declared, a builtin keeps its number when globals are added. A call may name one that the text does not declare.
    for builtin in Builtin::mentioned_in(text) {
        module.add_global(Global::new(builtin.name(), GlobalKind::ExternalFunction));
    }
    if module.find(exceptions::RESUME).is_none() && memchr::memmem::find(text.as_bytes(), b"resume ").is_some() {
        module.add_global(Global::new(exceptions::RESUME, GlobalKind::ExternalFunction));
    }
    for index in (0..texts.len()).filter(|&index| texts.mentions(index, "asm") || texts.mentions(index, "llvm.x86.")) {
        // A fault in the body is reported when that is read for good.
        let calls = texts.read(&source, index).map_or(Vec::new(), |function| function.calls);
        let statements = calls.iter().filter_map(|call| Some(Assembly::of(call.assembly.as_deref()?).name()));
        let intrinsics =
            calls.iter().filter_map(|call| Some([Builtin::Target.name(), call.target.as_deref()?].concat()));
        statements
            .chain(intrinsics)
            .for_each(|name| _ = module.add_global(Global::new(name, GlobalKind::ExternalFunction)));
    }
    if !source.assembly.is_empty() {
        module.add_global(Global::new(top_level_name(&source.assembly), GlobalKind::ExternalFunction));
    }
    module.positions = regcert_llvm::positions(text);
    verify::verify_globals(&module)?;
    Ok((module, Bodies { source, table, texts }))
}

/// The function bodies of a text, not yet read.
pub struct Bodies<'text> {
    source: source::Module,
    table: Table,
    texts: regcert_llvm::Bodies<'text>,
}

/// One function, as it is written and as it is lowered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lowered {
    /// As it is written.
    pub source: source::Function,
    /// As it is lowered.
    pub function: Function,
    /// What the one became in the other.
    pub origins: Origins,
}

/// What each value of a source function became. Its blocks and the module's globals keep their numbers.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    /// By source value: its run of `leaves`.
    runs: Vec<Span>,
    leaves: Vec<Value>,
}

impl Origins {
    /// The leaves of a source value, in order; none if it is `void`.
    ///
    /// What needs no instruction, such as `extractvalue` or an address with no offset, has the leaves of its operand.
    /// So one value may stand for several source values, and may be a constant.
    #[inline]
    pub fn values(&self, value: source::Value) -> &[Value] {
        &self.leaves[self.runs[value.index()].range()]
    }
}

impl Bodies<'_> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// The function that a body defines.
    pub fn symbol(&self, index: usize) -> Symbol {
        Symbol(self.texts.symbol(index).0)
    }

    /// The bytes in a body's text: a measure of the work that it will take.
    pub fn text_size(&self, index: usize) -> usize {
        self.texts.text_size(index)
    }

    /// The top level of the module, as it is written.
    pub fn source(&self) -> &source::Module {
        &self.source
    }

    /// Reads and verifies one body. `module` is the one that [`scan`] returned.
    pub fn read(&self, module: &Module, index: usize) -> Result<Function> {
        self.read_with_source(module, index).map(|lowered| lowered.function)
    }

    /// The same, with what the body was lowered from.
    pub fn read_with_source(&self, module: &Module, index: usize) -> Result<Lowered> {
        let source = self.texts.read(&self.source, index)?;
        let layouts = Layouts::of_function(&self.source, &self.table, &source);
        let (function, origins) = body::lower(module, &self.source, &source, &layouts)?;
        verify_function(module, &function)?;
        Ok(Lowered { source, function, origins })
    }
}
