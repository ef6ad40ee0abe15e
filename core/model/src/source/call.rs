//! What functions and calls say about how they meet.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Align, Features, Type};
use crate::Span;

keywords! {
    /// A calling convention.
    #[derive(Default)]
    Convention {
        #[default]
        C = "ccc",
        Fast = "fastcc", Cold = "coldcc", PreserveMost = "preserve_mostcc",
        SysV = "x86_64_sysvcc", Win64 = "win64cc",
    }
}

/// The attributes of a parameter, an argument or a result that bear on how it is passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Passing {
    /// The attribute that changes the way, if any.
    pub mode: Mode,
    /// `align`. It is kept only beside `byval`, where it aligns the copy; elsewhere it is a mere promise.
    pub align: Option<Align>,
}

/// How a value is passed, beyond what its type says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// As its type says.
    #[default]
    Plain,
    /// `signext`
    SignExtend,
    /// `zeroext`
    ZeroExtend,
    /// `byval(type)`
    ByValue(Type),
    /// `sret`
    StructReturn,
    /// `elementtype(type)`: what an operand of inline assembly points at. It is passed as any pointer is.
    Element(Type),
}

/// A parameter or a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Parameter {
    /// Its type.
    pub ty: Type,
    /// Its attributes.
    pub passing: Passing,
}

/// How a function is called.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature {
    /// The calling convention.
    pub convention: Convention,
    /// The result, whose type may be `void`.
    pub result: Parameter,
    /// The parameters.
    pub parameters: Vec<Parameter>,
    /// `...`
    pub variadic: bool,
}

keywords! {
    /// What a call says about being the caller's last act.
    Tail { May = "tail", Must = "musttail", Never = "notail", }
}

/// What one call says. Its function type is that of its result and its fixed arguments.
///
/// In LLVM, a call of a named function also has the attributes that the function's [`Prototype`](super::Prototype)
/// gives to it, its result and its parameters. They are not repeated here.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The calling convention.
    pub convention: Convention,
    /// The attributes of the result.
    pub result: Passing,
    /// A run of [`Function::passing`](super::Function::passing), with one entry for each argument.
    pub arguments: Span,
    /// If the function type is variadic, how many of the arguments are fixed.
    pub fixed_arguments: Option<u32>,
    /// Its tail marker.
    pub tail: Option<Tail>,
    /// Its function attributes.
    pub attributes: Attributes,
    /// What an [`Op::Assembly`](super::Op::Assembly) runs.
    pub assembly: Option<Box<Assembly>>,
    /// What an [`Op::Target`](super::Op::Target) calls, without `llvm.x86.`.
    pub target: Option<Box<str>>,
}

/// Inline assembly.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assembly {
    /// The instructions, with escapes resolved.
    pub template: String,
    /// The constraints, with escapes resolved.
    pub constraints: String,
    /// `sideeffect`
    pub side_effect: bool,
    /// `alignstack`
    pub align_stack: bool,
    /// `inteldialect`
    pub intel_dialect: bool,
    /// `unwind`
    pub unwind: bool,
}

keywords! {
    /// Which frames get a canary.
    StackProtector { Buffers = "ssp", Strong = "sspstrong", Always = "sspreq", }
}

/// The attributes of a function or a call that a back end obeys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Attributes {
    /// `noreturn`
    pub no_return: bool,
    /// `cold`
    pub cold: bool,
    /// `returns_twice`
    pub returns_twice: bool,
    /// `"frame-pointer"`, other than `"none"`.
    pub frame_pointer: bool,
    /// `noredzone`
    pub no_red_zone: bool,
    /// `"stackrealign"`: the caller may not have aligned the stack.
    pub realign_stack: bool,
    /// `alignstack(n)`: the same, and the frame is to have this alignment.
    pub stack_align: Option<Align>,
    /// The stack protector.
    pub stack_protector: Option<StackProtector>,
    /// `"stack-protector-buffer-size"`: the fewest bytes that make a buffer, for `ssp`.
    pub protected_buffer_size: Option<u32>,
    /// `noimplicitfloat`, or the feature `-sse2`: only floats and vectors that are written may use their registers.
    pub no_implicit_float: bool,
    /// `"disable-tail-calls"="true"`
    pub no_tail_calls: bool,
    /// `"no-jump-tables"="true"`, or the feature `+retpoline`.
    pub no_jump_tables: bool,
    /// `nobuiltin`, `strictfp`, or a `"no-builtin…"` that covers `sqrt`: a function of the C library is like any other.
    pub no_builtin: bool,
    /// `nonlazybind`: it is called through the global offset table.
    pub non_lazy_bind: bool,
    /// A definition's processor or features have AVX, so that its code passes wide vectors in `ymm` or `zmm` registers.
    pub avx: bool,
    /// What a definition's processor and features allow it.
    pub features: Features,
}
