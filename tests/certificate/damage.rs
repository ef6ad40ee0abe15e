//! Damaged files. A flipped bit passes only if it changes no meaning, and no damage makes the checker panic.

use iced_x86::{Decoder, Formatter, IntelFormatter, Mnemonic};
use object::{Object, ObjectSection, SectionKind};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rayon::prelude::*;
use regcert_checker::Verdict;
use regcert_checker::certify::{Certifier, ExpectedCode, check, check_object};
use regcert_model::x64::certificate::Certificate;

use crate::support::{assert_proved, corpus};
use crate::written::assemble;

fn expected_code(certificate: &str) -> Vec<ExpectedCode> {
    let (functions, mut certifier) = (Certificate::parse(certificate).unwrap().functions, Certifier::default());
    functions.iter().map(|function| certifier.function(function).unwrap()).collect()
}

fn flipped(object: &[u8], bit: usize) -> Vec<u8> {
    let mut object = object.to_vec();
    object[bit / 8] ^= 1 << (bit % 8);
    object
}

/// Each instruction with its address. One `nop` is as good as another.
fn disassembly(code: &[u8]) -> Vec<(u64, String)> {
    let mut formatter = IntelFormatter::new();
    let instructions = Decoder::new(64, code, 0).into_iter().filter(|it| it.mnemonic() != Mnemonic::Nop);
    let line = |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        (instruction.ip(), text)
    };
    instructions.map(line).collect()
}

/// Flips each bit of the code, of the read-only data, and of the relocations of both. Returns how many were rejected.
pub fn flip_every_bit(certificate: &str, object: &[u8]) -> usize {
    let expected = expected_code(certificate);
    assert_proved(&check_object(&expected, object));
    let mut rejected = 0;
    for section in object::File::parse(object).unwrap().sections() {
        let name = section.name().unwrap();
        let target = name.strip_prefix(".rela").unwrap_or(name);
        if !target.starts_with(".text") && !target.starts_with(".rodata") {
            continue;
        }
        let (start, size) = section.file_range().map(|(start, size)| (start as usize, size as usize)).unwrap();
        let is_rejected = |&bit: &usize| {
            let damaged = flipped(object, bit);
            if check_object(&expected, &damaged).iter().any(|report| report.verdict == Verdict::Violated) {
                return true;
            }
            let (old, new) = (&object[start..start + size], &damaged[start..start + size]);
            let means_the_same = if section.kind() == SectionKind::Text {
                disassembly(old) == disassembly(new)
            } else {
                // The type of a relocation, between GOTPCREL and GOTPCRELX.
                let at = bit / 8 - start;
                target != name && at % 24 == 8 && matches!((old[at], new[at]), (9, 41) | (41, 9))
            };
            assert!(means_the_same, "bit {} of {name}+{:#x} is not checked", bit % 8, bit / 8 - start);
            false
        };
        rejected += (8 * start..8 * (start + size)).into_par_iter().filter(is_rejected).count();
    }
    rejected
}

#[test]
fn a_flipped_bit_in_assembled_code_is_rejected_or_means_the_same() {
    assert!(flip_every_bit(&corpus("written.cert"), &assemble(&corpus("written.s"))) > 4000);
}

#[test]
fn a_flipped_bit_in_compiled_code_is_rejected_or_means_the_same() {
    let mut options = regcert::Options::default();
    options.certificate = true;
    let compiled = regcert::compile(&corpus("sample.ll"), &options).unwrap();
    assert!(flip_every_bit(&compiled.certificate.unwrap(), &compiled.object) > 4000);
}

#[test]
fn no_flipped_bit_or_cut_anywhere_in_an_object_panics() {
    let (expected, object) = (expected_code(&corpus("written.cert")), assemble(&corpus("written.s")));
    (0..8 * object.len()).into_par_iter().for_each(|bit| {
        assert!(!check_object(&expected, &flipped(&object, bit)).is_empty());
    });
    for length in 0..object.len() {
        assert!(check_object(&expected, &object[..length]).iter().any(|report| report.verdict == Verdict::Violated));
    }
}

/// Cuts `text` into runs of digits, runs of letters, and single other characters.
fn tokens(text: &str) -> Vec<&str> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic() || !byte.is_ascii());
    let runs = text.as_bytes().chunk_by(|a, b| class(a) == class(b) && class(a) != (false, false));
    runs.map(|run| str::from_utf8(run).unwrap()).collect()
}

#[test]
fn no_damaged_certificate_panics() {
    const EDGES: [&str; 10] = ["0", "1", "2", "3", "16", "255", "65535", "2147483647", "2147483648", "4294967295"];
    let object = assemble(&corpus("written.s"));
    let text = Certificate::parse(&corpus("written.cert")).unwrap().to_text();
    let original = tokens(&text);
    let (words, numbers): (Vec<usize>, Vec<usize>) = (0..original.len())
        .filter(|&at| original[at].starts_with(char::is_alphanumeric))
        .partition(|&at| original[at].starts_with(char::is_alphabetic));
    let pick = |items: &[usize]| prop::sample::select(items.to_vec());
    let change = prop_oneof![
        (pick(&numbers), prop::sample::select(&EDGES[..])).prop_map(|(at, new)| (at, new.to_owned())),
        (pick(&words), pick(&words)).prop_map(|(at, other)| (at, original[other].to_owned())),
        (0..original.len()).prop_map(|at| (at, String::new())),
    ];
    let config = Config { failure_persistence: None, rng_seed: RngSeed::Fixed(5), ..Config::default() };
    let cases = if config.cases == 256 { 3000 } else { config.cases };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().unwrap();
    proptest!(Config { cases, ..config }, |(changes in prop::collection::vec(change, 1..3))| {
        let mut damaged = original.clone();
        changes.iter().for_each(|(at, new)| damaged[*at] = new);
        match Certificate::parse(&damaged.concat()) {
            Ok(certificate) => prop_assert!(!pool.install(|| check(&certificate.functions, Some(&object))).is_empty()),
            Err(error) => prop_assert!((1..=text.lines().count()).contains(&error.line)),
        }
    });
}
