//! Conjunctions and disjunctions of any length. Z3's own print as no valid SMT-LIB when they have under two terms.

use z3::ast::Bool;

pub fn all(terms: impl IntoIterator<Item = Bool>) -> Bool {
    terms.into_iter().reduce(|earlier, term| earlier & term).unwrap_or_else(|| Bool::from_bool(true))
}

pub fn any(terms: impl IntoIterator<Item = Bool>) -> Bool {
    terms.into_iter().reduce(|earlier, term| earlier | term).unwrap_or_else(|| Bool::from_bool(false))
}
