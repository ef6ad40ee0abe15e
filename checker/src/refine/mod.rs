//! Link 0: a machine function refines the function that the source holds.
//!
//! Both are run on symbolic [terms](term), side by side: `x86` gives the machine's instructions their meanings and `ir`
//! the source's, and `walk` holds the two together. Terms that are not already one go to `decide`.
//!
//! If the source's behaviour is defined, the code then makes the same stores, calls, atomic and volatile accesses, in
//! the same order and with the same values; reads no other memory; and returns the same result, by the convention that
//! the source's types call for.

mod assumption;
mod decide;
mod ir;
pub mod laws;
pub(crate) mod layout;
mod library;
mod term;
mod walk;
mod x86;

use regcert_model::source::{Function, Module, Symbol};
use regcert_model::x64::certificate::FunctionCertificate;
use rustc_hash::FxHashMap;

use crate::certify::fault::{Checked, ensure, reject};
pub use assumption::{Assumption, Assumptions};
use layout::Layout;
use term::Place;

/// The top level of a source, ready for its functions to be checked.
pub struct Source<'a> {
    pub(crate) module: &'a Module,
    layout: Layout,
    by_name: FxHashMap<&'a str, Symbol>,
}

impl<'a> Source<'a> {
    /// Lays out the types of `module`, which must be valid IR.
    pub fn new(module: &'a Module) -> Self {
        let by_name = module.globals.iter().zip(0..).map(|(global, number)| (&*global.name, Symbol(number))).collect();
        Self { module, layout: Layout::new(module), by_name }
    }

    /// The global that the linker knows by `name`.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.by_name.get(name).copied()
    }

    /// What the code means by its symbol at `position`.
    fn place(&self, name: &str, position: usize) -> Place {
        self.find(name).map_or(Place::Foreign(position as u32), |symbol| Place::Global(symbol.0))
    }
}

/// Runs link 0. It holds buffers, but nothing of a function.
#[derive(Default)]
pub(crate) struct Refiner {
    terms: term::Terms,
    library: library::Library,
    machine: x86::Buffers,
    walk: walk::Buffers,
}

impl Refiner {
    /// Checks that the machine function of `certificate`, which has passed links 1 and 2, refines `function`.
    pub fn check(
        &mut self,
        source: &Source<'_>,
        function: &Function,
        certificate: &FunctionCertificate,
    ) -> Checked<Assumptions> {
        let (code, name) = (&certificate.function, &source.module[function.symbol].name);
        ensure!(code.problem.name == *name, "source", "the code is not that of `{name}`");
        let Some(witness) = &certificate.witness else { reject!("source", "the certificate has no witness") };
        let mut layout = source.layout.clone();
        layout.enter(function);

        self.machine.symbols.clear();
        self.machine
            .symbols
            .extend(code.symbols.iter().enumerate().map(|(position, name)| source.place(name, position)));
        self.machine.labels.clear();
        self.machine.labels.extend(code.labels.iter().map(|(_, name)| source.place(name, u32::MAX as usize)));

        self.machine.seals.clear();
        let mut retries = walk::Retries::default();
        loop {
            self.terms.reset(code.code.len() + function.instructions.len() / 2);
            self.library.reset(witness.abi);
            let mut machine = x86::Machine::new(&self.terms, &self.library, code, &witness.helpers, &mut self.machine)?;
            machine.intrinsics = &witness.intrinsics;
            let meanings = ir::Meanings::new(&self.terms, source.module, &layout, &self.library);
            let mut walk = walk::Walk::new(meanings, machine, function, witness, &mut self.walk);
            match walk.run() {
                Ok(assumptions) => return Ok(assumptions),
                Err(finding) => retries.prepare(&mut walk, finding)?,
            }
        }
    }
}
