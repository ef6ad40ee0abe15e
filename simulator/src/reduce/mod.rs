//! Makes a failing program smaller while it still fails in the same way.
//!
//! Each pass is tried on all of its sites at once, then on halves, and so on down to one: delta debugging. A candidate
//! is printed and read back, so what is tested is exactly the file that will be written. It is kept only if it is
//! smaller, so the search ends; and only if the interpreter can still run its inputs, so no undefined behaviour creeps in.

mod allocation;
mod draft;
mod globals;
mod passes;

pub use allocation::reduce_allocation;

use std::hash::BuildHasher;

use regcert_ir::Module;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::interpret::{Layout, Observations, entry_call};
use crate::{Case, Compiler, Error, Failure, Program, Shell, Tester, Verdict};
use draft::Draft;
use passes::{Edit, PASSES, Pass, StandIn, Subject};

/// Past this many instructions, a function that the compiler fails on is cut loose from the run that reaches it.
const LARGE_PROGRAM: usize = 2000;

/// What must stay true of a program as it shrinks.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Criterion<'a> {
    /// This compiler fails on it, in the same way.
    Fails(&'a dyn Compiler),
    /// This command exits 0 on it.
    Command(&'a Shell),
}

/// The smallest failing case found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reduced {
    /// The case.
    pub case: Case,
    /// How it fails; `None` under [`Criterion::Command`].
    pub failure: Option<Failure>,
    /// How many instructions it has.
    pub instructions: usize,
}

/// How many instructions a module has.
pub fn instruction_count(module: &Module) -> usize {
    module.functions.iter().map(|function| function.instructions.len()).sum()
}

/// Smaller is better, in this order: instructions; parameters and operands that are not constants; text.
fn size(module: &Module, text: &str) -> [usize; 3] {
    let uses = module.functions.iter().map(|function| {
        function.parameters().len()
            + function.operands.iter().filter(|&&value| function.constant(value).is_none()).count()
    });
    [instruction_count(module), uses.sum(), text.len()]
}

/// Applies `attempt` to ever smaller runs of the sites that `count` reports, from the back. Whether any was kept.
fn bisect<S>(
    state: &mut S,
    count: impl Fn(&S) -> usize,
    mut attempt: impl FnMut(&mut S, std::ops::Range<usize>) -> Result<bool, Error>,
) -> Result<bool, Error> {
    let (mut run, mut progress) = (count(state), false);
    while run > 0 {
        let mut end = count(state);
        while end > 0 {
            let start = end.saturating_sub(run);
            let kept = attempt(state, start..end)?;
            end = if kept { start.min(count(state)) } else { start };
            progress |= kept;
        }
        run = if run == 1 { 0 } else { run.div_ceil(2).min(count(state)) };
    }
    Ok(progress)
}

struct Reducer<'a> {
    tester: &'a mut Tester,
    criterion: Criterion<'a>,
    proceed: &'a mut dyn FnMut(usize) -> bool,
    stopped: bool,
    best: Reduced,
    subject: Subject,
    size: [usize; 3],
    seen: Observations,
    /// The hashes of candidates that did not fail.
    tried: FxHashSet<u64>,
    /// Whether an edit also removes the code that it makes dead.
    sweep: bool,
}

impl Tester {
    /// Shrinks `case` for as long as that helps and `proceed`, which is told the instructions left, says so.
    ///
    /// The result is `None` if the case does not meet the criterion to begin with.
    pub fn reduce(
        &mut self,
        criterion: Criterion,
        case: &Case,
        proceed: &mut dyn FnMut(usize) -> bool,
    ) -> Result<Option<Reduced>, Error> {
        let module = regcert_ir::parse(&case.program.text).map_err(|error| Error::Unsupported(error.to_string()))?;
        let best = Reduced { case: case.clone(), failure: None, instructions: instruction_count(&module) };
        let (usual_limit, subject) = (self.step_limit, Subject { module, inputs: case.program.inputs.clone() });
        let (seen, tried) = Default::default();
        let size = [usize::MAX; 3];
        let mut reducer =
            Reducer { tester: self, criterion, proceed, stopped: false, best, subject, size, seen, tried, sweep: true };
        let outcome = reducer.run().map(|fails| fails.then_some(reducer.best));
        self.step_limit = usual_limit;
        outcome
    }
}

impl Reducer<'_> {
    fn run(&mut self) -> Result<bool, Error> {
        let (case, module) = (self.best.case.clone(), self.subject.module.clone());
        if !self.keep_if_failing(case.clone(), module.clone())? {
            return Ok(false);
        }
        for input in case.program.inputs.iter().filter(|_| case.program.inputs.len() > 1) {
            let program = Program { text: case.program.text.clone(), inputs: vec![input.clone()] };
            if self.keep_if_failing(Case { program, ..case.clone() }, module.clone())? {
                break;
            }
        }
        // The first candidate is the printer's own text, which may well be longer.
        self.size = [usize::MAX; 3];
        self.isolate_culprit()?;
        let mut swept = self.subject.clone();
        swept.module.functions.iter_mut().for_each(|function| *function = Draft::new(function).finish(true));
        self.sweep = self.attempt(swept)?;
        self.search()?;
        self.sweep = !self.sweep;
        self.search()?;
        Ok(true)
    }

    /// Tries the function that the failure names, alone.
    fn isolate_culprit(&mut self) -> Result<(), Error> {
        let name = self.best.failure.as_ref().and_then(|failure| failure.function.as_ref());
        let Some(symbol) = name.and_then(|name| self.subject.module.find(name)) else { return Ok(()) };
        let mut alone = self.subject.clone();
        alone.module.functions.retain(|function| function.symbol == symbol);
        if self.best.instructions > LARGE_PROGRAM {
            alone.inputs.clear();
        }
        self.attempt(Subject { module: globals::collect(alone.module), ..alone })?;
        self.size = [usize::MAX; 3];
        self.tried.clear();
        Ok(())
    }

    fn search(&mut self) -> Result<(), Error> {
        // Stop once every pass has had its turn since the last success.
        let mut idle = 0;
        for &pass in PASSES.iter().cycle() {
            let count = |reducer: &Self| if reducer.stopped { 0 } else { pass.sites(&reducer.subject.module).len() };
            let progress = bisect(self, count, |reducer, range| {
                if matches!(pass, Pass::MoveEntry | Pass::Remove(StandIn::Parameter | StandIn::Observed)) {
                    reducer.observe();
                }
                let sites = pass.sites(&reducer.subject.module);
                Ok(!reducer.stopped
                    && reducer.attempt(Edit::apply(
                        &reducer.subject,
                        &reducer.seen,
                        pass,
                        &sites[range],
                        reducer.sweep,
                    ))?)
            })?;
            idle = if progress { 0 } else { idle + 1 };
            if idle == PASSES.len() {
                break;
            }
        }
        Ok(())
    }

    /// Notes the values of the best case's run, unless they are known.
    fn observe(&mut self) {
        let (module, abi) = (&self.subject.module, self.best.case.settings.abi);
        let call =
            self.subject.inputs.first().filter(|_| self.seen.is_empty()).map(|input| entry_call(module, input, abi));
        if let Some(Ok((entry, command_line))) = call {
            let mut interpreter = self.tester.interpreter(module, abi, Layout::Rising);
            interpreter.observations = Some(Observations::default());
            // The best case is known to run.
            let _ = interpreter.run(entry, command_line);
            self.seen = interpreter.observations.unwrap_or_default();
        }
    }

    fn attempt(&mut self, candidate: Subject) -> Result<bool, Error> {
        self.stopped |= !(self.proceed)(self.best.instructions);
        let text = candidate.module.to_string();
        let inputs: Vec<_> = candidate.inputs.iter().map(|input| (&input.entry, &input.arguments)).collect();
        if self.stopped || !self.tried.insert(FxBuildHasher.hash_one((&text, inputs))) {
            return Ok(false);
        }
        match regcert_ir::parse(&text) {
            Ok(module) if size(&module, &text) < self.size => {
                let program = Program { text, inputs: candidate.inputs };
                self.keep_if_failing(Case { program, settings: self.best.case.settings.clone() }, module)
            }
            _ => Ok(false),
        }
    }

    fn keep_if_failing(&mut self, case: Case, module: Module) -> Result<bool, Error> {
        let mut steps = 0;
        for input in &case.program.inputs {
            let Ok(behaviour) = self.tester.expect(&module, input, case.settings.abi, Layout::Rising) else {
                return Ok(false);
            };
            steps = steps.max(behaviour.steps);
        }
        let failure = match self.criterion {
            Criterion::Command(command) if command.succeeds(&case.program.text, "ll")? => None,
            Criterion::Command(_) => return Ok(false),
            Criterion::Fails(compiler) => match self.tester.test_module(compiler, &case, &module)? {
                Verdict::Failed(failure) if self.best.failure.as_ref().is_none_or(|first| first.is_like(&failure)) => {
                    Some(failure)
                }
                _ => return Ok(false),
            },
        };
        // An edit that makes a loop endless should cost little.
        self.tester.step_limit = self.tester.step_limit.min(steps * 2 + 2000);
        self.size = size(&module, &case.program.text);
        self.seen.clear();
        self.subject = Subject { module, inputs: case.program.inputs.clone() };
        self.best = Reduced { case, failure, instructions: self.size[0] };
        Ok(true)
    }
}
