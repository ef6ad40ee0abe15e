//! Certificates: right code is proved, and no forgery or damage passes.

mod command;
mod damage;
mod faults;
mod file;
mod stages;
mod support;
mod written;
