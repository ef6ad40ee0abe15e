//! Link 3: each rewrite is an instance of a proved rule.
