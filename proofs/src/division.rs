//! Proofs about division by constants, over the integers. As bit-vectors they would take too long.
//!
//! The *lemmas* hold for all divisors and widths, with any positive numbers in place of the powers of two. Together they
//! say that a recipe of [`regcert_rules::division`] is right if it meets the condition which that module tests before it
//! returns one. The *samples* do not rest on that argument: each proves one recipe, step by step and with no step
//! overflowing, for every dividend.

use regcert_rules::division::{self, Signed, Unsigned};
use z3::Solver;
use z3::ast::{Bool, Int, Real};

use crate::prover::solver::{Answer, ask};
use crate::{Options, Proof, Query, Verdict};

/// Divisors that between them need every kind of recipe, with small and large shifts.
const SAMPLES: [u64; 14] = [3, 5, 6, 7, 10, 14, 60, 100, 641, 1000, 86_400, 1_000_000_007, 0x7fff_ffff, 0xffff_fffb];

/// A claim about division.
pub struct Lemma {
    /// Its name.
    pub name: &'static str,
    logic: &'static str,
    /// Its parts, each with what would refute it.
    refutations: fn() -> Vec<(String, Bool)>,
}

/// All that is proved about division by constants.
pub const LEMMAS: &[Lemma] = &[
    Lemma { name: "division-condition", logic: "QF_NRA", refutations: condition },
    Lemma { name: "division-steps", logic: "QF_NRA", refutations: steps },
    Lemma { name: "division-unsigned-samples", logic: "QF_LIA", refutations: unsigned_samples },
    Lemma { name: "division-signed-samples", logic: "QF_LIA", refutations: signed_samples },
];

impl Lemma {
    /// Proves it.
    pub fn prove(&self, options: &Options) -> Proof {
        let mut proof = Proof { verdict: Verdict::Proved, queries: Vec::new() };
        for (part, refutation) in (self.refutations)() {
            match ask(&solver(self.logic), &refutation, options.timeout) {
                Answer::Impossible => {}
                Answer::Possible(_) => proof.verdict = Verdict::Unknown(format!("its part `{part}` is false")),
                Answer::Unknown(reason) => proof.verdict = Verdict::Unknown(format!("{reason} (part `{part}`)")),
            }
            proof.queries.extend(options.keep_queries.then(|| Query::new(part, &refutation, self.logic, "unsat")));
        }
        proof
    }
}

fn solver(logic: &str) -> Solver {
    Solver::new_for_logic(logic).unwrap_or_default()
}

/// Variables for the lemmas. What holds of all reals holds of all integers, and for reals Z3 has a decision procedure.
fn reals<const N: usize>(names: [&str; N]) -> [Real; N] {
    names.map(Real::new_const)
}

fn real(value: i64) -> Real {
    // `from_rational` needs a function that Debian 12's Z3 lacks, and an install from git links that one.
    Real::from_rational_str(&value.to_string(), "1").expect("a whole number is a rational")
}

/// What is known when the integer `quotient` is `dividend / divisor`, rounded down.
fn given_floor(quotient: &Real, dividend: &Real, divisor: &Real) -> Bool {
    divisor.ge(real(1)) & (quotient * divisor).le(dividend) & (dividend + real(1)).le((quotient + real(1)) * divisor)
}

/// What must be shown for the same.
fn is_floor(quotient: &Real, dividend: &Real, divisor: &Real) -> Bool {
    (quotient * divisor).le(dividend) & dividend.lt((quotient + real(1)) * divisor)
}

/// With `m·d = P + e`, `0 ≤ n ≤ N`, `N·e < P` and `q = ⌊n/d⌋`: `⌊n·m/P⌋ = q`; and if `n, e > 0`, `⌊-n·m/P⌋ + 1 = -q`.
fn condition() -> Vec<(String, Bool)> {
    let [n, largest, d, m, power, q] = reals(["n", "N", "d", "m", "P", "q"]);
    let excess = &m * &d - &power;
    let signs = n.ge(real(0)) & excess.ge(real(0));
    let premise = &signs & (&n * &excess).lt(&power) & given_floor(&q, &n, &d);
    let negative = is_floor(&(-&q - real(1)), &-(&n * &m), &power);
    vec![
        ("largest".into(), signs & n.le(&largest) & (&largest * &excess).lt(&power) & (&n * &excess).ge(&power)),
        ("positive".into(), &premise & !is_floor(&q, &(&n * &m), &power)),
        ("negative".into(), premise & n.gt(real(0)) & excess.gt(real(0)) & !negative),
    ]
}

/// That the steps of a recipe compute `⌊n·m/P⌋`.
fn steps() -> Vec<(String, Bool)> {
    let [n, a, b, t, q, m] = reals(["n", "a", "b", "t", "q", "m"]);
    // Dividing in two steps is dividing once: the pre-shift, and the shift of the product's high half.
    let twice = given_floor(&t, &n, &a) & given_floor(&q, &t, &b) & !is_floor(&q, &n, &(&a * &b));
    // A multiplier that is larger by a = 2^bits adds n to the high half.
    let high = given_floor(&t, &(&n * &m), &a);
    let larger = &high & !is_floor(&(&t + &n), &(&n * (&m + &a)), &a);
    // Unsigned, that sum is halved without overflow: t ≤ n, and ⌊(n - t)/2⌋ + t = ⌊(n + t)/2⌋.
    let bounded = high & n.ge(real(0)) & m.lt(&a) & t.gt(&n);
    let halved = given_floor(&q, &(&n - &t), &real(2)) & !is_floor(&(&q + &t), &(&n + &t), &real(2));
    [("twice", twice), ("larger", larger), ("bounded", bounded), ("halved", halved)]
        .map(|(part, refutation)| (part.to_owned(), refutation))
        .into()
}

fn power(exponent: u32) -> Int {
    Int::from_u128(1 << exponent)
}

fn between(value: &Int, least: &Int, beyond: &Int) -> Bool {
    value.ge(least) & value.lt(beyond)
}

/// Whether some dividend makes `recipe` overflow, or miss the quotient.
fn unsigned_fails(divisor: u64, bits: u32, recipe: Unsigned) -> Bool {
    let (n, d) = (Int::new_const("n"), Int::from_u64(divisor));
    let fits = |value: &Int| between(value, &Int::from_u64(0), &power(bits));
    let high = (n.div(power(recipe.pre_shift)) * Int::from_u64(recipe.multiplier)).div(power(bits));
    let mut results = vec![Int::from_u64(recipe.multiplier), high.clone()];
    let mut sum = high.clone();
    if recipe.add {
        sum += (&n - &high).div(power(1));
        results.extend([&n - &high, sum.clone()]);
    }
    let remainder = &n - sum.div(power(recipe.shift)) * &d;
    let right = between(&remainder, &Int::from_u64(0), &d) & Bool::and(&results.iter().map(fits).collect::<Vec<_>>());
    fits(&n) & !right
}

/// The same for a signed recipe.
fn signed_fails(divisor: i64, bits: u32, recipe: Signed) -> Bool {
    let (n, zero, magnitude) = (Int::new_const("n"), Int::from_u64(0), Int::from_u64(divisor.unsigned_abs()));
    let fits = |value: &Int| between(value, &-power(bits - 1), &power(bits - 1));
    let multiplier = Int::from_i64(recipe.multiplier);
    let high = (&n * &multiplier).div(power(bits));
    let sum = if recipe.add { high + &n } else { high };
    let rounded = sum.div(power(recipe.shift)) + sum.lt(&zero).ite(&Int::from_u64(1), &zero);
    let quotient = if recipe.negate { -rounded } else { rounded };
    let remainder = &n - &quotient * Int::from_i64(divisor);
    let truncated = between(&n.lt(&zero).ite(&-&remainder, &remainder), &zero, &magnitude);
    fits(&n) & !(truncated & fits(&multiplier) & fits(&sum) & fits(&quotient) & sum.lt(&zero).eq(n.lt(&zero)))
}

fn samples() -> impl Iterator<Item = (u64, u32)> {
    [32, 64].into_iter().flat_map(|bits| SAMPLES.map(|divisor| (divisor, bits)))
}

fn unsigned_samples() -> Vec<(String, Bool)> {
    let refutation = |(divisor, bits)| {
        Some((format!("u{bits}-by-{divisor}"), unsigned_fails(divisor, bits, division::unsigned(divisor, bits)?)))
    };
    samples().filter_map(refutation).collect()
}

fn signed_samples() -> Vec<(String, Bool)> {
    let refutation = |(divisor, bits)| {
        Some((format!("i{bits}-by-{divisor}"), signed_fails(divisor, bits, division::signed(divisor, bits)?)))
    };
    let divisors = samples().map(|(divisor, bits)| (divisor as i64, bits));
    divisors.chain([(-3, 32), (-7, 32), (-15, 64), (-1000, 64)]).filter_map(refutation).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_possible(question: &Bool) -> bool {
        matches!(ask(&solver("QF_LIA"), question, Options::default().timeout), Answer::Possible(_))
    }

    #[test]
    fn a_multiplier_that_is_off_by_one_is_refuted() {
        let mut unsigned = division::unsigned(7, 32).unwrap();
        unsigned.multiplier -= 1;
        assert!(is_possible(&unsigned_fails(7, 32, unsigned)));
        let mut signed = division::signed(7, 64).unwrap();
        signed.multiplier -= 1;
        assert!(is_possible(&signed_fails(7, 64, signed)));
    }

    #[test]
    fn a_dropped_fix_up_is_refuted() {
        let mut unsigned = division::unsigned(7, 64).unwrap();
        unsigned.add = false;
        assert!(is_possible(&unsigned_fails(7, 64, unsigned)));
        let mut signed = division::signed(7, 32).unwrap();
        signed.add = false;
        assert!(is_possible(&signed_fails(7, 32, signed)));
    }
}
