//! Cuts a line into tokens.

use super::ReadError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A keyword, a mnemonic or a register variable.
    Word,
    /// A name that starts with a capital, and stands for alternatives.
    Choice,
    Number(i64),
    /// `$name`.
    Constant,
    /// `@name`.
    Address,
    /// `?name`.
    Condition,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub line: u32,
}

const PAIRS: [&str; 7] = ["=>", "==", "!=", "<=", ">=", "<<", ">>"];
const SINGLES: &str = ":;,[]()+-*&|^~<>=/";

/// Appends the tokens of `text`, which has no comment.
pub fn scan<'a>(text: &'a str, line: u32, tokens: &mut Vec<Token<'a>>) -> Result<(), ReadError> {
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let word = || 1 + rest[1..].bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
        let (class, length) = match first {
            'a'..='z' => (Class::Word, word()),
            'A'..='Z' => (Class::Choice, word()),
            '0'..='9' => (Class::Number(number(&rest[..word()], line)?), word()),
            '$' if word() > 1 => (Class::Constant, word()),
            '@' if word() > 1 => (Class::Address, word()),
            '?' if word() > 1 => (Class::Condition, word()),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Class::Symbol, 2),
            _ if SINGLES.contains(first) => (Class::Symbol, 1),
            _ => return Err(ReadError::new(line, format!("unexpected character {first:?}"))),
        };
        tokens.push(Token { class, text: &rest[..length], line });
        rest = rest[length..].trim_start();
    }
    Ok(())
}

fn number(text: &str, line: u32) -> Result<i64, ReadError> {
    let value = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
    value.map(u64::cast_signed).map_err(|_| ReadError::new(line, format!("`{text}` is not a number of 64 bits")))
}
