//! Terms in SMT-LIB 2, and the words in which the claims about them are written.

use std::fmt::Write;

use crate::refine::term::{Function, Logic, Node, Shift, Term, Terms};

pub(super) fn name(term: Term) -> String {
    format!("t{}", term.index())
}

/// `value`, cut or sign-extended to `width`.
pub(super) fn number(value: i64, width: u32) -> String {
    (0..width).rev().fold("#b".to_owned(), |digits, bit| digits + ["0", "1"][(value >> bit.min(63) & 1) as usize])
}

/// The `width` bits that start `bit` bits from the address `base`.
pub(super) fn loaded(base: &str, bit: i64, width: u32) -> String {
    let (first, low) = (bit.div_euclid(8), bit.rem_euclid(8) as u32);
    let byte = |index| format!("(memory (bvadd {base} {}))", number(first + i64::from(index), 64));
    let bytes =
        (1..(low + width).div_ceil(8)).fold(byte(0), |lower, index| format!("(concat {} {lower})", byte(index)));
    format!("((_ extract {} {low}) {bytes})", low + width - 1)
}

fn format_of(width: u32) -> &'static str {
    if width == 32 { "(_ to_fp 8 24)" } else { "(_ to_fp 11 53)" }
}

/// The functions on words of `width` bits that a `claim` may use.
pub(super) fn vocabulary(width: u32, claim: &str) -> String {
    let (word, double, top) = (format!("(_ BitVec {width})"), format!("(_ BitVec {})", 2 * width), width - 1);
    let mut text = format!(
        "(declare-fun memory ((_ BitVec 64)) (_ BitVec 8))
(define-fun bit ((holds Bool)) (_ BitVec 1) (ite holds #b1 #b0))
(define-fun zero () {word} (_ bv0 {width}))
(define-fun one () {word} (_ bv1 {width}))
(define-fun width () {word} (_ bv{width} {width}))
(define-fun least () {word} (bvshl one (bvsub width one)))
(define-fun zext ((x {word})) {double} ((_ zero_extend {width}) x))
(define-fun sext ((x {word})) {double} ((_ sign_extend {width}) x))
(define-fun low ((x {double})) {word} ((_ extract {top} 0) x))
(define-fun high ((x {double})) {word} ((_ extract {} {width}) x))
(define-fun with-carry ((x {double})) (_ BitVec {above}) ((_ extract {width} 0) x))
(define-fun clamp ((x {double}) (from {double}) (to {double})) {word} (low (ite (bvslt x from) from (ite (bvsgt x to) to x))))
",
        2 * width - 1,
        above = width + 1
    );
    let bit = |index: u32| format!("((_ extract {index} {index}) x)");
    let count = |value: u32| format!("(_ bv{value} {width})");
    let first_one = |order: &dyn Fn(u32) -> u32| {
        let choose = |later, zeros| format!("(ite (= {} #b1) {} {later})", bit(order(zeros)), count(zeros));
        (0..width).rev().fold(count(width), choose)
    };
    let reversed = |run: u32| {
        let runs = (0..width / run).map(|index| format!("((_ extract {} {}) x)", run * index + run - 1, run * index));
        runs.reduce(|higher, lower| format!("(concat {higher} {lower})")).unwrap_or_default()
    };
    let functions: [(&str, &dyn Fn() -> String); 5] = [
        ("leading-zeros", &|| first_one(&|zeros| top - zeros)),
        ("trailing-zeros", &|| first_one(&|zeros| zeros)),
        ("count-ones", &|| format!("((_ extract {top} 0) {})", count_ones(0, width, width))),
        ("reverse-bits", &|| reversed(1)),
        ("reverse-bytes", &|| reversed(8)),
    ];
    for (name, body) in functions.iter().filter(|function| claim.contains(function.0)) {
        _ = writeln!(text, "(define-fun {name} ((x {word})) {word} {})", body());
    }
    if claim.contains("float") {
        let sort = if width == 32 { "Float32" } else { "Float64" };
        _ = writeln!(text, "(define-fun float ((x {word})) {sort} ({} x))", format_of(width));
    }
    text
}

/// The sum of `count` bits of `x`, as a number of `width` bits. Halves are summed, each in no more bits than it needs.
fn count_ones(low: u32, count: u32, width: u32) -> String {
    let (needed, half) = (count.ilog2() + 1, count.next_power_of_two() / 2);
    let sum = match count {
        1 => format!("((_ extract {low} {low}) x)"),
        _ => format!("(bvadd {} {})", count_ones(low, half, needed), count_ones(low + half, count - half, needed)),
    };
    format!("((_ zero_extend {}) {sum})", width - needed)
}

/// Declares every unknown, and defines `roots` with all that they are made of.
pub(super) fn definitions(t: &Terms, roots: &[Term]) -> String {
    let mut is_needed = vec![false; t.len()];
    roots.iter().for_each(|root| is_needed[root.index()] = true);
    for term in (0..t.len()).rev().map(Term::new) {
        if is_needed[term.index()] || matches!(t.node(term), Node::Unknown(_)) {
            is_needed[term.index()] = true;
            t.node(term).operands().for_each(|operand| is_needed[operand.index()] = true);
        }
    }
    let mut text = String::new();
    for term in (0..t.len()).filter(|&index| is_needed[index]).map(Term::new) {
        let (own, width) = (name(term), t.width(term));
        _ = match meaning(t, term) {
            Meaning::Bits(bits) => writeln!(text, "(define-fun {own} () (_ BitVec {width}) {bits})"),
            Meaning::Any => writeln!(text, "(declare-const {own} (_ BitVec {width}))"),
            // The bits of a NaN stay open.
            Meaning::Float(float) => {
                let bits = format!("({} {own})", format_of(width));
                writeln!(text, "(declare-const {own} (_ BitVec {width}))\n(assert (= {bits} {float}))")
            }
        };
    }
    text
}

enum Meaning {
    Bits(String),
    Float(String),
    Any,
}

fn meaning(t: &Terms, term: Term) -> Meaning {
    let (node, width) = (t.node(term), t.width(term));
    let applied = |function: &str| format!("({function} {})", node.operands().map(name).collect::<Vec<_>>().join(" "));
    let first_one = |of: Term, order: &dyn Fn(u32) -> u32| {
        let choose = |later, index| {
            format!("(ite (= ((_ extract {index} {index}) {}) #b1) (_ bv{index} {width}) {later})", name(of))
        };
        (0..t.width(of)).map(order).fold(number(0, width), choose)
    };
    Meaning::Bits(match node {
        Node::Undefined | Node::Unknown(_) | Node::Place(_) => return Meaning::Any,
        Node::Number(bits) => format!("(_ bv{bits} {width})"),
        Node::Load { base, bit, .. } => loaded(&name(base), bit, width),
        Node::Sealed(inner) => name(inner),
        Node::Slice(_, low) => applied(&format!("(_ extract {} {low})", low + width - 1)),
        Node::Join(low, high) => format!("(concat {} {})", name(high), name(low)),
        Node::Fill(_) => applied(&format!("(_ repeat {width})")),
        Node::Add(..) => applied("bvadd"),
        Node::Scale(value, factor) => format!("(bvmul {} {})", name(value), number(factor, width)),
        Node::Logic(Logic::And, ..) => applied("bvand"),
        Node::Logic(Logic::Or, ..) => applied("bvor"),
        Node::Logic(Logic::Xor, ..) => applied("bvxor"),
        Node::Not(_) => applied("bvnot"),
        Node::Equal(..) => format!("(bit {})", applied("=")),
        Node::Below(..) => format!("(bit {})", applied("bvult")),
        Node::Less(..) => format!("(bit {})", applied("bvslt")),
        Node::Choose(condition, yes, no) => format!("(ite (= {} #b1) {} {})", name(condition), name(yes), name(no)),
        Node::Shift(shift, value, count) => {
            // SMT-LIB shifts by a count as wide as the value.
            let common = width.max(t.width(count));
            let (function, extension) = match shift {
                Shift::Left => ("bvshl", "zero_extend"),
                Shift::Right => ("bvlshr", "zero_extend"),
                Shift::Arithmetic => ("bvashr", "sign_extend"),
            };
            let value = format!("((_ {extension} {}) {})", common - width, name(value));
            let count = format!("((_ zero_extend {}) {})", common - t.width(count), name(count));
            format!("((_ extract {} 0) ({function} {value} {count}))", width - 1)
        }
        Node::Highest(of) => first_one(of, &|index| index),
        Node::Lowest(of) => first_one(of, &|index| t.width(of) - 1 - index),
        Node::Apply(function, a, b) => return application(function, [name(a), name(b)], t.width(a), width),
    })
}

/// A function of operands of `from` bits, whose result has `width`.
fn application(function: Function, [a, b]: [String; 2], from: u32, width: u32) -> Meaning {
    let [x, y] = [&a, &b].map(|bits| format!("({} {bits})", format_of(from)));
    let either = |signed, names: [&'static str; 2]| names[usize::from(signed)];
    Meaning::Bits(match function {
        Function::Product => format!("(bvmul {a} {b})"),
        Function::HighProduct { signed } => {
            let extend = format!("(_ {} {width})", either(signed, ["zero_extend", "sign_extend"]));
            format!("((_ extract {} {width}) (bvmul ({extend} {a}) ({extend} {b})))", 2 * width - 1)
        }
        Function::Quotient { signed } => format!("({} {a} {b})", either(signed, ["bvudiv", "bvsdiv"])),
        Function::Remainder { signed } => format!("({} {a} {b})", either(signed, ["bvurem", "bvsrem"])),
        Function::AtMost => format!("(bit (fp.leq {x} {y}))"),
        Function::FloatToSigned => {
            let limit = format!("({} RNE {}.0)", format_of(from), 1u64 << (width - 1));
            let fits = format!("(and (fp.geq {x} (fp.neg {limit})) (fp.lt {x} {limit}))");
            format!("(ite {fits} ((_ fp.to_sbv {width}) RTZ {x}) {})", number(1 << (width - 1), width))
        }
        Function::FloatSum => return Meaning::Float(format!("(fp.add RNE {x} {y})")),
        Function::FloatDifference => return Meaning::Float(format!("(fp.sub RNE {x} {y})")),
        Function::FloatProduct => return Meaning::Float(format!("(fp.mul RNE {x} {y})")),
        Function::FloatQuotient => return Meaning::Float(format!("(fp.div RNE {x} {y})")),
        Function::SquareRoot => return Meaning::Float(format!("(fp.sqrt RNE {x})")),
        Function::FloatToFloat => return Meaning::Float(format!("({} RNE {x})", format_of(width))),
        Function::SignedToFloat => return Meaning::Float(format!("({} RNE {a})", format_of(width))),
        Function::Routine(_) => return Meaning::Any,
    })
}
