//! The one property that everything here tests: compiled code behaves as the interpreter does.

use std::collections::BTreeSet;

use regcert_ir::Module;

use crate::behaviour::Behaviour;
use crate::execute::{self, Execution, Image};
use crate::interpret::{Interpreter, Layout, Options, entry_call};
use crate::machine::{self, Emulator, Processor};
use crate::{Abi, Compiler, Error, Failure, Input, Job, Kind, Program, Settings};

/// Far more than a generated program takes, and a few seconds of interpreting.
const STEP_LIMIT: u64 = 50_000_000;

/// A program, and how to compile it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    /// With no inputs, it is only compiled.
    pub program: Program,
    /// What the compiler is asked for.
    pub settings: Settings,
}

/// The outcome of one test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The code does all that the interpreter does.
    Passed,
    /// The compiler did something wrong.
    Failed(Failure),
    /// The program tells nothing, for this reason: it is malformed, undefined, or beyond the interpreter.
    Invalid(String),
}

/// Runs cases. It keeps its processors between them, so make one for each thread.
pub struct Tester {
    processors: Vec<Box<dyn Processor>>,
    pub(crate) step_limit: u64,
}

impl Tester {
    /// A tester with Unicorn and, on x86-64 Linux, the real CPU.
    pub fn new() -> Result<Self, Error> {
        let native = machine::native()?;
        let emulator = if native.is_some() { Emulator::new()? } else { Emulator::checking_alignment()? };
        let processors = [Box::new(emulator) as Box<dyn Processor>].into_iter().chain(native).collect();
        Ok(Self { processors, step_limit: STEP_LIMIT })
    }

    /// Interprets, compiles, runs and compares.
    pub fn test(&mut self, compiler: &dyn Compiler, case: &Case) -> Result<Verdict, Error> {
        match regcert_ir::parse(&case.program.text) {
            Ok(module) => self.test_module(compiler, case, &module),
            Err(error) => Ok(Verdict::Invalid(error.to_string())),
        }
    }

    pub(crate) fn test_module(
        &mut self,
        compiler: &dyn Compiler,
        case: &Case,
        module: &Module,
    ) -> Result<Verdict, Error> {
        let (inputs, abi) = (&case.program.inputs, case.settings.abi);
        let expected = inputs.iter().map(|input| self.expect(module, input, abi, Layout::Rising));
        let expected = match expected.collect::<Result<Vec<_>, _>>() {
            Ok(expected) => expected,
            Err(reason) => return Ok(Verdict::Invalid(reason)),
        };
        let object = match compiler.compile(Job { text: &case.program.text, module, settings: &case.settings })? {
            Ok(_) if inputs.is_empty() => return Ok(Verdict::Passed),
            Ok(object) => object,
            Err(failure) => return Ok(Verdict::Failed(failure)),
        };
        let image = match Image::link(&object) {
            Ok(image) => image,
            Err(cause) => {
                return Ok(Verdict::Failed(Failure::worded(
                    Kind::BadObject,
                    format!("cannot load the object: {cause}"),
                )));
            }
        };
        self.processors.iter_mut().try_for_each(|processor| execute::install(processor.as_mut(), &image))?;
        for (input, expected) in inputs.iter().zip(expected) {
            if self.compare(&image, input, abi, &expected)?.is_none() {
                continue;
            }
            // Before blaming the code, rule out that the difference comes from where objects happen to lie.
            let general =
                self.expect(module, input, abi, Layout::Falling).ok().and_then(|other| expected.generalize(&other));
            let Some(general) = general else {
                return Ok(Verdict::Invalid("the program's course depends on the addresses of its objects".into()));
            };
            if let Some(failure) = self.compare(&image, input, abi, &general)? {
                return Ok(Verdict::Failed(failure));
            }
        }
        Ok(Verdict::Passed)
    }

    /// Why the interpreter cannot run the inputs of `case`, whose text is `module`, if it cannot.
    pub fn obstacle(&self, case: &Case, module: &Module) -> Option<String> {
        case.program.inputs.iter().find_map(|input| self.expect(module, input, case.settings.abi, Layout::Rising).err())
    }

    pub(crate) fn interpreter<'m>(&self, module: &'m Module, abi: Abi, layout: Layout) -> Interpreter<'m> {
        Interpreter::new(module, Options { abi, layout, step_limit: self.step_limit, trace_calls: true })
    }

    pub(crate) fn expect(&self, module: &Module, input: &Input, abi: Abi, layout: Layout) -> Result<Behaviour, String> {
        let (entry, command_line) = entry_call(module, input, abi)?;
        self.interpreter(module, abi, layout).run(entry, command_line).map_err(|halt| halt.to_string())
    }

    fn compare(
        &mut self,
        image: &Image,
        input: &Input,
        abi: Abi,
        expected: &Behaviour,
    ) -> Result<Option<Failure>, Error> {
        // Each input meets other junk.
        let seed = input
            .arguments
            .iter()
            .flat_map(|text| text.bytes())
            .fold(0u64, |hash, byte| hash.rotate_left(5) ^ u64::from(byte));
        for processor in &mut self.processors {
            if let Some(mut failure) = Execution::new(processor.as_mut(), image, abi, seed).compare(expected)? {
                failure.message = format!("{} (on {})", failure.message, processor.name());
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// The names of the operations that the interpreter runs on `program`'s inputs.
    pub fn operations_run(&self, program: &Program, abi: Abi) -> Result<BTreeSet<&'static str>, Error> {
        let module = regcert_ir::parse(&program.text).map_err(|error| Error::Unsupported(error.to_string()))?;
        let mut names = BTreeSet::new();
        for input in &program.inputs {
            let (entry, command_line) = entry_call(&module, input, abi).map_err(Error::Unsupported)?;
            let mut interpreter = self.interpreter(&module, abi, Layout::Rising);
            interpreter.coverage = Some(names);
            interpreter.run(entry, command_line).map_err(|halt| Error::Unsupported(halt.to_string()))?;
            names = interpreter.coverage.unwrap_or_default();
        }
        Ok(names)
    }
}
