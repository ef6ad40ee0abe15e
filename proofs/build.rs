//! Lets this package's tests find, when they run, the Z3 that they were linked against.

fn main() {
    println!("cargo::rerun-if-env-changed=Z3_LIBRARY_PATH_OVERRIDE");
    if let Some(Ok(folder)) = std::env::var_os("Z3_LIBRARY_PATH_OVERRIDE").map(std::fs::canonicalize) {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
        // For the build scripts of packages that depend on this one, as `DEP_REGCERT_PROOFS_Z3`.
        println!("cargo::metadata=z3={}", folder.display());
    }
}
