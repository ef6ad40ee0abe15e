//! The flags as a location: on every path, each flag that is read was set by the machine function and has survived.
//!
//! A flag is *spoiled* at the function's entry, by a call or a prologue, and by an instruction that leaves it undefined
//! or computes it from junk. Edits touch no flag. Blocks are summed up as they are built, and the summaries are joined
//! only if some block reads a flag that it has not set.

use iced_x86::RflagsBits;
use regcert_model::x64::{Cond, Listing};

use crate::certify::fault::{Checked, ensure};

const OF: u8 = RflagsBits::OF as u8;
const SF: u8 = RflagsBits::SF as u8;
const ZF: u8 = RflagsBits::ZF as u8;
const AF: u8 = RflagsBits::AF as u8;
const CF: u8 = RflagsBits::CF as u8;
const PF: u8 = RflagsBits::PF as u8;

/// The six flags of arithmetic.
pub(super) const ARITHMETIC: u8 = OF | SF | ZF | AF | CF | PF;

/// The flags that decide `cond`.
pub(super) fn read_by(cond: Cond) -> u8 {
    [OF, CF, ZF, CF | ZF, SF, PF, SF | OF, ZF | SF | OF][cond as usize / 2]
}

/// What a block has done to the flags so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    /// Read before the block touched them.
    inherited: u8,
    touched: u8,
    /// Spoiled by the last instruction to touch them.
    spoiled: u8,
}

impl Summary {
    #[inline]
    pub fn read(&mut self, flags: u8) -> Checked {
        let bad = flags & self.spoiled;
        ensure!(bad == 0, "flags", "it reads {}, which an earlier instruction has left undefined", name(bad));
        self.inherited |= flags & !self.touched;
        Ok(())
    }

    #[inline]
    pub fn write(&mut self, set: u8, spoiled: u8) {
        self.touched |= set | spoiled;
        self.spoiled = self.spoiled & !set | spoiled;
    }
}

/// Checks the flags that cross from block to block. `summaries` has one entry for each block of `listing`.
pub(super) fn check_across_blocks(listing: &Listing, summaries: &[Summary]) -> Checked {
    let wanted = summaries.iter().fold(0, |flags, summary| flags | summary.inherited);
    if wanted == 0 {
        return Ok(());
    }
    let mut spoiled_on_entry = vec![0; summaries.len()];
    spoiled_on_entry[0] = wanted;
    let mut pending: Vec<usize> = (0..summaries.len()).rev().collect();
    while let Some(block) = pending.pop() {
        let (summary, before) = (summaries[block], spoiled_on_entry[block]);
        let bad = before & summary.inherited;
        ensure!(bad == 0, "flags", "listing block {block} reads {}, which some path leaves undefined", name(bad));
        let after = (before & !summary.touched | summary.spoiled) & wanted;
        for &next in &listing.successors[listing.blocks[block].successors.range()] {
            if after & !spoiled_on_entry[next as usize] != 0 {
                spoiled_on_entry[next as usize] |= after;
                pending.push(next as usize);
            }
        }
    }
    Ok(())
}

fn name(flags: u8) -> &'static str {
    let names = [(ZF, "ZF"), (CF, "CF"), (SF, "SF"), (OF, "OF"), (PF, "PF")];
    names.into_iter().find(|&(flag, _)| flags & flag != 0).map_or("AF", |(_, name)| name)
}
