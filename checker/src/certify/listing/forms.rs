//! What an instruction really reads and writes, according to iced-x86.
//!
//! Effects depend only on the *form*: the opcode and the kinds and sizes of its arguments. For each form met, a sample
//! with telltale registers is encoded, decoded and analysed once. Any other register in the answer is implicit.

use std::sync::{LazyLock, Mutex, PoisonError};

use iced_x86::{
    Code, CpuidFeature, Decoder, Encoder, EncodingKind, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};
use regcert_model::source::Feature;
use regcert_model::x64::{Access, Address, Arg, Instr, Op, Size, reg};
use regcert_model::{Class, Reg};
use rustc_hash::FxHashMap;

use super::flags::ARITHMETIC;
use crate::certify::shape::{DECODER_OPTIONS, Field, Shape};

/// What every x86-64 processor has.
const BASELINE: [CpuidFeature; 14] = {
    use CpuidFeature::*;
    [INTEL8086, INTEL186, INTEL286, INTEL386, INTEL486, X64, CMOV, FPU, FPU287, FPU387, SSE, SSE2, TSC, CLFSH]
};

/// What a function must be allowed before it has an instruction that needs `need`, which is beyond that.
fn permission(need: CpuidFeature, mnemonic: Mnemonic) -> Option<Feature> {
    Some(match need {
        CpuidFeature::SSE3 => Feature::Sse3,
        CpuidFeature::SSSE3 => Feature::Ssse3,
        CpuidFeature::SSE4_1 => Feature::Sse41,
        CpuidFeature::SSE4_2 if mnemonic == Mnemonic::Crc32 => Feature::Crc32,
        CpuidFeature::SSE4_2 => Feature::Sse42,
        CpuidFeature::POPCNT => Feature::Popcnt,
        CpuidFeature::LZCNT => Feature::Lzcnt,
        CpuidFeature::BMI1 => Feature::Bmi,
        CpuidFeature::BMI2 => Feature::Bmi2,
        CpuidFeature::AES => Feature::Aes,
        CpuidFeature::PCLMULQDQ => Feature::Pclmul,
        CpuidFeature::SHA => Feature::Sha,
        CpuidFeature::XSAVE => Feature::Xsave,
        _ => return None,
    })
}

/// The encodings that need no more than the baseline and one feature, sorted by mnemonic.
static CODES: LazyLock<Vec<Code>> = LazyLock::new(|| {
    let is_known = |code: &Code| match code.cpuid_features() {
        &[need] if permission(need, code.mnemonic()).is_some() => true,
        needs => code.encoding() == EncodingKind::Legacy && needs.iter().all(|need| BASELINE.contains(need)),
    };
    let mut codes: Vec<Code> = Code::values().filter(is_known).collect();
    codes.sort_by_cached_key(|code| code.mnemonic());
    codes
});

/// What happens to one argument or implicit register.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Touch {
    pub reads: bool,
    pub writes: bool,
    /// Whether the write may not happen.
    pub conditional: bool,
}

impl Touch {
    const READ: Self = Self { reads: true, writes: false, conditional: false };
    const WRITE: Self = Self { reads: false, writes: true, conditional: false };
    const UPDATE: Self = Self { reads: true, writes: true, conditional: false };

    fn of(access: OpAccess) -> Self {
        match access {
            OpAccess::None | OpAccess::NoMemAccess => Self::default(),
            OpAccess::Read | OpAccess::CondRead => Self::READ,
            OpAccess::Write => Self::WRITE,
            OpAccess::ReadWrite => Self::UPDATE,
            OpAccess::CondWrite => Self { conditional: true, ..Self::WRITE },
            OpAccess::ReadCondWrite => Self { conditional: true, ..Self::UPDATE },
        }
    }
}

/// A register that no argument names. A 32-bit write counts as 8 bytes, since it clears the rest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Implicit {
    pub reg: Reg,
    pub bytes: u32,
    pub touch: Touch,
}

/// The effects of one form.
#[derive(Clone, Debug)]
pub(super) struct Form {
    pub args: [Touch; 3],
    pub implicit: Vec<Implicit>,
    /// The position of an argument that can only be `cl`.
    pub count_in_cl: Option<usize>,
    /// The width of the argument that may be in memory, even where it is a register; 0 if there is none.
    pub source_bytes: u32,
    /// What it needs beyond the baseline.
    pub feature: Option<Feature>,
    pub flags_read: u8,
    /// The flags that get a defined value.
    pub flags_set: u8,
    /// The flags that may be left with any value.
    pub flags_spoiled: u8,
}

/// The forms that any thread has analysed, so that a process which compiles many small modules pays for each once.
static ANALYSED: LazyLock<Mutex<Forms>> = LazyLock::new(Mutex::default);

/// The forms met so far.
#[derive(Default)]
pub(super) struct Forms(FxHashMap<u64, Option<Form>>);

impl Forms {
    /// The effects of `instr`, or `None` if x86-64, with the features that are known here, has no instruction of its form.
    #[inline]
    pub fn get(&mut self, instr: &Instr<Reg>) -> Option<&Form> {
        self.0.entry(key(instr)).or_insert_with(|| shared(instr)).as_ref()
    }
}

#[cold]
fn shared(instr: &Instr<Reg>) -> Option<Form> {
    let mut analysed = ANALYSED.lock().unwrap_or_else(PoisonError::into_inner);
    analysed.0.entry(key(instr)).or_insert_with(|| analyse(instr)).clone()
}

#[inline]
fn is_shift(op: Op) -> bool {
    matches!(op, Op::Shl | Op::Shr | Op::Sar | Op::Rol | Op::Ror | Op::Shld | Op::Shrd)
}

/// An immediate with the same effects as that of `instr`: shifts by 0, by 1 and by more differ in their flags.
#[inline]
fn sample_immediate(instr: &Instr<Reg>) -> i64 {
    let mask = if matches!(instr.args[0], Arg::Reg(_, Size::Qword) | Arg::Mem(Size::Qword)) { 63 } else { 31 };
    if is_shift(instr.op) { (instr.imm & mask).min(2) } else { 2 }
}

/// A number that two instructions share only if they have the same sample.
#[inline]
fn key(instr: &Instr<Reg>) -> u64 {
    let head = (instr.op as u64) << 8
        | instr.cond.map_or(16, |cond| cond as u64) << 3
        | u64::from(instr.access == Access::Locked) << 2
        | sample_immediate(instr) as u64;
    instr.args.iter().fold(head, |key, arg| {
        let (kind, detail) = match *arg {
            Arg::None => (0, 0),
            Arg::Reg(register, size) if register.class() == Class::Int => (1, size as u64),
            Arg::Reg(..) => (2, 0),
            Arg::Mem(size) => (3, size as u64),
            Arg::Imm => (4, 0),
            Arg::St(number) => (5, number.into()),
            _ => (6, 0),
        };
        key << 11 | kind << 8 | detail
    })
}

/// `instr` with registers from 8 up, which no instruction uses implicitly, or with `cl` at `count_in_cl`.
fn sample(instr: &Instr<Reg>, count_in_cl: Option<usize>) -> Option<Shape> {
    let mut sample = instr.with_address(Address::based(reg::R15, 0)).with_imm(sample_immediate(instr));
    for (position, arg) in sample.args.iter_mut().enumerate() {
        if let Arg::Reg(register, _) = arg {
            let number = if count_in_cl == Some(position) { reg::RCX.number() } else { 8 + position as u8 };
            *register = Reg::new(register.class(), number);
        }
    }
    Shape::of(&sample)
}

fn analyse(instr: &Instr<Reg>) -> Option<Form> {
    let last = instr.args.iter().rposition(|&arg| arg != Arg::None);
    let count_in_cl = last.filter(|&last| is_shift(instr.op) && matches!(instr.args[last], Arg::Reg(..)));
    let real = realize(&sample(instr, count_in_cl)?)?;
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(&real);

    let mut args = [Touch::default(); 3];
    (0..real.op_count()).for_each(|position| args[position as usize] = Touch::of(info.op_access(position)));
    match instr.op {
        Op::Cmovcc => args[0] = Touch::UPDATE,
        // The machine function takes their result for an input of 0 to be junk, not the old value.
        Op::Bsf | Op::Bsr => args[0] = Touch::WRITE,
        _ => {}
    }

    let mut implicit = Vec::new();
    for used in info.used_registers() {
        let register = used.register();
        let class = if register.is_gpr() { Class::Int } else { Class::Float };
        let number = register.full_register().number();
        let is_named = number >= 8 || (register == Register::CL && count_in_cl.is_some());
        if (register.is_gpr() || register.is_vector_register()) && !is_named {
            let (reg, bytes) = (Reg::new(class, number as u8), register.size() as u32);
            implicit.push(Implicit { reg, bytes, touch: Touch::of(used.access()) });
        }
    }

    let arithmetic = |flags: u32| flags as u8 & ARITHMETIC;
    // A count of 0 leaves the flags as they were.
    let doubtful = if count_in_cl.is_some() { real.rflags_modified() } else { real.rflags_undefined() };
    Some(Form {
        args,
        implicit,
        count_in_cl,
        source_bytes: real.memory_size().size() as u32,
        feature: real.cpuid_features().iter().find_map(|&need| permission(need, real.mnemonic())),
        flags_read: arithmetic(real.rflags_read()),
        flags_set: arithmetic(real.rflags_modified() & !doubtful),
        flags_spoiled: arithmetic(doubtful),
    })
}

/// An instruction, fresh from the decoder, that has this shape.
fn realize(shape: &Shape) -> Option<Instruction> {
    use OpKind::*;
    let immediates: &[OpKind] = if shape.args.iter().any(|field| matches!(field, Field::Imm { .. })) {
        &[Immediate8to32, Immediate8to64, Immediate8, Immediate32, Immediate32to64, Immediate8to16, Immediate16]
    } else {
        &[Immediate8]
    };
    let first = CODES.partition_point(|code| code.mnemonic() < shape.mnemonic);
    let codes = CODES[first..].iter().take_while(|code| code.mnemonic() == shape.mnemonic);
    let mut encoder = Encoder::new(64);
    let mut drafts =
        immediates.iter().flat_map(|&kind| codes.clone().filter_map(move |&code| draft(shape, code, kind)));
    drafts.find_map(|draft| {
        let encoded = encoder.encode(&draft, 0);
        let bytes = encoder.take_buffer();
        encoded.ok()?;
        let real = Decoder::new(64, &bytes, DECODER_OPTIONS).decode();
        // In order, so that the positions of the effects are those of the arguments.
        let in_order = (0..real.op_count()).all(|at| real.op_register(at) == draft.op_register(at));
        (shape.matches(&real) && in_order).then_some(real)
    })
}

fn draft(shape: &Shape, code: Code, immediate: OpKind) -> Option<Instruction> {
    let mut draft = Instruction::default();
    draft.set_code(code);
    // To try an encoding of another size would only cost time.
    let sizes = shape.args.map(|field| match field {
        Field::Reg(register) => register.is_gpr().then(|| register.size()),
        Field::Mem(bytes) => Some(bytes.into()),
        _ => Some(0),
    });
    let has_size = sizes.contains(&None)
        || [0].into_iter().chain(sizes.into_iter().flatten()).any(|it| it == draft.memory_size().size());
    if draft.op_count() as usize != shape.arity() || !has_size {
        return None;
    }
    draft.set_has_lock_prefix(shape.locked);
    for (position, field) in (0..draft.op_count()).zip(shape.args) {
        match field {
            Field::Reg(register) => draft.set_op_register(position, register),
            Field::Mem(_) => {
                draft.set_op_kind(position, OpKind::Memory);
                draft.set_memory_base(shape.base);
            }
            Field::Imm { .. } => {
                draft.set_op_kind(position, immediate);
                draft.set_immediate_i64(position, shape.imm);
            }
            Field::None | Field::Target => return None,
        }
    }
    Some(draft)
}
