//! The certificate reader, and the four links behind it. The input is a certificate, a zero byte, and an object.
#![no_main]

use regcert_model::x64::certificate::Certificate;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    if let Some(Ok(source)) = parts.next().map(str::from_utf8)
        && let Ok(certificate) = Certificate::parse(source)
    {
        regcert_checker::certify::check(&certificate.functions, parts.next());
    }
});
