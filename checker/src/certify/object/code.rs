//! One function's bytes, decoded in step with the code that is expected of it.
//!
//! Every byte is part of an expected instruction, or of padding before a block. Every relocation serves the one field
//! that needs it. Branch targets are compared at the end, when the address of every block is known.

use iced_x86::{Code, Decoder, Formatter, Instruction, IntelFormatter, Mnemonic};
use object::elf::{self, RelocationType};
use regcert_model::x64::{Abi, Anchor, Assembly};

use super::Extent;
use super::data::{self, Position};
use super::elf::{File, Relocation, text};
use super::frames::Frames;
use super::handlers;
use super::unwind::Entries;
use crate::Finding;
use crate::audit::{self, Auditor, Fact};
use crate::certify::expected::{ExpectedCode, Transfer};
use crate::certify::fault::{Checked, ensure, reject};
use crate::certify::mnemonics::ASSEMBLY;
use crate::certify::shape::{DECODER_OPTIONS, Field, Shape};

/// More bytes than the alignment of a block can take.
const MOST_PADDING: u64 = 128;

/// A jump within the function.
struct Jump {
    address: u64,
    target: u64,
    block: u32,
}

/// The buffers of a comparison, kept from one function to the next.
#[derive(Default)]
pub(super) struct Comparer {
    /// The address of each block, after any padding.
    starts: Vec<u64>,
    /// For an empty block, the address before the padding that follows it; else the same as its start.
    early_starts: Vec<u64>,
    jumps: Vec<Jump>,
    /// Where the code takes each table to be.
    tables: Vec<Option<Position>>,
    /// The instructions decoded, padding included.
    decoded: Vec<Instruction>,
    /// For each of the expected transfers, its position in `decoded`.
    transfers: Vec<u32>,
    auditor: Auditor,
    frames: Frames,
}

/// A function's bytes and relocations, and how far they have been read.
struct Reader<'a> {
    file: &'a File<'a>,
    expected: &'a ExpectedCode,
    extent: Extent,
    bytes: &'a [u8],
    decoder: Decoder<'a>,
    relocations: &'a [Relocation],
    /// The last instruction decoded.
    found: Instruction,
}

impl Comparer {
    /// Checks that `extent` holds `expected` and nothing else.
    pub fn compare(&mut self, file: &File<'_>, expected: &ExpectedCode, extent: Extent) -> Checked {
        let section = &file.sections[extent.section];
        let bytes = &section.bytes[extent.start as usize..extent.end as usize];
        let decoder = Decoder::with_ip(64, bytes, extent.start, DECODER_OPTIONS);
        let relocations = section.relocations_in(extent.start..extent.end);
        let mut reader = Reader { file, expected, extent, bytes, decoder, relocations, found: Instruction::default() };
        self.instructions(&mut reader).map_err(|finding| at(finding, reader.found.ip()))?;
        let end = reader.decoder.ip();
        ensure!(end == extent.end, "bytes", "the function has {} bytes after its last instruction", extent.end - end);
        if let Some(relocation) = reader.relocations.first() {
            reject!("bytes", "no instruction needs the relocation at {:#x}", relocation.offset);
        }
        self.destinations(file, expected, extent)?;
        self.audit(expected)
    }

    fn instructions(&mut self, reader: &mut Reader<'_>) -> Checked {
        let expected = reader.expected;
        self.starts.clear();
        self.early_starts.clear();
        self.jumps.clear();
        self.decoded.clear();
        self.transfers.clear();
        self.tables.clear();
        self.tables.resize(expected.tables.len(), None);
        let mut first = 0;
        let mut transfers = expected.transfers.iter().map(|&(position, _)| position).peekable();
        for &end in &expected.block_ends {
            self.early_starts.push(reader.decoder.ip());
            for (position, shape) in (first..).zip(&expected.code[first..end as usize]) {
                if shape.mnemonic == ASSEMBLY {
                    if position == first {
                        self.starts.resize(self.early_starts.len(), reader.decoder.ip());
                    }
                    reader.assembly(&expected.assembly[shape.imm as usize])?;
                    self.decoded.push(reader.found);
                    continue;
                }
                reader.decoder.decode_out(&mut reader.found);
                if position == first {
                    while reader.found.mnemonic() == Mnemonic::Nop {
                        let padding = reader.decoder.ip() - self.early_starts[self.early_starts.len() - 1];
                        ensure!(padding < MOST_PADDING, "bytes", "no alignment takes {padding} bytes of `nop`");
                        self.decoded.push(reader.found);
                        reader.decoder.decode_out(&mut reader.found);
                    }
                    self.starts.resize(self.early_starts.len(), reader.found.ip());
                    self.early_starts[self.starts.len() - 1] = reader.found.ip();
                }
                ensure!(shape.matches(&reader.found), "bytes", "expected `{shape}`, but found `{}`", reader.describe());
                if !matches!(shape.anchor, Anchor::None | Anchor::Thread) {
                    self.reference(reader, shape)?;
                }
                if transfers.next_if_eq(&position).is_some() {
                    self.transfers.push(self.decoded.len() as u32);
                }
                self.decoded.push(reader.found);
            }
            first = end as usize;
        }
        ensure!(self.starts.len() == self.early_starts.len(), "bytes", "control would run off the end");
        Ok(())
    }

    /// Checks the unwind entry of the function that has just passed [`Self::compare`].
    pub fn check_unwinding(
        &mut self,
        file: &File<'_>,
        entries: &Entries<'_>,
        expected: &ExpectedCode,
        extent: Extent,
    ) -> Checked {
        entries.compare(extent, &self.decoded, self.frames.follow(expected, &self.decoded, &self.starts)?)?;
        let calls = expected.transfers.iter().zip(&self.transfers).filter_map(|((_, transfer), &position)| {
            let (&Transfer::Invoke { landing, pad }, call) = (transfer, &self.decoded[position as usize]) else {
                return None;
            };
            let pads = [self.starts[pad as usize], self.early_starts[pad as usize]].map(|pad| pad - extent.start);
            Some(handlers::Call { bytes: call.ip() - extent.start..call.next_ip() - extent.start, pads, landing })
        });
        handlers::check(file, entries.handlers(extent), expected, extent, &calls.collect::<Vec<_>>())
    }

    /// Checks where the instruction just decoded points.
    fn reference(&mut self, reader: &mut Reader<'_>, shape: &Shape) -> Checked {
        let (file, expected) = (reader.file, reader.expected);
        let is_branch = shape.args[0] == Field::Target;
        if let Anchor::Label(block) = shape.anchor {
            self.jumps.push(Jump { address: reader.found.ip(), target: reader.found.near_branch64(), block });
            return Ok(());
        }
        let relocation = reader.take_relocation(is_branch)?;
        // What the instruction adds to the symbol, less what the machine function adds.
        let bias = (reader.found.next_ip() - relocation.offset) as i64 - i64::from(shape.displacement);
        let offset = relocation.addend.wrapping_add(bias) as u64;
        let kind_is = |kinds: &[RelocationType]| -> Checked {
            ensure!(
                kinds.contains(&relocation.kind),
                "bytes",
                "`{shape}` has a relocation of type {}",
                relocation.kind.0
            );
            Ok(())
        };
        let data_position = || -> Checked<Position> {
            kind_is(&[elf::R_X86_64_PC32])?;
            let Some(section) = file.section_of(relocation.symbol) else {
                reject!("bytes", "`{shape}` is not relocated against a section")
            };
            Ok(Position { section, offset })
        };
        let symbol = match shape.anchor {
            Anchor::Symbol(symbol) if is_branch => kind_is(&[elf::R_X86_64_PLT32]).map(|()| symbol)?,
            Anchor::Symbol(symbol) => kind_is(&[elf::R_X86_64_PC32]).map(|()| symbol)?,
            Anchor::Got(symbol) => kind_is(reader.got_kinds(relocation)).map(|()| symbol)?,
            Anchor::ThreadOffset(symbol) => kind_is(reader.thread_offset_kinds()).map(|()| symbol)?,
            Anchor::ThreadAddress(symbol) => return reader.check_thread_call(relocation, offset, symbol, is_branch),
            Anchor::Constant(entry) if (entry as usize) < expected.constants.len() => {
                return data::check_constant(file, data_position()?, expected.constants[entry as usize]);
            }
            Anchor::Table(entry) if (entry as usize) < self.tables.len() => {
                let position = data_position()?;
                let is_same = *self.tables[entry as usize].get_or_insert(position) == position;
                ensure!(is_same, "bytes", "two instructions differ on where table {entry} is");
                return Ok(());
            }
            anchor => reject!("bytes", "the function has no {anchor:?}"),
        };
        let (wanted, found) = (expected.symbols.get(symbol).unwrap_or(""), file.symbols[relocation.symbol].name);
        let is_right = !wanted.is_empty() && found == wanted.as_bytes() && offset == 0;
        ensure!(is_right, "bytes", "it should refer to `{wanted}`, but refers to `{}`{:+}", text(found), offset as i64);
        Ok(())
    }

    /// Checks the jumps, the tables and the labels against the addresses of the blocks.
    fn destinations(&self, file: &File<'_>, expected: &ExpectedCode, extent: Extent) -> Checked {
        let starts = |block: u32| [self.starts[block as usize], self.early_starts[block as usize]];
        for &Jump { address, target, block } in &self.jumps {
            if !starts(block).contains(&target) {
                let message = format!("the jump goes to {target:#x}, but block {block} is at {:#x}", starts(block)[0]);
                return Err(at(Box::new(Finding::new("bytes", message)), address));
            }
        }
        for (blocks, position) in expected.tables.iter().zip(&self.tables) {
            if let Some(position) = *position {
                data::check_table(file, position, extent.section, blocks.iter().map(|&block| starts(block)))?;
            }
        }
        for (name, block) in &expected.labels {
            let is_there = file.symbol(name).is_some_and(|symbol| {
                let is_label = symbol.is_local && symbol.kind != elf::STT_GNU_IFUNC;
                is_label && symbol.section == Some(extent.section) && starts(*block).contains(&symbol.value)
            });
            ensure!(is_there, "bytes", "no local symbol `{name}` stands at {:#x}", starts(*block)[0]);
        }
        Ok(())
    }

    /// Has the auditor confirm, from the decoded instructions alone, what link 2 worked out about the frame.
    fn audit(&mut self, expected: &ExpectedCode) -> Checked {
        let (own, other) = match expected.audit {
            None => return Ok(()),
            Some(Abi::Win64) => (audit::Abi::Win64, audit::Abi::SystemV),
            Some(_) => (audit::Abi::SystemV, audit::Abi::Win64),
        };
        let addresses = |(_, transfer): &(usize, Transfer)| match transfer {
            Transfer::Computed(blocks) => blocks.iter().map(|&block| self.starts[block as usize]).collect(),
            _ => Vec::new(),
        };
        let targets: Vec<Vec<u64>> = expected.transfers.iter().map(addresses).collect();
        let facts = expected.transfers.iter().zip(&targets).map(|((_, transfer), targets)| match transfer {
            Transfer::ForeignCall => Fact::Call { abi: other, returns: true },
            Transfer::Invoke { pad, .. } => Fact::Invoke { pad: self.starts[*pad as usize] },
            Transfer::TailCall => Fact::TailCall(own),
            Transfer::Computed(_) => Fact::Targets(targets),
        });
        let facts: Vec<_> = self.transfers.iter().copied().zip(facts).collect();
        self.auditor.audit(&self.decoded, own, &facts, true).map_err(|findings| {
            let unexplained = || Finding::new("control-flow", "the auditor cannot follow the code");
            Box::new(findings.into_iter().next().unwrap_or_else(unexplained))
        })
    }
}

impl Reader<'_> {
    /// Passes inline assembly. To whatever follows the frame, it is one instruction that does nothing.
    fn assembly(&mut self, assembly: &Assembly) -> Checked {
        let (start, position) = (self.decoder.ip(), self.decoder.position());
        self.found = Instruction::with(Code::Nopd);
        self.found.set_len(1);
        self.found.set_ip(start);
        let is_same = self.bytes[position..].starts_with(&assembly.bytes)
            && self.decoder.set_position(position + assembly.bytes.len()).is_ok();
        ensure!(is_same, "bytes", "these are not the bytes of the inline assembly");
        self.decoder.set_ip(start + assembly.bytes.len() as u64);
        for wanted in &assembly.relocations {
            let width = match RelocationType(wanted.kind) {
                elf::R_X86_64_64 => 8,
                elf::R_X86_64_PC32
                | elf::R_X86_64_PLT32
                | elf::R_X86_64_32
                | elf::R_X86_64_32S
                | elf::R_X86_64_GOTPCREL
                | elf::R_X86_64_GOTPCRELX
                | elf::R_X86_64_REX_GOTPCRELX
                | elf::R_X86_64_GOTTPOFF
                | elf::R_X86_64_TPOFF32 => 4,
                other => reject!("bytes", "inline assembly has a relocation of type {}", other.0),
            };
            let is_right = |found: &Relocation| {
                (found.offset, found.kind.0, found.addend)
                    == (start + u64::from(wanted.offset), wanted.kind, wanted.addend.into())
                    && self.expected.symbols.get(wanted.symbol).map(str::as_bytes)
                        == Some(self.file.symbols[found.symbol].name)
            };
            let is_inside = wanted.offset as usize + width <= assembly.bytes.len();
            ensure!(
                is_inside && self.relocations.split_off_first().is_some_and(is_right),
                "bytes",
                "inline assembly has another relocation"
            );
        }
        Ok(())
    }

    /// The bytes of the instruction just decoded.
    fn encoding(&self) -> &[u8] {
        &self.bytes[(self.found.ip() - self.extent.start) as usize..][..self.found.len()]
    }

    /// The relocation for the branch offset, or else the displacement, of the instruction just decoded.
    fn take_relocation(&mut self, is_branch: bool) -> Checked<Relocation> {
        let fields = self.decoder.get_constant_offsets(&self.found);
        let (start, size) = match is_branch {
            true => (fields.immediate_offset(), fields.immediate_size()),
            false => (fields.displacement_offset(), fields.displacement_size()),
        };
        let is_blank = self.encoding().get(start..start + size) == Some(&[0; 4]);
        ensure!(is_blank, "bytes", "`{}` does not have 32 zero bits for the linker to fill", self.describe());
        let offset = self.found.ip() + start as u64;
        match self.relocations.split_off_first() {
            Some(&relocation) if relocation.offset == offset => Ok(relocation),
            Some(other) if other.offset < offset => {
                reject!("bytes", "no instruction needs the relocation at {:#x}", other.offset)
            }
            _ => reject!("bytes", "`{}` has no relocation at {offset:#x}", self.describe()),
        }
    }

    /// The kinds that a load from the global offset table may have. Two of them let the linker rewrite the instruction,
    /// and tell it whether a REX prefix precedes the one byte of the opcode.
    fn got_kinds(&self, relocation: Relocation) -> &'static [RelocationType] {
        match self.encoding()[..(relocation.offset - self.found.ip()) as usize] {
            [_, _] => &[elf::R_X86_64_GOTPCREL, elf::R_X86_64_GOTPCRELX],
            [0x48..=0x4f, _, _] => &[elf::R_X86_64_GOTPCREL, elf::R_X86_64_REX_GOTPCRELX],
            _ => &[elf::R_X86_64_GOTPCREL],
        }
    }

    /// Checks one half of the pair that asks for a thread-local. A linker knows it by its very bytes, and may replace them.
    fn check_thread_call(&self, relocation: Relocation, offset: u64, symbol: u32, is_call: bool) -> Checked {
        let (start, kind, name) = match is_call {
            true => ([0x66, 0x66, 0x48, 0xe8], elf::R_X86_64_PLT32, Some("__tls_get_addr")),
            false => ([0x66, 0x48, 0x8d, 0x3d], elf::R_X86_64_TLSGD, self.expected.symbols.get(symbol)),
        };
        let is_named = name.map(str::as_bytes) == Some(self.file.symbols[relocation.symbol].name) && offset == 0;
        let is_right = self.encoding().starts_with(&start) && relocation.kind == kind && is_named;
        ensure!(is_right, "bytes", "`{}` is not the ABI's way to ask for this thread-local", self.describe());
        Ok(())
    }

    /// The linker may rewrite a load of a thread-local offset, and knows how only for a 64-bit `mov` or `add`.
    fn thread_offset_kinds(&self) -> &'static [RelocationType] {
        if matches!(self.encoding(), [0x48 | 0x4c, 0x8b | 0x03, ..]) { &[elf::R_X86_64_GOTTPOFF] } else { &[] }
    }

    #[cold]
    fn describe(&self) -> String {
        let mut text = String::new();
        IntelFormatter::new().format(&self.found, &mut text);
        text
    }
}

#[cold]
pub(super) fn at(mut finding: Box<Finding>, address: u64) -> Box<Finding> {
    finding.address = Some(address);
    finding
}
