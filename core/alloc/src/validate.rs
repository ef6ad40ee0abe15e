//! Refuses a problem whose arrays do not fit together, so that no later phase indexes out of bounds.

use regcert_model::{Area, Constraint, Edge, Inst, InstKind, Operand, Problem, Role, Span, Value};

use crate::Error;

/// Positions are twice the instruction's index, and must fit 32 bits.
const MOST_INSTS: usize = 1 << 30;

pub(crate) fn validate(problem: &Problem) -> Result<(), Error> {
    check_shape(problem).map_err(Error::Malformed)?;
    for inst in (0..problem.insts.len()).map(Inst::new) {
        check_inst(problem, inst).map_err(|cause| Error::MalformedInst { inst, cause })?;
    }
    for edge in (0..problem.edges.len()).map(Edge::new) {
        check_edge(problem, edge).map_err(|cause| Error::MalformedEdge { edge, cause })?;
    }
    Ok(())
}

#[inline]
fn require(holds: bool, cause: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(cause) }
}

/// Whether the spans follow one another and cover `0..len`.
fn tiles(mut spans: impl Iterator<Item = Span>, len: usize) -> bool {
    spans.try_fold(0, |at, span| (span.start == at && span.end >= at).then_some(span.end)) == Some(len as u32)
}

fn check_shape(problem: &Problem) -> Result<(), &'static str> {
    let blocks = || problem.blocks.iter();
    let known = |value: &Value| value.index() < problem.values.len();
    require(
        problem.blocks.first().is_some_and(|entry| entry.params.is_empty()),
        "it needs an entry without parameters",
    )?;
    require(problem.insts.len() < MOST_INSTS, "it has too many instructions")?;
    require(blocks().all(|block| !block.insts.is_empty()), "a block has no instruction")?;
    require(blocks().filter_map(|block| block.freq).all(|freq| freq >= 0.0), "a frequency is negative or no number")?;
    let tiled = tiles(blocks().map(|block| block.insts), problem.insts.len())
        && tiles(blocks().map(|block| block.params), problem.params.len())
        && tiles(blocks().map(|block| block.edges), problem.edges.len())
        && tiles(problem.insts.iter().map(|inst| inst.operands), problem.operands.len());
    require(tiled, "blocks and instructions must own consecutive runs of their arrays")?;
    require(problem.fixed_slots.iter().all(|slot| slot.area != Area::Stack), "a fixed slot is in the spill area")?;
    require(problem.params.iter().chain(&problem.args).all(known), "a parameter or argument is no value")
}

#[inline]
fn check_inst(problem: &Problem, inst: Inst) -> Result<(), &'static str> {
    let (data, operands) = (problem.insts[inst.index()], problem.operands_of(inst));
    require(data.clobbers.is_none_or(|index| (index as usize) < problem.clobbers.len()), "its clobbers do not exist")?;
    for operand in operands {
        require(operand.value.index() < problem.values.len(), "an operand is no value")?;
        match operand.constraint {
            Constraint::Reg | Constraint::Any | Constraint::Stack | Constraint::Fixed(_) => {}
            Constraint::Choice(index) => require(usize::from(index) < problem.choices.len(), "no such choice")?,
            Constraint::Slot(index) => require(usize::from(index) < problem.fixed_slots.len(), "no such fixed slot")?,
            Constraint::Reuse(index) => {
                let reads = operands.get(usize::from(index)).is_some_and(|input| !input.role.writes());
                require(operand.role.writes() && reads, "`reuse` must tie a result to an input")?;
            }
            _ => return Err("a constraint is not supported"),
        }
    }
    match (data.kind, operands) {
        (InstKind::Copy, [Operand { role: Role::Def, .. }, Operand { role: Role::Use, .. }]) => Ok(()),
        (InstKind::Copy, [Operand { role: Role::Use, .. }, Operand { role: Role::Def, .. }]) => Ok(()),
        (InstKind::Copy, _) => Err("a `copy` has one `def` and one `use`"),
        (InstKind::Const | InstKind::Undef, _) => require(
            matches!(operands, [only] if only.role.writes()),
            "a `const` or `undef` has one result and no input",
        ),
        _ => Ok(()),
    }
}

fn check_edge(problem: &Problem, edge: Edge) -> Result<(), &'static str> {
    let edge = &problem.edges[edge.index()];
    require(edge.target.index() < problem.blocks.len(), "its target is no block")?;
    let args = problem.args.get(edge.args.range()).ok_or("its arguments do not exist")?;
    let type_of = |value: &Value| problem.values[value.index()];
    let agree = args.iter().map(type_of).eq(problem.params_of(edge.target).iter().map(type_of));
    require(agree, "its arguments differ from its target's parameters in number or type")
}
