//! Analysing one function, and on demand the functions that it calls.

use std::sync::{Arc, Mutex, PoisonError};

use iced_x86::Instruction;
use rustc_hash::FxHashMap;

use super::trace::Tracer;
use super::{Knowledge, Program};
use crate::audit::engine::{Callees, Conclusion, Effect, Engine, Problem, Reason, Settings, Summary};
use crate::audit::transfer::Transfer;

/// How deep summaries may nest. Recursion among helpers ends here too.
const MAX_DEPTH: u8 = 6;
/// How often a function's graph may grow by the targets of indirect jumps.
const MAX_EXTENSIONS: usize = 64;
/// `rsp` modulo 16 on entry, under both conventions.
const ALIGNED: u8 = 8;

/// What was found of one function on its own.
#[derive(Default)]
pub struct Outcome {
    pub is_proved: bool,
    pub may_return: bool,
    /// Whether it writes to its caller's frame, beyond its home space.
    pub writes_above: bool,
    /// Whether it turned out to be a nameless part of the functions that jump to it.
    pub is_part: bool,
    pub callees: Box<[u32]>,
    /// The functions that it jumps to or into.
    pub jumps: Box<[u32]>,
    pub conclusion: Conclusion,
}

/// Summaries by function, alignment and depth; `None` where the function could not be followed.
#[derive(Default)]
pub struct Summaries(Mutex<FxHashMap<SummaryKey, Option<Arc<Summary>>>>);

type SummaryKey = (u32, u8, u8);

pub struct Analyst<'a> {
    tracer: Tracer<'a>,
    engine: Engine,
    context: Context<'a>,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    program: &'a Program<'a>,
    knowledge: &'a Knowledge,
    summaries: &'a Summaries,
    depth: u8,
}

impl<'a> Analyst<'a> {
    pub fn new(program: &'a Program<'a>, knowledge: &'a Knowledge, summaries: &'a Summaries) -> Self {
        Context { program, knowledge, summaries, depth: 0 }.analyst()
    }

    /// Judges `function` by the convention.
    pub fn judge(&mut self, function: u32) -> Outcome {
        let is_proved = self.solve(function, None);
        let summary = self.engine.summary();
        let is_followed = !self.engine.problems().any(|problem| matches!(problem, Problem::Unfollowed(_)));
        let own_space = 8 + self.tracer.abi().home_space();
        let mut outcome = Outcome {
            is_proved,
            may_return: summary.exit.is_some() || !is_followed,
            writes_above: summary.writes.iter().any(|written| written.0.end > own_space),
            is_part: false,
            callees: distinct(&mut self.tracer.callees),
            jumps: distinct(&mut self.tracer.jumps),
            conclusion: Conclusion::default(),
        };
        if is_proved {
            let unwind = &self.tracer.unwind;
            let rule_at = |instruction: &Instruction| match Transfer::of(instruction) {
                Transfer::Call => unwind.rule_at_call(instruction.ip()),
                // Padding after a call that never returns has the rule of whatever follows it.
                _ if crate::audit::transfer::is_padding(instruction) => None,
                _ => unwind.rule(instruction.ip()),
            };
            if self.context.program.function(function).frame.is_some() {
                self.engine.check_unwind(self.tracer.code(), &self.context, rule_at);
            }
        }
        // A first failure is tried again, so it is not worth explaining.
        if is_proved || self.context.knowledge.is_second_try() {
            outcome.conclusion = self.conclude(function);
        }
        outcome
    }

    /// Judges `function` as a helper: by the rules that hold whatever its convention. `None` if it has no summary.
    pub fn judge_as_helper(&self, function: u32) -> Option<Conclusion> {
        let mut analyst = Context { depth: 1, ..self.context }.analyst();
        analyst.summarize(function, ALIGNED)?;
        let mut conclusion = analyst.conclude(function);
        conclusion.findings.retain(|finding| finding.1.rule != Problem::Misaligned(None).rule());
        Some(conclusion)
    }

    fn summarize(&mut self, function: u32, residue: u8) -> Option<Summary> {
        self.solve(function, Some(residue));
        let spoils = |problem| {
            matches!(
                problem,
                Problem::Unfollowed(_) | Problem::StackPointerLost | Problem::Unbalanced(_) | Problem::ReturnAddress
            )
        };
        if self.engine.problems().any(spoils) {
            return None;
        }
        let mut summary = self.engine.summary().clone();
        summary.misaligned = summary.misaligned.filter(|_| residue != ALIGNED).max(self.engine.misaligned_call());
        // A doubt that remains when it is called as the convention says is the function's own.
        (residue != ALIGNED || summary.misaligned != Some(false)).then_some(summary)
    }

    /// Traces and solves in turn, until the indirect jumps lead to no new code.
    fn solve(&mut self, function: u32, summarize: Option<u8>) -> bool {
        self.tracer.begin(function);
        let origin = self.context.program.image.origin;
        let settings = Settings { abi: self.tracer.abi(), origin, summarize, ..Settings::default() };
        for _ in 0..MAX_EXTENSIONS {
            self.tracer.trace();
            let is_proved = self.engine.solve(self.tracer.code(), settings, &self.context);
            if self.tracer.resolve(&self.engine) {
                continue;
            }
            if !self.tracer.doubt_unreached_code() {
                return is_proved;
            }
            self.tracer.trace();
            return self.engine.solve(self.tracer.code(), settings, &self.context);
        }
        self.tracer.resolutions.values_mut().for_each(|resolution| resolution.doubt = Some(Reason::TooComplex));
        self.tracer.trace();
        self.engine.solve(self.tracer.code(), settings, &self.context)
    }

    fn conclude(&mut self, function: u32) -> Conclusion {
        let program = self.context.program;
        let has_no_rules = self.tracer.unwind.rule(program.function(function).addresses.start).is_none();
        let place = |address| program.image.shown_address(address);
        self.engine
            .conclude(self.tracer.code(), &self.context, has_no_rules, &place, &|address| program.name_at(address))
    }
}

fn distinct(functions: &mut Vec<u32>) -> Box<[u32]> {
    functions.sort_unstable();
    functions.dedup();
    functions.as_slice().into()
}

impl<'a> Context<'a> {
    fn analyst(self) -> Analyst<'a> {
        Analyst { tracer: Tracer::new(self.program, self.knowledge), engine: Engine::default(), context: self }
    }

    fn summary(self, function: u32, residue: u8) -> Option<Arc<Summary>> {
        let table = || self.summaries.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (function, residue, self.depth);
        if let Some(known) = table().get(&key) {
            return known.clone();
        }
        let summary = Self { depth: self.depth + 1, ..self }.analyst().summarize(function, residue).map(Arc::new);
        table().insert(key, summary.clone());
        summary
    }
}

impl Callees for Context<'_> {
    /// A helper is known by its summary. Any other function answers for the convention itself, and its summary only
    /// adds what else it leaves alone, and that it may not care about alignment.
    fn effect(&self, function: u32, residue: Option<u8>) -> Effect {
        let Some(&abi) = self.program.abis.get(function as usize) else { return Effect::Unknown };
        let is_helper = self.knowledge.is_helper(function);
        let is_wanted = is_helper || (self.knowledge.is_second_try() && (self.depth == 0 || residue != Some(ALIGNED)));
        if !is_wanted || (self.depth == MAX_DEPTH && (!is_helper || self.knowledge.is_proved(function))) {
            return Effect::Standard(abi);
        }
        if self.depth == MAX_DEPTH {
            return Effect::Unknown;
        }
        let callee = self.program.function(function);
        let home_space = if callee.is_public { abi.home_space() } else { 0 };
        // No alignment that a function could need is odd.
        match self.summary(function, residue.unwrap_or(1)) {
            Some(summary)
                if is_helper || (summary.keeps(abi) && (summary.misaligned.is_none() || residue != Some(ALIGNED))) =>
            {
                Effect::Summarized { summary, home_space, is_certain: self.knowledge.of(function).is_violated }
            }
            // It gets a verdict of its own then. But without unwind data it is unlikely to be a compiler's.
            None if is_helper && callee.frame.is_none() => Effect::Unknown,
            _ => Effect::Standard(abi),
        }
    }
}
