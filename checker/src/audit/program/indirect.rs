//! Finding the targets of indirect jumps.
//!
//! A table is as long as the range check before the jump says. Without one, it runs up to the next address that
//! anything else refers to, for as long as its entries point at code. A jump through a plain pointer goes to a label
//! whose address is taken, or is a tail call. As a check on both, a function with such jumps must have no code that
//! nothing leads to.

use std::ops::Range;

use iced_x86::{Mnemonic, OpKind, Register};

use super::trace::Tracer;
use crate::audit::engine::{Callee, Code, Destination, Engine, Flow, Reason, Table, Width};
use crate::audit::transfer::{Transfer, is_padding};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Resolution {
    /// In order of address.
    pub targets: Vec<u64>,
    pub leaves: Option<Callee>,
    pub doubt: Option<Reason>,
    /// The tables that the targets came from.
    tables: Vec<Range<u64>>,
}

/// What the stack at a jump through a pointer allows it to be.
#[derive(Clone, Copy)]
struct Scope {
    /// A tail call.
    may_leave: bool,
    /// A computed `goto`. A function that makes some with its frame in use makes none without.
    may_stay: bool,
}

impl Tracer<'_> {
    /// Takes in where the engine found each indirect jump to go. Tells whether the graph must be built again.
    pub fn resolve(&mut self, engine: &Engine) -> bool {
        let jumps = self.graph.nodes.iter().zip(&self.instructions).filter_map(|(node, jump)| match node.flow {
            Flow::Indirect(index) => Some((jump.ip(), engine.destinations[index as usize]?)),
            _ => None,
        });
        let jumps: Vec<_> = jumps.collect();
        let dispatches_with_frame = jumps.iter().any(|(_, (_, has_frame))| *has_frame);
        let mut changed = false;
        for (address, (destination, has_frame)) in jumps {
            let scope = Scope { may_leave: !has_frame, may_stay: has_frame || !dispatches_with_frame };
            let old = self.resolutions.remove(&address);
            // Targets are only ever added, so that this comes to an end.
            let mut new = Resolution { doubt: None, ..old.clone().unwrap_or_default() };
            self.add_targets(&mut new, address, scope, destination, engine.tables());
            new.targets.sort_unstable();
            new.targets.dedup();
            new.targets.iter().for_each(|&target| self.follow(target));
            changed |= old.as_ref() != Some(&new);
            self.resolutions.insert(address, new);
        }
        changed
    }

    fn add_targets(
        &mut self,
        resolution: &mut Resolution,
        jump: u64,
        scope: Scope,
        destination: Destination,
        tables: &[Table],
    ) {
        let bound = guarded_count(self.code(), self.instructions.partition_point(|other| other.ip() < jump));
        let is_followed = match destination {
            Destination::Table(table) if table.base == 0 && table.width == Width::Pointer => {
                self.read_table(resolution, table, bound) || self.add_labels(resolution, jump, scope)
            }
            Destination::Table(table) => self.read_table(resolution, table, bound),
            Destination::AnyTable => tables.iter().all(|&table| self.read_table(resolution, table, None)),
            Destination::Address(address) => {
                match self.jump(address) {
                    Some(callee) => resolution.leaves = Some(callee),
                    None => resolution.targets.push(address),
                }
                true
            }
            Destination::Pointer => self.add_labels(resolution, jump, scope),
            Destination::Computed => false,
        };
        if !is_followed {
            resolution.doubt = Some(Reason::ComputedJump);
        }
    }

    /// Adds a table's entries, and tells whether they are a jump table's.
    fn read_table(&mut self, resolution: &mut Resolution, table: Table, count: Option<u64>) -> bool {
        let (image, functions) = (&self.program.image, &self.program.functions);
        let Some(section) = image.section(table.address).filter(|section| !section.is_mutable) else { return false };
        let rest = table.address + 1..section.addresses.end;

        let size = if table.width == Width::Pointer { 8 } else { 4 };
        let guarded_end = count.map(|count| table.address.saturating_add(count.saturating_mul(size)));
        let next_reference = || functions.references(rest.clone()).first().copied();
        let mut end = guarded_end.or_else(next_reference).map_or(rest.end, |end| end.min(rest.end));
        let mut entry = table.address;
        while entry + size <= end && !(section.is_code && self.has_decoded(entry)) {
            let Some(target) = self.read_entry(table, entry) else { break };
            if (table.address..entry + size).contains(&target) {
                break;
            }
            // Compilers point the entries that cannot be used at the end of the function.
            let is_unused = self.regions.iter().any(|&region| self.program.function(region).addresses.end == target);
            match functions.containing(target).map(|function| (function, self.program.function(function))) {
                _ if self.regions.iter().any(|&region| self.program.function(region).addresses.contains(&target)) => {
                    resolution.targets.push(target);
                }
                _ if is_unused && self.program.function(self.regions[0]).has_size && table.width != Width::Pointer => {}
                Some((_, function)) if function.is_part => resolution.targets.push(target),
                _ if table.width == Width::Pointer && entry == table.address => return false,
                _ if self.target(target).is_some() && table.width == Width::Pointer => {
                    resolution.leaves = resolution.leaves.or(Some(Callee::Standard(self.abi())).filter(|_| !is_unused));
                }
                _ if is_unused && !image.is_code(target) => {}
                _ if image.is_code(target) => resolution.targets.push(target),
                _ if image.bindings.contains_key(&target) => resolution.leaves = Some(Callee::Standard(self.abi())),
                _ => break,
            }
            // A table in code ends where its first target starts.
            if section.is_code && target > entry {
                end = end.min(target);
            }
            entry += size;
        }
        if !resolution.tables.contains(&(table.address..entry)) {
            resolution.tables.push(table.address..entry);
        }
        guarded_end.map_or(entry > table.address, |end| entry == end)
    }

    fn read_entry(&mut self, table: Table, entry: u64) -> Option<u64> {
        Some(table.base.wrapping_add(match table.width {
            Width::Signed32 => i64::from(i32::from_le_bytes(self.reader.bytes(entry)?)) as u64,
            Width::Unsigned32 => u32::from_le_bytes(self.reader.bytes(entry)?).into(),
            Width::Pointer => u64::from_le_bytes(self.reader.bytes(entry)?),
        }))
    }

    /// Adds the labels that a pointer may hold: those whose address is taken, and that have the frame of the jump.
    fn add_labels(&mut self, resolution: &mut Resolution, jump: u64, scope: Scope) -> bool {
        let (functions, rule) = (&self.program.functions, self.unwind.rule(jump));
        let taken = self
            .regions
            .iter()
            .flat_map(|&region| functions.references(self.program.function(region).addresses.clone()));
        let labels = taken
            .copied()
            .filter(|&label| functions.starting_at(label).is_none_or(|part| self.program.function(part).is_part));
        let count = resolution.targets.len();
        resolution.targets.extend(
            labels.filter(|&label| {
                rule.zip(self.unwind.rule(label)).map_or(scope.may_stay, |(here, there)| here == there)
            }),
        );
        if resolution.targets.len() == count || scope.may_leave {
            resolution.leaves = Some(Callee::Standard(self.abi()));
        }
        true
    }

    /// Casts doubt on the indirect jumps if some code is left that only they could reach. Tells whether it did.
    pub fn doubt_unreached_code(&mut self) -> bool {
        if self.resolutions.is_empty() {
            return false;
        }
        let mut explained: Vec<u64> = self.unwind.landing_pads().collect();
        let mut unreached = Vec::new();
        for (index, region) in self.regions.clone().into_iter().enumerate() {
            let function = self.program.function(region);
            if index == 0 || function.is_part {
                self.find_unreached(function.addresses.clone(), &mut unreached, &mut explained);
            }
        }
        explained.sort_unstable();
        let is_explained = |address: &u64| {
            explained.binary_search(address).is_ok() || self.program.functions.starting_at(*address).is_some()
        };
        let has_doubt = !unreached.iter().all(is_explained);
        for resolution in self.resolutions.values_mut().filter(|_| has_doubt) {
            resolution.doubt.get_or_insert(Reason::UnreachedCode);
        }
        has_doubt
    }

    /// Sweeps the gaps between decoded instructions for code that nothing falls into, and for the targets of its jumps.
    fn find_unreached(&mut self, addresses: Range<u64>, unreached: &mut Vec<u64>, targets: &mut Vec<u64>) {
        let first = self.instructions.partition_point(|instruction| instruction.ip() < addresses.start);
        let known = self.instructions[first..].iter().take_while(|instruction| instruction.ip() < addresses.end);
        let known = known
            .map(|instruction| (instruction.ip()..instruction.next_ip(), Transfer::of(instruction).falls_through()));
        let tables = self
            .resolutions
            .values()
            .flat_map(|resolution| &resolution.tables)
            .filter(|table| addresses.contains(&table.start));
        let mut covered: Vec<_> = known.chain(tables.map(|table| (table.clone(), false))).collect();
        covered.push((addresses.end..addresses.end, false));
        covered.sort_by_key(|covered| covered.0.start);
        let (mut start, mut falls_in) = (addresses.start, false);
        for (next, falls_on) in covered {
            // What is referred to but never run is data, up to the next code that is.
            let end = if start < next.start {
                self.program.functions.references(start..next.start).first().copied().unwrap_or(next.start)
            } else {
                start
            };
            if start < end {
                self.reader.decode(start, |instruction| {
                    let is_filler = is_padding(instruction) || instruction.next_ip() > end;
                    let transfer = Transfer::of(instruction);
                    if !is_filler && transfer != Transfer::Trap {
                        unreached.extend((!falls_in).then_some(instruction.ip()));
                        targets.extend(
                            (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64()),
                        );
                        falls_in = transfer.falls_through();
                    }
                    instruction.next_ip() < end
                });
            }
            (start, falls_in) = (start.max(next.end), falls_on);
        }
    }
}

/// The number of indices that pass a `cmp index, limit; ja` just before the table jump at the index `jump`.
fn guarded_count(code: Code<'_>, jump: usize) -> Option<u64> {
    const LONGEST_DISPATCH: usize = 8;
    let mut index = Register::None;
    for at in (1..=jump).rev().take(LONGEST_DISPATCH) {
        let [before, instruction] = [&code.instructions[at - 1], &code.instructions[at]];
        let (written, read) = (instruction.op0_register().full_register(), instruction.op1_register().full_register());
        match instruction.mnemonic() {
            _ if code.graph.label(at as u32).is_some() => return None,
            Mnemonic::Ja if before.mnemonic() == Mnemonic::Cmp && index != Register::None => {
                let limit = before.try_immediate(1).ok().filter(|_| before.op0_register().full_register() == index)?;
                return limit.checked_add(1);
            }
            _ if index == Register::None && instruction.memory_index_scale() >= 4 => index = instruction.memory_index(),
            _ if index == Register::None || (written != index && Transfer::of(instruction) == Transfer::Next) => {}
            Mnemonic::Mov | Mnemonic::Movzx if read != Register::None => index = read,
            _ => return None,
        }
    }
    None
}
