//! x86-64 code as data.
