//! Certification: an object implements its source, by way of the machine functions that a certificate records.
//!
//! | link | claim | where |
//! | --- | --- | --- |
//! | 0 | the machine function refines the function in the source | `refine` |
//! | 1 | the solution solves the problem | [`replay`](crate::replay) |
//! | 2 | the listing is the machine function under that solution, the frame and the layout | `listing` |
//! | 3 | each rewrite of the listing is an instance of a proved rule | `rewrites` |
//! | 4 | the object decodes to the result, and holds no other code | `object` |
//!
//! Links 0 to 3 need no object, so a compiler runs them with a [`Certifier`] as it finishes each function, and keeps
//! only the [`ExpectedCode`] for [`check_object`]. Each link builds on what the one before has established, and on
//! nothing that the certificate merely states.

mod abi;
pub(crate) mod classify;
mod expected;
pub(crate) mod fault;
mod listing;
mod mnemonics;
mod object;
mod shape;
mod whole;

use std::ops::AddAssign;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use regcert_model::source;
use regcert_model::x64::Listing;
use regcert_model::x64::certificate::FunctionCertificate;

use crate::refine::Refiner;
pub use crate::refine::{Assumption, Assumptions, Source};
use crate::replay::Replay;
use crate::rewrites::Rewrites;
use crate::{Finding, Report, Verdict};
pub use expected::ExpectedCode;
use fault::Checked;
pub use object::{WHOLE_OBJECT, check_object, check_object_against};
pub use whole::check_from_source;

/// The time that a [`Certifier`] has spent in each link.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Timings {
    /// Link 0.
    pub source: Duration,
    /// Link 1.
    pub allocation: Duration,
    /// Link 2.
    pub listing: Duration,
    /// Link 3.
    pub rewrites: Duration,
}

impl AddAssign for Timings {
    fn add_assign(&mut self, other: Self) {
        self.source += other.source;
        self.allocation += other.allocation;
        self.listing += other.listing;
        self.rewrites += other.rewrites;
    }
}

/// Runs links 0 to 3. Keep one for each thread: it holds buffers and facts about x86-64, but nothing of a function.
#[derive(Default)]
pub struct Certifier {
    /// Never locked: it only keeps the cells within from making this type `!Sync`.
    refiner: Mutex<Refiner>,
    replay: Replay,
    rebuilder: listing::Rebuilder,
    rewrites: Rewrites,
    listing: Listing,
    timings: Timings,
}

impl Certifier {
    /// The code that `certificate` proves to implement its machine function.
    ///
    /// # Errors
    /// A report with the first fault found.
    pub fn function(&mut self, certificate: &FunctionCertificate) -> Result<ExpectedCode, Report> {
        self.links(certificate).map_err(|finding| report(&certificate.function.problem.name, Err(finding)))
    }

    /// The code that `certificate` proves to refine `function`, which must be valid IR; and what that proof assumes.
    ///
    /// # Errors
    /// A report with the first fault found. One of link 0 has the line of the source.
    pub fn function_from_source(
        &mut self,
        certificate: &FunctionCertificate,
        source: &Source<'_>,
        function: &source::Function,
    ) -> Result<(ExpectedCode, Assumptions), Report> {
        // Link 0 runs last, so that it can take the machine function to be well formed.
        let expected = self.function(certificate)?;
        let start = Instant::now();
        let assumptions = self.check_features(function).and_then(|()| {
            self.refiner.get_mut().unwrap_or_else(PoisonError::into_inner).check(source, function, certificate)
        });
        self.timings.source += start.elapsed();
        Ok((expected, assumptions.map_err(|finding| report(&certificate.function.problem.name, Err(finding)))?))
    }

    fn check_features(&self, function: &source::Function) -> Checked {
        let Some(feature) = self.rebuilder.features().iter().find(|&it| !function.attributes.features.contains(it))
        else {
            return Ok(());
        };
        let mut finding =
            Finding::new("features", format!("the code needs `+{}`, which the function does not have", feature.name()));
        finding.line = Some(function.line);
        Err(Box::new(finding))
    }

    /// The time spent since the certifier was made.
    pub fn timings(&self) -> Timings {
        self.timings
    }

    fn links(&mut self, certificate: &FunctionCertificate) -> Checked<ExpectedCode> {
        let FunctionCertificate { function, solution, rewrites, .. } = certificate;
        let mut last = Instant::now();
        let mut lap = || {
            let start = std::mem::replace(&mut last, Instant::now());
            last - start
        };
        self.replay.check(&function.problem, solution).map_err(|rejection| rejection.finding(&function.problem))?;
        self.timings.allocation += lap();
        self.rebuilder.rebuild(certificate, &mut self.listing)?;
        self.timings.listing += lap();
        self.rewrites.apply(&mut self.listing, rewrites)?;
        self.timings.rewrites += lap();
        let expected = ExpectedCode::new(certificate, &mut self.listing, !self.rebuilder.strays());
        self.timings.listing += lap();
        expected
    }
}

/// Runs links 1 to 4, in parallel on the current thread pool. The reports are those of [`check_object`].
///
/// With no `object`, a function that passes links 1 to 3 is [`Verdict::Unknown`].
pub fn check(functions: &[FunctionCertificate], object: Option<&[u8]>) -> Vec<Report> {
    let outcomes: Vec<_> = functions.par_iter().map_init(Certifier::default, Certifier::function).collect();
    finish(outcomes, object, None)
}

/// Runs link 4 on the functions that have passed the others. Returns a report for each function in order, then any on the
/// rest of the object.
fn finish(
    outcomes: Vec<Result<ExpectedCode, Report>>,
    object: Option<&[u8]>,
    source: Option<&source::Module>,
) -> Vec<Report> {
    let (count, mut expected) = (outcomes.len(), Vec::new());
    let early: Vec<_> = outcomes.into_iter().map(|outcome| outcome.map(|code| expected.push(code)).err()).collect();
    let unseen = |code: &ExpectedCode| {
        let finding = Finding::new("bytes", "links 1 to 3 hold, but there is no object to compare");
        Report::new(code.name(), Verdict::Unknown, vec![finding])
    };
    let mut late = match object {
        Some(object) => object::check(&expected, object, expected.len() == count, source).into_iter(),
        None => expected.iter().map(unseen).collect::<Vec<_>>().into_iter(),
    };
    let mut reports: Vec<_> = early.into_iter().filter_map(|report| report.or_else(|| late.next())).collect();
    reports.extend(late);
    reports
}

fn report(name: &str, outcome: Checked) -> Report {
    match outcome {
        Ok(()) => Report::new(name, Verdict::Proved, Vec::new()),
        Err(finding) => Report::new(name, Verdict::Violated, vec![*finding]),
    }
}
