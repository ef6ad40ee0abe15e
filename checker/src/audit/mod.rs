//! The ABI audit: proves a calling convention on all paths of a function, from its bytes.
