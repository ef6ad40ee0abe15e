//! The six status flags, and the conditions on them.

use regcert_rules::Flag;
use z3::ast::{BV, Bool};

/// A flag, whose `value` means nothing unless it is `defined`.
#[derive(Clone)]
pub struct Bit {
    pub value: Bool,
    pub defined: Bool,
}

#[derive(Clone)]
pub struct Flags(pub [Bit; 6]);

/// Whether bit `index` of `value` is set.
pub fn bit(value: &BV, index: u32) -> Bool {
    value.extract(index, index).eq(1u64)
}

pub fn sign(value: &BV) -> Bool {
    bit(value, value.get_size() - 1)
}

impl Flags {
    pub fn new(value: impl Fn(Flag) -> Bool) -> Self {
        Self(Flag::ALL.map(|flag| Bit { value: value(flag), defined: Bool::from_bool(true) }))
    }

    /// What an instruction sees when it reads `flag`.
    pub fn read(&self, flag: Flag) -> Bool {
        let Bit { value, defined } = &self.0[flag as usize];
        if defined.as_bool() == Some(true) {
            value.clone()
        } else {
            defined.ite(value, &Bool::fresh_const("undefined"))
        }
    }

    pub fn set(&mut self, flag: Flag, value: Bool) {
        self.set_if(flag, value, Bool::from_bool(true));
    }

    /// Sets `flag` to `value` if `defined`, and leaves it undefined otherwise.
    pub fn set_if(&mut self, flag: Flag, value: Bool, defined: Bool) {
        self.0[flag as usize] = Bit { value, defined };
    }

    pub fn undefine(&mut self, flags: &[Flag]) {
        for &flag in flags {
            self.set_if(flag, Bool::from_bool(false), Bool::from_bool(false));
        }
    }

    /// Sets the zero, sign and parity flags by `result`.
    pub fn describe(&mut self, result: &BV) {
        self.set(Flag::Zero, result.eq(0u64));
        self.set(Flag::Sign, sign(result));
        let odd = (1..8).fold(bit(result, 0), |odd, index| odd.xor(bit(result, index)));
        self.set(Flag::Parity, odd.not());
    }

    /// Takes back the flags of `old` if `condition` holds.
    pub fn restore_if(&mut self, condition: &Bool, old: &Self) {
        for (new, old) in self.0.iter_mut().zip(&old.0) {
            let (value, defined) = (condition.ite(&old.value, &new.value), condition.ite(&old.defined, &new.defined));
            *new = Bit { value, defined };
        }
    }

    /// Whether the condition holds whose hardware number is the 4 bits of `code`.
    pub fn satisfy(&self, code: &BV) -> Bool {
        let [carry, parity, _, zero, sign, overflow] = Flag::ALL.map(|flag| self.read(flag));
        let less = sign.xor(&overflow);
        let less_or_equal = &less | &zero;
        let earlier = [overflow, carry.clone(), zero.clone(), carry | zero, sign, parity, less];
        let pair = code.extract(3, 1);
        let plain =
            earlier.iter().zip(0u64..).fold(less_or_equal, |rest, (test, index)| pair.eq(index).ite(test, &rest));
        plain.xor(bit(code, 0))
    }
}
