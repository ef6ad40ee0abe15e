//! An exhaustive test of K-colourability for tiny graphs, and a plain way to get a problem's interference graph.

use std::collections::BTreeSet;

use regcert_model::{Inst, Problem, Value};

pub struct Interference {
    /// Both ways round.
    pub edges: BTreeSet<(Value, Value)>,
    /// The most values that need a register at once.
    pub peak: usize,
}

impl Interference {
    /// For a problem with no `early` or `late` operand. A result needs a register even if nothing reads it.
    pub fn of(problem: &Problem) -> Self {
        let mut graph = Self { edges: BTreeSet::new(), peak: 0 };
        let mut live_in = vec![BTreeSet::new(); problem.blocks.len()];
        loop {
            let before = live_in.clone();
            for (index, block) in problem.blocks.iter().enumerate().rev() {
                let mut live = BTreeSet::new();
                for edge in &problem.edges[block.edges.range()] {
                    live.extend(live_in[edge.target.index()].iter().chain(problem.args_of(edge)));
                }
                for operands in block.insts.range().rev().map(|inst| problem.operands_of(Inst::new(inst))) {
                    let values =
                        |writes| operands.iter().filter(move |it| it.role.writes() == writes).map(|it| it.value);
                    graph.define(&mut live, &values(true).collect::<Vec<_>>());
                    live.extend(values(false));
                    graph.define(&mut live, &[]);
                }
                graph.define(&mut live, &problem.params[block.params.range()]);
                live_in[index] = live;
            }
            if live_in == before {
                return graph;
            }
        }
    }

    fn define(&mut self, live: &mut BTreeSet<Value>, results: &[Value]) {
        live.extend(results);
        self.peak = self.peak.max(live.len());
        for &one in live.iter() {
            self.edges.extend(live.iter().filter(|&&other| other != one).map(|&other| (one, other)));
        }
        live.retain(|value| !results.contains(value));
    }

    /// Tries every assignment of `k` colours, but for renamings of the colours. Connected values are tried in a row, so
    /// that a dead end is met early.
    pub fn is_colourable(&self, k: usize) -> bool {
        let mut rest: BTreeSet<_> = self.edges.iter().map(|&(value, _)| value).collect();
        let degree = |value, among: &BTreeSet<Value>| {
            among.iter().filter(|&&other| self.edges.contains(&(value, other))).count()
        };
        // A value with fewer than `k` neighbours can be coloured whatever they get.
        while let Some(&easy) = rest.iter().find(|&&value| degree(value, &rest) < k) {
            rest.remove(&easy);
        }
        let (mut order, mut placed) = (Vec::new(), BTreeSet::new());
        while let Some(&next) = rest.iter().max_by_key(|&&value| (degree(value, &placed), degree(value, &rest))) {
            rest.remove(&next);
            placed.insert(next);
            order.push(next);
        }
        self.extends(&order, &mut Vec::new(), k)
    }

    fn extends(&self, order: &[Value], colours: &mut Vec<usize>, k: usize) -> bool {
        let Some(&value) = order.get(colours.len()) else { return true };
        let fresh = colours.iter().max().map_or(0, |highest| highest + 1);
        (0..k.min(fresh + 1)).any(|colour| {
            let clash =
                order.iter().zip(&*colours).any(|(&other, &has)| has == colour && self.edges.contains(&(value, other)));
            colours.push(colour);
            let works = !clash && self.extends(order, colours, k);
            colours.pop();
            works
        })
    }
}
