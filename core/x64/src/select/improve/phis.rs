//! Phis that get the same address on every edge, which the optimizer leaves where it has moved equal computations apart.
//! Each would take a register or a slot, where its uses can add a constant to the base for nothing.

use regcert_ir::{Flags, Function, Inst, Module, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::Counter;
use crate::select::loops::Loops;

/// Bounds the phis of one block that are looked at, and the passes over all.
const MOST_PHIS: usize = 128;
const MOST_ROUNDS: usize = 12;

/// A base, and the constant that is added to it.
type Address = (Value, i64);

fn displaced(function: &Function, value: Value) -> Option<Address> {
    let inst = function.defining(value).filter(|&inst| matches!(function[inst].op, Op::Address))?;
    let &[base] = function.operands(inst) else { return None };
    Some((base, function.numbers(inst)[0]))
}

/// Replaces them. To the checker each is a counter that never steps.
pub(super) fn drop_repeated_addresses(
    module: &Module,
    function: &mut Function,
    loops: &Loops,
    first_new: Value,
) -> Vec<Counter> {
    let is_phi = |value| function.defining(value).is_some_and(|inst| matches!(function[inst].op, Op::Phi));
    let is_candidate = |&(block, inst): &(_, Inst)| {
        let is_written = function.result(inst) < first_new && !function[inst].flags.contains(Flags::PROMOTED);
        function.ty(function.result(inst)) == Type::Ptr
            && is_written
            && function.operands(inst).iter().all(|&value| is_phi(value) || displaced(function, value).is_some())
            && module.landing_pad(function, block).is_none()
    };
    let phis =
        loops.order.iter().flat_map(|&block| function.phis(block).take(MOST_PHIS).map(move |inst| (block, inst)));
    let mut candidates: Vec<_> = phis.filter(is_candidate).collect();

    // Each is taken to be its address, or anything while it has none, until an operand says otherwise.
    let mut known: FxHashMap<_, Option<Address>> =
        candidates.iter().map(|&(_, inst)| (function.result(inst), None)).collect();
    let is_settled = (0..MOST_ROUNDS).any(|_| {
        let mut is_settled = true;
        candidates.retain(|&(_, inst)| {
            let phi = function.result(inst);
            let address =
                |value: &Value| known.get(value).copied().unwrap_or(displaced(function, *value).or(Some((phi, 0))));
            let mut addresses = function.operands(inst).iter().filter_map(address);
            let first = addresses.next();
            let agrees = addresses.all(|other| Some(other) == first) && first.is_none_or(|first| first.0 != phi);
            is_settled &= if agrees { known.insert(phi, first) == Some(first) } else { known.remove(&phi).is_none() };
            agrees
        });
        is_settled
    });
    if !is_settled || candidates.is_empty() {
        return Vec::new();
    }

    let is_kept =
        |&(_, inst): &(_, Inst)| !matches!(function[inst].op, Op::Phi) || !known.contains_key(&function.result(inst));
    let (mut places, others): (Vec<_>, Vec<_>) =
        function.places().filter(is_kept).partition(|&(_, inst)| matches!(function[inst].op, Op::Phi));
    let (blocks, mut replaced, mut counters) = (std::mem::take(&mut function.blocks), Vec::new(), Vec::new());
    for (header, inst) in candidates {
        let phi = function.result(inst);
        let Some((base, offset)) = known[&phi] else { continue };
        let address = function.push(Op::Address, &[base], &[Type::Ptr]);
        function.set_numbers(address, &[offset]);
        places.push((header, address));
        replaced.push((phi, function.result(address)));
        counters.push(Counter { header, phi, step: 0, stride: None });
    }
    places.extend(others);
    function.blocks = blocks;
    function.replace_uses(&replaced);
    function.rearrange(&places);
    counters
}
