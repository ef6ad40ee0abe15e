//! What links 1 to 3 hand to link 4.

use regcert_model::x64::{Constant, Listing, MachineFunction};

use super::fault::{Checked, reject};
use super::shape::Shape;

/// The code that an object must hold for one function. Only a certificate that passes links 1 to 3 yields one.
#[derive(Clone, Debug)]
pub struct ExpectedCode {
    pub(super) name: String,
    pub(super) code: Vec<Shape>,
    /// Where in `code` each block ends.
    pub(super) block_ends: Vec<u32>,
    pub(super) symbols: Names,
    pub(super) constants: Vec<Constant>,
    /// The block of each entry of each jump table.
    pub(super) tables: Vec<Vec<u32>>,
    /// Local symbols, each with its block.
    pub(super) labels: Vec<(String, u32)>,
}

impl ExpectedCode {
    pub(super) fn new(function: &MachineFunction, listing: &mut Listing) -> Checked<Self> {
        let mut code = Vec::with_capacity(listing.blocks.iter().map(|block| block.code.len()).sum());
        let mut block_ends = Vec::with_capacity(listing.blocks.len());
        for block in &listing.blocks {
            for instr in &listing.code[block.code.range()] {
                let Some(shape) = Shape::of(instr) else { reject!("bytes", "x86-64 has no instruction `{instr}`") };
                code.push(shape);
            }
            block_ends.push(code.len() as u32);
        }
        let labels = function.labels.iter().zip(&listing.labels).map(|((_, name), &block)| (name.clone(), block));
        Ok(Self {
            name: function.problem.name.clone(),
            code,
            block_ends,
            symbols: Names::new(&function.symbols),
            constants: function.constants.clone(),
            labels: labels.collect(),
            tables: std::mem::take(&mut listing.tables),
        })
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// A list of names in two allocations.
#[derive(Clone, Debug)]
pub(super) struct Names {
    text: String,
    ends: Vec<usize>,
}

impl Names {
    fn new(names: &[String]) -> Self {
        let ends = names.iter().scan(0, |end, name| {
            *end += name.len();
            Some(*end)
        });
        Self { text: names.concat(), ends: ends.collect() }
    }

    pub fn get(&self, index: u32) -> Option<&str> {
        let end = *self.ends.get(index as usize)?;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        Some(&self.text[start..end])
    }
}
