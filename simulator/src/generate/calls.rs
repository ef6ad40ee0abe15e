//! Signatures, calls and returns. A function calls only later ones and itself, always with half of its fuel.

use std::fmt;

use regcert_ir::Type;

use super::body::{Body, define, emit, list, pool};
use super::memory::WINDOW;
use super::{Feature, Unit, constants};
use crate::behaviour::{Class, Datum};
use crate::interpret::format_of;
use crate::random::Random;
use crate::{Abi, Input};

/// More calls in one function would make runs long.
const MOST_CALLS: usize = 3;

/// A parameter or a result.
#[derive(Clone, PartialEq)]
pub(super) enum Slot {
    Void,
    Fuel,
    /// With `signext `, `zeroext ` or nothing.
    Value(Type, &'static str),
    Structure(Vec<Type>),
    /// A `byval` block of this size.
    Copy(u32),
    /// An `sret` block.
    ResultAddress,
}

impl fmt::Display for Slot {
    /// Its type.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Void => formatter.write_str("void"),
            Self::Fuel => formatter.write_str("i32"),
            Self::Value(ty, _) => ty.fmt(formatter),
            Self::Structure(fields) => write!(formatter, "{{ {} }}", list(fields)),
            Self::Copy(_) | Self::ResultAddress => formatter.write_str("ptr"),
        }
    }
}

impl Slot {
    fn value(ty: Type, random: &mut Random) -> Self {
        let extensions: &[_] = match ty {
            Type::Int(1) => &["", "zeroext "],
            Type::Int(8 | 16) => &["", "zeroext ", "signext "],
            _ => &[""],
        };
        Self::Value(ty, random.pick(extensions))
    }

    /// As a parameter called `name`.
    fn parameter(&self, name: &str) -> String {
        match self {
            Self::Value(ty, extension) => format!("{ty} {extension}{name}"),
            Self::Copy(size) => format!("ptr byval([{size} x i8]) align 8 {name}"),
            Self::ResultAddress => format!("ptr sret([{WINDOW} x i8]) align 8 {name}"),
            _ => format!("{self} {name}"),
        }
    }

    fn as_result(&self) -> String {
        if let Self::Value(ty, extension) = self { format!("{extension}{ty}") } else { self.to_string() }
    }
}

#[derive(Clone)]
pub(super) struct Signature {
    pub name: String,
    /// With a space after it, or empty.
    convention: &'static str,
    parameters: Vec<Slot>,
    /// The arguments after the `...`, if there is one.
    extra: Option<Vec<Type>>,
    pub result: Slot,
    /// It returns at once when it has no fuel, so it may call itself.
    pub recursive: bool,
}

fn is_sysv(unit: &Unit, convention: &str) -> bool {
    convention == "x86_64_sysvcc " || unit.abi == Abi::SysV && convention != "win64cc "
}

impl Signature {
    /// A signature with values only. One on the `border` keeps to what the ABI documents define.
    fn plain(unit: &Unit, name: String, border: bool, random: &mut Random) -> Self {
        let conventions = ["", "win64cc ", "win64cc ", "x86_64_sysvcc ", if border { "" } else { "fastcc " }];
        let convention = if unit.has(Feature::Conventions) { random.pick(&conventions) } else { "" };
        let sysv = is_sysv(unit, convention);
        let count = if random.one_in(5) { 5 + random.below(14) } else { random.below(5) };
        let mut slot = |position: usize| {
            let ty = random.pick(&unit.palette);
            let defined = match ty {
                Type::Vector(..) => ty.bits() == 128,
                // LLVM 19 splits an `i128` between the last register and the stack.
                Type::Int(128) => sysv && position < 2,
                Type::Fp80 | Type::Fp128 | Type::Half => sysv,
                _ => ty.bits() <= 64,
            };
            Slot::value(if defined || !border { ty } else { Type::I64 }, random)
        };
        let (result, parameters) = (slot(0), (0..count).map(&mut slot).collect());
        let result = if random.one_in(6) { Slot::Void } else { result };
        Self { name, convention, parameters, extra: None, result, recursive: false }
    }

    fn make_variadic(&mut self, unit: &Unit, random: &mut Random) {
        if unit.has(Feature::Varargs) && self.convention != "fastcc " && random.one_in(2) {
            let types = &[Type::I32, Type::I64, Type::Double][..if unit.has(Feature::Floats) { 3 } else { 2 }];
            self.extra = Some((0..random.below(4) * random.below(6)).map(|_| random.pick(types)).collect());
        }
    }

    pub fn of_function(unit: &Unit, index: usize, random: &mut Random) -> Self {
        let mut signature = Self::plain(unit, format!("f{index}"), index == 0, random);
        signature.recursive =
            unit.has(Feature::Calls) && random.one_in(if unit.has(Feature::TailCalls) { 2 } else { 6 });
        let parameters = &mut signature.parameters;
        // An `i128` must stay in the first two places.
        parameters.insert(parameters.len().min(2 + random.below(parameters.len())), Slot::Fuel);
        if index == 0 {
            return signature;
        }
        for _ in 0..random.below(3) {
            let fields = (0..=random.below(4)).map(|_| random.pick(&unit.palette)).collect();
            let slot = match random.below(4) {
                0 if unit.has(Feature::Aggregates) => Slot::Structure(fields),
                1 | 2 if unit.has(Feature::Aggregates) => Slot::Copy(random.pick(&[1, 8, 12, 24, 33, WINDOW])),
                _ => Slot::Value(Type::Ptr, ""),
            };
            parameters.insert(random.below(parameters.len() + 1), slot);
        }
        match random.below(4) {
            0 | 1 if unit.has(Feature::Aggregates) => {
                signature.result = Slot::Structure((0..=random.below(5)).map(|_| random.pick(&unit.palette)).collect());
            }
            2 if unit.has(Feature::Aggregates) => {
                parameters.insert(0, Slot::ResultAddress);
                signature.result = Slot::Void;
            }
            _ => {}
        }
        signature.make_variadic(unit, random);
        signature
    }

    /// Arguments for the entry.
    pub fn input(&self, random: &mut Random) -> Input {
        let mut argument = |slot: &Slot| {
            let &Slot::Value(ty, _) = slot else { return (1 + random.below(7)).to_string() };
            let class = format_of(ty).map_or(Class::Integer(ty.bits()), Class::Float);
            Datum::new(if ty.is_vector() { Class::Vector } else { class }, constants::bits(random, ty)).to_string()
        };
        Input { entry: self.name.clone(), arguments: self.parameters.iter().map(&mut argument).collect() }
    }

    fn head(&self, names: impl Fn(usize) -> String) -> String {
        let parameters = self.parameters.iter().enumerate().map(|(index, slot)| slot.parameter(&names(index)));
        let parameters = list(parameters.chain(self.extra.iter().map(|_| "...".into())));
        format!("{}{} @{}({parameters})", self.convention, self.result.as_result(), self.name)
    }
}

impl Body<'_> {
    /// Takes the parameters into the pool, and returns the line that opens the definition.
    pub fn receive(&mut self) -> String {
        let signature = self.signature.clone();
        for (index, slot) in signature.parameters.iter().enumerate() {
            let name = format!("%a{index}");
            match slot {
                Slot::Fuel => self.blocks[0].fuel = name,
                Slot::Copy(WINDOW) => self.offer(name, Type::Ptr),
                Slot::Copy(size) => {
                    let last = define!(self, "getelementptr i8, ptr {name}, i64 {}", size - 1);
                    pool!(self, Type::I8, "load i8, ptr {last}");
                    emit!(self, "store i8 77, ptr {name}");
                }
                Slot::ResultAddress => {
                    self.initialize(&name, WINDOW);
                    self.offer(name, Type::Ptr);
                }
                _ => self.unpack(name, slot),
            }
        }
        if let Some(extra) = &signature.extra {
            let mut cursor = self.slot("[3 x i64]", 8);
            self.intrinsic("va_start", &[Type::Ptr], "void", &[(Type::Ptr, &cursor)]);
            for &ty in extra {
                if self.random.one_in(6) {
                    let copy = self.slot("[3 x i64]", 8);
                    self.intrinsic("va_copy", &[Type::Ptr], "void", &[(Type::Ptr, &copy), (Type::Ptr, &cursor)]);
                    cursor = copy;
                }
                if ty == Type::I32 && !is_sysv(self.unit, signature.convention) {
                    // LLVM would step over 4 bytes of the slot's 8.
                    pool!(self, ty, "trunc i64 {} to i32", define!(self, "va_arg ptr {cursor}, i64"));
                } else {
                    pool!(self, ty, "va_arg ptr {cursor}, {ty}");
                }
            }
        }
        let linkage = if self.index == 0 { "" } else { self.random.pick(&["", "dso_local ", "internal "]) };
        let attributes = ["", "", "", " \"frame-pointer\"=\"all\"", " sspstrong", " sspreq", " noredzone"];
        let attribute = if self.unit.has(Feature::Frames) { self.random.pick(&attributes) } else { "" };
        format!("define {linkage}{} nounwind{attribute}", signature.head(|index| format!("%a{index}")))
    }

    fn unpack(&mut self, name: String, slot: &Slot) {
        match slot {
            Slot::Value(ty, _) => self.offer(name, *ty),
            Slot::Structure(fields) => {
                for (index, &ty) in fields.iter().enumerate() {
                    pool!(self, ty, "extractvalue {slot} {name}, {index}");
                }
            }
            _ => {}
        }
    }

    /// A value for `slot`. In a `tail` call it may not point into this frame.
    fn pack(&mut self, slot: &Slot, tail: bool) -> String {
        match slot {
            Slot::Void => String::new(),
            Slot::Fuel => define!(self, "lshr i32 {}, 1", self.blocks[self.current].fuel),
            Slot::Value(Type::Ptr, _) if tail => self.global_pointer(),
            Slot::Value(ty, _) => self.operand_with(*ty, 5),
            Slot::Copy(_) => self.operand(Type::Ptr),
            Slot::ResultAddress => self.slot(format_args!("[{WINDOW} x i8]"), 8),
            Slot::Structure(fields) => fields.iter().enumerate().fold("poison".into(), |whole, (index, &ty)| {
                define!(self, "insertvalue {slot} {whole}, {ty} {}, {index}", self.operand(ty))
            }),
        }
    }

    /// A structure that goes through `select`, `freeze` or memory.
    pub fn aggregate(&mut self) {
        let slot = Slot::Structure((0..2 + self.random.below(2)).map(|_| self.any_type()).collect());
        let whole = self.pack(&slot, false);
        let whole = match self.random.below(4) {
            0 => define!(self, "select i1 {}, {slot} {whole}, {slot} zeroinitializer", self.variable(Type::I1)),
            1 => define!(self, "freeze {slot} {whole}"),
            _ => {
                let place = self.slot(&slot, 16);
                emit!(self, "store {slot} {whole}, ptr {place}, align 16");
                define!(self, "load {slot}, ptr {place}, align 16")
            }
        };
        self.unpack(whole, &slot);
    }

    /// Prepares the arguments, and returns the text of the call and the address of its `sret` block.
    fn call_text(&mut self, signature: &Signature, tail: bool) -> (String, Option<String>) {
        let extra = signature.extra.iter().flatten().map(|&ty| Slot::Value(ty, ""));
        let slots: Vec<_> = signature.parameters.iter().cloned().chain(extra).collect();
        let names: Vec<_> = slots.iter().map(|slot| self.pack(slot, tail)).collect();
        let mut callee = format!("@{}", signature.name);
        if self.random.one_in(6) {
            self.unit.globals.insert(format!("{callee}.address = internal global ptr {callee}"));
            callee = define!(self, "load volatile ptr, ptr {callee}.address");
        }
        let types = signature.parameters.iter().map(Slot::to_string).chain(["...".into()]);
        let prototype = signature.extra.as_ref().map_or(String::new(), |_| format!(" ({})", list(types)));
        let arguments = list(slots.iter().zip(&names).map(|(slot, name)| slot.parameter(name)));
        let text =
            format!("call {}{}{prototype} {callee}({arguments})", signature.convention, signature.result.as_result());
        (text, names.into_iter().next().filter(|_| slots[0] == Slot::ResultAddress))
    }

    pub fn call(&mut self, signature: &Signature) {
        let (text, block) = self.call_text(signature, false);
        if signature.result == Slot::Void {
            self.line(&text);
        } else {
            let result = self.temporary(&text);
            self.unpack(result, &signature.result);
        }
        if let Some(block) = block {
            self.offer(block, Type::Ptr);
        }
    }

    fn external(&mut self, result: Option<&Signature>) -> Signature {
        let name = self.name().replace("%v", &format!("e{}.", self.index));
        let mut signature = Signature::plain(self.unit, name, true, &mut self.random);
        signature.make_variadic(self.unit, &mut self.random);
        if let Some(caller) = result {
            signature.result = caller.result.clone();
        }
        let locality = self.random.pick(&["", "", "dso_local "]);
        self.unit.globals.insert(format!("declare {locality}{}", signature.head(|_| String::new())));
        signature
    }

    pub fn call_external(&mut self) {
        let signature = self.external(None);
        self.call(&signature);
    }

    pub fn call_internal(&mut self) {
        let first = self.index + usize::from(!self.signature.recursive);
        match self.unit.signatures.get(first + self.random.below(self.unit.signatures.len() - first)).cloned() {
            Some(signature) if self.calls < MOST_CALLS => {
                self.calls += 1;
                self.call(&signature);
            }
            _ => self.call_external(),
        }
    }

    /// The text that ends a block by returning, if `may_call` perhaps through a tail call.
    pub fn leave(&mut self, may_call: bool) -> String {
        let (own, result) = (self.signature.clone(), self.signature.result.clone());
        let simple = |slot: &Slot| match slot {
            Slot::Value(ty, _) => matches!(ty, Type::Int(..=64) | Type::Ptr | Type::Float | Type::Double),
            other => matches!(other, Slot::Void | Slot::Fuel),
        };
        let wanted = may_call && self.unit.has(Feature::Calls) && self.unit.has(Feature::TailCalls) && simple(&result);
        let (marker, callee) = match self.random.below(3) {
            1.. if wanted && own.recursive && own.extra.is_none() && own.parameters.iter().all(simple) => {
                (self.random.pick(&["musttail", "musttail", "tail"]), own)
            }
            1.. if wanted => ("tail", self.external(Some(&own))),
            _ => return format!("  ret {result} {}\n", self.pack(&result, false)),
        };
        let (call, name) = (self.call_text(&callee, true).0, self.name());
        match result {
            Slot::Void => format!("  {marker} {call}\n  ret void\n"),
            _ => format!("  {name} = {marker} {call}\n  ret {result} {name}\n"),
        }
    }
}
