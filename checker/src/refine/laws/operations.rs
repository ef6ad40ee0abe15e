//! Each operation as the checker computes it, beside what must hold of its result `r`.
//!
//! The operands are `a` and `b`, and the bit `c`. Where LLVM gives poison, a claim asks nothing.

use regcert_model::source::{BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Op, Type};

use super::operands::Kind::{self, *};
use crate::refine::ir::{Meanings, Typed};
use crate::refine::term::{Function, Shift, Term, Terms};

pub(super) struct Operation {
    pub name: &'static str,
    pub widths: &'static [u32],
    pub operands: Kind,
    pub build: fn(Case<'_>) -> Term,
    pub claim: &'static str,
}

#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub ir: &'a Meanings<'a>,
    pub t: &'a Terms,
    pub a: Term,
    pub b: Term,
    pub c: Term,
    pub width: u32,
}

/// One bit, an odd width, each register's, and those of two limbs.
const ALL: &[u32] = &[1, 8, 13, 16, 32, 64, 72, 128];
const NARROW: &[u32] = &[8, 13, 16, 32, 64];
/// Where a solver has to multiply or divide bit by bit.
const TINY: &[u32] = &[1, 5, 8];
const FLOATS: &[u32] = &[32, 64];

macro_rules! operations {
    ($($name:literal, $widths:expr, $operands:expr, $build:expr, $claim:expr;)*) => {
        &[$(Operation { name: $name, widths: $widths, operands: $operands, build: $build, claim: $claim }),*]
    };
}

pub(super) const GROUPS: &[(&str, &[Operation])] = &[
    ("terms-wiring", WIRING),
    ("terms-sums", SUMS),
    ("terms-logic", LOGIC),
    ("terms-comparisons", COMPARISONS),
    ("terms-shifts", SHIFTS),
    ("terms-products", PRODUCTS),
    ("terms-quotients", QUOTIENTS),
    ("terms-counts", COUNTS),
    ("terms-overflow", OVERFLOW),
    ("terms-floats", FLOATING),
];

const WIRING: &[Operation] = operations! {
    "slice", NARROW, OneShaped, |it| it.t.slice(it.a, 3, 4), "(= r ((_ extract 6 3) a))";
    "rejoin", NARROW, OneShaped, |it| it.t.join(it.t.split(it.a, 3)), "(= r a)";
    "seal", &[8, 64], OneShaped, |it| it.t.sealed(it.a), "(= r a)";
    "unseal", &[8, 64], OneShaped, |it| it.t.unsealed(it.t.sign_extend(it.t.sealed(it.a), 2 * it.width)), "(= r (sext a))";
    "join", ALL, Shaped, |it| it.t.join([it.a, it.b]), "(= r (concat b a))";
    "zext", ALL, OneShaped, |it| it.cast(CastOp::ZExt, it.int(), Type::Int(2 * it.width as u16)), "(= r (zext a))";
    "sext", ALL, OneShaped, |it| it.cast(CastOp::SExt, it.int(), Type::Int(2 * it.width as u16)), "(= r (sext a))";
    "bitreverse", ALL, OneShaped, |it| it.intrinsic(Intrinsic::BitReverse, &[it.a]), "(= r (reverse-bits a))";
    "bswap", &[16, 32, 64, 128], OneShaped, |it| it.intrinsic(Intrinsic::Bswap, &[it.a]), "(= r (reverse-bytes a))";
};

const SUMS: &[Operation] = operations! {
    "add", ALL, Shaped, |it| it.binary(BinaryOp::Add), "(= r (bvadd a b))";
    "sub", ALL, Shaped, |it| it.binary(BinaryOp::Sub), "(= r (bvsub a b))";
    "or-disjoint", NARROW, Plain, |it| it.flagged(BinaryOp::Or, Flags::DISJOINT), "(=> (= (bvand a b) zero) (= r (bvor a b)))";
    "cancel", NARROW, Shaped, |it| it.t.subtract(it.t.add(it.a, it.b), it.a), "(= r b)";
    "narrowed", &[8, 32], Shaped, narrowed_sum, "(= r (bvadd a b))";
    "distributed", &[64], Plain, distributed_product, "(= r (bvadd (bvmul a b (_ bv4 64)) (bvmul b (_ bv3 64))))";
    "carry", &[8, 64], Plain, |it| it.carried(false), "(= r (with-carry (bvadd (zext a) (zext b) (zext (ite (= c #b1) one zero)))))";
    "borrow", &[8, 64], Plain, |it| it.carried(true), "(= r (with-carry (bvsub (bvsub (zext a) (zext b)) (zext (ite (= c #b1) one zero)))))";
    "average", &[8, 16], Plain, |it| it.t.average(it.a, it.b), "(= r (low (bvlshr (bvadd (zext a) (zext b) (zext one)) (zext one))))";
    "abs", ALL, Plain, |it| it.intrinsic(Intrinsic::Abs, &[it.a, it.c]), "(= r (ite (bvslt a zero) (bvneg a) a))";
};

const LOGIC: &[Operation] = operations! {
    "and", ALL, Shaped, |it| it.binary(BinaryOp::And), "(= r (bvand a b))";
    "or", ALL, Shaped, |it| it.binary(BinaryOp::Or), "(= r (bvor a b))";
    "or-apart", NARROW, Plain, |it| it.t.or(it.t.scale(it.a, 8), it.t.zero_extend(it.t.slice(it.b, 0, 3), it.width)),
        "(= r (bvor (bvshl a (bvadd one one one)) (bvand b (bvnot (bvshl (bvnot zero) (bvadd one one one))))))";
    "xor", ALL, Shaped, |it| it.binary(BinaryOp::Xor), "(= r (bvxor a b))";
    "and-pieces", &[8, 128], Shaped, |it| it.t.by_pieces(it.a, it.b, |a, b| it.t.and(a, b)), "(= r (bvand a b))";
    "select", ALL, Shaped, |it| it.t.choose(it.c, it.a, it.b), "(= r (ite (= c #b1) a b))";
    "slice-multiple", &[8, 64], Plain, |it| it.t.slice(it.t.scale(it.a, 48), 1, 3), "(= r #b000)";
    "slice-even", &[8, 13], Plain, |it| it.t.slice(it.t.scale(it.a, -12), 3, 4), "(= r ((_ extract 4 1) (bvneg (bvadd a a a))))";
    "blend", &[8, 32], Shaped, |it| it.t.xor(it.b, it.t.and(it.t.xor(it.a, it.b), it.t.fill(it.c, it.width))), "(= r (ite (= c #b1) a b))";
    "blend-lane", &[64], Plain, blended_lane, "(= r ((_ extract 63 32) (ite (= c #b1) a b)))";
    "select-not", &[8], Shaped, |it| it.t.choose(it.t.not(it.c), it.a, it.b), "(= r (ite (= c #b1) b a))";
    // Whatever the decision procedure calls equal is so.
    "decided", &[1, 8], Shaped, |it| if it.t.same(it.a, it.b) { it.b } else { it.a }, "(= r a)";
    "implied", &[8], Shaped, unmet_implications, "(= r #x00)";
    "implied-plainly", &[1], Plain, unmet_connectives, "(= r #b0)";
};

const COMPARISONS: &[Operation] = operations! {
    "eq", ALL, Shaped, |it| it.compare(IntPredicate::Eq), "(= r (bit (= a b)))";
    "eq-moved", &[8, 64], Shaped, moved_test, "(= r (bit (= a b)))";
    "ult", ALL, Shaped, |it| it.compare(IntPredicate::Ult), "(= r (bit (bvult a b)))";
    "ult-sum", &[8, 64], Plain, |it| it.t.below(it.t.add(it.a, it.b), it.b), "(= r (bit (bvult (bvadd a b) b)))";
    "slt", ALL, Shaped, |it| it.compare(IntPredicate::Slt), "(= r (bit (bvslt a b)))";
    "slt-biased", &[8, 64], Plain, biased_comparison, "(= r (bit (bvult a b)))";
    "slt-biased-lane", &[64], Plain, biased_lanes, "(= r (bit (bvult ((_ extract 63 32) a) ((_ extract 31 0) b))))";
    "ne", ALL, Plain, |it| it.compare(IntPredicate::Ne), "(= r (bit (distinct a b)))";
    "ule", ALL, Plain, |it| it.compare(IntPredicate::Ule), "(= r (bit (bvule a b)))";
    "ugt", ALL, Plain, |it| it.compare(IntPredicate::Ugt), "(= r (bit (bvugt a b)))";
    "uge", ALL, Plain, |it| it.compare(IntPredicate::Uge), "(= r (bit (bvuge a b)))";
    "sle", ALL, Plain, |it| it.compare(IntPredicate::Sle), "(= r (bit (bvsle a b)))";
    "sgt", ALL, Plain, |it| it.compare(IntPredicate::Sgt), "(= r (bit (bvsgt a b)))";
    "sge", ALL, Plain, |it| it.compare(IntPredicate::Sge), "(= r (bit (bvsge a b)))";
    "umin", ALL, Plain, |it| it.on_both(Intrinsic::UMin), "(= r (ite (bvult a b) a b))";
    "umax", ALL, Plain, |it| it.on_both(Intrinsic::UMax), "(= r (ite (bvult a b) b a))";
    "smin", ALL, Plain, |it| it.on_both(Intrinsic::SMin), "(= r (ite (bvslt a b) a b))";
    "smax", ALL, Plain, |it| it.on_both(Intrinsic::SMax), "(= r (ite (bvslt a b) b a))";
    "ucmp", NARROW, Plain, |it| it.on_both(Intrinsic::UCmp), "(= r (ite (bvult a b) (bvneg one) (ite (= a b) zero one)))";
    "scmp", NARROW, Plain, |it| it.on_both(Intrinsic::SCmp), "(= r (ite (bvslt a b) (bvneg one) (ite (= a b) zero one)))";
};

const SHIFTS: &[Operation] = operations! {
    "shl", &[1, 8, 13, 32], Shaped, |it| it.binary(BinaryOp::Shl), "(=> (bvult b width) (= r (bvshl a b)))";
    "lshr", &[1, 8, 13, 32], Shaped, |it| it.binary(BinaryOp::LShr), "(=> (bvult b width) (= r (bvlshr a b)))";
    "ashr", &[1, 8, 13, 32], Shaped, |it| it.binary(BinaryOp::AShr), "(=> (bvult b width) (= r (bvashr a b)))";
    "shl", &[64, 72, 128], Plain, |it| it.binary(BinaryOp::Shl), "(=> (bvult b width) (= r (bvshl a b)))";
    "lshr", &[64, 72, 128], Plain, |it| it.binary(BinaryOp::LShr), "(=> (bvult b width) (= r (bvlshr a b)))";
    "ashr", &[64, 72, 128], Plain, |it| it.binary(BinaryOp::AShr), "(=> (bvult b width) (= r (bvashr a b)))";
    "shl-constant", NARROW, OneShaped, |it| it.t.shift_by(Shift::Left, it.a, 1), "(= r (bvadd a a))";
    "fshl", &[1, 5, 8, 32], Plain, |it| it.intrinsic(Intrinsic::Fshl, &[it.a, it.t.not(it.a), it.b]),
        "(= r (high (bvshl (concat a (bvnot a)) (zext (bvurem b width)))))";
    "fshr", &[1, 5, 8, 32], Plain, |it| it.intrinsic(Intrinsic::Fshr, &[it.a, it.t.not(it.a), it.b]),
        "(= r (low (bvlshr (concat a (bvnot a)) (zext (bvurem b width)))))";
};

const PRODUCTS: &[Operation] = operations! {
    "mul", &[1, 5], Shaped, |it| it.binary(BinaryOp::Mul), "(= r (bvmul a b))";
    "mul", NARROW, Plain, |it| it.binary(BinaryOp::Mul), "(= r (bvmul a b))";
    "scale", NARROW, OneShaped, |it| it.t.scale(it.a, -2), "(= r (bvneg (bvadd a a)))";
    "high", &[5], Shaped, |it| it.t.high_product(it.a, it.b, false), "(= r (high (bvmul (zext a) (zext b))))";
    "high-signed", &[5], Shaped, |it| it.t.high_product(it.a, it.b, true), "(= r (high (bvmul (sext a) (sext b))))";
    // These two are long multiplication in two digits, which `long-multiplication` proves over the integers.
    "mul", &[128], Plain, |it| it.binary(BinaryOp::Mul),
        "(let ((a0 ((_ extract 63 0) a)) (a1 ((_ extract 127 64) a)) (b0 ((_ extract 63 0) b)) (b1 ((_ extract 127 64) b))) \
         (let ((carry ((_ extract 127 64) (bvmul ((_ zero_extend 64) a0) ((_ zero_extend 64) b0))))) \
         (= r (concat (bvadd carry (bvmul a1 b0) (bvmul a0 b1)) (bvmul a0 b0)))))";
    "mul-extended", &[5], Plain, product_of_extensions, "(= r (bvmul (sext a) (sext b)))";
    "mul-positive", &[32], Plain, |it| it.t.high_product(it.t.zero_extend(it.a, 64), it.t.zero_extend(it.b, 64), true),
        "(= r ((_ extract 127 64) (bvmul ((_ zero_extend 96) a) ((_ zero_extend 96) b))))";
    "mul-signed", &[64], Plain, signed_product, "(= r (bvmul (sext a) (sext b)))";
    "by-halves", &[64], Plain, |it| it.t.product_by_halves(it.a, it.b),
        "(let ((mask (_ bv4294967295 64)) (half (_ bv32 64))) \
         (let ((a0 (bvand a mask)) (a1 (bvlshr a half)) (b0 (bvand b mask)) (b1 (bvlshr b half))) \
         (= r (bvadd (bvmul a0 b0) (bvshl (bvadd (bvmul a1 b0) (bvmul a0 b1)) half)))))";
};

const QUOTIENTS: &[Operation] = operations! {
    "udiv", &[1, 5, 32, 64], Plain, |it| it.binary(BinaryOp::UDiv), "(or (= b zero) (= r (bvudiv a b)))";
    "urem", &[1, 5, 32, 64], Plain, |it| it.binary(BinaryOp::URem), "(or (= b zero) (= r (bvurem a b)))";
    "sdiv", &[1, 5, 32, 64], Plain, |it| it.binary(BinaryOp::SDiv), "(or (= b zero) (= r (bvsdiv a b)))";
    "srem", &[1, 5, 32, 64], Plain, |it| it.binary(BinaryOp::SRem), "(or (= b zero) (= r (bvsrem a b)))";
    // The lemmas on division carry the multipliers to the other widths.
    "udiv-constant", &[8, 32, 64], Divisor, |it| it.t.quotient(it.a, it.b, false), "(= r (bvudiv a b))";
    "urem-constant", &[8, 32, 64], Divisor, |it| it.t.remainder(it.a, it.b, false), "(= r (bvurem a b))";
    "sdiv-constant", &[8, 32, 64], Divisor, |it| it.t.quotient(it.a, it.b, true), "(= r (bvsdiv a b))";
    "srem-constant", &[8], Divisor, |it| it.t.remainder(it.a, it.b, true), "(= r (bvsrem a b))";
    "long-division", &[5, 8], Plain, long_division, "(or (= b zero) (= r (concat (bvurem a b) (bvudiv a b))))";
    "sdiv-magnitude", &[8], Divisor, quotient_by_magnitude, "(= r (bvsdiv a b))";
    "sdiv-exact", &[8, 32], Divisor, |it| it.t.exact_quotient(it.a, it.b).unwrap_or_else(|| it.t.division(it.a, it.b, true)),
        "(=> (= (bvsrem a b) zero) (= r (bvsdiv a b)))";
};

const COUNTS: &[Operation] = operations! {
    "ctlz", ALL, Plain, |it| it.intrinsic(Intrinsic::Ctlz, &[it.a, it.c]), "(= r (leading-zeros a))";
    "cttz", ALL, Plain, |it| it.intrinsic(Intrinsic::Cttz, &[it.a, it.c]), "(= r (trailing-zeros a))";
    "ctpop", &[1, 8, 13, 32, 64, 72], Plain, |it| it.intrinsic(Intrinsic::Ctpop, &[it.a]), "(= r (count-ones a))";
    "ctpop-lane", &[64], Plain, |it| it.t.lane_population(it.a), "(= r (count-ones a))";
};

const OVERFLOW: &[Operation] = operations! {
    "uadd", ALL, Plain, |it| it.overflows(Intrinsic::UAddOverflow), "(= r (bit (distinct (zext (bvadd a b)) (bvadd (zext a) (zext b)))))";
    "usub", ALL, Plain, |it| it.overflows(Intrinsic::USubOverflow), "(= r (bit (distinct (zext (bvsub a b)) (bvsub (zext a) (zext b)))))";
    "sadd", ALL, Plain, |it| it.overflows(Intrinsic::SAddOverflow), "(= r (bit (distinct (sext (bvadd a b)) (bvadd (sext a) (sext b)))))";
    "ssub", ALL, Plain, |it| it.overflows(Intrinsic::SSubOverflow), "(= r (bit (distinct (sext (bvsub a b)) (bvsub (sext a) (sext b)))))";
    "umul", TINY, Plain, |it| it.overflows(Intrinsic::UMulOverflow), UNSIGNED_PRODUCT_OVERFLOWS;
    "smul", TINY, Plain, |it| it.overflows(Intrinsic::SMulOverflow), SIGNED_PRODUCT_OVERFLOWS;
    "umul-flag", TINY, Plain, |it| it.t.product_overflows(it.a, it.b, false), UNSIGNED_PRODUCT_OVERFLOWS;
    "smul-flag", TINY, Plain, |it| it.t.product_overflows(it.a, it.b, true), SIGNED_PRODUCT_OVERFLOWS;
    "uadd-sat", ALL, Plain, |it| it.on_both(Intrinsic::UAddSat), "(= r (ite (bvugt a (bvnot b)) (bvnot zero) (bvadd a b)))";
    "usub-sat", ALL, Plain, |it| it.on_both(Intrinsic::USubSat), "(= r (ite (bvult a b) zero (bvsub a b)))";
    "sadd-sat", ALL, Plain, |it| it.on_both(Intrinsic::SAddSat), "(= r (clamp (bvadd (sext a) (sext b)) (sext least) (sext (bvnot least))))";
    "ssub-sat", ALL, Plain, |it| it.on_both(Intrinsic::SSubSat), "(= r (clamp (bvsub (sext a) (sext b)) (sext least) (sext (bvnot least))))";
    "pack-signed", &[8, 16], Plain, |it| it.t.saturating_half(it.t.join([it.a, it.b]), true), "(= r (clamp (concat b a) (sext least) (sext (bvnot least))))";
    "pack-unsigned", &[8, 16], Plain, |it| it.t.saturating_half(it.t.join([it.a, it.b]), false), "(= r (clamp (concat b a) (zext zero) (zext (bvnot zero))))";
};

const UNSIGNED_PRODUCT_OVERFLOWS: &str = "(= r (bit (distinct (zext (bvmul a b)) (bvmul (zext a) (zext b)))))";
const SIGNED_PRODUCT_OVERFLOWS: &str = "(= r (bit (distinct (sext (bvmul a b)) (bvmul (sext a) (sext b)))))";

const FLOATING: &[Operation] = operations! {
    // Bit `n` of the result is the comparison that accepts the set `n` of the four relations.
    "fcmp", FLOATS, Plain, |it| it.t.join((0..16).map(|relations| it.t.floats_relate(relations, it.a, it.b))),
        "(= r (ite (fp.eq (float a) (float b)) #xaaaa (ite (fp.gt (float a) (float b)) #xcccc \
         (ite (fp.lt (float a) (float b)) #xf0f0 #xff00))))";
    "fadd", FLOATS, Plain, |it| it.t.float(Function::FloatSum, it.a, it.b), "(= (float r) (fp.add RNE (float a) (float b)))";
    "minnum", FLOATS, Plain, |it| it.on_floats(Intrinsic::MinNum),
        "(ite (fp.isNaN (float a)) (= r b) (and (or (= r a) (= r b)) (fp.leq (float r) (float a)) (not (fp.gt (float r) (float b)))))";
    "maxnum", FLOATS, Plain, |it| it.on_floats(Intrinsic::MaxNum),
        "(ite (fp.isNaN (float a)) (= r b) (and (or (= r a) (= r b)) (fp.geq (float r) (float a)) (not (fp.lt (float r) (float b)))))";
    "minimum", FLOATS, Plain, |it| it.on_floats(Intrinsic::Minimum),
        "(ite (or (fp.isNaN (float a)) (fp.isNaN (float b))) (fp.isNaN (float r)) \
         (= r (ite (or (fp.lt (float a) (float b)) (and (= a least) (= b zero))) a b)))";
    "maximum", FLOATS, Plain, |it| it.on_floats(Intrinsic::Maximum),
        "(ite (or (fp.isNaN (float a)) (fp.isNaN (float b))) (fp.isNaN (float r)) \
         (= r (ite (or (fp.gt (float a) (float b)) (and (= a zero) (= b least))) a b)))";
    "sitofp-double", &[16, 32], Plain, |it| it.cast(CastOp::SiToFp, it.int(), Type::Double), "(= ((_ to_fp 11 53) r) ((_ to_fp 11 53) RNE a))";
    "uitofp-double", FLOATS, Plain, |it| it.cast(CastOp::UiToFp, it.int(), Type::Double), "(= ((_ to_fp 11 53) r) ((_ to_fp_unsigned 11 53) RNE a))";
    "uitofp-single", FLOATS, Plain, |it| it.cast(CastOp::UiToFp, it.int(), Type::Float), "(= ((_ to_fp 8 24) r) ((_ to_fp_unsigned 8 24) RNE a))";
    "uitofp-lane-single", &[32], Plain, |it| it.t.unsigned_lane_to_float(it.a, 32),
        "(= ((_ to_fp 8 24) r) ((_ to_fp_unsigned 8 24) RNE a))";
    "uitofp-lane-double", &[32], Plain, |it| it.t.unsigned_lane_to_float(it.a, 64),
        "(= ((_ to_fp 11 53) r) ((_ to_fp_unsigned 11 53) RNE a))";
    "fptoui-lane", &[32], Plain, |it| it.t.float_to_unsigned(it.a, 32),
        "(=> (and (fp.gt (float a) (float #xbf800000)) (fp.lt (float a) (float #x4f800000))) (= r ((_ fp.to_ubv 32) RTZ (float a))))";
    "fptoui", FLOATS, Plain, |it| it.cast(CastOp::FpToUi, it.float(), Type::I64),
        "(let ((x ((_ to_fp 11 53) RNE (float a)))) \
         (=> (and (fp.gt x ((_ to_fp 11 53) RNE (- 1.0))) (fp.lt x ((_ to_fp 11 53) RNE 18446744073709551616.0))) \
         (= r ((_ fp.to_ubv 64) RTZ (float a)))))";
};

/// A sum that is computed wide and cut may stand for the narrow one.
fn narrowed_sum(it: Case<'_>) -> Term {
    let (t, wide) = (it.t, |term| it.t.pad(term, 2 * it.width));
    let (cut, narrow) = (t.slice(t.add(wide(it.a), wide(it.b)), 0, it.width), t.add(it.a, it.b));
    if t.is_same_sum(cut, narrow) { cut } else { narrow }
}

/// `(4a + 3) * b`, if that is taken for a sum of multiples.
fn distributed_product(Case { t, a, b, .. }: Case<'_>) -> Term {
    let (product, sum) =
        (t.multiply(t.offset(t.scale(a, 4), 3), b), t.add(t.scale(t.multiply(a, b), 4), t.scale(b, 3)));
    if t.is_same_sum(product, sum) { product } else { sum }
}

/// A test of a difference for zero may stand for that of its two sides.
fn moved_test(Case { t, a, b, .. }: Case<'_>) -> Term {
    let (moved, plain) = (t.is_zero(t.subtract(b, a)), t.equal(a, b));
    if t.is_same_test(moved, plain) { moved } else { plain }
}

fn blended_lane(Case { t, a, b, c, .. }: Case<'_>) -> Term {
    t.xor(t.slice(b, 32, 32), t.and(t.slice(t.xor(a, b), 32, 32), t.fill(c, 32)))
}

fn biased_comparison(Case { t, a, b, .. }: Case<'_>) -> Term {
    let [a, b] = [a, b].map(|term| t.xor(term, t.signed_limit(term, true)));
    t.less(a, b)
}

fn biased_lanes(Case { t, a, b, .. }: Case<'_>) -> Term {
    let [a, b] = [a, b].map(|term| t.xor(term, t.number(1 << 63 | 1 << 31, 64)));
    t.less(t.slice(a, 32, 32), t.slice(b, 0, 32))
}

fn signed_product(Case { t, a, b, .. }: Case<'_>) -> Term {
    t.signed_product(t.sign_extend(a, 128), t.sign_extend(b, 128)).unwrap_or_else(|| t.unknown(128))
}

fn product_of_extensions(Case { t, a, b, width, .. }: Case<'_>) -> Term {
    t.product_of_extensions(t.sign_extend(a, 2 * width), t.sign_extend(b, 2 * width))
        .unwrap_or_else(|| t.unknown(2 * width))
}

fn quotient_by_magnitude(Case { t, a, b, .. }: Case<'_>) -> Term {
    let divisor = t.as_number(b).map(|bits| i64::from(bits as i8));
    divisor.and_then(|divisor| t.quotient_by_magnitude(a, divisor)).unwrap_or_else(|| t.division(a, b, true))
}

/// The quotient and the remainder on the trip that ends the loop.
fn long_division(Case { ir, t, a, b, width, .. }: Case<'_>) -> Term {
    let (mut state, mut done) = (ir.first_trip(a), t.bit(false));
    while done == t.bit(false) {
        (state, done) = ir.trip(state, b);
    }
    t.slice(state, 0, 2 * width)
}

/// A bit for each of some implications between conditions on `a` and `b`: whether it is accepted, and fails.
fn unmet_implications(Case { t, a, b, .. }: Case<'_>) -> Term {
    let tested = t.slice(t.shift(Shift::Right, t.like(b, 0x29), t.slice(b, 0, 3)), 0, 1);
    let premises = [t.and(t.below(a, t.like(a, 6)), t.not(t.is_zero(a))), t.less(a, t.like(a, -100))];
    let conclusions = [t.below(b, t.like(b, 11)), t.not(t.less(b, t.like(b, 3))), t.top(b), t.or(tested, t.top(a))];
    let unmet = |(premise, conclusion)| match t.first_unfounded(&[(premise, conclusion)], Some(a), 1) {
        None => t.and(premise, t.not(conclusion)),
        Some(_) => t.bit(false),
    };
    t.join(premises.into_iter().flat_map(|premise| conclusions.map(|conclusion| (premise, conclusion))).map(unmet))
}

/// Whether any implication between connectives of the bits `a`, `b` and `c` is accepted, and fails.
fn unmet_connectives(Case { t, a, b, c, .. }: Case<'_>) -> Term {
    let grow = |terms: Vec<Term>, other| {
        let connected = terms.iter().flat_map(|&it| [it, t.and(it, other), t.or(it, other), t.xor(it, other)]);
        connected.flat_map(|it| [it, t.not(it)]).collect::<Vec<_>>()
    };
    let terms = grow(grow(vec![a], b), c);
    let pairs = terms.iter().flat_map(|&premise| terms.iter().map(move |&conclusion| (premise, conclusion)));
    let accepted = pairs.filter(|&pair| t.first_unfounded(&[pair], None, 1).is_none());
    accepted.fold(t.bit(false), |any, (premise, conclusion)| t.or(any, t.and(premise, t.not(conclusion))))
}

/// An operation that the checker refuses comes out as an unknown, of which no claim holds.
impl Case<'_> {
    fn int(self) -> Type {
        Type::Int(self.width as u16)
    }

    fn float(self) -> Type {
        if self.width == 32 { Type::Float } else { Type::Double }
    }

    fn pure(self, op: Op, flags: Flags, operands: &[Term], from: Type, to: Type) -> Term {
        let operands: Vec<_> = operands.iter().map(|&term| Typed { term, ty: from }).collect();
        self.ir.pure(op, flags, &operands, to).unwrap_or_else(|_| self.t.unknown(to.bits()))
    }

    fn flagged(self, op: BinaryOp, flags: Flags) -> Term {
        self.pure(Op::Binary(op), flags, &[self.a, self.b], self.int(), self.int())
    }

    fn binary(self, op: BinaryOp) -> Term {
        self.flagged(op, Flags::NONE)
    }

    fn compare(self, predicate: IntPredicate) -> Term {
        self.pure(Op::ICmp(predicate), Flags::NONE, &[self.a, self.b], self.int(), Type::I1)
    }

    fn cast(self, op: CastOp, from: Type, to: Type) -> Term {
        self.pure(Op::Cast(op), Flags::NONE, &[self.a], from, to)
    }

    fn typed_intrinsic(self, intrinsic: Intrinsic, operands: &[Term], ty: Type) -> Term {
        let operands: Vec<_> = operands.iter().map(|&term| Typed { term, ty }).collect();
        self.ir.intrinsic(intrinsic, &operands, ty, false).unwrap_or_else(|_| self.t.unknown(self.width))
    }

    fn intrinsic(self, intrinsic: Intrinsic, operands: &[Term]) -> Term {
        self.typed_intrinsic(intrinsic, operands, self.int())
    }

    fn on_both(self, intrinsic: Intrinsic) -> Term {
        self.intrinsic(intrinsic, &[self.a, self.b])
    }

    fn on_floats(self, intrinsic: Intrinsic) -> Term {
        self.typed_intrinsic(intrinsic, &[self.a, self.b], self.float())
    }

    fn carried(self, subtracts: bool) -> Term {
        self.t.join(<[Term; 2]>::from(self.t.carried_sum(self.a, self.b, self.c, subtracts)))
    }

    fn overflows(self, intrinsic: Intrinsic) -> Term {
        self.ir.checked(intrinsic, self.a, self.b).map_or_else(|| self.t.unknown(1), |(_, overflows)| overflows)
    }
}
