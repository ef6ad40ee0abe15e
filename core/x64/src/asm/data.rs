//! The assembly of a whole module: sections, symbols and data, around the text of its functions.

use std::fmt::Write;

use regcert_ir::{Data, Global, GlobalKind, Module, Symbol, Visibility};

use super::{Name, Text, check_name, put};
use crate::Error;
use crate::encode::{CODE_ALIGN, TRAP};
use crate::sections::{self, Kind, Reach, Section, Sections};

/// The assembly that defines `functions`, and the variables and aliases of `module`.
pub fn module(module: &Module, functions: &[Text]) -> Result<String, Error> {
    let mut plan = Sections::plan(module);
    let constructors = plan.add_constructors(module);
    module.globals().iter().try_for_each(|global| check_name(&global.name))?;
    plan.list.iter().try_for_each(|section| check_name(&section.name))?;
    let mut text = String::new();
    let open = |text: &mut String, symbol: Symbol, kind: &str, align: u64| {
        let global = module.global(symbol);
        plan.of[symbol.index()].into_iter().for_each(|section| switch_to(text, &plan.list[section]));
        declare(text, global);
        let fill = if global.kind == GlobalKind::Function { TRAP } else { 0 };
        put!(text, "\t.type {0}, @{kind}\n\t.balign {align}, {fill}\n{0}:", Name(&global.name));
    };
    for function in functions {
        open(
            &mut text,
            function.symbol,
            "function",
            module.global(function.symbol).align.bytes().max(CODE_ALIGN.into()),
        );
        put!(text, "{}", function.text);
    }
    let placed: std::collections::HashSet<_> = functions.iter().flat_map(|function| &function.labels).collect();
    let mut loose_labels = Vec::new();
    for (symbol, global) in (0..).map(Symbol).zip(module.globals()) {
        let name = Name(&global.name);
        if sections::reach(module, global) == Reach::Alias {
            put!(text, "\t.set {}, {name}", Name(&sections::alias_name(global)));
        }
        match &global.kind {
            GlobalKind::Variable(data) if sections::is_common(global) => {
                declare(&mut text, global);
                put!(text, "\t.comm {name}, {}, {}", data.size, global.align.bytes());
            }
            GlobalKind::Variable(data) => {
                open(&mut text, symbol, "object", global.align.bytes());
                contents(&mut text, module, data);
                put!(text, "\t.size {name}, {}", data.size);
            }
            &GlobalKind::Alias { target, addend } => {
                declare(&mut text, global);
                put!(text, "\t.set {name}, {}{addend:+}", Name(&module.global(target).name));
            }
            &GlobalKind::Label { function } if !placed.contains(&global.name) => loose_labels.push((function, symbol)),
            GlobalKind::ExternalFunction | GlobalKind::ExternalVariable => declare(&mut text, global),
            _ => {}
        }
    }
    loose_labels.sort_unstable();
    for (_, label) in loose_labels {
        switch_to(&mut text, &plan.list[0]);
        put!(text, "{}:\n\t.byte 0", Name(&module.global(label).name));
    }
    for (section, function) in constructors {
        switch_to(&mut text, &plan.list[section]);
        put!(text, "\t.balign 8\n\t.quad {}", Name(&module.global(function).name));
    }
    put!(text, "\t.section .note.GNU-stack, \"\", @progbits");
    Ok(text)
}

fn switch_to(text: &mut String, section: &Section) {
    let (flags, kind) = match section.kind {
        Kind::Code => ("ax", "progbits"),
        Kind::ReadOnly => ("a", "progbits"),
        Kind::Zeroed => ("aw", "nobits"),
        Kind::Writable => ("aw", "progbits"),
        Kind::ThreadZeroed => ("awT", "nobits"),
        Kind::Thread => ("awT", "progbits"),
        Kind::Constructors => ("aw", "init_array"),
        Kind::Destructors => ("aw", "fini_array"),
        Kind::EarlyConstructors => ("aw", "preinit_array"),
    };
    let retained = if section.is_retained { "R" } else { "" };
    put!(text, "\t.section {}, \"{flags}{retained}\", @{kind}", Name(&section.name));
}

fn declare(text: &mut String, global: &Global) {
    let name = Name(&global.name);
    if sections::is_weak(global) {
        put!(text, "\t.weak {name}");
    } else if global.is_defined() && !sections::is_local(global) {
        put!(text, "\t.globl {name}");
    }
    match global.visibility {
        Visibility::Hidden if global.is_defined() => put!(text, "\t.hidden {name}"),
        Visibility::Protected if global.is_defined() => put!(text, "\t.protected {name}"),
        _ => {}
    }
}

fn contents(text: &mut String, module: &Module, data: &Data) {
    let (mut chunks, mut done) = (data.chunks.iter().peekable(), 0);
    let ends = data.relocations.iter().map(|relocation| (relocation.offset, Some(relocation)));
    for (end, relocation) in ends.chain([(data.size.max(1), None)]) {
        while done < end {
            while chunks.next_if(|chunk| chunk.offset + chunk.bytes.len() as u64 <= done).is_some() {}
            match chunks.peek() {
                Some(chunk) if chunk.offset <= done => {
                    let rest = &chunk.bytes[(done - chunk.offset) as usize..];
                    let bytes = &rest[..rest.len().min((end - done).min(64) as usize)];
                    ascii(text, bytes);
                    done += bytes.len() as u64;
                }
                next => {
                    let zeros = next.map_or(end, |chunk| chunk.offset.min(end)) - done;
                    put!(text, "\t.zero {zeros}");
                    done += zeros;
                }
            }
        }
        if let Some(relocation) = relocation {
            let name = |symbol| Name(&module.global(symbol).name);
            let minus = relocation.minus.map(|minus| format!("-{}", name(minus))).unwrap_or_default();
            let directive = if relocation.size == 8 { "quad" } else { "long" };
            put!(text, "\t.{directive} {}{minus}{:+}", name(relocation.symbol), relocation.addend);
            done += u64::from(relocation.size);
        }
    }
}

fn ascii(text: &mut String, bytes: &[u8]) {
    text.push_str("\t.ascii \"");
    for &byte in bytes {
        if (byte.is_ascii_graphic() || byte == b' ') && !matches!(byte, b'"' | b'\\') {
            text.push(byte.into());
        } else {
            let _ = write!(text, "\\{byte:03o}");
        }
    }
    text.push_str("\"\n");
}
