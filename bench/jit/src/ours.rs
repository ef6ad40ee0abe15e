//! regcert with its default options, and so certifying.

use regcert::ir::{BinaryOp, Builder, Global, GlobalKind, IntPredicate, Module, Type};
use regcert::{Compiler, Executable, Options};

use crate::Result;
use crate::plan::{Operator, Plan, Step, VARIABLES};

pub struct Jit {
    compiler: Compiler,
    loaded: Vec<Executable>,
}

impl Jit {
    pub fn new() -> Self {
        Self { compiler: Compiler::new(Options::default()), loaded: Vec::new() }
    }

    pub fn compile(&mut self, plan: &Plan) -> Result<*const u8> {
        let mut module = Module::default();
        let symbol = module.add_global(Global::new("f", GlobalKind::Function));
        let mut builder = Builder::new(symbol, &[Type::Ptr, Type::I64], &[Type::I64]);
        let (cells, mut values) = (builder.parameter(0), [builder.parameter(1); VARIABLES]);
        let store = |builder: &mut Builder, value, offset: i32| {
            let address = builder.address(cells, offset.into(), &[]);
            builder.store(value, address);
            value
        };
        for &(variable, step) in &plan.0 {
            let value = values[variable];
            values[variable] = match step {
                Step::Load(offset) => {
                    let address = builder.address(cells, offset.into(), &[]);
                    builder.load(Type::I64, address)
                }
                Step::Store(offset) => store(&mut builder, value, offset),
                Step::Combine(operator, other) => builder.binary(binary(operator), value, values[other]),
                Step::Scale(factor) => {
                    let factor = builder.int(Type::I64, factor);
                    builder.binary(BinaryOp::Mul, value, factor)
                }
                Step::Branch(other, offset) => {
                    let (before, then, join) = (builder.current_block(), builder.block(), builder.block());
                    let is_below = builder.icmp(IntPredicate::Ult, value, values[other]);
                    builder.branch(is_below, then, join);
                    builder.switch_to(then);
                    store(&mut builder, value, offset);
                    let sum = builder.binary(BinaryOp::Add, value, values[other]);
                    builder.jump(join);
                    builder.switch_to(join);
                    let phi = builder.phi(Type::I64);
                    builder.add_entry(phi, before, value);
                    builder.add_entry(phi, then, sum);
                    phi
                }
            };
        }
        builder.ret(&[values[plan.result()]]);
        module.functions.push(builder.finish());
        let executable = Executable::load(&self.compiler.compile(&module)?.object)?;
        Ok(self.loaded.push_mut(executable).address("f").ok_or("the function is missing")?)
    }
}

fn binary(operator: Operator) -> BinaryOp {
    match operator {
        Operator::Add => BinaryOp::Add,
        Operator::Subtract => BinaryOp::Sub,
        Operator::Multiply => BinaryOp::Mul,
        Operator::Xor => BinaryOp::Xor,
        Operator::Or => BinaryOp::Or,
    }
}
