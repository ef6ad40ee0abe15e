//! The executor sees each breach of the ABI, however harmless it would be among friends.

use regcert_simulator::{Case, Job, Kind, Program, Settings, Tester, Verdict};

use crate::{build, corpus, runs};

#[test]
fn sloppy_code_is_caught() {
    let (text, object) = (std::fs::read_to_string(corpus("sloppy.ll")).unwrap(), build("gcc -c", &corpus("sloppy.s")));
    let mut tester = Tester::new().unwrap();
    for (input, expected) in runs(&text) {
        let case = Case { program: Program { text: text.clone(), inputs: vec![input] }, settings: Settings::default() };
        let verdict = match tester.test(&|_: Job| Ok(object.clone()), &case).unwrap() {
            Verdict::Passed => "passes".into(),
            Verdict::Failed(failure) => failure.to_string(),
            Verdict::Invalid(reason) => panic!("{reason}"),
        };
        assert!(verdict.contains(expected), "{:?}: {verdict}", case.program.inputs);
    }
}

#[test]
fn a_damaged_object_is_a_verdict_and_never_a_panic() {
    let (text, object) = (std::fs::read_to_string(corpus("sloppy.ll")).unwrap(), build("gcc -c", &corpus("sloppy.s")));
    let inputs = vec![runs(&text).remove(0).0];
    let (case, mut tester) =
        (Case { program: Program { text, inputs }, settings: Settings::default() }, Tester::new().unwrap());
    let mut unloadable = 0;
    for place in (0..object.len()).step_by(3) {
        let mut damaged = object.clone();
        damaged[place] ^= 0xc1;
        let verdict = tester.test(&|_: Job| Ok(damaged.clone()), &case).unwrap();
        unloadable += usize::from(matches!(verdict, Verdict::Failed(failure) if failure.kind == Kind::BadObject));
    }
    assert!(unloadable > 20, "{unloadable}");
}
