//! Sixteen faults that other compilers have shipped, planted in this one's output.
//!
//! A fault is planted in the listing or the bytes under an honest certificate, or before the listing. Then the compiler
//! finishes the work, so the certificate is a forgery that agrees with its wrong bytes.

use regcert_checker::certify::Certifier;
use regcert_model::x64::reg::{R11, RAX, RDX, RSP, xmm};
use regcert_model::x64::{Arg, Cond, Instr, Op, Size, Virtual};
use regcert_model::{Area, Class, Edit, Inst, InstKind, Loc, Reg, RegSet, Slot, Type};

use crate::stages::{Staged, assert_rejected};
use crate::support::assert_proved;

fn is_stack_access(instr: &Instr<Reg>, op: Op, position: usize) -> bool {
    instr.op == op && matches!(instr.args[position], Arg::Mem(_)) && instr.address.base == Some(RSP)
}

fn carry(to: Loc, from: Loc) -> Edit {
    Edit::Move { to, from, ty: None }
}

#[test]
fn fault_01_a_zero_extended_value_is_reloaded_with_its_sign() {
    let mut staged = Staged::new("crowded");
    let mut listed = staged.list();
    let at = listed.find(|instr| is_stack_access(instr, Op::Mov, 1));
    let reload = &mut listed.listing.code[at];
    (reload.op, reload.args[1]) = (Op::Movsxd, Arg::Mem(Size::Dword));
    assert_rejected(&listed.check(), "bytes", "but found `movsxd");

    // No edit extends a sign, so the nearest forgery reloads only the low half.
    for (_, edit) in &mut staged.claim.solution.edits {
        if let Edit::Move { from: Loc::Slot(_), ty, .. } = edit {
            *ty = Some(Type::I32);
        }
    }
    assert_rejected(&staged.finish(), "value", "");
}

#[test]
fn fault_02_a_slot_for_a_double_gets_sixteen_bytes() {
    let mut staged = Staged::new("floats");
    let mut listed = staged.list();
    let at = listed.find(|instr| is_stack_access(instr, Op::Movsd, 0));
    let spill = &mut listed.listing.code[at];
    (spill.op, spill.args[0]) = (Op::Movups, Arg::Mem(Size::Xmmword));
    assert_rejected(&listed.check(), "bytes", "but found `movups");

    let lower = staged.spills(Class::Float).into_iter().min_by_key(|(_, slot)| slot.offset);
    let Some((&mut Edit::Move { from, .. }, slot)) = lower else { panic!("nothing is spilled") };
    staged.insert(staged.first(Op::Call), [carry(Loc::Slot(Slot { size: 16, ..slot }), from)]);
    assert_rejected(&staged.finish(), "value", "");
}

#[test]
fn fault_03_a_spill_of_four_bytes_is_reloaded_as_eight() {
    let mut staged = Staged::new("crowded");
    let mut listed = staged.list();
    let at = listed.find(|instr| is_stack_access(instr, Op::Mov, 0));
    let Arg::Reg(source, _) = listed.listing.code[at].args[1] else { panic!("a spill stores a register") };
    listed.listing.code[at].args = [Arg::Mem(Size::Dword), Arg::Reg(source, Size::Dword), Arg::None];
    assert_rejected(&listed.check(), "bytes", "expected `mov qword");

    if let Edit::Move { ty, .. } = staged.spills(Class::Int).remove(0).0 {
        *ty = Some(Type::I32);
    }
    assert_rejected(&staged.finish(), "value", "");
}

#[test]
fn fault_04_one_scratch_register_breaks_a_cycle_and_copies_a_slot() {
    let [scratch, first, second] = [R11, RAX, RDX].map(Loc::Reg);
    let [from, to] = [0, 8].map(|offset| Loc::Slot(Slot { area: Area::Incoming, offset, size: 8 }));
    // The results are exchanged twice, and a stack argument is copied after this many of the moves.
    let with_copy_after = |moves: usize| {
        let mut edits = vec![Edit::Swap(RAX, RDX), carry(scratch, first), carry(first, second), carry(second, scratch)];
        edits.splice(moves..moves, [carry(scratch, from), carry(to, scratch)]);
        let mut staged = Staged::new("pair");
        staged.insert(staged.first(Op::Ret), edits);
        staged.finish()
    };
    assert_proved(&with_copy_after(4));
    assert_rejected(&with_copy_after(2), "value", "");
}

#[test]
fn fault_05_a_back_edge_copy_lands_before_the_branch() {
    let mut staged = Staged::new("exchange");
    let edits: Vec<_> = staged.claim.solution.edge_edits.drain(..).map(|(_, edit)| edit).collect();
    assert!(!edits.is_empty());
    staged.insert(staged.first(Op::Jcc), edits);
    assert_rejected(&staged.finish(), "value", "");
}

#[test]
fn fault_06_parameters_that_are_equal_only_on_the_back_edge_share_a_register() {
    let mut staged = Staged::new("converge");
    let stores: Vec<_> = staged.all(Op::Mov).into_iter().map(|store| staged.operands(store).end - 1).collect();
    let locations = &mut staged.claim.solution.locations;
    locations[stores[1]] = locations[stores[0]];
    assert_rejected(&staged.finish(), "value", "");
}

#[test]
fn fault_07_an_instruction_destroys_a_register_that_it_does_not_list() {
    let mut staged = Staged::new("tenth");
    let multiply = staged.first(Op::Mul);
    staged.claim.function.problem.insts[multiply.index()].clobbers.take().expect("the low half is a clobber");
    assert_rejected(&staged.finish(), "effects", "it writes rax, which is neither a result nor a clobber");
}

#[test]
fn fault_08_setcc_is_taken_to_define_a_whole_register() {
    let mut staged = Staged::new("less");
    let result = staged.operands(staged.first(Op::Setcc)).start;
    let problem = &mut staged.claim.function.problem;
    problem.operands[result].ty = Type::I32;
    problem.values[problem.operands[result].value.index()] = Type::I32;
    assert_rejected(&staged.finish(), "effects", "has 4 bytes, of which it defines 1");
}

#[test]
fn fault_09_a_zero_is_made_with_xor_between_a_compare_and_its_use() {
    let mut staged = Staged::new("choose");
    let (problem, user) = (&staged.claim.function.problem, staged.first(Op::Cmovcc));
    let zero = Inst::new(problem.insts.iter().position(|inst| inst.kind == InstKind::Const).unwrap());
    let value = problem.operands_of(zero)[0].value;
    staged.insert(user, [Edit::Remat { to: Loc::Reg(R11), value }]);
    assert_proved(&staged.clone().finish());

    let mut listed = staged.list();
    let at = listed.find(|instr| instr.op == Op::Cmovcc) - 1;
    listed.listing.code[at] = Instr::new(Op::Xor, &[Arg::Reg(R11, Size::Dword); 2]);
    assert_rejected(&listed.check(), "bytes", "but found `xor");
    listed.claim_rule("zero-by-xor", at);
    assert_rejected(&listed.check(), "rewrite", "its guard does not hold");

    staged.claim.function.code[zero.index()] = Instr::new(Op::Xor, &[Arg::Reg(Virtual::Operand(0), Size::Dword); 2]);
    assert_rejected(&staged.finish(), "flags", "it must leave the flags alone");
}

#[test]
fn fault_10_a_slot_is_reused_after_setjmp() {
    let mut staged = Staged::new("twice");
    let slot = staged.spills(Class::Float)[0].1;
    let is_later = |call: &Inst| staged.claim.function.problem.insts[call.index()].kind == InstKind::Plain;
    let later = staged.all(Op::Call).into_iter().find(is_later).unwrap();
    let argument = staged.claim.solution.locations[staged.operands(later).start];
    staged.insert(later, [carry(Loc::Slot(slot), argument)]);
    assert_rejected(&staged.clone().finish(), "value", "");

    // No path of the graph shows it: only the second return does.
    staged.claim.function.problem.insts.iter_mut().for_each(|inst| {
        inst.kind = if inst.kind == InstKind::ReturnsTwice { InstKind::Plain } else { inst.kind };
    });
    assert_proved(&staged.finish());
}

#[test]
fn fault_11_sil_without_a_rex_prefix_is_dh() {
    let reports = Staged::new("store_byte").list().check_bytes(|encoded| assert_eq!(encoded.bytes.remove(0), 0x40));
    assert_rejected(&reports, "bytes", "sil`, but found `mov [rdi],dh`");
}

#[test]
fn fault_12_a_huge_frame_overflows_its_immediate() {
    const HUGE: u32 = 0xa000_0000;
    let mut listed = Staged::new("big_frame").list();
    for instr in
        listed.listing.code.iter_mut().filter(|instr| instr.args[..2] == [Arg::Reg(RSP, Size::Qword), Arg::Imm])
    {
        instr.imm += i64::from(HUGE as i32);
    }
    assert_rejected(&listed.check(), "bytes", "expected `sub rsp");
    listed.claim().function.objects[0].size += HUGE;
    listed.claim().frame.size += HUGE;
    assert_rejected(&listed.check(), "frame", "passes 2 GiB");
}

#[test]
fn fault_13_a_comparison_is_shifted_until_its_constant_wraps() {
    let mut staged = Staged::new("above_all");
    let (compare, branch) = (staged.first(Op::Cmp), staged.first(Op::Jcc));
    staged.claim.function.code[compare.index()].imm = i32::MAX.into();
    staged.claim.function.code[branch.index()].cond = Some(Cond::G);
    let mut listed = staged.list();
    assert_proved(&listed.check());

    let at = listed.find(|instr| instr.op == Op::Cmp);
    let [compare, branch, ..] = &mut listed.listing.code[at..] else { panic!("a branch follows") };
    compare.imm = i32::MIN.into();
    branch.cond = Some(if branch.cond == Some(Cond::G) { Cond::Ge } else { Cond::L });
    assert_rejected(&listed.check(), "bytes", "2147483647`, but found `cmp");
    listed.claim_rule("compare-128", at);
    assert_rejected(&listed.check(), "rewrite", "do not match its pattern");
}

#[test]
fn fault_14_a_rule_for_32_bits_drops_the_extension_of_a_byte() {
    let mut listed = Staged::new("widen").list();
    let at = listed.find(|instr| instr.op == Op::Movzx);
    let extension = &mut listed.listing.code[at];
    let Arg::Reg(source, Size::Byte) = extension.args[1] else { panic!("it extends a byte in a register") };
    (extension.op, extension.args[1]) = (Op::Mov, Arg::Reg(source, Size::Dword));
    assert_rejected(&listed.check(), "bytes", "expected `movzx");
    for (rule, at) in [("upper-half-clear", at - 1), ("needless-extension", at), ("needless-widening", at)] {
        listed.claim().rewrites.clear();
        listed.claim_rule(rule, at);
        assert_rejected(&listed.check(), "rewrite", "cannot be applied");
    }
}

#[test]
fn fault_15_xmm6_and_xmm7_are_taken_to_be_caller_saved_on_win64() {
    let mut staged = Staged::new("windows");
    assert!(staged.claim.solution.saves.contains(xmm(6)));
    staged.claim.frame.vector_saves.clear();
    assert_rejected(&staged.list().check(), "callee-saved", "it writes xmm");
    staged.claim.solution.saves = RegSet::EMPTY;
    assert_rejected(&staged.finish(), "callee-saved", "xmm");
}

#[test]
fn fault_16_a_solution_survives_from_one_function_into_the_next() {
    let (first, mut second) = (Staged::new("first"), Staged::new("second"));
    let honest = second.claim.clone();
    second.claim.solution = first.claim.solution.clone();
    assert_rejected(&second.clone().finish(), "value", "");

    // Nor does the checker carry anything over, whether it accepts or rejects.
    let mut certifier = Certifier::default();
    let verdicts = [&first.claim, &second.claim, &honest, &second.claim].map(|claim| certifier.function(claim).is_ok());
    assert_eq!(verdicts, [true, false, true, false]);
}
