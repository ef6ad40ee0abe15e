//! Division by a constant, as a multiplication and shifts.
//!
//! With `m·d = 2^p + e`, the product `n·m / 2^p` exceeds `n / d` by `n·e / (d·2^p)`. That is too little to reach the next
//! integer when `n·e < 2^p` (Granlund and Montgomery, *Division by invariant integers using multiplication*). The prover
//! shows this for all `n`, `d`, `m` and `p`; the functions here return a multiplier only after testing that very
//! condition, in exact arithmetic, for the largest dividend.

/// How to divide an unsigned `n` of `bits` bits. Every step is at that width.
///
/// ```text
/// t = the high half of (n >> pre_shift) * multiplier
/// q = if add { (((n - t) >> 1) + t) >> shift } else { t >> shift }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unsigned {
    /// The shift of the dividend. It is 0 when `add` is set.
    pub pre_shift: u32,
    /// The multiplier, below `2^bits`.
    pub multiplier: u64,
    /// Whether the true multiplier is `2^bits` larger.
    pub add: bool,
    /// The last shift, below `bits`.
    pub shift: u32,
}

/// How to divide a signed `n` of `bits` bits, rounding toward zero. Every step is signed and at that width.
///
/// ```text
/// t = the high half of n * multiplier,  plus n if add
/// q = (t >> shift) + (1 if t is negative, which is when n is),  negated if negate
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signed {
    /// The multiplier, sign-extended from `bits` bits.
    pub multiplier: i64,
    /// Whether the true multiplier is `2^bits` larger, and so `multiplier` negative.
    pub add: bool,
    /// The arithmetic shift, below `bits`.
    pub shift: u32,
    /// Whether the divisor is negative.
    pub negate: bool,
}

/// The recipe for unsigned division by `divisor` at 8 to 64 `bits`.
///
/// There is none for 0, for a power of two (shift instead), for a divisor that does not fit, and for some 64-bit
/// divisors with the top bit set (compare instead).
pub fn unsigned(divisor: u64, bits: u32) -> Option<Unsigned> {
    let largest = u128::from(u64::MAX) >> 64u32.checked_sub(bits).filter(|_| bits >= 8)?;
    if divisor == 0 || divisor.is_power_of_two() || u128::from(divisor) > largest {
        return None;
    }
    for pre_shift in [0, divisor.trailing_zeros()] {
        if let Some((multiplier, shift)) = search(divisor >> pre_shift, largest >> pre_shift, bits, bits) {
            return Some(Unsigned { pre_shift, multiplier: multiplier as u64, add: false, shift });
        }
    }
    let (multiplier, shift) = search(divisor, largest, bits, bits + 1)?;
    let multiplier = multiplier.checked_sub(1 << bits)? as u64;
    Some(Unsigned { pre_shift: 0, multiplier, add: true, shift: shift.checked_sub(1)? })
}

/// The recipe for signed division by `divisor` at 8 to 64 `bits`.
///
/// There is none for 0, for a power of two or its negation (1 and -1 among them), and for a divisor that does not fit.
pub fn signed(divisor: i64, bits: u32) -> Option<Signed> {
    let unused_bits = 64u32.checked_sub(bits).filter(|_| bits >= 8)?;
    let (magnitude, largest) = (divisor.unsigned_abs(), 1u128 << (bits - 1));
    if magnitude == 0 || magnitude.is_power_of_two() || u128::from(magnitude) > largest {
        return None;
    }
    // Negative dividends also need e > 0, which holds because the magnitude divides no power of two.
    let (multiplier, shift) = search(magnitude, largest, bits, bits)?;
    let multiplier = (multiplier as i64) << unused_bits >> unused_bits;
    Some(Signed { multiplier, add: multiplier < 0, shift, negate: divisor < 0 })
}

/// The least `shift`, with its multiplier of at most `multiplier_bits`, such that `p = bits + shift` meets the condition
/// for every dividend up to `largest`.
fn search(divisor: u64, largest: u128, bits: u32, multiplier_bits: u32) -> Option<(u128, u32)> {
    let divisor = u128::from(divisor);
    for shift in 0..=bits {
        let power = 1u128.checked_shl(bits + shift)?;
        let multiplier = power.div_ceil(divisor);
        if multiplier >> multiplier_bits != 0 {
            break;
        }
        let excess = multiplier.checked_mul(divisor)? - power;
        if excess.checked_mul(largest)? < power {
            return Some((multiplier, shift));
        }
    }
    None
}
