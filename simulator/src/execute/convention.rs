//! Where System V and Win64 put arguments and results. These tables are the simulator's own, on purpose.

use crate::behaviour::{Abi, Class};
use crate::number::float::Format;

pub(super) const RAX: usize = 0;
pub(super) const RDX: usize = 2;
pub(super) const RSP: usize = 4;

#[rustfmt::skip]
pub(super) const GENERAL_NAMES: [&str; 16] =
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"];

/// Where a value travels.
#[derive(Clone, Copy)]
pub(super) enum Place {
    General(usize),
    /// The low half, then the high half.
    Pair(usize, usize),
    Vector(usize),
    /// A variadic float on Win64: a general register, and a vector register.
    Both(usize, usize),
    /// At this offset from the first stack argument.
    Stack(u64),
    X87,
}

impl Abi {
    pub(super) fn preserves_general(self, register: usize) -> bool {
        matches!(register, 3 | 4 | 5 | 12..) || self == Self::Win64 && matches!(register, 6 | 7)
    }

    pub(super) fn preserves_vector(self, register: usize) -> bool {
        self == Self::Win64 && register >= 6
    }

    /// Whether an argument of this class is replaced by its address.
    pub(super) fn passes_address(self, class: Class) -> bool {
        self == Self::Win64 && class.width() > 64
    }

    /// `None` if the result comes back through a hidden pointer.
    pub(super) fn result_place(self, class: Class) -> Option<Place> {
        match (class, self) {
            (Class::Pointer | Class::Integer(..=64), _) => Some(Place::General(RAX)),
            (Class::Integer(_), Self::SysV) => Some(Place::Pair(RAX, RDX)),
            (Class::Float(Format::Extended), Self::SysV) => Some(Place::X87),
            (Class::Float(Format::Extended), Self::Win64) => None,
            _ => Some(Place::Vector(0)),
        }
    }
}

/// Hands out the places of one call's arguments, in order.
pub(super) struct Arguments {
    abi: Abi,
    general: usize,
    /// How many vector registers are taken.
    pub vector: usize,
    /// How many bytes of stack are taken, with Win64's home space.
    pub stack: u64,
}

impl Arguments {
    pub fn new(abi: Abi) -> Self {
        Self { abi, general: 0, vector: 0, stack: if abi == Abi::Win64 { 32 } else { 0 } }
    }

    pub fn next(&mut self, class: Class, variadic: bool) -> Place {
        match self.abi {
            Abi::SysV => self.next_sysv(class),
            Abi::Win64 => self.next_win64(class, variadic),
        }
    }

    fn next_sysv(&mut self, class: Class) -> Place {
        const GENERAL: [usize; 6] = [7, 6, 2, 1, 8, 9];
        match class {
            Class::Pointer | Class::Integer(..=64) if self.general < 6 => {
                self.general += 1;
                Place::General(GENERAL[self.general - 1])
            }
            Class::Integer(65..) if self.general < 5 => {
                self.general += 2;
                Place::Pair(GENERAL[self.general - 2], GENERAL[self.general - 1])
            }
            Class::Float(Format::Half | Format::Single | Format::Double | Format::Quad) | Class::Vector
                if self.vector < 8 =>
            {
                self.vector += 1;
                Place::Vector(self.vector - 1)
            }
            _ => self.push(if class.width() > 64 { 16 } else { 8 }),
        }
    }

    fn next_win64(&mut self, class: Class, variadic: bool) -> Place {
        let position = self.general;
        self.general += 1;
        match ([1, 2, 8, 9].get(position), class) {
            (None, _) => self.push(8),
            (Some(&general), Class::Float(Format::Half | Format::Single | Format::Double)) if variadic => {
                Place::Both(general, position)
            }
            (Some(_), Class::Float(Format::Half | Format::Single | Format::Double)) => Place::Vector(position),
            (Some(&general), _) => Place::General(general),
        }
    }

    fn push(&mut self, size: u64) -> Place {
        self.stack = self.stack.next_multiple_of(size) + size;
        Place::Stack(self.stack - size)
    }
}
