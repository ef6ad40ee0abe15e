//! Chooses the counters of a loop: those that cost least on each trip and before the first.

use super::analysis::{Analysis, Series};
use super::form::{Form, is_scale};

/// How many trips must repay what is done before a loop: if it is unrolled or has vectors, and if not.
const TRIPS: (f32, f32) = (8.0, 3.0);
/// Bounds the values that a plan computes before the loop, and keeps in registers throughout.
const MOST_HELD: usize = 6;

/// A counter that the loop is to have.
#[derive(Clone, Copy)]
pub(super) struct Kept {
    pub series: Series,
    /// Its position among the inductions, if the loop has it already.
    pub old: Option<usize>,
}

/// `base + counter * scale`
#[derive(Clone, Copy)]
pub(super) struct Mode {
    pub base: Form,
    pub counter: usize,
    pub scale: i64,
}

pub(super) struct Plan {
    pub counters: Vec<Kept>,
    /// Beside each access.
    pub modes: Vec<Mode>,
    /// The counter whose next value the latch compares, and with what.
    pub test: Option<(usize, Form)>,
}

/// The best plan, if it is better than the loop as it is.
pub(super) fn best(analysis: &Analysis, approaches: f32) -> Option<Plan> {
    let inductions = || {
        analysis.inductions.iter().enumerate().map(|(at, it)| (it.is_needed, Kept { series: it.series, old: Some(at) }))
    };
    let needed: Vec<_> = inductions().filter(|it| it.0).map(|it| it.1).collect();
    // One more counter may be of use: one that the loop has, or one that reaches zero at its end.
    let mut further: Vec<_> = inductions().filter(|it| !it.0).map(|it| Some(it.1)).chain([None]).collect();
    if let Some((_, tested)) = analysis.test {
        let toward_zero = |sign: i64| {
            let step = sign * tested.step;
            let first = Form::constant(-step).plus(&tested.first, sign)?;
            Some(Kept { series: Series { first, step }, old: None })
        };
        further.extend([1, -1].map(toward_zero));
    }
    let trips = if analysis.test.is_some_and(|(_, tested)| tested.step.abs() > 1) { TRIPS.0 } else { TRIPS.1 };
    let gain = |plan: Plan| {
        let (each_trip, before) = plan.costs(analysis)?;
        Some(((analysis.cost - each_trip) * trips - before * approaches, plan))
    };
    let plans =
        further.into_iter().filter_map(|more| Plan::with(analysis, needed.iter().copied().chain(more).collect()));
    let best = plans.filter_map(gain).reduce(|best, other| if other.0 > best.0 { other } else { best })?;
    (best.0 > 0.0).then_some(best.1)
}

impl Plan {
    /// The plan that has these counters, and others where an access needs one.
    fn with(analysis: &Analysis, counters: Vec<Kept>) -> Option<Self> {
        let mut plan = Self { counters, modes: Vec::new(), test: None };
        if let Some((_, tested)) = analysis.test {
            let limit = |(position, Kept { series, .. }): (usize, &Kept)| {
                let sign = [1, -1].into_iter().find(|sign| sign * tested.step == series.step)?;
                Some((position, series.first.moved_by(series.step).plus(&tested.first, -sign)?))
            };
            plan.test = Some(
                plan.counters
                    .iter()
                    .enumerate()
                    .filter_map(limit)
                    .min_by_key(|it| (it.1 != Form::ZERO, it.1.cost()))?,
            );
        }
        let accesses = || analysis.accesses.iter().map(|access| access.1);
        while let Some(series) = accesses().filter(|&it| plan.mode(it).is_none()).min_by_key(|it| it.step.abs()) {
            // An index can serve several bases, and a pointer needs none.
            let first = series.first.without_offset();
            let is_shared = accesses().any(|it| it.step == series.step && it.first.without_offset() != first);
            plan.counters.push(Kept {
                series: Series { first: if is_shared { Form::ZERO } else { first }, ..series },
                old: None,
            });
        }
        plan.modes = accesses().map(|series| plan.mode(series)).collect::<Option<_>>()?;
        Some(plan)
    }

    fn mode(&self, address: Series) -> Option<Mode> {
        let mode = |(counter, Kept { series, .. }): (usize, &Kept)| {
            let scale =
                address.step.checked_div(series.step).filter(|&it| is_scale(it) && address.step % series.step == 0)?;
            Some(Mode { base: address.first.plus(&series.first, -scale)?, counter, scale })
        };
        self.counters.iter().enumerate().filter_map(mode).min_by_key(|mode| (mode.base.cost(), mode.base.terms().len()))
    }

    /// About how many instructions it takes on each trip, and before the loop.
    fn costs(&self, analysis: &Analysis) -> Option<(f32, f32)> {
        let limit = self.test.map(|test| test.1).filter(|&limit| limit != Form::ZERO);
        let bases = self.modes.iter().map(|mode| mode.base).chain(analysis.lookups.iter().map(|lookup| lookup.table));
        let mut held = Vec::new();
        for form in bases.map(Form::without_offset).chain(limit) {
            if (form.cost() > 0 || form.offset != 0 && !form.terms().is_empty()) && !held.contains(&form) {
                held.push(form);
            }
        }
        // Each counter that the loop had took an instruction to start, as each of these does.
        let starts: usize =
            self.counters.iter().map(|it| if it.old.is_some() { 1 } else { it.series.first.cost().max(1) }).sum();
        let before =
            starts + held.iter().map(|form| form.cost().max(1)).sum::<usize>() + 2 * analysis.products.len().min(2);
        let each_trip = self.counters.len() + usize::from(limit.is_some()) + analysis.products.len();
        (held.len() <= MOST_HELD).then_some((each_trip as f32, before as f32 - analysis.inductions.len() as f32))
    }
}
