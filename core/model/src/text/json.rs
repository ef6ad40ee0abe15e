//! The JSON form: the document through serde, with the place of each part found by a second, shallow reading.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::document::{Function, Line, Machine};
use super::resolve::Resolver;
use super::{Fault, VERSION, check_version, content_start, fault};
use crate::Span;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    /// For editors.
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    version: u32,
    /// For the functions that name none.
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<Machine<'a>>,
    functions: Vec<Function<'a>>,
}

/// Any object of the form, with its members left as text.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Outline<'a> {
    version: Option<&'a RawValue>,
    name: Option<&'a RawValue>,
    machine: Option<&'a RawValue>,
    functions: Vec<&'a RawValue>,
    blocks: Vec<&'a RawValue>,
    code: Vec<&'a RawValue>,
    operands: Vec<&'a RawValue>,
    edges: Vec<&'a RawValue>,
    edits: Vec<&'a RawValue>,
}

impl<'a> Outline<'a> {
    fn of(object: &'a str) -> Self {
        serde_json::from_str(object).unwrap_or_default()
    }
}

pub fn print(mut functions: Vec<Function>) -> String {
    let machine = functions.first().and_then(|first| first.machine.clone());
    functions.iter_mut().filter(|function| function.machine == machine).for_each(|function| function.machine = None);
    let file = File { schema: None, version: VERSION, machine, functions };
    serde_json::to_string_pretty(&file).expect("a document has only strings as keys") + "\n"
}

pub fn read(text: &str) -> Result<Vec<super::Function>, Fault> {
    let (source, body) = (Source(text), &text[content_start(text)..]);
    let outline = Outline::of(body);
    // A newer file is refused for its version, not for the first field that is new in it.
    if let Some(version) = outline.version.and_then(|raw| raw.get().parse().ok()) {
        check_version(version, source.span(outline.version))?;
    }
    let mut file: File = serde_json::from_str(body).map_err(|error| source.syntax(&error))?;
    check_version(file.version, Span::default())?;

    let mut resolver = Resolver::default();
    let mut current = None;
    for (function, raw) in
        file.functions.iter_mut().zip(outline.functions.iter().map(Some).chain(std::iter::repeat(None)))
    {
        source.locate(function, raw.map_or("", |raw| raw.get()));
    }
    for function in &file.functions {
        let (machine, span) = match (&function.machine, &file.machine) {
            (Some(own), _) => (own, function.span),
            (None, Some(shared)) => (shared, source.span(outline.machine)),
            (None, None) => return fault(function.span, "neither the file nor this function has a `machine`"),
        };
        if current.replace(machine) != Some(machine) {
            resolver.machine(machine, span)?;
        }
        resolver.function(function)?;
    }
    resolver.finish()
}

#[derive(Clone, Copy)]
struct Source<'a>(&'a str);

impl Source<'_> {
    fn span(self, part: Option<&RawValue>) -> Span {
        part.map_or(Span::default(), |part| {
            let start = part.get().as_ptr().addr() - self.0.as_ptr().addr();
            Span::new(start, start + part.get().len())
        })
    }

    fn syntax(self, error: &serde_json::Error) -> Fault {
        let start = content_start(self.0);
        let before: usize =
            self.0[start..].split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let position = self.0.floor_char_boundary(start + before + error.column().saturating_sub(1));
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned();
        Fault { span: Span::new(position, self.0.ceil_char_boundary((position + 1).min(self.0.len()))), message }
    }

    fn locate(self, function: &mut Function, text: &str) {
        let outline = Outline::of(text);
        function.span = self.span(outline.name);
        for (block, raw) in function.blocks.iter_mut().zip(outline.blocks) {
            let outline = Outline::of(raw.get());
            block.span = self.span(outline.name);
            self.locate_lines(&mut block.code, &outline.code);
        }
    }

    fn locate_lines(self, lines: &mut [Line], raws: &[&RawValue]) {
        for (line, &raw) in lines.iter_mut().zip(raws) {
            let outline = Outline::of(raw.get());
            line.span = self.span(Some(raw));
            line.operands
                .iter_mut()
                .zip(outline.operands)
                .for_each(|(operand, raw)| operand.span = self.span(Some(raw)));
            for (edge, raw) in line.edges.iter_mut().zip(outline.edges) {
                edge.span = self.span(Some(raw));
                self.locate_lines(&mut edge.edits, &Outline::of(raw.get()).edits);
            }
        }
    }
}
