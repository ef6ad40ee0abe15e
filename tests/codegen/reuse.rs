//! A compiler that is kept has no memory of earlier modules, whether they compiled or not.

use std::fs;

use regcert::{Compiler, Options, compile};

use super::corpus;

#[test]
fn a_kept_compiler_makes_what_a_new_one_does() {
    let folders =
        ["ir/codegen", "ir/regressions", "ir/input/refused"].map(|folder| fs::read_dir(corpus(folder)).unwrap());
    let mut paths: Vec<_> = folders.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort_by(|one, other| one.file_name().cmp(&other.file_name()));
    let mut options = Options::default();
    (options.certificate, options.jobs) = (true, 1.try_into().ok());
    let (mut compiler, mut compiled) = (Compiler::new(options.clone()), 0);
    for path in &paths {
        let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        let [kept, new] = [compiler.compile(&text), compile(&text, &options)].map(|outcome| {
            outcome.map(|it| (it.object, it.certificate, it.stats.instructions)).map_err(|error| error.to_string())
        });
        assert!(kept == new, "{}", path.display());
        compiled += usize::from(kept.is_ok());
    }
    assert!(compiled > 20 && compiled < paths.len(), "{compiled}");
}
