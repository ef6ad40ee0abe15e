//! Lists the forms of the built-in rules for `rewrite::index`.

#[path = "src/rewrite/shape.rs"]
#[expect(dead_code, reason = "the rest is for the crate")]
mod shape;

use shape::{Shape, key};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let mut keyed = Vec::new();
    for rule in regcert_rules::built_in() {
        for (position, form) in rule.forms.iter().enumerate() {
            let mut shapes = form.pattern.iter().rev().map(Shape::of_template);
            keyed.extend(shapes.next().map(|last| (key(shapes.next(), last), rule.name, position)));
        }
    }
    keyed.sort_by_key(|&(key, ..)| key);
    let folder = std::env::var_os("OUT_DIR").expect("Cargo sets it");
    std::fs::write(std::path::Path::new(&folder).join("forms.rs"), format!("{keyed:?}"))
}
