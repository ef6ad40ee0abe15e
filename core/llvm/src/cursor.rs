//! Tokens, read straight from the bytes.
//!
//! Invariant: a cursor rests on the first byte of a token, or at the end; reading a token also passes the blanks and
//! comments after it.

use std::borrow::Cow;
use std::fmt;

use crate::error::Result;
use crate::{Error, ErrorKind};

/// A name without its sigil. Quoted text keeps its escapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name<'text> {
    Number(u32),
    Text(&'text str),
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

/// Whether a byte is neither a blank nor the start of a comment.
const STARTS_TOKEN: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = 0;
    while byte <= b' ' {
        table[byte as usize] = false;
        byte += 1;
    }
    (table[b';' as usize], table[b'/' as usize]) = (false, false);
    table
};

/// A place in the text.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'text> {
    text: &'text str,
    pub position: usize,
    /// The line of the next token.
    pub line: u32,
    /// The line of the last token read.
    pub last_line: u32,
}

impl<'text> Cursor<'text> {
    pub fn new(text: &'text str) -> Self {
        let mut cursor = Self { text, position: 0, line: 1, last_line: 1 };
        cursor.advance(if text.starts_with('\u{feff}') { 3 } else { 0 });
        cursor
    }

    /// The same place, in a text that stops at `end`.
    pub fn until(self, end: usize) -> Self {
        Self { text: &self.text[..end], ..self }
    }

    #[inline]
    pub fn rest(&self) -> &'text [u8] {
        &self.text.as_bytes()[self.position..]
    }

    pub fn at_end(&self) -> bool {
        self.position == self.text.len()
    }

    /// The next byte, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.position + ahead).copied().unwrap_or(0)
    }

    /// Whether the next token is on the line of the last.
    #[inline]
    pub fn on_same_line(&self) -> bool {
        self.line == self.last_line && !self.at_end()
    }

    /// Passes a token of `length` bytes with no line break in it.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        let end = self.position + length;
        self.last_line = self.line;
        match self.text.as_bytes().get(end..) {
            Some(&[b' ', next, ..]) if STARTS_TOKEN[usize::from(next)] => self.position = end + 1,
            Some(&[next, _, ..]) if STARTS_TOKEN[usize::from(next)] => self.position = end,
            _ => self.skip_blanks(end),
        }
    }

    #[inline(never)]
    fn skip_blanks(&mut self, mut position: usize) {
        let bytes = self.text.as_bytes();
        // As LLVM indents an instruction.
        if let Some([b'\n', b' ', b' ', b'%' | b'a'..=b'z']) = bytes.get(position..position + 4) {
            (self.line, self.position) = (self.line + 1, position + 3);
            return;
        }
        while let Some(&byte) = bytes.get(position) {
            position += match byte {
                b' ' | b'\t' | b'\r' => 1,
                b'\n' => {
                    self.line += 1;
                    1
                }
                b';' => memchr::memchr(b'\n', &bytes[position..]).unwrap_or(bytes.len() - position),
                b'/' if let Some(length) = block_comment_length(&bytes[position..]) => {
                    self.line += memchr::memchr_iter(b'\n', &bytes[position..][..length]).count() as u32;
                    length
                }
                _ => break,
            };
        }
        self.position = position;
    }

    /// Passes `length` bytes, which may hold line breaks.
    pub fn advance_lines(&mut self, length: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.rest()[..length]).count() as u32;
        self.advance(length);
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte("", byte)) }
    }

    #[cold]
    #[inline(never)]
    fn expected_byte(&self, what: &str, byte: u8) -> Error {
        self.expected(&format!("{what}`{}`", byte as char))
    }

    /// After an item of a list, passes a comma and says that there is more, or passes `close`.
    #[inline]
    pub fn more(&mut self, close: u8) -> Result<bool> {
        if self.eat(b',') { Ok(true) } else { self.expect(close).map(|()| false) }
    }

    /// Passes a comma, if what follows it starts with a byte that is `wanted`.
    #[inline]
    pub fn comma_if(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let mut ahead = *self;
        let found = ahead.eat(b',') && wanted(ahead.peek());
        if found {
            *self = ahead;
        }
        found
    }

    /// The letters, digits and `_.$-` that come next; perhaps none.
    #[inline]
    pub fn peek_word(&self) -> &'text str {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !IN_WORD[usize::from(byte)]).unwrap_or(rest.len());
        &self.text[self.position..self.position + length]
    }

    #[inline]
    pub fn word(&mut self) -> &'text str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes()) && !IN_WORD[usize::from(self.peek_at(word.len()))];
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// Reads a word that `lookup` knows.
    #[inline]
    pub fn keyword<T>(&mut self, what: &str, lookup: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let word = self.peek_word();
        let found = lookup(word).ok_or_else(|| self.expected(what))?;
        self.advance(word.len());
        Ok(found)
    }

    /// The value and the length of the number `ahead` bytes on, if it is a whole word of at most 19 digits.
    #[inline]
    pub fn peek_number(&self, ahead: usize) -> Option<(u64, usize)> {
        let (mut value, mut digits) = (0u64, 0);
        for &byte in self.text.as_bytes().get(self.position + ahead..)? {
            match byte {
                b'0'..=b'9' => value = value.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
                _ if IN_WORD[usize::from(byte)] => return None,
                _ => break,
            }
            digits += 1;
        }
        matches!(digits, 1..=19).then_some((value, ahead + digits))
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let (value, length) = self.peek_number(0).ok_or_else(|| self.expected("a number"))?;
        self.advance(length);
        Ok(value)
    }

    /// Reads a quoted string, leaving its escapes as they are.
    pub fn raw_string(&mut self) -> Result<&'text str> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let length = memchr::memchr(b'"', &self.rest()[1..])
            .ok_or_else(|| ErrorKind::Invalid("this string is never closed".into()).at(self.line))?;
        let string = &self.text[self.position + 1..][..length];
        self.advance_lines(length + 2);
        Ok(string)
    }

    /// Reads a quoted string that must be text.
    pub fn string(&mut self) -> Result<String> {
        let raw = self.raw_string()?;
        self.unescape_text(raw).map(Cow::into_owned)
    }

    pub fn unescape_text<'a>(&self, raw: &'a str) -> Result<Cow<'a, str>> {
        if !raw.bytes().any(|byte| byte == b'\\' || byte == 0) {
            return Ok(raw.into());
        }
        let text = String::from_utf8(unescape(raw)).ok().filter(|text| !text.contains('\0'));
        text.map(Cow::Owned).ok_or_else(|| self.unsupported("a name that holds a zero byte or is not UTF-8"))
    }

    /// The name by which the linker knows a global.
    pub fn link_name<'a>(&self, name: Name<'a>) -> Result<Cow<'a, str>> {
        match name {
            Name::Number(number) => Ok(format!("__unnamed_{number}").into()),
            // A leading byte 1 asks that the name not be mangled, which on ELF it never is.
            Name::Text(raw) => self.unescape_text(raw.strip_prefix("\\01").unwrap_or(raw)),
        }
    }

    /// Reads a name that starts with `sigil`.
    #[inline(always)]
    pub fn name(&mut self, sigil: u8) -> Result<Name<'text>> {
        if self.peek() != sigil {
            return Err(self.expected_byte("a name that starts with ", sigil));
        }
        self.position += 1;
        self.bare_name()
    }

    #[inline(always)]
    pub fn bare_name(&mut self) -> Result<Name<'text>> {
        match self.peek_number(0) {
            Some((number, length)) if number < u64::from(u32::MAX) => {
                self.advance(length);
                Ok(Name::Number(number as u32))
            }
            _ => self.text_name().map(Name::Text),
        }
    }

    #[inline(never)]
    fn text_name(&mut self) -> Result<&'text str> {
        match self.peek() {
            b'"' => self.raw_string(),
            first if IN_WORD[usize::from(first)] => Ok(self.word()),
            _ => Err(self.expected("a name")),
        }
    }

    /// Passes one token, or a whole group in brackets.
    pub fn skip(&mut self) -> Result<()> {
        let mut depth = 0usize;
        loop {
            match self.peek() {
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
                _ => {}
            }
            self.skip_token()?;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    pub fn skip_token(&mut self) -> Result<()> {
        match self.peek() {
            b'"' => drop(self.raw_string()?),
            b'/' => return Err(self.expected("a comment that is closed by `*/`")),
            b'!'..=b'~' => self.advance(self.peek_word().len().max(1)),
            _ => return Err(self.expected("more LLVM IR")),
        }
        Ok(())
    }

    /// Passes all up to the first line break outside brackets, strings and comments, and returns a cursor over it.
    pub fn rest_of_line(&mut self) -> Result<Self> {
        let (start, bytes) = (*self, self.rest());
        let (mut length, mut depth) = (0, 0usize);
        let cut_short = || {
            ErrorKind::Invalid("a bracket, a string or a comment that opens here is never closed".into()).at(start.line)
        };
        while let Some(&byte) = bytes.get(length) {
            match byte {
                b'\n' if depth == 0 => break,
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
                b'"' => length += 1 + memchr::memchr(b'"', &bytes[length + 1..]).ok_or_else(cut_short)?,
                b';' => length += memchr::memchr(b'\n', &bytes[length..]).unwrap_or(bytes.len() - length) - 1,
                b'/' => length += block_comment_length(&bytes[length..]).ok_or_else(cut_short)? - 1,
                _ => {}
            }
            length += 1;
        }
        if depth > 0 {
            return Err(cut_short());
        }
        self.advance_lines(length);
        Ok(start.until(start.position + length))
    }

    /// Fails unless all has been read.
    pub fn finish(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    #[cold]
    pub fn expected(&self, expected: &str) -> Error {
        let word = self.peek_word();
        let found = match self.text[self.position..].chars().next() {
            None => "the end of the text".into(),
            Some(first) if word.is_empty() => format!("`{}`", first.escape_debug()),
            Some(_) => format!("`{word:.60}`"),
        };
        let line = if self.at_end() { self.last_line } else { self.line };
        ErrorKind::Syntax { expected: expected.into(), found }.at(line)
    }

    /// An error at the last token read.
    #[cold]
    pub fn error(&self, kind: ErrorKind) -> Error {
        kind.at(self.last_line)
    }

    #[cold]
    pub fn unsupported(&self, construct: impl Into<String>) -> Error {
        self.error(ErrorKind::Unsupported(construct.into()))
    }

    #[cold]
    pub fn invalid(&self, rule: impl Into<String>) -> Error {
        self.error(ErrorKind::Invalid(rule.into()))
    }

    /// Returns `amount`, unless it is over `limit`.
    #[inline]
    pub fn within(&self, what: &'static str, amount: u64, limit: u64) -> Result<u64> {
        if amount <= limit { Ok(amount) } else { Err(self.error(ErrorKind::Limit { what, limit })) }
    }
}

/// The length of the `/* */` comment at the start of `bytes`, if one is there and is closed.
#[cold]
pub(crate) fn block_comment_length(bytes: &[u8]) -> Option<usize> {
    memchr::memmem::find(bytes.strip_prefix(b"/*")?, b"*/").map(|inside| inside + 4)
}

/// The bytes that a string stands for.
pub(crate) fn unescape(raw: &str) -> Vec<u8> {
    let digit = |byte: u8| (byte as char).to_digit(16).unwrap_or(0) as u8;
    let mut bytes = Vec::with_capacity(raw.len());
    let mut rest = raw.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
