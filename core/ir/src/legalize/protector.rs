//! Stack protectors. The static stack variables become one, with a canary above them all, so that an overrun of any
//! meets the canary before the return address however the frame is laid out.

use super::Legalizer;
use crate::error::Result;
use crate::{
    Access, Align, Attributes, Block, Call, Function, Inst, IntPredicate, Intrinsic, Op, Span, StackProtector, Tail,
    Type, Value, limits,
};

const VOLATILE: Access = Access { align: Align::of(8), volatile: true, ordering: None };

pub(super) struct Canary {
    address: Value,
    /// The block that reports an overrun, once a check needs it.
    failure: Option<Block>,
    /// The check has been made, before a `musttail` call.
    checked: bool,
}

pub(super) fn is_needed(function: &Function) -> bool {
    let has_variable = |least| {
        function.instructions.iter().any(|instruction| match instruction.op {
            Op::Alloca { size, .. } => size >= least || !instruction.operands.is_empty(),
            _ => false,
        })
    };
    match function.attributes.stack_protector {
        StackProtector::Off => false,
        StackProtector::Buffers => has_variable(8),
        StackProtector::Strong => has_variable(0),
        StackProtector::Always => true,
    }
}

impl Legalizer<'_> {
    pub fn place_canary(&mut self, entry: Span) -> Result<()> {
        let function = self.out.function();
        let variable = |inst: Inst| match function[inst].op {
            Op::Alloca { size, align } if function.operands(inst).is_empty() => {
                Some((size, align, function.result(inst)))
            }
            _ => None,
        };
        let mut variables: Vec<_> = entry.range().map(Inst::new).filter_map(variable).collect();
        // Buffers go highest, so that they overrun no scalar.
        variables.sort_by_key(|&(size, ..)| size);
        let (mut end, mut offsets) = (0u64, Vec::new());
        for &(size, align, _) in &variables {
            offsets.push(end.next_multiple_of(align.bytes()));
            end = end.next_multiple_of(align.bytes()) + u64::from(size.max(1));
        }
        let end = end.next_multiple_of(8);
        if end > limits::STACK_OBJECT {
            let limit =
                crate::ErrorKind::Limit { what: "the size of the stack variables", limit: limits::STACK_OBJECT };
            return Err(limit.at(function.line));
        }
        let align = variables.iter().map(|&(_, align, _)| align).fold(VOLATILE.align, Align::max);
        let base = self.out.stack_variable(end as u32 + 8, align);
        for ((.., old), offset) in variables.into_iter().zip(offsets) {
            let new = self.offset(base, offset as u32);
            self.replaced.insert(old, new);
        }
        let (address, guard) = (self.offset(base, end as u32), self.guard());
        self.store(guard, address, VOLATILE);
        self.canary = Some(Canary { address, failure: None, checked: false });
        self.out.function_mut().attributes.stack_protector = StackProtector::Off;
        Ok(())
    }

    fn guard(&mut self) -> Value {
        self.op(Op::Intrinsic(Intrinsic::StackGuard), &[], Type::Ptr)
    }

    /// Checks the canary, if there is one and `inst` leaves the function.
    pub fn check_canary_before(&mut self, inst: Inst) {
        let (Some(canary), function) = (&mut self.canary, self.out.function()) else { return };
        match function[inst].op {
            Op::Call(site) if function[site].tail == Tail::Must => canary.checked = true,
            Op::Return if !std::mem::take(&mut canary.checked) => {}
            _ => return,
        }
        let (address, is_first) = (canary.address, canary.failure.is_none());
        let (failure, intact) = (*canary.failure.get_or_insert_with(|| self.out.block()), self.out.block());
        let (found, guard) = (self.load(Type::Ptr, address, VOLATILE), self.guard());
        let is_intact = self.icmp(IntPredicate::Eq, found, guard);
        self.out.branch(is_intact, intact, failure);
        if let Some(report) = self.module.routine("__stack_chk_fail").filter(|_| is_first) {
            self.out.switch_to(failure);
            let call = Call {
                attributes: Attributes { no_return: true, cold: true, ..Attributes::default() },
                ..Call::default()
            };
            let callee = self.out.symbol(report);
            self.out.call_with(call, &[], callee, &[], &[]);
            self.out.terminate(Op::Unreachable, &[], &[]);
        }
        self.out.switch_to(intact);
    }
}
