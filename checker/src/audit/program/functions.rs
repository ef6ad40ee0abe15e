//! Finding the functions of an image: from symbols and unwind data, then from one sweep over all the code.

use std::collections::BTreeMap;
use std::ops::Range;

use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::names::Names;
use crate::audit::image::{Image, Kind, Reader};
use crate::audit::transfer::{Transfer, is_padding};

#[derive(Default)]
pub struct Function {
    /// Without a stated size, it runs to the next function.
    pub addresses: Range<u64>,
    pub names: Names,
    pub has_size: bool,
    /// Its entry in the image's unwind data.
    pub frame: Option<usize>,
    /// Whether code that we cannot see may call it, so that it must keep the convention itself.
    pub is_public: bool,
    /// Whether it is a part split from another function, such as `main.cold`.
    pub is_part: bool,
    /// Whether all that is known is that something points here. It may be data, or a label.
    pub is_guess: bool,
    is_called: bool,
}

pub struct Functions {
    /// In order of address.
    pub list: Vec<Function>,
    /// Every address that an instruction or a relocation takes, in order.
    references: Vec<u64>,
    /// The targets of calls that end a function.
    pub last_callees: FxHashSet<u64>,
}

/// What a sweep finds.
#[derive(Default)]
struct Mentions {
    calls: Vec<u64>,
    last_calls: Vec<u64>,
    references: Vec<u64>,
    /// Numbers that may or may not be addresses.
    numbers: Vec<u64>,
}

impl Functions {
    pub fn find(image: &Image<'_>) -> Self {
        let mut found = declared(image);
        let Mentions { calls, last_calls, mut references, numbers } = sweep(image, &found);
        for target in calls.into_iter().filter(|&target| is_own_code(image, target)) {
            found.entry(target).or_default().is_called = true;
        }
        references.extend(&image.pointers);
        references.extend(numbers.into_iter().filter(|number| found.contains_key(number)));
        references.sort_unstable();
        references.dedup();
        for &address in &references {
            if let Some(function) = found.get_mut(&address) {
                function.is_public |= !function.is_part;
            } else if image.kind != Kind::Object && is_own_code(image, address) && is_unclaimed(&found, address) {
                found.insert(address, Function { is_public: true, is_guess: true, ..Function::default() });
            }
        }
        for symbol in &image.symbols {
            if let Some(function) = found.get_mut(&symbol.address) {
                function.names.add(&symbol.name, symbol.is_global);
            }
        }
        Self { list: with_extents(image, found), references, last_callees: last_calls.into_iter().collect() }
    }

    pub fn starting_at(&self, address: u64) -> Option<u32> {
        let index = self.list.binary_search_by_key(&address, |function| function.addresses.start).ok()?;
        (!self.list[index].is_guess).then_some(index as u32)
    }

    pub fn containing(&self, address: u64) -> Option<u32> {
        /// How many functions may start within another, as entry points and subroutines do.
        const NESTED: usize = 16;
        let after = self.list.partition_point(|function| function.addresses.start <= address);
        let holds = |&index: &usize| !self.list[index].is_guess && self.list[index].addresses.contains(&address);
        (0..after).rev().take(NESTED).find(holds).map(|index| index as u32)
    }

    pub fn references(&self, addresses: Range<u64>) -> &[u64] {
        let [start, end] =
            [addresses.start, addresses.end].map(|at| self.references.partition_point(|&other| other < at));
        &self.references[start..end.max(start)]
    }
}

fn is_own_code(image: &Image<'_>, address: u64) -> bool {
    image.section(address).is_some_and(|section| section.is_code && !section.is_stubs)
}

/// Whether no symbol or unwind entry accounts for `address`.
fn is_unclaimed(found: &BTreeMap<u64, Function>, address: u64) -> bool {
    found.range(..address).next_back().is_none_or(|(_, before)| match before.has_size {
        true => before.addresses.end <= address,
        false => before.names.is_empty(),
    })
}

fn declared(image: &Image<'_>) -> BTreeMap<u64, Function> {
    let mut found = BTreeMap::<u64, Function>::new();
    for (index, frame) in image.frames.iter().enumerate().filter(|frame| is_own_code(image, frame.1.addresses.start)) {
        let function = found.entry(frame.addresses.start).or_default();
        (function.addresses, function.has_size) = (frame.addresses.clone(), true);
        (function.frame, function.is_part) = (Some(index), frame.is_continuation);
    }
    for symbol in image
        .symbols
        .iter()
        .filter(|symbol| (symbol.is_typed || symbol.is_global) && is_own_code(image, symbol.address))
    {
        let function = found.entry(symbol.address).or_default();
        function.names.add(&symbol.name, symbol.is_global);
        function.is_public |= symbol.is_global;
        function.is_part =
            !function.is_public && (function.is_part || symbol.name.split('.').skip(1).any(|part| part == "cold"));
        function.has_size |= symbol.size > 0;
        function.addresses.end = function.addresses.end.max(symbol.address.saturating_add(symbol.size));
    }
    found
}

fn with_extents(image: &Image<'_>, found: BTreeMap<u64, Function>) -> Vec<Function> {
    let mut next = u64::MAX;
    let close = |(start, mut function): (u64, Function)| {
        let section_end = image.section(start).map_or(start, |section| section.addresses.end);
        function.addresses = start..section_end.min(if function.has_size { function.addresses.end } else { next });
        function.is_part &= !function.is_called;
        if !function.is_guess {
            next = start;
        }
        function
    };
    let mut list: Vec<Function> = found.into_iter().rev().map(close).collect();
    list.reverse();
    list
}

/// Decodes all code, starting afresh at each known function.
fn sweep(image: &Image<'_>, found: &BTreeMap<u64, Function>) -> Mentions {
    let mut stretches = Vec::new();
    for section in image.sections.iter().filter(|section| section.is_code && !section.is_stubs) {
        let mut stretch = (section.addresses.clone(), None);
        for (&start, function) in found.range(section.addresses.clone()) {
            stretches.push((stretch.0.start..start, stretch.1));
            stretch = (start..section.addresses.end, function.has_size.then_some(function.addresses.end));
        }
        stretches.push(stretch);
    }
    let sweep_some = |stretches: &[(Range<u64>, Option<u64>)]| {
        let (mut mentions, mut reader) = (Mentions::default(), Reader::new(image));
        for (addresses, function_end) in stretches.iter().filter(|stretch| !stretch.0.is_empty()) {
            let mut last_call = None;
            reader.decode(addresses.start, |instruction| {
                let callee = mentions.note(image, instruction, addresses, found);
                last_call = if is_padding(instruction) { last_call } else { callee };
                mentions.last_calls.extend(last_call.filter(|_| Some(instruction.next_ip()) == *function_end));
                instruction.next_ip() < addresses.end
            });
        }
        for list in [&mut mentions.calls, &mut mentions.references] {
            list.sort_unstable();
            list.dedup();
            list.shrink_to_fit();
        }
        mentions
    };
    stretches.par_chunks(512).map(sweep_some).reduce(Mentions::default, |mut all, mut more| {
        all.calls.append(&mut more.calls);
        all.last_calls.append(&mut more.last_calls);
        all.references.append(&mut more.references);
        all.numbers.append(&mut more.numbers);
        all
    })
}

impl Mentions {
    /// Returns what the instruction calls, or the pointer that it calls through.
    #[inline]
    fn note(
        &mut self,
        image: &Image<'_>,
        instruction: &Instruction,
        stretch: &Range<u64>,
        found: &BTreeMap<u64, Function>,
    ) -> Option<u64> {
        if instruction.code() == Code::Call_rel32_64 {
            let target = instruction.near_branch64();
            // A call to the next instruction only asks where it is.
            if target != instruction.next_ip() || found.contains_key(&target) {
                self.calls.push(target);
            }
            return Some(target);
        }
        let displacement = instruction.memory_displacement64();
        if instruction.memory_base() == Register::RIP {
            if Transfer::of(instruction) == Transfer::Call {
                return Some(displacement);
            }
            if instruction.mnemonic() == Mnemonic::Lea {
                self.references.push(displacement);
            }
        } else if instruction.memory_index_scale() >= 4 && displacement >= 0x1000 {
            // A table named by its address, or on Windows by its distance from the image's base.
            let is_absolute = instruction.memory_base() == Register::None && image.kind != Kind::Movable;
            let table = if is_absolute { displacement } else { image.origin.wrapping_add(displacement) };
            let is_table =
                is_absolute || (image.abi == crate::audit::Abi::Win64 && instruction.mnemonic() == Mnemonic::Mov);
            self.references.extend(image.section(table).filter(|_| is_table).map(|_| table));
        } else if image.kind != Kind::Movable
            && instruction.mnemonic() == Mnemonic::Mov
            && matches!(instruction.op1_kind(), OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64)
            && image.is_code(instruction.immediate(1))
        {
            let number = instruction.immediate(1);
            if stretch.contains(&number) { &mut self.references } else { &mut self.numbers }.push(number);
        }
        None
    }
}
