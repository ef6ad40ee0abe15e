//! Finds the few forms worth trying, by the shapes of the last two instructions.

use std::sync::{LazyLock, OnceLock};

use regcert_rules::Form;
use rustc_hash::FxHashMap;

use super::prefilter::Prefilter;
use super::shape::{Shape, key};

/// A form's key, its rule, and its position there.
type Keyed = (u64, &'static str, usize);

/// Sorted by key, and within one key in the order of the file. The build script lists them, so that a compilation reads
/// only the rules that it may use.
static FORMS: &[Keyed] = &include!(concat!(env!("OUT_DIR"), "/forms.rs"));

pub static INDEX: LazyLock<Index> = LazyLock::new(|| {
    Index(FORMS.chunk_by(|one, next| one.0 == next.0).map(|run| (run[0].0, (run, OnceLock::new()))).collect())
});

/// One form of a rule.
pub struct Entry {
    pub rule: &'static str,
    pub form: &'static Form,
    pub prefilter: Prefilter,
}

impl Entry {
    fn new(&(_, rule, position): &Keyed) -> Self {
        let form = &regcert_rules::built_in_rule(rule).expect("the build script has read it").forms[position];
        Self { rule, form, prefilter: Prefilter::of(form) }
    }
}

pub struct Index(FxHashMap<u64, (&'static [Keyed], OnceLock<Vec<Entry>>)>);

impl Index {
    /// The forms that end in `last` after `previous`; without that, those of `last` alone.
    #[inline]
    pub fn get(&self, previous: Option<Shape>, last: Shape) -> &[Entry] {
        let Some((run, entries)) = self.0.get(&key(previous, last)) else { return &[] };
        entries.get_or_init(|| run.iter().map(Entry::new).collect())
    }
}
