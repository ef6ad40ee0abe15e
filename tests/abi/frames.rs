//! Random functions in assembly that keep their convention, in the many ways that people write them.

use regcert_checker::audit::Abi;

use crate::tools::Dice;

/// Out of the function, where the harness plays a callee.
const OUTSIDE: &str = ". + 0x100000";
const LOCALS: usize = 48;

#[derive(Clone, Copy, PartialEq)]
enum Frame {
    Fixed,
    /// With `rbp` as the frame pointer, and perhaps `alloca`.
    Pointer,
    /// With the old `rsp` kept in the frame.
    Realigned,
}

struct Writer<'a> {
    dice: &'a mut Dice,
    lines: Vec<String>,
    /// The registers that the body may change.
    free: Vec<&'static str>,
    free_vectors: Vec<usize>,
    /// Where the variables start, above the home space.
    locals: usize,
}

pub fn function(dice: &mut Dice, abi: Abi) -> String {
    let is_win64 = abi == Abi::Win64;
    let frame = dice.pick(&[Frame::Fixed, Frame::Pointer, Frame::Realigned]);
    let mut candidates = vec!["rbx", "r12", "r13", "r14", "r15"];
    candidates.extend(["rsi", "rdi"].into_iter().filter(|_| is_win64));
    candidates.extend((frame != Frame::Pointer).then_some("rbp"));
    let (pushed, rest): (Vec<&str>, Vec<&str>) = candidates.into_iter().partition(|_| dice.below(3) == 0);
    let stored: Vec<&str> = rest.into_iter().filter(|_| dice.below(3) == 0).collect();
    let vectors: Vec<usize> = (6..16).filter(|_| is_win64 && dice.below(4) == 0).collect();

    // From rsp up: home space, variables, vector saves, other saves, the old rsp.
    let locals = if is_win64 { 32 } else { 0 };
    let first_stored = locals + LOCALS + 16 * vectors.len();
    let old_rsp = first_stored + 8 * stored.len();
    let pushes = pushed.len() + usize::from(frame == Frame::Pointer);
    let size = (old_rsp + 8).next_multiple_of(16) + if pushes % 2 == 0 { 8 } else { 0 };

    // Each step of the prologue, with what undoes it.
    let mut steps = Vec::new();
    if frame == Frame::Pointer {
        steps.push(("push rbp; mov rbp, rsp".to_owned(), dice.pick(&["pop rbp", "leave"]).to_owned()));
    }
    steps.extend(pushed.iter().map(|register| (format!("push {register}"), format!("pop {register}"))));
    steps.push(match frame {
        Frame::Realigned => (
            format!("mov rax, rsp; sub rsp, {size}; and rsp, -{}; mov [rsp+{old_rsp}], rax", dice.pick(&[16, 32, 64])),
            format!("mov rsp, [rsp+{old_rsp}]"),
        ),
        _ => (format!("sub rsp, {size}"), format!("add rsp, {size}")),
    });
    let mut save = |instruction, register: String, offset| {
        steps.push((
            format!("{instruction} [rsp+{offset}], {register}"),
            format!("{instruction} {register}, [rsp+{offset}]"),
        ));
    };
    vectors
        .iter()
        .enumerate()
        .for_each(|(index, number)| save("movups", format!("xmm{number}"), locals + LOCALS + 16 * index));
    stored
        .iter()
        .enumerate()
        .for_each(|(index, register)| save("mov", (*register).to_owned(), first_stored + 8 * index));
    if frame == Frame::Pointer && dice.below(2) == 0 {
        let allocate = format!("mov eax, edx; and eax, 0x70; add rax, {}; sub rsp, rax", locals + LOCALS);
        steps.push((allocate, format!("lea rsp, [rbp-{}]", size + 8 * pushed.len())));
    }

    let free = [&["rax", "r10", "r11"], &pushed[..], &stored[..]].concat();
    let lines = steps.iter().map(|step| step.0.clone()).collect();
    let mut writer = Writer { dice, lines, free, free_vectors: [&[0, 1], &vectors[..]].concat(), locals };
    writer.lines.push("test dl, 16; jz 9f".to_owned());
    for label in ["9:", ""] {
        (0..=writer.dice.below(5)).for_each(|_| writer.statement());
        writer.lines.extend(steps.iter().rev().map(|step| step.1.clone()));
        let leave = if writer.dice.below(4) == 0 { format!("jmp {OUTSIDE}") } else { "ret".to_owned() };
        writer.lines.extend([leave, label.to_owned()]);
    }
    writer.lines.join("\n")
}

impl Writer<'_> {
    fn statement(&mut self) {
        let (register, vector) = (self.dice.pick(&self.free), self.dice.pick(&self.free_vectors));
        let slot = self.locals + 16 * self.dice.below(LOCALS / 16);
        self.lines.push(match self.dice.below(11) {
            0 => format!("mov [rsp+{slot}+8], {register}"),
            1 => format!("movups [rsp+{slot}], xmm{vector}"),
            2 => format!("lea {register}, [rsp+{slot}]; mov dword ptr [{register}+12], 7"),
            3 => format!("add {register}, [rsp+{slot}]; pcmpeqd xmm{vector}, xmm{vector}"),
            4 | 5 => format!("call {OUTSIDE}"),
            6 => format!("push {register}; xor {register}, rdx; pop {register}"),
            7 => format!("mov ecx, 2; 1: lea {register}, [rcx+5]; dec ecx; jnz 1b"),
            8 => format!("std; mov {register}, 1; cld"),
            9 => format!("movq mm0, rdx; movq {register}, mm0; emms"),
            _ => format!("test cl, 16; jz 1f; mov {register}, rdx; 1:"),
        });
    }
}
