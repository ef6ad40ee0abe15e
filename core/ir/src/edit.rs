//! Edits to a whole function, each in one sweep.

use crate::{Block, Cfg, Constant, Definition, Function, Inst, Op, Span, Value};

impl Function {
    /// Replaces each use of the first value of a pair by the second, following chains. A cycle, which only code
    /// that never runs can hold, ends at one of its own values.
    pub fn replace_uses(&mut self, pairs: &[(Value, Value)]) {
        if pairs.is_empty() {
            return;
        }
        // A union-find forest, in which the new value's root is always the root.
        let mut parent: Vec<_> = (0..self.values.len()).map(Value::new).collect();
        let root = |parent: &mut [Value], mut value: Value| {
            while parent[value.index()] != value {
                parent[value.index()] = parent[parent[value.index()].index()];
                value = parent[value.index()];
            }
            value
        };
        for &(old, new) in pairs {
            parent[old.index()] = root(&mut parent, new);
        }
        for operand in &mut self.operands {
            *operand = root(&mut parent, *operand);
        }
    }

    /// Lays the instructions out anew. `places` lists those that stay, each with its block, in order within each
    /// block. The results of the rest become poison constants.
    pub fn rearrange(&mut self, places: &[(Block, Inst)]) {
        self.blocks.fill(Span::default());
        for (block, _) in places {
            self.blocks[block.index()].end += 1;
        }
        let mut next = 0;
        for block in &mut self.blocks {
            (*block, next) = (Span { start: next, end: next }, next + block.end);
        }
        for value in self.values.iter_mut().filter(|value| matches!(value.definition, Definition::Result(_))) {
            value.definition = Definition::Constant(Constant::Poison);
        }
        let mut instructions: Vec<_> = places.iter().map(|&(_, inst)| self[inst]).collect();
        for &(block, old) in places {
            let new = Inst(self.blocks[block.index()].end);
            self.blocks[block.index()].end += 1;
            instructions[new.index()] = self[old];
            for result in self.results(old) {
                self[result].definition = Definition::Result(new);
            }
        }
        self.instructions = instructions;
    }

    /// The block that holds `inst`.
    pub fn block_of(&self, inst: Inst) -> Block {
        Block::new(self.blocks.partition_point(|block| block.end <= inst.0))
    }

    /// Each instruction with its block, in order.
    pub fn places(&self) -> impl Iterator<Item = (Block, Inst)> {
        self.all_blocks().flat_map(|block| self.insts(block).map(move |inst| (block, inst)))
    }

    /// Removes the blocks that no path reaches, keeping the order of the rest. The label of a removed block, which
    /// nothing can jump to, moves to the last block.
    pub fn remove_unreachable_blocks(&mut self) {
        let order = Cfg::postorder(self);
        if order.len() == self.blocks.len() {
            return;
        }
        let mut renamed = vec![None; self.blocks.len()];
        for block in &order {
            renamed[block.index()] = Some(Block(0));
        }
        for (index, name) in renamed.iter_mut().flatten().enumerate() {
            *name = Block::new(index);
        }
        let places: Vec<_> = self.places().filter_map(|(block, inst)| Some((renamed[block.index()]?, inst))).collect();
        for &(_, inst) in &places {
            self.rename_targets(inst, &renamed);
        }
        for (_, block) in &mut self.labels {
            *block = renamed[block.index()].unwrap_or(Block::new(order.len() - 1));
        }
        self.blocks.truncate(order.len());
        self.rearrange(&places);
    }

    /// Renames an instruction's targets; a phi loses its entries for the blocks that have no new name.
    fn rename_targets(&mut self, inst: Inst, renamed: &[Option<Block>]) {
        let crate::Instruction { op, list, operands, .. } = self[inst];
        if !op.has_targets() {
            return;
        }
        let mut kept = 0;
        for position in 0..list.len() {
            let Some(block) = renamed[self.targets[list.range()][position].index()] else { continue };
            self.targets[list.range()][kept] = block;
            if op == Op::Phi {
                self.operands[operands.range()].swap(kept, position);
            }
            kept += 1;
        }
        if op == Op::Phi {
            self[inst].list.end = list.start + kept as u32;
            self[inst].operands.end = operands.start + kept as u32;
        }
    }
}
