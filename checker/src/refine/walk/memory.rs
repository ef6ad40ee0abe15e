//! Loads and stores.
//!
//! The code's stores must be the source's, in order and byte for byte. Its plain loads are terms, and may be anywhere
//! between two effects; but each must lie within what the source reads between the same two.

use regcert_model::source::{Access, Type};

use super::{Walk, mismatch};
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::ir::Typed;
use crate::refine::layout::Field;
use crate::refine::term::{Node, Term};
use crate::refine::x86::{Risk, Stop};

/// Some bytes that the source reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Readable {
    base: Term,
    start: i128,
    end: i128,
    /// Whether the first is aligned to 16.
    is_aligned: bool,
}

impl Walk<'_> {
    #[inline]
    pub(super) fn forget_reads(&mut self) {
        self.kept.readable.clear();
        self.ir.applications.get_mut().clear();
        self.kept.appliers.clear();
    }

    /// Notes that the source reads `size` bytes at `address`, which is aligned to `align`.
    #[inline]
    pub(super) fn allow(&mut self, address: Term, size: u64, align: u64) {
        let (base, offset) = self.t.base_and_offset(address);
        let start = i128::from(offset);
        self.kept.readable.push(Readable { base, start, end: start + i128::from(size), is_aligned: align >= 16 });
    }

    /// A plain load of `width` bits.
    #[inline]
    pub(super) fn read(&mut self, address: Term, width: u32, align: u64) -> Term {
        self.allow(address, width.div_ceil(8).into(), align);
        self.t.load(address, self.machine.memory, width)
    }

    /// Checks that the code has risked no fault that the source does not.
    #[inline]
    pub(super) fn check_risks(&mut self) -> Checked {
        if self.machine.kept.risks.is_empty() {
            return Ok(());
        }
        self.kept.readable.sort_unstable();
        let mut next_application = 0;
        for &risk in &self.machine.kept.risks {
            match risk {
                Risk::Load { address, size, needs_alignment } => self.check_load(address, size, needs_alignment)?,
                Risk::Application(applied) => {
                    let suspect = self.kept.appliers.get(next_application).copied().or(self.inst);
                    let found = self.find_application(applied, next_application);
                    next_application = found.inspect_err(|_| self.inst = suspect)? + 1;
                }
            }
        }
        self.machine.kept.risks.clear();
        Ok(())
    }

    #[inline]
    fn check_load(&self, address: Term, size: u64, needs_alignment: bool) -> Checked {
        let ((base, offset), readable) = (self.t.base_and_offset(address), &self.kept.readable);
        let (start, end) = (i128::from(offset), i128::from(offset) + i128::from(size));
        let before = &readable[..readable.partition_point(|it| (it.base, it.start) <= (base, start))];
        let covers =
            |it: &Readable| end <= it.end && (!needs_alignment || it.is_aligned && (start - it.start) % 16 == 0);
        // One load may also stand for several that follow one another in memory.
        let run =
            || readable[before.len().saturating_sub(1)..].iter().take_while(|it| it.base == base && it.start < end);
        let reach = || run().fold(start, |reached, it| if it.start <= reached { reached.max(it.end) } else { reached });
        let is_safe =
            before.iter().rev().take_while(|it| it.base == base).any(covers) || !needs_alignment && reach() >= end;
        let aligned = if needs_alignment { " aligned" } else { "" };
        ensure!(
            is_safe,
            "source",
            "the code reads {size}{aligned} bytes that the source does not, at {}",
            self.t.describe(address)
        );
        Ok(())
    }

    /// The position of the source's division or routine that is the code's `applied`. It is likely at `guess`.
    fn find_application(&self, applied: Term, guess: usize) -> Checked<usize> {
        let (t, wanted) = (self.t, self.ir.applications.borrow());
        let order = || (guess.min(wanted.len())..wanted.len()).chain(0..guess.min(wanted.len()));
        let is_same = |&at: &usize| match (t.node(applied), t.node(wanted[at])) {
            (Node::Apply(own, a, b), Node::Apply(other, c, d)) => own == other && t.same(a, c) && t.same(b, d),
            _ => false,
        };
        match order().find(|&at| wanted[at] == applied).or_else(|| order().find(is_same)) {
            Some(at) => Ok(at),
            None => reject!("source", "the code has a division or a library call that the source does not"),
        }
    }

    /// The scalars and vectors of a value in memory, each with its alignment.
    fn leaves(&self, ty: Type, access: Access) -> Vec<(Field, u64)> {
        let (mut leaves, align) = (Vec::new(), self.alignment(ty, access));
        self.ir.layout.leaves(ty, &mut leaves);
        leaves.into_iter().map(|leaf| (leaf, 1 << (align | leaf.offset).trailing_zeros())).collect()
    }

    #[inline]
    pub(super) fn alignment(&self, ty: Type, access: Access) -> u64 {
        access.align.map_or_else(|| self.ir.layout.align(ty), |align| align.bytes())
    }

    #[inline]
    pub(super) fn load(&mut self, address: Term, ty: Type, access: Access) -> Checked<Term> {
        if access.ordering.is_some() {
            return self.atomic_load(address, ty.bits(), self.alignment(ty, access));
        }
        if !matches!(ty, Type::Aggregate(_)) {
            return self.load_leaf(address, ty.bits(), self.alignment(ty, access), access.volatile);
        }
        let leaves = self.leaves(ty, access).into_iter().map(|(leaf, align)| {
            self.load_leaf(self.t.offset(address, leaf.offset as i64), leaf.ty.bits(), align, access.volatile)
        });
        let leaves = leaves.collect::<Checked<Vec<_>>>()?;
        Ok(self.t.join(leaves))
    }

    #[inline]
    fn load_leaf(&mut self, address: Term, width: u32, align: u64, is_volatile: bool) -> Checked<Term> {
        match self.promoted.at(address) {
            _ if is_volatile => self.volatile_load(address, width),
            Some(variable) => Ok(self.promoted_value(variable, width)),
            None => Ok(self.read(address, width, align)),
        }
    }

    /// Each byte is read once, and what a register holds is read whole.
    pub(super) fn volatile_load(&mut self, address: Term, width: u32) -> Checked<Term> {
        let (t, size) = (self.t, width.div_ceil(8));
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < size {
            let stop = self.next()?;
            let Stop::Load { address: from, value } = stop else { return mismatch(stop, "makes a volatile load") };
            ensure!(t.same(from, t.offset(address, done.into())), "source", "the code loads from another address");
            done += t.width(value) / 8;
            ensure!(
                done == size || done < size && !is_register_sized(size),
                "source",
                "the code loads another number of bytes"
            );
            pieces.push(value);
            self.proceed();
        }
        Ok(t.slice(t.join(pieces), 0, width))
    }

    #[inline]
    pub(super) fn store(&mut self, address: Term, value: Typed, access: Access) -> Checked {
        if let Some(ordering) = access.ordering {
            return self.atomic_store(address, value.term, self.alignment(value.ty, access), ordering);
        }
        if !matches!(value.ty, Type::Aggregate(_)) {
            return self.store_leaf(address, value.term, access.volatile);
        }
        let (t, leaves) = (self.t, self.leaves(value.ty, access));
        let terms = t.cut(value.term, leaves.iter().map(|(leaf, _)| leaf.ty.bits()));
        let mut store = |((leaf, _), term): (&(Field, u64), _)| {
            self.store_leaf(t.offset(address, leaf.offset as i64), term, access.volatile)
        };
        leaves.iter().zip(terms).try_for_each(&mut store)
    }

    /// The bits that fill the last byte are zero, as LLVM's loads expect.
    #[inline]
    pub(super) fn store_leaf(&mut self, address: Term, value: Term, is_volatile: bool) -> Checked {
        if let Some(variable) = self.promoted.at(address).filter(|_| !is_volatile) {
            self.promoted.store(self.block, variable, value);
            return Ok(());
        }
        let (t, size) = (self.t, self.t.width(value).div_ceil(8));
        let bytes = t.zero_extend(value, 8 * size);
        self.stores(address, size.into(), is_volatile, None, |this, offset, found| {
            this.refines(found, t.slice(bytes, 8 * offset as u32, t.width(found)))
        })
    }

    /// The code's next stores must cover `size` bytes at `address`, from the lowest up, each with a value that `is_right`
    /// at its offset. Before each, it may read as many bytes at `copied`.
    #[inline]
    pub(super) fn stores(
        &mut self,
        address: Term,
        size: u64,
        is_volatile: bool,
        copied: Option<Term>,
        mut is_right: impl FnMut(&mut Self, u64, Term) -> bool,
    ) -> Checked {
        let (t, mut done) = (self.t, 0);
        while done < size {
            copied.into_iter().for_each(|from| self.allow(from, size, 1));
            let stop = self.next()?;
            let Stop::Store { address: to, value, is_volatile: stays } = stop else { return mismatch(stop, "stores") };
            let bytes = u64::from(t.width(value) / 8);
            // The last store may go over the one before.
            let offset = if is_volatile { done } else { done.min(size.saturating_sub(bytes)) };
            ensure!(t.same(to, t.offset(address, offset as i64)), "source", "the code stores at another address");
            done = offset + bytes;
            let is_whole = done == size || done < size && !(is_volatile && is_register_sized(size as u32));
            ensure!(is_whole, "source", "the code stores another number of bytes");
            ensure!(stays || !is_volatile, "source", "the code's store is not volatile");
            ensure!(is_right(self, offset, value), "source", "the code stores another value");
            self.proceed();
        }
        Ok(())
    }
}

fn is_register_sized(bytes: u32) -> bool {
    matches!(bytes, 1 | 2 | 4 | 8)
}
