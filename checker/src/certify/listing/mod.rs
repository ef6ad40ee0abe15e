//! Link 2: the listing is the machine function under its solution, frame and layout.
//!
//! The certificate holds no listing. It is built here, and each step checks what it relies on: that an instruction
//! touches just what link 1 was told, that the frame holds what is put in it, and that every edge leads where it did.
//! Link 1 has run, so the problem and the solution are well formed; nothing else in the certificate is believed.

mod assembly;
mod boundary;
mod demand;
mod edits;
mod effects;
mod flags;
mod forms;
mod frame;
mod layout;
mod places;

use std::collections::BTreeSet;

use regcert_model::source::Features;
use regcert_model::x64::certificate::FunctionCertificate;
use regcert_model::x64::{Abi, Arg, Cond, Frame, Instr, Listing, MachineFunction, Node, Op, Stage, Virtual};
use regcert_model::{Block, Edge, Edit, Inst, InstKind, Loc, MachineKind, Operand, Problem, Reg, Solution};

use super::abi::Placement;
use super::fault::{Checked, ensure, reject};
use frame::Geometry;

/// Builds listings, and keeps its buffers from one to the next.
#[derive(Default)]
pub(super) struct Rebuilder {
    /// One for each signature of the function, and perhaps more from earlier functions.
    placements: Vec<Placement>,
    kept: Buffers,
}

#[derive(Default)]
struct Buffers {
    forms: forms::Forms,
    routes: layout::Routes,
    origins: edits::Origins,
    flag_summaries: Vec<flags::Summary>,
    /// The outgoing bytes that have been filled for the next call.
    outgoing: BTreeSet<u64>,
    /// What the current block has last rounded `rsp` down to a multiple of, or 0.
    stack_rounding: u64,
    /// See [`Rebuilder::strays`].
    strays: bool,
    features: Features,
}

impl Rebuilder {
    /// Whether the last function touches a fixed place outside the stack variable that it names, has inline assembly,
    /// or rounds `rsp` down for a call.
    ///
    /// Optimizers leave such an access on paths that a correct program never takes. The certificate assumes as much of
    /// each, but the auditor cannot, and would report what it hits. Nor can the auditor follow `rsp` where a path that
    /// has rounded it meets one that has not. This link alone then vouches for the frame.
    pub fn strays(&self) -> bool {
        self.kept.strays
    }

    /// The features that the last function's instructions need.
    pub fn features(&self) -> Features {
        self.kept.features
    }

    /// Replaces `listing` with that of `certificate`, which has passed link 1.
    pub fn rebuild(&mut self, certificate: &FunctionCertificate, listing: &mut Listing) -> Checked {
        let FunctionCertificate { function, solution, frame, layout, .. } = certificate;
        let problem = &function.problem;
        ensure!(function.code.len() == problem.insts.len(), "effects", "the code and the problem differ in length");
        let Some(signature) = function.signatures.first() else { reject!("signature", "the function has none") };
        let abi = signature.abi;
        let is_same_machine = matches!(
            (abi, &problem.machine.kind),
            (Abi::SysV, MachineKind::X64SysV) | (Abi::Win64, MachineKind::X64Win64)
        );
        ensure!(is_same_machine, "signature", "registers were allocated for another convention than {abi:?}");
        let Self { placements, kept } = self;
        placements.resize_with(placements.len().max(function.signatures.len()), Placement::default);
        placements.iter_mut().zip(&function.signatures).try_for_each(|(placement, it)| placement.assign(it))?;
        kept.origins.clear();
        kept.flag_summaries.clear();
        kept.outgoing.clear();
        (kept.strays, kept.features) = (false, Features::default());
        listing.blocks.clear();
        listing.code.clear();
        listing.successors.clear();
        listing.boundaries.clear();
        listing.landings.clear();
        listing.landings.resize(function.handlers.landings.len(), (0, 0));

        let geometry = Geometry::check(certificate, abi)?;
        let (stage, untouchable, flags) = (Stage::Bare, 0, flags::Summary::default());
        let returns_twice = problem.insts.iter().any(|inst| inst.kind == InstKind::ReturnsTwice);
        let mut builder = Builder {
            function,
            problem,
            solution,
            frame,
            abi,
            placements,
            returns_twice,
            geometry,
            kept,
            listing,
            stage,
            untouchable,
            flags,
        };
        builder.pieces(&layout.pieces)?;
        flags::check_across_blocks(builder.listing, &builder.kept.flag_summaries)
    }
}

/// The state of the work on one function.
struct Builder<'a> {
    function: &'a MachineFunction,
    problem: &'a Problem,
    solution: &'a Solution,
    frame: &'a Frame,
    abi: Abi,
    /// By signature. The first is the function's own.
    placements: &'a [Placement],
    /// Whether any of its calls returns twice.
    returns_twice: bool,
    geometry: Geometry,
    kept: &'a mut Buffers,
    listing: &'a mut Listing,
    /// The stage of the current piece.
    stage: Stage,
    /// The registers that the current piece may not write.
    untouchable: u32,
    /// What the current block has done to the flags.
    flags: flags::Summary,
}

/// An instruction of the machine function, with the places of its operands.
#[derive(Clone, Copy)]
struct Site<'a> {
    code: &'a Instr<Virtual>,
    operands: &'a [Operand],
    locations: &'a [Loc],
    /// Its entry in the problem's clobbers.
    clobbers: Option<u32>,
}

/// How a node ends. Its direct jumps are left for the layout to make.
#[derive(Clone, Copy)]
enum Exit {
    Jump(Node),
    Branch(Cond, Edge, Edge),
    /// A call, which returns along the first edge and lands along the second.
    Invoke(Edge, Edge),
    /// An indirect jump along any edge of this block.
    Computed(Block),
    Leave,
}

/// The edits of `key`, in a list that is sorted by it.
fn edits_from<K: Ord + Copy>(edits: &[(K, Edit)], key: K) -> &[(K, Edit)] {
    &edits[edits.partition_point(|&(other, _)| other < key)..]
}

impl<'a> Builder<'a> {
    #[inline]
    fn emit(&mut self, instr: Instr<Reg>) {
        self.listing.code.push(instr);
    }

    #[inline]
    fn site(&self, inst: Inst) -> Site<'a> {
        let data = &self.problem.insts[inst.index()];
        Site {
            code: &self.function.code[inst.index()],
            operands: &self.problem.operands[data.operands.range()],
            locations: &self.solution.locations[data.operands.range()],
            clobbers: data.clobbers,
        }
    }

    /// Emits the code of `node`.
    fn node(&mut self, node: Node) -> Checked<Exit> {
        let exit = match node {
            Node::Block(block) => self.block(block)?,
            Node::Edge(edge) => {
                for (_, edit) in edits_from(&self.solution.edge_edits, edge).iter().take_while(|(at, _)| *at == edge) {
                    self.edit(edit)
                        .map_err(|finding| noted(finding, format!("in `{}` on edge {}", edits::text(edit), edge.0)))?;
                }
                let target = self.problem.edges[edge.index()].target;
                ensure!(target != Block(0), "layout", "edge {} leads back to the entry", edge.0);
                Exit::Jump(Node::Block(target))
            }
        };
        ensure!(self.kept.outgoing.is_empty(), "frame", "{node:?} fills an outgoing slot that no call of it takes");
        Ok(exit)
    }

    fn block(&mut self, block: Block) -> Checked<Exit> {
        let insts = self.problem.blocks[block.index()].insts;
        self.kept.stack_rounding = 0;
        let mut edits = edits_from(&self.solution.edits, Inst(insts.start)).iter().peekable();
        for inst in (insts.start..insts.end).map(Inst) {
            while let Some((_, edit)) = edits.next_if(|(before, _)| *before == inst) {
                // Link 1 takes the arguments to arrive after such an edit, but they would be in place before it.
                ensure!(self.function.code[inst.index()].op != Op::Args, "signature", "an edit precedes `args`");
                let note = || format!("in `{}` before instruction {}", edits::text(edit), inst.0);
                self.edit(edit).map_err(|finding| noted(finding, note()))?;
            }
            if inst.0 + 1 == insts.end {
                return self.terminator(block, inst).map_err(|finding| self.placed(finding, block, inst));
            }
            self.instruction(inst).map_err(|finding| self.placed(finding, block, inst))?;
        }
        reject!("layout", "block {} is empty", block.0)
    }

    /// Emits an instruction that is not the last of its block.
    fn instruction(&mut self, inst: Inst) -> Checked {
        let site = self.site(inst);
        match (self.problem.insts[inst.index()].kind, site.code.op) {
            (InstKind::Plain, Op::Args) if inst == Inst(0) => self.arguments(site),
            (InstKind::Plain | InstKind::ReturnsTwice, Op::Call) => self.call(site, false),
            (InstKind::Plain, Op::Assembly) => self.assembly(site),
            (InstKind::Copy, Op::Copy) => self.copy(site),
            (InstKind::Undef, Op::Undef) => Ok(()),
            (InstKind::Plain, Op::Undef) => self.junk(site),
            (_, op @ (Op::Args | Op::Jmp | Op::Jcc | Op::Ret | Op::TailCall)) => {
                reject!("layout", "`{}` cannot stand here", op.name())
            }
            (InstKind::Plain, op) if !matches!(op, Op::Copy | Op::Undef) => self.ordinary(site),
            (InstKind::Const, _) if site.locations == [Loc::None] => Ok(()),
            (InstKind::Const, _) => self.constant(site),
            (kind, op) => reject!("effects", "the allocator took `{}` for an instruction of kind {kind:?}", op.name()),
        }
    }

    fn terminator(&mut self, block: Block, inst: Inst) -> Checked<Exit> {
        let site = self.site(inst);
        let edges = self.problem.blocks[block.index()].edges;
        let kind = self.problem.insts[inst.index()].kind;
        if let (InstKind::Plain | InstKind::ReturnsTwice, Op::Call, 2) = (kind, site.code.op, edges.len()) {
            return self.call(site, true).map(|()| Exit::Invoke(Edge(edges.start), Edge(edges.start + 1)));
        }
        let is_plain = kind == InstKind::Plain;
        let writes = site.operands.iter().any(|operand| operand.role.writes());
        ensure!(is_plain && !writes, "effects", "the last instruction of a block defines nothing");
        let is_direct = site.code.args == [Arg::None; 3];
        match (site.code.op, site.code.cond, edges.len()) {
            (Op::Jmp, None, 1) if is_direct => Ok(Exit::Jump(Node::Edge(Edge(edges.start)))),
            (Op::Jmp, None, _) if !is_direct => self.computed_jump(site).map(|()| Exit::Computed(block)),
            (Op::Jcc, Some(cond), 2) => {
                self.flags.read(flags::read_by(cond))?;
                Ok(Exit::Branch(cond, Edge(edges.start), Edge(edges.start + 1)))
            }
            (Op::Ret, None, 0) => self.ret(site).map(|()| Exit::Leave),
            (Op::TailCall, None, 0) => self.tail_call(site).map(|()| Exit::Leave),
            (Op::Ud2, None, 0) => self.ordinary(site).map(|()| Exit::Leave),
            (op, _, count) => reject!("layout", "`{}` cannot end a block with {count} edges", op.name()),
        }
    }

    #[cold]
    fn placed(&self, finding: Box<crate::Finding>, block: Block, inst: Inst) -> Box<crate::Finding> {
        let Site { code, operands, locations, .. } = self.site(inst);
        let mut finding = noted(finding, format!("in instruction {} of block {}: {}", inst.0, block.0, code.op.name()));
        finding.notes.extend(operands.iter().zip(locations).enumerate().map(|(position, (operand, &location))| {
            let (role, value, ty) = (operand.role, operand.value.0, operand.ty);
            format!("operand {position}: {role:?} v{value}.{ty:?} @{}", places::name(location)).to_lowercase()
        }));
        finding
    }
}

#[cold]
fn noted(mut finding: Box<crate::Finding>, note: String) -> Box<crate::Finding> {
    finding.notes.push(note);
    finding
}
