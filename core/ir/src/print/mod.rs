//! The printer: a [`Module`] as LLVM IR that `llc` 19 compiles and the reader reads back.
//!
//! Layout is already resolved, so data prints as packed bytes and addresses as byte offsets. Printing what was read
//! from the printer's own text gives that text again. A few promises that LLVM 19 cannot spell are dropped.

mod function;
mod piece;

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use rustc_hash::FxHashMap;

use crate::{
    Block, Constant, Constructor, Data, Definition, Global, GlobalKind, Linkage, Module, Relocation, Symbol,
    ThreadLocal, Visibility,
};

struct Printer<'a> {
    module: &'a Module,
    labels: FxHashMap<Symbol, Block>,
    /// The declarations of the intrinsics called so far.
    intrinsics: BTreeSet<String>,
    /// The branch weights printed so far.
    profiles: Vec<&'a [u32]>,
}

impl Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.functions.iter().flat_map(|function| function.labels.iter().copied()).collect();
        let mut printer = Printer { module: self, labels, intrinsics: BTreeSet::new(), profiles: Vec::new() };
        if !self.source_name.is_empty() {
            writeln!(out, "source_filename = \"{}\"", escaped(self.source_name.as_bytes()))?;
        }
        writeln!(out, "target triple = \"x86_64-unknown-linux-gnu\"")?;
        for line in self.top_level_assembly().unwrap_or_default().split_terminator('\n') {
            writeln!(out, "module asm \"{}\"", escaped(line.as_bytes()))?;
        }
        printer.variables(out)?;
        for function in &self.functions {
            printer.function(out, function)?;
        }
        printer.declarations(out)
    }
}

fn escaped(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |out| {
        bytes.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => out.write_char(byte.into()),
            _ => write!(out, "\\{byte:02X}"),
        })
    })
}

/// A name, in quotes if it needs them.
fn quoted(name: &str) -> impl Display {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
        && !name.starts_with(|first: char| first.is_ascii_digit());
    fmt::from_fn(
        move |out| if is_plain { out.write_str(name) } else { write!(out, "\"{}\"", escaped(name.as_bytes())) },
    )
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Linkage, locality, visibility and thread-local model.
fn properties(global: &Global) -> String {
    let linkage = match global.linkage {
        Linkage::External if global.kind == GlobalKind::ExternalVariable => "external ",
        Linkage::External => "",
        Linkage::Internal => "internal ",
        Linkage::Private => "private ",
        Linkage::Weak if global.is_defined() => "weak ",
        Linkage::Weak => "extern_weak ",
        Linkage::Common => "common ",
    };
    let visibility = match global.visibility {
        Visibility::Default => "",
        Visibility::Hidden => "hidden ",
        Visibility::Protected => "protected ",
    };
    let model = match global.thread_local {
        None => "",
        Some(ThreadLocal::GeneralDynamic) => "thread_local ",
        Some(ThreadLocal::LocalDynamic) => "thread_local(localdynamic) ",
        Some(ThreadLocal::InitialExec) => "thread_local(initialexec) ",
        Some(ThreadLocal::LocalExec) => "thread_local(localexec) ",
    };
    [linkage, if global.dso_local { "dso_local " } else { "" }, visibility, model].concat()
}

/// Section, comdat and alignment, each after `separator`.
fn placement(global: &Global, separator: &str) -> String {
    let section = global.section.as_ref().map(|name| format!("section \"{}\"", escaped(name.as_bytes())));
    let comdat = global.comdat.as_ref().map(|name| format!("comdat(${})", quoted(name)));
    let is_variable = matches!(global.kind, GlobalKind::Variable(_));
    let align = (is_variable || global.align.bytes() > 1).then(|| format!("align {}", global.align.bytes()));
    [section, comdat, align].into_iter().flatten().flat_map(|part| [separator.into(), part]).collect()
}

impl Printer<'_> {
    /// A constant `ptr`.
    fn address(&self, symbol: Symbol, addend: i64) -> String {
        let global = self.module.global(symbol);
        let base = match (&global.kind, self.labels.get(&symbol)) {
            (&GlobalKind::Label { function }, Some(block @ Block(1..))) => {
                format!("blockaddress({}, %b{})", self.address(function, 0), block.0)
            }
            // This is what LLVM leaves of the address of a block that is gone.
            (GlobalKind::Label { .. }, _) => "inttoptr (i64 1 to ptr)".into(),
            _ => format!("@{}", quoted(&global.name)),
        };
        if addend == 0 { base } else { format!("getelementptr (i8, ptr {base}, i64 {addend})") }
    }

    fn variables(&self, out: &mut impl Write) -> fmt::Result {
        let globals = self.module.globals();
        for comdat in globals.iter().filter_map(|global| global.comdat.as_ref()).collect::<BTreeSet<_>>() {
            writeln!(out, "${} = comdat any", quoted(comdat))?;
        }
        for (symbol, global) in (0..).map(Symbol).zip(globals) {
            let definition = match global.kind {
                GlobalKind::Variable(ref data) => {
                    let keyword = if data.constant { "constant" } else { "global" };
                    format!("{keyword} {}{}", self.initializer(data), placement(global, ", "))
                }
                GlobalKind::ExternalVariable => format!("global [0 x i8]{}", placement(global, ", ")),
                GlobalKind::Alias { target, .. } if self.module.details(symbol).is_indirect => {
                    format!("ifunc void (), ptr {}", self.address(target, 0))
                }
                GlobalKind::Alias { target, addend } => {
                    let ty = match (self.module.details(symbol).alias_size, &self.module.global(target).kind) {
                        (Some(size), _) | (None, &GlobalKind::Variable(Data { size, .. })) => format!("[{size} x i8]"),
                        _ => "void ()".into(),
                    };
                    format!("alias {ty}, {}{}", if addend == 0 { "ptr " } else { "" }, self.address(target, addend))
                }
                _ => continue,
            };
            writeln!(out, "@{} = {}{definition}", quoted(&global.name), properties(global))?;
        }
        let entry = |(entry, key): (Constructor, Option<Symbol>)| {
            let key = key.map_or("null".into(), |key| self.address(key, 0));
            format!("{{ i32 {}, ptr {}, ptr {key} }}", entry.priority, self.address(entry.function, 0))
        };
        let retained =
            globals.iter().filter(|global| global.retained).map(|global| format!("@{}", quoted(&global.name)));
        for (name, ty, items) in [
            ("global_ctors", "{ i32, ptr, ptr }", self.module.keyed_constructors().map(entry).collect::<Vec<_>>()),
            ("global_dtors", "{ i32, ptr, ptr }", self.module.keyed_destructors().map(entry).collect()),
            ("used", "ptr", retained.collect()),
        ] {
            if !items.is_empty() {
                let list = joined(items.iter().map(|item| format!("{ty} {item}")));
                writeln!(out, "@llvm.{name} = appending global [{} x {ty}] [{list}]", items.len())?;
            }
        }
        Ok(())
    }

    /// The type and the value of a variable.
    fn initializer(&self, data: &Data) -> String {
        let mut fields = Vec::new();
        let (mut chunks, mut position) = (&data.chunks[..], 0);
        for relocation in data.relocations.iter().map(Some).chain([None]) {
            let stop = relocation.map_or(data.size, |relocation| relocation.offset);
            while position < stop {
                let ended = chunks.partition_point(|chunk| chunk.offset + chunk.bytes.len() as u64 <= position);
                chunks = &chunks[ended..];
                let (length, text) = match chunks.first() {
                    Some(chunk) if chunk.offset <= position => {
                        let bytes = &chunk.bytes[(position - chunk.offset) as usize..];
                        let length = (stop - position).min(bytes.len() as u64);
                        (length, format!("c\"{}\"", escaped(&bytes[..length as usize])))
                    }
                    next => (next.map_or(stop, |chunk| chunk.offset.min(stop)) - position, "zeroinitializer".into()),
                };
                fields.push((format!("[{length} x i8]"), text));
                position += length;
            }
            fields.extend(relocation.map(|relocation| self.relocation(relocation)));
            position += relocation.map_or(0, |relocation| relocation.size.into());
        }
        match &fields[..] {
            [] => "[0 x i8] zeroinitializer".into(),
            [(ty, value)] => format!("{ty} {value}"),
            _ => {
                let values = joined(fields.iter().map(|(ty, value)| format!("{ty} {value}")));
                format!("<{{ {} }}> <{{ {values} }}>", joined(fields.iter().map(|(ty, _)| ty)))
            }
        }
    }

    fn relocation(&self, &Relocation { size, symbol, minus, addend, .. }: &Relocation) -> (String, String) {
        let address = self.address(symbol, addend);
        let Some(minus) = minus else { return ("ptr".into(), address) };
        let minus = self.address(minus, 0);
        let difference = format!("sub (i64 ptrtoint (ptr {address} to i64), i64 ptrtoint (ptr {minus} to i64))");
        if size == 8 { ("i64".into(), difference) } else { ("i32".into(), format!("trunc (i64 {difference} to i32)")) }
    }

    fn declarations(&self, out: &mut impl Write) -> fmt::Result {
        let module = self.module;
        let values = module.functions.iter().flat_map(|function| &function.values);
        let routines = values.filter_map(|value| match value.definition {
            Definition::Constant(Constant::Symbol(symbol, _)) if symbol.index() >= module.globals().len() => {
                Some(symbol)
            }
            _ => None,
        });
        for symbol in (0..module.globals().len()).map(Symbol::new).chain(routines.collect::<BTreeSet<_>>()) {
            let global = module.global(symbol);
            if global.kind == GlobalKind::ExternalFunction && module.builtin(symbol).is_none() {
                let attributes = function::attributes(global.attributes, module.details(symbol));
                writeln!(out, "declare {}void @{}(){attributes}", properties(global), quoted(&global.name))?;
            }
        }
        self.intrinsics.iter().try_for_each(|declaration| writeln!(out, "declare {declaration}"))?;
        let flags = [(module.routines_use_got, "RtLibUseGOT", 1), (module.is_for_library, "PIC Level", 2)];
        let flags: Vec<_> = (self.profiles.len()..).zip(flags.into_iter().filter(|flag| flag.0)).collect();
        if !flags.is_empty() {
            writeln!(out, "!llvm.module.flags = !{{{}}}", joined(flags.iter().map(|(node, _)| format!("!{node}"))))?;
        }
        for (node, (_, name, value)) in flags {
            writeln!(out, "!{node} = !{{i32 7, !\"{name}\", i32 {value}}}")?;
        }
        self.profiles.iter().enumerate().try_for_each(|(index, weights)| {
            writeln!(
                out,
                "!{index} = !{{!\"branch_weights\", {}}}",
                joined(weights.iter().map(|weight| format!("i32 {weight}")))
            )
        })
    }
}
