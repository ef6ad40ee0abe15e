//! Attributes, flags and metadata attachments, each treated as the [table](crate::table) says.

use regcert_model::source::{
    Align, Attributes, Convention, DefaultSections, Flags, Mode, Passing, StackProtector, Type,
};

use crate::constants::starts_constant;
use crate::cursor::Cursor;
use crate::error::Result;
use crate::features::Permissions;
use crate::limits;
use crate::parser::Parser;
use crate::restrictions::Restrictions;
use crate::table::{self, Treatment};
use crate::types::starts_type;

/// One attribute of a function, a call or a variable.
#[derive(Clone, Copy)]
pub(crate) struct Attribute<'text> {
    pub key: &'text str,
    pub value: &'text str,
    pub treatment: Treatment,
}

/// What the attributes of one function, call or variable say, all together.
#[derive(Default)]
pub(crate) struct Said {
    /// Whether they are those of a function whose body is compiled.
    pub is_definition: bool,
    pub attributes: Attributes,
    pub restrictions: Restrictions,
    pub implicit_section: Option<String>,
    pub default_sections: Option<Box<DefaultSections>>,
    pub names_trap_function: bool,
    /// `"target-features"` has spoken of AVX, and so overrides `"target-cpu"`.
    is_avx_settled: bool,
    permissions: Permissions,
}

impl<'text> Cursor<'text> {
    /// Reads one attribute, other than a group.
    pub fn attribute(&mut self) -> Result<Attribute<'text>> {
        let key = match self.peek() {
            b'"' => self.raw_string()?,
            b'a'..=b'z' => self.word(),
            _ => return Err(self.expected("an attribute")),
        };
        let mut value = "";
        if self.eat(b'=') {
            value = if self.peek() == b'"' { self.raw_string()? } else { self.word() };
        } else if self.peek() == b'(' {
            let mut inside = *self;
            inside.advance(1);
            value = inside.peek_word();
            self.skip()?;
        }
        Ok(Attribute { key, value, treatment: table::attribute(key, value) })
    }

    /// Reads the number after `align`, for something that is to be laid out.
    pub fn alignment(&mut self) -> Result<Align> {
        self.alignment_up_to(limits::ALIGNMENT)
    }

    /// The same for an access, where it is only a promise. Optimizers make the largest one of null.
    pub fn promised_alignment(&mut self) -> Result<Align> {
        self.alignment_up_to(1 << 32)
    }

    fn alignment_up_to(&mut self, limit: u64) -> Result<Align> {
        let bytes = self.number()?;
        let align = Align::new(bytes).ok_or_else(|| self.invalid("an alignment must be a power of two"))?;
        self.within("the alignment", bytes, limit).map(|_| align)
    }

    /// Reads the flags after an opcode.
    #[inline]
    pub fn flags(&mut self) -> Result<Flags> {
        let mut flags = Flags::NONE;
        while !matches!(self.rest(), [b'i', b'0'..=b'9', ..] | [b'p' | b'%' | b'[' | b'<', ..]) {
            let word = self.peek_word();
            match Flags::ALL.iter().find(|(_, name)| *name == word) {
                Some(&(flag, _)) => flags = flags | flag,
                None if table::is_harmless_flag(word) => {}
                None => break,
            }
            self.advance(word.len());
            if word == "inrange" {
                self.skip()?;
            }
        }
        Ok(flags)
    }
}

impl<'text> Parser<'_, 'text> {
    /// Reads `!kind !node`, and returns the node's number if it is a profile.
    pub fn attachment(&mut self) -> Result<Option<u64>> {
        self.expect(b'!')?;
        let kind = self.word();
        if !table::is_harmless_attachment(kind) {
            self.refuse(format!("the metadata `!{kind}`"));
        }
        self.expect(b'!')?;
        if let Some((node, length)) = self.peek_number(0) {
            self.advance(length);
            return Ok((kind == "prof").then_some(node));
        }
        self.word();
        self.skip().map(|()| None)
    }

    /// Reads `#N`, or one attribute.
    pub fn attribute_or_group(&mut self, said: &mut Said) -> Result<()> {
        if !self.eat(b'#') {
            let attribute = self.attribute()?;
            return self.apply(attribute, said);
        }
        // As in LLVM, a group that is never defined is empty.
        let (number, context) = (self.number()?, self.context);
        context.attribute_groups.get(&number).into_iter().flatten().try_for_each(|&one| self.apply(one, said))
    }

    fn apply(&mut self, Attribute { key, value, treatment }: Attribute<'text>, said: &mut Said) -> Result<()> {
        match treatment {
            Treatment::Obeyed => self.obey(key, value, said)?,
            Treatment::OnlyDeclared if said.is_definition => self.refuse(format!("`{key}` on a function")),
            Treatment::OnlyDeclared | Treatment::Harmless => {}
            Treatment::Refused => self.refuse(format!("the attribute `{key}`")),
        }
        Ok(())
    }

    fn obey(&mut self, key: &str, value: &str, said: &mut Said) -> Result<()> {
        if key.ends_with("section") || key == "implicit-section-name" {
            // Each global of a group gets a copy.
            self.count(value.len() as u64 / 16)?;
        }
        let kept = &mut said.attributes;
        let section = || self.unescape_text(value).map(|name| Some(name.into_owned()).filter(|name| !name.is_empty()));
        let number = || value.parse::<u32>().map_err(|_| self.invalid(format!("`{key}` needs a number")));
        match key {
            "noreturn" => kept.no_return = true,
            "cold" => kept.cold = true,
            "returns_twice" => kept.returns_twice = true,
            "noredzone" => kept.no_red_zone = true,
            "noimplicitfloat" => kept.no_implicit_float = true,
            "nonlazybind" => kept.non_lazy_bind = true,
            "stackrealign" => kept.realign_stack = true,
            "alignstack" => kept.stack_align = Align::new(number()?.into()),
            "ssp" | "sspstrong" | "sspreq" => {
                kept.stack_protector = kept.stack_protector.max(StackProtector::from_name(key));
            }
            "stack-protector-buffer-size" => kept.protected_buffer_size = Some(number()?),
            "frame-pointer" => kept.frame_pointer = value != "none",
            "no-frame-pointer-elim" | "no-frame-pointer-elim-non-leaf" => kept.frame_pointer |= value != "false",
            "disable-tail-calls" => kept.no_tail_calls = value == "true",
            "no-jump-tables" => kept.no_jump_tables |= value == "true",
            "trap-func-name" => said.names_trap_function = true,
            "implicit-section-name" => said.implicit_section = section()?,
            "bss-section" => said.default_sections.get_or_insert_default().bss = section()?,
            "data-section" => said.default_sections.get_or_insert_default().data = section()?,
            "rodata-section" => said.default_sections.get_or_insert_default().rodata = section()?,
            "relro-section" => said.default_sections.get_or_insert_default().relro = section()?,
            // What the processor has bears only on the code of this function, and on how that code calls others.
            "target-cpu" | "target-features" if !said.is_definition => {}
            "target-cpu" => {
                said.permissions.processor(value);
                kept.features = said.permissions.features();
                kept.avx = if said.is_avx_settled { kept.avx } else { !table::lacks_avx(value) };
            }
            "target-features" => self.features(value, said),
            _ if table::NO_BUILTIN.contains(&key) => kept.no_builtin = true,
            _ => self.refuse(format!("the attribute `{key}`")),
        }
        Ok(())
    }

    /// Of two entries for one feature, the later counts.
    fn features(&mut self, features: &str, said: &mut Said) {
        for feature in features.split(',') {
            said.permissions.feature(feature);
            let restrictions = &mut said.restrictions;
            match (table::feature(feature), feature) {
                (_, "+sse2") => restrictions.no_sse = false,
                (_, "+x87") => restrictions.no_x87 = false,
                (Treatment::Harmless, _) => {}
                (Treatment::Obeyed, "-sse" | "-sse2") => restrictions.no_sse = true,
                (Treatment::Obeyed, "-x87") => restrictions.no_x87 = true,
                (Treatment::Obeyed, _) if feature.starts_with("+retpoline") => restrictions.no_indirect_branches = true,
                (Treatment::Obeyed, _) => (said.attributes.avx, said.is_avx_settled) = (feature != "-avx", true),
                _ => self.refuse(format!("the target feature `{feature}`")),
            }
        }
        said.attributes.features = said.permissions.features();
        said.attributes.no_implicit_float |= said.restrictions.no_sse;
        said.attributes.no_jump_tables |= said.restrictions.no_indirect_branches;
    }

    /// Reads a calling convention, if one is next.
    pub fn convention(&mut self) -> Convention {
        let word = self.peek_word();
        if !word.ends_with("cc") && !matches!(word.as_bytes(), [b'c', b'c', b'0'..=b'9', ..]) {
            return Convention::C;
        }
        self.advance(word.len());
        let number = if word == "cc" { self.word() } else { "" };
        Convention::from_name(word).unwrap_or_else(|| {
            self.refuse(format!("the calling convention `{word}{number}`"));
            Convention::C
        })
    }

    /// Reads the attributes of a result.
    pub fn result_attributes(&mut self) -> Result<Passing> {
        self.passing(starts_type)
    }

    /// Reads the attributes of a parameter or an argument.
    #[inline]
    pub fn parameter_attributes(&mut self) -> Result<Passing> {
        self.eat_word("noundef");
        if matches!(self.peek(), b'a'..=b'z' | b'"') { self.passing(starts_constant) } else { Ok(Passing::default()) }
    }

    fn passing(&mut self, ends: fn(&str) -> bool) -> Result<Passing> {
        let mut passing = Passing::default();
        while matches!(self.peek(), b'a'..=b'z' | b'"') {
            let word = self.peek_word();
            let treatment = table::parameter_attribute(word);
            if treatment == Treatment::Refused {
                if ends(word) {
                    break;
                }
                if !self.address_space()? {
                    let key = self.attribute()?.key;
                    self.refuse(format!("the parameter attribute `{key}`"));
                }
                continue;
            }
            self.advance(word.len());
            match word {
                "signext" => passing.mode = Mode::SignExtend,
                "zeroext" => passing.mode = Mode::ZeroExtend,
                "sret" => passing.mode = Mode::StructReturn,
                "byval" => passing.mode = Mode::ByValue(self.type_argument(Self::sized_type)?),
                "elementtype" => passing.mode = Mode::Element(self.type_argument(Self::ty)?),
                "align" => {
                    let is_bracketed = self.eat(b'(');
                    passing.align = Some(self.alignment()?);
                    if is_bracketed {
                        self.expect(b')')?;
                    }
                }
                _ => {}
            }
            if self.peek() == b'(' {
                self.skip()?;
            }
        }
        passing.align = passing.align.filter(|_| matches!(passing.mode, Mode::ByValue(_)));
        Ok(passing)
    }

    fn type_argument(&mut self, read: fn(&mut Self) -> Result<Type>) -> Result<Type> {
        self.expect(b'(')?;
        let ty = read(self)?;
        self.expect(b')').map(|()| ty)
    }
}
