//! Compiles a whole module: its functions side by side, and then the object.

use std::sync::atomic::{AtomicU64, Ordering};

use regcert_checker::audit::SourceLine;
use regcert_checker::certify::{Source, check_object_against};
use regcert_checker::{Finding, Verdict};
use regcert_ir::{ErrorKind, Module};
use regcert_model::x64::certificate::{write_footer, write_newest_header};
use regcert_model::{Problem, Solution};
use regcert_x64::{asm, write_object};
use sha2::{Digest, Sha256};

use crate::pipeline::named_problem;
use crate::program::{Workers, with_program};
use crate::stats::Phase;
use crate::{Error, Options, Stats};

/// The machine instructions in a module. About 50 bytes of each are kept until the object has been checked.
const MOST_INSTRUCTIONS: u64 = 1 << 24;

/// A program to compile. Pass a `&str`, a `&String` or a `&Module` where one is asked for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// Textual LLVM IR.
    Text(&'a str),
    /// A module that was built or read before. It is verified first, and its source is the text that it prints as.
    Module(&'a Module),
}

impl<'a> From<&'a str> for Input<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Input<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a Module> for Input<'a> {
    fn from(module: &'a Module) -> Self {
        Self::Module(module)
    }
}

/// The outcome of [`compile`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Compiled {
    /// A relocatable ELF object.
    pub object: Vec<u8>,
    /// The text of the certificate, if [`Options::certificate`] asked for it.
    pub certificate: Option<String>,
    /// The same code for GNU `as`, if [`Options::assembly`] asked for it.
    pub assembly: Option<String>,
    /// Each function's problem and solution, if [`Options::allocations`] asked for them.
    pub allocations: Vec<(Problem, Solution)>,
    /// Where inline assembly breaks its own constraints, in the order of the source. The object is right all the same: it
    /// is other compilers' code that such a statement may break.
    pub findings: Vec<Finding>,
    /// Times and counts.
    pub stats: Stats,
}

/// Compiles a module to an object, and certifies it unless `options` say otherwise.
///
/// Of several errors, it returns the first in the order of the source.
pub fn compile<'a>(input: impl Into<Input<'a>>, options: &Options) -> Result<Compiled, Error> {
    Compiler::new(options.clone()).compile(input)
}

/// Does what [`compile`] does, and keeps its buffers and threads from one module to the next, as a JIT wants.
///
/// What it makes of a module does not depend on those that it saw before.
///
/// ```
/// let mut compiler = regcert::Compiler::new(regcert::Options::default());
/// for number in 0..3 {
///     let compiled = compiler.compile(&format!("define i32 @f() {{ ret i32 {number} }}"))?;
///     assert_eq!(compiled.stats.functions, 1);
/// }
/// # Ok::<(), regcert::Error>(())
/// ```
pub struct Compiler {
    options: Options,
    workers: Workers,
}

impl Compiler {
    /// It starts no thread before it needs one.
    pub fn new(options: Options) -> Self {
        Self { options, workers: Workers::default() }
    }

    /// Compiles a module to an object, and certifies it unless the options say otherwise.
    pub fn compile<'a>(&mut self, input: impl Into<Input<'a>>) -> Result<Compiled, Error> {
        let (input, Self { options, workers }) = (input.into(), self);
        let (Input::Module(module), true) = (input, options.check || options.certificate) else {
            return compile_as_it_is(input, options, workers);
        };
        regcert_ir::verify(module)?;
        compile_as_it_is(Input::Text(&module.to_string()), options, workers).map_err(|error| {
            // A refusal should have the module's own lines, and not those of a text that nobody has seen.
            let unchecked = Options { check: false, certificate: false, ..options.clone() };
            compile_as_it_is(input, &unchecked, workers).err().unwrap_or(error)
        })
    }
}

fn compile_as_it_is(input: Input, options: &Options, workers: &mut Workers) -> Result<Compiled, Error> {
    with_program(input, options, workers, |program, pipelines, mut stats| {
        let module = program.module;
        let source = program.bodies.filter(|_| options.check || options.certificate).map(|it| Source::new(it.source()));
        let made = AtomicU64::new(0);
        let within_limit = |instructions| {
            let limit =
                ErrorKind::Limit { what: "the number of machine instructions in the module", limit: MOST_INSTRUCTIONS };
            let total = made.fetch_add(instructions, Ordering::Relaxed) + instructions;
            if total <= MOST_INSTRUCTIONS { Ok(()) } else { Err(regcert_ir::Error { line: 0, kind: limit.into() }) }
        };
        let outputs = program.each(pipelines, &mut stats, |pipeline, index| {
            within_limit(0)?;
            let (function, written) =
                pipeline.stats().time(Phase::Read, || program.function(index, source.as_ref()))?;
            let before = pipeline.stats().instructions;
            let output = pipeline.compile(module, function, written, options)?;
            within_limit(pipeline.stats().instructions - before)?;
            Ok(output)
        });
        let outputs = outputs.map_err(|error| match error {
            Error::Rejected { report, .. } => program.rejection(report),
            other => other,
        })?;

        let mut compiled = Compiled::default();
        let (mut code, mut expected) = (Vec::with_capacity(outputs.len()), Vec::with_capacity(outputs.len()));
        let mut assembly = Vec::new();
        let mut certificate = String::new();
        if let (Input::Text(text), true) = (input, options.certificate) {
            write_newest_header(&mut certificate, Some(&Sha256::digest(text).into()));
        }
        for output in outputs {
            code.push(output.code);
            expected.extend(output.expected);
            assembly.extend(output.assembly);
            compiled.allocations.extend(output.allocation);
            compiled.findings.extend(output.lapses.into_iter().rev().map(|lapse| {
                let mut finding = Finding::new(lapse.rule, lapse.message);
                finding.line = Some(lapse.line).filter(|&line| line != 0);
                finding.source = module.positions().and_then(|positions| {
                    let position = Some(positions.at(lapse.line)).filter(|position| position.line != 0)?;
                    Some(Box::new(SourceLine::new(&positions.files[position.file as usize].1, position.line)))
                });
                finding
            }));
            certificate.push_str(&output.certificate);
        }
        if options.certificate {
            write_footer(&mut certificate);
        }
        compiled.object = stats.time(Phase::Object, || write_object(module, &code)).map_err(Error::Object)?;
        if let Some(bodies) = program.bodies.filter(|_| options.check) {
            let reports =
                stats.time(Phase::CheckBytes, || check_object_against(bodies.source(), &expected, &compiled.object));
            if let Some(report) = reports.into_iter().find(|report| report.verdict != Verdict::Proved) {
                return Err(program.rejection(report));
            }
        }
        compiled.assembly =
            options.assembly.then(|| asm::module(module, &assembly)).transpose().map_err(Error::Object)?;
        compiled.certificate = options.certificate.then_some(certificate);
        compiled.stats = stats;
        Ok(compiled)
    })
}

/// The allocation problem of each function of a module, as [`compile`] would pose it.
///
/// ```
/// let problems = regcert::problems("define i64 @same(i64 %x) { ret i64 %x }", &regcert::Options::default())?;
/// assert_eq!(problems[0].name, "same");
/// # Ok::<(), regcert::Error>(())
/// ```
pub fn problems<'a>(input: impl Into<Input<'a>>, options: &Options) -> Result<Vec<Problem>, Error> {
    with_program(input.into(), options, &mut Workers::default(), |program, pipelines, mut stats| {
        program.each(pipelines, &mut stats, |pipeline, index| {
            let (function, _) = program.function(index, None)?;
            Ok(named_problem(&pipeline.select(program.module, function, None, options)?.0.function))
        })
    })
}
