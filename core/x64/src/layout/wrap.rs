//! Shrink-wrapping: which nodes run before the prologue, on the way to an exit that needs no frame at all.

use regcert_model::x64::{Anchor, Arg, Cond, Frame, Node, Op, reg};
use regcert_model::{Area, Edit, Loc};

use crate::abi;
use crate::frame::PAGE;
use crate::nodes::{Nodes, Step};

/// How many branching blocks each attempt lets stand before the prologue.
const ATTEMPTS: [usize; 6] = [1, 2, 3, 5, 8, 24];
/// What one instruction more in the code is worth, in instructions run for each call.
const PRICE_OF_SIZE: f32 = 0.04;

/// For each node, the share of the function's calls that run it bare; 0 if it has no bare piece.
pub(super) fn bare_shares(nodes: &Nodes, frame: &Frame, edge_frequencies: &[f32]) -> Vec<f32> {
    let prologue = frame.pushes.len() + frame.vector_saves.len() + usize::from(frame.size != 0);
    if prologue == 0 || nodes.function.frame_pointer || frame.size >= PAGE || needs_frame(nodes, 0) {
        return Vec::new();
    }
    let region = frameless_region(nodes);
    let mut best = (0.0, Vec::new());
    for attempt in ATTEMPTS {
        let mut branching = 0;
        let is_taken = |&node: &usize| {
            let is_branching = nodes.successors(node).len() > 1;
            branching += usize::from(is_branching);
            !is_branching || branching <= attempt
        };
        let shares = spread(nodes, region.iter().copied().filter(is_taken).collect(), edge_frequencies);
        let is_bare = |node| shares.iter().any(|&(bare, _)| bare == node);
        let saved: f32 = shares.iter().filter(|&&(node, _)| nodes.successors(node).is_empty()).map(|bare| bare.1).sum();
        let mut entrances: Vec<_> =
            shares.iter().flat_map(|&(node, _)| nodes.successors(node)).filter(|&next| !is_bare(next)).collect();
        for entrance in &mut entrances {
            if *entrance >= nodes.blocks() && nodes.is_empty(*entrance) && !is_bare(nodes.successors(*entrance).start) {
                *entrance = nodes.successors(*entrance).start;
            }
        }
        entrances.sort_unstable();
        entrances.dedup();
        // At worst all but the entry stands twice.
        let repeated: u32 =
            shares.iter().filter(|bare| nodes.successors(bare.0).len() < 2).map(|bare| nodes.size(bare.0)).sum();
        let growth = entrances.len().saturating_sub(1) * (prologue + 1) + repeated as usize;
        let gain = saved * 2.0 * prologue as f32 - PRICE_OF_SIZE * growth as f32;
        if gain > best.0 {
            best = (gain, shares);
        }
        if branching <= attempt {
            break;
        }
    }
    let mut shares = vec![0.0; if best.1.is_empty() { 0 } else { nodes.len() }];
    best.1.into_iter().for_each(|(node, share)| shares[node] = share.max(f32::MIN_POSITIVE));
    shares
}

/// The first few nodes that the entry reaches without a frame. Each comes after those that lead to it, loops apart.
fn frameless_region(nodes: &Nodes) -> Vec<usize> {
    /// Bounds the work, which is quadratic in it.
    const MOST_BLOCKS: usize = 32;
    let (mut region, mut pending) = (Vec::new(), std::collections::BTreeSet::from([0]));
    let mut seen = Vec::new();
    while let Some(block) = pending.pop_first().filter(|_| seen.len() < MOST_BLOCKS) {
        seen.push(block);
        if nodes.successors(block).len() > 2 || needs_frame(nodes, block) {
            continue;
        }
        region.push(block);
        for edge in nodes.successors(block).filter(|&edge| !needs_frame(nodes, edge)) {
            region.push(edge);
            pending.extend(nodes.successors(edge).filter(|next| !seen.contains(next)));
        }
    }
    region
}

/// Drops from `region` what leads to no exit within it, and passes the entry's one run on through the rest.
fn spread(nodes: &Nodes, region: Vec<usize>, edge_frequencies: &[f32]) -> Vec<(usize, f32)> {
    let position = |node| region.iter().position(|&member| member == node);
    let mut exits = vec![false; region.len()];
    // The second round takes in the ends of loops.
    for _ in 0..2 {
        for (index, &node) in region.iter().enumerate().rev() {
            let successors = nodes.successors(node);
            exits[index] = successors.is_empty() || successors.filter_map(position).any(|next| exits[next]);
        }
    }
    let mut shares = vec![0.0; region.len()];
    if let Some(entry) = position(0) {
        shares[entry] = 1.0;
    }
    let frequency = |node: usize| node.checked_sub(nodes.blocks()).map_or(1.0, |edge| edge_frequencies[edge].max(1e-9));
    for (index, &node) in region.iter().enumerate().filter(|&(index, _)| exits[index]) {
        let total: f32 = nodes.successors(node).map(frequency).sum();
        for next in nodes.successors(node) {
            if let Some(later) = position(next).filter(|&later| later > index) {
                shares[later] += shares[index] * frequency(next) / total;
            }
        }
    }
    (0..region.len())
        .filter(|&index| exits[index] && shares[index] > 0.0)
        .map(|index| (region[index], shares[index]))
        .collect()
}

fn needs_frame(nodes: &Nodes, node: usize) -> bool {
    let function = nodes.function;
    let preserved = abi::preserved(function.signatures[0].abi);
    let is_framed = |location: &Loc| match *location {
        Loc::Reg(register) => preserved & reg::bit(register) != 0,
        Loc::Slot(slot) => slot.area != Area::Incoming,
        Loc::None => false,
    };
    let mut needed = false;
    nodes.walk(node, |step| {
        needed |= match step {
            Step::Edit(Edit::Move { to, from, .. }) => is_framed(&to) || is_framed(&from),
            Step::Edit(Edit::Swap(a, b)) => is_framed(&Loc::Reg(a)) || is_framed(&Loc::Reg(b)),
            // It may be the address of a stack variable.
            Step::Edit(Edit::Remat { to, .. }) => is_framed(&to) || !function.objects.is_empty(),
            Step::Edit(_) => true,
            Step::Inst(inst) => {
                let code = &function.code[inst.index()];
                let is_in_frame = matches!(code.address.anchor, Anchor::Object(_) | Anchor::Outgoing);
                // A table or a label leads to one piece for each edge, and a trap is no exit worth a bare path.
                let is_computed_jump = code.op == Op::Jmp && code.args[0] != Arg::None;
                nodes.locations(inst).iter().any(is_framed)
                    || (is_in_frame && !nodes.is_silent(step))
                    || is_computed_jump
                    || matches!(code.op, Op::Call | Op::Assembly | Op::Ud2)
            }
        };
    });
    // The second branch of a float comparison reads the flags of the block before, which a prologue would destroy.
    let reads_parity = |edge: usize| {
        let target = &function.problem.blocks[nodes.successors(edge).start];
        function.code[target.insts.end as usize - 1].cond == Some(Cond::Np)
    };
    needed || (matches!(nodes.node(node), Node::Block(_)) && nodes.successors(node).any(reads_parity))
}
