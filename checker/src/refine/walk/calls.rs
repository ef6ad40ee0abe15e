//! Calls. The checker's own classifier says what each operand must carry.

use regcert_model::source::{self, Access, CallSite, GlobalKind, Inst, Mode, Parameter, Tail, Type};
use regcert_model::x64::{Abi, Op, Param};
use regcert_model::{InstKind, Operand};

use super::{Walk, mismatch};
use crate::certify::classify::{Carried, Classified, Copied, Extension, Holds, Prototype, Side};
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::assumption::Assumption;
use crate::refine::ir::Typed;
use crate::refine::term::{Function, Node, Place, Term};
use crate::refine::x86::{Call, Stop};

/// What a function gives back.
pub(super) struct Returned {
    pub operands: Vec<Term>,
    /// From `st0` on.
    pub x87: Vec<Term>,
    /// What has been stored at the result's address.
    pub in_memory: Option<Term>,
}

/// An argument of a library routine that has an effect.
#[derive(Clone, Copy)]
pub(super) enum Given {
    Value(Term),
    /// The address of scratch memory that holds this, and that the routine may change.
    Slot(Term),
}

impl<'a> Walk<'a> {
    /// An operand that carries its part of `value`, as far as its receiver may rely on it.
    #[inline]
    pub(super) fn as_carried(&self, carried: Carried, value: Term) -> Term {
        let (t, bits) = (self.t, self.t.slice(value, carried.offset, carried.bits));
        if carried.lane_bits != carried.stride {
            return t.join(t.split(bits, carried.lane_bits).into_iter().map(|lane| t.pad(lane, carried.stride)));
        }
        t.extend(bits, carried.trusted_to, carried.extension == Extension::Sign)
    }

    /// The bits of the source in an operand.
    #[inline]
    pub(super) fn carried_in(&self, carried: Carried, operand: Term) -> Term {
        let t = self.t;
        if carried.lane_bits == carried.stride {
            return t.slice(operand, 0, carried.bits);
        }
        t.join(
            (0..carried.bits / carried.lane_bits)
                .map(|lane| t.slice(operand, lane * carried.stride, carried.lane_bits)),
        )
    }

    /// Whether the operand `found` carries its part of `value`, extended as its sender must.
    #[inline]
    pub(super) fn carries(&self, found: Term, carried: Carried, value: Term) -> bool {
        let (t, bits) = (self.t, self.carried_in(carried, found));
        self.refines(bits, t.slice(value, carried.offset, carried.bits))
            && (carried.extension == Extension::Junk || {
                let extended = t.extend(bits, carried.extended_to, carried.extension == Extension::Sign);
                t.same(t.slice(found, 0, carried.extended_to), extended)
            })
    }

    /// What is written of the function that a call names.
    pub(super) fn declaration(&self, inst: Inst, callee: Term) -> Option<&'a source::Prototype> {
        self.source.constant(self.source.operands(inst)[0])?;
        let Node::Place(Place::Global(global)) = self.t.node(callee) else { return None };
        if let GlobalKind::Function(prototype) = &self.ir.module.globals[global as usize].kind {
            Some(prototype)
        } else {
            None
        }
    }

    /// As in LLVM, what a declaration says about passing holds at a call that says nothing, if their types agree.
    fn classify_call(&self, inst: Inst, site: CallSite, operands: &[Typed], classified: &mut Classified) -> Checked {
        let (call, result, arguments) = (&self.source[site], self.source[inst].ty, &operands[1..]);
        let fixed = arguments.iter().take(call.fixed_arguments.map_or(usize::MAX, |fixed| fixed as usize));
        let declared = self.declaration(inst, operands[0].term).map(|prototype| &prototype.signature).filter(|it| {
            it.result.ty == result
                && it.variadic == call.fixed_arguments.is_some()
                && it.parameters.iter().map(|parameter| parameter.ty).eq(fixed.map(|argument| argument.ty))
        });
        let inherit = |own: Parameter, declared: Option<&Parameter>| {
            declared.copied().filter(|_| own.passing.mode == Mode::Plain).unwrap_or(own)
        };
        let result = inherit(Parameter { ty: result, passing: call.result }, declared.map(|it| &it.result));
        let arguments =
            arguments.iter().zip(self.source.passing(site)).enumerate().map(|(at, (argument, &passing))| {
                inherit(Parameter { ty: argument.ty, passing }, declared.and_then(|it| it.parameters.get(at)))
            });
        let variadic = call.fixed_arguments.is_some();
        classified.classify(
            self.ir.layout,
            Prototype { convention: call.convention, c: self.witness.abi, result, variadic },
            arguments,
        )
    }

    pub(super) fn call(&mut self, inst: Inst, site: CallSite, operands: &[Typed]) -> Checked<Term> {
        let mut classified = std::mem::take(&mut self.kept.callee);
        self.classify_call(inst, site, operands, &mut classified)?;
        let result = self.classified_call(inst, site, operands, &classified);
        self.kept.callee = classified;
        result
    }

    fn classified_call(
        &mut self,
        inst: Inst,
        site: CallSite,
        operands: &[Typed],
        classified: &Classified,
    ) -> Checked<Term> {
        let (t, written, arguments) = (self.t, &self.source[site], &operands[1..]);
        if written.tail == Some(Tail::Must) {
            self.check_canary()?;
        }
        let stacked = classified.stacked.iter().map(|(_, holds)| holds);
        let copies = stacked
            .chain(&classified.arguments)
            .filter_map(|holds| if let Holds::Copy(it) = holds { Some(it) } else { None });
        let most_aligned =
            classified.stacked.iter().map(|it| if let Holds::Copy(it) = it.1 { it.align } else { 0 }).max();
        if let Some(align @ 17..) = most_aligned.filter(|_| written.tail != Some(Tail::Must)) {
            self.align_stack(align)?;
        }
        copies.for_each(|copied| self.allow(t.defined(arguments[copied.value].term), copied.size.into(), 1));

        let stop = self.next()?;
        let Stop::Call(at) = stop else { return mismatch(stop, "calls") };
        let (call, function) = (self.machine.current_call(), self.machine.function);
        let is_tail = function.code[at.index()].op == Op::TailCall;
        ensure!(t.same(call.callee, t.defined(operands[0].term)), "source", "the code calls another function");
        classified.admit(call.signature, Side::Caller)?;
        let may_jump = written.tail == Some(Tail::Must)
            || written.tail == Some(Tail::May) && !self.source.attributes.no_tail_calls && self.entry.canary.is_none();
        ensure!(!is_tail || may_jump, "source", "the code makes a tail call that the source does not allow");
        ensure!(is_tail || written.tail != Some(Tail::Must), "source", "the code makes no tail call");
        let declared = self.declaration(inst, operands[0].term);
        if written.attributes.returns_twice || declared.is_some_and(|it| it.attributes.returns_twice) {
            let is_ready =
                function.problem.insts[at.index()].kind == InstKind::ReturnsTwice && self.promoted.is_empty();
            ensure!(is_ready && !is_tail, "source", "the code is not ready for the callee to return twice");
        }
        let edges = self.machine.edges_of_call();
        let is_invoke = matches!(self.source[inst].op, source::Op::Invoke(_));
        ensure!(edges.is_some() == is_invoke, "source", "the code and the source differ on whether the call may land");
        let result_address = self.check_arguments(&call, classified, arguments, self.source[inst].ty, is_tail)?;
        if is_tail {
            return self.receive_in_tail(&call, classified, arguments, self.source[inst].ty);
        }
        self.proceed();
        edges.map_or(Ok(()), |edges| self.unwind(inst, &call, edges))?;
        self.receive_results(&call, classified, self.source[inst].ty, result_address)
    }

    /// Returns the address for the `result`, if it has one.
    fn check_arguments(
        &mut self,
        call: &Call<'_>,
        classified: &Classified,
        arguments: &[Typed],
        result: Type,
        is_tail: bool,
    ) -> Checked<Option<Term>> {
        let (t, mut result_address) = (self.t, None);
        // The frame objects that the callee may write. No two arguments share one.
        let mut lent = Vec::new();
        for (position, (&operand, &holds)) in call.arguments.iter().zip(&classified.arguments).enumerate() {
            let found = self.machine.input(operand);
            let mut lend = |size, align| {
                let extent = self.machine.scratch(t.pad(found, 64), size).filter(|it| it.align >= align && !is_tail)?;
                (extent.place != Place::Outgoing && !lent.contains(&extent.place)).then(|| lent.push(extent.place))?;
                Some(extent)
            };
            let is_right = match holds {
                Holds::Bits(carried) => self.carries(found, carried, arguments[carried.value].term),
                Holds::Copy(Copied { value, size, align }) => {
                    lend(size.into(), align.max(16).into()).is_some_and(|extent| {
                        self.machine.kept.scratch.holds_copy(
                            t,
                            &extent,
                            t.defined(arguments[value].term),
                            self.machine.memory,
                        )
                    })
                }
                Holds::AddressOf(carried) => lend(16, 16).is_some_and(|extent| {
                    let contents = self.machine.kept.scratch.contents(t, &extent, self.machine.memory);
                    self.carries(contents, carried, arguments[carried.value].term)
                }),
                Holds::ResultAddress if is_tail => self.entry.result_address == Some(found),
                Holds::ResultAddress => {
                    result_address = Some(found);
                    lend(self.ir.layout.size(result), self.ir.layout.align(result)).is_some()
                }
                Holds::Nothing => true,
                Holds::Argument(_) => false,
            };
            ensure!(is_right, "source", "the code passes another value as operand {position} of the call");
        }
        self.check_stacked(classified, arguments, is_tail)?;
        self.check_floats_described(call, classified)?;
        Ok(result_address)
    }

    /// The arguments that are bytes on the stack. A tail call leaves its own where they are.
    fn check_stacked(&self, classified: &Classified, arguments: &[Typed], is_tail: bool) -> Checked {
        let (t, scratch, mut ranges) = (self.t, &self.machine.kept.scratch, Vec::new());
        for &(offset, holds) in &classified.stacked {
            let address = t.offset(t.place(if is_tail { Place::Incoming } else { Place::Outgoing }), offset as i64);
            let (size, is_right) = match holds {
                Holds::Copy(Copied { value, size, .. }) => {
                    let from = t.defined(arguments[value].term);
                    let is_copied = |extent| scratch.holds_copy(t, &extent, from, self.machine.memory);
                    (
                        size,
                        if is_tail {
                            from == address
                        } else {
                            self.machine.scratch(address, size.into()).is_some_and(is_copied)
                        },
                    )
                }
                Holds::Bits(carried) => {
                    let found = match is_tail {
                        true => Some(t.load(address, self.entry.memory, 128)).filter(|_| {
                            self.kept.own.stacked.iter().any(|it| it.0 == offset && matches!(it.1, Holds::Bits(_)))
                        }),
                        false => self.machine.scratch_bits(address, 128),
                    };
                    (16, found.is_some_and(|found| self.carries(found, carried, arguments[carried.value].term)))
                }
                _ => (0, false),
            };
            ensure!(is_right, "source", "the code passes other bytes at {offset} among the stack arguments");
            ranges.push(offset..offset + u64::from(size));
        }
        let is_passed = |run: std::ops::Range<u64>| {
            let range = ranges.get(ranges.partition_point(|range| range.end <= run.start));
            range.is_some_and(|range| range.start <= run.start && run.end <= range.end)
                || self.witness.abi == Abi::Win64 && run.end <= 32 && classified.stacked.is_empty()
        };
        ensure!(
            scratch.outgoing().all(is_passed),
            "source",
            "the code writes stack arguments that the call does not have"
        );
        Ok(())
    }

    /// A variadic callee is told how many SSE registers may hold arguments, or under Win64 gets each float twice.
    fn check_floats_described(&self, call: &Call<'_>, classified: &Classified) -> Checked {
        let (t, input) = (self.t, |operand: &Operand| self.machine.input(*operand));
        let is_described = match call.signature.abi {
            _ if !call.signature.variadic => true,
            Abi::Win64 => {
                let floats = call.arguments.iter().take(4).filter(|operand| !operand.ty.is_int()).map(input);
                floats.zip(call.extra).all(|(float, again)| t.same(float, t.slice(input(again), 0, t.width(float))))
            }
            _ => {
                let count = call.extra.first().and_then(|count| t.as_number(t.slice(input(count), 0, 8)));
                count.is_some_and(|count| (classified.taken.floats.into()..=8).contains(&count))
            }
        };
        ensure!(is_described, "source", "the code does not tell a variadic callee of its floats");
        Ok(())
    }

    fn receive_results(
        &mut self,
        call: &Call<'_>,
        classified: &Classified,
        ty: Type,
        address: Option<Term>,
    ) -> Checked<Term> {
        let t = self.t;
        let mut value = t.unknown(self.ir.width(ty));
        for (operand, holds) in call.results.iter().zip(&classified.results) {
            let term = if let &Holds::Bits(carried) = holds { self.as_carried(carried, value) } else { t.unknown(64) };
            self.machine.define(operand.value, term);
        }
        for carried in &classified.x87_results {
            let found = t.unknown(80);
            self.machine.x87.insert(0, found);
            let converted =
                if carried.bits == 80 { found } else { t.convert(Function::FloatToFloat, found, carried.bits) };
            value = t.replace(value, carried.offset, converted);
        }
        address.map_or(Ok(value), |address| self.load(address, ty, Access::default()))
    }

    /// Link 2 has shown that each of this function's results is in a register of the callee's.
    fn receive_in_tail(
        &mut self,
        call: &Call<'_>,
        classified: &Classified,
        arguments: &[Typed],
        ty: Type,
    ) -> Checked<Term> {
        let (t, own) = (self.t, &self.machine.function.signatures[0]);
        let class = |returned: &regcert_model::x64::Returned| match returned {
            regcert_model::x64::Returned::Value(ty) => Some(ty.is_int()),
            _ => None,
        };
        let theirs = call.signature.results.iter().map(class).take(own.results.len());
        ensure!(
            own.results.iter().map(class).eq(theirs),
            "source",
            "the callee's results are not in this function's places"
        );
        let value = t.unknown(self.ir.width(ty));
        let operand = |holds: &Holds| match *holds {
            Holds::Bits(carried) => t.pad(self.as_carried(carried, value), 128),
            Holds::Argument(position) => t.defined(arguments[position].term),
            _ => self.entry.result_address.unwrap_or_else(|| t.unknown(64)),
        };
        let pushed = |carried: &Carried| match t.slice(value, carried.offset, carried.bits) {
            bits if carried.bits == 80 => bits,
            bits => t.convert(Function::FloatToFloat, bits, 80),
        };
        self.tail = Some(Returned {
            operands: classified.results.iter().map(operand).collect(),
            x87: classified.x87_results.iter().map(pushed).collect(),
            in_memory: (classified.returns_in_memory() && ty == self.source.signature.result.ty).then_some(value),
        });
        Ok(value)
    }

    /// Whether the call that the machine waits at is of the library routine `name`, with these arguments.
    pub(super) fn is_routine(&self, name: &str, given: &[Given]) -> bool {
        let (t, call) = (self.t, self.machine.current_call());
        let is_plain = |param: &Param| matches!(param, Param::Value(ty) if ty.is_int());
        let mut lent = Vec::new();
        let mut is_given = |(&operand, &given): (&Operand, &Given)| match (self.machine.input(operand), given) {
            (found, Given::Value(wanted)) => t.same(t.slice(found, 0, t.width(wanted)), wanted),
            (found, Given::Slot(wanted)) => {
                let extent = self.machine.scratch(t.pad(found, 64), (t.width(wanted) / 8).into());
                let place = extent
                    .map(|extent| extent.place)
                    .filter(|place| *place != Place::Outgoing && !lent.contains(place));
                lent.extend(place);
                place.is_some()
                    && self.machine.scratch_bits(found, t.width(wanted)).is_some_and(|it| self.refines(it, wanted))
            }
        };
        self.machine.name_of(call.callee) == Some(name)
            && self.machine.is_plain_call()
            && (call.signature.abi, call.signature.variadic) == (self.witness.abi, false)
            && call.signature.params.iter().all(is_plain)
            && call.results.len() == call.signature.results.len()
            && call.results.iter().all(|result| result.ty.is_int())
            && self.machine.kept.scratch.outgoing().next().is_none()
            && call.arguments.len() == given.len()
            && call.arguments.iter().zip(given).all(&mut is_given)
    }

    /// The code must now make that call. Returns what each slot then holds, and the result if the code takes it.
    pub(super) fn routine(&mut self, name: &str, given: &[Given]) -> Checked<Vec<Term>> {
        let (t, stop) = (self.t, self.next()?);
        if !matches!(stop, Stop::Call(_)) {
            return mismatch(stop, &format!("needs `{name}`"));
        }
        if !self.is_routine(name, given) {
            reject!("source", "the code does not call `{name}` with what the source gives");
        }
        self.ir.assume(Assumption::LibraryRoutines);
        let call = self.machine.current_call();
        self.proceed();
        let slots = call.arguments.iter().zip(given).filter_map(|(&operand, given)| match *given {
            Given::Slot(before) => Some(t.load(self.machine.input(operand), self.machine.memory, t.width(before))),
            Given::Value(_) => None,
        });
        let mut outcomes: Vec<_> = slots.collect();
        for result in call.results {
            let term = t.unknown(self.machine.width_of(result.value));
            self.machine.define(result.value, term);
            outcomes.push(term);
        }
        Ok(outcomes)
    }
}
