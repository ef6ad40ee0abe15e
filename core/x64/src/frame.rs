//! Lays out the stack frame. Spill slots and small variables go nearest to `rsp`, where their addresses are short.

use regcert_model::x64::{Frame, Op, reg};
use regcert_model::{Class, Solution, Type};

use crate::{Error, Selected};

/// The most bytes in a stack frame. Any offset into it then fits a 32-bit displacement, with room to spare.
pub const MAX_FRAME: u32 = 1 << 30;
pub(crate) const PAGE: u32 = 4096;
/// A larger frame is probed by a loop.
const MOST_UNROLLED_PAGES: u32 = 4;
const RED_ZONE: u64 = 128;

/// The frame for `selected` under `solution`.
pub fn plan_frame(selected: &Selected, solution: &Solution) -> Result<Frame, Error> {
    let function = &selected.function;
    let mut frame = Frame::default();
    let is_pushed =
        |&saved: &_| Class::Int == regcert_model::Reg::class(saved) && !(function.frame_pointer && saved == reg::RBP);
    frame.pushes.extend(function.frame_pointer.then_some(reg::RBP));
    frame.pushes.extend(solution.saves.iter().filter(is_pushed));

    let pushed = 8 + 8 * frame.pushes.len() as u64;
    let mut depth = pushed;
    let mut take = |size: u32, align: u32| {
        depth = (depth + u64::from(size)).next_multiple_of(align.into());
        (depth as i32).wrapping_neg()
    };
    let vectors = solution.saves.iter().filter(|saved| saved.class() != Class::Int);
    frame.vector_saves = vectors.map(|saved| (saved, take(16, 16))).collect();
    let mut largest_first: Vec<_> = (0..function.objects.len()).collect();
    largest_first.sort_by_key(|&index| std::cmp::Reverse(function.objects[index].size));
    frame.objects = vec![0; function.objects.len()];
    for index in largest_first {
        frame.objects[index] = take(function.objects[index].size, function.objects[index].align);
    }
    let spills = solution.frame.unwrap_or(0);
    frame.spills = take(spills, if spills >= 16 && function.problem.values.contains(&Type::V128) { 16 } else { 8 });

    let is_leaf =
        !function.frame_pointer && function.outgoing == 0 && function.code.iter().all(|code| code.op != Op::Call);
    if !is_leaf {
        take(function.outgoing, 16);
    }
    if depth > MAX_FRAME.into() {
        return Err(Error::FrameTooLarge { bytes: depth });
    }
    let fits_red_zone = is_leaf && selected.red_zone && depth - pushed <= RED_ZONE;
    frame.size = if fits_red_zone { 0 } else { (depth - pushed) as u32 };
    Ok(frame)
}

/// Whether the prologue of `frame` has a loop, and so is three blocks of the listing.
pub(crate) fn has_probe_loop(frame: &Frame) -> bool {
    frame.size / PAGE > MOST_UNROLLED_PAGES
}
