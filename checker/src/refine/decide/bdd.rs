//! Reduced, ordered binary decision diagrams (Bryant, 1986). Equal functions are one node.

use rustc_hash::FxHashMap;

/// Bounds the recursion. With a good order of variables it stays shallow, however many there are.
const MOST_DEPTH: u32 = 1500;

/// The position of the count of a shift. Decided before the data, it leaves a plain shift in each branch.
pub(super) const CONTROL: i32 = 1 << 24;

/// A function from the variables to one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Bit(u32);

pub(super) const ZERO: Bit = Bit(0);
pub(super) const ONE: Bit = Bit(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    /// The variable. Those of the two branches are lower.
    level: i64,
    if_zero: Bit,
    if_one: Bit,
}

pub(super) struct Diagrams {
    decisions: Vec<Decision>,
    known: FxHashMap<Decision, Bit>,
    choices: FxHashMap<(Bit, Bit, Bit), Bit>,
    /// The steps that are left. Once there are none, every answer is meaningless.
    fuel: usize,
    /// If it is only trying one case: the state of the generator that gives each variable a value.
    dice: Option<u64>,
    /// If the bits of data are ordered by their position within lanes: the width of those.
    lane: Option<i32>,
}

impl Diagrams {
    pub fn new(fuel: usize, lane: Option<i32>) -> Self {
        let constant = |bit| Decision { level: i64::MIN, if_zero: bit, if_one: bit };
        let decisions = vec![constant(ZERO), constant(ONE)];
        Self { decisions, known: FxHashMap::default(), choices: FxHashMap::default(), fuel, dice: None, lane }
    }

    /// Diagrams in which each variable is a constant, chosen from `seed`.
    pub fn of_one_case(seed: u64) -> Self {
        Self { dice: Some(seed), ..Self::new(1, None) }
    }

    pub fn fuel(&self) -> usize {
        self.fuel
    }

    pub fn is_exhausted(&self) -> bool {
        self.fuel == 0
    }

    /// A new variable. Those with higher positions are decided first.
    pub fn variable(&mut self, position: i32) -> Bit {
        if let Some(state) = &mut self.dice {
            *state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
            return Bit((*state >> 63) as u32);
        }
        let position = self.lane.filter(|_| position < CONTROL / 2).map_or(position, |lane| position.rem_euclid(lane));
        let level = i64::from(position) << 32 | self.decisions.len() as i64;
        self.decide(Decision { level, if_zero: ZERO, if_one: ONE })
    }

    /// `yes` where `condition` holds, and `no` elsewhere.
    pub fn choose(&mut self, condition: Bit, yes: Bit, no: Bit) -> Bit {
        self.choose_at((condition, yes, no), 0)
    }

    pub fn not(&mut self, a: Bit) -> Bit {
        self.choose(a, ZERO, ONE)
    }

    pub fn and(&mut self, a: Bit, b: Bit) -> Bit {
        self.choose(a.min(b), a.max(b), ZERO)
    }

    pub fn or(&mut self, a: Bit, b: Bit) -> Bit {
        self.choose(a.min(b), ONE, a.max(b))
    }

    pub fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        let opposite = self.not(b);
        self.choose(a, opposite, b)
    }

    #[inline]
    fn choose_at(&mut self, operands: (Bit, Bit, Bit), depth: u32) -> Bit {
        match operands {
            (ONE, yes, _) => yes,
            (ZERO, _, no) => no,
            (condition, ONE, ZERO) => condition,
            (_, yes, no) if yes == no => yes,
            _ => self.split(operands, depth),
        }
    }

    /// Takes both ways at the highest variable of the operands.
    fn split(&mut self, operands: (Bit, Bit, Bit), depth: u32) -> Bit {
        if let Some(&known) = self.choices.get(&operands) {
            return known;
        }
        self.fuel = if depth < MOST_DEPTH { self.fuel.saturating_sub(1) } else { 0 };
        if self.is_exhausted() {
            return ZERO;
        }
        let top = |bit: Bit| self.decisions[bit.0 as usize];
        let level = top(operands.0).level.max(top(operands.1).level).max(top(operands.2).level);
        let ways = |bit| if top(bit).level == level { (top(bit).if_zero, top(bit).if_one) } else { (bit, bit) };
        let (condition, yes, no) = (ways(operands.0), ways(operands.1), ways(operands.2));
        let if_zero = self.choose_at((condition.0, yes.0, no.0), depth + 1);
        let if_one = self.choose_at((condition.1, yes.1, no.1), depth + 1);
        let result = if if_zero == if_one { if_zero } else { self.decide(Decision { level, if_zero, if_one }) };
        self.choices.insert(operands, result);
        result
    }

    fn decide(&mut self, decision: Decision) -> Bit {
        *self.known.entry(decision).or_insert_with(|| {
            self.decisions.push(decision);
            Bit(self.decisions.len() as u32 - 1)
        })
    }
}
