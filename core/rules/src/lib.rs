//! The peephole rules of regcert, as data, and their reader.
//!
//! The compiler's rewriter, the prover and the checker all read [`BUILT_IN`]. There is no matcher here: the rewriter and
//! the checker each have their own.
//!
//! ```
//! let rules = regcert_rules::read("zero: mov a:W, 0 => xor a:32, a:32  if dead(flags)  for W = 32 | 64")?;
//! assert_eq!((rules[0].name, rules[0].forms.len()), ("zero", 2));
//! # Ok::<(), regcert_rules::ReadError>(())
//! ```

pub mod division;
mod expr;
mod reader;
mod rule;

use std::sync::LazyLock;

use reader::Unread;

pub use expr::{Expr, Operator};
pub use reader::{ReadError, read};
pub use rule::{Condition, Flag, Form, Guard, Kind, Place, Registers, Relation, Rule, Template, Var};

/// The text of the built-in rules.
pub const BUILT_IN: &str = include_str!("../x64.rules");

/// The built-in rules, read on first use.
pub fn built_in() -> &'static [Rule<'static>] {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| read(BUILT_IN).expect("the built-in rules are well formed"));
    &RULES
}

/// One of the built-in rules. The others stay unread, which a small compilation gains by.
#[doc(hidden)]
pub fn built_in_rule(name: &str) -> Option<&'static Rule<'static>> {
    static RULES: LazyLock<Unread> =
        LazyLock::new(|| Unread::new(BUILT_IN).expect("the built-in rules are well formed"));
    RULES.rule(name)
}
