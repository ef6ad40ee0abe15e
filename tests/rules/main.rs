//! The peephole rules: the rewriter, link 3 of the checker, the semantics and `regcert prove`.

mod assembly;
mod effects;
mod files;
mod forged;
#[cfg(feature = "proofs")]
mod prove;
mod random;
#[cfg(all(feature = "proofs", feature = "simulator"))]
mod semantics;

use std::path::{Path, PathBuf};

use proptest::test_runner::{RngAlgorithm, TestRng};
use regcert_checker::rewrites::Rewrites;
use regcert_model::x64::{Listing, Rewrite};
use regcert_x64::rewrite::Rewriter;

/// Constants at which encodings and flags change.
const EDGES: [i64; 24] = [
    0,
    1,
    2,
    3,
    4,
    7,
    8,
    15,
    16,
    31,
    32,
    63,
    64,
    127,
    128,
    255,
    256,
    0x7fff,
    0x8000,
    0xffff,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_ffff,
    i64::MAX,
];

fn corpus(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/rules").join(name)
}

/// Rewrites `listing`, and checks that link 3 accepts the records and arrives at the same code.
fn rewrite_and_check(listing: &Listing) -> (Listing, Vec<Rewrite>) {
    let (mut rewritten, mut checked, mut records) = (listing.clone(), listing.clone(), Vec::new());
    Rewriter::default().rewrite(&mut rewritten, &mut records);
    if let Err(finding) = Rewrites::default().apply(&mut checked, &records) {
        panic!("{} in {}", finding.message, assembly::print(listing));
    }
    assert!(checked == rewritten, "the two sides disagree on {}", assembly::print(listing));
    (rewritten, records)
}

/// Seeded random choices.
struct Dice(TestRng);

impl Dice {
    fn new(seed: u8) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    fn word(&mut self) -> u64 {
        use proptest::prelude::*;
        self.0.next_u64()
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.word() % bound as u64) as usize
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// An edge, its complement, or any number.
    fn number(&mut self) -> i64 {
        match self.below(5) {
            0 => self.word() as i64,
            1 => !self.pick(&EDGES),
            _ => self.pick(&EDGES),
        }
    }
}
