//! Reads machines, registers and locations, which both forms write alike.

use std::collections::HashMap;

use super::cursor::is_name_char;
use super::document::{self, Word};
use crate::{Area, Class, CustomMachine, Loc, Machine, MachineKind, Reg, RegSet, Slot};

/// The calling convention's names for RISC-V's registers, by number.
const RISCV_INT: &str =
    "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6";
const RISCV_FLOAT: &str = "ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 \
    fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11";

/// What is wrong with a word.
pub type Misspelled<'w> = (&'w Word<'w>, String);

/// Whether a custom machine may give a register this name.
pub fn is_register_name(name: &str) -> bool {
    let taken = ["reg", "any", "none", "reuse", "frame", "stack", "incoming", "outgoing"];
    !name.is_empty() && name.chars().all(is_name_char) && !taken.iter().any(|word| name.eq_ignore_ascii_case(word))
}

/// A machine, with its registers by name.
#[derive(Default)]
pub struct Spelling {
    pub machine: Machine,
    /// Keyed in lower case.
    registers: HashMap<String, Reg>,
}

impl Spelling {
    pub fn of<'w>(written: &'w document::Machine<'w>) -> Result<Self, Misspelled<'w>> {
        let mut spelling = match MachineKind::BUILT_IN.into_iter().find(|kind| written.name.is(kind.name())) {
            Some(kind) => match written.classes().into_iter().flatten().chain(&written.callee_saved).next() {
                Some(word) => return Err((word, "only a `custom` machine lists its registers".into())),
                None => Self::built_in(kind),
            },
            None if written.name.is("custom") => Self::custom(written)?,
            None => {
                let known = MachineKind::BUILT_IN.map(|kind| kind.name()).join(", ");
                return Err((&written.name, format!("unknown machine `{}`; use {known} or custom", written.name.text)));
            }
        };
        spelling.machine.reserved = spelling.regs(&written.reserved)?;
        Ok(spelling)
    }

    fn built_in(kind: MachineKind) -> Self {
        let machine = Machine::new(kind);
        let all = RegSet::from_masks([u64::MAX; 3]).iter();
        let mut registers: HashMap<_, _> = all.filter_map(|reg| Some((machine.reg_name(reg)?.into(), reg))).collect();
        let aliases: &[_] = match machine.kind {
            MachineKind::Aarch64 => &[(Class::Int, 29, "fp lr")],
            MachineKind::Riscv64 => {
                &[(Class::Int, 0, RISCV_INT), (Class::Int, 8, "fp"), (Class::Float, 0, RISCV_FLOAT)]
            }
            _ => &[],
        };
        for &(class, first, names) in aliases {
            registers
                .extend(names.split(' ').zip(first..).map(|(name, number)| (name.into(), Reg::new(class, number))));
        }
        Self { machine, registers }
    }

    fn custom<'w>(written: &'w document::Machine<'w>) -> Result<Self, Misspelled<'w>> {
        let (mut spelling, mut custom) = (Self::default(), CustomMachine::default());
        for (class, words) in Class::ALL.into_iter().zip(written.classes()) {
            if let Some(extra) = words.get(Reg::PER_CLASS) {
                return Err((extra, format!("a class may have at most {} registers", Reg::PER_CLASS)));
            }
            for (number, word) in (0..).zip(words) {
                if !is_register_name(&word.text) {
                    return Err((word, format!("a register cannot be called `{}`", word.text)));
                }
                if spelling.registers.insert(word.text.to_lowercase(), Reg::new(class, number)).is_some() {
                    return Err((word, format!("there are two registers called `{}`", word.text)));
                }
                custom.classes[class as usize].push(word.text.to_string());
            }
        }
        for word in &written.callee_saved {
            let (name, bytes) =
                word.text.split_once(':').map_or((&*word.text, None), |(name, bytes)| (name, Some(bytes)));
            let reg = spelling.reg(name).map_err(|message| (word, message))?;
            let whole = if reg.class() == Class::Int { 8 } else { 16 };
            let bytes =
                bytes.map_or(Some(whole), |bytes| bytes.trim().parse().ok()).filter(|n| (1..=whole).contains(n));
            let bytes = bytes.ok_or_else(|| (word, format!("a call can keep from 1 to {whole} bytes of {name}")))?;
            if custom.callee_saved.iter().any(|&(other, _)| other == reg) {
                return Err((word, format!("{name} is listed as callee-saved twice")));
            }
            custom.callee_saved.push((reg, bytes));
        }
        spelling.machine.kind = MachineKind::Custom(Box::new(custom));
        Ok(spelling)
    }

    pub fn reg(&self, name: &str) -> Result<Reg, String> {
        let name = name.trim();
        let found = self.registers.get(name).or_else(|| self.registers.get(&name.to_lowercase()));
        found.copied().ok_or_else(|| format!("the machine `{}` has no register `{name}`", self.machine.kind.name()))
    }

    pub fn regs<'w>(&self, words: &'w [Word<'w>]) -> Result<RegSet, Misspelled<'w>> {
        words.iter().map(|word| self.reg(&word.text).map_err(|message| (word, message))).collect()
    }

    /// A register or a slot.
    pub fn loc(&self, text: &str) -> Result<Loc, String> {
        if !text.contains('[') {
            return self.reg(text).map(Loc::Reg);
        }
        slot(text).map(Loc::Slot).ok_or_else(|| {
            let areas = "`stack`, `incoming` or `outgoing`";
            format!("`{text}` is no slot: write {areas}, then `[OFFSET:SIZE]` with a SIZE from 1 to {}", u16::MAX)
        })
    }
}

fn slot(text: &str) -> Option<Slot> {
    let (area, rest) = text.split_once('[')?;
    let (offset, size) = rest.trim_end().strip_suffix(']')?.split_once(':')?;
    let area = Area::ALL.into_iter().find(|known| area.trim().eq_ignore_ascii_case(known.name()))?;
    Some(Slot { area, offset: offset.trim().parse().ok()?, size: size.trim().parse().ok().filter(|&size| size > 0)? })
}
