//! Every number that steers a decision. None bears on correctness: any value gives a right allocation.
//!
//! There are two kinds, and each section says which it has.
//!
//! - *Prices, estimates and thresholds* were fitted, one at a time, to the executed instructions and the size of Lua,
//!   zlib, bzip2 and LZ4, compiled for x86-64. The other programs of `scripts/bench` are held out to judge them by.
//! - *Bounds* keep time or memory near-linear on the shapes of `scripts/bench growth`. Ordinary functions seldom meet
//!   them.
//!
//! After changing an estimate, run `scripts/bench production`, and believe its executed instructions over its cost:
//! the cost is only what the allocator itself minimizes.

// Prices, for one run of an edit, in instructions.

/// More than one, since its reader waits for it.
pub(crate) const RELOAD: f32 = 2.0;
pub(crate) const SPILL: f32 = 1.0;
pub(crate) const REMAT: f32 = 1.0;
/// Less than one, since the processor mostly renames it away.
pub(crate) const MOVE: f32 = 0.6;
/// Using a callee-saved register, for each call of the function.
pub(crate) const SAVE_AND_RESTORE: f32 = 2.0;

// Estimates of how often code runs.

/// By loop depth, for a block that states no frequency. The last stands for all deeper ones.
pub(crate) const FREQ_BY_DEPTH: [f32; 4] = [1.0, 10.0, 100.0, 1000.0];
/// When branches are weighed: the trips of a loop; and the least share that a block has of its depth's frequency.
pub(crate) const TRIPS: f32 = 10.0;
pub(crate) const LEAST_SHARE: f32 = 0.001;
/// A store on a critical edge counts this many times, for the jump that it brings with it.
pub(crate) const CRITICAL_EDGE_FACTOR: f32 = 2.0;

// Estimates behind urgency: the chance that a value keeps its register...

/// ...over one more instruction. It halves in about a hundred.
pub(crate) const KEPT_PER_INST: f32 = 0.993;
/// ...over a call, if the register is callee-saved.
pub(crate) const KEPT_PER_CALL: f32 = 0.8;
/// ...or finds a callee-saved one when a call comes, if it is not.
pub(crate) const SHELTERED_AT_CALL: f32 = 0.1;
/// Below this urgency a value is as good as lost already, and gets no bonus for being planned.
pub(crate) const HOPELESS_URGENCY: f32 = 1e-6;

// Thresholds on the eviction cost of a value: what a register is expected to save it, in the prices above.

/// Added for a planned value, when the walk may evict: the plan has seen that it has more reads to come.
pub(crate) const PLANNED_EVICTION_BONUS: f32 = 4.0;
/// Added when the walk may not, so that it ranks above all others.
pub(crate) const PLANNED_EVICTION_BAR: f32 = 1e6;
/// Dropping a second copy needs no reload, so it ranks below every real cost.
pub(crate) const SPARE_COPY_COST: f32 = -1.0;
/// Above this, a displaced value moves to a free register rather than to memory. The edges ahead may need another.
pub(crate) const WORTH_MOVING: f32 = 1.5;
/// Above this, a constant is put in a register where it is defined. It must expect several reads.
pub(crate) const WORTH_DEFINING: f32 = 2.0 * REMAT;
/// Above this, a result that was written to a fixed slot or a reserved register goes on to a register.
pub(crate) const WORTH_RESCUING: f32 = 1.0;
/// From this, an input that could be read from memory is loaded all the same, for the sake of its next read.
pub(crate) const WORTH_LOADING: f32 = 3.0;

// Thresholds in the vote where paths meet.

/// A value stays with its favourite register if that has this share of the winning register's votes.
pub(crate) const LOYALTY: f32 = 0.5;

// Thresholds in the choice of a register.

/// A bundle is kept in a register between calls if memory would cost this many times more than saving it around them.
pub(crate) const SPLITTING_GAIN: f32 = 2.0;
/// How many instructions ahead a borrowed register is checked against the plan.
pub(crate) const BORROWING_HORIZON: u32 = 64;
/// The stretches, in instructions, over which registers are compared in turn for how long the plan leaves them alone.
pub(crate) const QUIET_STRETCHES: [u32; 4] = [1, 4, 16, 64];
/// The caller-saved registers of each class that `pack` and `promote` leave to operands that live in memory. Most
/// instructions have two inputs.
pub(crate) const TEMPORARIES: usize = 2;
/// `pack` sets none aside in a class with fewer registers than this.
pub(crate) const LEAST_REGISTERS_FOR_TEMPORARIES: usize = 4 * TEMPORARIES;
/// For `ssa`: how far, in instructions, it counts to leave a loop. It only has to exceed any way within one.
pub(crate) const LOOP_EXIT_DISTANCE: u32 = 100_000;

// Bounds.

/// A block with this many live values is crowded; see `liveness`.
pub(crate) const CROWD: u32 = 128;
/// Bundles of up to this many segments may always grow. Larger ones draw on the budget.
pub(crate) const CHEAP_BUNDLE_SEGMENTS: usize = 256;
/// That budget: for each instruction, how many segments `greedy` may visit. The others have none.
pub(crate) const COALESCING_BUDGET: usize = 32;
/// How many calls a bundle may be saved around.
pub(crate) const MOST_CALLS_SPLIT_AROUND: u32 = 64;
/// How many dead ends the search for one instruction's registers may meet. Only one that does not fit comes near it.
pub(crate) const MOST_DEAD_ENDS: u32 = 20_000;
/// How many operands of a value's next reader are searched for a register that it is fixed to.
pub(crate) const HINT_OPERANDS: usize = 32;
/// How many edits of a parallel move are searched for an earlier load of the same slot.
pub(crate) const RELOAD_LOOK_BACK: usize = 8;
/// For the classic allocators: how many related values, and how many fixed operands, are asked for a hint.
pub(crate) const MOST_HINTS: usize = 8;
/// For `linear`: how many blocks before a use are searched for a colder place to reload.
pub(crate) const COLD_BLOCK_LOOK_BACK: usize = 32;
/// For `ssa`: enough passes for distances to come round nested loops. More would only refine a heuristic.
pub(crate) const DISTANCE_ROUNDS: usize = 3;
