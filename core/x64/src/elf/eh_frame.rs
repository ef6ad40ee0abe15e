//! The `.eh_frame` section, which debuggers and profilers unwind with.

use gimli::write::{self, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry};
use gimli::write::{FrameTable, RelocateWriter, RelocationTarget};
use gimli::{LittleEndian, Register, X86_64};
use object::{SectionFlags, SectionKind, elf};

use super::{ObjectFunction, Writer, failed};
use crate::Error;
use crate::unwind::{Rule, number};

struct Section {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<write::Relocation>,
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        self.relocations.push(relocation);
    }
}

impl Writer<'_> {
    pub(super) fn write_unwind_tables(&mut self, functions: &[ObjectFunction]) -> Result<(), Error> {
        let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 1, address_size: 8 };
        let mut common = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
        common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
        common.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
        common.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
        let mut table = FrameTable::default();
        let common = table.add_cie(common);
        for (index, function) in functions.iter().enumerate() {
            let start = write::Address::Symbol { symbol: index, addend: 0 };
            let mut entry = FrameDescriptionEntry::new(start, function.encoded.bytes.len() as u32);
            function.encoded.unwind.iter().for_each(|&(offset, rule)| entry.add_instruction(offset, instruction(rule)));
            table.add_fde(common, entry);
        }
        let mut written = EhFrame(Section { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
        table.write_eh_frame(&mut written).map_err(failed)?;

        let section = self.object.add_section(Vec::new(), b".eh_frame".to_vec(), SectionKind::ReadOnlyData);
        *self.object.section_flags_mut(section) =
            SectionFlags::Elf { sh_type: elf::SHT_X86_64_UNWIND, sh_flags: elf::SHF_ALLOC };
        self.object.set_section_data(section, written.0.bytes.into_vec(), 8);
        for relocation in written.0.relocations {
            if let RelocationTarget::Symbol(index) = relocation.target {
                let function = self.definition(functions[index].symbol)?;
                let code = self.object.section_symbol(function.section);
                self.relocate(section, relocation.offset as u64, elf::R_X86_64_PC32, code, function.offset as i64)?;
            }
        }
        Ok(())
    }
}

fn instruction(rule: Rule) -> CallFrameInstruction {
    match rule {
        Rule::Frame(base, depth) => CallFrameInstruction::Cfa(Register(number(base)), depth),
        Rule::Depth(depth) => CallFrameInstruction::CfaOffset(depth),
        Rule::Saved(register, offset) => CallFrameInstruction::Offset(Register(number(register)), offset),
        Rule::Unsaved(register) => CallFrameInstruction::Restore(Register(number(register))),
    }
}
