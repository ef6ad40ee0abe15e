//! Decoding the code that a function can reach, and connecting it into a graph.
//!
//! Jumps are followed wherever they lead, into `.cold` parts and the middle of other functions alike. Only a jump to the
//! start of another function is a tail call.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use rustc_hash::{FxHashMap, FxHashSet};

use super::functions::Function;
use super::indirect::Resolution;
use super::{Knowledge, Program, names};
use crate::audit::Abi;
use crate::audit::engine::{Call, Callee, Code, Flow, FrameRule, Graph, Landing, NOWHERE, Reason, STOP};
use crate::audit::image::{Kind, Reader, Unwind};
use crate::audit::transfer::{Transfer, is_padding};

/// The callee of a call to where no function is known, which cannot be followed.
const NO_FUNCTION: u32 = u32::MAX;

/// The first bytes of `jmp [rip + distance]`.
const JUMP_THROUGH_POINTER: [u8; 2] = [0xff, 0x25];

/// Where a call or a jump leads.
#[derive(Clone, Copy)]
pub struct Target {
    pub callee: Callee,
    pub returns: bool,
    /// Whether some function ends with a call to it, which suggests that it never returns.
    ends_a_function: bool,
}

/// How an instruction passes control on, with addresses that are not yet instructions' indices.
#[derive(Clone, Copy)]
enum Link {
    Plain(Transfer),
    Call(Target),
    Tail(Callee),
}

pub struct Tracer<'a> {
    pub program: &'a Program<'a>,
    pub knowledge: &'a Knowledge,
    pub reader: Reader<'a>,
    pub unwind: Unwind,
    pub instructions: Vec<Instruction>,
    pub graph: Graph,
    /// The function being traced, then the others whose code it enters.
    pub regions: Vec<u32>,
    /// The functions that it calls, and those that it jumps to.
    pub callees: Vec<u32>,
    pub jumps: Vec<u32>,
    /// What is known of each indirect jump, by its address.
    pub resolutions: FxHashMap<u64, Resolution>,
    /// The address of each instruction decoded.
    starts: FxHashSet<u64>,
    /// Each instruction in the order of decoding, and whether execution goes on to the next.
    decoded: Vec<(Instruction, Link, bool)>,
    /// The addresses that something jumps to.
    labels: Vec<u64>,
    waiting: Vec<u64>,
    has_unreadable_table: bool,
}

impl<'a> Tracer<'a> {
    pub fn new(program: &'a Program<'a>, knowledge: &'a Knowledge) -> Self {
        let (unwind, instructions, graph, regions, callees, jumps) = Default::default();
        let (resolutions, starts, decoded, labels, waiting, has_unreadable_table) = Default::default();
        let reader = Reader::new(&program.image);
        Self {
            program,
            knowledge,
            reader,
            unwind,
            instructions,
            graph,
            regions,
            callees,
            jumps,
            resolutions,
            starts,
            decoded,
            labels,
            waiting,
            has_unreadable_table,
        }
    }

    pub fn code(&self) -> Code<'_> {
        Code { instructions: &self.instructions, graph: &self.graph }
    }

    pub fn has_decoded(&self, address: u64) -> bool {
        self.starts.contains(&address)
    }

    pub fn abi(&self) -> Abi {
        self.program.abis[self.regions[0] as usize]
    }

    /// Forgets the last function, and stands at the start of `function`.
    pub fn begin(&mut self, function: u32) {
        for list in [&mut self.regions, &mut self.callees, &mut self.jumps] {
            list.clear();
        }
        // Clearing a map takes as long as it was ever large.
        self.starts.clear();
        self.starts.shrink_to(1024);
        self.resolutions.clear();
        self.decoded.clear();
        self.labels.clear();
        self.unwind.clear();
        self.has_unreadable_table = false;
        self.add_region(function);
        self.follow(self.program.function(function).addresses.start);
    }

    pub fn follow(&mut self, address: u64) {
        self.labels.push(address);
        self.waiting.push(address);
    }

    /// Decodes all that was asked for, and builds the graph.
    pub fn trace(&mut self) {
        let mut run = Vec::new();
        while let Some(start) = self.waiting.pop() {
            if self.has_decoded(start) || !self.program.image.is_code(start) {
                continue;
            }
            let end = self.enter(start);
            run.clear();
            self.reader.decode(start, |instruction| {
                let is_new = self.starts.insert(instruction.ip());
                run.extend(is_new.then_some(*instruction));
                is_new
                    && matches!(Transfer::of(instruction), Transfer::Next | Transfer::Branch)
                    && instruction.next_ip() < end
            });
            for (index, instruction) in run.iter().enumerate() {
                let (link, goes_on) = self.link(instruction, index.checked_sub(1).map(|index| &run[index]), end);
                self.decoded.push((*instruction, link, goes_on));
                if goes_on && index + 1 == run.len() {
                    self.waiting.push(instruction.next_ip());
                }
            }
        }
        self.connect();
    }

    /// Notes whose code `address` is, and returns the end of that code.
    fn enter(&mut self, address: u64) -> u64 {
        let home = &self.program.function(self.regions[0]).addresses;
        if home.contains(&address) {
            return home.end;
        }
        let Some(function) = self.program.functions.containing(address) else { return u64::MAX };
        if !self.regions.contains(&function) {
            self.add_region(function);
            self.jumps.push(function);
        }
        self.program.function(function).addresses.end
    }

    fn add_region(&mut self, function: u32) {
        self.regions.push(function);
        if let Some(frame) = self.program.function(function).frame {
            self.has_unreadable_table |= !self.unwind.add(&self.program.image, &self.program.image.frames[frame]);
        }
    }

    fn link(&mut self, instruction: &Instruction, before: Option<&Instruction>, end: u64) -> (Link, bool) {
        let transfer = Transfer::of(instruction);
        let link = match transfer {
            Transfer::Call => {
                let target = self.call_target(instruction, before);
                if let Some((pad, _)) = self.unwind.landing(instruction.next_ip().wrapping_sub(1)) {
                    self.follow(pad);
                }
                let returns =
                    target.returns && (target.callee == Callee::Next || !self.is_last_call(instruction, target, end));
                return (Link::Call(target), returns);
            }
            Transfer::Jump | Transfer::Branch => self.jump(instruction.near_branch_target()).map(Link::Tail),
            Transfer::IndirectJump => self.through_pointer(instruction).map(|target| Link::Tail(target.callee)),
            // Padding, or a breakpoint that nothing follows.
            Transfer::Next if instruction.mnemonic() == Mnemonic::Int3 && instruction.next_ip() >= end => {
                return (Link::Plain(Transfer::Trap), false);
            }
            _ => None,
        };
        (link.unwrap_or(Link::Plain(transfer)), transfer.falls_through())
    }

    /// Follows a direct jump, or returns the function that it is a tail call to.
    pub fn jump(&mut self, address: u64) -> Option<Callee> {
        let is_home = self.program.function(self.regions[0]).addresses.contains(&address);
        match self.target(address).filter(|_| !is_home).map(|target| target.callee) {
            Some(Callee::Local(function))
                if !self.program.function(function).is_part && !self.knowledge.is_entered(function) =>
            {
                self.jumps.push(function);
                Some(Callee::Local(function))
            }
            Some(Callee::Local(_)) | None => {
                self.follow(address);
                None
            }
            outside => outside,
        }
    }

    fn call_target(&mut self, call: &Instruction, before: Option<&Instruction>) -> Target {
        let plain = |callee| Target { callee, returns: true, ends_a_function: false };
        let target = if self.is_stack_probe(call, before) {
            plain(Callee::Hook(names::PROBE_SCRATCH))
        } else if call.op0_kind() == OpKind::NearBranch64 {
            let callee = if call.near_branch64() == call.next_ip() { Callee::Next } else { Callee::Local(NO_FUNCTION) };
            self.target(call.near_branch64()).unwrap_or(plain(callee))
        } else {
            let descriptor = before
                .filter(|before| before.mnemonic() == Mnemonic::Lea && before.op0_register() == call.memory_base());
            let hook = descriptor
                .and_then(|lea| self.through_pointer(lea))
                .filter(|target| matches!(target.callee, Callee::Hook(_)));
            hook.or_else(|| self.through_pointer(call)).unwrap_or(plain(Callee::Standard(self.abi())))
        };
        if let Callee::Local(function) = target.callee
            && function != NO_FUNCTION
        {
            self.callees.push(function);
        }
        target
    }

    /// A stripped file has no name for its stack probe, but only a probe stands between `mov eax, SIZE` and `sub rsp, rax`.
    fn is_stack_probe(&mut self, call: &Instruction, before: Option<&Instruction>) -> bool {
        const SUB_RSP_RAX: [[u8; 3]; 2] = [[0x48, 0x29, 0xc4], [0x48, 0x2b, 0xe0]];
        before.is_some_and(|before| {
            before.code() == iced_x86::Code::Mov_r32_imm32 && before.op0_register() == Register::EAX
        }) && self.reader.bytes(call.next_ip()).is_some_and(|after| SUB_RSP_RAX.contains(&after))
            && self
                .program
                .functions
                .starting_at(call.near_branch_target())
                .is_some_and(|callee| self.program.function(callee).names.is_empty())
    }

    /// The function that starts at `address`, here or in another file.
    pub fn target(&mut self, address: u64) -> Option<Target> {
        let Program { image, functions, .. } = self.program;
        let ends_a_function = functions.last_callees.contains(&address);
        // Windows' linkers put their stubs for imports among the other code.
        let is_stub = image.abi == Abi::Win64
            && image.kind == Kind::Movable
            && self.reader.bytes(address) == Some(JUMP_THROUGH_POINTER);
        if let Some(function) = functions.starting_at(address).filter(|_| !is_stub) {
            let names = &self.program.function(function).names;
            let callee = names.iter().find_map(names::hook).map_or(Callee::Local(function), Callee::Hook);
            return Some(Target { callee, returns: self.knowledge.returns(function), ends_a_function });
        }
        let outside = Target { callee: Callee::Standard(self.program.default_abi), returns: true, ends_a_function };
        match image.section(address) {
            None if image.kind == Kind::Buffer => Some(outside),
            None => self.bound(address).map(|target| Target { ends_a_function, ..target }),
            Some(section) if section.is_stubs || is_stub => {
                let mut jump = Instruction::default();
                self.reader.decode(address, |instruction| {
                    jump = *instruction;
                    instruction.mnemonic() == Mnemonic::Endbr64
                });
                Some(self.through_pointer(&jump).map_or(outside, |target| Target { ends_a_function, ..target }))
            }
            Some(_) => None,
        }
    }

    /// The function that the loader puts in the pointer which `instruction` names.
    fn through_pointer(&self, instruction: &Instruction) -> Option<Target> {
        (instruction.memory_base() == Register::RIP).then(|| self.bound(instruction.memory_displacement64()))?
    }

    fn bound(&self, address: u64) -> Option<Target> {
        let binding = self.program.image.bindings.get(&address)?;
        let own = binding.definition.and_then(|definition| self.program.functions.starting_at(definition));
        let abi = self.program.options.allow.abi_of(&[&binding.name]).unwrap_or(self.program.default_abi);
        Some(Target {
            callee: names::hook(&binding.name).map_or(Callee::Standard(abi), Callee::Hook),
            returns: !names::never_returns(&binding.name)
                && own.is_none_or(|function| self.knowledge.returns(function)),
            ends_a_function: self.program.functions.last_callees.contains(&address),
        })
    }

    /// Whether only padding follows a call, up to the end of the function, or a trap follows it at once.
    fn is_last_call(&mut self, call: &Instruction, target: Target, end: u64) -> bool {
        let (after, traps) = self.skip_padding(call.next_ip(), end);
        let has_size = self
            .program
            .functions
            .containing(call.ip())
            .is_some_and(|function| self.program.function(function).has_size);
        // Assembly may call a routine of its own and then run on into the next one.
        let may_run_on = !has_size && matches!(target.callee, Callee::Local(_)) && self.program.image.is_code(after);
        traps || ((after >= end || !self.program.image.is_code(after)) && !may_run_on)
    }

    /// The address after the padding at `address`, and whether that padding starts with a breakpoint.
    fn skip_padding(&mut self, mut address: u64, end: u64) -> (u64, bool) {
        let (start, mut traps) = (address, false);
        // Most calls are followed by none of the bytes that padding can start with.
        if address < end && matches!(self.reader.bytes(address), Some([0x90 | 0x66 | 0x0f | 0x2e | 0xcc])) {
            self.reader.decode(address, |instruction| {
                traps |= address == start && instruction.mnemonic() == Mnemonic::Int3;
                address = if is_padding(instruction) { instruction.next_ip() } else { address };
                is_padding(instruction) && address < end
            });
        }
        (address, traps)
    }

    /// Whether the code after a call belongs to other paths only: they jump there, and either the unwind data gives
    /// them another frame, or the callee is seen elsewhere not to return and there is no other way to a proof.
    fn falls_into_other_path(&self, index: usize, target: Target) -> bool {
        let call = &self.decoded[index].0;
        let mut following = self.decoded[index + 1..].iter().map(|decoded| &decoded.0);
        let is_label = |instruction: &&Instruction| self.labels.binary_search(&instruction.ip()).is_ok();
        let Some(label) = following.find(|next| is_label(next) || !is_padding(next)).filter(is_label) else {
            return false;
        };
        let rules = self.unwind.rule(call.ip()).zip(self.unwind.rule(label.ip()));
        target.callee != Callee::Next
            && (rules.is_some_and(|(before, after)| before != after)
                || (target.ends_a_function && self.knowledge.is_second_try()))
    }

    /// Whether a branch is one that its compiler knew is never taken. Such a branch aims at an empty block, at the end of
    /// the function or the start of its cold part, and so at unrelated code that has another frame.
    fn aims_at_nothing(&self, branch: &Instruction, target: u64) -> bool {
        let is_edge = |function: &Function| {
            function.addresses.end == target || (function.is_part && function.addresses.start == target)
        };
        self.regions.iter().any(|&region| is_edge(self.program.function(region)))
            && self
                .unwind
                .rule(branch.ip())
                .is_some_and(|rule| rule != self.unwind.rule(target).unwrap_or(FrameRule::ENTRY))
    }

    fn connect(&mut self) {
        self.decoded.sort_by_key(|decoded| decoded.0.ip());
        self.labels.sort_unstable();
        self.labels.dedup();
        self.instructions.clear();
        self.instructions.extend(self.decoded.iter().map(|decoded| decoded.0));
        let mut graph = std::mem::take(&mut self.graph);
        graph.clear();
        let instructions = &self.instructions;
        let find = |address| {
            instructions.binary_search_by_key(&address, Instruction::ip).map_or(NOWHERE, |index| index as u32)
        };
        for (index, (instruction, link, goes_on)) in self.decoded.iter().enumerate() {
            let mut next = match instructions.get(index + 1) {
                _ if !goes_on => STOP,
                Some(next) if next.ip() == instruction.next_ip() => index as u32 + 1,
                _ => find(instruction.next_ip()),
            };
            if instruction.is_jcc_short_or_near() && self.aims_at_nothing(instruction, instruction.next_ip()) {
                next = NOWHERE;
            }
            let flow = match *link {
                _ if instruction.is_jcc_short_or_near()
                    && self.aims_at_nothing(instruction, instruction.near_branch_target()) =>
                {
                    Flow::Branch(NOWHERE)
                }
                _ if instruction.is_jmp_short_or_near()
                    && self.aims_at_nothing(instruction, instruction.near_branch_target()) =>
                {
                    Flow::Unfollowed(Reason::LeavesCode)
                }
                Link::Tail(callee) => Flow::Tail(callee),
                Link::Call(_) if self.has_unreadable_table => Flow::Unfollowed(Reason::ExceptionTable),
                Link::Call(target) => {
                    if *goes_on && self.falls_into_other_path(index, target) {
                        next = STOP;
                    }
                    let landing = self.unwind.landing(instruction.next_ip().wrapping_sub(1));
                    let landing = landing.filter(|&(pad, popped)| self.unwind.may_throw(instruction.ip(), pad, popped));
                    graph.add_call(Call {
                        callee: target.callee,
                        landing: landing.map(|(pad, popped)| Landing { target: find(pad), popped }),
                    })
                }
                Link::Plain(Transfer::Jump) => {
                    next = find(instruction.near_branch_target());
                    Flow::Plain
                }

                Link::Plain(Transfer::Branch) => Flow::Branch(find(instruction.near_branch_target())),
                Link::Plain(Transfer::IndirectJump) => match self.resolutions.get(&instruction.ip()) {
                    Some(known) => {
                        // An entry that leads to another frame is unused, or lies past the end of its table.
                        let rule = self.unwind.rule(instruction.ip());
                        let is_astray =
                            |target| rule.zip(self.unwind.rule(target)).is_some_and(|(here, there)| here != there);
                        let find = |&target| {
                            if is_astray(target) || self.aims_at_nothing(instruction, target) {
                                NOWHERE
                            } else {
                                find(target)
                            }
                        };
                        graph.add_indirect(known.targets.iter().map(find), known.leaves, known.doubt)
                    }
                    None => graph.add_indirect(std::iter::empty(), None, Some(Reason::ComputedJump)),
                },
                Link::Plain(Transfer::Return) => Flow::Return,
                Link::Plain(Transfer::Unfollowed(reason)) => Flow::Unfollowed(reason),
                Link::Plain(_) => Flow::Plain,
            };
            graph.push(flow, next);
        }
        graph.finish(find(self.program.function(self.regions[0]).addresses.start));
        self.graph = graph;
    }
}
