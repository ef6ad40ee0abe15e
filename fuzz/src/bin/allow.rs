//! The reader of the auditor's allow file.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(source) = str::from_utf8(bytes) {
        let _ = source.parse::<regcert_checker::audit::AllowList>();
    }
});
