//! Unwind data: DWARF's `.eh_frame` with its exception tables, and Windows' `.pdata`.
//!
//! It says where functions lie, where exceptions land, and how deep the frame is meant to be at each instruction.

use std::ops::Range;

use gimli::{
    BaseAddresses, CallFrameInstruction, CallFrameInstructionIter, CfaRule, CieOrFde, EhFrame, EndianSlice,
    LittleEndian, Reader as _, UnwindContext, UnwindSection,
};

use super::{Image, Reader};
use crate::audit::Error;
use crate::audit::engine::FrameRule;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

const STACK_POINTER: u8 = 4;
/// More than any real exception table; it bounds what a damaged one makes us read.
const LARGEST_EXCEPTION_TABLE: u64 = 1 << 24;

/// The code that one entry of the unwind data covers.
pub struct Frame {
    pub addresses: Range<u64>,
    /// Whether it starts with a frame already built, as a part split from a function does.
    pub is_continuation: bool,
    description: Description,
}

#[derive(Clone, Copy)]
enum Description {
    /// The offset of its entry in `.eh_frame`.
    Dwarf(usize),
    /// The length of the prologue, and the size of the frame after it, if that is fixed.
    Windows(Option<(u8, i64)>),
}

struct Row {
    addresses: Range<u64>,
    rule: Option<FrameRule>,
}

/// The unwind data of the code that one function reaches.
#[derive(Default)]
pub struct Unwind {
    context: Box<UnwindContext<usize>>,
    rows: Vec<Row>,
    /// Ranges of calls, and where their exceptions land.
    landings: Vec<(Range<u64>, u64)>,
    /// From each address on, the bytes of arguments that are pushed.
    pushed_arguments: Vec<(u64, i32)>,
    /// Ranges of Windows code, and their frames' sizes.
    sizes: Vec<(Range<u64>, i64)>,
}

impl FrameRule {
    /// The rule on entry to a function.
    pub const ENTRY: Self = Self { register: STACK_POINTER, offset: 8 };

    fn of(rule: &CfaRule<usize>) -> Option<Self> {
        /// DWARF numbers the first eight registers in another order than the processor does.
        const REGISTERS: [u8; 16] = [0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15];
        let &CfaRule::RegisterAndOffset { register, offset } = rule else { return None };
        Some(Self { register: *REGISTERS.get(usize::from(register.0))?, offset })
    }
}

impl Image<'_> {
    fn eh_frame(&self) -> (EhFrame<Bytes<'_>>, BaseAddresses) {
        let mut section = EhFrame::new(&self.eh_frame.1, LittleEndian);
        section.set_address_size(8);
        (section, BaseAddresses::default().set_eh_frame(self.eh_frame.0))
    }

    pub(super) fn read_eh_frame(&mut self, addresses: Range<u64>) -> Result<(), Error> {
        let mut bytes = Vec::new();
        self.read(addresses.clone(), &mut bytes)
            .ok_or_else(|| Error::Damaged(".eh_frame is not in the file".to_owned()))?;
        self.eh_frame = (addresses.start, bytes);
        self.frames = self.list_frames().map_err(|error| Error::Damaged(format!(".eh_frame: {error}")))?;
        Ok(())
    }

    fn list_frames(&self) -> gimli::Result<Vec<Frame>> {
        let (section, bases) = self.eh_frame();
        let (mut frames, mut context) = (Vec::new(), Box::new(UnwindContext::new()));
        let mut entries = section.entries(&bases);
        while let Some(entry) = entries.next()? {
            let CieOrFde::Fde(partial) = entry else { continue };
            let entry = partial.parse(EhFrame::cie_from_offset)?;
            // Rows that cannot be read leave the function without unwind data, which it can do without.
            let mut rows = entry.rows(&section, &bases, &mut context).ok();
            let first = rows.as_mut().and_then(|rows| rows.next_row().ok().flatten());
            let is_continuation = first.is_some_and(|row| FrameRule::of(row.cfa()) != Some(FrameRule::ENTRY));
            let addresses = entry.initial_address()..entry.initial_address().saturating_add(entry.len());
            frames.push(Frame { addresses, is_continuation, description: Description::Dwarf(entry.offset()) });
        }
        Ok(frames)
    }

    pub(super) fn read_function_table(&mut self, addresses: Range<u64>) -> Result<(), Error> {
        let damaged = || Error::Damaged(".pdata points outside the file".to_owned());
        let mut table = Vec::new();
        self.read(addresses, &mut table).ok_or_else(damaged)?;
        let mut frames: Vec<Frame> = Vec::new();
        let mut reader = Reader::new(self);
        for entry in table.as_chunks::<4>().0.as_chunks::<3>().0.iter().filter(|entry| entry[2] != [0; 4]) {
            let [start, end, information] = entry.map(|word| self.origin.wrapping_add(u32::from_le_bytes(word).into()));
            let [flags, prologue, code_count, frame_register] = reader.bytes(information).ok_or_else(damaged)?;
            let is_chained = flags & 0x20 != 0 || information & 1 != 0;
            match frames.last_mut() {
                Some(last) if is_chained && last.addresses.end == start => {
                    (last.addresses.end, last.description) = (end, Description::Windows(None));
                }
                _ => {
                    let has_size = !is_chained && frame_register == 0;
                    let size = has_size.then(|| frame_size(&mut reader, information + 4, code_count)).flatten();
                    let size = size.map(|size| (prologue, size));
                    let is_continuation = is_chained || (prologue == 0 && code_count > 0);
                    frames.push(Frame {
                        addresses: start..end,
                        is_continuation,
                        description: Description::Windows(size),
                    });
                }
            }
        }
        self.frames.append(&mut frames);
        Ok(())
    }
}

/// The bytes that a Windows prologue pushes and allocates, with the return address.
fn frame_size(reader: &mut Reader<'_>, codes: u64, count: u8) -> Option<i64> {
    let (mut size, mut index) = (8, 0);
    while index < count.into() {
        let at = codes + 2 * index;
        let [_, code] = reader.bytes(at)?;
        let (bytes, slots) = match (code & 15, code >> 4) {
            (0, _) => (8, 1),
            (1, 0) => (8 * i64::from(u16::from_le_bytes(reader.bytes(at + 2)?)), 2),
            (1, _) => (u32::from_le_bytes(reader.bytes(at + 2)?).into(), 3),
            (2, words) => (8 * i64::from(words) + 8, 1),
            (4 | 8, _) => (0, 2),
            (5 | 9, _) => (0, 3),
            _ => return None,
        };
        (size, index) = (size + bytes, index + slots);
    }
    Some(size)
}

impl Unwind {
    pub fn clear(&mut self) {
        self.rows.clear();
        self.landings.clear();
        self.pushed_arguments.clear();
        self.sizes.clear();
    }

    /// Adds what `frame` says. Tells whether its exception table, if it has one, could be read.
    pub fn add(&mut self, image: &Image<'_>, frame: &Frame) -> bool {
        let offset =
            match frame.description {
                Description::Dwarf(offset) => offset,
                Description::Windows(size) => {
                    self.sizes.extend(size.map(|(prologue, size)| {
                        (frame.addresses.start + u64::from(prologue)..frame.addresses.end, size)
                    }));
                    return true;
                }
            };
        let (section, bases) = image.eh_frame();
        let Ok(entry) = section.fde_from_offset(&bases, offset.into(), EhFrame::cie_from_offset) else { return false };
        let mut rows = entry.rows(&section, &bases, &mut self.context).ok();
        while let Some(row) = rows.as_mut().and_then(|rows| rows.next_row().ok().flatten()) {
            // The outermost function of a thread has no caller whose frame could be described.
            let has_caller = row.register(gimli::X86_64::RA) != Some(gimli::RegisterRule::Undefined);
            let (addresses, rule) =
                (row.start_address()..row.end_address(), FrameRule::of(row.cfa()).filter(|_| has_caller));
            self.rows.push(Row { addresses, rule });
        }
        self.rows.sort_by_key(|row| row.addresses.start);
        let is_read = match entry.lsda() {
            Some(gimli::Pointer::Direct(table)) if image.section(table).is_some() => {
                self.read_pushed_arguments(entry.instructions(&section, &bases), frame.addresses.start);
                self.read_exception_table(image, table, frame.addresses.start).is_some()
            }
            _ => true,
        };
        self.landings.sort_by_key(|landing| landing.0.start);
        is_read
    }

    /// The library's rows restore this size along with a remembered state, which real unwinders do not.
    fn read_pushed_arguments(&mut self, mut instructions: CallFrameInstructionIter<'_, Bytes<'_>>, mut address: u64) {
        self.pushed_arguments.push((address, 0));
        while let Ok(Some(instruction)) = instructions.next() {
            match instruction {
                CallFrameInstruction::AdvanceLoc { delta } => address = address.wrapping_add(delta.into()),
                CallFrameInstruction::ArgsSize { size } => self.pushed_arguments.push((address, size as i32)),
                _ => {}
            }
        }
        self.pushed_arguments.sort_by_key(|pushed| pushed.0);
    }

    /// Reads the call sites of a table in the format that GCC's and LLVM's personality routines share.
    fn read_exception_table(&mut self, image: &Image<'_>, table: u64, function: u64) -> Option<()> {
        const OMITTED: u8 = 0xff;
        const LONGEST_HEADER: u64 = 32;
        let (section_end, mut bytes) = (image.section(table)?.addresses.end, Vec::new());
        image.read(table..section_end.min(table + LONGEST_HEADER), &mut bytes)?;
        let mut header = Bytes::new(&bytes, LittleEndian);
        let pads = match header.read_u8().ok()? {
            OMITTED => function,
            encoding => {
                encoded(&mut header, encoding)?.wrapping_add(if encoding & 0x70 == 0x10 { table + 1 } else { 0 })
            }
        };
        if header.read_u8().ok()? != OMITTED {
            header.read_uleb128().ok()?;
        }
        let (encoding, size) = (header.read_u8().ok()?, header.read_uleb128().ok()?.min(LARGEST_EXCEPTION_TABLE));
        let start = table + (bytes.len() - header.len()) as u64;
        if size == 0 {
            return Some(());
        }
        image.read(start..start + size, &mut bytes)?;
        let mut sites = Bytes::new(&bytes, LittleEndian);
        while !sites.is_empty() {
            let start = function.wrapping_add(encoded(&mut sites, encoding)?);
            let (size, pad) = (encoded(&mut sites, encoding)?, encoded(&mut sites, encoding)?);
            sites.read_uleb128().ok()?;
            if pad != 0 {
                self.landings.push((start..start.saturating_add(size), pads.wrapping_add(pad)));
            }
        }
        Some(())
    }

    fn row(&self, address: u64) -> Option<&Row> {
        let after = self.rows.partition_point(|row| row.addresses.start <= address);
        self.rows[..after].last().filter(|row| row.addresses.contains(&address))
    }

    /// Where DWARF puts the caller's frame before the instruction at `address`.
    pub fn rule(&self, address: u64) -> Option<FrameRule> {
        self.row(address)?.rule
    }

    /// The same for a call. Windows' data holds only there, since it leaves epilogues out.
    pub fn rule_at_call(&self, address: u64) -> Option<FrameRule> {
        let size = self.sizes.iter().find(|size| size.0.contains(&address));
        size.map(|size| FrameRule { register: STACK_POINTER, offset: size.1 }).or_else(|| self.rule(address))
    }

    /// Where an exception lands from the call whose last byte is at `address`, and the bytes popped on the way.
    pub fn landing(&self, address: u64) -> Option<(u64, i32)> {
        let after = self.landings.partition_point(|landing| landing.0.start <= address);
        let landing = self.landings[..after].last().filter(|landing| landing.0.contains(&address))?;
        let after = self.pushed_arguments.partition_point(|pushed| pushed.0 <= address);
        Some((landing.1, self.pushed_arguments[..after].last().map_or(0, |pushed| pushed.1)))
    }

    /// The size of the pushed arguments is kept right only at calls that can throw. Where it is wrong, the call cannot.
    pub fn may_throw(&self, call: u64, pad: u64, popped: i32) -> bool {
        match (self.rule(call), self.rule(pad)) {
            (Some(call), Some(pad)) if call.register == STACK_POINTER && pad.register == STACK_POINTER => {
                call.offset.wrapping_sub(popped.into()) == pad.offset
            }
            _ => true,
        }
    }

    pub fn landing_pads(&self) -> impl Iterator<Item = u64> {
        self.landings.iter().map(|landing| landing.1)
    }
}

/// A number in one of DWARF's pointer encodings.
fn encoded(bytes: &mut Bytes<'_>, encoding: u8) -> Option<u64> {
    match encoding & 15 {
        0 | 4 | 12 => bytes.read_u64().ok(),
        1 => bytes.read_uleb128().ok(),
        2 => bytes.read_u16().ok().map(u64::from),
        3 => bytes.read_u32().ok().map(u64::from),
        11 => bytes.read_i32().ok().map(|number| i64::from(number) as u64),
        _ => None,
    }
}
