//! Random functions of a pointer to some cells and a number, in terms that both builders know.

pub const CELLS: usize = 32;
/// A function keeps this many variables, each of which starts as its second argument.
pub const VARIABLES: usize = 8;

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Xor,
    Or,
}

/// What is done to one variable.
#[derive(Clone, Copy)]
pub enum Step {
    /// Takes the value at this offset.
    Load(i32),
    /// Goes to this offset.
    Store(i32),
    /// Is combined with another variable.
    Combine(Operator, usize),
    Scale(i64),
    /// If it is below another variable, it is stored at an offset, and becomes their sum.
    Branch(usize, i32),
}

/// Each step with its variable. The function returns that of the last.
pub struct Plan(pub Vec<(usize, Step)>);

impl Plan {
    /// One of about `size` instructions, an address counting with its access.
    pub fn new(size: usize, mut state: u64) -> Self {
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as usize % bound
        };
        let (mut steps, mut count, mut last) = (Vec::new(), 1, 0);
        while count < size {
            use Operator::*;
            // Each step reads what the one before made, so that little is dead.
            let (variable, offset) = ((last + 1 + below(VARIABLES - 1)) % VARIABLES, 8 * below(CELLS) as i32);
            let (step, instructions) = match below(16) {
                0 | 1 => ((variable, Step::Load(offset)), 1),
                2 | 3 => ((last, Step::Store(offset)), 1),
                4 => ((last, Step::Scale(3 + below(1000) as i64)), 1),
                5 if count + 6 <= size => ((variable, Step::Branch(last, offset)), 6),
                _ => ((variable, Step::Combine([Add, Add, Subtract, Multiply, Xor, Or][below(6)], last)), 1),
            };
            steps.push(step);
            (count, last) = (count + instructions, step.0);
        }
        Self(steps)
    }

    pub fn result(&self) -> usize {
        self.0.last().map_or(0, |step| step.0)
    }
}
