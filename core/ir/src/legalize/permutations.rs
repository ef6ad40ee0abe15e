//! Shuffles of the source that are better seen whole than register by register.

use super::Legalizer;
use super::bounds::definition;
use super::resize::lanes_of;
use crate::{BinaryOp, Function, Inst, Op, Value};

/// Bounds the shuffles that a lane is followed through.
const MOST_STEPS: usize = 3;

/// The vector that a `lane` of the shuffle `vector` first comes from, and its lane there.
fn origin(function: &Function, mut vector: Value, mut lane: usize) -> Option<(Value, usize)> {
    for _ in 0..MOST_STEPS {
        let Some((Op::Shuffle, sides)) = definition(function, vector) else { break };
        let pick = usize::try_from(function.numbers(function.defining(vector)?)[lane]).ok()?;
        let lanes = function.ty(sides[0]).lanes();
        (vector, lane) = (sides[pick / lanes], pick % lanes);
    }
    Some((vector, lane))
}

impl Legalizer<'_> {
    /// The result of the shuffle `inst`, if it follows a pattern or undoes some of another.
    pub fn permutation(&mut self, inst: Inst) -> Option<Value> {
        let function = self.out.function();
        let (result, direct) = (function.result(inst), function.operands(inst));
        let (ty, bits) = (function.ty(result), self.width(result));
        let origins = (0..ty.lanes()).map(|lane| origin(function, result, lane)).collect::<Option<Vec<_>>>()?;
        let (first, start) = origins[0];
        let follows =
            |origin: &dyn Fn(usize) -> (Value, usize)| origins.iter().enumerate().all(|(lane, &it)| it == origin(lane));

        // Every fourth lane is a truncation.
        if bits <= 16 && function.ty(first).lanes() == 4 * ty.lanes() && follows(&|lane| (first, start + 4 * lane)) {
            let whole = self.given(first);
            let wide = self.bitcast(whole, lanes_of(ty, 4 * bits));
            let lowered = self.by(BinaryOp::LShr, wide, bits * start as u32);
            return Some(self.resize(lowered, bits, false));
        }
        // Four runs of lanes, dealt out in turn, are pairs of pairs.
        if bits <= 16
            && ty.lanes() >= 8
            && ty.lanes() % 4 == 0
            && follows(&|lane| (origins[lane % 4].0, origins[lane % 4].1 + lane / 4))
        {
            let runs = [0, 1, 2, 3].map(|run| {
                let (whole, start) = (self.given(origins[run].0), origins[run].1 as i64);
                self.shuffle(whole, whole, &(start..).take(ty.lanes() / 4).collect::<Vec<_>>())
            });
            let pairs = [0, 2].map(|run| self.interleave(runs[run], runs[run + 1]));
            let both = self.interleave(pairs[0], pairs[1]);
            return Some(self.bitcast(both, ty));
        }
        let second = origins.iter().map(|origin| origin.0).find(|&vector| vector != first).unwrap_or(first);
        let is_pair = origins.iter().all(|origin| [first, second].contains(&origin.0))
            && function.ty(first) == function.ty(second);
        if !is_pair || direct.contains(&first) && direct.contains(&second) {
            return None;
        }
        let lanes = function.ty(first).lanes();
        let picks: Vec<_> =
            origins.iter().map(|&(vector, lane)| (lane + if vector == first { 0 } else { lanes }) as i64).collect();
        let [first, second] = [first, second].map(|vector| self.given(vector));
        Some(self.shuffle(first, second, &picks))
    }
}
