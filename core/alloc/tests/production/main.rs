//! `pack` and `greedy` on cases whose answers are known. Every solution is checked.

use regcert_alloc::{
    Allocator, Context, Cost, Decision, Error, Event, Feature, Options, allocatable_registers, limit_registers,
};
use regcert_model::{Class, Edit, Inst, Loc, Machine, MachineKind, Problem, Reg, Solution, Value};

const BOTH: [Allocator; 2] = [Allocator::Pack, Allocator::Greedy];

fn cases(name: &str) -> Vec<Problem> {
    let text = std::fs::read_to_string(format!("../../corpus/allocations/production/{name}.ra")).unwrap();
    regcert_model::text::read(&text).unwrap().into_iter().map(|function| function.problem).collect()
}

struct Solved {
    problem: Problem,
    solution: Solution,
    cost: Cost,
    decisions: Vec<Decision>,
}

impl Solved {
    fn new(problem: Problem, options: impl Into<Options>) -> Self {
        let mut context = Context::new();
        let solution = context.allocate(&problem, options.into().traced()).unwrap();
        regcert_checker::replay::check(&problem, &solution).unwrap();
        let cost = regcert_alloc::cost(&problem, &solution).unwrap();
        Self { problem, solution, cost, decisions: context.decisions().to_vec() }
    }

    fn case(name: &str, options: impl Into<Options>) -> Self {
        Self::new(cases(name).remove(0), options)
    }

    fn value(&self, name: &str) -> Value {
        Value::new(self.problem.names.values.iter().position(|other| other == name).unwrap())
    }

    /// The edits that run whenever the named block does, or goes round to itself.
    fn edits_in(&self, name: &str) -> Vec<Edit> {
        let index = self.problem.names.blocks.iter().position(|other| other == name).unwrap();
        let block = &self.problem.blocks[index];
        let inside = self.solution.edits.iter().filter(|(inst, _)| block.insts.range().contains(&inst.index()));
        let round = self.solution.edge_edits.iter().filter(|(edge, _)| {
            block.edges.range().contains(&edge.index()) && self.problem.edges[edge.index()].target.index() == index
        });
        inside.map(|&(_, edit)| edit).chain(round.map(|&(_, edit)| edit)).collect()
    }

    fn memory_accesses(&self) -> u64 {
        self.cost.spills + self.cost.reloads
    }
}

#[test]
fn a_value_crosses_a_call_in_the_one_register_that_is_saved() {
    for allocator in BOTH {
        let Solved { solution, cost, .. } = Solved::case("across_a_call", allocator);
        let [(_, Edit::Move { to: Loc::Reg(reg), from: Loc::Reg(_), .. })] = solution.edits[..] else {
            panic!("{allocator}: {:?}", solution.edits)
        };
        assert_eq!(solution.saves.iter().collect::<Vec<_>>(), [reg]);
        assert_eq!((cost.spills, cost.reloads), (0, 0));
        assert!((cost.total - 2.6).abs() < 1e-6);
    }
}

#[test]
fn a_float_crosses_a_call_on_the_stack_or_in_a_saved_register() {
    for allocator in BOTH {
        let [sysv, win64] = cases("float_across_a_call").try_into().unwrap();
        let sysv = Solved::new(sysv, allocator);
        assert_eq!((sysv.cost.spills, sysv.cost.reloads, sysv.cost.saves), (1, 1, 0), "{allocator}");
        let win64 = Solved::new(win64, allocator);
        assert_eq!(win64.memory_accesses(), 0, "{allocator}");
        let saves: Vec<_> = win64.solution.saves.iter().collect();
        assert!(matches!(saves[..], [reg] if reg.class() == Class::Float && reg.number() >= 6), "{allocator}");
    }
}

#[test]
fn a_hole_is_used() {
    let is_spilled = |decision: &Decision| matches!(decision.event, Event::Spilled { .. });
    for allocator in BOTH {
        let solved = Solved::case("hole", allocator);
        assert!(solved.cost.total == 0.0 && !solved.decisions.iter().any(is_spilled), "{allocator}");
    }
    assert!(
        Solved::case("hole", Options::new(Allocator::Pack).without(Feature::Holes)).decisions.iter().any(is_spilled)
    );
}

#[test]
fn of_fourteen_values_pack_assigns_three_to_the_stack_and_greedy_none() {
    let pack = Solved::case("fourteen", Allocator::Pack);
    let spilled = pack.decisions.iter().filter(|decision| matches!(decision.event, Event::Spilled { .. }));
    assert_eq!(spilled.count(), 3);
    // With a fixed frame, no frame pointer is reserved.
    let mut problem = pack.problem;
    problem.machine = Machine::new(MachineKind::X64SysV);
    assert_eq!(Solved::new(problem, Allocator::Greedy).memory_accesses(), 0);
}

#[test]
fn summing_an_array_needs_few_moves() {
    for (allocator, most) in [(Allocator::Pack, 3), (Allocator::Greedy, 0)] {
        let solved = Solved::case("sum", allocator);
        assert!(solved.cost.moves <= most && solved.memory_accesses() == 0, "{allocator}: {:?}", solved.cost);
        assert_eq!(solved.edits_in("body"), [], "{allocator}");
    }
}

#[test]
fn greedy_splits_around_a_cold_call() {
    let greedy = Solved::case("cold_call", Allocator::Greedy);
    assert_eq!([greedy.edits_in("head"), greedy.edits_in("latch")], [[], []]);
    assert!(greedy.cost.total < 100.0 && Solved::case("cold_call", Allocator::Pack).cost.total > 10_000.0);
}

#[test]
fn greedy_splits_around_a_loop() {
    let solved = Solved::case("around_a_loop", Allocator::Greedy);
    assert_eq!(solved.edits_in("body"), []);
    assert_eq!((solved.cost.spills, solved.cost.reloads), (1, 1));
    let idle = solved.value("idle");
    assert!(
        solved
            .decisions
            .iter()
            .any(|decision| decision.value == idle && matches!(decision.event, Event::Restored { .. }))
    );
}

#[test]
fn a_constant_is_computed_again_and_never_stored() {
    for allocator in BOTH {
        let solved = Solved::case("constant", allocator);
        assert_eq!((solved.memory_accesses(), solved.solution.frame), (0, Some(0)), "{allocator}");
        assert_eq!(
            Solved::case("constant", Options::new(allocator).without(Feature::Rematerialization)).memory_accesses(),
            2
        );
    }
}

#[test]
fn greedy_leaves_an_early_exit_without_a_frame() {
    let solved = Solved::case("early_exit", Allocator::Greedy);
    assert_eq!([solved.edits_in("entry"), solved.edits_in("leave"), solved.edits_in("again")], [[], [], []]);
    let entry = &solved.solution.locations[..solved.problem.insts[2].operands.range().end];
    assert!(entry.iter().all(|&at| matches!(at, Loc::Reg(reg) if !solved.solution.saves.contains(reg))));
}

#[test]
fn every_feature_can_be_turned_off_and_swaps_refused() {
    let names = ["across_a_call", "around_a_loop", "cold_call", "early_exit", "fourteen", "rotation", "sum"];
    for (name, allocator) in names.into_iter().flat_map(|name| BOTH.map(|allocator| (name, allocator))) {
        for &feature in allocator.features() {
            let Solved { solution, .. } = Solved::case(name, Options::new(allocator).without(feature).without_swaps());
            let mut edits =
                solution.edits.iter().map(|(_, edit)| edit).chain(solution.edge_edits.iter().map(|(_, edit)| edit));
            assert!(!edits.any(|edit| matches!(edit, Edit::Swap(..))), "{name}, {allocator}, {feature:?}");
        }
    }
}

#[test]
fn fixed_slots_that_contradict_each_other_are_refused() {
    for &allocator in Allocator::ALL {
        for problem in cases("contradictory_slots") {
            let outcome = Context::new().allocate(&problem, allocator);
            assert!(matches!(outcome, Err(Error::MalformedInst { inst: Inst(1), .. })), "{}", problem.name);
        }
        cases("compatible_slots").into_iter().for_each(|problem| _ = Solved::new(problem, allocator));
    }
}

#[test]
fn a_result_fixed_to_a_stack_pointer_is_listed_as_saved() {
    for (machine, reg) in [
        ("x86_64-sysv", "rsp"),
        ("x86_64-win64", "rsp"),
        ("aarch64", "sp"),
        ("riscv64", "sp"),
        ("riscv64", "gp"),
        ("riscv64", "tp"),
    ] {
        let text = format!("machine {machine}\nfunction f\nblock entry:\n    args def a:{reg}\n    ret use a\n");
        let problem = regcert_model::text::read(&text).unwrap().remove(0).problem;
        for &allocator in Allocator::ALL {
            assert_eq!(Solved::new(problem.clone(), allocator).cost.saves, 1, "{machine} {reg} {allocator}");
        }
    }
}

#[test]
fn impossible_and_malformed_problems_get_typed_errors() {
    for allocator in BOTH {
        let error = |problem: &Problem| Context::new().allocate(problem, allocator).unwrap_err();
        let [other_class, twice, unsplittable] = &cases("refused")[..] else { panic!() };
        assert!(matches!(error(other_class), Error::MalformedInst { inst: Inst(0), .. }));
        assert_eq!(error(twice), Error::TooFewRegisters(Inst(1)));
        assert!(matches!(error(unsplittable), Error::Unsplittable(_)));
        assert!(matches!(error(&Problem::default()), Error::Malformed(_)));

        let mut undefined = cases("across_a_call").remove(0);
        undefined.operands[1].value = undefined.operands[0].value;
        assert_eq!(error(&undefined), Error::Undefined(Value(1)));
        undefined.operands[1].value = Value(99);
        assert_eq!(error(&undefined).inst(), Some(Inst(0)));
    }
}

#[test]
fn a_register_budget_keeps_both_kinds() {
    let mut machine = Machine::new(MachineKind::X64SysV);
    limit_registers(&mut machine, 5);
    let left = allocatable_registers(&machine).unwrap();
    let ints: Vec<_> = left.iter().filter(|reg| reg.class() == Class::Int).map(Reg::number).collect();
    assert_eq!((ints, left.mask(Class::Float).count_ones()), (vec![0, 1, 2, 3, 5], 5));
}
