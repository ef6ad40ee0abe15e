//! Call frame information, read off the finished listing so that it cannot lag behind the code.

use regcert_model::x64::reg::{self, R11, RBP, RSP};
use regcert_model::x64::{Arg, Frame, Instr, Listing, Op};
use regcert_model::{Class, Reg};

use crate::frame::has_probe_loop;

/// A change in how to find the caller's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// The first stack argument is this far above the register.
    Frame(Reg, i32),
    /// The same, where the register stays.
    Depth(i32),
    /// The caller's register is kept at this offset from there.
    Saved(Reg, i32),
    /// The caller's register is in place.
    Unsaved(Reg),
}

/// A rule that holds once `done` instructions of `block` have run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub block: u32,
    pub done: u32,
    pub rule: Rule,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct State {
    base: Reg,
    depth: i32,
    /// A popped register still counts: its copy lies in the red zone until the function returns.
    saved: u32,
}

/// DWARF's number for a register.
pub(crate) fn number(register: Reg) -> u16 {
    match (register.class(), register.number()) {
        (Class::Int, low @ 0..8) => [0, 2, 1, 3, 7, 6, 4, 5][usize::from(low)],
        (Class::Int, high) => high.into(),
        (_, sse) => 17 + u16::from(sse),
    }
}

/// The events of a function, in the order of its code.
pub(crate) fn describe(listing: &Listing, frame: &Frame, frame_pointer: bool) -> Vec<Event> {
    let mut events = Vec::new();
    if frame.pushes.is_empty() && frame.size == 0 {
        return events;
    }
    events.reserve(6 * frame.pushes.len() + 4);
    let step = |state, block, code: &Instr<Reg>| advance(state, code, frame, frame_pointer, block);
    let writes_frame_register = |code: &Instr<Reg>| matches!(code.args[0], Arg::Reg(RBP | R11, _));
    let is_elaborate = frame_pointer || has_probe_loop(frame) || !frame.vector_saves.is_empty();
    let may_matter = |code: &Instr<Reg>| {
        matches!(code.op, Op::Push | Op::Pop)
            || matches!(code.args[0], Arg::Reg(RSP, _))
            || is_elaborate && (code.op == Op::Movaps || writes_frame_register(code))
    };
    // By block: whether it is known to leave the state alone.
    let mut is_quiet = vec![false; listing.blocks.len()];
    let entry = State { base: RSP, depth: 8, saved: 0 };
    let mut entries = vec![None; listing.blocks.len()];
    let mut pending = Vec::with_capacity(listing.blocks.len());
    pending.push((0, entry));
    while let Some((block, mut state)) = pending.pop() {
        if entries[block as usize].is_some() {
            continue;
        }
        // Past the probe loop, `rsp` has come down to `r11`.
        if block == 2 && state.base == R11 {
            state.base = RSP;
        }
        entries[block as usize] = Some(state);
        let data = listing.blocks[block as usize];
        let mut end = state;
        is_quiet[block as usize] = true;
        for code in listing.code[data.code.range()].iter().filter(|code| may_matter(code)) {
            end = step(end, block, code);
            is_quiet[block as usize] = false;
        }
        pending.extend(listing.successors[data.successors.range()].iter().map(|&next| (next, end)));
    }

    let pushes = frame.pushes.iter().zip(0..).map(|(&register, position)| (register, -16 - 8 * position));
    let saves = pushes.chain(frame.vector_saves.iter().copied());
    let mut told = entry;
    for (block, (data, state)) in (0..).zip(listing.blocks.iter().zip(entries)) {
        let mut state = state.unwrap_or(told);
        // What the last instruction changes is told at once, since padding may lie before the next block.
        let code = &listing.code[data.code.range()];
        for (done, code) in (0..).zip(code.iter().map(Some).chain((!code.is_empty()).then_some(None))) {
            if state != told {
                let mut tell = |rule| events.push(Event { block, done, rule });
                if state.base != told.base {
                    tell(Rule::Frame(state.base, state.depth));
                } else if state.depth != told.depth {
                    tell(Rule::Depth(state.depth));
                }
                for (register, offset) in
                    saves.clone().filter(|save| (state.saved ^ told.saved) & reg::bit(save.0) != 0)
                {
                    tell(if state.saved & reg::bit(register) == 0 {
                        Rule::Unsaved(register)
                    } else {
                        Rule::Saved(register, offset)
                    });
                }
                told = state;
            }
            let Some(code) = code.filter(|_| !is_quiet[block as usize]) else { break };
            state = step(state, block, code);
        }
    }
    events
}

#[inline]
fn advance(mut state: State, code: &Instr<Reg>, frame: &Frame, frame_pointer: bool, block: u32) -> State {
    let from_rsp = i32::from(state.base == RSP);
    match (code.op, code.args[0], code.args[1]) {
        (Op::Push, Arg::Reg(register, _), _) => {
            state.depth += 8 * from_rsp;
            state.saved |= reg::bit(register);
        }
        (Op::Pop, Arg::Reg(RBP, _), _) if frame_pointer => (state.base, state.depth) = (RSP, 8),
        (Op::Pop, ..) => state.depth -= 8 * from_rsp,
        (Op::Sub, Arg::Reg(RSP, _), Arg::Imm) => state.depth += code.imm as i32 * from_rsp,
        (Op::Add, Arg::Reg(RSP, _), Arg::Imm) => state.depth -= code.imm as i32 * from_rsp,
        (Op::Mov, Arg::Reg(RBP, _), Arg::Reg(RSP, _)) if frame_pointer => state.base = RBP,
        (Op::Lea, Arg::Reg(R11, _), _) if block == 0 && state.base == RSP && has_probe_loop(frame) => {
            (state.base, state.depth) = (R11, state.depth - code.address.displacement);
        }
        (Op::Movaps, Arg::Mem(_), Arg::Reg(register, _))
            if frame.vector_saves.iter().any(|save| save.0 == register) =>
        {
            state.saved |= reg::bit(register);
        }
        _ => {}
    }
    state
}
