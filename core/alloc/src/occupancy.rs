//! Which registers of one class are taken at each position: a bit mask per position, and the OR of each 32 of them.

use alloc::vec::Vec;

use crate::liveness::Segment;
use crate::refill;

const GROUP: usize = 32;

/// Most ranges have no more positions than this, and are quicker to visit one by one.
const SHORT: u32 = 6;

#[derive(Default)]
pub(crate) struct Occupancy {
    positions: Vec<u64>,
    groups: Vec<u64>,
}

#[inline]
fn union(masks: &[u64]) -> u64 {
    masks.iter().fold(0, |all, mask| all | mask)
}

impl Occupancy {
    pub fn reset(&mut self, positions: usize) {
        refill(&mut self.positions, positions, 0);
        refill(&mut self.groups, positions.div_ceil(GROUP), 0);
    }

    #[inline]
    pub fn at(&self, position: u32) -> u64 {
        self.positions[position as usize]
    }

    /// The registers that are taken somewhere from `start` up to `end`.
    #[inline]
    pub fn during(&self, start: u32, end: u32) -> u64 {
        let (start, end) = (start as usize, end as usize);
        let (first, last) = (start.div_ceil(GROUP), end / GROUP);
        if first >= last {
            return union(&self.positions[start..end]);
        }
        union(&self.positions[start..first * GROUP])
            | union(&self.groups[first..last])
            | union(&self.positions[last * GROUP..end])
    }

    /// Those of `regs` that are free from `start` up to `end`. It stops as soon as none is left.
    #[inline]
    pub fn free_during(&self, start: u32, end: u32, regs: u64) -> u64 {
        if end <= start + SHORT {
            let masks = self.positions.get(start as usize..end as usize).unwrap_or_default();
            return masks.iter().try_fold(regs, |regs, mask| Some(regs & !mask).filter(|&left| left != 0)).unwrap_or(0);
        }
        self.free_for_long(start, end, regs)
    }

    #[inline(never)]
    fn free_for_long(&self, mut start: u32, end: u32, mut regs: u64) -> u64 {
        while start < end && regs != 0 {
            let stop = end.min(start + (64 * GROUP) as u32);
            regs &= !self.during(start, stop);
            start = stop;
        }
        regs
    }

    #[inline]
    pub fn take_at(&mut self, position: u32, regs: u64) {
        self.positions[position as usize] |= regs;
        self.groups[position as usize / GROUP] |= regs;
    }

    #[inline]
    pub fn take(&mut self, segment: Segment, regs: u64) {
        let (start, end) = (segment.start as usize, segment.end as usize);
        if segment.end <= segment.start + SHORT {
            return (segment.start..segment.end).for_each(|position| self.take_at(position, regs));
        }
        self.positions[start..end].iter_mut().for_each(|mask| *mask |= regs);
        self.groups[start / GROUP..end.div_ceil(GROUP)].iter_mut().for_each(|mask| *mask |= regs);
    }
}
