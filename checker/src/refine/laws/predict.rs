//! Works out what the checker takes some instructions to compute, so that a test can ask the processor too.

use regcert_model::x64::{MachineFunction, Op};
use regcert_model::{Block, Inst, Value};

use crate::refine::library::Library;
use crate::refine::term::{Function, Logic, Node, Shift, Term, Terms};
use crate::refine::x86::{Buffers, Machine};

/// The values of `function` when it first stops, if the checker knows its instructions, which must not touch memory.
///
/// The results of its `undef`s are `inputs`, in order. Whatever else the checker leaves open is `junk`.
pub fn predict(function: &MachineFunction, inputs: &[u128], junk: u128) -> Option<Vec<Option<u128>>> {
    let (t, library, mut buffers) = (Terms::default(), Library::default(), Buffers::default());
    let mut machine = Machine::new(&t, &library, function, &[], &mut buffers).ok()?;
    machine.start(Block(0));
    machine.run().ok()?;

    let undefined = (0..function.code.len()).filter(|&inst| function.code[inst].op == Op::Undef);
    let unknowns = undefined.filter_map(|inst| machine.value(function.problem.operands_of(Inst::new(inst))[0].value));
    let given: Vec<_> = unknowns.map(|term| t.beneath(term).unwrap_or(term)).zip(inputs).collect();
    let mut numbers = Vec::new();
    for term in (0..t.len()).map(Term::new) {
        let input = given.iter().find(|it| it.0 == term).map(|it| *it.1);
        numbers.push(input.or_else(|| evaluate(&t, term, &numbers)).unwrap_or(junk) & ones(t.width(term)));
    }
    let values = (0..function.problem.values.len()).map(|value| machine.value(Value::new(value)));
    Some(values.map(|term| Some(numbers[term?.index()])).collect())
}

fn ones(width: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - width)
}

/// `numbers` has the values of the earlier terms. Bits above the term's width are left as they fall.
fn evaluate(t: &Terms, term: Term, numbers: &[u128]) -> Option<u128> {
    let of = |term: Term| numbers[term.index()];
    let signed = |term: Term| (of(term) << (128 - t.width(term))) as i128 >> (128 - t.width(term));
    let count = |term: Term| of(term).min(128) as u32;
    let float = |term: Term| match t.width(term) {
        32 => f32::from_bits(of(term) as u32).into(),
        _ => f64::from_bits(of(term) as u64),
    };
    // A `double` is so much more precise that rounding twice does no harm. The bits of a NaN are open.
    let rounded = |value: f64| match t.width(term) {
        _ if value.is_nan() => None,
        32 => Some((value as f32).to_bits().into()),
        _ => Some(value.to_bits().into()),
    };
    Some(match t.node(term) {
        Node::Number(bits) => bits.into(),
        Node::Sealed(inner) => of(inner),
        Node::Slice(whole, low) => of(whole) >> low,
        Node::Join(low, high) => of(low) | of(high) << t.width(low),
        Node::Fill(bit) => of(bit).wrapping_neg(),
        Node::Add(a, b) => of(a) + of(b),
        Node::Scale(a, factor) => of(a).wrapping_mul(factor as u128),
        Node::Logic(Logic::And, a, b) => of(a) & of(b),
        Node::Logic(Logic::Or, a, b) => of(a) | of(b),
        Node::Logic(Logic::Xor, a, b) => of(a) ^ of(b),
        Node::Not(a) => !of(a),
        Node::Equal(a, b) => (of(a) == of(b)).into(),
        Node::Below(a, b) => (of(a) < of(b)).into(),
        Node::Less(a, b) => (signed(a) < signed(b)).into(),
        Node::Choose(condition, yes, no) => of(if of(condition) == 1 { yes } else { no }),
        Node::Shift(Shift::Left, a, b) => of(a).unbounded_shl(count(b)),
        Node::Shift(Shift::Right, a, b) => of(a).unbounded_shr(count(b)),
        Node::Shift(Shift::Arithmetic, a, b) => signed(a).unbounded_shr(count(b)) as u128,
        Node::Highest(a) => of(a).checked_ilog2().unwrap_or(0).into(),
        Node::Lowest(a) => (of(a).trailing_zeros() % 128).into(),
        Node::Apply(function, a, b) => match function {
            Function::Product => of(a) * of(b),
            Function::HighProduct { signed: false } => (of(a) * of(b)) >> t.width(a),
            Function::HighProduct { signed: true } => ((signed(a) * signed(b)) >> t.width(a)) as u128,
            Function::FloatSum => rounded(float(a) + float(b))?,
            Function::FloatDifference => rounded(float(a) - float(b))?,
            Function::FloatProduct => rounded(float(a) * float(b))?,
            Function::FloatQuotient => rounded(float(a) / float(b))?,
            Function::AtMost => (float(a) <= float(b)).into(),
            Function::SquareRoot => rounded(float(a).sqrt())?,
            Function::FloatToFloat => rounded(float(a))?,
            Function::SignedToFloat if t.width(term) == 32 => (signed(a) as f32).to_bits().into(),
            Function::SignedToFloat => (signed(a) as f64).to_bits().into(),
            Function::FloatToSigned => {
                let limit = 1i128 << (t.width(term) - 1);
                (if float(a).abs() < limit as f64 { float(a) as i128 } else { limit }) as u128
            }
            Function::Quotient { .. } | Function::Remainder { .. } | Function::Routine(_) => return None,
        },
        Node::Undefined | Node::Unknown(_) | Node::Place(_) | Node::Load { .. } => return None,
    })
}
