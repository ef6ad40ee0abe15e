//! The auditor, on ELF, COFF, PE and archives.
#![no_main]

use regcert_checker::audit::{Options, audit_bytes};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = audit_bytes(bytes, &Options::default());
});
