//! Typed SSA for regcert, with a reader and a printer for textual LLVM IR.
