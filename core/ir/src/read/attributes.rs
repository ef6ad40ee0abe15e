//! Attributes, flags and metadata: the few that matter are kept, those that cannot be honoured are refused, and the
//! rest, which only inform an optimizer, are skipped.

use super::Parser;
use super::constants::starts_constant;
use super::cursor::Cursor;
use super::types::{Ty, starts_type};
use crate::error::Result;
use crate::{Align, Attributes, Convention, Flags, Passing, StackProtector, limits};

/// What a group of function attributes says.
#[derive(Clone, Copy, Default)]
pub(super) struct FunctionAttributes {
    pub kept: Attributes,
    /// With AVX, wide vectors are passed in registers that we do not have.
    pub avx: bool,
    /// The first that a definition cannot have. On a declaration it asks nothing of us.
    pub refused: Option<&'static str>,
}

#[rustfmt::skip]
const REFUSED_ON_FUNCTIONS: &[&str] = &[
    "naked", "safestack", "shadowcallstack", "presplitcoroutine", "fn_ret_thunk_extern", "split-stack",
    "patchable-function", "patchable-function-entry", "patchable-function-prefix", "instrument-function-entry",
    "instrument-function-entry-inlined", "instrument-function-exit", "instrument-function-exit-inlined", "fentry-call",
    "use-soft-float", "no_caller_saved_registers", "zero-call-used-regs", "function-instrument",
];

impl FunctionAttributes {
    pub fn join(&mut self, other: Self) {
        let (kept, more) = (&mut self.kept, other.kept);
        kept.no_return |= more.no_return;
        kept.cold |= more.cold;
        kept.returns_twice |= more.returns_twice;
        kept.frame_pointer |= more.frame_pointer;
        kept.no_red_zone |= more.no_red_zone;
        kept.realign_stack |= more.realign_stack;
        kept.stack_protector = kept.stack_protector.max(more.stack_protector);
        self.avx |= other.avx;
        self.refused = self.refused.or(other.refused);
    }
}

/// What stands before the result type of a call or a function.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefix {
    pub convention: Convention,
    /// `preserve_mostcc`: the C convention, with a callee that saves more. Any caller may ignore that.
    pub preserves_most: bool,
    pub passing: Passing,
}

impl Cursor<'_> {
    /// Reads one attribute of a function, other than a group.
    pub(super) fn function_attribute(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        let key = match self.peek() {
            b'"' => self.raw_string()?,
            b'a'..=b'z' => self.word(),
            _ => return Err(self.expected("an attribute")),
        };
        let mut value = "";
        if self.eat(b'=') {
            value = if self.peek() == b'"' { self.raw_string()? } else { self.word() };
        } else if self.peek() == b'(' {
            self.skip()?;
        }
        let kept = &mut attributes.kept;
        match key {
            "noreturn" => kept.no_return = true,
            "cold" => kept.cold = true,
            "returns_twice" => kept.returns_twice = true,
            "noredzone" => kept.no_red_zone = true,
            "stackrealign" | "alignstack" => kept.realign_stack = true,
            "frame-pointer" => kept.frame_pointer = value != "none",
            "ssp" => kept.stack_protector = StackProtector::Buffers,
            "sspstrong" => kept.stack_protector = StackProtector::Strong,
            "sspreq" => kept.stack_protector = StackProtector::Always,
            "target-features" => attributes.avx = value.contains("+avx"),
            _ if matches!(value, "false" | "0" | "skip") => {}
            _ => {
                attributes.refused =
                    attributes.refused.or(REFUSED_ON_FUNCTIONS.iter().copied().find(|&name| name == key))
            }
        }
        Ok(())
    }

    /// Reads the number after `align`.
    pub(super) fn alignment(&mut self) -> Result<Align> {
        let bytes = self.number()?;
        if !bytes.is_power_of_two() {
            return Err(self.invalid("an alignment must be a power of two"));
        }
        self.within("the alignment", bytes, limits::ALIGNMENT).map(Align::of)
    }

    /// Reads the flags after an opcode. Fast-math flags only permit, so they are dropped.
    #[inline]
    pub(super) fn flags(&mut self) -> Result<Flags> {
        let mut flags = Flags::NONE;
        while !matches!(self.rest(), [b'i', b'0'..=b'9', ..] | [b'p' | b'%' | b'[' | b'<', ..]) {
            let word = self.peek_word();
            match word {
                "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc" | "nusw" => {}
                "inrange" => self.advance(word.len()),
                _ => match Flags::ALL.iter().find(|(_, name)| *name == word) {
                    Some(&(flag, _)) => flags = flags | flag,
                    None => break,
                },
            }
            if word == "inrange" { self.skip()? } else { self.advance(word.len()) }
        }
        Ok(flags)
    }

    /// Reads `!kind !node`, and returns the node's number if it is a profile.
    pub(super) fn attachment(&mut self) -> Result<Option<u64>> {
        self.expect(b'!')?;
        let is_profile = self.word() == "prof";
        self.expect(b'!')?;
        if let Some((node, length)) = self.peek_number(0) {
            self.advance(length);
            return Ok(is_profile.then_some(node));
        }
        self.word();
        self.skip().map(|()| None)
    }
}

impl Parser<'_, '_> {
    /// Reads `#N`, or one attribute.
    pub fn function_attribute_or_group(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        if !self.eat(b'#') {
            return self.function_attribute(attributes);
        }
        // As in LLVM, a group that is never defined is empty.
        let group = self.number()?;
        attributes.join(self.context.attribute_groups.get(&group).copied().unwrap_or_default());
        Ok(())
    }

    /// Reads a calling convention and the attributes of a result.
    pub fn prefix(&mut self) -> Result<Prefix> {
        let mut prefix = Prefix::default();
        let word = self.peek_word();
        if word.ends_with("cc") || matches!(word.as_bytes(), [b'c', b'c', b'0'..=b'9', ..]) {
            self.advance(word.len());
            prefix.preserves_most = word == "preserve_mostcc";
            prefix.convention = match word {
                "ccc" | "preserve_mostcc" => Convention::C,
                "fastcc" | "coldcc" => Convention::Fast,
                "x86_64_sysvcc" => Convention::SysV,
                "win64cc" => Convention::Win64,
                _ => return Err(self.unsupported(format!("the calling convention `{word}`"))),
            };
        }
        prefix.passing = self.passing(None, starts_type)?;
        Ok(prefix)
    }

    /// Reads the attributes of a parameter or an argument of this type.
    #[inline]
    pub fn parameter_attributes(&mut self, ty: Ty) -> Result<Passing> {
        self.eat_word("noundef");
        if self.peek().is_ascii_lowercase() { self.passing(Some(ty), starts_constant) } else { Ok(Passing::Plain) }
    }

    fn passing(&mut self, ty: Option<Ty>, ends: fn(&str) -> bool) -> Result<Passing> {
        let (mut passing, mut align, mut copied) = (Passing::Plain, None, None);
        while self.peek().is_ascii_lowercase() || self.peek() == b'"' {
            let word = self.peek_word();
            if ends(word) {
                break;
            }
            if word.is_empty() {
                self.function_attribute(&mut FunctionAttributes::default())?;
                continue;
            }
            if self.address_space()? {
                continue;
            }
            self.advance(word.len());
            match word {
                "signext" => passing = Passing::SignExtend,
                "zeroext" => passing = Passing::ZeroExtend,
                "sret" => passing = Passing::StructReturn,
                "align" if self.peek() != b'(' => align = Some(self.alignment()?),
                "byval" => {
                    self.expect(b'(')?;
                    let ty = self.ty()?;
                    copied = Some(self.layout(ty)?);
                    self.expect(b')')?;
                }
                "inreg" | "nest" | "inalloca" | "preallocated" | "swiftself" | "swiftasync" | "swifterror"
                | "alignstack" => return Err(self.unsupported(format!("the parameter attribute `{word}`"))),
                _ => {}
            }
            if self.peek() == b'(' {
                self.skip()?;
            }
        }
        if let Some(layout) = copied {
            let size = self.within("the size of a `byval` argument", layout.size, limits::STACK_OBJECT)? as u32;
            passing = Passing::ByValue { size, align: align.unwrap_or(layout.align) };
        }
        Ok(if matches!(ty, Some(Ty::Aggregate(_))) { Passing::Plain } else { passing })
    }
}
