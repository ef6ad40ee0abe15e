//! One instruction, from its opcode to just before its metadata.

use super::body::{Body, Local};
use super::literal::Form;
use super::types::Ty;
use crate::error::Result;
use crate::{BinaryOp, CastOp, Flags, FloatPredicate, Inst, IntPredicate, Op, Span, Tail, Type, Value};

impl Body<'_, '_> {
    pub fn instruction(&mut self) -> Result<Local> {
        self.operands.clear();
        self.targets.clear();
        let before = self.text.cursor;
        let opcode = self.text.word();
        match opcode {
            "load" => self.load(),
            "store" => self.store(),
            "getelementptr" => self.address(),
            "br" => self.branch(),
            "icmp" | "fcmp" => self.compare(opcode == "fcmp"),
            "call" => self.call(Tail::Unmarked),
            "tail" => self.marked_call(Tail::May),
            "musttail" => self.marked_call(Tail::Must),
            "notail" => self.marked_call(Tail::Never),
            "phi" => self.phi(),
            "select" => self.select(),
            "alloca" => self.alloca(),
            "ret" => self.ret(),
            "switch" => self.switch(),
            "indirectbr" => self.indirect_branch(),
            "unreachable" => Ok(self.terminate(Op::Unreachable)),
            "freeze" => self.freeze(),
            "fneg" => self.uniform(Op::FNeg, 1),
            "extractvalue" | "insertvalue" => self.member_access(opcode == "insertvalue"),
            "extractelement" | "insertelement" => self.lane_access(opcode == "insertelement"),
            "shufflevector" => self.shuffle(),
            "atomicrmw" => self.atomic_update(),
            "cmpxchg" => self.compare_exchange(),
            "fence" => self.fence(),
            "va_arg" => self.variadic_argument(),
            "ptrtoaddr" => self.cast(CastOp::PtrToInt),
            "resume" => self.resume(),
            "invoke" | "landingpad" | "catchswitch" | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => {
                Err(self.text.unsupported(format!("exception handling (`{opcode}`)")))
            }
            "callbr" => Err(self.text.unsupported("inline assembly that jumps (`callbr`)")),
            "addrspacecast" => Err(self.text.unsupported("`addrspacecast`")),
            _ => match (BinaryOp::from_name(opcode), CastOp::from_name(opcode)) {
                (Some(op), _) => self.uniform(Op::Binary(op), 2),
                (_, Some(op)) => self.cast(op),
                _ => Err(before.expected("an instruction")),
            },
        }
    }

    fn marked_call(&mut self, tail: Tail) -> Result<Local> {
        self.text.expect_word("call")?;
        self.call(tail)
    }

    #[inline]
    pub fn outcome(&self, inst: Inst) -> Local {
        Local::Value(self.function.result(inst))
    }

    /// Reads a type, and `count` operands of it.
    fn operands_of_one_type(&mut self, count: usize) -> Result<Type> {
        let ty = self.text.value_type()?;
        for index in 0..count {
            if index > 0 {
                self.text.expect(b',')?;
            }
            let operand = self.value(ty)?;
            self.operands.push(operand);
        }
        Ok(ty)
    }

    fn uniform(&mut self, op: Op, count: usize) -> Result<Local> {
        let flags = self.text.flags()?;
        let ty = self.operands_of_one_type(count)?;
        let inst = self.push_gathered(op, flags, &[ty]);
        Ok(self.outcome(inst))
    }

    fn compare(&mut self, float: bool) -> Result<Local> {
        let flags = self.text.flags()?;
        let op = match float {
            true => Op::FCmp(self.text.keyword("a predicate", FloatPredicate::from_name)?),
            false => Op::ICmp(self.text.keyword("a predicate", IntPredicate::from_name)?),
        };
        let ty = self.operands_of_one_type(2)?;
        let inst = self.push_gathered(op, flags, &[ty.with_scalar(Type::I1)]);
        Ok(self.outcome(inst))
    }

    fn cast(&mut self, op: CastOp) -> Result<Local> {
        let flags = self.text.flags()?;
        let operand = self.typed_value()?;
        self.text.expect_word("to")?;
        let ty = self.text.value_type()?;
        if op == CastOp::Bitcast && ty == self.function.ty(operand) {
            return Ok(Local::Value(operand));
        }
        let inst = self.push(Op::Cast(op), flags, &[operand], &[ty]);
        Ok(self.outcome(inst))
    }

    /// Emits `op` once for each leaf of `ty`, on `shared` and then that leaf of each operand in `operands`.
    fn for_each_leaf(&mut self, op: Op, ty: Ty, shared: Option<Value>, count: usize) -> Local {
        let (leaves, first) = (self.operands.len() / count, self.function.values.len());
        for leaf in 0..leaves {
            let inst = self.push(op, Flags::NONE, shared.as_slice(), &[self.function.ty(self.operands[leaf])]);
            self.function.operands.extend(self.operands[leaf..].iter().step_by(leaves));
            self.function[inst].operands.end += count as u32;
            if op == Op::Phi {
                self.function.set_targets(inst, &self.targets);
            }
        }
        self.local_of(ty, Span::new(first, first + leaves))
    }

    fn freeze(&mut self) -> Result<Local> {
        let ty = self.text.ty()?;
        self.push_operand(ty)?;
        Ok(self.for_each_leaf(Op::Freeze, ty, None, 1))
    }

    fn select(&mut self) -> Result<Local> {
        self.text.flags()?;
        let condition = self.typed_value()?;
        self.text.expect(b',')?;
        let ty = self.text.ty()?;
        self.push_operand(ty)?;
        self.text.expect(b',')?;
        self.text.ty()?;
        self.push_operand(ty)?;
        Ok(self.for_each_leaf(Op::Select, ty, Some(condition), 2))
    }

    fn phi(&mut self) -> Result<Local> {
        self.text.flags()?;
        let ty = self.text.ty()?;
        let first = self.function.instructions.len();
        if self.text.peek() != b'[' {
            // Only a block that nothing reaches can have a phi with no entries.
            return self.poison_of(ty);
        }
        while self.targets.is_empty() || self.comma_before(b'[') {
            self.text.expect(b'[')?;
            self.push_operand(ty)?;
            self.text.expect(b',')?;
            let block = self.target()?;
            self.targets.push(block);
            self.text.expect(b']')?;
        }
        self.hoisted.extend((first..self.function.instructions.len()).map(Inst::new));
        Ok(self.for_each_leaf(Op::Phi, ty, None, self.targets.len()))
    }

    pub fn poison_of(&mut self, ty: Ty) -> Result<Local> {
        let first = self.function.values.len();
        for leaf in self.text.leaf_types(ty)? {
            self.function.add_constant(leaf, crate::Constant::Poison);
        }
        Ok(self.local_of(ty, Span::new(first, self.function.values.len())))
    }

    /// Passes a comma, if `byte` follows it.
    fn comma_before(&mut self, byte: u8) -> bool {
        self.comma_if(|next| next == byte)
    }

    /// Passes a comma, unless metadata follows it.
    #[inline]
    pub fn comma_before_operand(&mut self) -> bool {
        self.comma_if(|next| next != b'!')
    }

    #[inline]
    fn comma_if(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let mut ahead = self.text.cursor;
        let found = ahead.eat(b',') && wanted(ahead.peek());
        if found {
            self.text.cursor = ahead;
        }
        found
    }

    fn member_access(&mut self, insert: bool) -> Result<Local> {
        let mut ty = self.text.ty()?;
        let mut leaves = self.aggregate(ty)?;
        let mut inserted = Vec::new();
        if insert {
            self.text.expect(b',')?;
            let ty = self.text.ty()?;
            inserted = self.aggregate(ty)?;
        }
        let mut first = 0;
        self.text.expect(b',')?;
        loop {
            let position = self.text.number()?;
            let member = self.text.member(ty, position)?;
            (ty, first) = (member.ty, first + member.first_leaf as usize);
            if !self.comma_before_operand() {
                break;
            }
        }
        let member = &mut leaves[first..first + self.text.layout(ty)?.leaves as usize];
        if !insert {
            return Ok(if let Ty::Value(_) = ty { Local::Value(member[0]) } else { self.aggregate_of(member) });
        }
        let type_of = |&leaf: &Value| self.function.ty(leaf);
        if !member.iter().map(type_of).eq(inserted.iter().map(type_of)) {
            return Err(self.text.invalid("the inserted value does not have the member's type"));
        }
        member.copy_from_slice(&inserted);
        Ok(self.aggregate_of(&leaves))
    }

    fn lane_access(&mut self, insert: bool) -> Result<Local> {
        let (vector, second) = (self.typed_value()?, self.next_value()?);
        let ty = self.function.ty(vector);
        Ok(Local::Value(if insert {
            let index = self.next_value()?;
            self.emit(Op::InsertElement, &[vector, second, index], ty)
        } else {
            self.emit(Op::ExtractElement, &[vector, second], ty.scalar())
        }))
    }

    fn shuffle(&mut self) -> Result<Local> {
        let operands = [self.typed_value()?, self.next_value()?];
        self.text.expect(b',')?;
        let mask = self.text.typed_literal()?;
        let lane = |form: &Form| match *form {
            Form::Bits(index) => i64::try_from(index).ok(),
            Form::Undef | Form::Poison => Some(-1),
            _ => None,
        };
        let numbers: Option<Vec<_>> = match &mask.form {
            Form::Vector(lanes) => lanes.iter().map(|literal| lane(&literal.form)).collect(),
            form => lane(form).map(|index| vec![index; mask.ty.lanes()]),
        };
        let numbers = numbers.ok_or_else(|| self.text.invalid("a shuffle's mask must be a vector of numbers"))?;
        let ty = mask.ty.with_scalar(self.function.ty(operands[0]));
        let inst = self.push(Op::Shuffle, Flags::NONE, &operands, &[ty]);
        self.function.set_numbers(inst, &numbers);
        Ok(self.outcome(inst))
    }

    fn variadic_argument(&mut self) -> Result<Local> {
        let list = self.typed_value()?;
        self.text.expect(b',')?;
        let Ty::Value(ty) = self.text.ty()? else { return Err(self.text.unsupported("`va_arg` of an aggregate")) };
        Ok(Local::Value(self.emit(Op::VaArg, &[list], ty)))
    }

    fn terminate(&mut self, op: Op) -> Local {
        let inst = self.push_gathered(op, Flags::NONE, &[]);
        self.function.set_targets(inst, &self.targets);
        Local::None
    }

    fn push_typed_operand(&mut self) -> Result<()> {
        self.typed_value().map(|value| self.operands.push(value))
    }

    fn push_label(&mut self) -> Result<()> {
        self.label().map(|block| self.targets.push(block))
    }

    fn ret(&mut self) -> Result<Local> {
        match self.text.ty()? {
            Ty::Void => {}
            ty => self.push_operand(ty)?,
        }
        Ok(self.terminate(Op::Return))
    }

    /// With `panic=abort`, rustc leaves these in blocks that nothing reaches. Any other is refused at the end.
    fn resume(&mut self) -> Result<Local> {
        let ty = self.text.ty()?;
        self.aggregate(ty)?;
        self.resumes.push((crate::Block::new(self.function.blocks.len() - 1), self.line));
        Ok(self.terminate(Op::Unreachable))
    }

    fn branch(&mut self) -> Result<Local> {
        if self.text.peek() == b'l' {
            self.push_label()?;
            return Ok(self.terminate(Op::Jump));
        }
        self.push_typed_operand()?;
        for _ in 0..2 {
            self.text.expect(b',')?;
            self.push_label()?;
        }
        Ok(self.terminate(Op::Branch))
    }

    fn switch(&mut self) -> Result<Local> {
        self.switch_arm()?;
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            self.switch_arm()?;
        }
        Ok(self.terminate(Op::Switch))
    }

    fn switch_arm(&mut self) -> Result<()> {
        self.push_typed_operand()?;
        self.text.expect(b',')?;
        self.push_label()
    }

    fn indirect_branch(&mut self) -> Result<Local> {
        self.push_typed_operand()?;
        self.text.expect(b',')?;
        self.text.expect(b'[')?;
        let mut more = !self.text.eat(b']');
        while more {
            self.push_label()?;
            more = self.text.more(b']')?;
        }
        Ok(self.terminate(Op::IndirectBranch))
    }
}
