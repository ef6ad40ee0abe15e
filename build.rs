//! With the `proofs` feature, lets the program find the Z3 that it was linked against.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(folder) = std::env::var("DEP_REGCERT_PROOFS_Z3") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
