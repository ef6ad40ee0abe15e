//! The way of one function from IR to checked bytes.

use regcert_checker::certify::{Certifier, ExpectedCode, Source, Timings};
use regcert_ir::{Convention, Function, Module, Origins, legalize_traced, promote_traced};
use regcert_model::source;
use regcert_model::x64::MachineFunction;
use regcert_model::x64::certificate::{FunctionCertificate, Witness};
use regcert_model::{Edit, InstKind, Loc, Problem, Solution};
use regcert_x64::rewrite::Rewriter;
use regcert_x64::{self as x64, ObjectFunction, Selected, Selector, asm};

use crate::stats::Phase;
use crate::witness::Stages;
use crate::{Abi, Error, Options, Stats};

/// The stages, with the buffers that they keep from one function to the next. Each thread has its own.
#[derive(Default)]
pub(crate) struct Pipeline {
    selector: Selector,
    allocator: regcert_alloc::Context,
    rewriter: Rewriter,
    certifier: Certifier,
    /// How much of its time has gone into `stats`.
    reported: Timings,
    stats: Stats,
}

/// What a function was lowered from.
pub(crate) struct Written<'a> {
    pub source: &'a Source<'a>,
    pub function: source::Function,
    pub origins: Origins,
}

/// What is kept of one function.
pub(crate) struct Output {
    pub code: ObjectFunction,
    /// What the checker will hold the object to.
    pub expected: Option<ExpectedCode>,
    pub certificate: String,
    pub assembly: Option<asm::Text>,
    pub allocation: Option<(Problem, Solution)>,
    pub lapses: Vec<x64::Lapse>,
}

impl Pipeline {
    /// Whatever is to be checked or given a certificate must be `written`.
    pub fn compile(
        &mut self,
        module: &Module,
        function: Function,
        written: Option<Written<'_>>,
        options: &Options,
    ) -> Result<Output, Error> {
        let (symbol, line) = (function.symbol, function.line);
        let name = || module.global(symbol).name.clone();
        let refused = |cause| Error::Function { function: name(), line, cause };

        let (selected, witness) = self.select(module, function, written.as_ref(), options)?;
        let (function, stats) = (&selected.function, &mut self.stats);
        let allocator = options.without.into_iter().fold(options.allocator.into(), regcert_alloc::Options::without);
        let solution = stats
            .time(Phase::Allocate, || self.allocator.allocate(&function.problem, allocator))
            .map_err(|cause| Error::Allocation { function: name(), line, cause })?;
        let frame = stats.time(Phase::Layout, || x64::plan_frame(&selected, &solution)).map_err(refused)?;
        let arranged = stats.time(Phase::Layout, || x64::arrange(&selected, &solution, &frame));
        let mut listing =
            stats.time(Phase::Layout, || x64::list(function, &solution, &frame, &arranged.layout)).map_err(refused)?;
        let mut rewrites = Vec::new();
        if options.peepholes {
            stats.time(Phase::Rewrite, || self.rewriter.rewrite(&mut listing, &mut rewrites));
        }
        let encoded = stats
            .time(Phase::Encode, || x64::encode(function, &frame, &listing, &arranged.aligned))
            .map_err(refused)?;

        stats.functions += 1;
        stats.instructions += listing.code.len() as u64;
        stats.bytes += encoded.bytes.len() as u64;
        rewrites.iter().for_each(|rewrite| stats.count_rewrites(&rewrite.rule, 1));
        count_edits(stats, &solution);
        let assembly = options.assembly.then(|| asm::function(symbol, function, &frame, &listing, &arranged.aligned));
        let mut output = Output {
            assembly: assembly.transpose().map_err(refused)?,
            allocation: options.allocations.then(|| (named_problem(function), solution.clone())),
            code: ObjectFunction::new(symbol, &selected, encoded),
            certificate: String::new(),
            expected: None,
            lapses: selected.lapses,
        };

        let mut claim = FunctionCertificate::default();
        (claim.function, claim.solution, claim.frame) = (selected.function, solution, frame);
        (claim.layout, claim.rewrites, claim.witness) = (arranged.layout, rewrites, witness);
        if let Some(written) = written.filter(|_| options.check) {
            output.expected = Some(self.check(&mut claim, &written)?);
        }
        if options.certificate {
            claim.write(&mut output.certificate);
        }
        Ok(output)
    }

    /// Runs links 0 to 3, and notes what they assume.
    fn check(&mut self, claim: &mut FunctionCertificate, written: &Written<'_>) -> Result<ExpectedCode, Error> {
        let outcome = self.certifier.function_from_source(claim, written.source, &written.function);
        let (expected, assumptions) = outcome.map_err(|report| Error::Rejected { report, reproducer: None })?;
        for name in assumptions.iter().map(|assumption| assumption.name()) {
            *self.stats.assumptions.entry(name).or_default() += 1;
            claim.witness.iter_mut().for_each(|witness| witness.assumptions.push(name.to_owned()));
        }
        Ok(expected)
    }

    /// The stages up to the allocation problem; and their witness, if the function is `written`.
    pub fn select(
        &mut self,
        module: &Module,
        function: Function,
        written: Option<&Written<'_>>,
        options: &Options,
    ) -> Result<(Selected, Option<Witness>), Error> {
        let convention = if options.abi == Abi::Win64 { Convention::Win64 } else { Convention::SysV };
        let (function, promotion) = self.stats.time(Phase::Legalize, || promote_traced(function));
        let (mut function, trace) =
            self.stats.time(Phase::Legalize, || legalize_traced(module, function, convention))?;
        let selected = self
            .stats
            .time(Phase::Select, || self.selector.improve_and_select(module, &mut function, &trace, options.abi));
        let mut selected = selected.map_err(|cause| Error::Function {
            function: module.global(function.symbol).name.clone(),
            line: cause.line().unwrap_or(function.line),
            cause,
        })?;
        if let Some(count) = options.registers {
            regcert_alloc::limit_registers(&mut selected.function.problem.machine, count);
        }
        options.tamper.iter().for_each(|tamper| tamper(&mut selected.function));
        let witness = written.map(|Written { function: source, origins, .. }| {
            let (promotion, trace, legalized, selector) = (&promotion, &trace, &function, &self.selector);
            let stages = Stages { module, source, origins, promotion, trace, legalized, selector };
            self.stats.time(Phase::CheckSource, || stages.witness(options.abi))
        });
        Ok((selected, witness))
    }

    pub fn stats(&mut self) -> &mut Stats {
        &mut self.stats
    }

    /// The figures since the last call.
    pub fn take_stats(&mut self) -> Stats {
        let (now, before) = (self.certifier.timings(), &self.reported);
        self.stats.charge(Phase::CheckSource, now.source - before.source);
        self.stats.charge(Phase::CheckAllocation, now.allocation - before.allocation);
        self.stats.charge(Phase::CheckListing, now.listing - before.listing);
        self.stats.charge(Phase::CheckRewrites, now.rewrites - before.rewrites);
        self.reported = now;
        std::mem::take(&mut self.stats)
    }
}

fn count_edits(stats: &mut Stats, solution: &Solution) {
    for edit in solution.edits.iter().map(|(_, edit)| edit).chain(solution.edge_edits.iter().map(|(_, edit)| edit)) {
        match edit {
            Edit::Move { to: Loc::Slot(_), .. } => stats.spills += 1,
            Edit::Move { from: Loc::Slot(_), .. } => stats.reloads += 1,
            Edit::Move { .. } | Edit::Swap(..) => stats.moves += 1,
            _ => {}
        }
    }
}

/// The problem of `function`, with its x86 mnemonics as opcodes.
pub(crate) fn named_problem(function: &MachineFunction) -> Problem {
    let mut problem = function.problem.clone();
    let names = function.code.iter().zip(&problem.insts).map(|(code, inst)| match (inst.kind, code.cond) {
        (InstKind::Const, _) => "const".to_owned(),
        (_, Some(cond)) => format!("{}{}", code.op.name().trim_end_matches("cc"), cond.name()),
        (_, None) => code.op.name().to_owned(),
    });
    problem.names.opcodes = names.collect();
    problem
}
