//! A module: named globals, and the bodies of the functions among them.
//!
//! Past the module's own globals, [`Symbol`]s name the routines of the C library and the compiler's runtime, and
//! then the [`Builtin`]s, so that a pass can call one without changing the module. An object file should list only the
//! symbols that it uses.

use regcert_model::source::{Features, Positions};
use rustc_hash::FxHashMap;

use crate::{Align, Attributes, Builtin, Constant, Function, Inst, Op, Symbol, Tail, Type, builtin, routines};

/// One translation unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// The `source_filename`, or nothing.
    pub source_name: String,
    /// The bodies, in the order of the text. Empty when they are read one by one.
    pub functions: Vec<Function>,
    /// What runs before `main`.
    pub constructors: Vec<Constructor>,
    /// What runs after it.
    pub destructors: Vec<Constructor>,
    globals: Vec<Global>,
    /// Beside each of `globals`.
    details: Vec<Details>,
    by_name: FxHashMap<String, Symbol>,
    /// Beside each of `constructors` and `destructors` that was read: the global whose copy it goes with.
    pub(crate) constructor_keys: Vec<Option<Symbol>>,
    pub(crate) destructor_keys: Vec<Option<Symbol>>,
    /// Library routines are `nonlazybind`.
    pub(crate) routines_use_got: bool,
    /// The code may go into a library that is loaded late.
    pub(crate) is_for_library: bool,
    pub(crate) positions: Option<Positions>,
}

/// What more a module says of a global than [`Global`] has room for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Details {
    /// The function may use float and vector registers only for the floats and vectors that it names.
    pub no_implicit_float: bool,
    /// The function's `switch`es may use no table of addresses.
    pub no_jump_tables: bool,
    /// The function is called through the global offset table, unless it binds locally.
    pub non_lazy_bind: bool,
    /// The variable is all zeros, and its named section need take no room in the file.
    pub zero_filled: bool,
    /// The size of an alias, where it is not that of its target.
    pub alias_size: Option<u64>,
    /// The alias is an `ifunc`: it stands for what its target returns when the program is loaded.
    pub is_indirect: bool,
    /// The extensions that the function may use.
    pub features: Features,
}

/// An entry of `llvm.global_ctors` or `llvm.global_dtors`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constructor {
    /// 65535 by default; lower constructors run first.
    pub priority: u32,
    /// What is called.
    pub function: Symbol,
}

/// Anything with an address and a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    /// The linker's name for it, which must not change once it is in a module.
    pub name: String,
    /// What it is.
    pub kind: GlobalKind,
    /// How the linker treats it.
    pub linkage: Linkage,
    /// Who sees it outside the linked file.
    pub visibility: Visibility,
    /// The text's `dso_local`. See also [`Global::binds_locally`].
    pub dso_local: bool,
    /// Its model, if it is thread-local.
    pub thread_local: Option<ThreadLocal>,
    /// The section that it asks for.
    pub section: Option<String>,
    /// The group of which the linker keeps any one copy.
    pub comdat: Option<String>,
    /// Its alignment.
    pub align: Align,
    /// It is in `llvm.used`: the linker must keep it.
    pub retained: bool,
    /// A function's attributes.
    pub attributes: Attributes,
    /// Its line in the text, or 0.
    pub line: u32,
}

/// What a global is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GlobalKind {
    /// A function with a body in this module.
    Function,
    /// A variable or a constant in this module.
    Variable(Data),
    /// A function defined elsewhere. Its type is not kept: each call has its own.
    ExternalFunction,
    /// A variable defined elsewhere.
    ExternalVariable,
    /// Another name for a place in a function or variable of this module.
    Alias {
        /// Never itself an alias.
        target: Symbol,
        /// The bytes past its start.
        addend: i64,
    },
    /// A `blockaddress`: a private name for the block that [`Function::labels`] gives.
    Label {
        /// The function that holds the block.
        function: Symbol,
    },
}

/// How the linker treats a global.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Visible to other objects.
    #[default]
    External,
    /// Local to the object.
    Internal,
    /// Local, and left out of the symbol table.
    Private,
    /// `weak`, `linkonce`, their `_odr` forms, and `extern_weak` on a declaration.
    Weak,
    /// A tentative definition, all zeros.
    Common,
}

/// ELF visibility.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    /// Exported, and may be interposed.
    #[default]
    Default,
    /// Not exported.
    Hidden,
    /// Exported, and never interposed.
    Protected,
}

/// The least general way in which a thread-local may be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadLocal {
    /// From anywhere.
    GeneralDynamic,
    /// It is defined in the same linked file.
    LocalDynamic,
    /// It is in a file that is loaded at start.
    InitialExec,
    /// It is in the executable, and so is the code.
    LocalExec,
}

/// The first contents of a variable: zeros, overlaid by chunks, overlaid by relocations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    /// Its size in bytes.
    pub size: u64,
    /// It is never written.
    pub constant: bool,
    /// In order and disjoint. There are none if every byte is zero.
    pub chunks: Vec<Chunk>,
    /// In order and disjoint.
    pub relocations: Vec<Relocation>,
}

/// Some bytes of a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// Where they start.
    pub offset: u64,
    /// The bytes.
    pub bytes: Vec<u8>,
}

/// A field that holds `symbol + addend - minus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the field starts.
    pub offset: u64,
    /// Its bytes: 8, or 4 for a difference.
    pub size: u8,
    /// The address added.
    pub symbol: Symbol,
    /// The address subtracted: the variable itself, or a label in the same function as the label `symbol`.
    pub minus: Option<Symbol>,
    /// The number added.
    pub addend: i64,
}

impl Data {
    /// Writable data with these bytes.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        let size = bytes.len() as u64;
        let chunks = if bytes.iter().all(|&byte| byte == 0) { Vec::new() } else { vec![Chunk { offset: 0, bytes }] };
        Self { size, chunks, ..Self::default() }
    }

    /// Whether it holds only zeros.
    pub fn is_zero(&self) -> bool {
        self.chunks.is_empty() && self.relocations.is_empty()
    }

    /// Copies the chunks into `size` zeroed bytes.
    pub fn copy_to(&self, zeroed: &mut [u8]) {
        for chunk in &self.chunks {
            zeroed[chunk.offset as usize..][..chunk.bytes.len()].copy_from_slice(&chunk.bytes);
        }
    }
}

impl Global {
    /// A global with external linkage and nothing special about it. A variable is aligned to 16.
    pub fn new(name: impl Into<String>, kind: GlobalKind) -> Self {
        Self {
            name: name.into(),
            align: if matches!(kind, GlobalKind::Variable(_)) { Align::of(16) } else { Align::BYTE },
            kind,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            thread_local: None,
            section: None,
            comdat: None,
            retained: false,
            attributes: Attributes::default(),
            line: 0,
        }
    }

    /// Whether this module defines it.
    pub fn is_defined(&self) -> bool {
        !matches!(self.kind, GlobalKind::ExternalFunction | GlobalKind::ExternalVariable)
    }

    /// Whether it is sure to be in the same linked file, so that code may reach it relative to `rip`.
    pub fn binds_locally(&self) -> bool {
        let may_be_null = self.linkage == Linkage::Weak && !self.is_defined();
        let local = matches!(self.linkage, Linkage::Internal | Linkage::Private);
        !may_be_null && (local || self.dso_local || self.visibility != Visibility::Default)
    }
}

impl Module {
    /// Adds a global, or replaces the one that has its name.
    pub fn add_global(&mut self, global: Global) -> Symbol {
        let symbol = *self.by_name.entry(global.name.clone()).or_insert(Symbol::new(self.globals.len()));
        match self.globals.get_mut(symbol.index()) {
            Some(old) => (*old, self.details[symbol.index()]) = (global, Details::default()),
            None => {
                self.globals.push(global);
                self.details.push(Details::default());
            }
        }
        symbol
    }

    /// The module's own globals, indexed by [`Symbol`].
    #[inline]
    pub fn globals(&self) -> &[Global] {
        &self.globals
    }

    /// The global, the library routine or the builtin that a symbol names.
    #[inline]
    pub fn global(&self, symbol: Symbol) -> &Global {
        self.globals.get(symbol.index()).unwrap_or_else(|| {
            let (routines, position) = (routines::all(), symbol.index() - self.globals.len());
            routines.get(position).unwrap_or_else(|| &builtin::declarations()[position - routines.len()])
        })
    }

    /// What more is said of any symbol.
    #[inline]
    pub fn details(&self, symbol: Symbol) -> Details {
        let of_routine = Details { non_lazy_bind: self.routines_use_got, ..Details::default() };
        self.details.get(symbol.index()).copied().unwrap_or(of_routine)
    }

    /// What more is said of one of the module's own globals.
    pub fn details_mut(&mut self, symbol: Symbol) -> &mut Details {
        &mut self.details[symbol.index()]
    }

    /// The operation that a call of this symbol stands for, if its name is reserved.
    #[inline]
    pub fn builtin(&self, symbol: Symbol) -> Option<Builtin> {
        Builtin::from_name(&self.global(symbol).name)
    }

    /// The operation that an instruction stands for, if it is a call of a reserved name.
    #[inline]
    pub fn builtin_of(&self, function: &Function, inst: Inst) -> Option<Builtin> {
        let Op::Call(_) = function[inst].op else { return None };
        let Constant::Symbol(symbol, 0) = function.constant(*function.operands(inst).first()?)? else { return None };
        self.builtin(symbol)
    }

    /// Whether a call has the name and the types of the C library's `sqrt` or `sqrtf`, and is free to be a branch.
    #[inline]
    pub(crate) fn is_square_root(&self, function: &Function, inst: Inst) -> bool {
        let (Op::Call(site), &[callee, number]) = (function[inst].op, function.operands(inst)) else { return false };
        let (Some(Constant::Symbol(symbol, 0)), ty @ (Type::Float | Type::Double)) =
            (function.constant(callee), function.ty(number))
        else {
            return false;
        };
        let (global, call) = (self.global(symbol), &function[site]);
        global.name == if ty == Type::Float { "sqrtf" } else { "sqrt" }
            && global.kind == GlobalKind::ExternalFunction
            && function.results(inst).map(|result| function.ty(result)).eq([ty])
            && call.tail != Tail::Must
            && !call.attributes.returns_twice
    }

    /// Where the lines of its text come from, if that has debug information.
    pub fn positions(&self) -> Option<&Positions> {
        self.positions.as_ref()
    }

    /// Whether the address of a thread-local must be asked of the loader, since it may have no fixed offset.
    pub fn is_dynamic_thread_local(&self, symbol: Symbol) -> bool {
        let model = self.global(symbol).thread_local;
        self.is_for_library && matches!(model, Some(ThreadLocal::GeneralDynamic | ThreadLocal::LocalDynamic))
    }

    /// The symbol to call for a builtin. Unless the module declares it, adding a global renumbers it.
    pub fn builtin_symbol(&self, builtin: Builtin) -> Symbol {
        self.find(builtin.name()).unwrap_or(Symbol::new(self.globals.len() + routines::all().len() + builtin as usize))
    }

    /// One of the module's own globals.
    pub fn global_mut(&mut self, symbol: Symbol) -> &mut Global {
        &mut self.globals[symbol.index()]
    }

    /// How many symbols there are, library routines and builtins included.
    pub fn symbol_count(&self) -> usize {
        self.globals.len() + routines::all().len() + Builtin::ALL.len()
    }

    /// The module's own global of this name.
    #[inline]
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.by_name.get(name).copied()
    }

    /// The module's own global of this name, or else the library routine. Adding a global renumbers the routines.
    pub fn routine(&self, name: &str) -> Option<Symbol> {
        self.find(name).or_else(|| Some(Symbol::new(self.globals.len() + routines::position(name)?)))
    }

    /// Each constructor, with the global whose copy it goes with: it runs only if the linker keeps this module's.
    pub fn keyed_constructors(&self) -> impl Iterator<Item = (Constructor, Option<Symbol>)> {
        keyed(&self.constructors, &self.constructor_keys)
    }

    /// The same for the destructors.
    pub fn keyed_destructors(&self) -> impl Iterator<Item = (Constructor, Option<Symbol>)> {
        keyed(&self.destructors, &self.destructor_keys)
    }

    /// The body of a function, by a linear search.
    pub fn function(&self, symbol: Symbol) -> Option<&Function> {
        self.functions.iter().find(|function| function.symbol == symbol)
    }
}

fn keyed(list: &[Constructor], keys: &[Option<Symbol>]) -> impl Iterator<Item = (Constructor, Option<Symbol>)> {
    list.iter().copied().zip(keys.iter().copied().chain(std::iter::repeat(None)))
}
