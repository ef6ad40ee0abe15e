//! Terms that only move bits: slices, joins and extensions.
//!
//! The normal form is a list of pieces in which no neighbours could be one piece. Vectors, aggregates and wide integers
//! are such lists, so a shuffle or a `bitcast` leaves no trace.

use super::{Node, Term, Terms, truncated};

impl Terms {
    /// The pieces of a term, lowest first.
    #[inline]
    pub fn pieces(&self, term: Term) -> impl Iterator<Item = Term> {
        let mut rest = Some(term);
        std::iter::from_fn(move || {
            let term = rest.take()?;
            let Node::Join(low, high) = self.node(term) else { return Some(term) };
            rest = Some(high);
            Some(low)
        })
    }

    /// The `width` bits of `term` from `low` up. Bits that it lacks are unknown.
    #[inline]
    pub fn slice(&self, term: Term, low: u32, width: u32) -> Term {
        if low == 0 && width == self.width(term) { term } else { self.proper_slice(term, low, width) }
    }

    fn proper_slice(&self, term: Term, low: u32, width: u32) -> Term {
        if width == 0 {
            return self.undefined(0);
        }
        if low.saturating_add(width) > self.width(term) {
            return self.unknown(width);
        }
        match self.node(term) {
            Node::Number(bits) => self.law("slice-number", self.number(bits >> low, width)),
            Node::Undefined => self.undefined(width),
            Node::Load { base, memory, bit } => {
                self.law("slice-load", self.make(Node::Load { base, memory, bit: bit + i64::from(low) }, width))
            }
            Node::Slice(whole, start) => self.law("slice-slice", self.slice(whole, start + low, width)),
            Node::Fill(bit) => self.law("slice-fill", self.fill(bit, width)),
            Node::Join(first, _) if low + width <= self.width(first) => {
                self.law("slice-join", self.slice(first, low, width))
            }
            Node::Join(..) => self.law("slice-join", self.slice_of_pieces(term, low, low + width)),
            Node::Scale(value, factor) if (1..=low).contains(&factor.trailing_zeros()) => {
                let zeros = factor.trailing_zeros();
                let odd = if factor.count_ones() == 1 { 1 } else { factor >> zeros };
                self.law("slice-shifted", self.slice(self.scale(value, odd), low - zeros, width))
            }
            Node::Scale(_, factor) if low + width <= factor.trailing_zeros() => {
                self.law("slice-shifted", self.number(0, width))
            }
            _ => self.make(Node::Slice(term, low), width),
        }
    }

    fn slice_of_pieces(&self, term: Term, low: u32, high: u32) -> Term {
        let mut end = 0;
        let placed = self.pieces(term).map(|piece| {
            let start = end;
            end += self.width(piece);
            (piece, start, end)
        });
        let inside = placed.skip_while(|&(.., end)| end <= low).take_while(|&(_, start, _)| start < high);
        self.join(
            inside.map(|(piece, start, end)| self.slice(piece, low.max(start) - start, high.min(end) - low.max(start))),
        )
    }

    /// The sign bit.
    #[inline]
    pub fn top(&self, term: Term) -> Term {
        self.slice(term, self.width(term).saturating_sub(1), 1)
    }

    /// `term` cut into runs of `width` bits, of which the last may be shorter.
    pub fn split(&self, term: Term, width: u32) -> Vec<Term> {
        let whole = self.width(term);
        self.cut(term, (0..whole).step_by(width.max(1) as usize).map(|low| width.min(whole - low)))
    }

    /// `term` cut into runs of these widths, in one pass.
    pub fn cut(&self, term: Term, widths: impl Iterator<Item = u32>) -> Vec<Term> {
        let (mut pieces, mut taken) = (self.pieces(term).peekable(), 0);
        let mut run = |mut wanted: u32| {
            self.join(std::iter::from_fn(|| {
                let piece = *pieces.peek().filter(|_| wanted > 0)?;
                let (low, width) = (taken, wanted.min(self.width(piece) - taken));
                (taken, wanted) = (taken + width, wanted - width);
                if taken == self.width(piece) {
                    (taken, _) = (0, pieces.next());
                }
                Some(self.slice(piece, low, width))
            }))
        };
        widths.map(&mut run).collect()
    }

    /// Two terms of one width, cut wherever either has a piece end, and at each multiple of `most` bits.
    pub fn aligned(&self, a: Term, b: Term, most: u32) -> Vec<(Term, Term)> {
        let mut sides = [a, b].map(|term| (self.pieces(term).peekable(), 0));
        let (mut pairs, mut position) = (Vec::new(), 0);
        while let [Some(a), Some(b)] =
            sides.each_mut().map(|(pieces, taken)| pieces.peek().map(|&piece| (piece, *taken)))
        {
            let width = (self.width(a.0) - a.1).min(self.width(b.0) - b.1).min(most - position % most);
            pairs.push((self.slice(a.0, a.1, width), self.slice(b.0, b.1, width)));
            position += width;
            for (pieces, taken) in &mut sides {
                *taken += width;
                if pieces.next_if(|&piece| self.width(piece) == *taken).is_some() {
                    *taken = 0;
                }
            }
        }
        pairs
    }

    /// Terms laid end to end, from the lowest bit.
    pub fn join(&self, parts: impl IntoIterator<Item = Term>) -> Term {
        let mut list = self.spare.borrow_mut().pop().unwrap_or_default();
        for part in parts {
            for piece in self.pieces(part).filter(|&piece| self.width(piece) != 0) {
                match list.last().and_then(|&last| self.merged(last, piece)) {
                    Some(both) => list.last_mut().into_iter().for_each(|last| *last = both),
                    None => list.push(piece),
                }
            }
        }
        let link = |high: Term, low: Term| self.make(Node::Join(low, high), self.width(low) + self.width(high));
        let whole = list.drain(..).rev().reduce(link);
        self.spare.borrow_mut().push(list);
        whole.unwrap_or_else(|| self.undefined(0))
    }

    /// The one piece that two neighbours make, if they do.
    #[inline]
    fn merged(&self, low: Term, high: Term) -> Option<Term> {
        let (below, width) = (self.width(low), self.width(low) + self.width(high));
        let repeated = |term: Term| match self.node(term) {
            Node::Fill(bit) => Some(bit),
            _ => (self.width(term) == 1).then_some(term),
        };
        match (self.node(low), self.node(high)) {
            (Node::Number(a), Node::Number(b)) => {
                (width <= 64).then(|| self.law("join-numbers", self.number(a | b << below, width)))
            }
            (_, Node::Number(_)) => None,
            (Node::Undefined, Node::Undefined) => Some(self.undefined(width)),
            (Node::Slice(a, start), Node::Slice(b, next)) if a == b && start + below == next => {
                Some(self.law("join-slices", self.slice(a, start, width)))
            }
            (first @ Node::Load { base, memory, bit }, next)
                if next == Node::Load { base, memory, bit: bit + i64::from(below) } =>
            {
                Some(self.law("join-loads", self.make(first, width)))
            }
            _ => {
                let bit = repeated(low).filter(|&bit| repeated(high) == Some(bit))?;
                Some(self.law("join-fills", self.fill(bit, width)))
            }
        }
    }

    /// `bit` in each of `width` places.
    pub fn fill(&self, bit: Term, width: u32) -> Term {
        match self.as_number(bit) {
            _ if width == 1 => bit,
            _ if width == 0 => self.undefined(0),
            Some(bit) => {
                self.law("fill-number", self.words(&vec![bit.wrapping_neg(); width.div_ceil(64) as usize], width))
            }
            None => self.make(Node::Fill(bit), width),
        }
    }

    /// `term`, cut or zero-extended to `width`.
    #[inline]
    pub fn zero_extend(&self, term: Term, width: u32) -> Term {
        match self.width(term) {
            own if own >= width => self.slice(term, 0, width),
            own => self.join([term, self.number(0, width - own)]),
        }
    }

    /// `term`, cut or sign-extended to `width`.
    pub fn sign_extend(&self, term: Term, width: u32) -> Term {
        match self.width(term) {
            own if own >= width => self.slice(term, 0, width),
            own => self.join([term, self.fill(self.top(term), width - own)]),
        }
    }

    pub fn extend(&self, term: Term, width: u32, signed: bool) -> Term {
        if signed { self.sign_extend(term, width) } else { self.zero_extend(term, width) }
    }

    /// `term`, cut to `width` or with junk above it.
    #[inline]
    pub fn pad(&self, term: Term, width: u32) -> Term {
        match self.width(term) {
            own if own >= width => self.slice(term, 0, width),
            own => self.join([term, self.unknown(width - own)]),
        }
    }

    /// `whole` with `part` in place of its bits from `low` up.
    pub fn replace(&self, whole: Term, low: u32, part: Term) -> Term {
        let high = low + self.width(part);
        self.join([self.slice(whole, 0, low), part, self.slice(whole, high, self.width(whole).saturating_sub(high))])
    }

    /// The runs of `width` bits of `term`, in the opposite order.
    pub fn reversed(&self, term: Term, width: u32) -> Term {
        self.join(self.split(term, width).into_iter().rev())
    }

    #[inline]
    pub fn has_undefined(&self, term: Term) -> bool {
        self.pieces(term).any(|piece| self.node(piece) == Node::Undefined)
    }

    /// `term` with zeros for what is undefined in it, which is the one value that a computation gives it.
    #[inline]
    pub fn defined(&self, term: Term) -> Term {
        if self.has_undefined(term) { self.settled(term, self.number(0, self.width(term))) } else { term }
    }

    /// `term` with the bits of `other` for what is undefined in it.
    pub fn settled(&self, term: Term, other: Term) -> Term {
        let pairs = self.aligned(term, other, u32::MAX).into_iter();
        self.join(pairs.map(|(own, other)| if self.node(own) == Node::Undefined { other } else { own }))
    }

    /// The lowest bit of each of the first `count` lanes of `term`, which have `stride` bits.
    #[inline]
    pub fn gathered(&self, term: Term, count: u32, stride: u32) -> Term {
        let lanes = self.slice(term, 0, count * stride);
        if stride == 1 {
            lanes
        } else {
            self.join(self.split(lanes, stride).into_iter().map(|it| self.slice(it, 0, 1)))
        }
    }

    /// Each of `bits` in every place of a lane of `stride` bits.
    #[inline]
    pub fn spread(&self, bits: Term, stride: u32) -> Term {
        if stride == 1 { bits } else { self.join(self.split(bits, 1).into_iter().map(|bit| self.fill(bit, stride))) }
    }

    /// The same bits, which the laws treat as an unknown. What is built on them has one form, however they were made.
    pub fn sealed(&self, term: Term) -> Term {
        let sealed = self.make(Node::Sealed(term), self.width(term));
        self.hold(sealed);
        self.law("seal", sealed)
    }

    /// `term`, with its sealed pieces opened.
    pub fn unsealed(&self, term: Term) -> Term {
        match self.node(term) {
            Node::Sealed(inner) => self.law("seal", inner),
            Node::Slice(whole, low) => self.slice(self.unsealed(whole), low, self.width(term)),
            Node::Fill(bit) => self.fill(self.unsealed(bit), self.width(term)),
            Node::Join(..) => self.join(self.pieces(term).map(|piece| self.unsealed(piece))),
            _ => term,
        }
    }

    /// `term` without the upper bits that are known to be zero, but for one.
    pub fn trimmed(&self, term: Term) -> Term {
        self.slice(term, 0, self.significant(term).max(1))
    }

    /// How many of the low bits are not known to be zero.
    #[inline]
    pub(super) fn significant(&self, term: Term) -> u32 {
        let last = self.pieces(term).last().unwrap_or(term);
        let zeros = self
            .as_number(last)
            .map_or(0, |bits| self.width(last) - (64 - truncated(bits, self.width(last)).leading_zeros()));
        self.width(term) - zeros
    }
}
