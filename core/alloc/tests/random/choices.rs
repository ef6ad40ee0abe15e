//! Decisions drawn from a list of bytes. When proptest shrinks the list, what is built from it shrinks too.

use proptest::prelude::*;

pub struct Choices(std::vec::IntoIter<u8>);

pub fn bytes(most: usize) -> impl Strategy<Value = Vec<u8>> {
    proptest::collection::vec(any::<u8>(), 0..most)
}

impl Choices {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(bytes.into_iter())
    }

    /// A number below `limit`; 0 once the bytes have run out.
    pub fn below(&mut self, limit: usize) -> usize {
        let mut next = || usize::from(self.0.next().unwrap_or(0));
        (if limit > 256 { next() << 8 | next() } else { next() }) % limit
    }

    /// True about once in `times`; false once the bytes have run out.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| items[self.below(items.len())].clone())
    }
}
