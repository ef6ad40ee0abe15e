//! The reader of the rule language.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(source) = str::from_utf8(bytes) {
        let _ = regcert_rules::read(source);
    }
});
