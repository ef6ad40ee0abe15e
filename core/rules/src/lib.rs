//! The peephole rules of regcert, as data.
