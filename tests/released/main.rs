//! The two promises of `docs/compatibility.md`: a client of the release still builds, and its files still open.
//!
//! Nothing here is edited to make a test pass. A later release adds a client and a folder of its own.

mod client;
mod files;
mod frozen;
mod release;
mod second;

const FIRST: release::Release = release::Release("e0f7c9b");

fn read(name: &str) -> String {
    FIRST.read(name)
}
