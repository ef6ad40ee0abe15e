//! The types that each operation takes and gives.

use crate::{
    Access, AtomicOp, Builtin, CastOp, Constant, Flags, Function, Inst, Intrinsic, Module, Op, Ordering, Passing, Type,
    Value,
};

/// Whether an attribute makes sense on a value of this type.
pub(crate) fn suits(passing: Passing, ty: Type) -> bool {
    match passing {
        Passing::Plain => true,
        Passing::SignExtend | Passing::ZeroExtend => ty.is_int(),
        Passing::ByValue { .. } | Passing::StructReturn => ty == Type::Ptr,
        Passing::Pair => ty == Type::I64,
    }
}

pub(super) fn suits_results(passing: Passing, mut results: impl Iterator<Item = Type>) -> bool {
    match passing {
        Passing::Plain => true,
        Passing::SignExtend | Passing::ZeroExtend => {
            results.next().is_some_and(Type::is_int) && results.next().is_none()
        }
        _ => false,
    }
}

fn same_shape(left: Type, right: Type) -> bool {
    left.with_scalar(right.scalar()) == right
}

pub(crate) fn is_valid_cast(op: CastOp, from: Type, to: Type) -> bool {
    let (source, target) = (from.scalar(), to.scalar());
    let (integers, floats) = (source.is_int() && target.is_int(), source.is_float() && target.is_float());
    let lanes_fit = match op {
        CastOp::Bitcast => return from.bits() == to.bits() && (source == Type::Ptr) == (target == Type::Ptr),
        CastOp::Trunc => integers && source.bits() > target.bits(),
        CastOp::ZExt | CastOp::SExt => integers && source.bits() < target.bits(),
        CastOp::FpTrunc => floats && source.bits() > target.bits(),
        CastOp::FpExt => floats && source.bits() < target.bits(),
        CastOp::FpToUi | CastOp::FpToSi => source.is_float() && target.is_int(),
        CastOp::UiToFp | CastOp::SiToFp => source.is_int() && target.is_float(),
        CastOp::PtrToInt => source == Type::Ptr && target.is_int(),
        CastOp::IntToPtr => source.is_int() && target == Type::Ptr,
    };
    lanes_fit && same_shape(from, to)
}

/// Says what is wrong with an instruction that is not well typed.
pub(super) fn describe(function: &Function, inst: Inst) -> String {
    let list = |values: &mut dyn Iterator<Item = Value>| {
        values.take(8).map(|value| function.ty(value).to_string()).collect::<Vec<_>>().join(", ")
    };
    let (operands, results) = (list(&mut function.operands(inst).iter().copied()), list(&mut function.results(inst)));
    let hint = match function[inst].op {
        Op::Switch => ", whose cases must be distinct constants",
        Op::Return => " in this function",
        Op::Intrinsic(_) => ", with these constant arguments",
        Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(_) | Op::Fence { .. } => ", with this ordering",
        _ => "",
    };
    format!("there is no `{}` from ({operands}) to ({results}){hint}", function[inst].op.name())
}

fn may_be_atomic(access: Access, ty: Type, forbidden: &[Ordering]) -> bool {
    access.ordering.is_none_or(|ordering| {
        !forbidden.contains(&ordering)
            && !ty.is_vector()
            && (ty.bits() >= 8 && ty.bits().is_power_of_two() || ty == Type::Fp80)
    })
}

#[inline]
pub(super) fn is_well_typed(function: &Function, inst: Inst) -> bool {
    let instruction = &function[inst];
    let (operands, listed) = (function.operands(inst), instruction.list.len());
    let all_are = |values: &[Value], ty| values.iter().all(|&value| function.ty(value) == ty);
    let results = &function.values[instruction.results.range()];
    match (instruction.op, operands, results) {
        (Op::Phi, _, [result]) => listed == operands.len() && all_are(operands, result.ty),
        (Op::Address, [base, indices @ ..], [result]) => {
            listed == operands.len()
                && all_are(&[*base], Type::Ptr)
                && result.ty == Type::Ptr
                && all_are(indices, Type::I64)
        }
        (Op::Call(site), [callee, arguments @ ..], _) => {
            let (call, passing) = (&function[site], function.passing(site));
            all_are(&[*callee], Type::Ptr)
                && passing.len() == arguments.len()
                && passing.last() != Some(&Passing::Pair)
                && passing.iter().zip(arguments).all(|(&passing, &argument)| suits(passing, function.ty(argument)))
                && suits_results(call.result_passing, results.iter().map(|result| result.ty))
                && call.fixed_arguments.is_none_or(|fixed| fixed as usize <= arguments.len())
        }
        (Op::Return, _, []) => {
            listed == 0
                && operands.iter().map(|&value| function.ty(value)).eq(function.signature.results.iter().copied())
        }
        (Op::Switch, [value, cases @ ..], []) => {
            let ty = function.ty(*value);
            listed == operands.len() && ty.is_int() && all_are(cases, ty) && are_distinct_constants(function, cases)
        }
        _ if operands.len() > 4 || results.len() > 2 => false,
        _ => {
            let (mut takes, mut gives) = ([Type::Ptr; 4], [Type::Ptr; 2]);
            takes.iter_mut().zip(operands).for_each(|(ty, &operand)| *ty = function.ty(operand));
            gives.iter_mut().zip(results).for_each(|(ty, result)| *ty = result.ty);
            has_fixed_types(function, inst, &takes[..operands.len()], &gives[..results.len()])
        }
    }
}

/// Whether a well-typed instruction, if it calls a builtin, has that builtin's types.
#[inline]
pub(super) fn suits_builtin(module: &Module, function: &Function, inst: Inst) -> bool {
    if !matches!(function[inst].op, Op::Call(_)) {
        return true;
    }
    let operands = function.operands(inst);
    let Some(Constant::Symbol(callee, _)) = function.constant(operands[0]) else { return true };
    let Some(builtin) = module.builtin(callee) else { return true };
    let takes: Vec<_> = operands[1..].iter().map(|&argument| function.ty(argument)).collect();
    let gives: Vec<_> = function.results(inst).map(|result| function.ty(result)).collect();
    match builtin {
        Builtin::MemcpyInline => has_intrinsic_types(function, inst, Intrinsic::Memcpy, &takes, &gives),
        Builtin::MemsetInline => has_intrinsic_types(function, inst, Intrinsic::Memset, &takes, &gives),
        Builtin::DebugTrap => takes.is_empty() && gives.is_empty(),
        Builtin::GetRounding => takes.is_empty() && gives == [Type::I32],
        Builtin::Assembly => module.assembly(function, inst).is_some_and(|assembly| {
            let outcome = assembly.operands().any(|it| it.is_label).then_some(Type::I32);
            let outputs = assembly.operands().filter(|it| it.is_output && !it.is_indirect).count();
            let arguments = assembly.operands().filter(|it| it.has_argument());
            arguments.count() == takes.len() && gives.get(outputs..) == Some(outcome.as_slice())
        }),
        // The selector knows their types, and refuses any others.
        Builtin::Target => true,
        Builtin::Machine => function[inst].flags.contains(Flags::PURE),
        Builtin::Unwound => takes.is_empty() && gives == [Type::I1],
        Builtin::LandingPad => gives == [Type::Ptr, Type::I32],
        Builtin::TypeId => {
            matches!(operands, &[_, ty] if function.exception_type(ty).is_some()) && gives == [Type::I32]
        }
    }
}

fn are_distinct_constants(function: &Function, cases: &[Value]) -> bool {
    let key = |&case: &Value| match function.constant(case)? {
        Constant::Bits(bits) => Some((bits, &[][..])),
        Constant::Wide(words) => Some((0, &function.words[words.range()])),
        _ => None,
    };
    cases.iter().map(key).collect::<Option<Vec<_>>>().is_some_and(|mut keys| {
        keys.sort_unstable();
        keys.windows(2).all(|pair| pair[0] != pair[1])
    })
}

/// The operations with a fixed number of operands.
#[inline]
fn has_fixed_types(function: &Function, inst: Inst, takes: &[Type], gives: &[Type]) -> bool {
    use Ordering::{AcqRel, Acquire, Release, Unordered};
    use Type::Ptr;
    let listed = function[inst].list.len();
    match (function[inst].op, takes, gives) {
        (Op::Binary(op), &[a, b], &[r]) => {
            a == b && a == r && if op.is_float() { r.scalar().is_float() } else { r.scalar().is_int() }
        }
        (Op::FNeg, &[a], &[r]) => a == r && r.scalar().is_float(),
        (Op::Freeze, &[a], &[r]) => a == r,
        (op @ (Op::ICmp(_) | Op::FCmp(_)), &[a, b], &[r]) => {
            a == b && r == a.with_scalar(Type::I1) && a.scalar().is_float() == matches!(op, Op::FCmp(_))
        }
        (Op::Cast(op), &[a], &[r]) => is_valid_cast(op, a, r),
        (Op::Select, &[c, a, b], &[r]) => a == b && a == r && (c == Type::I1 || c == r.with_scalar(Type::I1)),
        (Op::Alloca { .. }, [] | [Type::I64], [Ptr]) | (Op::VaArg, [Ptr], [_]) => true,
        (Op::Load(access), [Ptr], &[r]) => may_be_atomic(access, r, &[Release, AcqRel]),
        (Op::Store(access), &[a, Ptr], []) => may_be_atomic(access, a, &[Acquire, AcqRel]),
        (Op::AtomicRmw(op, access), &[Ptr, a], &[r]) => {
            let on_floats = matches!(op, AtomicOp::FAdd | AtomicOp::FSub | AtomicOp::FMax | AtomicOp::FMin);
            let suited = op == AtomicOp::Xchg || if on_floats { a.is_float() } else { a.is_int() };
            a == r && suited && access.ordering.is_some() && may_be_atomic(access, a, &[Unordered])
        }
        (Op::CmpXchg(access), &[Ptr, a, b], &[r, Type::I1]) => {
            a == b && a == r && !a.is_float() && access.ordering.is_some() && may_be_atomic(access, a, &[Unordered])
        }
        (Op::Fence { ordering, .. }, [], []) => ordering >= Acquire,
        (Op::ExtractElement, &[v, i], &[r]) => v.is_vector() && i.is_int() && r == v.scalar(),
        (Op::InsertElement, &[v, a, i], &[r]) => v.is_vector() && i.is_int() && a == v.scalar() && r == v,
        (Op::Shuffle, &[a, b], &[r]) => {
            let in_range = function.numbers(inst).iter().all(|lane| (-1..2 * a.lanes() as i64).contains(lane));
            a == b && a.is_vector() && r.is_vector() && r.lane() == a.lane() && listed == r.lanes() && in_range
        }
        (Op::Intrinsic(intrinsic), ..) => has_intrinsic_types(function, inst, intrinsic, takes, gives),
        (Op::Jump, [], []) => listed == 1,
        (Op::Branch, [Type::I1], []) => listed == 2,
        (Op::IndirectBranch, [Ptr], []) => true,
        (Op::Unreachable, [], []) => listed == 0,
        _ => false,
    }
}

fn has_intrinsic_types(function: &Function, inst: Inst, intrinsic: Intrinsic, takes: &[Type], gives: &[Type]) -> bool {
    use Intrinsic::*;
    use Type::{Int, Ptr};
    let last_is_constant = function.operands(inst).last().is_some_and(|&last| function.bits(last).is_some());
    let (int, float) = (|ty: Type| ty.scalar().is_int(), |ty: Type| ty.scalar().is_float());
    let all_are = |ty| takes.iter().all(|&other| other == ty);
    match (intrinsic, takes, gives) {
        (Memcpy | Memmove, [Ptr, Ptr, Int(32 | 64), Int(1)], [])
        | (Memset, [Ptr, Int(8), Int(32 | 64), Int(1)], []) => last_is_constant,
        (VaStart | StackRestore, [Ptr], [])
        | (VaCopy, [Ptr, Ptr], [])
        | (StackSave | StackGuard, [], [Ptr])
        | (Trap, [], []) => intrinsic != VaStart || function.signature.variadic,
        (FrameAddress | ReturnAddress, [Int(32)], [Ptr]) => last_is_constant,
        (LoadRelative, [Ptr, Int(32 | 64)], [Ptr]) => true,
        (PtrMask, &[a, mask], &[r]) => a == r && a.scalar() == Ptr && mask == a.with_scalar(Type::I64),
        (SMin | SMax | UMin | UMax | SAddSat | UAddSat | SSubSat | USubSat, [_, _], &[r])
        | (Ctpop | BitReverse, [_], &[r])
        | (Fshl | Fshr, [_, _, _], &[r]) => int(r) && all_are(r),
        (Bswap, &[a], &[r]) => int(r) && a == r && r.scalar().bits().is_multiple_of(16),
        (Abs | Ctlz | Cttz, &[a, Int(1)], &[r]) => int(r) && a == r && last_is_constant,
        (SCmp | UCmp, &[a, b], &[r]) => a == b && !float(a) && int(r) && r.scalar().bits() > 1 && same_shape(a, r),
        (
            SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow,
            [_, _],
            &[r, flag],
        ) => int(r) && all_are(r) && flag == r.with_scalar(Type::I1),
        (SMulHigh | UMulHigh, [Int(64), Int(64)], [Int(64)]) => true,
        (FAbs | Sqrt | Floor | Ceil | Trunc | Rint | NearbyInt | Round | RoundEven, [_], &[r])
        | (
            Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh | Exp | Exp2 | Exp10 | Log | Log2 | Log10,
            [_],
            &[r],
        )
        | (CopySign | MinNum | MaxNum | Minimum | Maximum | Pow | Atan2, [_, _], &[r])
        | (FMulAdd | Fma, [_, _, _], &[r]) => float(r) && all_are(r),
        (LRound | LRint | FpToSiSat | FpToUiSat, &[a], &[r]) => float(a) && int(r) && same_shape(a, r),
        (PowI, &[a, Int(32)], &[r]) => float(r) && a == r,
        (Ldexp, &[a, exponent], &[r]) | (Frexp, &[a], &[r, exponent]) => {
            float(r) && a == r && exponent == r.with_scalar(Type::I32)
        }
        (IsFpClass, &[a, Int(32)], &[r]) => float(a) && r == a.with_scalar(Type::I1) && last_is_constant,
        (ReduceAdd | ReduceMul | ReduceAnd | ReduceOr | ReduceXor, &[v], &[r])
        | (ReduceSMin | ReduceSMax | ReduceUMin | ReduceUMax, &[v], &[r]) => v.is_vector() && int(r) && r == v.scalar(),
        (ReduceFMin | ReduceFMax, &[v], &[r]) => v.is_vector() && float(r) && r == v.scalar(),
        (ReduceFAdd | ReduceFMul, &[a, v], &[r]) => v.is_vector() && float(r) && r == v.scalar() && a == r,
        _ => false,
    }
}
