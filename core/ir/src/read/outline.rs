//! The first pass: cuts the text into its top-level entities, so that later passes can refer forward.

use memchr::{memchr, memchr_iter, memchr3, memmem, memrchr};

use super::Context;
use super::attributes::FunctionAttributes;
use super::cursor::{Cursor, Name};
use crate::error::Result;
use crate::{ErrorKind, limits};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EntityKind {
    Variable,
    Declaration,
    Definition,
}

/// A global, with its text from after `=`, `declare` or `define`.
pub(super) struct Entity<'text> {
    pub kind: EntityKind,
    pub name: Name<'text>,
    pub cursor: Cursor<'text>,
}

#[derive(Default)]
pub(super) struct Outline<'text> {
    pub source_name: String,
    pub context: Context<'text>,
    /// Each named type, with its text from after `type`.
    pub types: Vec<(Name<'text>, Cursor<'text>)>,
    pub entities: Vec<Entity<'text>>,
    /// The function and the block of each `blockaddress`.
    pub block_addresses: Vec<(Name<'text>, Name<'text>)>,
}

impl<'text> Outline<'text> {
    pub fn of(text: &'text str) -> Result<Self> {
        let mut cursor = Cursor::new(text);
        cursor.within("the size of the text", text.len() as u64, limits::OBJECT)?;
        // Taken for a blank, it would let a comment swallow the lines after it.
        let bytes = text.as_bytes();
        if let Some(at) = memchr_iter(b'\r', bytes).find(|&at| bytes.get(at + 1).is_some_and(|&next| next != b'\n')) {
            let message = "a carriage return stands alone; save the file with LF or CRLF line ends";
            return Err(ErrorKind::Invalid(message.into()).at(1 + memchr_iter(b'\n', &bytes[..at]).count() as u32));
        }
        let mut outline = Self::default();
        while !cursor.at_end() {
            outline.entity(&mut cursor)?;
        }
        outline.find_block_addresses(text);
        Ok(outline)
    }

    fn entity(&mut self, cursor: &mut Cursor<'text>) -> Result<()> {
        match cursor.peek() {
            b'@' => {
                let name = cursor.name(b'@')?;
                cursor.expect(b'=')?;
                self.entities.push(Entity { kind: EntityKind::Variable, name, cursor: rest_of_entity(cursor)? });
            }
            b'%' => {
                let name = cursor.name(b'%')?;
                cursor.expect(b'=')?;
                cursor.expect_word("type")?;
                self.types.push((name, rest_of_entity(cursor)?));
            }
            b'$' => {
                cursor.name(b'$')?;
                cursor.expect(b'=')?;
                cursor.expect_word("comdat")?;
                let selection = cursor.word();
                if selection != "any" {
                    return Err(cursor.unsupported(format!("`comdat {selection}`")));
                }
            }
            b'!' => self.metadata(cursor)?,
            b'^' => drop(rest_of_entity(cursor)?),
            _ => self.keyword_entity(cursor)?,
        }
        Ok(())
    }

    fn keyword_entity(&mut self, cursor: &mut Cursor<'text>) -> Result<()> {
        let before = *cursor;
        match cursor.word() {
            "define" => self.function(cursor, EntityKind::Definition)?,
            "declare" => self.function(cursor, EntityKind::Declaration)?,
            "attributes" => self.attribute_group(cursor)?,
            "target" => self.target(cursor)?,
            "source_filename" => {
                cursor.expect(b'=')?;
                self.source_name = String::from_utf8_lossy(&super::cursor::unescape(cursor.raw_string()?)).into_owned();
            }
            "module" => {
                cursor.expect_word("asm")?;
                if !cursor.raw_string()?.trim().is_empty() {
                    return Err(cursor.unsupported("inline assembly (`module asm`)"));
                }
            }
            "uselistorder" | "uselistorder_bb" => drop(rest_of_entity(cursor)?),
            _ => return Err(before.expected("LLVM IR: a function, a global, a type or metadata")),
        }
        Ok(())
    }

    fn function(&mut self, cursor: &mut Cursor<'text>, kind: EntityKind) -> Result<()> {
        let start = *cursor;
        while cursor.peek() != b'@' {
            cursor.skip()?;
        }
        let name = cursor.name(b'@')?;
        if kind == EntityKind::Definition {
            while cursor.peek() != b'{' {
                // The braces of `!dbg !{}` do not open the body.
                cursor.eat(b'!');
                cursor.skip()?;
            }
            let length = body_length(cursor.rest()).ok_or_else(|| {
                ErrorKind::Invalid(format!("the text ends inside the function `@{name}`")).at(start.last_line)
            })?;
            cursor.advance_lines(length);
        } else {
            rest_of_entity(cursor)?;
        }
        self.entities.push(Entity { kind, name, cursor: start.until(cursor.position) });
        Ok(())
    }

    fn attribute_group(&mut self, cursor: &mut Cursor<'text>) -> Result<()> {
        cursor.expect(b'#')?;
        let number = cursor.number()?;
        cursor.expect(b'=')?;
        cursor.expect(b'{')?;
        let mut attributes = FunctionAttributes::default();
        while !cursor.eat(b'}') {
            cursor.function_attribute(&mut attributes)?;
        }
        self.context.attribute_groups.insert(number, attributes);
        Ok(())
    }

    fn target(&mut self, cursor: &mut Cursor<'text>) -> Result<()> {
        let is_layout = cursor.eat_word("datalayout");
        if !is_layout {
            cursor.expect_word("triple")?;
        }
        cursor.expect(b'=')?;
        let value = cursor.raw_string()?;
        if is_layout {
            self.context.old_integer_alignment = !value.is_empty() && !value.contains("i128:128");
            // The triple, which comes next, makes a better message.
            let foreign =
                value.split('-').any(|part| part == "E" || part.starts_with("p:32") || part.starts_with("p:16"));
            let mut next = *cursor;
            if foreign && next.eat_word("target") && next.peek_word() == "triple" {
                self.target(&mut next)?;
            }
            return if foreign { Err(cursor.unsupported(format!("the data layout `{value}`"))) } else { Ok(()) };
        }
        let is_x86_64 = value.starts_with("x86_64") || value.starts_with("amd64");
        let is_foreign = ["windows", "mingw", "cygwin", "uefi", "apple", "x32"].iter().any(|part| value.contains(part));
        if !value.is_empty() && (!is_x86_64 || is_foreign) {
            return Err(cursor.unsupported(format!("the target `{value}`, which is not x86-64 ELF,")));
        }
        Ok(())
    }

    fn metadata(&mut self, cursor: &mut Cursor<'text>) -> Result<()> {
        let name = cursor.name(b'!')?;
        cursor.expect(b'=')?;
        let mut node = rest_of_entity(cursor)?;
        match name {
            Name::Text("llvm.dependent-libraries" | "llvm.linker.options") if !node.rest().starts_with(b"!{}") => {
                return Err(node.unsupported(format!("`!{name}`")));
            }
            Name::Number(number) if node.rest().starts_with(b"!{!\"branch_weights\"") => {
                let mut weights = Vec::new();
                while !node.at_end() {
                    if node.eat_word("i32") {
                        weights.push((node.word().parse::<i64>().unwrap_or(1) as u32).max(1));
                    } else {
                        node.skip_token()?;
                    }
                }
                self.context.branch_weights.insert(number.into(), weights);
            }
            _ => {}
        }
        Ok(())
    }

    /// A faulty `blockaddress` is passed over here, and reported when its constant is read.
    fn find_block_addresses(&mut self, text: &'text str) {
        let mut cursor = Cursor::new(text);
        for found in memmem::find_iter(text.as_bytes(), "blockaddress") {
            // Going by tokens from the start of the line passes over strings and comments.
            let unread = text.as_bytes().get(cursor.position..found).unwrap_or_default();
            cursor.advance(memrchr(b'\n', unread).unwrap_or(0));
            while cursor.position < found && cursor.skip_token().is_ok() {}
            if cursor.position == found && cursor.eat_word("blockaddress") && cursor.eat(b'(') {
                let function = cursor.name(b'@');
                cursor.eat(b',');
                self.block_addresses.extend(function.ok().zip(cursor.name(b'%').ok()));
            }
        }
    }
}

/// Passes all up to the first line break outside brackets and strings, and returns a cursor over it.
fn rest_of_entity<'text>(cursor: &mut Cursor<'text>) -> Result<Cursor<'text>> {
    let (start, bytes) = (*cursor, cursor.rest());
    let (mut length, mut depth) = (0, 0usize);
    let cut_short =
        || ErrorKind::Invalid("a bracket or a string that opens here is never closed".into()).at(start.line);
    while let Some(&byte) = bytes.get(length) {
        match byte {
            b'\n' if depth == 0 => break,
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            b'"' => length += 1 + memchr(b'"', &bytes[length + 1..]).ok_or_else(cut_short)?,
            b';' => length += memchr(b'\n', &bytes[length..]).unwrap_or(bytes.len() - length) - 1,
            _ => {}
        }
        length += 1;
    }
    if depth > 0 {
        return Err(cut_short());
    }
    cursor.advance_lines(length);
    Ok(start.until(start.position + length))
}

/// The length of the group in braces at the start of `bytes`.
fn body_length(bytes: &[u8]) -> Option<usize> {
    let (mut position, mut depth) = (0, 0usize);
    loop {
        let found = position + memchr3(b'{', b'}', b'"', &bytes[position..])?;
        let line = memrchr(b'\n', &bytes[position..found]).map_or(position, |newline| position + newline);
        position = found + 1;
        match bytes[found] {
            _ if bytes[line..found].contains(&b';') => position += memchr(b'\n', &bytes[position..])?,
            b'"' => position += 1 + memchr(b'"', &bytes[position..])?,
            b'{' => depth += 1,
            _ if depth == 1 => return Some(position),
            _ => depth -= 1,
        }
    }
}
