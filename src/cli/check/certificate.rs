//! `regcert check` on a certificate. No compiler code is involved.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use object::Endianness;
use object::read::elf::ElfFile64;
use regcert_checker::{Finding, Report, Verdict, certify};
use regcert_model::x64::certificate::Certificate;
use sha2::{Digest, Sha256};

use crate::cli::files;

/// The name of the report on `--source`, of which there is one only if it is the wrong file.
const SOURCE: &str = "(source)";

/// Checks the certificate `text`, which was read from the file `name`.
pub fn check(name: &str, text: &str, object: Option<&Path>, source: Option<&Path>) -> Result<Vec<Report>> {
    let certificate = Certificate::parse(text).map_err(|error| anyhow!("{name}:{}: {}", error.line, error.message))?;
    ensure!(!certificate.functions.is_empty(), "{name} has no function");
    let object = object.map(read_object).transpose()?;
    let wrong_source = source.map(|path| compare_source(&certificate, path)).transpose()?.flatten();
    let mut reports = certify::check(&certificate.functions, object.as_deref());
    reports.extend(wrong_source);
    Ok(reports)
}

fn read_object(path: &Path) -> Result<Vec<u8>> {
    let bytes = files::read(path)?;
    ensure!(bytes.starts_with(b"\x7fELF"), "{} is not an ELF object", files::name(path));
    if let Err(error) = ElfFile64::<Endianness>::parse(&*bytes) {
        bail!("{} cannot be read as ELF64; is it cut short? {error}", files::name(path));
    }
    Ok(bytes)
}

fn compare_source(certificate: &Certificate, path: &Path) -> Result<Option<Report>> {
    let hash: [u8; 32] = Sha256::digest(files::read(path)?).into();
    let message = match certificate.source {
        Some(named) if named == hash => return Ok(None),
        Some(_) => format!("the certificate names another source than {}", files::name(path)),
        None => "the certificate names no source".to_owned(),
    };
    Ok(Some(Report::new(SOURCE, Verdict::Violated, vec![Finding::new("source", message)])))
}
