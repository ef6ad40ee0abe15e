//! A JIT for a tiny language, whose machine code is certified before it runs.
//!
//!     cargo run --example jit -- '(if (< n 2) n (+ (self (- n 1)) (self (- n 2))))' 30
//!
//! A program is one function of the 64-bit integer `n`. An expression is a number, `n`, `(+ A B)`, `(- A B)`,
//! `(* A B)`, `(< A B)`, `(if CONDITION A B)`, or the recursive call `(self A)`.

use std::error::Error;
use std::str::SplitWhitespace;

use regcert::ir::{BinaryOp, Builder, CastOp, Global, GlobalKind, IntPredicate, Module, Symbol, Type, Value};
use regcert::{Executable, Options};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Turns words into IR as it reads them.
struct Translator<'a> {
    words: SplitWhitespace<'a>,
    builder: Builder,
    function: Symbol,
}

impl<'a> Translator<'a> {
    fn word(&mut self) -> Result<&'a str> {
        Ok(self.words.next().ok_or("the program ends too soon")?)
    }

    fn expression(&mut self) -> Result<Value> {
        match self.word()? {
            "n" => Ok(self.builder.parameter(0)),
            "(" => {
                let value = self.operation()?;
                if self.word()? == ")" { Ok(value) } else { Err("too many operands".into()) }
            }
            word => Ok(self.builder.int(Type::I64, word.parse().map_err(|_| format!("unexpected `{word}`"))?)),
        }
    }

    fn operation(&mut self) -> Result<Value> {
        let (operator, first) = (self.word()?, self.expression()?);
        let arithmetic = match operator {
            "+" => BinaryOp::Add,
            "-" => BinaryOp::Sub,
            "*" => BinaryOp::Mul,
            "<" => {
                let second = self.expression()?;
                let less = self.builder.icmp(IntPredicate::Slt, first, second);
                return Ok(self.builder.cast(CastOp::ZExt, less, Type::I64));
            }
            "self" => {
                let callee = self.builder.symbol(self.function);
                return Ok(self.builder.call(callee, &[first], &[Type::I64])[0]);
            }
            "if" => return self.choice(first),
            _ => return Err(format!("unknown operator `{operator}`").into()),
        };
        let second = self.expression()?;
        Ok(self.builder.binary(arithmetic, first, second))
    }

    fn choice(&mut self, condition: Value) -> Result<Value> {
        let [if_true, if_false, join] = [(); 3].map(|()| self.builder.block());
        let zero = self.builder.int(Type::I64, 0);
        let holds = self.builder.icmp(IntPredicate::Ne, condition, zero);
        self.builder.branch(holds, if_true, if_false);
        self.builder.switch_to(join);
        let result = self.builder.phi(Type::I64);
        for arm in [if_true, if_false] {
            self.builder.switch_to(arm);
            let value = self.expression()?;
            self.builder.add_entry(result, self.builder.current_block(), value);
            self.builder.jump(join);
        }
        self.builder.switch_to(join);
        Ok(result)
    }
}

/// The loader writes the code, and only then makes it executable and no longer writable.
fn compile(program: &str) -> Result<Executable> {
    let mut module = Module::default();
    let function = module.add_global(Global::new("program", GlobalKind::Function));
    let builder = Builder::new(function, &[Type::I64], &[Type::I64]);
    let spaced = program.replace('(', " ( ").replace(')', " ) ");
    let mut translator = Translator { words: spaced.split_whitespace(), builder, function };
    let result = translator.expression()?;
    if let Some(word) = translator.words.next() {
        return Err(format!("`{word}` follows the program's end").into());
    }
    translator.builder.ret(&[result]);
    module.functions.push(translator.builder.finish());
    Ok(Executable::load(&regcert::compile(&module, &Options::default())?.object)?)
}

#[allow(unsafe_code)]
fn evaluate(program: &str, n: i64) -> Result<i64> {
    let executable = compile(program)?;
    let address = executable.address("program").ok_or("the function is missing")?;
    // SAFETY: `compile` gave the function this signature, and `executable` outlives the call.
    let function: extern "C" fn(i64) -> i64 = unsafe { std::mem::transmute(address) };
    Ok(function(n))
}

#[cfg(not(test))]
fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [program, n] = &arguments[..] else { return Err("usage: jit PROGRAM N".into()) };
    println!("{}", evaluate(program, n.parse()?)?);
    Ok(())
}

#[test]
fn programs_compute_and_mistakes_are_refused() -> Result<()> {
    assert_eq!(evaluate("(if (< n 2) n (+ (self (- n 1)) (self (- n 2))))", 30)?, 832_040);
    assert_eq!(evaluate("(if n (* n (self (- n 1))) 1)", 20)?, 2_432_902_008_176_640_000);
    assert_eq!(evaluate("(if (< n 0) -1 (if n 1 0))", 7)?, 1);
    for mistake in ["", "(+ n)", "(+ n 1 2)", "(/ n 2)", "n n"] {
        assert!(evaluate(mistake, 0).is_err(), "{mistake}");
    }
    Ok(())
}

#[test]
fn code_is_never_left_writable() -> Result<()> {
    let executable = compile("n")?;
    let address = executable.address("program").ok_or("the function is missing")? as usize;
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let access = maps.lines().find_map(|line| {
        let (start, rest) = line.split_once('-')?;
        let (end, rest) = rest.split_once(' ')?;
        (usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
            .contains(&address)
            .then(|| &rest[..3])
    });
    assert_eq!(access, Some("r-x"));
    Ok(())
}
