//! The peephole rewriter: it applies the built-in rules to a listing, and records each application.
//!
//! Each block is walked once, from its end, so what is live behind the walk is always known. Patterns are matched
//! against the instructions that end at the walk. After a rewrite the walk steps back a little, since the new
//! instructions may start a pattern. Nothing here is trusted: the checker repeats every record with its own code.

mod index;
mod liveness;
mod matcher;
mod prefilter;
mod shape;
#[doc(hidden)]
pub mod usage;

use regcert_model::source::Position;
use regcert_model::x64::{Instr, Listing, Rewrite};
use regcert_model::{Reg, Span};

use self::index::{Entry, INDEX, Index};
use self::liveness::Liveness;
use self::matcher::Matcher;
use self::prefilter::{Places, Site};
use self::shape::Shape;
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
    /// The finished blocks, then this one, but for what is `settled`.
    code: Vec<Instr<Reg>>,
    /// One for each instruction of this block in `code`.
    notes: Vec<Note>,
    /// The end of the block, last first: moved out of the way of a rewrite, so that a long block takes linear time.
    settled: Vec<Instr<Reg>>,
    /// Beside `code` and `settled`, if the listing has positions.
    positions: Vec<Position>,
    settled_positions: Vec<Position>,
}

/// What the walk needs to know of an instruction.
#[derive(Clone, Copy)]
struct Note {
    shape: Shape,
    places: Places,
    usage: Usage,
    /// Filled in when the walk passes.
    live_after: Parts,
}

impl Note {
    #[inline]
    fn new(instr: &Instr<Reg>, usage: Usage) -> Self {
        Self { shape: Shape::of(instr), places: prefilter::places(instr), usage, live_after: Parts::NONE }
    }
}

impl Rewriter {
    /// Rewrites `listing`, and appends to `records` what was done.
    pub fn rewrite(&mut self, listing: &mut Listing, records: &mut Vec<Rewrite>) {
        self.liveness.solve(listing);
        self.positions.clear();
        self.code.clear();
        for block in 0..listing.blocks.len() {
            let start = self.code.len();
            self.walk(listing, block, records);
            listing.blocks[block].code = Span::new(start, self.code.len());
        }
        std::mem::swap(&mut listing.code, &mut self.code);
        std::mem::swap(&mut listing.positions, &mut self.positions);
    }

    /// Appends the rewritten `block` to `self.code`.
    fn walk(&mut self, listing: &Listing, block: usize, records: &mut Vec<Rewrite>) {
        let (index, start, span) = (&*INDEX, self.code.len(), listing.blocks[block].code.range());
        self.positions.extend(listing.positions.get(span.clone()).unwrap_or_default());
        let (code, usages) = (&listing.code[span.clone()], self.liveness.usages(span));
        self.code.extend_from_slice(code);
        self.notes.clear();
        self.notes.extend(code.iter().zip(usages).map(|(instr, &usage)| Note::new(instr, usage)));
        // The walk stands after `end` instructions, where `live` is live.
        let (mut end, mut live) = (code.len(), self.liveness.live_out(block));
        let mut fuel = FUEL * code.len();
        while end > 0 && fuel > 0 {
            let Some(entry) = self.find(index, start, end, live) else {
                end -= 1;
                self.notes[end].live_after = live;
                live = self.notes[end].usage.before(live);
                continue;
            };
            fuel -= 1;
            let at = end - entry.form.pattern.len();
            records.push(Rewrite::new(entry.rule, block as u32, at as u32));
            let kept = self.notes.len().min(end + STEP_BACK);
            if kept > end {
                live = self.notes[kept - 1].live_after;
            }
            self.settled.extend(self.code.drain(start + kept..).rev());
            let replacement = entry.form.replacement.iter().map(|template| self.matcher.instantiate(template));
            self.code.splice(start + at..start + end, replacement);
            if let Some(&last) = self.positions.get(start + end - 1) {
                self.settled_positions.extend(self.positions.drain(start + kept..).rev());
                self.positions.splice(start + at..start + end, entry.form.replacement.iter().map(|_| last));
            }
            self.notes.truncate(at);
            let note = |instr| Note::new(instr, Usage::of(instr, &listing.boundaries));
            self.notes.extend(self.code[start + at..].iter().map(note));
            end = self.notes.len();
        }
        self.code.extend(self.settled.drain(..).rev());
        self.positions.extend(self.settled_positions.drain(..).rev());
    }

    /// The first form that applies to the instructions before `end`, of the block at `start`.
    #[inline]
    fn find(&mut self, index: &'static Index, start: usize, end: usize, live: Parts) -> Option<&'static Entry> {
        let (code, last) = (&self.code[start..start + end], &self.notes[end - 1]);
        let previous = end.checked_sub(2).map(|position| &self.notes[position]);
        let site = Site { places: [last.places, previous.unwrap_or(last).places], imm: code[end - 1].imm, live };
        let mut applies =
            |entry: &&Entry| entry.prefilter.passes(&site) && self.matcher.accepts(entry.form, code, live);
        let several = previous.and_then(|note| index.get(Some(note.shape), last.shape).iter().find(&mut applies));
        several.or_else(|| index.get(None, last.shape).iter().find(applies))
    }
}
