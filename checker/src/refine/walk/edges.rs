//! The ends of blocks. Each way out of the code must be taken only when the source takes that edge, and must pass what
//! the phis and the promoted variables get there.

use regcert_model::source::{self, Block, Inst, Op};
use regcert_model::x64::certificate::{Holder, Merge};
use rustc_hash::FxHashMap;

use super::{Walk, mismatch};
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::ir::Typed;
use crate::refine::term::Term;
use crate::refine::x86::{Exit, Stop};

/// A phi with more entries is indexed.
const MOST_SEARCHED: usize = 8;

/// When a terminator of the source goes where.
struct Choices {
    /// Each target, with when it is taken.
    targets: Vec<(Block, Term)>,
    /// When its behaviour is undefined, so that the code may go anywhere.
    undefined: Term,
    /// The number that it all turns on, if there is one.
    subject: Option<Term>,
}

impl<'a> Walk<'a> {
    /// The instructions that get their values from the edge: the phis, and a `landingpad`.
    pub(super) fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + use<'a> {
        let source = self.source;
        source.insts(block).take_while(|&inst| matches!(source[inst].op, Op::Phi | Op::LandingPad { .. }))
    }

    fn merges(&self, block: Block) -> impl Iterator<Item = &'a [Merge]> + use<'a> {
        let merges = &self.witness.merges[self.witness.merges.partition_point(|merge| merge.block < block)..];
        merges[..merges.partition_point(|merge| merge.block == block)].chunk_by(|a, b| a.variable == b.variable)
    }

    fn merged_variable(&self, merge: &Merge) -> Checked<Term> {
        let address = self.kept.values.get(merge.variable.index()).copied().flatten();
        match address.and_then(|address| self.promoted.at(address)) {
            Some(variable) if merge.bits < 1 << 20 => Ok(variable),
            _ => reject!("source", "the witness merges what is no promoted variable"),
        }
    }

    /// Gives unknowns to the phis and the merges of the current block, and to the parameters of its `start`.
    pub(super) fn receive_parameters(&mut self, start: regcert_model::Block) -> Checked {
        self.check_strides()?;
        for phi in self.phis(self.block) {
            let (value, width) = (self.source.result(phi), self.ir.width(self.source[phi].ty));
            let term = self.receive(width, self.holders(value))?;
            self.set(value, term);
            self.receive_totals(value, term)?;
        }
        for merges in self.merges(self.block) {
            let term = self.receive(merges[0].bits, merges.iter().flat_map(|merge| merge.holder))?;
            self.promoted.merge(self.block, self.merged_variable(&merges[0])?, term);
        }
        for &parameter in self.machine.function.problem.params_of(start) {
            if self.machine.value(parameter).is_none() {
                self.machine.define(parameter, self.t.unknown(self.machine.width_of(parameter)));
            }
        }
        self.receive_counters()
    }

    /// An unknown of `width` bits, of which each of the `holders` gets its part.
    fn receive(&mut self, width: u32, holders: impl Iterator<Item = Holder>) -> Checked<Term> {
        let (t, whole, mut end) = (self.t, self.t.unknown(width), 0);
        for holder in holders {
            // Where the source has `undef`, two parameters for one bit could differ.
            let is_apart = holder.offset >= end && self.machine.value(holder.value).is_none();
            end = holder.offset.saturating_add(holder.bits);
            ensure!(is_apart && end <= width, "source", "v{} cannot hold what the witness says", holder.value.0);
            let held = self.spread(holder, t.slice(whole, holder.offset, holder.bits));
            let width = self.machine.width_of(holder.value);
            let held = holder.zero_from.map_or(held, |zeros| t.zero_extend(t.pad(held, zeros.into()), width));
            self.machine.define(holder.value, held);
        }
        Ok(whole)
    }

    pub(super) fn terminator(&mut self, inst: Inst, operands: &[Typed]) -> Checked {
        match (self.source[inst].op, self.source.targets(inst)) {
            (Op::Unreachable, _) => return Ok(()),
            (Op::Return, _) => return self.leave_function(operands.first().copied()),
            (Op::Jump, &[target]) if self.tail.is_some() => return self.return_through(target),
            _ => {}
        }
        let stop = self.next()?;
        if !matches!(stop, Stop::Leave(_) | Stop::Trap) {
            return mismatch(stop, "branches");
        }
        let mut exits = std::mem::take(&mut self.kept.exits);
        exits.clear();
        self.machine.exits(&mut exits)?;
        self.check_risks()?;
        self.check_conditions(inst, operands, &exits)?;
        exits.iter().try_for_each(|exit| self.take_edge(inst, exit))?;
        self.kept.exits = exits;
        Ok(())
    }

    /// Every way on from where the code is must lead to `target`, with no effect.
    pub(super) fn go_only_to(&mut self, terminator: Inst, target: Block) -> Checked {
        let mut exits = Vec::new();
        self.machine.exits(&mut exits)?;
        self.check_risks()?;
        let arrives = |exit: &Exit| self.target_of(exit) == Some(target);
        ensure!(exits.iter().all(arrives), "source", "the code goes another way than the source");
        exits.iter().try_for_each(|exit| self.take_edge(terminator, exit))
    }

    /// After a tail call, the source may still jump to a block that returns.
    fn return_through(&mut self, target: Block) -> Checked {
        let returns = matches!(self.source[self.source.terminator(target)].op, Op::Return);
        ensure!(returns, "source", "the code has made a tail call, but the source does more");
        let phis = self.phis(target).map(|phi| Ok((self.source.result(phi), self.incoming(phi)?)));
        phis.collect::<Checked<Vec<_>>>()?.into_iter().for_each(|(value, term)| self.set(value, term));
        self.instructions(target)
    }

    fn target_of(&self, exit: &Exit) -> Option<Block> {
        self.kept.started[self.machine.target(exit.edge?).index()]
    }

    fn check_conditions(&mut self, inst: Inst, operands: &[Typed], exits: &[Exit]) -> Checked {
        let t = self.t;
        // Most branches are the source's own.
        let is_plain = |exit: &Exit| match (self.source.targets(inst), operands, self.target_of(exit)) {
            (&[only], [], target) => target == Some(only),
            (&[yes, no], &[condition], Some(target)) if matches!(self.source[inst].op, Op::Branch) => {
                target == yes && t.is_same_test(exit.condition, condition.term)
                    || target == no && t.is_same_test(exit.condition, t.not(condition.term))
            }
            _ => false,
        };
        if exits.iter().all(is_plain) {
            return Ok(());
        }
        let Choices { targets, undefined, subject } = self.choices(inst, operands)?;
        let (mut by_target, mut undefined) = (FxHashMap::default(), undefined);
        for &(target, condition) in &targets {
            by_target.entry(target).and_modify(|known| *known = t.or(*known, condition)).or_insert(condition);
        }
        for &(_, condition) in targets.iter().filter(|&&(target, _)| self.is_unreachable(target)) {
            undefined = t.or(undefined, condition);
        }
        let wanted = |exit: &Exit| self.target_of(exit).and_then(|target| by_target.get(&target).copied());
        let implication = |exit: &Exit| (exit.condition, wanted(exit).map_or(undefined, |it| t.or(it, undefined)));
        let implications: Vec<_> = exits.iter().map(implication).collect();
        match t.first_unfounded(&implications, subject, 1 + (targets.len() + exits.len()) / 2).map(|at| exits[at].edge)
        {
            None => Ok(()),
            Some(Some(edge)) => reject!("source", "the code can take e{}, where the source goes another way", edge.0),
            Some(None) => reject!("source", "the code can trap or go astray, where the source goes on"),
        }
    }

    fn choices(&mut self, inst: Inst, operands: &[Typed]) -> Checked<Choices> {
        let (t, targets) = (self.t, self.source.targets(inst));
        let value = operands.first().map_or(t.bit(true), |operand| t.defined(operand.term));
        let none_of = |choices: &[(Block, Term)]| t.not(choices.iter().fold(t.bit(false), |any, it| t.or(any, it.1)));
        Ok(match (self.source[inst].op, targets) {
            (Op::Jump | Op::Branch, _) => {
                let targets = targets.iter().copied().zip([value, t.not(value)]).collect();
                Choices { targets, undefined: t.bit(false), subject: None }
            }
            (Op::Switch, &[default, ref cases @ ..]) => {
                let cases = cases.iter().zip(&operands[1..]).map(|(&target, case)| (target, t.equal(value, case.term)));
                let mut targets: Vec<_> = cases.collect();
                targets.push((default, none_of(&targets)));
                Choices { targets, undefined: t.bit(false), subject: Some(value) }
            }
            (Op::AssemblyBranch(_), &[end, ref labels @ ..]) => {
                let mut targets: Vec<_> =
                    labels.iter().zip(1..).map(|(&it, label)| (it, t.equal(value, t.number(label, 32)))).collect();
                targets.push((end, none_of(&targets)));
                Choices { targets, undefined: t.bit(false), subject: Some(value) }
            }
            (Op::IndirectBranch, _) => {
                let (mut possible, labels) = (targets.to_vec(), &self.source.labels);
                possible.sort_unstable();
                // Labels that are no places in the code are neighbouring bytes, as the check of the object shows.
                let first = labels.first().filter(|_| self.machine.function.labels.is_empty());
                let subject = first.map(|&(first, _)| t.subtract(value, self.ir.address_of(first)));
                let is_it = |label: source::Symbol, rank| match subject {
                    Some(number) => t.equal(number, t.number(rank, 64)),
                    None => t.equal(value, self.ir.address_of(label)),
                };
                let labels = (0..).zip(labels).filter(|(_, (_, block))| possible.binary_search(block).is_ok());
                let targets: Vec<_> = labels.map(|(rank, &(label, block))| (block, is_it(label, rank))).collect();
                Choices { undefined: none_of(&targets), targets, subject }
            }
            (op, _) => reject!("source", "the checker does not know what {op:?} means"),
        })
    }

    /// Whether to enter `block` is to meet `unreachable`, with nothing to be seen before.
    fn is_unreachable(&self, block: Block) -> bool {
        let is_silent = |inst: Inst| match self.source[inst].op {
            Op::Intrinsic(intrinsic, _) => intrinsic.is_hint() || intrinsic.is_identity(),
            Op::Load(access) | Op::Store(access) => !access.volatile && access.ordering.is_none(),
            Op::Call(_) | Op::Target(_) | Op::Assembly(_) | Op::AtomicRmw(..) | Op::CmpXchg { .. } => false,
            _ => true,
        };
        matches!(self.source[self.source.terminator(block)].op, Op::Unreachable)
            && self.source.insts(block).all(is_silent)
    }

    fn take_edge(&mut self, terminator: Inst, exit: &Exit) -> Checked {
        let (Some(edge), Some(target)) = (exit.edge, self.target_of(exit)) else { return Ok(()) };
        // The conditions have shown that any other edge is taken only where the source's behaviour is undefined.
        if !self.is_successor(terminator, target) {
            return Ok(());
        }
        let parameters = self.machine.function.problem.params_of(self.machine.target(edge));
        let mut passed = Passed { parameters, arguments: &exit.arguments, next: 0 };
        for phi in self.phis(target) {
            let holders = self.holders(self.source.result(phi));
            if holders.clone().next().is_some() {
                let wanted = self.incoming(phi)?;
                self.check_passed(&mut passed, wanted, holders).inspect_err(|_| self.line = self.source[phi].line)?;
            }
        }
        for merges in self.merges(target).filter(|merges| merges.iter().any(|merge| merge.holder.is_some())) {
            let wanted = self.promoted_value(self.merged_variable(&merges[0])?, merges[0].bits);
            self.check_passed(&mut passed, wanted, merges.iter().flat_map(|merge| merge.holder))?;
        }
        self.check_invariants(target, &mut passed)?;
        if !self.promoted.is_empty() {
            self.kept.edges.push((target, self.block));
        }
        if self.kept.parents[target.index()].is_none() {
            self.kept.parents[target.index()] = Some(self.block);
            self.kept.pending.push(target);
        }
        Ok(())
    }

    fn is_successor(&mut self, terminator: Inst, block: Block) -> bool {
        self.position_among(terminator, block).is_some()
    }

    /// The position of `block` among those that a phi or a terminator names.
    #[inline]
    fn position_among(&mut self, inst: Inst, block: Block) -> Option<usize> {
        let blocks = self.source.targets(inst);
        if blocks.len() <= MOST_SEARCHED {
            return blocks.iter().position(|&other| other == block);
        }
        if !self.kept.entries.contains_key(&(inst, blocks[0])) {
            self.kept.entries.extend(blocks.iter().zip(0..).map(|(&block, position)| ((inst, block), position)));
        }
        self.kept.entries.get(&(inst, block)).map(|&position| position as usize)
    }

    /// What `phi` gets from the current block.
    pub(super) fn incoming(&mut self, phi: Inst) -> Checked<Term> {
        if let Op::LandingPad { .. } = self.source[phi].op {
            let Some(landed) = self.landed else {
                reject!("source", "the code enters a landing pad with no exception")
            };
            return Ok(landed);
        }
        let Some(position) = self.position_among(phi, self.block) else { reject!("source", "a phi lacks an entry") };
        self.operand(self.source.operands(phi)[position])
    }

    fn check_passed(&self, passed: &mut Passed<'_>, wanted: Term, holders: impl Iterator<Item = Holder>) -> Checked {
        let t = self.t;
        for holder in holders {
            let Some(found) = passed.to(holder.value) else { reject!("source", "v{} is no parameter", holder.value.0) };
            let mut bits = t.slice(wanted, holder.offset, holder.bits);
            if t.has_undefined(bits) {
                bits = t.settled(bits, self.gathered(holder, found));
            }
            let held = self.spread(holder, bits);
            let upper =
                holder.zero_from.map(|zeros| t.slice(found, zeros.into(), t.width(found).saturating_sub(zeros.into())));
            let is_right =
                t.same(t.slice(found, 0, t.width(held)), held) && upper.is_none_or(|it| t.same(it, t.like(it, 0)));
            ensure!(is_right, "source", "the code passes another value to v{}", holder.value.0);
        }
        Ok(())
    }
}

/// What an edge passes to the parameters of its target.
pub(super) struct Passed<'a> {
    parameters: &'a [regcert_model::Value],
    arguments: &'a [Term],
    /// Where the next search starts. They are mostly asked for in order.
    next: usize,
}

impl Passed<'_> {
    pub fn to(&mut self, parameter: regcert_model::Value) -> Option<Term> {
        let position =
            (self.next..self.parameters.len()).chain(0..self.next).find(|&at| self.parameters[at] == parameter)?;
        self.next = position + 1;
        self.arguments.get(position).copied()
    }
}
