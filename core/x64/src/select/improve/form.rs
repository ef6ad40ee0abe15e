//! Sums of a few multiples of values, modulo 2^64. Selection takes pointers and `i64` alike, and so do these.

use regcert_ir::Value;

const MOST_TERMS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Form {
    /// In the order of their values. Those past `count` are as in a constant.
    terms: [(Value, i64); MOST_TERMS],
    count: usize,
    pub offset: i64,
}

impl Form {
    pub const ZERO: Self = Self::constant(0);

    pub const fn constant(offset: i64) -> Self {
        Self { terms: [(Value(0), 0); MOST_TERMS], count: 0, offset }
    }

    pub fn of(value: Value) -> Self {
        let mut form = Self { count: 1, ..Self::ZERO };
        form.terms[0] = (value, 1);
        form
    }

    /// Each value with its factor, which is not zero.
    pub fn terms(&self) -> &[(Value, i64)] {
        &self.terms[..self.count]
    }

    pub fn without_offset(self) -> Self {
        Self { offset: 0, ..self }
    }

    pub fn moved_by(self, offset: i64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self }
    }

    /// `self + other * factor`, unless that has too many terms.
    pub fn plus(&self, other: &Self, factor: i64) -> Option<Self> {
        let mut sum = Self::constant(self.offset.wrapping_add(other.offset.wrapping_mul(factor)));
        let scaled = other.terms().iter().map(|&(value, own)| (value, own.wrapping_mul(factor)));
        let (mut left, mut right) = (self.terms().iter().copied().peekable(), scaled.peekable());
        while let Some(value) = left.peek().into_iter().chain(right.peek()).map(|term| term.0).min() {
            let factors = [left.next_if(|term| term.0 == value), right.next_if(|term| term.0 == value)];
            let factor = factors.into_iter().flatten().fold(0i64, |total, term| total.wrapping_add(term.1));
            if factor != 0 {
                *sum.terms.get_mut(sum.count)? = (value, factor);
                sum.count += 1;
            }
        }
        Some(sum)
    }

    /// About how many instructions compute it, but for its offset.
    pub fn cost(&self) -> usize {
        let products = self.terms().iter().filter(|term| term.1 != -1 && !is_scale(term.1)).count();
        let has_base = self.terms().iter().any(|term| term.1 == 1);
        products + self.count.saturating_sub(usize::from(has_base))
    }
}

/// Whether an addressing mode can multiply by `factor`.
pub(super) fn is_scale(factor: i64) -> bool {
    matches!(factor, 1 | 2 | 4 | 8)
}
