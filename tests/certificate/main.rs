//! Certificates: right code is proved, and no forgery or damage passes.

mod damage;
mod file;
mod support;
mod written;
