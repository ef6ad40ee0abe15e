//! Which section each global goes into, and how it binds. The object and the assembly both follow this.
//!
//! Members of a `comdat` become weak symbols in ordinary sections: the linker keeps one of them, as it would of the group.

use regcert_ir::{Data, Global, GlobalKind, Linkage, Module, Symbol, Visibility};

/// What a section holds. Where globals of several kinds share a named section, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    ReadOnly,
    Zeroed,
    Writable,
    ThreadZeroed,
    Thread,
    Constructors,
    Destructors,
    EarlyConstructors,
    Code,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Section {
    pub name: String,
    pub kind: Kind,
    pub is_retained: bool,
}

/// The section for constants, jump tables and read-only variables.
pub(crate) const READ_ONLY: &str = ".rodata";

#[derive(Default)]
pub(crate) struct Sections {
    pub list: Vec<Section>,
    /// By global: the position of its section in `list`, if it has one.
    pub of: Vec<Option<usize>>,
}

impl Sections {
    /// The first section is [`READ_ONLY`].
    pub fn plan(module: &Module) -> Self {
        let mut sections = Self::default();
        sections.add(READ_ONLY, Kind::ReadOnly, false);
        for global in module.globals() {
            let section =
                place(global).map(|(name, kind)| sections.add(name, kind, global.retained && global.section.is_some()));
            sections.of.push(section);
        }
        sections
    }

    pub fn add(&mut self, name: &str, kind: Kind, is_retained: bool) -> usize {
        let position = self.list.iter().position(|section| section.name == name).unwrap_or_else(|| {
            self.list.push(Section { name: name.to_owned(), kind, is_retained });
            self.list.len() - 1
        });
        let section = &mut self.list[position];
        (section.kind, section.is_retained) = (section.kind.max(kind), section.is_retained | is_retained);
        position
    }

    /// Adds the sections of the constructors and destructors, and lists each with its function.
    pub fn add_constructors(&mut self, module: &Module) -> Vec<(usize, Symbol)> {
        let lists = [
            (".init_array", Kind::Constructors, &module.constructors),
            (".fini_array", Kind::Destructors, &module.destructors),
        ];
        let mut entries = Vec::new();
        for (base, kind, list) in lists {
            for entry in list {
                let name =
                    if entry.priority == 65535 { base.to_owned() } else { format!("{base}.{:05}", entry.priority) };
                entries.push((self.add(&name, kind, false), entry.function));
            }
        }
        entries
    }
}

fn place(global: &Global) -> Option<(&str, Kind)> {
    let (default, kind) = match &global.kind {
        GlobalKind::Function => (".text", Kind::Code),
        GlobalKind::Variable(_) if is_common(global) => return None,
        GlobalKind::Variable(data) => place_variable(data, global.thread_local.is_some()),
        _ => return None,
    };
    let Some(name) = global.section.as_deref() else { return Some((default, kind)) };
    let is_within = |base: &str| name.strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    Some((
        name,
        match kind {
            _ if is_within(".init_array") => Kind::Constructors,
            _ if is_within(".fini_array") => Kind::Destructors,
            _ if is_within(".preinit_array") => Kind::EarlyConstructors,
            Kind::Zeroed if !is_within(".bss") => Kind::Writable,
            Kind::ThreadZeroed if !is_within(".tbss") => Kind::Thread,
            _ => kind,
        },
    ))
}

fn place_variable(data: &Data, is_thread_local: bool) -> (&'static str, Kind) {
    let has_addresses = data.relocations.iter().any(|relocation| relocation.minus.is_none());
    match (is_thread_local, data.constant, data.is_zero()) {
        (true, _, true) => (".tbss", Kind::ThreadZeroed),
        (true, _, false) => (".tdata", Kind::Thread),
        (false, true, _) if has_addresses => (".data.rel.ro", Kind::Writable),
        (false, true, _) => (READ_ONLY, Kind::ReadOnly),
        (false, false, true) => (".bss", Kind::Zeroed),
        (false, false, false) => (".data", Kind::Writable),
    }
}

pub(crate) fn is_common(global: &Global) -> bool {
    global.linkage == Linkage::Common && global.thread_local.is_none() && global.section.is_none()
}

pub(crate) fn is_local(global: &Global) -> bool {
    matches!(global.linkage, Linkage::Internal | Linkage::Private) && global.is_defined()
}

pub(crate) fn is_weak(global: &Global) -> bool {
    let may_repeat =
        matches!(global.linkage, Linkage::Weak | Linkage::Common) || (global.comdat.is_some() && global.is_defined());
    may_repeat && !is_local(global) && !is_common(global)
}

/// How code gets the address of a global, so that the object links into a shared library as well as an executable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Relative to `rip`.
    Direct,
    /// The same, by way of a local alias: a linker takes an exported symbol to be replaceable, whatever the IR promises.
    Alias,
    /// Through the global offset table.
    Table,
}

pub(crate) fn reach(module: &Module, global: &Global) -> Reach {
    let is_final = global.is_defined() && !is_weak(global) && !is_common(global) && global.thread_local.is_none();
    match global.binds_locally() {
        true if is_local(global) || global.visibility == Visibility::Hidden => Reach::Direct,
        true if is_final && module.find(&alias_name(global)).is_none() => Reach::Alias,
        _ => Reach::Table,
    }
}

pub(crate) fn alias_name(global: &Global) -> String {
    format!("{}.local", global.name)
}

/// A global as code names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reference {
    pub symbol: Symbol,
    pub is_alias: bool,
}

impl Reference {
    pub fn name(self, module: &Module) -> String {
        let global = module.global(self.symbol);
        if self.is_alias { alias_name(global) } else { global.name.clone() }
    }
}
