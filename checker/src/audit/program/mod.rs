//! Auditing all the functions of one image.
//!
//! Each is first judged alone, taking its callees to keep the convention; that proves nearly all. The rest are tried
//! again with what is then known of their callees. A local function that fails is a *helper*: its callers are judged
//! again with its summary, and so on outward until nothing changes. Its own verdict then follows theirs.

mod analysis;
mod functions;
mod indirect;
mod names;
mod trace;

use rayon::prelude::*;

use self::analysis::{Analyst, Outcome, Summaries};
use self::functions::{Function, Functions};
pub(super) use self::names::demangled;
use super::engine::{Conclusion, Standing};
use super::image::Image;
use super::{Abi, Options};
use crate::{Finding, Report, Verdict};

/// The rules that a helper and its callers may agree to depart from.
const NEGOTIABLE: [&str; 4] = ["callee-saved", "call-alignment", "direction-flag", "mmx-state"];

pub(super) struct Program<'a> {
    image: Image<'a>,
    options: &'a Options,
    functions: Functions,
    default_abi: Abi,
    abis: Vec<Abi>,
}

/// What earlier rounds found of each function; empty in the first.
#[derive(Default, PartialEq)]
struct Knowledge(Vec<Facts>);

#[derive(Clone, Copy, Default, PartialEq)]
struct Facts {
    has_failed: bool,
    is_helper: bool,
    is_proved: bool,
    is_violated: bool,
    never_returns: bool,
}

impl Knowledge {
    fn of(&self, function: u32) -> Facts {
        self.0.get(function as usize).copied().unwrap_or_default()
    }

    fn is_second_try(&self) -> bool {
        !self.0.is_empty()
    }

    fn is_helper(&self, function: u32) -> bool {
        self.of(function).is_helper
    }

    fn is_proved(&self, function: u32) -> bool {
        self.of(function).is_proved
    }

    fn returns(&self, function: u32) -> bool {
        !self.of(function).never_returns
    }

    /// Whether a jump to `function` is followed into it, rather than taken for a tail call.
    fn is_entered(&self, function: u32) -> bool {
        self.of(function).has_failed || self.of(function).never_returns
    }
}

/// The reports on an image's functions, and the names of the code that got none, with the reason.
pub(super) type Results = (Vec<Report>, Vec<(String, &'static str)>);

impl<'a> Program<'a> {
    pub fn new(mut image: Image<'a>, options: &'a Options) -> Self {
        let functions = Functions::find(&image);
        (image.symbols, image.pointers) = Default::default();
        let default_abi = options.abi.unwrap_or(image.abi);
        let abi_of = |function: &Function| options.allow.abi_of(&function.names.iter().collect::<Vec<_>>());
        let abis = functions.list.iter().map(|function| abi_of(function).unwrap_or(default_abi)).collect();
        Self { image, options, functions, default_abi, abis }
    }

    /// The bytes of code in the image.
    pub fn code_size(&self) -> u64 {
        self.image
            .sections
            .iter()
            .filter(|section| section.is_code)
            .map(|section| section.addresses.end - section.addresses.start)
            .sum()
    }

    fn function(&self, function: u32) -> &Function {
        &self.functions.list[function as usize]
    }

    fn name(&self, function: u32) -> String {
        let Function { names, addresses, .. } = self.function(function);
        let unnamed = || format!("sub_{:x}", self.image.shown_address(addresses.start));
        names.iter().next().map_or_else(unnamed, |name| demangled(name).into_owned())
    }

    fn name_at(&self, address: u64) -> Option<String> {
        let import = || self.image.bindings.get(&address).map(|binding| demangled(&binding.name).into_owned());
        self.functions.starting_at(address).map(|function| self.name(function)).or_else(import)
    }

    pub fn audit(&self) -> Results {
        let all = 0..self.functions.list.len() as u32;
        let mut outcomes: Vec<Outcome> = all.clone().map(|_| Outcome::default()).collect();
        let mut pending: Vec<u32> = all.clone().filter(|&function| !self.function(function).is_part).collect();
        let mut knowledge = Knowledge::default();
        loop {
            let summaries = Summaries::default();
            let analyst = || Analyst::new(self, &knowledge, &summaries);
            let judged: Vec<Outcome> =
                pending.par_iter().map_init(analyst, |analyst, &function| analyst.judge(function)).collect();
            pending.iter().zip(judged).for_each(|(&function, outcome)| outcomes[function as usize] = outcome);
            let learned = self.learn(&knowledge, &outcomes);
            if learned == knowledge {
                break;
            }
            knowledge = learned;
            let depends = |outcome: &Outcome| {
                outcome.callees.iter().any(|&callee| knowledge.is_helper(callee))
                    || outcome
                        .jumps
                        .iter()
                        .any(|&target| knowledge.of(target).has_failed || knowledge.is_helper(target))
            };
            pending = all
                .clone()
                .filter(|&function| knowledge.of(function).has_failed || depends(&outcomes[function as usize]))
                .collect();
        }
        self.judge_helpers(&knowledge, &mut outcomes);
        self.report(outcomes)
    }

    /// Facts are only ever added, so the rounds come to an end.
    fn learn(&self, known: &Knowledge, outcomes: &[Outcome]) -> Knowledge {
        let facts = (0..).zip(outcomes).zip(&self.functions.list).map(|((index, outcome), function)| {
            let old = known.of(index);
            if function.is_part {
                return old;
            }
            let has_failed = old.has_failed || !outcome.is_proved;
            Facts {
                has_failed,
                is_helper: old.is_helper || (!function.is_public && (has_failed || outcome.writes_above)),
                is_proved: old.is_proved
                    || (outcome.is_proved && (known.is_second_try() || outcome.callees.is_empty())),
                is_violated: old.is_violated || outcome.conclusion.verdict() == Verdict::Violated,
                never_returns: old.never_returns || !outcome.may_return,
            }
        });
        Knowledge(facts.collect())
    }

    /// Replaces the conclusion on each helper that breaks the convention with one that follows its callers'.
    fn judge_helpers(&self, knowledge: &Knowledge, outcomes: &mut [Outcome]) {
        let is_candidate = |function: u32| knowledge.is_helper(function) && !outcomes[function as usize].is_proved;
        let mut callers = std::collections::BTreeMap::<u32, Vec<u32>>::new();
        for (caller, outcome) in (0..).zip(&*outcomes) {
            for &callee in
                outcome.callees.iter().chain(&outcome.jumps).filter(|&&callee| callee != caller && is_candidate(callee))
            {
                callers.entry(callee).or_default().push(caller);
            }
        }
        let summaries = Summaries::default();
        let analyst = Analyst::new(self, knowledge, &summaries);
        let mut waiting = Vec::new();
        for (helper, callers) in callers {
            let is_called = callers.iter().any(|&caller| outcomes[caller as usize].callees.contains(&helper));
            // What is only jumped to was followed as part of each function that does so.
            outcomes[helper as usize].is_part = !is_called && self.function(helper).names.is_empty();
            if let Some(own) = if is_called { analyst.judge_as_helper(helper) } else { Some(Conclusion::default()) } {
                let breaks = std::mem::replace(&mut outcomes[helper as usize].conclusion, own);
                waiting.push((helper, callers, private_convention(&breaks)));
            } else {
                // Without a summary, nothing tells a private convention from a broken one.
                let findings = outcomes[helper as usize].conclusion.findings.iter_mut();
                for (standing, _) in
                    findings.filter(|finding| finding.0 == Standing::Violation && NEGOTIABLE.contains(&finding.1.rule))
                {
                    *standing = Standing::Doubt;
                }
            }
        }
        let mut is_settled: Vec<bool> =
            outcomes.iter().map(|outcome| outcome.conclusion.verdict() == Verdict::Proved).collect();
        waiting.iter().for_each(|helper| is_settled[helper.0 as usize] = false);
        while let Some(index) =
            waiting.iter().position(|helper| helper.1.iter().all(|&caller| is_settled[caller as usize]))
        {
            let (helper, _, mut finding) = waiting.swap_remove(index);
            finding.message += "; its callers are proved with that taken into account";
            finding.warning = true;
            let conclusion = &mut outcomes[helper as usize].conclusion;
            conclusion.findings.push((Standing::Warning, finding));
            is_settled[helper as usize] = conclusion.verdict() == Verdict::Proved;
        }
        for (helper, callers, mut finding) in waiting {
            let unproved = callers.into_iter().find(|&caller| !is_settled[caller as usize]).unwrap_or(helper);
            finding.message += &format!(", and its caller {} is not proved", self.name(unproved));
            outcomes[helper as usize].conclusion.findings.push((Standing::Doubt, finding));
        }
    }

    fn report(&self, outcomes: Vec<Outcome>) -> Results {
        let mut is_entered = vec![false; outcomes.len()];
        outcomes.iter().flat_map(|outcome| &outcome.jumps).for_each(|&function| is_entered[function as usize] = true);
        let entries =
            outcomes.into_par_iter().zip(is_entered).enumerate().filter_map(|(index, (outcome, is_entered))| {
                let (function, name) = (&self.functions.list[index], self.name(index as u32));
                let names: Vec<&str> =
                    function.names.iter().chain(function.names.is_empty().then_some(&*name)).collect();
                if !self.options.selects(&names) {
                    self.options.allow.pass_over(&names);
                    return None;
                }
                if function.is_part || outcome.is_part {
                    return (!is_entered)
                        .then_some(Err((name, "it starts inside a frame, and no function was seen to reach it")));
                }
                if function.is_guess && !(outcome.is_proved && outcome.may_return) {
                    return Some(Err((
                        name,
                        "its address is taken, but nothing marks it as a function and it is not proved as one",
                    )));
                }
                let conclusion = self.options.allow.excuse(&names, outcome.conclusion);
                Some(Ok(conclusion.into_report(name)))
            });
        entries.partition_map(|entry| entry.map_or_else(rayon::iter::Either::Right, rayon::iter::Either::Left))
    }
}

/// The start of a finding that says how a helper departs from the convention.
fn private_convention(breaks: &Conclusion) -> Finding {
    let findings = breaks.findings.iter().filter(|finding| finding.0 != Standing::Warning).map(|finding| &finding.1);
    let name = |finding: &'_ Finding| {
        finding.register.clone().filter(|_| finding.rule == "callee-saved").unwrap_or_else(|| finding.rule.to_owned())
    };
    let departures: Vec<String> = findings.map(name).collect();
    Finding::new(
        "private-convention",
        format!("this local function has a convention of its own ({})", departures.join(", ")),
    )
}
