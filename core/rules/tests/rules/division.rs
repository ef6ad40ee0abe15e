//! Follows each recipe as its documentation says, and compares with real division.

use regcert_rules::division;

fn check_unsigned(divisor: u64, bits: u32, dividends: impl Iterator<Item = u64>) {
    let Some(recipe) = division::unsigned(divisor, bits) else {
        assert!(divisor == 0 || divisor.is_power_of_two() || divisor >> 63 == 1, "no recipe for {divisor}");
        return;
    };
    assert!(recipe.shift < bits && u128::from(recipe.multiplier) >> bits == 0);
    for n in dividends {
        let t = ((u128::from(n >> recipe.pre_shift) * u128::from(recipe.multiplier)) >> bits) as u64;
        let sum = if recipe.add { ((n - t) >> 1) + t } else { t };
        assert_eq!(sum >> recipe.shift, n / divisor, "{n} / {divisor} at {bits} bits");
    }
}

fn check_signed(divisor: i64, bits: u32, dividends: impl Iterator<Item = i64>) {
    let Some(recipe) = division::signed(divisor, bits) else {
        assert!(divisor == 0 || divisor.unsigned_abs().is_power_of_two(), "no recipe for {divisor}");
        return;
    };
    assert!(recipe.shift < bits);
    for n in dividends {
        let t = ((i128::from(n) * i128::from(recipe.multiplier)) >> bits) as i64 + if recipe.add { n } else { 0 };
        let quotient = (t >> recipe.shift) + i64::from(t < 0);
        assert_eq!(if recipe.negate { -quotient } else { quotient }, n / divisor, "{n} / {divisor} at {bits} bits");
    }
}

#[test]
fn every_division_of_up_to_eleven_bits_is_right() {
    for bits in 8..=11 {
        let (unsigned, signed) = (0..1 << bits, -1 << (bits - 1)..1 << (bits - 1));
        unsigned.clone().for_each(|divisor| check_unsigned(divisor, bits, unsigned.clone()));
        signed.clone().for_each(|divisor| check_signed(divisor, bits, signed.clone()));
    }
}

/// The error grows with the dividend and the remainder, so the last multiple of the divisor is where a recipe would fail.
#[test]
fn wide_divisions_are_right_at_their_hardest_dividends() {
    for bits in [16, 32, 64] {
        let most = u64::MAX >> (64 - bits);
        let scattered =
            (1..20_000u64).map(|step| (step.wrapping_mul(0x9e37_79b9_7f4a_7c15) & most) >> (step % u64::from(bits)));
        let near_powers = (2..bits).flat_map(|log| [(1 << log) - 1, (1 << log) + 1]);
        for divisor in (3..5000).chain(scattered).chain(near_powers).chain([most]).filter(|&divisor| divisor > 0) {
            let hardest =
                |most: u64| [0, 1, divisor - 1, most, most / divisor * divisor, (most / divisor * divisor).max(1) - 1];
            check_unsigned(divisor, bits, hardest(most).into_iter());
            if divisor <= most / 2 {
                let dividends = hardest(most / 2).into_iter().flat_map(|n| [n as i64, -(n as i64), !(n as i64)]);
                check_signed(divisor as i64, bits, dividends.clone());
                check_signed(-(divisor as i64), bits, dividends);
            }
        }
    }
}

#[test]
fn what_does_not_fit_has_no_recipe() {
    assert_eq!([division::unsigned(257, 8), division::unsigned(3, 0), division::unsigned(3, 65)], [None; 3]);
    assert_eq!([division::signed(129, 8), division::signed(i64::MIN, 64), division::signed(3, 1)], [None; 3]);
}
