//! A register allocator and x86-64 back end whose every compilation is certified by an independent checker.
