//! `docs/example.md` shows what the compiler really does.

use std::process::Command;

const PAGE: &str = include_str!("../../docs/example.md");
const PROGRAM: &str = "corpus/examples/total.ll";

fn compile(flags: &str) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_regcert")).args(["compile", PROGRAM]).args(flags.split(' ')).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

fn blocks(language: &str) -> Vec<&'static str> {
    PAGE.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[test]
fn each_stage_is_as_printed() {
    assert!(std::fs::read_to_string(PROGRAM).unwrap().contains(blocks("llvm")[0]));

    let (solved, [problem, solution]) = (compile("--emit ra"), blocks("text")[..].try_into().unwrap());
    let posed = regcert::model::text::print_ra(&regcert::model::text::read(&solved).unwrap()[0].problem, None);
    assert!(posed.contains::<&str>(problem) && solved.contains::<&str>(solution), "{solved}");

    let assembly = compile("--emit asm --no-peepholes");
    let code = assembly.lines().map(str::trim).filter(|line| !line.starts_with('.') && !line.ends_with(':'));
    assert!(
        code.filter(|line| !line.is_empty()).eq(blocks("asm")[0].lines().filter(|line| !line.ends_with(':'))),
        "{assembly}"
    );

    let statistics: serde_json::Value = serde_json::from_str(&compile("-o /dev/null --format json")).unwrap();
    let rules = statistics["rules"].as_object().unwrap();
    assert!(rules.len() == 2 && rules.keys().all(|rule| PAGE.contains(&format!("| `{rule}` |"))), "{rules:?}");
}
