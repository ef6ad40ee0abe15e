//! A module that has been read, and the threads among which its functions are shared.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::ThreadPool;
use rayon::prelude::*;
use regcert_checker::Report;
use regcert_checker::certify::Source;
use regcert_ir::{Bodies, Function, GlobalKind, Linkage, Module, Symbol, Visibility};

use crate::pipeline::{Pipeline, Written};
use crate::stats::Phase;
use crate::{Error, Input, Options, Stats};

/// What is kept from one module to the next.
#[derive(Default)]
pub(crate) struct Workers {
    pool: Option<ThreadPool>,
    pipelines: Vec<Pipeline>,
}

/// A module whose functions can be had one at a time.
pub(crate) struct Program<'a> {
    pub module: &'a Module,
    /// Their text, unless the module holds them.
    pub bodies: Option<&'a Bodies<'a>>,
}

/// Reads or verifies `input`, and runs `work` on it in the pool that `options` ask for.
pub(crate) fn with_program<T: Send>(
    input: Input,
    options: &Options,
    Workers { pool, pipelines }: &mut Workers,
    work: impl FnOnce(&Program, &mut Vec<Pipeline>, Stats) -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let run = || {
        let mut stats = Stats::default();
        match input {
            Input::Text(text) => {
                let (module, bodies) = stats.time(Phase::Read, || regcert_ir::scan(text))?;
                work(&Program { module: &module, bodies: Some(&bodies) }, pipelines, stats)
            }
            Input::Module(module) => {
                stats.time(Phase::Read, || regcert_ir::verify(module))?;
                work(&Program { module, bodies: None }, pipelines, stats)
            }
        }
    };
    let is_current =
        |jobs: &NonZeroUsize| rayon::current_thread_index().is_some() && rayon::current_num_threads() == jobs.get();
    let Some(jobs) = options.jobs.filter(|jobs| !is_current(jobs)) else { return run() };
    let start = || rayon::ThreadPoolBuilder::new().num_threads(jobs.get()).build();
    let started = pool.take().map_or_else(start, Ok).map_err(|error| Error::Threads(error.to_string()))?;
    pool.insert(started).install(run)
}

impl Program<'_> {
    fn len(&self) -> usize {
        self.bodies.map_or(self.module.functions.len(), Bodies::len)
    }

    fn symbol(&self, index: usize) -> Symbol {
        self.bodies.map_or_else(|| self.module.functions[index].symbol, |bodies| bodies.symbol(index))
    }

    fn size(&self, index: usize) -> usize {
        self.bodies.map_or_else(|| self.module.functions[index].instructions.len(), |bodies| bodies.text_size(index))
    }

    /// A function; and how it is written, if there is a `source` to check it against.
    pub fn function<'s>(
        &self,
        index: usize,
        source: Option<&'s Source<'s>>,
    ) -> Result<(Function, Option<Written<'s>>), Error> {
        let Some(bodies) = self.bodies else { return Ok((self.module.functions[index].clone(), None)) };
        let lowered = bodies.read_with_source(self.module, index)?;
        Ok((
            lowered.function,
            source.map(|source| Written { source, function: lowered.source, origins: lowered.origins }),
        ))
    }

    /// Runs `work` on the index of every function, and returns the outcomes in the order of the source. The largest go first, so
    /// that no thread is left with one at the end.
    pub fn each<T: Send>(
        &self,
        pipelines: &mut Vec<Pipeline>,
        stats: &mut Stats,
        work: impl Fn(&mut Pipeline, usize) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let mut queue: Vec<_> = (0..self.len()).collect();
        queue.sort_by_key(|&index| Reverse(self.size(index)));
        let taken = AtomicUsize::new(0);
        let drain = |pipeline: &mut Pipeline| {
            let mut outcomes = Vec::new();
            while let Some(&index) = queue.get(taken.fetch_add(1, Ordering::Relaxed)) {
                outcomes.push((index, work(pipeline, index)));
            }
            (pipeline.take_stats(), outcomes)
        };
        let threads = rayon::current_num_threads().min(queue.len());
        pipelines.resize_with(threads.max(pipelines.len()), Pipeline::default);
        let mut slots: Vec<_> = queue.iter().map(|_| None).collect();
        for (own_stats, outcomes) in pipelines[..threads].par_iter_mut().map(drain).collect::<Vec<_>>() {
            stats.absorb(&own_stats);
            outcomes.into_iter().for_each(|(index, outcome)| slots[index] = Some(outcome));
        }
        slots.into_iter().flatten().collect()
    }

    pub fn rejection(&self, report: Report) -> Error {
        let index = (0..self.len()).find(|&index| self.module.global(self.symbol(index)).name == report.name);
        let function = index.and_then(|index| self.function(index, None).ok());
        Error::Rejected { report, reproducer: function.map(|(function, _)| self.isolate(function).to_string()) }
    }

    /// A module that defines `function`, and declares the rest so that the code which refers to it stays the same.
    fn isolate(&self, function: Function) -> Module {
        let mut module = Module::default();
        for (symbol, global) in (0..).map(Symbol).zip(self.module.globals()) {
            let mut global = global.clone();
            let declared = match global.kind {
                _ if symbol == function.symbol => None,
                GlobalKind::Label { function: holder } if holder == function.symbol => None,
                GlobalKind::Function => Some(GlobalKind::ExternalFunction),
                _ => global.is_defined().then_some(GlobalKind::ExternalVariable),
            };
            if let Some(kind) = declared {
                if global.binds_locally() && global.linkage != Linkage::Weak {
                    global.visibility = Visibility::Hidden;
                }
                (global.kind, global.linkage) = (kind, Linkage::External);
                (global.section, global.comdat, global.retained) = (None, None, false);
            }
            let copy = module.add_global(global);
            *module.details_mut(copy) = self.module.details(symbol);
        }
        module.functions.push(function);
        module
    }
}
