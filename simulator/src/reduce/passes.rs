//! The ways to make a module smaller. Each pass lists the sites where it applies, and edits any subset of them.

use regcert_ir::{Attributes, Call, Constant, Flags, Function, GlobalKind, Module, Op, Passing, Symbol, Type, Value};
use rustc_hash::FxHashMap;

use super::draft::{Draft, Item, constant};
use super::globals::collect;
use crate::Input;
use crate::behaviour::Datum;
use crate::interpret::{Observations, border_datum};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    /// Makes a function a declaration.
    DropBody,
    /// Starts the run in another function, with the arguments that it was given.
    MoveEntry,
    /// Ends a block with `ret`.
    ReturnEarly,
    /// Ends a block with a jump to the target that is this far from the front (or, if negative, from the back).
    FoldBranch(isize),
    DropCase,
    /// Joins a block to its only predecessor, or takes an empty one out of its edges.
    MergeBlock,
    Remove(StandIn),
    DropParameter,
    DropResult,
    /// Shortens a call to a function that is only declared.
    DropArgument,
    /// Puts this number for an operand.
    SimplifyOperand(u8),
    DropPromises,
    ZeroVariable,
}

/// What takes the place of a removed instruction's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StandIn {
    Zero,
    /// A new parameter, to which the input gives the value that the result had.
    Parameter,
    /// That value as a constant.
    Observed,
    /// The operand at this place among those of the same type.
    Operand(usize),
    /// The nearest earlier value of the same type.
    Neighbour,
}

/// The coarse ones come first.
pub(super) const PASSES: &[Pass] = &[
    Pass::DropBody,
    Pass::MoveEntry,
    Pass::ReturnEarly,
    Pass::FoldBranch(0),
    Pass::FoldBranch(-1),
    Pass::Remove(StandIn::Zero),
    Pass::Remove(StandIn::Parameter),
    Pass::MergeBlock,
    Pass::Remove(StandIn::Operand(0)),
    Pass::Remove(StandIn::Operand(1)),
    Pass::Remove(StandIn::Observed),
    Pass::Remove(StandIn::Neighbour),
    Pass::FoldBranch(1),
    Pass::DropCase,
    Pass::DropArgument,
    Pass::SimplifyOperand(0),
    Pass::SimplifyOperand(1),
    Pass::DropParameter,
    Pass::DropResult,
    Pass::DropPromises,
    Pass::ZeroVariable,
];

/// A place in a module. A pass uses as much of it as it needs.
#[derive(Clone, Copy, Default)]
pub(super) struct Site {
    function: usize,
    block: usize,
    item: usize,
    /// An operand, a parameter or a global.
    index: usize,
}

/// A module with its inputs.
#[derive(Clone)]
pub(super) struct Subject {
    pub module: Module,
    pub inputs: Vec<Input>,
}

fn direct_callee(function: &Function, callee: Value) -> Option<Symbol> {
    if let Some(Constant::Symbol(symbol, 0)) = function.constant(callee) { Some(symbol) } else { None }
}

impl Pass {
    pub fn sites(self, module: &Module) -> Vec<Site> {
        if self == Self::ZeroVariable {
            let filled =
                |index: &usize| matches!(&module.globals()[*index].kind, GlobalKind::Variable(it) if !it.is_zero());
            return (0..module.globals().len()).filter(filled).map(|index| Site { index, ..Site::default() }).collect();
        }
        let mut sites = Vec::new();
        for (number, function) in module.functions.iter().enumerate() {
            let whole = match self {
                Self::DropBody | Self::MoveEntry | Self::DropPromises => 1,
                Self::DropParameter => function.parameters().len(),
                Self::DropResult => function.signature.results.len().min(1),
                _ => 0,
            };
            sites.extend((0..whole).map(|index| Site { function: number, index, ..Site::default() }));
            for block in function.all_blocks() {
                for (item, inst) in function.insts(block).enumerate() {
                    let site = |index| Site { function: number, block: block.index(), item, index };
                    sites.extend(self.places_in(module, function, inst).map(site));
                }
            }
        }
        sites
    }

    fn places_in(self, module: &Module, function: &Function, inst: regcert_ir::Inst) -> impl Iterator<Item = usize> {
        let (op, operands) = (function[inst].op, function.operands(inst));
        let once = |applies: bool| 0..usize::from(applies);
        let is_declared = |symbol| module.global(symbol).kind == GlobalKind::ExternalFunction;
        let places = match (self, op) {
            (Self::ReturnEarly, _) => once(op.is_terminator() && op != Op::Return),
            (Self::FoldBranch(at), _) => {
                once(op.is_terminator() && function.targets(inst).len() > 1 + at.max(0) as usize)
            }
            (Self::DropCase, Op::Switch) => 1..operands.len(),
            (Self::MergeBlock, Op::Jump) => 0..1,
            (Self::Remove(stand_in), _) => {
                once(!op.is_terminator() && (stand_in == StandIn::Zero || !function[inst].results.is_empty()))
            }
            (Self::DropArgument, Op::Call(_)) if direct_callee(function, operands[0]).is_some_and(is_declared) => {
                1..operands.len()
            }
            (Self::SimplifyOperand(_), Op::Switch) => 0..0,
            (Self::SimplifyOperand(_), _) => 0..operands.len(),
            _ => 0..0,
        };
        places.filter(move |&index| {
            let improves = |number: u8| match function.ty(operands[index]).scalar() {
                Type::Int(_) => function.bits(operands[index]).is_none_or(|bits| bits > 9),
                other => number == 0 && other != Type::Ptr && function.bits(operands[index]) != Some(0),
            };
            if let Self::SimplifyOperand(number) = self { improves(number) } else { true }
        })
    }
}

/// One application of a pass.
pub(super) struct Edit<'a> {
    subject: Subject,
    drafts: FxHashMap<usize, Draft>,
    seen: &'a Observations,
}

impl<'a> Edit<'a> {
    pub fn apply(subject: &Subject, seen: &'a Observations, pass: Pass, sites: &[Site], sweep: bool) -> Subject {
        let mut edit = Self { subject: subject.clone(), drafts: FxHashMap::default(), seen };
        // Backward, so that a removal moves no site that is still to come.
        for &site in sites.iter().rev() {
            edit.at(pass, site);
        }
        let Subject { mut module, inputs } = edit.subject;
        for (number, draft) in edit.drafts {
            module.functions[number] = draft.finish(sweep);
        }
        Subject { module: collect(module), inputs }
    }

    fn draft(&mut self, function: usize) -> &mut Draft {
        self.drafts.entry(function).or_insert_with(|| Draft::new(&self.subject.module.functions[function]))
    }

    fn name(&self, function: usize) -> String {
        self.subject.module.global(self.subject.module.functions[function].symbol).name.clone()
    }

    /// The text of what `value` was in the run, as an argument.
    fn argument_for(&self, function: usize, value: Value) -> Option<String> {
        let function = &self.subject.module.functions[function];
        let datum =
            border_datum(function.ty(value), Passing::Plain).ok().filter(|_| function.ty(value) != Type::Ptr)?;
        Some(Datum { bits: self.seen.get(&(function.symbol, value)).copied().unwrap_or(0), ..datum }.to_string())
    }

    /// `None` if the pass turns out not to apply.
    fn at(&mut self, pass: Pass, site: Site) -> Option<()> {
        match pass {
            Pass::DropBody => {
                let name = self.name(site.function);
                if self.subject.inputs.iter().all(|input| input.entry != name) {
                    self.subject.module.functions.remove(site.function);
                }
            }
            Pass::MoveEntry => self.move_entry(site.function)?,
            Pass::ZeroVariable => {
                if let GlobalKind::Variable(data) = &mut self.subject.module.global_mut(Symbol::new(site.index)).kind {
                    (data.chunks, data.relocations) = Default::default();
                }
            }
            Pass::Remove(stand_in) => self.remove(site, stand_in)?,
            Pass::DropParameter => self.drop_parameter(site),
            Pass::DropResult => self.drop_result(site.function),
            Pass::DropPromises => {
                let draft = self.draft(site.function);
                draft.source.attributes = Attributes::default();
                draft.blocks.iter_mut().flatten().flatten().for_each(|item| item.flags = Flags::NONE);
                let symbol = draft.source.symbol;
                self.subject.module.global_mut(symbol).attributes = Attributes::default();
            }
            Pass::MergeBlock => merge_block(self.draft(site.function), site.block)?,
            _ => edit_item(self.draft(site.function), pass, site)?,
        }
        Some(())
    }

    fn move_entry(&mut self, function: usize) -> Option<()> {
        let old = self.subject.inputs.first()?.entry.clone();
        let parameters = self.subject.module.functions[function].parameters();
        let arguments = parameters.map(|value| self.argument_for(function, value)).collect::<Option<_>>()?;
        let (entry, module) = (self.name(function), &mut self.subject.module);
        if entry != old && self.drafts.is_empty() {
            module.global_mut(module.functions[function].symbol).linkage = regcert_ir::Linkage::External;
            // The old entry only returns now, and the next round drops it.
            let old = module.functions.iter().position(|it| module.global(it.symbol).name == old)?;
            let draft = self.draft(old);
            draft.blocks[0] = vec![Some(zero_return(draft))];
            self.subject.inputs = vec![Input { entry, arguments }];
        }
        Some(())
    }

    fn remove(&mut self, site: Site, stand_in: StandIn) -> Option<()> {
        let item = self.draft(site.function).blocks[site.block][site.item].clone()?;
        let substitutes = item.results.iter().map(|&result| self.stand_in(site, &item, result, stand_in));
        let substitutes = substitutes.collect::<Option<Vec<_>>>()?;
        let draft = self.draft(site.function);
        draft.substitutes.extend(item.results.into_iter().zip(substitutes).filter(|(old, new)| old != new));
        draft.blocks[site.block][site.item] = None;
        Some(())
    }

    fn stand_in(&mut self, site: Site, item: &Item, result: Value, stand_in: StandIn) -> Option<Value> {
        let seen = self.seen.get(&(self.subject.module.functions[site.function].symbol, result)).copied();
        let draft = self.draft(site.function);
        let ty = draft.source.ty(result);
        let alike = |value: &Value| draft.source.ty(*value) == ty;
        match stand_in {
            StandIn::Zero => Some(constant(&mut draft.source, ty, 0)),
            StandIn::Observed if ty == Type::Ptr || ty.is_vector() => None,
            StandIn::Observed => Some(constant(&mut draft.source, ty, seen?)),
            StandIn::Operand(place) => item.operands.iter().copied().filter(alike).nth(place),
            StandIn::Neighbour => {
                let earlier = draft.blocks[site.block][..site.item].iter().flatten().flat_map(|it| it.results.clone());
                draft.parameters.iter().map(|it| it.0).chain(earlier).rfind(alike)
            }
            StandIn::Parameter => {
                if !self.subject.inputs.is_empty() {
                    let (argument, name) = (self.argument_for(site.function, result)?, self.name(site.function));
                    self.subject.inputs.iter_mut().find(|input| input.entry == name)?.arguments.push(argument);
                }
                self.draft(site.function).parameters.push((result, Passing::Plain));
                let callee = self.subject.module.functions[site.function].symbol;
                self.each_call(callee, |source, call, passing| {
                    call.operands.push(constant(source, ty, 0));
                    passing.push(Passing::Plain);
                });
                Some(result)
            }
        }
    }

    /// Edits each direct call to `callee`, with the list of how its arguments are passed.
    fn each_call(&mut self, callee: Symbol, change: impl Fn(&mut Function, &mut Item, &mut Vec<Passing>)) {
        for number in 0..self.subject.module.functions.len() {
            let function = &self.subject.module.functions[number];
            if !function.operands.iter().any(|&value| direct_callee(function, value) == Some(callee)) {
                continue;
            }
            let Draft { source, blocks, .. } = self.draft(number);
            for item in blocks.iter_mut().flatten().flatten() {
                if matches!(item.op, Op::Call(_)) && direct_callee(source, item.operands[0]) == Some(callee) {
                    edit_call(source, item, &change);
                }
            }
        }
    }

    fn drop_parameter(&mut self, Site { function, index, .. }: Site) {
        let (name, draft) = (self.name(function), self.draft(function));
        draft.parameters.remove(index);
        let callee = draft.source.symbol;
        for input in self.subject.inputs.iter_mut().filter(|input| input.entry == name && index < input.arguments.len())
        {
            input.arguments.remove(index);
        }
        self.each_call(callee, |_, call, passing| drop_argument(call, passing, index));
    }

    fn drop_result(&mut self, function: usize) {
        let draft = self.draft(function);
        (draft.source.signature.results, draft.source.signature.result_passing) = Default::default();
        draft.blocks.iter_mut().flatten().flatten().filter(|it| it.op == Op::Return).for_each(|it| it.operands.clear());
        let callee = draft.source.symbol;
        self.each_call(callee, |_, call, _| call.results.clear());
    }
}

fn edit_call(source: &mut Function, item: &mut Item, change: impl Fn(&mut Function, &mut Item, &mut Vec<Passing>)) {
    let Op::Call(site) = item.op else { return };
    let (call, mut passing) = (source[site], source.passing(site).to_vec());
    let variadic = call.fixed_arguments.map(|fixed| passing.len() as u32 - fixed);
    change(source, item, &mut passing);
    let fixed_arguments = variadic.map(|variadic| (passing.len() as u32).saturating_sub(variadic));
    let result_passing = if item.results.is_empty() { Passing::Plain } else { call.result_passing };
    item.op = Op::Call(source.add_call(Call { fixed_arguments, result_passing, ..call }, &passing));
}

fn drop_argument(call: &mut Item, passing: &mut Vec<Passing>, index: usize) {
    if index < passing.len() {
        call.operands.remove(index + 1);
        passing.remove(index);
    }
}

fn zero_return(draft: &mut Draft) -> Item {
    let zeros = draft.source.signature.results.clone().into_iter().map(|ty| constant(&mut draft.source, ty, 0));
    Item::terminator(Op::Return, zeros.collect(), Vec::new())
}

/// The passes that change one instruction.
fn edit_item(draft: &mut Draft, pass: Pass, site: Site) -> Option<()> {
    let mut item = draft.blocks[site.block][site.item].clone()?;
    match pass {
        Pass::ReturnEarly => item = zero_return(draft),
        Pass::FoldBranch(at) => {
            let target = item.targets[at.rem_euclid(item.targets.len() as isize) as usize];
            item = Item::terminator(Op::Jump, Vec::new(), vec![target]);
        }
        Pass::DropCase => _ = (item.operands.remove(site.index), item.targets.remove(site.index)),
        Pass::DropArgument => {
            edit_call(&mut draft.source, &mut item, |_, call, passing| drop_argument(call, passing, site.index - 1))
        }
        Pass::SimplifyOperand(number) => {
            let ty = draft.source.ty(item.operands[site.index]);
            item.operands[site.index] = constant(&mut draft.source, ty, number.into());
        }
        _ => return None,
    }
    draft.blocks[site.block][site.item] = Some(item);
    Some(())
}

/// `block` ends in a jump: takes its target in, or else, if it is empty, sends its predecessors straight there.
fn merge_block(draft: &mut Draft, block: usize) -> Option<()> {
    let (sources, &[target]) = (draft.predecessors(), draft.successors(block)) else { return None };
    let has_label = |block| draft.source.labels.iter().any(|label| label.1.index() == block);
    if sources[target] == [block] && target != block && !has_label(target) {
        draft.blocks[block].pop();
        for item in std::mem::take(&mut draft.blocks[target]).into_iter().flatten() {
            match item.op {
                Op::Phi => {
                    _ = draft
                        .substitutes
                        .insert(item.results[0], item.operands[item.targets.iter().position(|&it| it == block)?])
                }
                _ => draft.blocks[block].push(Some(item)),
            }
        }
        let phis = draft.blocks.iter_mut().flatten().flatten().filter(|item| item.op == Op::Phi);
        phis.flat_map(|phi| &mut phi.targets).filter(|source| **source == target).for_each(|source| *source = block);
    } else if draft.blocks[block].len() == 1 && target != block && !has_label(block) {
        for &source in &sources[block] {
            let edges = &mut draft.blocks[source].last_mut()?.as_mut()?.targets;
            edges.iter_mut().filter(|edge| **edge == block).for_each(|edge| *edge = target);
            for phi in draft.blocks[target].iter_mut().flatten().filter(|item| item.op == Op::Phi) {
                phi.operands.push(phi.operands[phi.targets.iter().position(|&it| it == block)?]);
                phi.targets.push(source);
            }
        }
    }
    Some(())
}
