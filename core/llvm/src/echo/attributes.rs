//! Says the attributes of functions, calls, parameters and variables.

use regcert_model::source::{
    Align, Attributes, Convention, DefaultSections, Global, GlobalKind, Mode, Passing, Signature, StackProtector,
    Symbol, Value,
};

use super::Echo;
use super::instructions::Local;
use super::lexer::{Kind, Lexer, bytes_of};
use crate::error::Result;
use crate::table::{self, Treatment};

/// The attributes of the text that are not harmless, each as a key and a value.
pub(super) type Written<'text> = Vec<(&'text str, &'text str)>;

/// Passes one attribute, and returns it unless it is harmless.
pub(super) fn take_attribute<'text>(lexer: &mut Lexer<'text>) -> Option<(&'text str, &'text str)> {
    let (key, mut value) = (lexer.take().text, "");
    if lexer.eat("=") {
        value = lexer.take().text;
    } else if lexer.peek() == "(" {
        let mut inside = *lexer;
        inside.take();
        value = inside.next.text;
        lexer.skip();
    }
    (table::attribute(key, value) != Treatment::Harmless).then_some((key, value))
}

/// The value of the last attribute with this key.
fn value_of<'text>(written: &Written<'text>, key: &str) -> Option<&'text str> {
    written.iter().rfind(|attribute| attribute.0 == key).map(|attribute| attribute.1)
}

fn section_of(written: &Written<'_>, key: &str) -> Option<Vec<u8>> {
    value_of(written, key).filter(|name| !name.is_empty()).map(bytes_of)
}

impl<'text> Echo<'_, 'text> {
    /// Passes a metadata attachment, if a harmless one is next.
    pub(super) fn attachment(&mut self) -> bool {
        let mut ahead = self.lexer;
        if !(ahead.eat("!") && table::is_harmless_attachment(ahead.take().text) && ahead.eat("!")) {
            return false;
        }
        if ahead.peek().starts_with(|first: char| first.is_ascii_uppercase()) {
            ahead.take();
        }
        ahead.skip();
        self.lexer = ahead;
        true
    }

    /// Passes a group or one attribute, if one is next, and adds to `written` what is not harmless.
    pub(super) fn take_attributes(&mut self, written: &mut Written<'text>) -> bool {
        if self.lexer.eat("#") {
            written.extend(self.top.definitions.groups.get(self.lexer.take().text).into_iter().flatten());
            return true;
        }
        let mut ahead = self.lexer;
        let is_known = match take_attribute(&mut ahead) {
            _ if !matches!(self.lexer.next.kind, Kind::Plain | Kind::Quoted) => false,
            Some((key, value)) if table::attribute(key, value) == Treatment::Refused => false,
            attribute => {
                written.extend(attribute);
                true
            }
        };
        if is_known {
            self.lexer = ahead;
        }
        is_known
    }

    pub(super) fn attributes(&self, said: &Attributes, written: &Written<'_>) -> Result<()> {
        let (value, has) = (|key| value_of(written, key), |key| value_of(written, key).is_some());
        let has_feature =
            |start| value("target-features").is_some_and(|all| all.split(',').any(|it| it.starts_with(start)));
        let keeps_pointer = ["no-frame-pointer-elim", "no-frame-pointer-elim-non-leaf"].map(value);
        let keeps_pointer = keeps_pointer.iter().flatten().any(|&value| value != "false");
        // Each row has what the model says, what the text says, and whether a feature may have said it too.
        for (key, is_said, is_written, may_be_implied) in [
            ("noreturn", said.no_return, has("noreturn"), false),
            ("cold", said.cold, has("cold"), false),
            ("returns_twice", said.returns_twice, has("returns_twice"), false),
            ("noredzone", said.no_red_zone, has("noredzone"), false),
            ("nonlazybind", said.non_lazy_bind, has("nonlazybind"), false),
            ("nobuiltin", said.no_builtin, table::NO_BUILTIN.into_iter().any(has), false),
            ("stackrealign", said.realign_stack, has("stackrealign"), false),
            ("frame-pointer", said.frame_pointer, value("frame-pointer").is_some_and(|it| it != "none"), keeps_pointer),
            ("disable-tail-calls", said.no_tail_calls, value("disable-tail-calls") == Some("true"), false),
            ("noimplicitfloat", said.no_implicit_float, has("noimplicitfloat"), has_feature("-sse")),
            ("no-jump-tables", said.no_jump_tables, value("no-jump-tables") == Some("true"), has_feature("+retpoline")),
        ] {
            self.require(is_said == is_written || is_said && may_be_implied, format_args!("`{key}` {is_said}"))?;
        }
        let number = |key| value(key).and_then(|number| number.parse::<u64>().ok());
        self.require(said.stack_align == number("alignstack").and_then(Align::new), "another `alignstack`")?;
        self.require(
            said.protected_buffer_size.map(u64::from) == number("stack-protector-buffer-size"),
            "another buffer size",
        )?;
        let protector = StackProtector::ALL.iter().copied().rfind(|protector| has(protector.name()));
        self.require(said.stack_protector == protector, "another stack protector")
    }

    pub(super) fn default_sections(&mut self, said: Option<&DefaultSections>) -> Result<()> {
        let mut written = Vec::new();
        while self.lexer.on_same_line() && self.take_attributes(&mut written) {}
        let said = said.cloned().unwrap_or_default();
        let said = [said.bss, said.data, said.rodata, said.relro].map(|name| name.map(String::into_bytes));
        let keys = ["bss-section", "data-section", "rodata-section", "relro-section"];
        self.require(said == keys.map(|key| section_of(&written, key)), "other default sections")
    }

    /// Says the section, the comdat and the alignment of a global, in any order. A function has its attributes among
    /// them, which go to `written`; a variable has commas between.
    pub(super) fn placement(&mut self, global: &Global, mut written: Option<&mut Written<'text>>) -> Result<()> {
        let mut personality = None;
        let (mut section, mut has_comdat, mut has_align) = (None, false, false);
        while written.is_some() || self.lexer.eat(",") {
            if self.lexer.eat("section") {
                section = Some(bytes_of(self.lexer.take().text)).filter(|name| !name.is_empty());
            } else if self.lexer.peek() == "align" && global.align.is_some() {
                has_align = self.align(global.align).map(|()| true)?;
            } else if let (Some(comdat), "comdat") = (&global.comdat, self.lexer.peek()) {
                has_comdat = self.comdat(comdat, &global.name).map(|()| true)?;
            } else if table::is_harmless_property(self.lexer.peek()) {
                self.lexer.take();
            } else if self.lexer.is_at(&["!", "associated", "!"]) {
                self.top.used.insert(global.name.clone().into_bytes());
                (0..4).for_each(|_| self.lexer.skip());
            } else if self.lexer.eat("code_model") {
                self.string(b"small")?;
            } else if self.lexer.eat("personality") {
                self.skip_pointer_type();
                personality = self.named_global();
            } else if !self.attachment() && !self.address_space() {
                match written.as_deref_mut().map(|written| self.take_attributes(written)) {
                    Some(true) => {}
                    Some(false) => break,
                    None => self.require(false, "no more")?,
                }
            }
        }
        let said = if let GlobalKind::Function(prototype) = &global.kind { prototype.personality } else { None };
        self.require(personality.as_deref() == said.map(|it| self.module[it].name.as_bytes()), "another personality")?;
        let section = section.or_else(|| section_of(written?, "implicit-section-name"));
        self.require(section.as_deref() == global.section.as_ref().map(String::as_bytes), "another section")?;
        self.require(has_comdat == global.comdat.is_some() && has_align == global.align.is_some(), "more")
    }

    fn comdat(&mut self, comdat: &str, own_name: &str) -> Result<()> {
        self.say("comdat")?;
        if self.lexer.peek() != "(" && comdat == own_name {
            return Ok(());
        }
        self.say("(")?;
        self.name(b'$', comdat)?;
        self.say(")")
    }

    pub(super) fn align(&mut self, align: Option<Align>) -> Result<()> {
        align.map_or(Ok(()), |align| self.say("align").and_then(|()| self.number(align.bytes())))
    }

    pub(super) fn convention(&mut self, convention: Convention) -> Result<()> {
        self.say_if(convention != Convention::C || self.lexer.peek() == "ccc", convention.name())
    }

    pub(super) fn signature(&mut self, symbol: Symbol, signature: &Signature) -> Result<()> {
        self.convention(signature.convention)?;
        self.passing(signature.result.passing)?;
        self.ty(signature.result.ty)?;
        self.symbol(symbol)?;
        self.say("(")?;
        self.list((0..).map(Value).zip(&signature.parameters), |echo, (value, parameter)| {
            echo.ty(parameter.ty)?;
            echo.passing(parameter.passing)?;
            let name = echo.local_name();
            echo.define(name, Local::Value(value))
        })?;
        self.say_if(signature.variadic && !signature.parameters.is_empty(), ",")?;
        self.say_if(signature.variadic, "...")?;
        self.say(")")
    }

    /// Says the attributes of a parameter, an argument or a result.
    pub(super) fn passing(&mut self, passing: Passing) -> Result<()> {
        let (word, argument) = match passing.mode {
            Mode::SignExtend => ("signext", None),
            Mode::ZeroExtend => ("zeroext", None),
            Mode::StructReturn => ("sret", None),
            Mode::ByValue(ty) => ("byval", Some(ty)),
            Mode::Element(ty) => ("elementtype", Some(ty)),
            _ => ("no attribute", None),
        };
        let (mut is_written, mut align) = (false, None);
        loop {
            let next = self.lexer.peek();
            if let Some(ty) = argument.filter(|_| next == word) {
                self.say(word).and_then(|()| self.say("(")).and_then(|()| self.ty(ty)).and_then(|()| self.say(")"))?;
            } else if next == word || table::parameter_attribute(next) == Treatment::Harmless {
                self.lexer.skip_with_arguments();
            } else if self.lexer.eat("align") {
                let is_bracketed = self.lexer.eat("(");
                align = self.lexer.take().text.parse().ok().and_then(Align::new);
                self.say_if(is_bracketed, ")")?;
            } else if !self.address_space() {
                break;
            }
            is_written |= next == word;
        }
        self.require(is_written == (passing.mode != Mode::Plain), format_args!("`{word}`"))?;
        // Anywhere else an alignment is only a promise.
        self.require(passing.align == align.filter(|_| word == "byval"), "another alignment")
    }
}
