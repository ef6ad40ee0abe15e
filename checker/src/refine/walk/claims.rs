//! The witness's claims: that a machine value holds some of a source value.

use regcert_model::source::{self, Inst, Instruction, Op, Operand};
use regcert_model::x64::certificate::Holder;

use super::Walk;
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::ir::Typed;
use crate::refine::term::Term;
use crate::refine::x86::{Stop, refill};

/// Bounds the chain of values that are checked late, each for the sake of the next.
const MOST_NESTING: u32 = 32;

/// What makes the machine's term acceptable in place of the source's.
#[derive(Clone, Copy)]
enum Grounds {
    Equality,
    /// Equality but for these bits, where the source has poison.
    Excused(Term),
    /// An assumption.
    Trust,
}

impl<'a> Walk<'a> {
    /// Checks that the witness names only what exists, and indexes it.
    pub(super) fn index_witness(&mut self) -> Checked {
        let (witness, problem, kept) = (self.witness, &self.machine.function.problem, &mut *self.kept);
        refill(&mut kept.starts, self.source.blocks.len(), None);
        refill(&mut kept.started, problem.blocks.len(), None);
        for &(start, block) in &witness.starts {
            let places = (kept.starts.get_mut(block.index()), kept.started.get_mut(start.index()));
            let (Some(forth @ None), Some(back @ None)) = places else {
                reject!("source", "b{} cannot start block {} of the source", start.0, block.0)
            };
            (*forth, *back) = (Some(start), Some(block));
        }
        ensure!(kept.started[0] == Some(source::Block(0)), "source", "the code does not start at the entry block");
        self.machine.kept.starts.clear();
        self.machine.kept.starts.extend(kept.started.iter().map(Option::is_some));

        let holders =
            witness.claims.iter().map(|claim| &claim.1).chain(witness.merges.iter().flat_map(|it| &it.holder));
        for holder in holders {
            let room = problem.values.get(holder.value.index()).map_or(0, |ty| 8 * u64::from(ty.bytes()));
            let held = u64::from(holder.bits) * u64::from(holder.stride);
            let fits = (1..=holder.zero_from.map_or(room, |zeros| room.min(zeros.into()))).contains(&held);
            ensure!(fits, "source", "v{} cannot hold what the witness says", holder.value.0);
        }
        let count = self.source.value_count();
        kept.first_claim.clear();
        for (position, (value, _)) in (0..).zip(&witness.claims) {
            ensure!(
                (kept.first_claim.len().saturating_sub(1)..count).contains(&value.index()),
                "source",
                "the witness names a value that the source lacks, or is out of order"
            );
            kept.first_claim.resize(value.index() + 1, position);
        }
        kept.first_claim.resize(count + 1, witness.claims.len() as u32);
        let is_in_order = witness.merges.is_sorted_by_key(|it| (it.block, it.variable))
            && witness.counters.is_sorted_by_key(|it| it.block)
            && witness.totals.is_sorted_by_key(|it| it.0);
        ensure!(is_in_order, "source", "the witness is out of order");
        Ok(())
    }

    #[inline]
    pub(super) fn holders(&self, value: source::Value) -> impl Iterator<Item = Holder> + Clone + use<'a> {
        let (first, end) = (self.kept.first_claim[value.index()], self.kept.first_claim[value.index() + 1]);
        self.witness.claims[first as usize..end as usize].iter().map(|claim| claim.1)
    }

    /// The source's bits in `term`, which is that of `holder`.
    #[inline]
    pub(super) fn gathered(&self, holder: Holder, term: Term) -> Term {
        self.t.gathered(term, holder.bits, holder.stride.into())
    }

    /// The source's `bits` as `holder` has them.
    #[inline]
    pub(super) fn spread(&self, holder: Holder, bits: Term) -> Term {
        self.t.spread(bits, holder.stride.into())
    }

    /// `whole`, with each of `parts` at its position. They are in order and apart.
    pub(super) fn patched(&self, whole: Term, parts: &[(u32, Term)]) -> Checked<Term> {
        let (t, mut widths, mut end) = (self.t, Vec::new(), 0);
        for &(position, part) in parts {
            let fits = position >= end && position.saturating_add(t.width(part)) <= t.width(whole);
            ensure!(fits, "source", "the witness names bits that the value lacks");
            widths.extend([position - end, t.width(part)]);
            end = position + t.width(part);
        }
        let mut runs = t.cut(whole, widths.into_iter().chain([t.width(whole) - end]));
        runs.iter_mut().skip(1).step_by(2).zip(parts).for_each(|(run, &(_, part))| *run = part);
        Ok(t.join(runs))
    }

    /// Gives a pure instruction its meaning.
    #[inline]
    pub(super) fn pure(&mut self, inst: Inst, instruction: &Instruction, operands: &[Typed]) -> Checked {
        let (value, Instruction { op, flags, ty, .. }) = (self.source.result(inst), *instruction);
        // A loop shows that the compiler did not know what has been worked out here.
        let is_known = |&operand| self.source.constant(operand).is_some();
        let is_long = ty.scalar().bits() > 128
            && !self.source.operands(inst).last().is_some_and(is_known)
            && matches!(self.machine.run()?, Stop::Loop(_));
        self.ir.takes_short_ways.set(!is_long);
        self.ir.took_short_way.set(false);
        let meaning = self.ir.pure(op, flags, operands, ty)?;
        let grounds = match op {
            _ if !self.ir.loops.get_mut().is_empty() && self.long_arithmetic()? => Grounds::Trust,
            Op::Intrinsic(intrinsic, _) => {
                self.ir.excuse(intrinsic, operands).map_or(Grounds::Equality, Grounds::Excused)
            }
            _ => Grounds::Equality,
        };
        let mut adopted = self.adopted(value, meaning, grounds)?;
        if adopted.is_none() && self.ir.took_short_way.get() {
            self.ir.takes_short_ways.set(false);
            adopted = self.adopted(value, self.ir.pure(op, flags, operands, ty)?, grounds)?;
        }
        self.ir.takes_short_ways.set(true);

        let Some(term) = adopted else { return self.differs(value) };
        self.set(value, if matches!(op, Op::Freeze) { self.t.defined(term) } else { term });
        let is_plain = matches!(op, Op::Binary(_) | Op::Cast(_) | Op::GetElementPtr(_) | Op::Select | Op::ICmp(_));
        // An address that the code folds into its uses waits for its parts.
        let is_awaited = |&operand| matches!(operand, Operand::Value(it) if self.kept.awaited[it.index()].is_some());
        let has_to_wait = matches!(op, Op::GetElementPtr(_))
            && self.holders(value).next().is_none()
            && self.source.operands(inst).iter().any(is_awaited);
        self.kept.appliers.resize(self.ir.applications.get_mut().len(), inst);
        if is_plain
            && (has_to_wait || !self.is_reached(value))
            && self.t.width(term) <= 64
            && !self.t.has_undefined(term)
        {
            self.kept.awaited[value.index()] = Some(inst);
        }
        Ok(())
    }

    fn is_reached(&self, value: source::Value) -> bool {
        self.holders(value).all(|holder| self.machine.value(holder.value).is_some())
    }

    /// The code may compute a value only in the block that uses it. Its claim is then checked there.
    #[cold]
    pub(super) fn catch_up(&mut self, value: source::Value, inst: Inst) -> Checked {
        if self.tail.is_some() || self.nesting == MOST_NESTING {
            return Ok(());
        }
        self.machine.run()?;
        if self.is_reached(value) {
            (self.kept.awaited[value.index()], self.nesting) = (None, self.nesting + 1);
            self.instruction(inst, &self.source[inst]).inspect_err(|_| self.inst = Some(inst))?;
            self.nesting -= 1;
        }
        Ok(())
    }

    /// Gives the result of `inst` this meaning.
    #[inline]
    pub(super) fn claim(&mut self, inst: Inst, meaning: Term) -> Checked {
        self.claim_value(self.source.result(inst), meaning)
    }

    #[inline]
    pub(super) fn claim_value(&mut self, value: source::Value, meaning: Term) -> Checked {
        let Some(term) = self.adopted(value, meaning, Grounds::Equality)? else { return self.differs(value) };
        self.set(value, term);
        Ok(())
    }

    #[cold]
    fn differs(&self, value: source::Value) -> Checked {
        let names: Vec<_> = self.holders(value).take(4).map(|holder| format!("v{}", holder.value.0)).collect();
        reject!("source", "the code does not compute this value in {}", names.join(", "))
    }

    /// `meaning`, in the terms of the machine values that hold it; or nothing, if one of those is wrong.
    ///
    /// A value that the machine has not reached is left out, which can only make a later match fail.
    #[inline]
    fn adopted(&mut self, value: source::Value, mut meaning: Term, grounds: Grounds) -> Checked<Option<Term>> {
        let (mut parts, mut end) = (Vec::new(), 0);
        for holder in self.holders(value).take(if self.tail.is_none() { usize::MAX } else { 0 }) {
            if self.machine.value(holder.value).is_none() {
                self.machine.run()?;
            }
            let Some(held) = self.machine.value(holder.value) else { continue };
            let bits = self.gathered(holder, held);
            if bits == meaning && holder.offset == 0 {
                self.t.hold(bits);
                continue;
            }
            // A vector may be held twice: in its registers, and lane by lane.
            if holder.offset < end {
                let Some(next) = self.replaced(meaning, &std::mem::take(&mut parts), grounds)? else { return Ok(None) };
                meaning = next;
            }
            parts.push((holder.offset, bits));
            end = holder.offset.saturating_add(holder.bits);
        }
        if parts.is_empty() { Ok(Some(meaning)) } else { self.replaced(meaning, &parts, grounds) }
    }

    fn replaced(&self, meaning: Term, parts: &[(u32, Term)], grounds: Grounds) -> Checked<Option<Term>> {
        let (t, found) = (self.t, self.patched(meaning, parts)?);
        let does_for = |found, meaning| match grounds {
            Grounds::Equality => self.refines(found, meaning),
            Grounds::Excused(poison) => t.same(t.or(meaning, poison), t.or(found, poison)),
            Grounds::Trust => true,
        };
        let opened = if self.machine.kept.seals.is_empty() { found } else { t.unsealed(found) };
        let holds = opened != found && does_for(opened, t.unsealed(meaning)) || does_for(opened, meaning);
        parts.iter().filter(|_| holds).for_each(|&(_, part)| t.hold(part));
        Ok(holds.then_some(found))
    }
}
