//! Runs and certifies the allocation problems of regalloc2's clients with regcert.
