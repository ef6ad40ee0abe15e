//! Random listings, sown with the rules' own patterns over a few registers.

use std::collections::BTreeSet;

use regcert_model::Reg;
use regcert_model::x64::{Address, Anchor, Arg, Boundary, Cond, Instr, Listing, Op, Size, reg};
use regcert_rules::{Condition, Form, Guard, Registers, Template, Var};

use crate::{Dice, assembly, rewrite_and_check};

const POOL: [Reg; 5] = [reg::RAX, reg::RCX, reg::RDX, reg::RBX, reg::R9];
/// Readers of flags, implicit operands and partial writes.
const NOISE: &str = "setb al; setle cl; seto dl; setp bl; sets r9b; cmove rax, rcx; cmova edx, ebx; adc rbx, 3; sbb ecx, ecx; \
    mov al, bl; mov cx, dx; mul rcx; mul bl; imul r9d; cdq; cqo; shl rdx, cl; sar eax, 0; rol ebx, 3; xchg rax, r9; inc cl; \
    bswap edx; xadd rcx, rbx; movq rax, xmm1; movsd xmm0, xmm1; cvtsi2sd xmm1, ecx; xorps xmm2, xmm2; cmp rax, rcx";

/// Values for a form's variables.
struct Values {
    registers: [usize; Var::LIMIT],
    constants: [i64; Var::LIMIT],
    cond: usize,
    index: Option<Reg>,
    target: u32,
}

impl Values {
    fn general(&self, var: Var) -> Reg {
        POOL[self.registers[var.index()]]
    }

    fn instruction(&self, template: &Template) -> Instr<Reg> {
        let shifts = matches!(template.op, Op::Shl | Op::Shr | Op::Sar | Op::Rol | Op::Ror);
        let mut instr = Instr::new(template.op, &[]);
        for (position, arg) in template.args.into_iter().enumerate() {
            instr.args[position] = match arg {
                Arg::Reg(var, Size::Xmmword) => Arg::Reg(reg::xmm(self.registers[var.index()] as u8), Size::Xmmword),
                Arg::Reg(_, size) if shifts && position == 1 => Arg::Reg(reg::RCX, size),
                Arg::Reg(var, size) => Arg::Reg(self.general(var), size),
                Arg::Mem(size) => Arg::Mem(size),
                Arg::Imm => Arg::Imm,
                Arg::Target => Arg::Target,
                _ => Arg::None,
            };
        }
        instr.imm = template.imm.as_ref().map_or(0, |imm| imm.value(&self.constants));
        instr.cond = template.condition.map(|condition| match condition {
            Condition::Fixed(cond) => cond,
            _ => Cond::ALL[self.cond],
        });
        if template.op == Op::Jcc {
            instr.address.anchor = Anchor::Label(self.target);
        }
        let Some(place) = &template.place else { return instr };
        instr.address.displacement = place.displacement.value(&self.constants) as i32;
        let address = &mut instr.address;
        match &place.registers {
            Registers::Any(_) => *address = Address::based(self.index.unwrap_or(reg::R15), address.displacement & 31),
            Registers::Exactly { base, index } => {
                address.base = base.map(|var| self.general(var));
                if let Some((var, scale)) = index {
                    (address.index, address.scale) = (Some(self.general(*var)), scale.value(&self.constants) as u8);
                }
            }
        }
        instr
    }
}

/// The pattern of `form`, with constants that can be encoded but need not pass its written guards.
fn instance(dice: &mut Dice, form: &Form, target: u32) -> Vec<Instr<Reg>> {
    for _ in 0..200 {
        let constants = std::array::from_fn(|_| if dice.below(2) == 0 { 1 << dice.below(4) } else { dice.number() });
        let fits = |guard: &Guard| match guard {
            Guard::Within(expr, least, most) => (*least..=*most).contains(&expr.value(&constants)),
            _ => true,
        };
        if !form.guards.iter().all(fits) {
            continue;
        }
        let registers = std::array::from_fn(|_| dice.below(POOL.len()));
        let index = (dice.below(8) == 0).then(|| dice.pick(&POOL));
        let values = Values { registers, constants, cond: dice.below(16), index, target };
        let code: Vec<_> = form.pattern.iter().map(|template| values.instruction(template)).collect();
        if code.iter().all(|instr| instr.address.scale.is_power_of_two()) {
            return code;
        }
    }
    Vec::new()
}

/// A few blocks and a `ret`. Without `loops` every jump goes forward.
pub fn listing(dice: &mut Dice, loops: bool) -> Listing {
    let (rules, noise) = (regcert_rules::built_in(), NOISE.split("; ").collect::<Vec<_>>());
    let mut listing = Listing::default();
    let count = 1 + dice.below(3);
    for block in 0..count {
        let earliest = if loops { 0 } else { block + 1 };
        let target = (earliest + dice.below(count + 1 - earliest)) as u32;
        let mut code: Vec<Instr<Reg>> = Vec::new();
        for _ in 0..1 + dice.below(4) {
            let forms = &rules[dice.below(rules.len())].forms;
            let form = &forms[dice.below(forms.len())];
            match dice.below(4) {
                _ if code.last().is_some_and(|last| last.op == Op::Jcc) => break,
                0 => code.push(assembly::instruction(dice.pick(&noise), &mut Vec::new())),
                _ => code.extend(instance(dice, form, target)),
            }
        }
        if code.last().is_none_or(|last| last.op != Op::Jcc) && dice.below(2) == 0 {
            let jump = Instr::new(Op::Jcc, &[Arg::Target]).with_address(Address::at(Anchor::Label(target), 0));
            code.push(jump.with_cond(dice.pick(&Cond::ALL)));
        }
        assembly::push_block(&mut listing, &code);
    }
    listing.boundaries.push(Boundary { reads: dice.word() as u32, writes: 0 });
    assembly::push_block(&mut listing, &[Instr::new(Op::Ret, &[])]);
    listing
}

/// That rewriting its own result changes little also shows that no rules undo one another.
#[test]
fn the_checker_follows_the_rewriter() {
    let (mut dice, mut fired) = (Dice::new(2), BTreeSet::new());
    for _ in 0..20_000 {
        let listing = listing(&mut dice, true);
        let records = rewrite_and_check(&listing).1;
        assert!(records.len() < 4 * listing.code.len(), "rules go in circles on {}", assembly::print(&listing));
        fired.extend(records.into_iter().map(|record| record.rule));
    }
    assert!(10 * fired.len() >= 9 * regcert_rules::built_in().len(), "only {} rules fired", fired.len());
}

#[cfg(feature = "simulator")]
mod running {
    use regcert_simulator::machine::{Emulator, Processor, Registers, SNIPPET_MEMORY, Stop};

    use super::*;

    /// The bytes of a listing whose jumps go forward, without its `ret`.
    fn bytes(listing: &Listing) -> Vec<u8> {
        // Built from the end, so that each target's distance from the end is known.
        let (mut code, mut distances) = (Vec::new(), vec![0; listing.blocks.len()]);
        for (index, block) in listing.blocks.iter().enumerate().rev().skip(1) {
            for instr in listing.code[block.code.range()].iter().rev() {
                let own = match (instr.cond, instr.address.anchor) {
                    (Some(cond), Anchor::Label(target)) => {
                        let offset = (code.len() - distances[target as usize]) as u32;
                        [&[0x0f, 0x80 + cond as u8][..], &offset.to_le_bytes()].concat()
                    }
                    _ => regcert_x64::encode::instruction(instr).unwrap_or_else(|error| panic!("{instr}: {error}")),
                };
                code.splice(..0, own);
            }
            distances[index] = code.len();
        }
        code
    }

    /// The registers that `ret` reads, and memory; `None` after a fault.
    fn outcome(
        emulator: &mut Emulator,
        listing: &Listing,
        start: &Registers,
        memory: &[u8],
    ) -> Option<(Vec<u128>, Vec<u8>)> {
        let (mut registers, mut memory) = (start.clone(), memory.to_vec());
        let stop = emulator.run_snippet(&bytes(listing), &mut registers, &mut memory).unwrap();
        let values = registers.general.map(u128::from).into_iter().chain(registers.vector).enumerate();
        let read = values.filter(|(bit, _)| listing.boundaries[0].reads >> bit & 1 == 1);
        (stop == Stop::Halted).then(|| (read.map(|(_, value)| value).collect(), memory))
    }

    /// This tests what the proofs take on trust: matching, liveness and the argument that joins them.
    #[test]
    fn rewritten_code_behaves_as_before() {
        let (mut dice, mut emulator, mut compared) = (Dice::new(3), Emulator::new().unwrap(), 0);
        for _ in 0..12_000 {
            let listing = listing(&mut dice, false);
            let mut start = Registers::default();
            let pointer = SNIPPET_MEMORY + 64;
            start.general = std::array::from_fn(|_| if dice.below(3) == 0 { pointer } else { dice.number() as u64 });
            start.vector = std::array::from_fn(|_| u128::from(dice.word()) << 64 | u128::from(dice.word()));
            (start.general[15], start.flags) = (pointer, dice.word() & 0x8d5);
            let memory: Vec<_> = (0..32).flat_map(|_| dice.number().to_le_bytes()).collect();
            let Some(before) = outcome(&mut emulator, &listing, &start, &memory) else { continue };
            let rewritten = rewrite_and_check(&listing).0;
            // An address that strays from `memory` sees what earlier runs left there, so fresh emulators decide.
            let afresh = |listing| outcome(&mut Emulator::new().unwrap(), listing, &start, &memory);
            let agree = outcome(&mut emulator, &rewritten, &start, &memory) == Some(before)
                || afresh(&listing) == afresh(&rewritten);
            assert!(agree, "{}\n=> {}\n{start:x?}", assembly::print(&listing), assembly::print(&rewritten));
            compared += 1;
        }
        assert!(compared > 6000, "only {compared} listings ran");
    }
}
