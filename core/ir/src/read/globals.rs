//! The second pass: lays out named types, then reads each global's properties and initializer.

use rustc_hash::{FxHashMap, FxHashSet};

use super::attributes::{FunctionAttributes, Prefix};
use super::constants::Piece;
use super::cursor::{Cursor, Name};
use super::literal::{Form, Literal};
use super::outline::{Entity, EntityKind, Outline};
use super::types::Ty;
use super::{Bodies, BodyText, Context, Parser};
use crate::error::Result;
use crate::{
    Align, Chunk, Constructor, Data, ErrorKind, Global, GlobalKind, Linkage, Module, Passing, Relocation, Symbol,
    ThreadLocal, Visibility, limits,
};

pub(super) fn read(outline: Outline<'_>) -> Result<(Module, Bodies<'_>)> {
    let Outline { source_name, mut context, types, entities, block_addresses } = outline;
    let mut module = Module::default();
    module.source_name = source_name;
    lay_out_types(&mut context, &module, &types)?;
    let is_special = |entity: &Entity<'_>| matches!(entity.name, Name::Text(name) if name.starts_with("llvm."));
    let (special, entities): (Vec<_>, Vec<_>) = entities.into_iter().partition(is_special);
    for entity in &entities {
        declare(&mut module, entity)?;
    }
    declare_labels(&mut context, &mut module, &block_addresses);

    let mut bodies = Vec::new();
    for (index, &Entity { kind, cursor, .. }) in entities.iter().enumerate() {
        let symbol = Symbol::new(index);
        let mut global = module.global(symbol).clone();
        let mut parser = Parser::new(cursor, &context, &module);
        if kind == EntityKind::Variable {
            parser.variable(&mut global)?;
        } else {
            let passing = parser.function(&mut global)?;
            context.declared_passing.extend(passing.map(|passing| (symbol, passing)));
        }
        if global.kind == GlobalKind::Function {
            bodies.push(BodyText { symbol, cursor });
        }
        *module.global_mut(symbol) = global;
    }
    resolve_aliases(&mut module)?;
    for entity in special.iter().filter(|entity| entity.kind != EntityKind::Declaration) {
        special_variable(&context, &mut module, entity)?;
    }
    Ok((module, Bodies { context, bodies }))
}

/// A type that holds types with no layout yet is put off until they have one, so each is read at most twice.
fn lay_out_types<'text>(
    context: &mut Context<'text>,
    module: &Module,
    types: &[(Name<'text>, Cursor<'text>)],
) -> Result<()> {
    let mut texts = FxHashMap::default();
    for &(name, cursor) in types {
        if texts.insert(name, cursor).is_some() {
            return Err(cursor.error(ErrorKind::Redefined(format!("%{name}"))));
        }
    }
    let mut put_off = FxHashSet::default();
    let mut stack: Vec<_> = types.iter().rev().copied().collect();
    while let Some((name, cursor)) = stack.pop() {
        if context.named_types.contains_key(&name) {
            continue;
        }
        let mut parser = Parser::new(cursor, context, module);
        let ty = parser.ty()?;
        parser.finish()?;
        let Parser { aggregates, unresolved, .. } = parser;
        if unresolved.is_empty() {
            context.aggregates.extend(aggregates);
            context.named_types.insert(name, ty);
            continue;
        }
        if !put_off.insert(name) {
            return Err(cursor.invalid(format!("the type `%{name}` holds itself")));
        }
        stack.push((name, cursor));
        for inner in unresolved {
            let text = texts.get(&inner).ok_or_else(|| cursor.error(ErrorKind::Undefined(format!("%{inner}"))))?;
            stack.push((inner, *text));
        }
    }
    Ok(())
}

fn declare(module: &mut Module, entity: &Entity<'_>) -> Result<()> {
    let name = entity.cursor.link_name(entity.name)?;
    if module.find(&name).is_some() {
        return Err(entity.cursor.error(ErrorKind::Redefined(format!("@{name}"))));
    }
    let kind = match entity.kind {
        EntityKind::Variable => GlobalKind::ExternalVariable,
        EntityKind::Declaration => GlobalKind::ExternalFunction,
        EntityKind::Definition => GlobalKind::Function,
    };
    module.add_global(Global { line: entity.cursor.last_line, ..Global::new(name, kind) });
    Ok(())
}

fn declare_labels<'text>(context: &mut Context<'text>, module: &mut Module, addresses: &[(Name<'text>, Name<'text>)]) {
    for &(function, block) in addresses {
        let function = Parser::new(Cursor::new(""), context, module).resolve(function).ok();
        let Some(function) = function.filter(|&symbol| module.global(symbol).kind == GlobalKind::Function) else {
            continue;
        };
        context.labels.entry(function).or_default().entry(block).or_insert_with(|| {
            let mut name = format!("__label_{}", module.globals().len());
            while module.find(&name).is_some() {
                name.push('_');
            }
            let (line, linkage) = (module.global(function).line, Linkage::Private);
            module.add_global(Global { line, linkage, ..Global::new(name, GlobalKind::Label { function }) })
        });
    }
}

/// Points each alias at a function or a variable.
fn resolve_aliases(module: &mut Module) -> Result<()> {
    for symbol in (0..module.globals().len()).map(Symbol::new) {
        let GlobalKind::Alias { mut target, mut addend } = module.global(symbol).kind else { continue };
        let mut steps = 0..limits::NESTING;
        while let GlobalKind::Alias { target: next, addend: more } = module.global(target).kind {
            let line = module.global(symbol).line;
            steps.next().ok_or_else(|| ErrorKind::Invalid("this chain of aliases does not end".into()).at(line))?;
            (target, addend) = (next, addend.wrapping_add(more));
        }
        module.global_mut(symbol).kind = GlobalKind::Alias { target, addend };
    }
    Ok(())
}

/// Reads one of the arrays through which a module speaks to the back end.
fn special_variable<'text>(context: &Context<'text>, module: &mut Module, entity: &Entity<'text>) -> Result<()> {
    let Name::Text(name @ ("llvm.global_ctors" | "llvm.global_dtors" | "llvm.used" | "llvm.compiler.used")) =
        entity.name
    else {
        let is_note = entity.name == Name::Text("llvm.global.annotations");
        return if is_note { Ok(()) } else { Err(entity.cursor.unsupported(format!("defining `@{}`", entity.name))) };
    };
    let mut parser = Parser::new(entity.cursor, context, module);
    parser.eat_word("appending");
    parser.properties(&mut Global::new(name, GlobalKind::ExternalVariable))?;
    parser.word();
    let ty = parser.ty()?;
    let (mut priority, mut entries) = (None, Vec::new());
    parser.constant(ty, 0, &mut |_, piece| {
        match piece {
            Piece::Leaf(Literal { ty, form: Form::Bits(bits) }) if ty.is_int() => priority = Some(bits as u32),
            Piece::Leaf(Literal { form: Form::Address { symbol, .. }, .. }) => entries.push((priority.take(), symbol)),
            _ => {}
        }
        Ok(())
    })?;
    for (priority, function) in entries {
        match (name, priority) {
            ("llvm.global_ctors", Some(priority)) => module.constructors.push(Constructor { priority, function }),
            ("llvm.global_dtors", Some(priority)) => module.destructors.push(Constructor { priority, function }),
            ("llvm.used", _) => module.global_mut(function).retained = true,
            _ => {}
        }
    }
    Ok(())
}

/// A function's text, up to its body.
pub(super) struct Header<'text> {
    pub prefix: Prefix,
    pub result: Ty,
    pub parameters: Vec<(Ty, Passing, Option<Name<'text>>)>,
    pub variadic: bool,
    pub attributes: FunctionAttributes,
    /// The body, if any, is only a copy of one elsewhere.
    external: bool,
}

impl<'text> Parser<'_, 'text> {
    fn finish(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Reads linkage, visibility and their like, and says whether the real definition is elsewhere.
    fn properties(&mut self, global: &mut Global) -> Result<bool> {
        let mut external = false;
        loop {
            self.address_space()?;
            let before = self.cursor;
            match self.word() {
                "private" => global.linkage = Linkage::Private,
                "internal" => global.linkage = Linkage::Internal,
                "weak" | "weak_odr" | "linkonce" | "linkonce_odr" => global.linkage = Linkage::Weak,
                "common" => global.linkage = Linkage::Common,
                "extern_weak" => (global.linkage, external) = (Linkage::Weak, true),
                "external" | "available_externally" => external = true,
                "dso_local" => global.dso_local = true,
                "hidden" => global.visibility = Visibility::Hidden,
                "protected" => global.visibility = Visibility::Protected,
                "thread_local" => global.thread_local = Some(self.thread_local_model()?),
                "default" | "dso_preemptable" | "unnamed_addr" | "local_unnamed_addr" | "externally_initialized" => {}
                word @ ("appending" | "dllimport" | "dllexport") => return Err(self.unsupported(format!("`{word}`"))),
                _ => {
                    self.cursor = before;
                    return Ok(external);
                }
            }
        }
    }

    fn thread_local_model(&mut self) -> Result<ThreadLocal> {
        if !self.eat(b'(') {
            return Ok(ThreadLocal::GeneralDynamic);
        }
        let model = self.keyword("a thread-local model", |word| match word {
            "localdynamic" => Some(ThreadLocal::LocalDynamic),
            "initialexec" => Some(ThreadLocal::InitialExec),
            "localexec" => Some(ThreadLocal::LocalExec),
            _ => None,
        })?;
        self.expect(b')').map(|()| model)
    }

    /// Reads a section, a comdat, an alignment or a metadata attachment, if one is next.
    fn placement(&mut self, global: &mut Global) -> Result<bool> {
        if self.eat_word("section") {
            global.section = Some(self.string()?).filter(|name| !name.is_empty());
        } else if self.eat_word("align") {
            global.align = self.alignment()?;
        } else if self.eat_word("comdat") {
            global.comdat = Some(global.name.clone());
            if self.eat(b'(') {
                let name = self.name(b'$')?;
                global.comdat = Some(self.link_name(name)?.into_owned());
                self.expect(b')')?;
            }
        } else if self.peek() == b'!' {
            self.attachment()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn variable(&mut self, global: &mut Global) -> Result<()> {
        let has_no_initializer = matches!(self.peek_word(), "external" | "extern_weak");
        let external = self.properties(global)?;
        let before = self.cursor;
        let constant = match self.word() {
            "global" => false,
            "constant" => true,
            "alias" => return self.alias(global),
            "ifunc" => return Err(self.unsupported("`ifunc`")),
            _ => return Err(before.expected("`global`, `constant` or `alias`")),
        };
        let ty = self.ty()?;
        global.align = self.try_layout(ty).map_or(Align::BYTE, |layout| layout.align);
        if !has_no_initializer {
            let size = self.within("the size of a variable", self.layout(ty)?.size, limits::OBJECT)?;
            let mut data = Data { size, constant, ..Data::default() };
            self.constant(ty, 0, &mut |offset, piece| write_piece(&mut data, offset, piece))?;
            if !external {
                global.kind = GlobalKind::Variable(data);
            }
        }
        while self.eat(b',') {
            if !self.placement(global)? {
                let word = self.word();
                if !word.contains("sanitize") {
                    return Err(self.unsupported(format!("`{word}` on a variable")));
                }
            }
        }
        if self.eat(b'#') {
            self.number()?;
        }
        self.finish()
    }

    fn alias(&mut self, global: &mut Global) -> Result<()> {
        self.ty()?;
        self.expect(b',')?;
        let untyped = super::constants::starts_constant(self.peek_word());
        match if untyped { self.literal(crate::Type::Ptr)? } else { self.typed_literal()? }.form {
            Form::Address { symbol, minus: None, addend } => global.kind = GlobalKind::Alias { target: symbol, addend },
            _ => return Err(self.invalid("an alias must name a place in a global")),
        }
        self.finish()
    }

    /// Reads a function's properties, and returns how its result and parameters are passed, unless all are plain.
    fn function(&mut self, global: &mut Global) -> Result<Option<(Passing, Vec<Passing>)>> {
        let header = self.header(global)?;
        global.attributes = header.attributes.kept;
        if header.external && global.kind == GlobalKind::Function {
            global.kind = GlobalKind::ExternalFunction;
        }
        if global.kind == GlobalKind::Function {
            let is_local = matches!(global.linkage, Linkage::Internal | Linkage::Private);
            let convention = (header.prefix.preserves_most && !is_local).then_some("preserve_mostcc");
            if let Some(name) = header.attributes.refused.or(convention) {
                return Err(self.unsupported(format!("`{name}` on a function")));
            }
        }
        let passing: Vec<_> = header.parameters.iter().map(|&(_, passing, _)| passing).collect();
        let all_plain = passing.iter().chain([&header.prefix.passing]).all(|&passing| passing == Passing::Plain);
        let has_aggregate = header.parameters.iter().any(|(ty, ..)| matches!(ty, Ty::Aggregate(_)));
        Ok((!all_plain && !has_aggregate).then_some((header.prefix.passing, passing)))
    }

    pub(super) fn header(&mut self, global: &mut Global) -> Result<Header<'text>> {
        while self.peek() == b'!' {
            self.attachment()?;
        }
        let external = self.properties(global)?;
        let (prefix, result) = (self.prefix()?, self.ty()?);
        self.name(b'@')?;
        self.expect(b'(')?;
        let (parameters, attributes) = (Vec::new(), FunctionAttributes::default());
        let mut header = Header { prefix, result, parameters, variadic: false, attributes, external };
        let mut more = !self.eat(b')');
        while more && !header.variadic {
            header.variadic = self.eat_word("...");
            if !header.variadic {
                let ty = self.ty()?;
                let passing = self.parameter_attributes(ty)?;
                header.parameters.push((ty, passing, if self.peek() == b'%' { Some(self.name(b'%')?) } else { None }));
            }
            more = self.more(b')')?;
        }
        while !self.at_end() && self.peek() != b'{' {
            if let word @ ("gc" | "prefix" | "prologue" | "partition") = self.peek_word() {
                return Err(self.unsupported(format!("`{word}` on a function")));
            } else if self.eat_word("personality") {
                // With no `invoke`, which is refused, nothing can call it.
                self.typed_literal()?;
            } else if !self.address_space()? && !self.placement(global)? {
                self.function_attribute_or_group(&mut header.attributes)?;
            }
        }
        Ok(header)
    }
}

fn write_piece(data: &mut Data, offset: u64, piece: Piece) -> Result<(), ErrorKind> {
    match piece {
        Piece::Filled(..) => {}
        Piece::Bytes(bytes) => write_bytes(data, offset, &bytes),
        Piece::Leaf(literal) => write_literal(data, offset, literal)?,
    }
    Ok(())
}

fn write_literal(data: &mut Data, offset: u64, Literal { ty, form }: Literal) -> Result<(), ErrorKind> {
    let size = ty.store_size() as usize;
    match form {
        Form::Undef | Form::Poison => {}
        Form::Bits(bits) => write_bytes(data, offset, &bits.to_le_bytes()[..size]),
        Form::Wide(words) => {
            write_bytes(data, offset, &words.iter().flat_map(|word| word.to_le_bytes()).take(size).collect::<Vec<_>>());
        }
        Form::Address { symbol, minus, addend } if ty.bits() == 64 || (ty.bits() == 32 && minus.is_some()) => {
            data.relocations.push(Relocation { offset, size: size as u8, symbol, minus, addend });
        }
        Form::Vector(lanes) if ty.scalar().bits().is_multiple_of(8) => {
            for (index, lane) in lanes.into_iter().enumerate() {
                write_literal(data, offset + index as u64 * u64::from(lane.ty.store_size()), lane)?;
            }
        }
        Form::Vector(lanes) => write_bytes(data, offset, &pack_lanes(&lanes, size)?),
        Form::Address { .. } => {
            return Err(ErrorKind::Unsupported(format!("an address cut to {ty} in an initializer")));
        }
        Form::Operation(op, _) => {
            return Err(ErrorKind::Unsupported(format!("this `{}` expression in an initializer", op.name())));
        }
    }
    Ok(())
}

/// The bytes of a vector whose lanes are not whole bytes.
fn pack_lanes(lanes: &[Literal], size: usize) -> Result<Vec<u8>, ErrorKind> {
    let mut bytes = vec![0; size];
    for (index, lane) in lanes.iter().enumerate() {
        let words = match &lane.form {
            Form::Bits(bits) => std::slice::from_ref(bits),
            Form::Wide(words) => words,
            Form::Undef | Form::Poison => continue,
            _ => return Err(ErrorKind::Unsupported(format!("an expression as a lane of {}", lane.ty))),
        };
        let width = lane.ty.bits() as usize;
        for bit in (0..width).filter(|bit| words[bit / 64] >> (bit % 64) & 1 == 1) {
            bytes[(index * width + bit) / 8] |= 1 << ((index * width + bit) % 8);
        }
    }
    Ok(bytes)
}

fn write_bytes(data: &mut Data, offset: u64, bytes: &[u8]) {
    /// A longer run of zeros ends a chunk.
    const GAP: u64 = 64;
    if bytes.iter().all(|&byte| byte == 0) {
        return;
    }
    match data.chunks.last_mut() {
        Some(chunk) if offset - chunk.offset <= chunk.bytes.len() as u64 + GAP => {
            chunk.bytes.resize((offset - chunk.offset) as usize, 0);
            chunk.bytes.extend_from_slice(bytes);
        }
        _ => data.chunks.push(Chunk { offset, bytes: bytes.to_vec() }),
    }
}
