//! The `optimal` allocator: an exact search with Z3.
