//! One instruction, from its opcode to just before its metadata.
//!
//! Each method adds the operands and the lists to the function, and returns the operation and the type of its result.

use regcert_model::source::{
    Access, AtomicOp, BinaryOp, CastOp, FloatPredicate, IntPredicate, Lane, Op, Ordering, Shape, Tail, Type,
};

use crate::body::Body;
use crate::error::Result;

/// The type of a comparison of two values of type `ty`.
pub(crate) fn truth_of(ty: Type) -> Type {
    ty.with_lane(Lane::Int(1))
}

impl Body<'_, '_> {
    pub fn instruction(&mut self) -> Result<(Op, Type)> {
        let before = self.text.cursor;
        let opcode = self.text.word();
        match opcode {
            "load" => self.load(),
            "store" => self.store(),
            "getelementptr" => self.address(),
            "br" => self.branch().map(|op| (op, Type::Void)),
            "icmp" | "fcmp" => self.compare(opcode == "fcmp"),
            "call" => self.call(None),
            "tail" | "musttail" | "notail" => {
                self.text.expect_word("call")?;
                self.call(Tail::from_name(opcode))
            }
            "phi" => self.phi(),
            "select" => self.select(),
            "alloca" => self.alloca(),
            "ret" => self.ret().map(|()| (Op::Return, Type::Void)),
            "switch" => self.switch().map(|()| (Op::Switch, Type::Void)),
            "indirectbr" => self.indirect_branch().map(|()| (Op::IndirectBranch, Type::Void)),
            "unreachable" => Ok((Op::Unreachable, Type::Void)),
            "resume" => self.any_operand().map(|_| (Op::Resume, Type::Void)),
            "freeze" => self.any_operand().map(|ty| (Op::Freeze, ty)),
            "fneg" => {
                self.flags = self.text.flags()?;
                self.simple_operand().map(|ty| (Op::FNeg, ty))
            }
            "extractvalue" | "insertvalue" => self.member_access(opcode == "insertvalue"),
            "extractelement" => self.simple_operands().map(|[vector, _]| (Op::ExtractElement, vector.scalar())),
            "insertelement" => self.simple_operands().map(|[vector, _, _]| (Op::InsertElement, vector)),
            "shufflevector" => {
                let [vector, _, mask] = self.simple_operands()?;
                Ok((Op::ShuffleVector, vector.lane().map_or(vector, |lane| mask.with_lane(lane))))
            }
            "atomicrmw" => self.atomic_update(),
            "cmpxchg" => self.compare_exchange(),
            "fence" => Ok((Op::Fence { single_thread: self.scope()?, ordering: self.ordering()? }, Type::Void)),
            "va_arg" => {
                self.simple_operand()?;
                self.text.expect(b',')?;
                self.text.value_type().map(|ty| (Op::VaArg, ty))
            }
            "ptrtoaddr" => self.cast(CastOp::PtrToInt),
            "invoke" => self.invoke(),
            "landingpad" => self.landing_pad(),
            "catchswitch" | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => {
                Err(self.text.unsupported(format!("exception handling by funclets (`{opcode}`)")))
            }
            "callbr" => self.assembly_branch(),
            "addrspacecast" => Err(self.text.unsupported("`addrspacecast`")),
            _ => match (BinaryOp::from_name(opcode), CastOp::from_name(opcode)) {
                (Some(op), _) => {
                    self.flags = self.text.flags()?;
                    self.pair().map(|ty| (Op::Binary(op), ty))
                }
                (_, Some(op)) => self.cast(op),
                _ => Err(before.expected("an instruction")),
            },
        }
    }

    /// Reads a scalar or a vector, after its type.
    #[inline]
    fn simple_operand(&mut self) -> Result<Type> {
        let ty = self.text.simple_type()?;
        self.operand(ty).map(|()| ty)
    }

    /// Reads several, with commas between.
    fn simple_operands<const N: usize>(&mut self) -> Result<[Type; N]> {
        let mut types = [self.simple_operand()?; N];
        for ty in &mut types[1..] {
            self.text.expect(b',')?;
            *ty = self.simple_operand()?;
        }
        Ok(types)
    }

    /// Reads an operand that may be an aggregate, after its type.
    #[inline]
    fn any_operand(&mut self) -> Result<Type> {
        let ty = self.text.value_type()?;
        self.operand(ty).map(|()| ty)
    }

    /// Reads two operands after one type.
    fn pair(&mut self) -> Result<Type> {
        let ty = self.simple_operand()?;
        self.text.expect(b',')?;
        self.operand(ty).map(|()| ty)
    }

    /// Passes a comma, unless metadata follows it.
    #[inline]
    fn comma_before_operand(&mut self) -> bool {
        self.text.comma_if(|next| next != b'!')
    }

    fn compare(&mut self, float: bool) -> Result<(Op, Type)> {
        self.flags = self.text.flags()?;
        let op = match float {
            true => Op::FCmp(self.text.keyword("a predicate", FloatPredicate::from_name)?),
            false => Op::ICmp(self.text.keyword("a predicate", IntPredicate::from_name)?),
        };
        Ok((op, truth_of(self.pair()?)))
    }

    fn cast(&mut self, op: CastOp) -> Result<(Op, Type)> {
        self.flags = self.text.flags()?;
        self.simple_operand()?;
        self.text.expect_word("to")?;
        Ok((Op::Cast(op), self.text.simple_type()?))
    }

    fn select(&mut self) -> Result<(Op, Type)> {
        self.text.flags()?;
        self.simple_operand()?;
        self.text.expect(b',')?;
        let ty = self.any_operand()?;
        self.text.expect(b',')?;
        if self.any_operand()? != ty {
            return Err(self.text.invalid("the two values of a `select` must have one type"));
        }
        Ok((Op::Select, ty))
    }

    fn phi(&mut self) -> Result<(Op, Type)> {
        self.text.flags()?;
        let ty = self.text.value_type()?;
        let mut more = self.text.peek() == b'[';
        while more {
            self.text.expect(b'[')?;
            self.operand(ty)?;
            self.text.expect(b',')?;
            self.target()?;
            self.text.expect(b']')?;
            more = self.text.comma_if(|next| next == b'[');
        }
        Ok((Op::Phi, ty))
    }

    fn member_access(&mut self, insert: bool) -> Result<(Op, Type)> {
        let whole = self.any_operand()?;
        self.text.expect(b',')?;
        let mut inserted = None;
        if insert {
            inserted = Some(self.any_operand()?);
            self.text.expect(b',')?;
        }
        let (mut member, mut more) = (whole, true);
        while more {
            let position = self.text.number()?;
            member = self.text.member(member, position)?;
            self.function.indices.push(self.text.within("an index", position, u32::MAX.into())? as u32);
            more = self.comma_before_operand();
        }
        match inserted {
            None => Ok((Op::ExtractValue, member)),
            Some(ty) if ty == member => Ok((Op::InsertValue, whole)),
            Some(_) => Err(self.text.invalid("the inserted value does not have the member's type")),
        }
    }

    fn alloca(&mut self) -> Result<(Op, Type)> {
        while let word @ ("inalloca" | "swifterror") = self.text.peek_word() {
            self.text.word();
            self.text.refuse(format!("`alloca {word}`"));
        }
        let (ty, mut align, mut is_counted) = (self.text.sized_type()?, None, false);
        while self.comma_before_operand() {
            if self.text.eat_word("align") {
                align = Some(self.text.alignment()?);
            } else if !self.text.address_space()? {
                if std::mem::replace(&mut is_counted, true) {
                    return Err(self.text.expected("`align`"));
                }
                self.simple_operand()?;
            }
        }
        Ok((Op::Alloca(align, ty), Type::Ptr))
    }

    fn address(&mut self) -> Result<(Op, Type)> {
        self.flags = self.text.flags()?;
        let stepped = self.text.ty()?;
        self.text.expect(b',')?;
        let mut result = self.simple_operand()?;
        while self.comma_before_operand() {
            self.text.require_size(stepped)?;
            if let Type::Vector(_, lanes) = self.simple_operand()? {
                result = Type::Vector(Lane::Ptr, lanes);
            }
        }
        Ok((Op::GetElementPtr(stepped), result))
    }

    /// Reads an optional `syncscope`, and says whether it is that of one thread. On x86-64 any other is the system's.
    fn scope(&mut self) -> Result<bool> {
        if !self.text.eat_word("syncscope") {
            return Ok(false);
        }
        self.text.expect(b'(')?;
        let single_thread = self.text.raw_string()? == "singlethread";
        self.text.expect(b')').map(|()| single_thread)
    }

    fn ordering(&mut self) -> Result<Ordering> {
        self.text.keyword("an atomic ordering", Ordering::from_name)
    }

    /// Reads what follows the operands of an access: its ordering if it is atomic, and its alignment if it has one.
    #[inline]
    fn access(&mut self, atomic: bool, volatile: bool) -> Result<Access> {
        let mut access = Access::default();
        access.volatile = volatile;
        if atomic {
            (access.single_thread, access.ordering) = (self.scope()?, Some(self.ordering()?));
        }
        self.align(access)
    }

    #[inline]
    fn align(&mut self, mut access: Access) -> Result<Access> {
        if self.comma_before_operand() {
            self.text.expect_word("align")?;
            access.align = Some(self.text.promised_alignment()?);
        }
        Ok(access)
    }

    fn load(&mut self) -> Result<(Op, Type)> {
        let (atomic, volatile) = (self.text.eat_word("atomic"), self.text.eat_word("volatile"));
        let ty = self.text.value_type()?;
        self.text.expect(b',')?;
        self.simple_operand()?;
        Ok((Op::Load(self.access(atomic, volatile)?), ty))
    }

    fn store(&mut self) -> Result<(Op, Type)> {
        let (atomic, volatile) = (self.text.eat_word("atomic"), self.text.eat_word("volatile"));
        self.any_operand()?;
        self.text.expect(b',')?;
        self.simple_operand()?;
        Ok((Op::Store(self.access(atomic, volatile)?), Type::Void))
    }

    fn atomic_update(&mut self) -> Result<(Op, Type)> {
        let volatile = self.text.eat_word("volatile");
        let name = self.text.word();
        let op = AtomicOp::from_name(name).ok_or_else(|| self.text.unsupported(format!("`atomicrmw {name}`")))?;
        let [_, ty] = self.simple_operands()?;
        Ok((Op::AtomicRmw(op, self.access(true, volatile)?), ty))
    }

    fn compare_exchange(&mut self) -> Result<(Op, Type)> {
        let (weak, volatile) = (self.text.eat_word("weak"), self.text.eat_word("volatile"));
        let [_, ty, _] = self.simple_operands()?;
        let access = self.access(true, volatile)?;
        let op = Op::CmpXchg { failure: self.ordering()?, access: self.align(access)?, weak };
        Ok((op, self.text.intern(Shape::Structure { fields: [ty, Type::I1].into(), packed: false })?))
    }

    /// Reads `label %name`.
    pub fn label(&mut self) -> Result<()> {
        self.text.expect_word("label")?;
        self.target()
    }

    fn invoke(&mut self) -> Result<(Op, Type)> {
        let (op, ty) = self.call(None)?;
        self.text.expect_word("to")?;
        self.label()?;
        self.text.expect_word("unwind")?;
        self.label()?;
        let Op::Call(site) = op else { return Err(self.text.unsupported("an `invoke` of what is no function")) };
        Ok((Op::Invoke(site), ty))
    }

    fn assembly_branch(&mut self) -> Result<(Op, Type)> {
        let (op, ty) = self.call(None)?;
        self.text.expect_word("to")?;
        self.label()?;
        self.labels()?;
        let Op::Assembly(site) = op else {
            return Err(self.text.unsupported("a `callbr` of what is no inline assembly"));
        };
        Ok((Op::AssemblyBranch(site), ty))
    }

    fn landing_pad(&mut self) -> Result<(Op, Type)> {
        let (ty, cleanup) = (self.text.value_type()?, self.text.eat_word("cleanup"));
        while let word @ ("catch" | "filter") = self.text.peek_word() {
            self.text.word();
            let clause = self.text.typed_constant()?;
            let is_list = matches!(self.text.shape(clause.ty), Some(Shape::Array { element: Type::Ptr, .. }));
            if !(if word == "catch" { clause.ty == Type::Ptr } else { is_list }) {
                return Err(self.text.invalid("a `catch` takes a pointer, and a `filter` an array of them"));
            }
            self.push_constant(clause)?;
        }
        Ok((Op::LandingPad { cleanup }, ty))
    }

    fn ret(&mut self) -> Result<()> {
        let ty = self.text.ty()?;
        if ty != self.function.signature.result.ty {
            return Err(self.text.invalid("this `ret` does not give the type of its function's result"));
        }
        if ty == Type::Void { Ok(()) } else { self.operand(ty) }
    }

    fn branch(&mut self) -> Result<Op> {
        if self.text.peek() == b'l' {
            return self.label().map(|()| Op::Jump);
        }
        self.arm()?;
        self.text.expect(b',')?;
        self.label().map(|()| Op::Branch)
    }

    /// Reads `type value, label %name`.
    fn arm(&mut self) -> Result<()> {
        self.simple_operand()?;
        self.text.expect(b',')?;
        self.label()
    }

    fn switch(&mut self) -> Result<()> {
        self.arm()?;
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            self.arm()?;
        }
        Ok(())
    }

    fn indirect_branch(&mut self) -> Result<()> {
        self.simple_operand()?;
        self.text.expect(b',')?;
        self.labels()
    }

    /// Reads a list of labels in brackets.
    fn labels(&mut self) -> Result<()> {
        self.text.expect(b'[')?;
        let mut more = !self.text.eat(b']');
        while more {
            self.label()?;
            more = self.text.more(b']')?;
        }
        Ok(())
    }
}
