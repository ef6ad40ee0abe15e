//! The read-only data that belongs to the code: constants and jump tables.

use object::elf;
use regcert_model::x64::Constant;

use super::elf::{Contents, File, Relocation, Section};
use crate::certify::fault::{Checked, ensure, reject};

/// A place in a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub section: usize,
    pub offset: u64,
}

/// The section at `position` and `size` bytes from there, which no relocation that starts elsewhere reaches into.
fn read_only<'a>(file: &'a File<'_>, position: Position, size: u64) -> Checked<(&'a Section<'a>, &'a [u8])> {
    let (section, start) = (&file.sections[position.section], position.offset);
    ensure!(section.contents == Contents::ReadOnly, "bytes", "its data is not in a plain `.rodata` section");
    let Some(bytes) = section.bytes.get(start as usize..).and_then(|rest| rest.get(..size as usize)) else {
        reject!("bytes", "its data lies past the end of a section")
    };
    // Other kinds of relocation let the linker rewrite the bytes on both sides.
    const REACH: u64 = 16;
    let end = start + size;
    let is_harmless = |relocation: &Relocation| match relocation.kind {
        elf::R_X86_64_PC32 | elf::R_X86_64_32 | elf::R_X86_64_32S => {
            !(start.saturating_sub(3)..start).contains(&relocation.offset)
        }
        elf::R_X86_64_64 | elf::R_X86_64_PC64 => !(start.saturating_sub(7)..start).contains(&relocation.offset),
        _ => false,
    };
    let (before, after) =
        (section.relocations_in(start.saturating_sub(REACH)..start), section.relocations_in(end..end + REACH));
    let is_clear = before.len() + after.len() <= 2 * REACH as usize && before.iter().chain(after).all(is_harmless);
    ensure!(is_clear, "bytes", "a relocation reaches into its data");
    Ok((section, bytes))
}

/// Checks that `constant` lies at `position`.
pub(super) fn check_constant(file: &File<'_>, position: Position, constant: Constant) -> Checked {
    ensure!(matches!(constant.size, 4 | 8 | 16), "bytes", "no constant has {} bytes", constant.size);
    let size = u64::from(constant.size);
    let (section, bytes) = read_only(file, position, size)?;
    let is_relocated = !section.relocations_in(position.offset..position.offset + size).is_empty();
    ensure!(!is_relocated, "bytes", "a relocation changes its constant");
    ensure!(
        section.align.is_multiple_of(size) && position.offset.is_multiple_of(size),
        "bytes",
        "its constant is not aligned"
    );
    let wanted = &constant.bits.to_le_bytes()[..bytes.len()];
    ensure!(bytes == wanted, "bytes", "its constant is {bytes:02x?}, but should be {wanted:02x?}");
    Ok(())
}

/// Checks that the table at `position` leads to `targets`: for each entry, two equivalent offsets in the section `code`.
pub(super) fn check_table(
    file: &File<'_>,
    position: Position,
    code: usize,
    targets: impl ExactSizeIterator<Item = [u64; 2]>,
) -> Checked {
    let size = 4 * targets.len() as u64;
    let (section, bytes) = read_only(file, position, size)?;
    ensure!(bytes.iter().all(|&byte| byte == 0), "bytes", "a jump table holds more than its relocations");
    let relocations = section.relocations_in(position.offset..position.offset + size);
    ensure!(relocations.len() == targets.len(), "bytes", "a jump table lacks one relocation for each entry");
    for ((entry, target), relocation) in (0..).zip(targets).zip(relocations) {
        // The linker stores `symbol + addend - entry`, and the code adds the table's address to that.
        let is_right = relocation.offset == position.offset + 4 * entry
            && relocation.kind == elf::R_X86_64_PC32
            && file.section_of(relocation.symbol) == Some(code)
            && target.contains(&(relocation.addend as u64).wrapping_sub(4 * entry));
        ensure!(is_right, "bytes", "entry {entry} of a jump table does not lead to {:#x}", target[0]);
    }
    Ok(())
}
