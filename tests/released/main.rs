//! The two promises of `docs/compatibility.md`: a client of the release still builds, and its files still open.
//!
//! Nothing here is edited to make a test pass. A later release adds a client and a folder of its own.

mod client;
mod files;
mod frozen;
mod second;

/// What the release wrote, and the inputs that it wrote it from.
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/released/e0f7c9b");

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{FOLDER}/{name}")).unwrap()
}
