//! Operands. Cranelift keeps very many, so each takes eight bytes.

use crate::{PReg, RegClass, VReg};

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandConstraint {
    /// In a register or a slot.
    Any,
    /// In a register.
    Reg,
    /// In a slot.
    Stack,
    /// In this register.
    FixedReg(PReg),
    /// Where this input is.
    Reuse(usize),
    /// In a register whose hardware number is below this.
    Limit(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Packed {
    Any,
    Reg,
    Stack,
    FixedReg(PReg),
    Reuse(u8),
    Limit(u8),
}

/// Whether an operand is written or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// Written.
    Def,
    /// Read.
    Use,
}

/// When that happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandPos {
    /// As the instruction starts.
    Early,
    /// As it ends.
    Late,
}

/// One read or write of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    vreg: VReg,
    constraint: Packed,
    kind: OperandKind,
    pos: OperandPos,
}

impl Operand {
    /// An operand.
    ///
    /// # Panics
    /// If the number in the constraint is above 255.
    #[inline]
    pub fn new(vreg: VReg, constraint: OperandConstraint, kind: OperandKind, pos: OperandPos) -> Self {
        let small = |number| u8::try_from(number).expect("a constraint's number fits a byte");
        let constraint = match constraint {
            OperandConstraint::Any => Packed::Any,
            OperandConstraint::Reg => Packed::Reg,
            OperandConstraint::Stack => Packed::Stack,
            OperandConstraint::FixedReg(reg) => Packed::FixedReg(reg),
            OperandConstraint::Reuse(input) => Packed::Reuse(small(input)),
            OperandConstraint::Limit(count) => Packed::Limit(small(count)),
        };
        Self { vreg, constraint, kind, pos }
    }

    /// An operand that only names `reg`, which is not allocatable.
    #[inline]
    pub fn fixed_nonallocatable(reg: PReg) -> Self {
        Self::new(
            VReg::new(VReg::MAX, reg.class()),
            OperandConstraint::FixedReg(reg),
            OperandKind::Use,
            OperandPos::Early,
        )
    }

    /// The register, if this is such an operand.
    #[inline]
    pub fn as_fixed_nonallocatable(self) -> Option<PReg> {
        match self.constraint {
            Packed::FixedReg(reg) if self.vreg.vreg() == VReg::MAX => Some(reg),
            _ => None,
        }
    }

    /// Its virtual register.
    #[inline]
    pub fn vreg(self) -> VReg {
        self.vreg
    }

    /// Its class.
    #[inline]
    pub fn class(self) -> RegClass {
        self.vreg.class()
    }

    /// Whether it is written or read.
    #[inline]
    pub fn kind(self) -> OperandKind {
        self.kind
    }

    /// When that happens.
    #[inline]
    pub fn pos(self) -> OperandPos {
        self.pos
    }

    /// Where it may be.
    #[inline]
    pub fn constraint(self) -> OperandConstraint {
        match self.constraint {
            Packed::Any => OperandConstraint::Any,
            Packed::Reg => OperandConstraint::Reg,
            Packed::Stack => OperandConstraint::Stack,
            Packed::FixedReg(reg) => OperandConstraint::FixedReg(reg),
            Packed::Reuse(input) => OperandConstraint::Reuse(input.into()),
            Packed::Limit(count) => OperandConstraint::Limit(count.into()),
        }
    }
}
