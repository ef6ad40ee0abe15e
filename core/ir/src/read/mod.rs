//! The reader of textual LLVM IR, as clang 14 to 19 and rustc print it.
//!
//! [`scan`] reads the top level and only finds the ends of function bodies; each body is then read on its own, from
//! shared data that no longer changes. The reader skips attributes, flags and metadata that cannot change what a
//! program does, and refuses by name whatever else it does not know. All that it returns has been verified.

mod attributes;
mod body;
mod calls;
mod constants;
mod cursor;
mod globals;
mod instructions;
mod literal;
mod memory;
mod outline;
mod types;

use rustc_hash::FxHashMap;

use self::attributes::FunctionAttributes;
use self::cursor::{Cursor, Name};
use self::types::{Aggregate, Ty};
use crate::error::Result;
use crate::{Function, Module, Passing, Symbol, verify, verify_function};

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
    let (module, bodies) = globals::read(outline::Outline::of(text)?)?;
    verify::verify_globals(&module)?;
    Ok((module, bodies))
}

/// The function bodies of a text, not yet read.
pub struct Bodies<'text> {
    context: Context<'text>,
    bodies: Vec<BodyText<'text>>,
}

/// A definition, from just after `define` to its closing brace.
struct BodyText<'text> {
    symbol: Symbol,
    cursor: Cursor<'text>,
}

impl Bodies<'_> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.bodies.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.bodies.is_empty()
    }

    /// The function that a body defines.
    pub fn symbol(&self, index: usize) -> Symbol {
        self.bodies[index].symbol
    }

    /// The bytes in a body's text: a measure of the work that it will take.
    pub fn text_size(&self, index: usize) -> usize {
        self.bodies[index].cursor.rest().len()
    }

    /// Reads and verifies one body. `module` is the one that [`scan`] returned.
    pub fn read(&self, module: &Module, index: usize) -> Result<Function> {
        let BodyText { symbol, cursor } = self.bodies[index];
        let function = body::read(Parser::new(cursor, &self.context, module), symbol)?;
        verify_function(module, &function)?;
        Ok(function)
    }
}

/// What the top level says that bodies need and a [`Module`] does not keep.
#[derive(Default)]
struct Context<'text> {
    /// Before LLVM 18, integers were aligned to at most 8.
    old_integer_alignment: bool,
    named_types: FxHashMap<Name<'text>, Ty>,
    aggregates: Vec<Aggregate>,
    attribute_groups: FxHashMap<u64, FunctionAttributes>,
    branch_weights: FxHashMap<u64, Vec<u32>>,
    /// For each function, the label of each block whose address is taken.
    labels: FxHashMap<Symbol, FxHashMap<Name<'text>, Symbol>>,
    /// For each function that has one that is not plain: how its result, and then its parameters, are passed.
    declared_passing: FxHashMap<Symbol, (Passing, Vec<Passing>)>,
}

/// A cursor that knows what names mean. Its methods read types, attributes and constants.
struct Parser<'a, 'text> {
    cursor: Cursor<'text>,
    context: &'a Context<'text>,
    module: &'a Module,
    /// The aggregate types met here, numbered on from those of the context.
    aggregates: Vec<Aggregate>,
    /// The named types met here that have no layout yet, and are not behind a pointer.
    unresolved: Vec<Name<'text>>,
    /// Of the last function type read: its result and, if it is variadic, how many leaves its parameters have.
    function_type: (Ty, Option<u32>),
    depth: usize,
}

impl<'a, 'text> Parser<'a, 'text> {
    fn new(cursor: Cursor<'text>, context: &'a Context<'text>, module: &'a Module) -> Self {
        let (aggregates, unresolved) = (Vec::new(), Vec::new());
        Self { cursor, context, module, aggregates, unresolved, function_type: (Ty::Void, None), depth: 0 }
    }

    /// Runs `read` one level deeper.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        self.within("nesting", self.depth as u64, crate::limits::NESTING as u64)?;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads `@name`.
    fn symbol(&mut self) -> Result<Symbol> {
        let name = self.name(b'@')?;
        self.resolve(name)
    }

    fn resolve(&self, name: Name<'_>) -> Result<Symbol> {
        let name = self.link_name(name)?;
        self.module.find(&name).ok_or_else(|| self.error(crate::ErrorKind::Undefined(format!("@{name}"))))
    }
}

impl<'text> std::ops::Deref for Parser<'_, 'text> {
    type Target = Cursor<'text>;

    fn deref(&self) -> &Cursor<'text> {
        &self.cursor
    }
}

impl std::ops::DerefMut for Parser<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}
