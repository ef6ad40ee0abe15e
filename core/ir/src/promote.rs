//! Turns the stack variables whose address never escapes into values.
//!
//! A variable qualifies if it is static and is only ever loaded and stored whole, plainly, and as one type; its value
//! keeps that type, and so wraps as the memory did. Phis go on the iterated dominance frontier of the stores (Cytron
//! et al., 1991), and only those that some instruction needs are kept.

use crate::{Block, Cfg, Constant, Dominators, Flags, Function, Inst, Op, Span, Type, Value};

/// Promotes what it can in a verified function.
///
/// A function that calls `setjmp` is left as it is: after a `longjmp`, programs built without optimization expect to
/// find the last value stored.
pub fn promote(function: Function) -> Function {
    promote_traced(function).0
}

/// What promotion did, for the witness of a certificate. Values keep their numbers.
#[doc(hidden)]
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Promotion {
    /// The addresses of the variables, in order.
    pub variables: Vec<Value>,
    /// Each phi that a load or an instruction reads, after its block and its variable, and in the order of those. One that
    /// only dead loads read is gone.
    pub merges: Vec<(Block, Value, Value)>,
}

/// [`promote`], which also tells what it did.
#[doc(hidden)]
pub fn promote_traced(mut function: Function) -> (Function, Promotion) {
    if function.calls.iter().any(|call| call.attributes.returns_twice) {
        return (function, Promotion::default());
    }
    let mut variables = Variables::find(&function);
    if variables.all.is_empty() {
        return (function, Promotion::default());
    }
    function.remove_unreachable_blocks();
    let cfg = Cfg::new(&function);
    let dominators = Dominators::new(&function, &cfg);
    variables.note_accesses(&function);
    let originals: Vec<_> =
        function.places().filter(|&(_, inst)| variables.touched_by(&function, inst).is_none()).collect();
    let blocks = std::mem::take(&mut function.blocks);
    let first_phi = function.instructions.len();
    let phis = place_phis(&mut function, &variables, &cfg, &frontiers(blocks.len(), &cfg, &dominators));
    function.blocks = blocks;
    let loads = rename(&mut function, &variables, &phis, &dominators);
    function.replace_uses(&loads);

    let needed = needed_phis(&function, &originals, first_phi);
    let mut is_read = needed.clone();
    let loaded = loads.iter().filter_map(|&(_, value)| function.defining(value)?.index().checked_sub(first_phi));
    loaded.for_each(|phi| is_read[phi] = true);
    let (mut places, mut merges) = (Vec::new(), Vec::new());
    for (block, phis) in function.all_blocks().zip(&phis) {
        for &(variable, phi) in phis.iter().filter(|(_, phi)| is_read[phi.index() - first_phi]) {
            merges.push((block, variables.all[variable].address, function.result(phi)));
            places.extend(needed[phi.index() - first_phi].then_some((block, phi)));
        }
    }
    places.extend(originals);
    function.rearrange(&places);
    (function, Promotion { variables: variables.all.iter().map(|variable| variable.address).collect(), merges })
}

struct Variable {
    address: Value,
    /// None if it is never accessed.
    ty: Option<Type>,
    /// The blocks that store it.
    stores: Vec<Block>,
    /// Whether any block loads it before storing it.
    crosses_blocks: bool,
}

struct Variables {
    all: Vec<Variable>,
    /// By value: the position in `all` of the variable with that address.
    by_address: Vec<Option<u32>>,
}

impl Variables {
    fn find(function: &Function) -> Self {
        let is_static =
            |&inst: &Inst| matches!(function[inst].op, Op::Alloca { .. }) && function.operands(inst).is_empty();
        let addresses: Vec<_> = function.insts(Block(0)).filter(is_static).map(|inst| function.result(inst)).collect();
        let mut variables = Self { all: Vec::new(), by_address: Vec::new() };
        if addresses.is_empty() {
            return variables;
        }
        // By value: whether it is still a candidate, and then the type of its accesses so far.
        let mut candidates = vec![None; function.values.len()];
        for address in &addresses {
            candidates[address.index()] = Some(None);
        }
        for (_, inst) in function.places() {
            for (position, operand) in function.operands(inst).iter().enumerate() {
                let Some(known) = candidates[operand.index()] else { continue };
                let ty = accessed_type(function, inst, position).filter(|&ty| known.is_none_or(|known| known == ty));
                candidates[operand.index()] = ty.map(Some);
            }
        }
        variables.by_address.resize(function.values.len(), None);
        for address in addresses {
            if let Some(ty) = candidates[address.index()] {
                variables.by_address[address.index()] = Some(variables.all.len() as u32);
                variables.all.push(Variable { address, ty, stores: Vec::new(), crosses_blocks: false });
            }
        }
        variables
    }

    /// The variable that an instruction makes, loads or stores.
    fn touched_by(&self, function: &Function, inst: Inst) -> Option<usize> {
        let address = match (function[inst].op, function.operands(inst)) {
            (Op::Load(_), &[address]) | (Op::Store(_), &[_, address]) => address,
            (Op::Alloca { .. }, _) => function.result(inst),
            _ => return None,
        };
        self.by_address[address.index()].map(|index| index as usize)
    }

    fn note_accesses(&mut self, function: &Function) {
        for (block, inst) in function.places() {
            let Some(index) = self.touched_by(function, inst) else { continue };
            let variable = &mut self.all[index];
            match function[inst].op {
                _ if variable.stores.last() == Some(&block) => {}
                Op::Store(_) => variable.stores.push(block),
                Op::Load(_) => variable.crosses_blocks = true,
                _ => {}
            }
        }
    }
}

/// The type that `inst` plainly loads or stores, if its operand at `position` is the address and nothing else.
fn accessed_type(function: &Function, inst: Inst, position: usize) -> Option<Type> {
    match (function[inst].op, position) {
        (Op::Load(access), 0) if access.is_plain() => Some(function.ty(function.result(inst))),
        (Op::Store(access), 1) if access.is_plain() => Some(function.ty(function.operands(inst)[0])),
        _ => None,
    }
}

fn frontiers(blocks: usize, cfg: &Cfg, dominators: &Dominators) -> Vec<Vec<Block>> {
    let mut frontiers = vec![Vec::new(); blocks];
    for join in (0..blocks).map(Block::new) {
        for &predecessor in cfg.predecessors(join) {
            let chain = std::iter::successors(Some(predecessor), |&block| dominators.immediate(block));
            for block in chain.take_while(|&block| Some(block) != dominators.immediate(join)) {
                if frontiers[block.index()].last() == Some(&join) {
                    break;
                }
                frontiers[block.index()].push(join);
            }
        }
    }
    frontiers
}

/// Makes the phis, with room for their entries, and lists them by block with their variables.
fn place_phis(
    function: &mut Function,
    variables: &Variables,
    cfg: &Cfg,
    frontiers: &[Vec<Block>],
) -> Vec<Vec<(usize, Inst)>> {
    let mut phis = vec![Vec::new(); frontiers.len()];
    for (index, variable) in variables.all.iter().enumerate() {
        let Some(ty) = variable.ty.filter(|_| variable.crosses_blocks) else { continue };
        let mut pending = variable.stores.clone();
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block.index()] {
                if phis[join.index()].last().is_some_and(|&(last, _)| last == index) {
                    continue;
                }
                let predecessors = cfg.predecessors(join);
                let (phi, start) = (function.push(Op::Phi, &[], &[ty]), function.operands.len());
                function.operands.resize(start + predecessors.len(), Value(0));
                function[phi].operands = Span::new(start, function.operands.len());
                function.set_targets(phi, predecessors);
                function[phi].flags = Flags::PROMOTED;
                phis[join.index()].push((index, phi));
                pending.push(join);
            }
        }
    }
    phis
}

/// Walks the dominator tree with each variable's current value. Fills the phis in, and returns what each load reads.
fn rename(
    function: &mut Function,
    variables: &Variables,
    phis: &[Vec<(usize, Inst)>],
    dominators: &Dominators,
) -> Vec<(Value, Value)> {
    let undefined = |variable: &Variable| function.add_constant(variable.ty.unwrap_or(Type::I8), Constant::Undef);
    let mut current: Vec<_> = variables.all.iter().map(undefined).collect();
    // What each assignment on the path from the entry replaced, with its block.
    let mut shadowed: Vec<(Block, usize, Value)> = Vec::new();
    let mut loads = Vec::new();
    for block in dominators.preorder() {
        while let Some((_, variable, value)) = shadowed.pop_if(|(home, ..)| !dominators.dominates(*home, block)) {
            current[variable] = value;
        }
        for &(variable, phi) in &phis[block.index()] {
            shadowed.push((block, variable, std::mem::replace(&mut current[variable], function.result(phi))));
        }
        for inst in function.insts(block) {
            match (function[inst].op, variables.touched_by(function, inst)) {
                (Op::Load(_), Some(variable)) => loads.push((function.result(inst), current[variable])),
                (Op::Store(_), Some(variable)) => {
                    shadowed.push((
                        block,
                        variable,
                        std::mem::replace(&mut current[variable], function.operands(inst)[0]),
                    ));
                }
                _ => {}
            }
        }
        let mut successors = function.successors(block).to_vec();
        successors.sort_unstable();
        successors.dedup();
        for &(variable, phi) in successors.iter().flat_map(|successor| &phis[successor.index()]) {
            let sources = function.targets(phi);
            let edges =
                sources.partition_point(|&source| source < block)..sources.partition_point(|&source| source <= block);
            let operands = function[phi].operands.range();
            function.operands[operands][edges].fill(current[variable]);
        }
    }
    loads
}

/// For each new phi, whether an original instruction depends on it.
fn needed_phis(function: &Function, originals: &[(Block, Inst)], first_phi: usize) -> Vec<bool> {
    let mut needed = vec![false; function.instructions.len() - first_phi];
    let mut pending: Vec<_> = originals.iter().map(|&(_, inst)| inst).collect();
    while let Some(user) = pending.pop() {
        for phi in function.operands(user).iter().filter_map(|&operand| function.defining(operand)) {
            if phi.index() >= first_phi && !std::mem::replace(&mut needed[phi.index() - first_phi], true) {
                pending.push(phi);
            }
        }
    }
    needed
}
