//! The file tests: each listing is followed by what it becomes, and by which rules. `REGCERT_BLESS=1` writes those lines.

use std::collections::BTreeSet;
use std::fs;

use crate::{assembly, corpus, rewrite_and_check};

/// Holds the file to what the rewriter does, and returns the rules that fired.
fn run(name: &str) -> BTreeSet<String> {
    let old = fs::read_to_string(corpus(name)).unwrap();
    let (mut new, mut fired) = (String::new(), BTreeSet::new());
    for line in old.lines().filter(|line| !line.starts_with(' ')) {
        new += &format!("{line}\n");
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (rewritten, records) = rewrite_and_check(&assembly::parse(line));
        let rules: Vec<_> = records.iter().map(|record| record.rule.to_string()).collect();
        if !rules.is_empty() {
            new += &format!("    => {}    by {}\n", assembly::print(&rewritten), rules.join(", "));
        }
        fired.extend(rules);
    }
    if std::env::var_os("REGCERT_BLESS").is_some() {
        fs::write(corpus(name), new).unwrap();
    } else {
        old.lines().zip(new.lines()).for_each(|(old, new)| assert_eq!(old, new, "in {name}"));
        assert_eq!(old.lines().count(), new.lines().count(), "at the end of {name}");
    }
    fired
}

#[test]
fn each_rule_fires() {
    let fired = run("fires.txt");
    let idle: Vec<_> =
        regcert_rules::built_in().iter().map(|rule| rule.name).filter(|&name| !fired.contains(name)).collect();
    assert!(idle.is_empty(), "no file test for {idle:?}");
}

#[test]
fn no_rule_fires_where_it_must_not() {
    assert_eq!(run("stays.txt"), BTreeSet::new());
}
