//! A certificate holds for its source, however that is spelled, and for no other.

use std::cell::Cell;
use std::path::Path;

use rayon::prelude::*;
use regcert::model::x64::{Cond, Instr, MachineFunction, Op};
use serde_json::Value;

use crate::command::regcert;
use crate::support::corpus;

/// `text` with the first or the second of each `«one|other»`.
fn version(text: &str, which: usize) -> String {
    let choose = |part: &str| match part.split_once('»') {
        Some((choices, rest)) => choices.split('|').nth(which).unwrap().to_owned() + rest,
        None => part.to_owned(),
    };
    text.split('«').map(choose).collect()
}

/// Writes `NAME.ll`, and compiles it to `NAME.o` and `NAME.cert`.
fn compile(folder: &Path, name: &str, text: &str) {
    std::fs::write(folder.join(format!("{name}.ll")), text).unwrap();
    let (code, said) = regcert(folder, &format!("compile {name}.ll -o {name}.o --certificate {name}.cert"));
    assert_eq!(code, 0, "{said}\n{text}");
}

fn check(folder: &Path, arguments: &str) -> (i32, Vec<Value>) {
    let (code, said) = regcert(folder, &format!("check {arguments} --format json"));
    let report: Value = serde_json::from_str(&said).unwrap_or_else(|_| panic!("{said}"));
    (code, report["functions"].as_array().unwrap().clone())
}

/// What is amiss with the verdicts on one part of the file, if anything.
fn fault(part: &str) -> Option<String> {
    let (title, text) = part.split_once('\n').unwrap();
    let (folder, rule) = (tempfile::tempdir().unwrap(), title.rsplit(": ").next().unwrap());
    let folder = folder.path();
    compile(folder, "right", &version(text, 0));
    compile(folder, "wrong", &version(text, 1));
    assert_eq!(check(folder, "right.cert --object right.o --source right.ll").0, 0, "{title}");

    // The witness was made for the other program, but a forger could mend that.
    let certificate = std::fs::read_to_string(folder.join("wrong.cert")).unwrap();
    let lines: Vec<_> = certificate.lines().filter(|line| !line.starts_with("claims")).collect();
    std::fs::write(folder.join("bare.cert"), lines.join("\n")).unwrap();
    let bare = check(folder, "bare.cert --object wrong.o --source right.ll").0;

    let (code, reports) = check(folder, "wrong.cert --object wrong.o --source right.ll");
    let line = text.lines().position(|line| line.ends_with("; here")).map(|index| index + 1);
    let findings: Vec<_> = reports.iter().flat_map(|report| report["findings"].as_array().unwrap()).collect();
    let is_it = |finding: &&Value| finding["rule"] == rule && line.is_none_or(|line| finding["source"]["line"] == line);
    (code != 1 || bare != 1 || !findings.iter().any(is_it)).then(|| format!("{title}: {code} {bare} {findings:?}"))
}

#[test]
fn the_object_of_another_program_is_rejected() {
    let file = corpus("miscompiles.ll");
    let parts: Vec<_> = file.split("; === ").skip(1).collect();
    let faults: Vec<_> = parts.par_iter().filter_map(|part| fault(part)).collect();
    assert!(parts.len() >= 40 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn comments_and_local_names_do_not_count() {
    let (folder, text) = (tempfile::tempdir().unwrap(), corpus("sample.ll"));
    compile(folder.path(), "sample", &text);
    let respelled =
        format!("; Another comment.\r\n\r\n{}", text.replace("%sum", "%total").replace('\n', " ; more\r\n"));
    std::fs::write(folder.path().join("respelled.ll"), respelled).unwrap();
    for (source, start) in [(" --source respelled.ll", "source"), ("", "machine-function")] {
        let (code, reports) = check(folder.path(), &format!("sample.cert --object sample.o{source}"));
        assert_eq!((code, reports.len()), (0, 2));
        assert!(reports.iter().all(|report| report["verdict"] == "proved" && report["starts_at"] == start));
    }
}

#[test]
fn an_assumption_is_in_the_certificate_and_the_report() {
    let folder = tempfile::tempdir().unwrap();
    compile(folder.path(), "f", "define double @f(double %a, double %b) {\n%r = frem double %a, %b\nret double %r\n}");
    let certificate = std::fs::read_to_string(folder.path().join("f.cert")).unwrap();
    assert!(certificate.contains("assumes library-routines\n"));
    // It is found again, whatever the certificate says.
    std::fs::write(folder.path().join("f.cert"), certificate.replace("assumes library-routines\n", "")).unwrap();
    let (code, reports) = check(folder.path(), "f.cert --object f.o --source f.ll");
    assert_eq!((code, &reports[0]["assumptions"]), (0, &serde_json::json!(["library-routines"])));
    assert!(regcert(folder.path(), "compile f.ll -o f.o --stats").1.contains("library-routines"));
}

/// Were its step taken for fixed, a sum of 0 to n - 1 would pass for n times n.
#[test]
fn a_stride_that_changes_in_its_loop_is_rejected() {
    let text = "define void @f(ptr %to) {\nentry:\nbr label %loop\nloop:\n\
        %n = phi i64 [0, %entry], [%next, %loop]\n%sum = phi i64 [0, %entry], [%more, %loop]\n\
        %square = mul i64 %n, %n\nstore volatile i64 «%square|%sum», ptr %to\n\
        %more = add i64 %sum, %n\n%next = add i64 %n, 1\nbr label %loop\n}\n";
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    compile(folder, "right", &version(text, 0));
    compile(folder, "wrong", &version(text, 1));
    let certificate = std::fs::read_to_string(folder.join("wrong.cert")).unwrap();
    let line = |start| certificate.lines().find(|line| line.starts_with(start)).unwrap();
    let (claims, header) = (line("claims"), line("block b1"));
    let [_, _, n, sum] = header.split(' ').collect::<Vec<_>>()[..] else { panic!("{certificate}") };
    let argument = claims.split(' ').nth(1).unwrap();
    let forged = format!("claims {argument}\ncounters B1:%2+0=1 B1:{n}=1 B1:{sum}=1*{n}");
    std::fs::write(folder.join("forged.cert"), certificate.replace(claims, &forged)).unwrap();
    let (code, said) = regcert(folder, "check forged.cert --object wrong.o --source right.ll");
    assert!(code == 1 && said.contains("a stride is not fixed before its loop"), "{said}");
}

/// The loop of a long division is looked into: no constant and no opcode of it can change unseen.
#[test]
fn a_change_within_a_long_division_is_rejected() {
    thread_local! {
        static CHANGED: Cell<usize> = const { Cell::new(0) };
    }
    fn change(function: &mut MachineFunction) {
        let is_in_loop = |code: &&mut Instr<_>| matches!(code.op, Op::Shld | Op::Sbb | Op::Cmovcc);
        let Some(code) = function.code.iter_mut().filter(is_in_loop).nth(CHANGED.get()) else { return };
        match code.op {
            Op::Shld => code.imm += 1,
            Op::Sbb => code.op = Op::Adc,
            _ => code.cond = code.cond.map(|cond| Cond::ALL[cond as usize ^ 1]),
        }
    }
    let text = "define void @f(ptr %a, ptr %b) {\n%x = load i192, ptr %a\n%y = load i192, ptr %b\n\
        %r = urem i192 %x, %y\nstore i192 %r, ptr %a\nret void\n}";
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let mut options = regcert::Options::default();
        let right = regcert::compile(text, &options).unwrap();
        assert_eq!(Vec::from_iter(right.stats.assumptions.into_keys()), ["wide-integers"]);
        options.tamper = Some(change);
        while let Err(error) = regcert::compile(text, &options) {
            assert!(matches!(error, regcert::Error::Rejected { .. }), "{error}");
            CHANGED.set(CHANGED.get() + 1);
        }
        // It ends only when there is nothing left to change.
        assert!(CHANGED.get() >= 8 && regcert::compile(text, &options).unwrap().object == right.object);
    });
}
