//! Link 3: each recorded rewrite is an instance of a built-in rule whose guards hold there.
//!
//! The prover has shown that, from any state, a rule's two sides agree on all but what its guards call dead. So a block
//! after its rewrites agrees with the block before them on whatever is live at its end, again from any state. Two runs
//! that enter a block agreeing on what is live there, one of the old code and one of the new, therefore leave it the
//! same way and agreeing on what is live there. That is why liveness between blocks is computed once, on the old code,
//! and no rewrite can make it stale.

pub mod effects;
mod instance;
mod liveness;

use regcert_model::x64::{Boundary, Instr, Listing, Rewrite};
use regcert_model::{Reg, Span};

use self::effects::{Effects, Live};
use self::instance::Instance;
use self::liveness::Liveness;
use crate::Finding;

/// How far the records of a block may make the cursor travel, for each record and each instruction. Without a limit a
/// forged certificate could take quadratic time.
const TRAVEL: usize = 64;

/// The buffers of link 3, kept between functions.
#[derive(Default)]
pub struct Rewrites {
    liveness: Liveness,
    cursor: Cursor,
}

impl Rewrites {
    /// Checks and performs `records`. After a finding `listing` is of no further use.
    pub fn apply(&mut self, listing: &mut Listing, records: &[Rewrite]) -> Result<(), Box<Finding>> {
        if records.is_empty() {
            return Ok(());
        }
        self.liveness.compute(listing);
        let cursor = &mut self.cursor;
        cursor.before.clear();
        let mut rest = records;
        for (index, block) in listing.blocks.iter_mut().enumerate() {
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|record| record.block as usize == index).count());
            cursor.open(&listing.code[block.code.range()], self.liveness.at_end(index), own.len());
            for record in own {
                cursor.perform(record, &listing.boundaries)?;
            }
            block.code = cursor.close();
        }
        if let Some(record) = rest.first() {
            return Err(finding(record, "there is no such block, or its records are out of order"));
        }
        std::mem::swap(&mut listing.code, &mut cursor.before);
        Ok(())
    }
}

/// A position in the block being rewritten, with what is live there.
#[derive(Default)]
struct Cursor {
    /// The finished blocks, and this one up to the cursor.
    before: Vec<Instr<Reg>>,
    /// Where this block starts in `before`.
    start: usize,
    /// The rest of the block, last first, each instruction with what is live after it.
    after: Vec<(Instr<Reg>, Live)>,
    live: Live,
    travel_left: usize,
}

impl Cursor {
    fn open(&mut self, code: &[Instr<Reg>], live_at_end: Live, records: usize) {
        self.start = self.before.len();
        self.before.extend_from_slice(code);
        self.after.clear();
        self.live = live_at_end;
        self.travel_left = TRAVEL * (code.len() + records);
    }

    fn close(&mut self) -> Span {
        self.before.extend(self.after.iter().rev().map(|&(instr, _)| instr));
        Span::new(self.start, self.before.len())
    }

    /// Moves to `position` in `before`, or returns `false` if that lies past the block's end.
    fn seek(&mut self, position: usize, boundaries: &[Boundary]) -> bool {
        self.travel_left = self.travel_left.saturating_sub(position.abs_diff(self.before.len()));
        while self.before.len() < position {
            let Some((instr, live)) = self.after.pop() else { return false };
            self.before.push(instr);
            self.live = live;
        }
        for instr in self.before.drain(position..).rev() {
            self.after.push((instr, self.live));
            self.live = Effects::of(&instr, boundaries).live_before(self.live);
        }
        true
    }

    fn perform(&mut self, record: &Rewrite, boundaries: &[Boundary]) -> Result<(), Box<Finding>> {
        let rule =
            regcert_rules::built_in_rule(&record.rule).ok_or_else(|| finding(record, "there is no such rule"))?;
        let first = self.start + record.at as usize;
        let mut reason = "the instructions there do not match its pattern";
        for form in &rule.forms {
            let end = first + form.pattern.len();
            if end != self.before.len() && !self.seek(end, boundaries) {
                continue;
            }
            if self.travel_left == 0 {
                return Err(finding(record, "the block's records jump to and fro too much"));
            }
            let Some(instance) = Instance::of(&form.pattern, &self.before[first..]) else { continue };
            if !form.guards.iter().all(|guard| instance.satisfies(guard, self.live)) {
                reason = "its guard does not hold there";
                continue;
            }
            self.before.truncate(first);
            self.before.extend(form.replacement.iter().map(|template| instance.build(template)));
            return Ok(());
        }
        let mut finding = finding(record, reason);
        finding.notes.extend(self.before.iter().skip(first).map(|instr| format!("found `{instr}`")));
        Err(finding)
    }
}

fn finding(Rewrite { rule, block, at, .. }: &Rewrite, reason: &str) -> Box<Finding> {
    let message = format!("rule {rule:?} cannot be applied at instruction {at} of block {block}: {reason}");
    Box::new(Finding::new("rewrite", message))
}
