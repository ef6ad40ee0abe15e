//! The JSON form of problems and solutions.
#![no_main]

use libfuzzer_sys::Corpus;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> Corpus {
    match str::from_utf8(bytes) {
        Ok(source) if regcert_model::text::is_json(source) => regcert_fuzz::exercise_allocations(source),
        _ => return Corpus::Reject,
    }
    Corpus::Keep
});
