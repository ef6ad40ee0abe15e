//! Physical and virtual registers. Cranelift relies on the numbering of both.

use std::fmt;
use std::ops::{BitAnd, BitOr};

/// A family of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RegClass {
    /// Integers.
    Int = 0,
    /// Floats, and on most machines vectors.
    Float = 1,
    /// Vectors.
    Vector = 2,
}

impl RegClass {
    #[inline]
    const fn numbered(number: u32) -> Self {
        match number {
            0 => Self::Int,
            1 => Self::Float,
            _ => Self::Vector,
        }
    }
}

/// A physical register: 64 times its class, plus its hardware number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PReg(u8);

impl PReg {
    /// The highest hardware number.
    pub const MAX: usize = 63;
    /// One more than the highest index.
    pub const NUM_INDEX: usize = 256;

    /// Register `number` of `class`.
    #[inline]
    pub const fn new(number: usize, class: RegClass) -> Self {
        Self::from_index(64 * class as usize + number)
    }

    /// The register with this [index](Self::index).
    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    /// A register that no machine has.
    #[inline]
    pub const fn invalid() -> Self {
        Self::new(Self::MAX, RegClass::Int)
    }

    /// Its hardware number.
    #[inline]
    pub const fn hw_enc(self) -> usize {
        self.index() % 64
    }

    /// Its class.
    #[inline]
    pub const fn class(self) -> RegClass {
        RegClass::numbered(self.0 as u32 / 64)
    }

    /// A number that is unique across classes.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for PReg {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "p{}{}", self.hw_enc(), ['i', 'f', 'v'][self.class() as usize])
    }
}

/// A set of physical registers, as one bit mask per class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PRegSet([u64; 3]);

impl PRegSet {
    /// The set with no register.
    #[inline]
    pub const fn empty() -> Self {
        Self([0; 3])
    }

    /// Whether `reg` is a member.
    #[inline]
    pub const fn contains(&self, reg: PReg) -> bool {
        self.0[reg.class() as usize] >> reg.hw_enc() & 1 != 0
    }

    /// Adds `reg`.
    #[inline]
    pub const fn add(&mut self, reg: PReg) {
        self.0[reg.class() as usize] |= 1 << reg.hw_enc();
    }

    /// Takes `reg` out.
    #[inline]
    pub const fn remove(&mut self, reg: PReg) {
        self.0[reg.class() as usize] &= !(1 << reg.hw_enc());
    }

    /// This set and `reg`.
    #[inline]
    pub const fn with(mut self, reg: PReg) -> Self {
        self.add(reg);
        self
    }

    /// Adds the members of `other`.
    #[inline]
    pub fn union_from(&mut self, other: Self) {
        *self = *self | other;
    }

    /// Keeps only the members of `other`.
    #[inline]
    pub fn intersect_from(&mut self, other: Self) {
        *self = *self & other;
    }

    /// All other registers.
    #[inline]
    pub fn invert(&self) -> Self {
        Self(self.0.map(|mask| !mask))
    }

    /// Whether it has no register of `class`.
    #[inline]
    pub fn is_empty(&self, class: RegClass) -> bool {
        self.0[class as usize] == 0
    }
}

impl BitOr for PRegSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self([0, 1, 2].map(|class| self.0[class] | other.0[class]))
    }
}

impl BitAnd for PRegSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self([0, 1, 2].map(|class| self.0[class] & other.0[class]))
    }
}

/// The members of a set, by index.
pub struct PRegSetIter(PRegSet);

impl Iterator for PRegSetIter {
    type Item = PReg;

    #[inline]
    fn next(&mut self) -> Option<PReg> {
        let class = self.0.0.iter().position(|&mask| mask != 0)?;
        let reg = PReg::from_index(64 * class + self.0.0[class].trailing_zeros() as usize);
        self.0.remove(reg);
        Some(reg)
    }
}

impl IntoIterator for PRegSet {
    type Item = PReg;
    type IntoIter = PRegSetIter;

    #[inline]
    fn into_iter(self) -> PRegSetIter {
        PRegSetIter(self)
    }
}

impl IntoIterator for &PRegSet {
    type Item = PReg;
    type IntoIter = PRegSetIter;

    #[inline]
    fn into_iter(self) -> PRegSetIter {
        PRegSetIter(*self)
    }
}

impl FromIterator<PReg> for PRegSet {
    fn from_iter<I: IntoIterator<Item = PReg>>(regs: I) -> Self {
        regs.into_iter().fold(Self::empty(), Self::with)
    }
}

impl From<&MachineEnv> for PRegSet {
    fn from(env: &MachineEnv) -> Self {
        env.preferred_regs_by_class.into_iter().chain(env.non_preferred_regs_by_class).fold(Self::empty(), Self::bitor)
    }
}

/// The allocatable registers.
#[derive(Clone, Debug)]
pub struct MachineEnv {
    /// By class: those that cost nothing to use.
    pub preferred_regs_by_class: [PRegSet; 3],
    /// By class: those that the prologue must save.
    pub non_preferred_regs_by_class: [PRegSet; 3],
    /// Ignored: no scratch register is needed.
    pub scratch_by_class: [Option<PReg>; 3],
    /// Must be empty.
    pub fixed_stack_slots: Vec<PReg>,
}

/// A virtual register: 4 times its number, plus its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct VReg(u32);

impl VReg {
    /// The bits in a number.
    pub const MAX_BITS: usize = 30;
    /// The number that stands for no register.
    pub const MAX: usize = (1 << Self::MAX_BITS) - 1;

    /// Register `number`, of `class`.
    #[inline]
    pub const fn new(number: usize, class: RegClass) -> Self {
        Self(4 * number as u32 + class as u32)
    }

    /// No register.
    #[inline]
    pub const fn invalid() -> Self {
        Self::new(Self::MAX, RegClass::Int)
    }

    /// Its number.
    #[inline]
    pub const fn vreg(self) -> usize {
        self.bits() / 4
    }

    /// Its class.
    #[inline]
    pub const fn class(self) -> RegClass {
        RegClass::numbered(self.0 % 4)
    }

    /// Its encoding.
    #[inline]
    pub const fn bits(self) -> usize {
        self.0 as usize
    }

    /// The register with this encoding.
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }
}

impl From<u32> for VReg {
    #[inline]
    fn from(bits: u32) -> Self {
        Self(bits)
    }
}

impl fmt::Display for VReg {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "v{}", self.vreg())
    }
}
