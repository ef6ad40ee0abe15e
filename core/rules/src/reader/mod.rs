//! Reads a file of rules.
//!
//! An entry starts in the first column, and goes on over indented lines. `#` starts a comment.
//!
//! ```text
//! let CHOICE = alternative | …
//! name: instruction; … => instruction; …  if guard, …  for CHOICE = alternative | …
//! ```

mod choices;
mod constants;
mod form;
mod guards;
mod tokens;

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use self::choices::Choice;
use self::tokens::Token;
use crate::Rule;

/// The most forms of one rule.
const MOST_FORMS: usize = 2000;
/// A short line can stand for thousands of forms, so a file is limited in both.
const MOST_BYTES: usize = 4 << 20;
const MOST_FORMS_IN_FILE: usize = 100_000;

/// Why a file of rules cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct ReadError {
    /// The line, from 1.
    pub line: u32,
    /// The cause.
    pub message: String,
}

impl ReadError {
    #[cold]
    fn new(line: u32, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

/// A rule, or without a name a `let`.
struct Entry<'a> {
    name: Option<&'a str>,
    line: u32,
    /// Its text after the name, without comments, each part with its line.
    parts: Vec<(&'a str, u32)>,
}

impl<'a> Entry<'a> {
    fn tokens(&self) -> Result<Vec<Token<'a>>, ReadError> {
        let mut tokens = Vec::new();
        self.parts.iter().try_for_each(|&(text, line)| tokens::scan(text, line, &mut tokens))?;
        Ok(tokens)
    }
}

/// Reads the rules in `text`.
pub fn read(text: &str) -> Result<Vec<Rule<'_>>, ReadError> {
    if text.len() > MOST_BYTES {
        return Err(ReadError::new(1, format!("the file is larger than {} MiB; split it", MOST_BYTES >> 20)));
    }
    let (mut rules, mut forms) = (Vec::new(), 0);
    let mut choices = Vec::new();
    let mut names = HashSet::new();
    for entry in entries(text)? {
        let (name, line, tokens) = (entry.name, entry.line, entry.tokens()?);
        match name {
            None => Choice::read(&tokens, line)?.add_to(&mut choices, line)?,
            Some(name) if names.insert(name) => {
                let rule = rule(name, line, &tokens, &mut choices)?;
                forms += rule.forms.len();
                if forms > MOST_FORMS_IN_FILE {
                    return Err(ReadError::new(
                        line,
                        format!("the file has more than {MOST_FORMS_IN_FILE} forms; split it"),
                    ));
                }
                rules.push(rule);
            }
            Some(name) => return Err(ReadError::new(line, format!("there is already a rule called `{name}`"))),
        }
    }
    Ok(rules)
}

/// A file whose rules are each read when they are first asked for. Each sees every `let`.
pub(crate) struct Unread<'a> {
    rules: HashMap<&'a str, (Entry<'a>, OnceLock<Option<Rule<'a>>>)>,
    choices: Mutex<Vec<Choice<'a>>>,
}

impl<'a> Unread<'a> {
    pub fn new(text: &'a str) -> Result<Self, ReadError> {
        let (mut rules, mut choices) = (HashMap::new(), Vec::new());
        for entry in entries(text)? {
            match entry.name {
                Some(name) => drop(rules.insert(name, (entry, OnceLock::new()))),
                None => choices.push(Choice::read(&entry.tokens()?, entry.line)?),
            }
        }
        Ok(Self { rules, choices: Mutex::new(choices) })
    }

    /// The rule of this name, if it is well formed.
    pub fn rule(&self, name: &str) -> Option<&Rule<'a>> {
        let (name, (entry, known)) = self.rules.get_key_value(name)?;
        known
            .get_or_init(|| rule(name, entry.line, &entry.tokens().ok()?, &mut *self.choices.lock().ok()?).ok())
            .as_ref()
    }
}

fn entries(text: &str) -> Result<Vec<Entry<'_>>, ReadError> {
    let mut entries = Vec::new();
    // A lone carriage return ends a line too, or a comment could swallow the rules after it.
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (text, line) in lines.zip(1..) {
        let mut text = text.split_once('#').map_or(text, |(code, _)| code).trim_end();
        if text.is_empty() {
            continue;
        }
        if !text.starts_with([' ', '\t']) {
            let name;
            (name, text) = head(text).ok_or_else(|| {
                ReadError::new(line, "expected `let`, or a rule's name and `:`; indent a line that continues a rule")
            })?;
            entries.push(Entry { name, line, parts: Vec::new() });
        }
        let entry = entries.last_mut().ok_or_else(|| ReadError::new(line, "an indented line continues no rule"))?;
        entry.parts.push((text, line));
    }
    Ok(entries)
}

/// Splits the first line of an entry into its name and the rest.
fn head(text: &str) -> Option<(Option<&str>, &str)> {
    if let Some(rest) = text.strip_prefix("let").filter(|rest| rest.starts_with([' ', '\t'])) {
        return Some((None, rest));
    }
    let (name, rest) = text.split_once(':')?;
    let name = name.trim_end();
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_');
    is_name.then_some((Some(name), rest))
}

fn rule<'a>(
    name: &'a str,
    line: u32,
    tokens: &[Token<'a>],
    choices: &mut Vec<Choice<'a>>,
) -> Result<Rule<'a>, ReadError> {
    let shared = choices.len();
    let mut clauses = tokens.split(|token| token.text == "for");
    let body = clauses.next().unwrap_or_default();
    for clause in clauses {
        Choice::read(clause, clause.first().map_or(line, |token| token.line))?.add_to(choices, line)?;
    }
    let mut rule = Rule { name, line, variables: Vec::new(), forms: Vec::new() };
    choices::expand(body, choices, &mut |tokens| {
        if rule.forms.len() == MOST_FORMS {
            return Err(ReadError::new(line, format!("`{name}` has more than {MOST_FORMS} forms")));
        }
        rule.forms.push(form::parse(tokens, line, &mut rule.variables)?);
        Ok(())
    })?;
    choices.truncate(shared);
    Ok(rule)
}
