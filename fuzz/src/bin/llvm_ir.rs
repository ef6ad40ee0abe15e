//! The LLVM IR reader. What it accepts must print as text that it accepts again.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(source) = str::from_utf8(bytes) else { return };
    let Ok(module) = regcert_ir::parse(source) else { return };
    let printed = module.to_string();
    if let Err(error) = regcert_ir::parse(&printed) {
        panic!("{error}, in:\n{printed}");
    }
});
