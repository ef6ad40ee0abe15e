//! The checker rejects none of the generated programs. They are not run here, which makes a long campaign affordable.
//!
//! `REGCERT_PROGRAMS` sets how many are made, and `REGCERT_FIRST_PROGRAM` the seed of the first.

use regcert::{Compiler, Error, Options};
use regcert_simulator::Abi;
use regcert_simulator::campaign::Space;

use crate::number_from;

#[test]
fn a_generated_program_is_certified() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let (first, count) = (number_from("REGCERT_FIRST_PROGRAM", 0), number_from("REGCERT_PROGRAMS", 2000));
        let mut space = Space::default();
        space.abis = vec![Abi::SysV, Abi::SysV, Abi::SysV, Abi::Win64];
        let mut compilers = [regcert::Abi::SysV, regcert::Abi::Win64].map(|abi| {
            let mut options = Options::default();
            options.abi = abi;
            Compiler::new(options)
        });
        let mut failures = 0;
        for seed in first..first + count {
            let case = space.case(seed as u64);
            let compiler = &mut compilers[usize::from(case.settings.abi == Abi::Win64)];
            let Err(error) = compiler.compile(&case.program.text) else { continue };
            let path = format!("{}/not-certified-{seed}.ll", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&path, case.to_reproducer(&[])).unwrap();
            println!("{path}: {error}");
            if let Error::Rejected { report, .. } = error {
                let line = report.findings[0].line.and_then(|line| case.program.text.lines().nth(line as usize - 1));
                line.into_iter().for_each(|line| println!("{line}"));
            }
            failures += 1;
        }
        assert_eq!(failures, 0, "of {count} programs");
    });
}
