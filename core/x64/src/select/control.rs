//! Terminators, and the edges that carry the values of phis.

use regcert_ir::{self as ir, BinaryOp, Block, Constant, FloatPredicate, Inst};
use regcert_model::x64::{Cond, Op, Size};
use regcert_model::{Constraint, Edge, Role, Type, Value};

use super::Selection;
use super::draft::{Exit, Label};
use super::facts::Incoming;

/// Bounds how deep a condition of `and` and `or` is split into branches.
const MOST_NESTING: u32 = 4;

/// Edges whose arguments are made in a block of their own, after the terminator.
pub(super) type Detours = Vec<(Label, Block)>;

impl Selection<'_> {
    pub(super) fn terminator(&mut self, inst: Inst) {
        if let Some(invoke) = self.invoke {
            return self.jump(invoke.next);
        }
        self.define_hoisted();
        let mut detours = Detours::new();
        let targets = self.ir.targets(inst);
        match self.ir[inst].op {
            ir::Op::Jump if self.tail_call_through(inst, targets[0]) => {}
            ir::Op::Jump => self.jump(targets[0]),
            ir::Op::Branch => self.branch(inst, &mut detours),
            ir::Op::Switch => self.switch(inst, &mut detours),
            ir::Op::IndirectBranch if targets.is_empty() => self.code.op(Op::Ud2).emit(),
            ir::Op::IndirectBranch if self.facts.computed_jumps == 1 => self.computed_jump(inst, &mut detours),
            ir::Op::IndirectBranch => self.switch_on_label(inst, &mut detours),
            _ => self.code.op(Op::Ud2).emit(),
        }
        for (label, target) in detours {
            self.code.start(label, &[]);
            self.jump(target);
        }
    }

    fn jump(&mut self, target: Block) {
        let exit = self.direct_exit(target, &[]);
        self.code.jump(exit);
    }

    /// The way from the current block to `target`. Arguments that take work are made in a detour.
    pub(super) fn exit(&mut self, target: Block, detours: &mut Detours) -> Exit {
        let incoming = &self.facts.incoming[self.facts.edge(self.current_block(), target)];
        let takes_work = |entry: &Incoming| {
            let root = self.facts[entry.value].root;
            self.ir.constant(root).is_some() || self.is_recomputed(root, false)
        };
        if incoming.iter().any(takes_work) {
            // Edges that pass nothing but the same numbers share one detour.
            let numbers = incoming.iter().map(|entry| self.ir.bits(entry.value));
            let key = numbers.collect::<Option<Vec<_>>>().map(|numbers| (target, numbers));
            if let Some(&label) = key.as_ref().and_then(|key| self.tables.detours.get(key)) {
                return label.into();
            }
            let label = self.code.label(None);
            self.tables.detours.extend(key.map(|key| (key, label)));
            detours.push((label, target));
            return label.into();
        }
        self.direct_exit(target, &[])
    }

    /// It passes `more` after the values of the phis.
    pub(super) fn direct_exit(&mut self, target: Block, more: &[Value]) -> Exit {
        let facts = self.facts;
        let mut args = std::mem::take(&mut self.tables.arguments);
        args.clear();
        args.extend(facts.incoming[facts.edge(self.current_block(), target)].iter().map(|entry| self.argument(entry)));
        args.extend(more);
        let exit = Exit { label: Label(target.0), args: self.code.list(&args) };
        self.tables.arguments = args;
        exit
    }

    fn argument(&mut self, &Incoming { phi, value, .. }: &Incoming) -> Value {
        if self.facts[phi].wide {
            return self.zero_extended(value, Type::I64).value;
        }
        // An `i1` must be 0 or 1 even when it is undefined, since it may be frozen.
        if matches!(self.ir.constant(value), Some(Constant::Undef | Constant::Poison))
            && self.ir.ty(value) != ir::Type::I1
        {
            let ty = self.type_of(value);
            let junk = self.code.temporary(ty);
            // To the allocator it is an ordinary value, so that all uses of the phi see the same junk.
            self.code.op(Op::Undef).operand(Role::Def, junk, Constraint::Any).emit();
            return junk.value;
        }
        self.fresh_register(value).value
    }

    fn branch(&mut self, inst: Inst, detours: &mut Detours) {
        let (condition, &[yes, no]) = (self.ir.operands(inst)[0], self.ir.targets(inst)) else { return };
        match self.unsigned(condition) {
            Some(0) => return self.jump(no),
            Some(_) => return self.jump(yes),
            None if yes == no => return self.jump(yes),
            None => {}
        }
        let probability = self.frequencies.probabilities(self.ir, inst)[0];
        let (yes, no) = (self.exit(yes, detours), self.exit(no, detours));
        self.branch_on(condition, yes, no, probability, MOST_NESTING);
    }

    /// Goes to `yes`, with this probability, if `condition` holds.
    fn branch_on(&mut self, condition: ir::Value, yes: Exit, no: Exit, probability: f32, nesting: u32) {
        let (condition, is_negated) = self.strip_negations(condition);
        let (yes, no, probability) = if is_negated { (no, yes, 1.0 - probability) } else { (yes, no, probability) };
        let sole = self.sole_pattern(condition).map(|(.., inst)| inst).filter(|_| nesting > 0);
        if let Some((op, first, second)) = sole.and_then(|inst| self.logical(inst)) {
            let middle = self.code.label(None);
            // Each half decides half of the runs that it could decide.
            let (early, rest) = if op == BinaryOp::Or { (probability, no) } else { (1.0 - probability, yes) };
            let late = (early / 2.0) / (1.0 - early / 2.0);
            if op == BinaryOp::Or {
                self.branch_on(first, yes, middle.into(), early / 2.0, nesting - 1);
                self.code.start(middle, &[]);
                return self.branch_on(second, yes, rest, late, nesting - 1);
            }
            self.branch_on(first, middle.into(), no, 1.0 - early / 2.0, nesting - 1);
            self.code.start(middle, &[]);
            return self.branch_on(second, rest, no, 1.0 - late, nesting - 1);
        }
        if let Some((ir::Op::FCmp(predicate @ (FloatPredicate::Oeq | FloatPredicate::Une)), &[left, right], inst)) =
            self.pattern(condition)
            && self.is_repeated(inst)
        {
            let is_equal = predicate == FloatPredicate::Oeq;
            let (equal, unequal, probability) =
                if is_equal { (yes, no, probability) } else { (no, yes, 1.0 - probability) };
            let middle = self.code.label(None);
            self.order_floats(left, right);
            self.code.branch(Cond::E, middle, unequal, probability);
            self.code.start(middle, &[]);
            return self.code.branch(Cond::Np, equal, unequal, 0.99);
        }
        let cond = self.condition(condition);
        self.code.branch(cond, yes, no, probability);
    }

    /// The only `indirectbr` of a function. Its labels stand for its edges, which can therefore take edits.
    fn computed_jump(&mut self, inst: Inst, detours: &mut Detours) {
        let mut labels = self.labels_among(self.ir.targets(inst));
        labels.sort_by_key(|&(_, block)| block);
        let (mut edges, first) = (Vec::new(), self.code.next_edge());
        let probability = 1.0 / labels.len() as f32;
        for same in labels.chunk_by(|a, b| a.1 == b.1) {
            let edge = Edge::new(first + edges.len());
            let names = same.iter().map(|&(symbol, _)| (edge, self.module.global(symbol).name.clone()));
            self.code.function.labels.extend(names);
            edges.push((self.exit(same[0].1, detours), probability));
        }
        if edges.is_empty() {
            return self.code.op(Op::Ud2).emit();
        }
        let target = self.register_or_memory(self.ir.operands(inst)[0]);
        self.code.op(Op::Jmp).source(target, Size::Qword).edges(edges).emit();
    }

    /// The function's labels that stand for one of `targets`.
    pub(super) fn labels_among(&self, targets: &[Block]) -> Vec<(ir::Symbol, Block)> {
        let mut targets = targets.to_vec();
        targets.sort_unstable();
        self.ir.labels.iter().copied().filter(|(_, block)| targets.binary_search(block).is_ok()).collect()
    }
}
