//! The folder of one release, and today's command run in it.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

/// What a release wrote, and the inputs that it wrote it from: the name of a folder in `corpus/released`.
pub struct Release(pub &'static str);

impl Release {
    fn folder(&self) -> String {
        format!("{}/corpus/released/{}", env!("CARGO_MANIFEST_DIR"), self.0)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(format!("{}/{name}", self.folder())).unwrap()
    }

    /// The standard output of a command line, which must end with `code`.
    pub fn run(&self, line: &str, code: i32) -> String {
        let output = Command::new(env!("CARGO_BIN_EXE_regcert"))
            .args(line.split(' '))
            .current_dir(self.folder())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(code), "`{line}`: {output:#?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn assert_keeps_flags(&self) {
        for line in self.read("flags.txt").lines() {
            let (command, flags) = line.split_once(' ').unwrap();
            let help = self.run(&format!("{command} --help"), 0);
            let words: BTreeSet<_> = help.split([' ', ',', '\n']).collect();
            flags.split(' ').for_each(|flag| assert!(words.contains(flag), "`{command}` has lost {flag}"));
        }
    }

    /// What `line` prints must have every field of the report `name`.
    pub fn assert_keeps_fields(&self, name: &str, line: &str, code: i32) {
        let [old, new] = [self.read(&format!("reports/{name}")), self.run(line, code)].map(|text| {
            let mut found = BTreeSet::new();
            fields(&serde_json::from_str(&text).unwrap(), "", &mut found);
            found
        });
        assert!(old.len() > 3 && old.is_subset(&new), "{name} has lost {:?}", old.difference(&new));
    }
}

/// The path to each field of `value`, with the kind of thing that it holds.
fn fields(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    let kind = match value {
        // The names of rules are data here, and which of them fire may change.
        Value::Object(_) if path == ".rules" => "object",
        Value::Object(members) => {
            return members.iter().for_each(|(name, it)| fields(it, &format!("{path}.{name}"), found));
        }
        Value::Array(items) => return items.iter().for_each(|item| fields(item, &format!("{path}[]"), found)),
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    found.insert(format!("{path}: {kind}"));
}
