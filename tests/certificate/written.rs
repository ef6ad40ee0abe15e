//! The checker against a certificate written by hand and an outside assembler, with no compiler code involved.

use std::process::Command;

use rayon::prelude::*;
use regcert_checker::certify::check;
use regcert_checker::{Report, Verdict};
use regcert_model::x64::certificate::Certificate;

use crate::support::{assert_proved, corpus, is_rejected, violations};

pub fn assemble(source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("code.s"), folder.path().join("code.o"));
    std::fs::write(&input, source).unwrap();
    let mut command = Command::new("llvm-mc-19");
    command.args(["-triple=x86_64-linux-gnu", "-filetype=obj", "-o"]).arg(&output).arg(&input);
    assert!(command.status().expect("llvm-mc-19 must be installed").success());
    std::fs::read(output).unwrap()
}

fn judge(certificate: &str, object: &[u8]) -> Vec<Report> {
    check(&Certificate::parse(certificate).unwrap().functions, Some(object))
}

#[test]
fn written_code_is_proved() {
    let reports = judge(&corpus("written.cert"), &assemble(&corpus("written.s")));
    assert_proved(&reports);
    assert_eq!(reports.len(), 5);
}

#[test]
fn nothing_is_proved_without_an_object() {
    let reports = check(&Certificate::parse(&corpus("written.cert")).unwrap().functions, None);
    assert!(reports.iter().all(|report| report.verdict == Verdict::Unknown));
}

#[test]
fn each_forgery_is_rejected_for_its_own_reason() {
    let (certificate, assembly, forgeries) = (corpus("written.cert"), corpus("written.s"), corpus("forgeries.txt"));
    let object = assemble(&assembly);
    let paragraphs: Vec<_> = forgeries.split("\n\n").skip(1).collect();
    let miss = |paragraph: &&str| {
        let mut lines = paragraph.lines().filter(|line| !line.starts_with('#'));
        let (rule, cause) = lines.next().and_then(|line| line.split_once(": ")).unwrap();
        let (mut certificate, mut forged) = (certificate.clone(), assembly.clone());
        for line in lines.map(|line| line.replace("\\n", "\n")) {
            let (file, (old, new)) =
                line.split_once(' ').map(|(file, it)| (file, it.split_once(" =>").unwrap())).unwrap();
            let text = if file == "cert" { &mut certificate } else { &mut forged };
            assert_eq!(text.matches(old).count(), 1, "{paragraph}");
            *text = text.replace(old, new.trim_start_matches(' '));
        }
        let reports = judge(&certificate, &if forged == assembly { object.clone() } else { assemble(&forged) });
        (!is_rejected(&reports, rule, cause)).then(|| format!("{paragraph}\n{:?}", violations(&reports)))
    };
    let misses: Vec<_> = paragraphs.par_iter().filter_map(miss).collect();
    assert!(paragraphs.len() > 80 && misses.is_empty(), "{}", misses.join("\n\n"));
}

/// Optimizers leave such stores on paths that are never taken, so a correct program may have one.
#[test]
fn a_store_past_the_end_of_a_variable_is_no_false_alarm() {
    let certificate = corpus("written.cert").replace("mov qword[outgoing]", "mov qword[object:0,56]");
    let assembly = corpus("written.s").replace("qword ptr [rsp], rbx", "qword ptr [rsp+88], rbx");
    assert_proved(&judge(&certificate, &assemble(&assembly)));
}

#[test]
fn the_address_of_outgoing_arguments_is_constant_while_rsp_stays() {
    let certificate = corpus("written.cert").replace("  sub rsp:qword $64\n", "");
    let certificate = certificate.replace("qword[outgoing,32] ;", "qword[outgoing,32] as const ;");
    let assembly = corpus("written.s").replace("    sub rsp, 64\n    lea rcx", "    lea rcx");
    assert_proved(&judge(&certificate, &assemble(&assembly)));
}
