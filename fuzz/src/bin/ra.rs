//! The `.ra` reader, and the allocators and the checker behind it.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(source) = str::from_utf8(bytes) {
        regcert_fuzz::exercise_allocations(source);
    }
});
