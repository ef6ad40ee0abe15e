//! A function in a form that is easy to cut, and the way back to a well-formed one.
//!
//! An edit may leave anything dangling. [`Draft::finish`] drops unreachable blocks, fits phis to the edges that remain,
//! and puts zero for each value whose definition is gone. Only dominance can still be broken; the reader checks that.

use regcert_ir::{Block, Constant, Flags, Function, Op, Passing, Signature, Type, Value};
use rustc_hash::FxHashMap;

/// One instruction.
#[derive(Clone)]
pub(super) struct Item {
    pub op: Op,
    pub flags: Flags,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    pub targets: Vec<usize>,
    pub numbers: Vec<i64>,
}

impl Item {
    pub fn terminator(op: Op, operands: Vec<Value>, targets: Vec<usize>) -> Self {
        Self { op, flags: Flags::NONE, operands, results: Vec::new(), targets, numbers: Vec::new() }
    }
}

pub(super) struct Draft {
    /// The original, which still holds the values, constants and call descriptions that items name.
    pub source: Function,
    pub parameters: Vec<(Value, Passing)>,
    /// `None` is a removed instruction, so that places stay put during an edit.
    pub blocks: Vec<Vec<Option<Item>>>,
    /// What stands in for values whose definitions are removed.
    pub substitutes: FxHashMap<Value, Value>,
}

/// `number` in each lane of `ty`.
pub(super) fn constant(function: &mut Function, ty: Type, number: u128) -> Value {
    let lane = function.add_bits(ty.scalar(), &[number as u64, (number >> 64) as u64]);
    if ty.is_vector() { function.add_vector(&vec![lane; ty.lanes()]) } else { lane }
}

impl Draft {
    pub fn new(function: &Function) -> Self {
        let item = |inst| {
            let regcert_ir::Instruction { op, flags, .. } = function[inst];
            let targets = if op.has_targets() { function.targets(inst) } else { &[] };
            let numbers = if op.has_targets() { &[] } else { function.numbers(inst) }.to_vec();
            let (operands, results) = (function.operands(inst).to_vec(), function.results(inst).collect());
            Some(Item { op, flags, operands, results, targets: targets.iter().map(|it| it.index()).collect(), numbers })
        };
        Self {
            source: function.clone(),
            parameters: function.parameters().zip(function.signature.parameters.iter().copied()).collect(),
            blocks: function.all_blocks().map(|block| function.insts(block).map(item).collect()).collect(),
            substitutes: FxHashMap::default(),
        }
    }

    pub fn successors(&self, block: usize) -> &[usize] {
        self.blocks[block].iter().flatten().next_back().map_or(&[], |last| &last.targets)
    }

    /// For each block, the reachable source of each edge into it.
    pub fn predecessors(&self) -> Vec<Vec<usize>> {
        let (mut sources, mut work) = (vec![Vec::new(); self.blocks.len()], vec![0]);
        while let Some(block) = work.pop() {
            for &target in self.successors(block) {
                if sources[target].is_empty() {
                    work.push(target);
                }
                sources[target].push(block);
            }
        }
        sources
    }

    fn resolve(&self, mut value: Value) -> Value {
        // Phis that stand in for each other would go round for ever.
        for _ in 0..self.substitutes.len() {
            let Some(&next) = self.substitutes.get(&value) else { break };
            value = next;
        }
        value
    }

    /// Drops unreachable blocks, and gives each phi one entry for each edge.
    fn fit_to_edges(&mut self) {
        for (block, sources) in self.predecessors().into_iter().enumerate().skip(1) {
            if sources.is_empty() {
                self.blocks[block].clear();
            }
            for phi in self.blocks[block].iter_mut().flatten().filter(|item| item.op == Op::Phi) {
                let ty = self.source.ty(phi.results[0]);
                let mut incoming = |source| match phi.targets.iter().position(|target| target == source) {
                    Some(entry) => phi.operands[entry],
                    None => constant(&mut self.source, ty, 0),
                };
                (phi.operands, phi.targets) = (sources.iter().map(&mut incoming).collect(), sources.clone());
            }
        }
    }

    /// Removes the instructions on which no effect depends.
    fn sweep(&mut self) {
        let mut definitions = vec![None; self.source.values.len()];
        let mut work = Vec::new();
        for item in self.blocks.iter().flatten().flatten() {
            item.results.iter().for_each(|result| definitions[result.index()] = Some(item));
            work.extend(item.op.has_effect().then_some(item));
        }
        let mut live = vec![false; definitions.len()];
        while let Some(item) = work.pop() {
            for operand in item.operands.iter().map(|&operand| self.resolve(operand).index()) {
                if !std::mem::replace(&mut live[operand], true) {
                    work.extend(definitions[operand]);
                }
            }
        }
        for place in self.blocks.iter_mut().flatten() {
            place.take_if(|item| !item.op.has_effect() && !item.results.iter().any(|result| live[result.index()]));
        }
    }

    /// The function, with dead code if not `sweep`.
    pub fn finish(mut self, sweep: bool) -> Function {
        self.fit_to_edges();
        if sweep {
            self.sweep();
        }
        let source = &self.source;
        let (types, parameters): (Vec<_>, _) =
            self.parameters.iter().map(|&(value, passing)| (source.ty(value), passing)).unzip();
        let mut function = Function::new(source.symbol, Signature { parameters, ..source.signature.clone() }, &types);
        function.attributes = source.attributes;
        let mut values: FxHashMap<_, _> = self.parameters.iter().map(|it| it.0).zip(function.parameters()).collect();
        let kept: Vec<_> = (0..self.blocks.len()).filter(|&block| !self.blocks[block].is_empty()).collect();
        let renumber = |block: usize| kept.binary_search(&block).ok().map(Block::new);
        for &block in &kept {
            function.push_block();
            for item in self.blocks[block].iter().flatten() {
                let op = match item.op {
                    Op::Call(site) => Op::Call(function.add_call(source[site], source.passing(site))),
                    other => other,
                };
                let types: Vec<_> = item.results.iter().map(|&result| source.ty(result)).collect();
                let inst = function.push(op, &item.operands, &types);
                function[inst].flags = item.flags;
                values.extend(item.results.iter().copied().zip(function.results(inst)));
                if op.has_targets() {
                    function.set_targets(inst, &item.targets.iter().filter_map(|&it| renumber(it)).collect::<Vec<_>>());
                } else {
                    function.set_numbers(inst, &item.numbers);
                }
            }
        }
        for index in 0..function.operands.len() {
            let old = self.resolve(function.operands[index]);
            function.operands[index] =
                values.get(&old).copied().unwrap_or_else(|| copy_constant(source, old, &mut function));
        }
        let labels = source.labels.iter().filter_map(|&(label, block)| Some((label, renumber(block.index())?)));
        function.labels = labels.collect();
        function
    }
}

/// The constant `value` in another function; zero if it is not a constant.
fn copy_constant(source: &Function, value: Value, target: &mut Function) -> Value {
    let ty = source.ty(value);
    match source.constant(value) {
        Some(Constant::Wide(span)) => target.add_bits(ty, &source.words[span.range()]),
        Some(Constant::Vector(span)) => {
            let lanes: Vec<_> =
                source.operands[span.range()].iter().map(|&lane| copy_constant(source, lane, target)).collect();
            target.add_vector(&lanes)
        }
        Some(simple) => target.add_constant(ty, simple),
        None => constant(target, ty, 0),
    }
}
