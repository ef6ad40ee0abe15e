//! The peephole rewriter: it applies the built-in rules to a listing, and records each application.
//!
//! Each block is walked once, from its end, so what is live behind the walk is always known. Patterns are matched
//! against the instructions that end at the walk. After a rewrite the walk steps back a little, since the new
//! instructions may start a pattern. Nothing here is trusted: the checker repeats every record with its own code.

mod index;
mod liveness;
mod matcher;
#[doc(hidden)]
pub mod usage;

use regcert_model::x64::{Instr, Listing, Rewrite};
use regcert_model::{Reg, Span};

use self::index::{INDEX, Shape};
use self::liveness::Liveness;
use self::matcher::Matcher;
use self::usage::{Parts, Usage};

/// How many instructions the walk takes again after a rewrite.
const STEP_BACK: usize = 2;
/// The most rewrites for each instruction of a block, so that rules which undo one another cannot hang the compiler.
const FUEL: usize = 8;

/// Applies the peephole rules. It keeps its buffers between functions.
#[derive(Default)]
pub struct Rewriter {
    liveness: Liveness,
    matcher: Matcher,
    /// The finished blocks, then the part of this one that the walk has not reached.
    code: Vec<Instr<Reg>>,
    /// The shape and usage of each instruction of that part.
    ahead: Vec<(Shape, Usage)>,
    /// The instructions that the walk has passed, last first, each with what is live after it.
    passed: Vec<(Instr<Reg>, Parts)>,
}

impl Rewriter {
    /// Rewrites `listing`, and appends to `records` what was done.
    pub fn rewrite(&mut self, listing: &mut Listing, records: &mut Vec<Rewrite>) {
        self.liveness.solve(listing);
        self.code.clear();
        for block in 0..listing.blocks.len() {
            let start = self.code.len();
            self.walk(listing, block, records);
            listing.blocks[block].code = Span::new(start, self.code.len());
        }
        std::mem::swap(&mut listing.code, &mut self.code);
    }

    /// Appends the rewritten `block` to `self.code`.
    fn walk(&mut self, listing: &Listing, block: usize, records: &mut Vec<Rewrite>) {
        let index = &*INDEX;
        let describe = |instr: &Instr<Reg>| (Shape::of(instr), Usage::of(instr, &listing.boundaries));
        let span = listing.blocks[block].code.range();
        let start = self.code.len();
        self.code.extend_from_slice(&listing.code[span.clone()]);
        self.ahead.extend(listing.code[span.clone()].iter().map(Shape::of).zip(self.liveness.usages(span.clone())));
        let mut live = self.liveness.live_out(block);
        let mut fuel = FUEL * span.len();
        while let Some((&(shape, usage), earlier)) = self.ahead.split_last() {
            let previous = earlier.last().map(|&(shape, _)| shape);
            let code = &self.code[start..];
            let found = index.find(previous, shape, |entry| self.matcher.accepts(entry, code, live));
            let Some(entry) = found.filter(|_| fuel > 0) else {
                self.ahead.pop();
                self.passed.extend(self.code.pop().map(|instr| (instr, live)));
                live = usage.before(live);
                continue;
            };
            fuel -= 1;
            let at = code.len() - entry.form.pattern.len();
            records.push(Rewrite::new(entry.rule, block as u32, at as u32));
            self.code.truncate(start + at);
            self.ahead.truncate(at);
            self.code.extend(entry.form.replacement.iter().map(|template| self.matcher.instantiate(template)));
            for _ in 0..STEP_BACK {
                let Some((instr, live_after)) = self.passed.pop() else { break };
                self.code.push(instr);
                live = live_after;
            }
            self.ahead.extend(self.code[start + at..].iter().map(describe));
        }
        self.code.extend(self.passed.drain(..).rev().map(|(instr, _)| instr));
    }
}
