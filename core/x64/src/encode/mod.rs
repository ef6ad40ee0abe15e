//! Turns a listing into bytes.
//!
//! Everything but the jumps between blocks is encoded once. Those start short and grow until all of them reach; then
//! the bytes are put together.

mod extensions;
mod form;
mod memo;
mod table;

use std::cell::RefCell;
use std::ops::Range;

use iced_x86::Encoder;
use regcert_model::Reg;
use regcert_model::source::Position;
use regcert_model::x64::{Anchor, Arg, Cond, Frame, Instr, Listing, MachineFunction, Op, Relocation};

use crate::Error;
use crate::frame::has_probe_loop;
use crate::unwind::{self, Rule};
pub(crate) use form::{is_linked, translate};
use memo::Memo;

/// The alignment of functions, and of the tops of hot loops.
pub(crate) const CODE_ALIGN: u32 = 16;
/// What fills the gaps between functions: `int3`.
pub(crate) const TRAP: u8 = 0xcc;
/// The routine that gives the address of a thread-local.
pub(crate) const THREAD_ADDRESS: &str = "__tls_get_addr";
/// `lea rdi` and the call of that, with the idle prefixes by which a linker knows the pair. Each ends in a relocation.
const THREAD_CALL: [u8; 16] = [0x66, 0x48, 0x8d, 0x3d, 0, 0, 0, 0, 0x66, 0x66, 0x48, 0xe8, 0, 0, 0, 0];
/// After this many rounds of growing, every jump is made long, which bounds the work.
const MOST_ROUNDS: u32 = 24;
/// Intel's recommended NOPs, by length.
const NOPS: [&[u8]; 9] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

/// A function's bytes, with what the object file needs to know about them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Encoded {
    /// The code, to be placed at a multiple of 16.
    pub bytes: Vec<u8>,
    /// For each jump table, the offset in `bytes` that each entry leads to.
    pub tables: Vec<Vec<u32>>,
    pub(crate) fixups: Vec<Fixup>,
    /// Those of inline assembly.
    pub(crate) relocations: Vec<Relocation>,
    /// The offset of each of the machine function's labels.
    pub(crate) labels: Vec<u32>,
    pub(crate) unwind: Vec<(u32, Rule)>,
    /// Where the code from each offset on comes from.
    pub(crate) positions: Vec<(u32, Position)>,
    /// For each of its landings: the bytes of the call, and the offset to land at.
    pub(crate) landings: Vec<(Range<u32>, u32)>,
}

/// Four bytes that the linker fills with the distance to `anchor + addend`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixup {
    pub offset: u32,
    /// The bytes of its instruction that come before it.
    pub lead: u8,
    pub anchor: Anchor,
    pub addend: i32,
    pub is_transfer: bool,
}

#[derive(Clone, Copy)]
struct Jump {
    cond: Option<Cond>,
    target: u32,
    is_long: bool,
}

impl Jump {
    fn length(self) -> u32 {
        if self.is_long { 5 + u32::from(self.cond.is_some()) } else { 2 }
    }
}

/// One block: a run of the encoded bodies, and then its jumps.
#[derive(Clone, Copy)]
struct Block {
    body: (u32, u32),
    /// The length of the last instruction of that.
    last: u32,
    jumps: [Option<Jump>; 2],
    is_aligned: bool,
    start: u32,
}

/// The bytes of one instruction that refers to no symbol or label.
pub fn instruction(code: &Instr<Reg>) -> Result<Vec<u8>, Error> {
    memo::afresh(&mut Encoder::new(64), code).map(|bytes| bytes.padded[..bytes.length.into()].to_vec())
}

/// The blocks of a listing that are the `aligned` pieces of its layout.
pub(crate) fn aligned_blocks(aligned: &[u32], frame: &Frame) -> impl Iterator<Item = usize> {
    // A prologue with a loop is the first piece, and the only one.
    let shift = if has_probe_loop(frame) { 2 } else { 0 };
    aligned.iter().map(move |&piece| piece as usize + shift)
}

/// Encodes the listing of `function`, with NOPs before the `aligned` pieces of its layout.
pub fn encode(function: &MachineFunction, frame: &Frame, listing: &Listing, aligned: &[u32]) -> Result<Encoded, Error> {
    thread_local!(static MEMO: RefCell<Memo> = RefCell::default());
    MEMO.with_borrow_mut(|memo| encode_with(memo, function, frame, listing, aligned))
}

fn encode_with(
    memo: &mut Memo,
    function: &MachineFunction,
    frame: &Frame,
    listing: &Listing,
    aligned: &[u32],
) -> Result<Encoded, Error> {
    let (mut encoded, mut bodies) = (Encoded::default(), Vec::with_capacity(5 * listing.code.len() + 16));
    let mut events = unwind::describe(listing, frame, function.frame_pointer).into_iter().peekable();
    let (mut blocks, mut length) = (Vec::with_capacity(listing.blocks.len()), 0);
    // The block of each fixup and of each unwind rule, whose offsets are within the bodies at first.
    let (mut fixup_blocks, mut rule_blocks) =
        (Vec::with_capacity(listing.code.len() / 4), Vec::with_capacity(events.len()));
    let (mut relocation_blocks, mut position_blocks) = (Vec::new(), Vec::new());
    encoded.unwind.reserve_exact(events.len());
    for (index, data) in (0..).zip(&listing.blocks) {
        let mut block = Block { body: (length, length), last: 0, jumps: [None; 2], is_aligned: false, start: 0 };
        for (done, code) in (0..).zip(&listing.code[data.code.range()]) {
            while let Some(event) = events.next_if(|event| (event.block, event.done) == (index, done)) {
                encoded.unwind.push((length, event.rule));
                rule_blocks.push(index);
            }
            let position =
                listing.positions.get((data.code.start + done) as usize).filter(|position| position.line != 0);
            // The second of two jumps stays with the first, whose length is still open.
            if let Some(&position) = position
                .filter(|&it| block.jumps[0].is_none() && encoded.positions.last().map(|last| &last.1) != Some(it))
            {
                encoded.positions.push((length, position));
                position_blocks.push(index);
            }
            if let Anchor::Label(target) = code.address.anchor {
                let place = usize::from(block.jumps[0].is_some());
                block.jumps[place] =
                    Some(Jump { cond: code.cond.filter(|_| code.op == Op::Jcc), target, is_long: false });
                continue;
            }
            if let (Op::Assembly, Some(assembly)) = (code.op, function.assembly.get(code.imm as usize)) {
                encoded
                    .relocations
                    .extend(assembly.relocations.iter().map(|&it| Relocation { offset: length + it.offset, ..it }));
                relocation_blocks.resize(encoded.relocations.len(), index);
                bodies.extend(&assembly.bytes);
                length = u32::try_from(bodies.len()).ok().filter(|&it| it < 1 << 30).ok_or(Error::FunctionTooLarge)?;
                continue;
            }
            if let anchor @ Anchor::ThreadAddress(_) = code.address.anchor {
                bodies.extend(THREAD_CALL);
                for (lead, is_transfer) in [(4, false), (12, true)] {
                    encoded.fixups.push(Fixup {
                        offset: length + u32::from(lead),
                        lead,
                        anchor,
                        addend: -4,
                        is_transfer,
                    });
                    fixup_blocks.push(index);
                }
                length += THREAD_CALL.len() as u32;
                continue;
            }
            let bytes = memo.bytes(code)?;
            let (own, field) = (u32::from(bytes.length), u32::from(bytes.field));
            // A copy of a fixed size is the quickest.
            bodies.extend_from_slice(&bytes.padded);
            bodies.truncate((length + own) as usize);
            if is_linked(code.address.anchor) {
                let is_transfer = code.args[0] == Arg::Target;
                let addend = code.address.displacement - (own - field) as i32;
                encoded.fixups.push(Fixup {
                    lead: bytes.field,
                    offset: length + field,
                    anchor: code.address.anchor,
                    addend,
                    is_transfer,
                });
                fixup_blocks.push(index);
            }
            (length, block.last) = (length + own, own);
        }
        while let Some(event) = events.next_if(|event| event.block == index) {
            encoded.unwind.push((length, event.rule));
            rule_blocks.push(index);
        }
        block.body.1 = length;
        blocks.push(block);
    }
    // Padding could not be told from inline assembly that starts with a `nop`.
    let may_pad = |&block: &usize| {
        listing.code.get(listing.blocks[block].code.start as usize).is_none_or(|it| it.op != Op::Assembly)
    };
    aligned_blocks(aligned, frame).filter(may_pad).for_each(|block| blocks[block].is_aligned = true);
    let total = relax(&mut blocks);
    encoded.bytes = join(&bodies, &blocks, total);

    let moved = |offset: u32, block: u32| offset - blocks[block as usize].body.0 + blocks[block as usize].start;
    for (fixup, block) in encoded.fixups.iter_mut().zip(fixup_blocks) {
        fixup.offset = moved(fixup.offset, block);
        encoded.bytes[fixup.offset as usize..][..4].fill(0);
    }
    encoded.unwind.iter_mut().zip(rule_blocks).for_each(|((offset, _), block)| *offset = moved(*offset, block));
    encoded.relocations.iter_mut().zip(relocation_blocks).for_each(|(it, block)| it.offset = moved(it.offset, block));
    encoded.positions.iter_mut().zip(position_blocks).for_each(|((offset, _), block)| *offset = moved(*offset, block));
    let starts = |labels: &Vec<u32>| labels.iter().map(|&label| blocks[label as usize].start).collect();
    encoded.tables = listing.tables.iter().map(starts).collect();
    encoded.labels = starts(&listing.labels);
    encoded.landings.extend(listing.landings.iter().map(|&(block, pad)| {
        let Block { body, last, .. } = blocks[block as usize];
        (moved(body.1 - last, block)..moved(body.1, block), blocks[pad as usize].start)
    }));
    Ok(encoded)
}

/// Settles the length of each jump and the start of each block, and returns the length of the whole.
fn relax(blocks: &mut [Block]) -> u32 {
    let mut round = 0;
    loop {
        let mut end = 0u32;
        for block in blocks.iter_mut() {
            block.start = if block.is_aligned { end.next_multiple_of(CODE_ALIGN) } else { end };
            end = block.start + block.body.1 - block.body.0
                + block.jumps.iter().flatten().map(|jump| jump.length()).sum::<u32>();
        }
        let mut grew = false;
        for index in 0..blocks.len() {
            let Block { body, mut jumps, start, .. } = blocks[index];
            let mut after = start + body.1 - body.0;
            for jump in jumps.iter_mut().flatten() {
                after += jump.length();
                let reaches = i8::try_from(i64::from(blocks[jump.target as usize].start) - i64::from(after)).is_ok();
                if !jump.is_long && (!reaches || round == MOST_ROUNDS) {
                    (jump.is_long, grew) = (true, true);
                }
            }
            blocks[index].jumps = jumps;
        }
        if !grew {
            return end;
        }
        round += 1;
    }
}

/// Puts the padding, the bodies and the jumps together.
fn join(bodies: &[u8], blocks: &[Block], total: u32) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(total as usize);
    for block in blocks {
        while let padding @ 1.. = block.start as usize - bytes.len() {
            bytes.extend_from_slice(NOPS[padding.min(NOPS.len() - 1)]);
        }
        bytes.extend_from_slice(&bodies[block.body.0 as usize..block.body.1 as usize]);
        for jump in block.jumps.iter().flatten() {
            let end = bytes.len() as u32 + jump.length();
            let distance @ [low, ..] = blocks[jump.target as usize].start.wrapping_sub(end).to_le_bytes();
            match (jump.cond.map(|cond| cond as u8), jump.is_long) {
                (None, false) => bytes.extend([0xeb, low]),
                (Some(cond), false) => bytes.extend([0x70 + cond, low]),
                (None, true) => bytes.push(0xe9),
                (Some(cond), true) => bytes.extend([0x0f, 0x80 + cond]),
            }
            if jump.is_long {
                bytes.extend(distance);
            }
        }
    }
    bytes
}
