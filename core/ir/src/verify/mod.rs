//! The verifier: the rules that every later stage may take for granted.
//!
//! It checks the shape of blocks, the types of each instruction, that phis match their predecessors, and that each
//! definition dominates its uses, in time close to linear. It trusts spans to lie inside their arrays, as all that
//! [`Function`]'s own methods make do.

mod exceptions;
mod globals;
mod typing;

pub(crate) use globals::verify_globals;
pub(crate) use typing::{is_valid_cast, suits};

use crate::error::Result;
use crate::{
    Block, Cfg, Constant, Definition, Dominators, ErrorKind, Function, GlobalKind, Inst, Module, Op, Type, Value,
};

/// Verifies a module's globals and all of its functions.
pub fn verify(module: &Module) -> Result<()> {
    verify_globals(module)?;
    let mut has_body = vec![false; module.globals().len()];
    for function in &module.functions {
        verify_function(module, function)?;
        if std::mem::replace(&mut has_body[function.symbol.index()], true) {
            return Err(ErrorKind::Redefined(format!("@{}", module.global(function.symbol).name)).at(function.line));
        }
    }
    match module.globals().iter().zip(has_body).find(|(global, body)| global.kind == GlobalKind::Function && !body) {
        Some((global, _)) => Err(ErrorKind::Invalid(format!("`@{}` has no body", global.name)).at(global.line)),
        None => Ok(()),
    }
}

/// Verifies one function of a module.
pub fn verify_function(module: &Module, function: &Function) -> Result<()> {
    if module.globals().get(function.symbol.index()).is_none_or(|global| global.kind != GlobalKind::Function) {
        return Err(ErrorKind::Invalid("a body's symbol must be a function of the module".into()).at(function.line));
    }
    let verifier = Verifier { module, function };
    verifier.values()?;
    verifier.blocks()?;
    let cfg = Cfg::new(function);
    verifier.phis(&cfg)?;
    verifier.exceptions(&cfg)?;
    verifier.dominance(&Dominators::new(function, &cfg))
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
}

impl Verifier<'_> {
    #[inline]
    fn require(&self, holds: bool, inst: Option<Inst>, rule: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.broken(inst, rule)) }
    }

    #[cold]
    fn broken(&self, inst: Option<Inst>, rule: &str) -> crate::Error {
        let name = &self.module.global(self.function.symbol).name;
        let line = inst.map_or(self.function.line, |inst| self.function[inst].line);
        ErrorKind::Invalid(format!("in `@{name}`: {rule}")).at(line)
    }

    fn values(&self) -> Result<()> {
        let function = self.function;
        let symbols = self.module.symbol_count();
        for value in &function.values {
            let ty = value.ty;
            self.require((1..=crate::limits::BITS).contains(&ty.bits()), None, "a type is empty or too wide")?;
            let Definition::Constant(constant) = value.definition else { continue };
            let fits = match constant {
                Constant::Bits(bits) => !ty.is_vector() && ty.bits() <= 64 && bits >> 1 >> (ty.bits() - 1) == 0,
                Constant::Wide(words) => {
                    !ty.is_vector() && ty.bits() > 64 && words.len() == ty.bits().div_ceil(64) as usize
                }
                Constant::Symbol(symbol, _) => ty == Type::Ptr && symbol.index() < symbols,
                Constant::Vector(lanes) => {
                    let is_lane = |&lane: &Value| function.ty(lane) == ty.scalar() && function.constant(lane).is_some();
                    ty.is_vector() && lanes.len() == ty.lanes() && function.operands[lanes.range()].iter().all(is_lane)
                }
                Constant::Undef | Constant::Poison => true,
            };
            self.require(fits, None, "a constant does not fit its type")?;
        }
        let signature = &function.signature;
        let suited =
            function.parameters().zip(&signature.parameters).all(|(value, &how)| suits(how, function.ty(value)));
        let suited = suited && typing::suits_results(signature.result_passing, signature.results.iter().copied());
        self.require(suited, None, "an attribute does not suit the type of its parameter or result")
    }

    fn blocks(&self) -> Result<()> {
        let function = self.function;
        self.require(!function.blocks.is_empty(), None, "there must be an entry block")?;
        let is_target = |block: &Block| (1..function.blocks.len()).contains(&block.index());
        let mut next = 0;
        for (block, span) in function.all_blocks().zip(&function.blocks) {
            self.require(span.start == next && span.start < span.end, None, "a block is empty or out of place")?;
            next = span.end;
            let mut phis_allowed = block != Block(0);
            for inst in function.insts(block) {
                let op = function[inst].op;
                let is_last = inst.0 + 1 == span.end;
                self.require(op.is_terminator() == is_last, Some(inst), "a block must end with its only terminator")?;
                self.require(
                    !matches!(op, Op::Phi) || phis_allowed,
                    Some(inst),
                    "a phi must be at the top of a block other than the entry",
                )?;
                phis_allowed &= matches!(op, Op::Phi);
                let is_value = |operand: &Value| operand.index() < function.values.len();
                self.require(
                    function.operands(inst).iter().all(is_value),
                    Some(inst),
                    "an operand is not a value of this function",
                )?;
                if !typing::is_well_typed(function, inst) || !typing::suits_builtin(self.module, function, inst) {
                    return Err(self.broken(Some(inst), &typing::describe(function, inst)));
                }
            }
            let rule = "a branch must go to a block other than the entry";
            self.require(function.successors(block).iter().all(is_target), Some(function.terminator(block)), rule)?;
        }
        self.require(next as usize == function.instructions.len(), None, "an instruction is in no block")?;
        let is_label = |&(symbol, block): &(crate::Symbol, Block)| {
            let kind = self.module.globals().get(symbol.index()).map(|global| &global.kind);
            kind == Some(&GlobalKind::Label { function: function.symbol }) && block.index() < function.blocks.len()
        };
        self.require(function.labels.iter().all(is_label), None, "a label must name a block of its function")
    }

    fn phis(&self, cfg: &Cfg) -> Result<()> {
        let function = self.function;
        let mut entries = Vec::new();
        for block in function.all_blocks() {
            for phi in function.phis(block) {
                // Entries often stand in the order of the predecessors, with no block twice.
                let sources = function.targets(phi);
                if sources == cfg.predecessors(block) && sources.is_sorted_by(|one, other| one < other) {
                    continue;
                }
                entries.clear();
                entries.extend(function.targets(phi).iter().copied().zip(function.operands(phi).iter().copied()));
                entries.sort_unstable_by_key(|&(source, _)| source);
                let complete = entries.iter().map(|(source, _)| source).eq(cfg.predecessors(block));
                self.require(complete, Some(phi), "a phi must have one entry for each edge into its block")?;
                let agree =
                    entries.windows(2).all(|pair| pair[0].0 != pair[1].0 || self.may_be_equal(pair[0].1, pair[1].1));
                self.require(agree, Some(phi), "a phi has two values for one predecessor")?;
            }
        }
        Ok(())
    }

    /// One constant written twice is two values, and so is one constant expression.
    fn may_be_equal(&self, left: Value, right: Value) -> bool {
        let function = self.function;
        match (function[left].definition, function[right].definition) {
            _ if left == right => true,
            (Definition::Constant(Constant::Wide(a)), Definition::Constant(Constant::Wide(b))) => {
                function.words[a.range()] == function.words[b.range()]
            }
            (Definition::Constant(Constant::Vector(a)), Definition::Constant(Constant::Vector(b))) => {
                a.range().zip(b.range()).all(|(a, b)| self.may_be_equal(function.operands[a], function.operands[b]))
            }
            (Definition::Constant(a), Definition::Constant(b)) => a == b,
            (Definition::Result(a), Definition::Result(b)) => function[a].line == function[b].line,
            _ => false,
        }
    }

    fn dominance(&self, dominators: &Dominators) -> Result<()> {
        let function = self.function;
        let mut homes = Vec::with_capacity(function.instructions.len());
        function.all_blocks().zip(&function.blocks).for_each(|(block, span)| homes.resize(span.end as usize, block));
        for block in function.all_blocks().filter(|&block| dominators.is_reachable(block)) {
            for inst in function.insts(block) {
                let is_phi = matches!(function[inst].op, Op::Phi);
                for (position, &operand) in function.operands(inst).iter().enumerate() {
                    let Some(definition) = function.defining(operand) else { continue };
                    let home = homes[definition.index()];
                    let dominates = if is_phi {
                        let source = function.targets(inst)[position];
                        !dominators.is_reachable(source) || dominators.dominates(home, source)
                    } else if home == block {
                        definition < inst
                    } else {
                        dominators.dominates(home, block)
                    };
                    if !dominates {
                        let line = function[definition].line;
                        let rule = format!("the value from line {line} is not defined on every path to this use");
                        return Err(self.broken(Some(inst), &rule));
                    }
                }
            }
        }
        Ok(())
    }
}
