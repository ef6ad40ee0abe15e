//! Prints one function. Values are named `%vN` in order of definition, and blocks `bN`.

use std::fmt::{self, Write};

use super::piece::{Piece, put};
use super::{Printer, escaped, joined, placement, properties};
use crate::assembly::{Assembly, Constraint};
use crate::{
    Access, Attributes, Block, Builtin, CallSite, Clause, Constant, Convention, Details, Flags, Function, Inst,
    Intrinsic, Invoke, LandingPad, Op, Passing, StackProtector, Symbol, Tail, Type, Value,
};

pub(super) struct Body<'p, 'a> {
    pub printer: &'p mut Printer<'a>,
    pub function: &'a Function,
    pub numbers: Vec<u32>,
    /// The buffer for the instruction being printed.
    line: String,
    /// The lines that must come before the instruction being printed.
    preamble: String,
}

impl<'a> Printer<'a> {
    pub(super) fn function(&mut self, out: &mut impl Write, function: &'a Function) -> fmt::Result {
        let (global, name, signature) =
            (self.module.global(function.symbol), self.address(function.symbol, 0), &function.signature);
        let mut body = Body {
            printer: self,
            function,
            numbers: vec![0; function.values.len()],
            line: String::new(),
            preamble: String::new(),
        };
        let results = function.places().flat_map(|(_, inst)| function.results(inst));
        for (value, number) in function.parameters().chain(results).zip(0..) {
            body.numbers[value.index()] = number;
        }
        let parameters =
            function.parameters().zip(&signature.parameters).map(|(value, &how)| body.argument(value, how));
        let parameters = joined(parameters.chain(signature.variadic.then(|| "...".into())));
        let result = result(signature.convention, signature.result_passing, &signature.results);
        let attributes = attributes(function.attributes, body.printer.module.details(function.symbol));
        let placement = placement(global, " ");
        let module = body.printer.module;
        let personality = function.all_blocks().find_map(|block| module.landing_pad(function, block));
        let personality =
            personality.map(|pad| format!(" personality ptr {}", body.printer.address(pad.personality, 0)));
        let personality = personality.unwrap_or_default();
        writeln!(
            out,
            "\ndefine {}{result} {name}({parameters}){attributes}{placement}{personality} {{",
            properties(global)
        )?;
        for block in function.all_blocks() {
            writeln!(out, "b{}:", block.0)?;
            match module.invoke(function, block) {
                Some(invoke) => body.invoke(out, block, invoke)?,
                None => function.insts(block).try_for_each(|inst| body.statement(out, inst, ""))?,
            }
        }
        writeln!(out, "}}")
    }
}

/// Each attribute, after a space.
pub(super) fn attributes(attributes: Attributes, details: Details) -> String {
    let protector = attributes.stack_protector;
    let all = [
        (attributes.no_return, " noreturn"),
        (attributes.cold, " cold"),
        (attributes.returns_twice, " returns_twice"),
        (attributes.no_red_zone, " noredzone"),
        (details.no_implicit_float, " noimplicitfloat"),
        (details.non_lazy_bind, " nonlazybind"),
        (protector == StackProtector::Buffers, " ssp"),
        (protector == StackProtector::Strong, " sspstrong"),
        (protector == StackProtector::Always, " sspreq"),
        (attributes.frame_pointer, " \"frame-pointer\"=\"all\""),
        (details.no_jump_tables, " \"no-jump-tables\"=\"true\""),
        (attributes.realign_stack, " \"stackrealign\""),
    ];
    let features = Vec::from_iter(details.features.iter().map(|feature| format!("+{}", feature.name()))).join(",");
    let features = (!features.is_empty()).then(|| format!(" \"target-features\"=\"{features}\""));
    all.into_iter().filter_map(|(present, text)| present.then_some(text)).chain(features.as_deref()).collect()
}

/// An attribute and a space. LLVM cannot say [`Passing::Pair`] of an `i64`.
fn passing(passing: Passing) -> String {
    match passing {
        Passing::Plain | Passing::Pair => String::new(),
        Passing::SignExtend => "signext ".into(),
        Passing::ZeroExtend => "zeroext ".into(),
        Passing::ByValue { size, align } => format!("byval([{size} x i8]) align {} ", align.bytes()),
        Passing::StructReturn => "sret(i8) ".into(),
    }
}

fn volatile(access: Access) -> &'static str {
    if access.volatile { " volatile" } else { "" }
}

fn ordering(access: Access) -> String {
    access.ordering.map_or(String::new(), |ordering| format!(" {}", ordering.name()))
}

fn tuple(types: &[Type]) -> String {
    match types {
        [] => "void".into(),
        [ty] => ty.to_string(),
        _ => format!("{{ {} }}", joined(types)),
    }
}

fn result(convention: Convention, how: Passing, types: &[Type]) -> String {
    let convention = match convention {
        Convention::C => "",
        Convention::Fast => "fastcc ",
        Convention::SysV => "x86_64_sysvcc ",
        Convention::Win64 => "win64cc ",
    };
    format!("{convention}{}{}", passing(how), tuple(types))
}

pub(super) fn scalar(ty: Type, words: &[u64]) -> String {
    let low = words[0];
    match ty {
        Type::I1 => (low == 1).to_string(),
        Type::Ptr if low == 0 => "null".into(),
        Type::Ptr => format!("inttoptr (i64 {} to ptr)", low as i64),
        Type::Half => format!("0xH{low:04X}"),
        // A conversion would make a signalling NaN quiet.
        Type::Float if f32::from_bits(low as u32).is_nan() => {
            format!("0x{:016X}", low >> 31 << 63 | 0x7ff << 52 | (low & 0x7f_ffff) << 29)
        }
        Type::Float => format!("0x{:016X}", f64::from(f32::from_bits(low as u32)).to_bits()),
        Type::Double => format!("0x{low:016X}"),
        Type::Fp80 => format!("0xK{:04X}{low:016X}", words[1]),
        Type::Fp128 => format!("0xL{low:016X}{:016X}", words[1]),
        _ if words[1..].iter().all(|&word| word == 0) => low.to_string(),
        _ => words.iter().rev().fold("u0x".into(), |text, word| format!("{text}{word:016X}")),
    }
}

/// A type as a part of an intrinsic's name.
fn suffix(ty: Type) -> String {
    match ty {
        Type::Vector(lane, lanes) => format!("v{lanes}{}", suffix(lane.ty())),
        Type::Int(bits) => format!("i{bits}"),
        Type::Ptr => "p0".into(),
        _ => format!("f{}", ty.bits()),
    }
}

/// The types that an intrinsic's name spells out.
fn overloads(intrinsic: Intrinsic, takes: &[Type], gives: &[Type]) -> Vec<Type> {
    use Intrinsic::*;
    match intrinsic {
        Trap | ReturnAddress | StackGuard => Vec::new(),
        Memcpy | Memmove => takes[..3].to_vec(),
        Memset => vec![takes[0], takes[2]],
        StackSave | FrameAddress | Frexp => gives.to_vec(),
        LoadRelative | ReduceFAdd | ReduceFMul => vec![takes[1]],
        PtrMask | PowI | Ldexp => takes.to_vec(),
        SCmp | UCmp | LRound | LRint | FpToSiSat | FpToUiSat => vec![gives[0], takes[0]],
        _ => vec![takes[0]],
    }
}

impl Body<'_, '_> {
    fn text(&self, piece: impl Piece) -> String {
        let mut text = String::new();
        piece.put(self, &mut text);
        text
    }

    fn argument(&self, value: Value, how: Passing) -> String {
        format!("{} {}{}", self.function.ty(value), passing(how), self.text(value))
    }

    fn types(&self, values: impl IntoIterator<Item = Value>) -> Vec<Type> {
        values.into_iter().map(|value| self.function.ty(value)).collect()
    }

    /// Puts a line before the instruction, and returns the name of its value.
    fn before(&mut self, inst: Inst, text: &str) -> String {
        let name = format!("%t{}.{}", inst.0, self.preamble.len());
        self.preamble += &format!("  {name} = {text}\n");
        name
    }

    /// What follows the call is a block of its own, if anything does.
    fn invoke(&mut self, out: &mut impl Write, block: Block, invoke: Invoke) -> fmt::Result {
        let (insts, has_tail) = (self.function.insts(block), self.has_tail(block, invoke));
        insts.clone().take_while(|&inst| inst < invoke.call).try_for_each(|inst| self.statement(out, inst, ""))?;
        let next = if has_tail { format!("r{}", block.0) } else { format!("b{}", invoke.next.0) };
        let label = if has_tail { format!("\n{next}:") } else { String::new() };
        self.statement(out, invoke.call, &format!(" to label %{next} unwind label %b{}{label}", invoke.pad.0))?;
        if !has_tail {
            return Ok(());
        }
        let mut rest = insts
            .filter(|&inst| !self.function[inst].op.has_effect() && inst > invoke.call)
            .collect::<Vec<_>>()
            .into_iter();
        rest.try_for_each(|inst| self.statement(out, inst, ""))?;
        writeln!(out, "  br label %b{}", invoke.next.0)
    }

    fn has_tail(&self, block: Block, invoke: Invoke) -> bool {
        invoke.call.0 + 2 != self.function.terminator(block).0 || self.function.results(invoke.call).len() > 1
    }

    fn phi(&self, line: &mut String, inst: Inst) {
        let (function, to) = (self.function, self.function.block_of(inst));
        put!(self, line; " ", function.ty(function.result(inst)));
        for (position, (&value, &from)) in function.operands(inst).iter().zip(function.targets(inst)).enumerate() {
            let invoke = self.printer.module.invoke(function, from);
            let is_tail = invoke.is_some_and(|invoke| invoke.next == to && self.has_tail(from, invoke));
            put!(self, line; if position == 0 { " [ " } else { ", [ " }, value);
            put!(self, line; if is_tail { ", %r" } else { ", %b" }, i64::from(from.0), " ]");
        }
    }

    fn landing_pad(&self, pad: &LandingPad) -> String {
        let ty = |ty: &Option<Symbol>| format!("ptr {}", ty.map_or("null".into(), |it| self.printer.address(it, 0)));
        let clauses = pad.clauses.iter().map(|clause| match clause {
            Clause::Catch(caught) => format!(" catch {}", ty(caught)),
            Clause::Filter(types) => format!(" filter [{} x ptr] [{}]", types.len(), joined(types.iter().map(ty))),
        });
        format!("landingpad {{ ptr, i32 }}{}{}", if pad.cleanup { " cleanup" } else { "" }, String::from_iter(clauses))
    }

    /// A call that has `targets` is an `invoke`.
    fn statement(&mut self, out: &mut impl Write, inst: Inst, targets: &str) -> fmt::Result {
        let function = self.function;
        let (mut line, count) = (std::mem::take(&mut self.line), function.results(inst).len());
        line.clear();
        match count {
            0 => line.push_str("  "),
            1 => put!(self, &mut line; "  ", function.result(inst), " = "),
            _ => put!(self, &mut line; "  %t", i64::from(inst.0), " = "),
        }
        let start = line.len();
        self.instruction(&mut line, inst);
        if !targets.is_empty()
            && let Some((_, call)) = line[start..].split_once("call ")
        {
            line.replace_range(start.., &format!("invoke {call}{targets}"));
        }
        line.push('\n');
        if count > 1 {
            let ty = tuple(&self.types(function.results(inst)));
            for (index, value) in (0i64..).zip(function.results(inst)) {
                put!(self, &mut line; "  ", value, " = extractvalue ", &*ty, " %t", i64::from(inst.0), ", ", index, "\n");
            }
        }
        line.insert_str(0, &std::mem::take(&mut self.preamble));
        self.line = line;
        out.write_str(&self.line)
    }

    fn instruction(&mut self, line: &mut String, inst: Inst) {
        let (function, start) = (self.function, line.len());
        let (op, flags, operands) = (function[inst].op, function[inst].flags, function.operands(inst));
        line.push_str(op.name());
        for &(flag, word) in Flags::ALL.iter().take(if flags == Flags::NONE { 0 } else { usize::MAX }) {
            if flag != Flags::SAMESIGN && flags.contains(flag) {
                put!(self, line; " ", word);
            }
        }
        let ty = || function.ty(function.result(inst));
        match op {
            Op::Binary(_) => put!(self, line; " ", &operands[..1], ", ", operands[1]),
            Op::ICmp(predicate) => put!(self, line; " ", predicate.name(), " ", &operands[..1], ", ", operands[1]),
            Op::FCmp(predicate) => put!(self, line; " ", predicate.name(), " ", &operands[..1], ", ", operands[1]),
            Op::Cast(_) => put!(self, line; " ", operands, " to ", ty()),
            Op::FNeg | Op::Freeze | Op::Select | Op::ExtractElement | Op::InsertElement => {
                put!(self, line; " ", operands)
            }
            Op::Load(access) | Op::Store(access) => {
                put!(self, line; if access.ordering.is_some() { " atomic" } else { "" }, volatile(access), " ");
                if matches!(op, Op::Load(_)) {
                    put!(self, line; ty(), ", ");
                }
                put!(self, line; operands, &*ordering(access), ", align ", access.align.bytes() as i64);
            }
            Op::Address if operands.len() == 1 => {
                put!(self, line; " i8, ", operands, ", i64 ", function.numbers(inst)[0])
            }
            Op::Phi => {
                line.truncate(start + op.name().len());
                self.phi(line, inst);
            }
            Op::Jump | Op::Branch | Op::Switch | Op::IndirectBranch => {
                line.truncate(start);
                self.branch(line, inst);
            }
            _ => {
                let name = line.split_off(start);
                line.push_str(&self.rare_instruction(inst, name));
            }
        }
    }

    /// `name` has its flags.
    fn rare_instruction(&mut self, inst: Inst, name: String) -> String {
        let function = self.function;
        let ty = || function.ty(function.result(inst));
        let all = self.text(function.operands(inst));
        let ending = |access: Access| format!("{}, align {}", ordering(access), access.align.bytes());
        match function[inst].op {
            Op::Alloca { size, align } if all.is_empty() => format!("alloca [{size} x i8], align {}", align.bytes()),
            Op::Alloca { size, align } => format!("alloca [{size} x i8], {all}, align {}", align.bytes()),
            Op::AtomicRmw(op, access) => format!("{name}{} {} {all}{}", volatile(access), op.name(), ending(access)),
            Op::CmpXchg(access) => {
                let failure = access.ordering.map(|ordering| match ordering {
                    crate::Ordering::AcqRel => crate::Ordering::Acquire,
                    crate::Ordering::Release => crate::Ordering::Monotonic,
                    other => other,
                });
                format!(
                    "{name}{} {all}{}{}",
                    volatile(access),
                    ordering(access),
                    ending(Access { ordering: failure, ..access })
                )
            }
            Op::Fence { ordering, single_thread: false } => format!("fence {}", ordering.name()),
            Op::Fence { ordering, .. } => format!("fence syncscope(\"singlethread\") {}", ordering.name()),
            Op::Shuffle => {
                let lane = |&lane: &i64| if lane < 0 { "i32 poison".into() } else { format!("i32 {lane}") };
                format!(
                    "{name} {all}, {} <{}>",
                    ty().with_scalar(Type::I32),
                    joined(function.numbers(inst).iter().map(lane))
                )
            }
            Op::VaArg => format!("{name} {all}, {}", ty()),
            Op::Address => self.address(inst, &name),
            Op::Call(site) => self.call(inst, site),
            Op::Intrinsic(intrinsic) => self.intrinsic(inst, intrinsic),
            Op::Return => self.ret(inst),
            _ => name,
        }
    }

    /// One `getelementptr` for each index; the last also adds the offset.
    fn address(&mut self, inst: Inst, name: &str) -> String {
        let (operands, numbers) = (self.function.operands(inst), self.function.numbers(inst));
        let (mut base, offset) = (self.text(operands[0]), numbers[0]);
        // `inbounds` speaks of each partial sum, and the order of the terms is lost.
        let name = if operands.len() + usize::from(offset != 0) <= 2 { name } else { "getelementptr" };
        let mut text = format!("{name} i8, ptr {base}, i64 {offset}");
        for (position, (&index, &scale)) in operands.iter().zip(numbers).enumerate().skip(1) {
            if position > 1 {
                base = self.before(inst, &text);
            }
            let mut index = self.text(index);
            if scale < 0 {
                index = self.before(inst, &format!("mul i64 {index}, {scale}"));
            }
            text = format!("{name} [{} x i8], ptr {base}, i64 {index}", if scale < 0 { 1 } else { scale });
        }
        if operands.len() > 1 && offset != 0 { format!("{text}, i64 {offset}") } else { text }
    }

    fn call(&mut self, inst: Inst, site: CallSite) -> String {
        let (function, call) = (self.function, self.function[site]);
        let (callee, arguments) = (function.operands(inst)[0], &function.operands(inst)[1..]);
        if let Some(assembly) = self.printer.module.assembly(function, inst) {
            return self.assembly(inst, assembly);
        }
        if let Some(builtin) = self.printer.module.builtin_of(function, inst) {
            if builtin == Builtin::LandingPad
                && let Some(pad) = self.printer.module.landing_pad(function, self.function.block_of(inst))
            {
                return self.landing_pad(&pad);
            }
            let takes = self.types(arguments.iter().copied());
            let overloads = match builtin {
                Builtin::MemcpyInline => overloads(Intrinsic::Memcpy, &takes, &[]),
                Builtin::MemsetInline => overloads(Intrinsic::Memset, &takes, &[]),
                Builtin::TypeId => vec![Type::Ptr],
                _ => Vec::new(),
            };
            let name = match function.constant(callee) {
                Some(Constant::Symbol(symbol, _)) => &self.printer.module.global(symbol).name,
                _ => builtin.name(),
            };
            return self.reserved_call(inst, name, &overloads, arguments);
        }
        let tail = match call.tail {
            Tail::Unmarked => "",
            Tail::May => "tail ",
            Tail::Must => "musttail ",
            Tail::Never => "notail ",
        };
        let result = result(call.convention, call.result_passing, &self.types(function.results(inst)));
        let prototype = call.fixed_arguments.map_or(String::new(), |fixed| {
            let types = arguments[..fixed as usize].iter().map(|&argument| function.ty(argument).to_string());
            format!(" ({})", joined(types.chain(["...".into()])))
        });
        let arguments =
            joined(arguments.iter().zip(function.passing(site)).map(|(&value, &how)| self.argument(value, how)));
        let mut attributes = attributes(call.attributes, Details::default());
        if self.printer.module.is_square_root(function, inst) && !function[inst].flags.contains(Flags::SQUARE_ROOT) {
            attributes += " nobuiltin";
        }
        format!("{tail}call {result}{prototype} {}({arguments}){attributes}", self.text(callee))
    }

    /// LLVM has no statement that gives the number of its label, so code for that is added to the template.
    fn assembly(&self, inst: Inst, assembly: Assembly<'_>) -> String {
        let passed = assembly.operands().filter(|it| it.has_argument()).zip(&self.function.operands(inst)[1..]);
        let arguments = passed.map(|(constraint, &value)| match constraint.is_indirect {
            true => format!("ptr elementtype({}) {}", self.element(inst, assembly, value), self.text(value)),
            false => self.argument(value, Passing::Plain),
        });
        let (template, constraints) = assembly.without_labels();
        let flags = [(assembly.align_stack, "alignstack "), (assembly.intel_dialect, "inteldialect ")];
        let flags: String = flags.into_iter().filter_map(|(is_set, word)| is_set.then_some(word)).collect();
        let (template, constraints) = (escaped(template.as_bytes()), escaped(constraints.as_bytes()));
        let result = tuple(&self.types(self.function.results(inst)));
        format!("call {result} asm sideeffect {flags}\"{template}\", \"{constraints}\"({})", joined(arguments))
    }

    /// The type of the input that is tied to the output at `address`; or any, if there is none.
    fn element(&self, inst: Inst, assembly: Assembly<'_>, address: Value) -> Type {
        let mut given = self.function.operands(inst)[1..].iter().copied();
        let all: Vec<_> =
            assembly.operands().map(|it| (it, it.has_argument().then(|| given.next()).flatten())).collect();
        let is_tied =
            |it: &&(Constraint<'_>, _)| it.0.tie().and_then(|tie| all.get(tie)).is_some_and(|to| to.1 == Some(address));
        all.iter().find(is_tied).and_then(|it| it.1).map_or(Type::I8, |input| self.function.ty(input))
    }

    fn intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic) -> String {
        let operands = self.function.operands(inst);
        if let Intrinsic::SMulHigh | Intrinsic::UMulHigh = intrinsic {
            let extend = if intrinsic == Intrinsic::SMulHigh { "sext" } else { "zext" };
            let [left, right] =
                [0, 1].map(|side| self.before(inst, &format!("{extend} i64 {} to i128", self.text(operands[side]))));
            let product = self.before(inst, &format!("mul i128 {left}, {right}"));
            return format!("trunc i128 {} to i64", self.before(inst, &format!("lshr i128 {product}, 64")));
        }
        let (takes, gives) = (self.types(operands.iter().copied()), self.types(self.function.results(inst)));
        self.reserved_call(inst, &format!("llvm.{}", intrinsic.name()), &overloads(intrinsic, &takes, &gives), operands)
    }

    fn reserved_call(&mut self, inst: Inst, name: &str, overloads: &[Type], operands: &[Value]) -> String {
        let (takes, gives) = (self.types(operands.iter().copied()), self.types(self.function.results(inst)));
        let stem = format!("{} @{name}", tuple(&gives));
        let callee = overloads.iter().fold(stem, |name, &ty| format!("{name}.{}", suffix(ty)));
        self.printer.intrinsics.insert(format!("{callee}({})", joined(takes)));
        format!("call {callee}({})", self.text(operands))
    }

    fn ret(&mut self, inst: Inst) -> String {
        let (operands, ty) = (self.function.operands(inst), tuple(&self.function.signature.results));
        match operands {
            [] => "ret void".into(),
            [_] => format!("ret {}", self.text(operands)),
            _ => {
                let whole = operands.iter().enumerate().fold("poison".into(), |whole, (index, &leaf)| {
                    self.before(inst, &format!("insertvalue {ty} {whole}, {}, {index}", self.text(&[leaf][..])))
                });
                format!("ret {ty} {whole}")
            }
        }
    }

    fn branch(&mut self, line: &mut String, inst: Inst) {
        let function = self.function;
        let (operands, targets) = (function.operands(inst), function.targets(inst));
        match function[inst].op {
            Op::Jump => put!(self, line; "br label %", targets[0]),
            Op::Branch => put!(self, line; "br ", operands, ", label %", targets[0], ", label %", targets[1]),
            Op::IndirectBranch => {
                let labels = joined(targets.iter().map(|block| format!("label %b{}", block.0)));
                put!(self, line; "indirectbr ", operands, ", [", &*labels, "]");
            }
            _ => {
                put!(self, line; "switch ", &operands[..1], ", label %", targets[0], " [");
                for (case, &target) in operands.chunks(1).zip(targets).skip(1) {
                    put!(self, line; "\n    ", case, ", label %", target);
                }
                line.push_str("\n  ]");
            }
        }
        let weights = function.weights(inst);
        if weights.iter().any(|&weight| weight != 0) {
            put!(self, line; ", !prof !", self.printer.profiles.len() as i64);
            self.printer.profiles.push(weights);
        }
    }
}
