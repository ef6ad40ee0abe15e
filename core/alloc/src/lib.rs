//! Register allocators for any machine.
