//! The ABI auditor, and our own compiler's use of both calling conventions.

mod cases;
mod command;
mod damage;
mod frames;
mod mutation;
mod own_code;
mod real_code;
mod signatures;
mod tools;
