//! The constants of a rule, and the guards on them, as terms.

use regcert_rules::{Expr, Form, Guard, Operator, Relation, Rule, Var};
use z3::ast::{BV, Bool};

use crate::logic::all;

/// The solver's name for `var`. SMT-LIB reserves those that start with `@`.
pub fn symbol(rule: &Rule, var: Var) -> String {
    rule.variables[var.index()].0.replace('@', "address.")
}

pub fn term(rule: &Rule, expr: &Expr) -> BV {
    match expr {
        Expr::Literal(value) => BV::from_i64(*value, 64),
        Expr::Variable(var) => BV::new_const(symbol(rule, *var), 64),
        Expr::Binary(operator, operands) => apply(*operator, &term(rule, &operands[0]), &term(rule, &operands[1])),
    }
}

fn apply(operator: Operator, left: &BV, right: &BV) -> BV {
    let unused_bits = || right.bvneg().bvand(63u64);
    match operator {
        Operator::Add => left.bvadd(right),
        Operator::Subtract => left.bvsub(right),
        Operator::Multiply => left.bvmul(right),
        Operator::And => left.bvand(right),
        Operator::Or => left.bvor(right),
        Operator::Xor => left.bvxor(right),
        Operator::ShiftLeft => left.bvshl(right.bvand(63u64)),
        Operator::ShiftRight => left.bvashr(right.bvand(63u64)),
        Operator::SignExtend => left.bvshl(unused_bits()).bvashr(unused_bits()),
        Operator::ZeroExtend => left.bvshl(unused_bits()).bvlshr(unused_bits()),
        Operator::TrailingZeros => (0..64u32).rfold(BV::from_u64(64, 64), |higher, index| {
            left.extract(index, index).eq(1u64).ite(&BV::from_u64(index.into(), 64), &higher)
        }),
    }
}

/// All the guards of `form` that speak of constants.
pub fn assumptions(rule: &Rule, form: &Form) -> Bool {
    let guards = form.guards.iter().filter_map(|guard| match guard {
        Guard::Within(expr, least, most) => {
            let value = term(rule, expr);
            Some(value.bvsge(BV::from_i64(*least, 64)) & value.bvsle(BV::from_i64(*most, 64)))
        }
        Guard::Compare(left, relation, right) => Some(compare(&term(rule, left), *relation, &term(rule, right))),
        Guard::DeadFlags(_) | Guard::Dead(..) | Guard::Distinct(..) | Guard::Outside(..) => None,
    });
    all(guards)
}

/// Whether the guards on constants hold when all are 1. That shows most guards to be satisfiable without a solver.
pub fn hold_for_ones(form: &Form) -> bool {
    let value = |expr: &Expr| expr.value(&[1; Var::LIMIT]);
    form.guards.iter().all(|guard| match guard {
        Guard::Within(expr, least, most) => (*least..=*most).contains(&value(expr)),
        Guard::Compare(left, relation, right) => relation.holds(value(left), value(right)),
        _ => true,
    })
}

fn compare(left: &BV, relation: Relation, right: &BV) -> Bool {
    match relation {
        Relation::Equal => left.eq(right),
        Relation::Unequal => left.ne(right),
        Relation::Less => left.bvslt(right),
        Relation::AtMost => left.bvsle(right),
    }
}

#[cfg(test)]
mod tests {
    use z3::ast::Ast;

    use super::*;

    /// The matchers compute constants with `Operator::apply`, so it must mean what is proved.
    #[test]
    fn terms_agree_with_the_arithmetic_of_the_matchers() {
        use Operator::*;
        use Relation::*;
        let operators =
            [Add, Subtract, Multiply, And, Or, Xor, ShiftLeft, ShiftRight, SignExtend, ZeroExtend, TrailingZeros];
        let edges = [0, 1, -1, 8, 16, 32, 63, 64, 65, 0x80, -0x8000, 0x8000_0000, 0x1234_5678_9abc_def0, i64::MIN];
        for (left, right) in edges.iter().flat_map(|&left| edges.map(|right| (left, right))) {
            let (one, other) = (BV::from_i64(left, 64), BV::from_i64(right, 64));
            for operator in operators {
                let proved = apply(operator, &one, &other).simplify().as_u64();
                assert_eq!(proved, Some(operator.apply(left, right) as u64), "{operator:?} {left} {right}");
            }
            for relation in [Equal, Unequal, Less, AtMost] {
                assert_eq!(compare(&one, relation, &other).simplify().as_bool(), Some(relation.holds(left, right)));
            }
        }
    }
}
