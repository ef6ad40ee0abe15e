//! Spill slots. While a function is walked, a slot's `offset` is its number; real offsets come last.
//!
//! The first numbers are those of the values, for their bundles. Slots whose lifetimes do not meet share their bytes.

use alloc::{collections::BinaryHeap, vec::Vec};
use core::cmp::Reverse;

use regcert_model::{Area, Loc, Slot, Type};

use crate::liveness::Segment;
use crate::refill;

/// The lifetime of a slot that is never shared.
pub(crate) const ALWAYS: Segment = Segment { start: 0, end: u32::MAX };

const UNUSED: Record = Record { life: Segment { start: u32::MAX, end: 0 }, size: 0, offset: 0 };

#[derive(Clone, Copy)]
struct Record {
    life: Segment,
    /// Zero until the solution is found to mention it.
    size: u16,
    offset: u32,
}

#[derive(Default)]
pub(crate) struct Slots {
    records: Vec<Record>,
    mentioned: Vec<u32>,
    /// For each size from 16 bytes down, the cells of that size by the end of their occupant's life.
    cells: [BinaryHeap<Reverse<(u32, u32)>>; 5],
}

/// The low bytes of slot `number` that a value of type `ty` takes.
#[inline]
pub(crate) fn numbered(number: u32, ty: Type) -> Loc {
    Loc::Slot(Slot { area: Area::Stack, offset: number, size: ty.bytes() as u16 })
}

/// The number of a spill slot.
#[inline]
pub(crate) fn number_of(location: Loc) -> Option<usize> {
    match location {
        Loc::Slot(Slot { area: Area::Stack, offset, .. }) => Some(offset as usize),
        _ => None,
    }
}

impl Slots {
    pub fn reset(&mut self, values: usize) {
        refill(&mut self.records, values, UNUSED);
        self.mentioned.clear();
    }

    pub fn count(&self) -> usize {
        self.records.len()
    }

    /// The number of a new slot.
    pub fn add(&mut self, life: Segment) -> u32 {
        self.records.push(Record { life, ..UNUSED });
        self.records.len() as u32 - 1
    }

    /// Keeps other slots out of this one's bytes during `life`.
    #[inline]
    pub fn extend(&mut self, number: usize, life: Segment) {
        let old = &mut self.records[number].life;
        *old = Segment { start: old.start.min(life.start), end: old.end.max(life.end) };
    }

    /// Notes that the solution uses `location`, and says whether that is a spill slot.
    #[inline]
    pub fn mention(&mut self, location: Loc) -> bool {
        if let Loc::Slot(Slot { area: Area::Stack, offset, size }) = location {
            let record = &mut self.records[offset as usize];
            if record.size == 0 {
                self.mentioned.push(offset);
            }
            record.size = record.size.max(size);
        }
        number_of(location).is_some()
    }

    /// Gives the mentioned slots naturally aligned offsets from `base` on, and returns the frame's size.
    /// `life_of` gives the lifetime of a slot that is a bundle's.
    pub fn lay_out(&mut self, base: u32, life_of: impl Fn(usize) -> Option<Segment>) -> u32 {
        for index in 0..self.mentioned.len() {
            let number = self.mentioned[index] as usize;
            life_of(number).into_iter().for_each(|life| self.extend(number, life));
        }
        let Self { records, mentioned, cells } = self;
        mentioned.sort_unstable_by_key(|&number| (records[number as usize].life.start, number));
        cells.iter_mut().for_each(BinaryHeap::clear);
        let rank = |size: u16| 4 - size.trailing_zeros() as usize;
        for &number in mentioned.iter() {
            let record = &mut records[number as usize];
            let cells = &mut cells[rank(record.size)];
            record.offset = match cells.peek() {
                Some(&Reverse((end, offset))) if end <= record.life.start => cells.pop().map_or(offset, |_| offset),
                _ => cells.len() as u32 * u32::from(record.size),
            };
            cells.push(Reverse((record.life.end, record.offset)));
        }
        let mut frame = if mentioned.is_empty() { base } else { base.next_multiple_of(16) };
        let starts: [u32; 5] = core::array::from_fn(|rank| {
            let bytes = cells[rank].len() as u32 * (16 >> rank);
            frame += bytes;
            frame - bytes
        });
        for &number in mentioned.iter() {
            let record = &mut records[number as usize];
            record.offset += starts[rank(record.size)];
        }
        frame
    }

    /// Replaces a spill slot's number with its offset.
    #[inline]
    pub fn resolve(&self, location: &mut Loc) {
        if let Loc::Slot(Slot { area: Area::Stack, offset, .. }) = location {
            *offset = self.records[*offset as usize].offset;
        }
    }
}
