//! Cranelift's JIT at `opt_level=speed`, with its contexts reused and its verifier off.

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use crate::Result;
use crate::plan::{Operator, Plan, Step, VARIABLES};

pub struct Jit {
    module: JITModule,
    context: Context,
    builder: FunctionBuilderContext,
}

impl Jit {
    pub fn new() -> Result<Self> {
        let flags = [("opt_level", "speed"), ("enable_verifier", "false")];
        let module = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names())?);
        Ok(Self { context: module.make_context(), module, builder: FunctionBuilderContext::new() })
    }

    pub fn compile(&mut self, plan: &Plan) -> Result<*const u8> {
        let signature = &mut self.context.func.signature;
        signature.params.extend([AbiParam::new(I64); 2]);
        signature.returns.push(AbiParam::new(I64));
        let id = self.module.declare_anonymous_function(signature)?;
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let (cells, mut values) = (builder.block_params(entry)[0], [builder.block_params(entry)[1]; VARIABLES]);
        let flags = MemFlagsData::trusted();
        for &(variable, step) in &plan.0 {
            let value = values[variable];
            values[variable] = match step {
                Step::Load(offset) => builder.ins().load(I64, flags, cells, offset),
                Step::Store(offset) => {
                    builder.ins().store(flags, value, cells, offset);
                    value
                }
                Step::Combine(Operator::Add, other) => builder.ins().iadd(value, values[other]),
                Step::Combine(Operator::Subtract, other) => builder.ins().isub(value, values[other]),
                Step::Combine(Operator::Multiply, other) => builder.ins().imul(value, values[other]),
                Step::Combine(Operator::Xor, other) => builder.ins().bxor(value, values[other]),
                Step::Combine(Operator::Or, other) => builder.ins().bor(value, values[other]),
                Step::Scale(factor) => {
                    let factor = builder.ins().iconst(I64, factor);
                    builder.ins().imul(value, factor)
                }
                Step::Branch(other, offset) => {
                    let (then, join) = (builder.create_block(), builder.create_block());
                    let is_below = builder.ins().icmp(IntCC::UnsignedLessThan, value, values[other]);
                    builder.ins().brif(is_below, then, &[], join, &[value.into()]);
                    builder.switch_to_block(then);
                    builder.ins().store(flags, value, cells, offset);
                    let sum = builder.ins().iadd(value, values[other]);
                    builder.ins().jump(join, &[sum.into()]);
                    builder.switch_to_block(join);
                    builder.append_block_param(join, I64)
                }
            };
        }
        builder.ins().return_(&[values[plan.result()]]);
        builder.seal_all_blocks();
        builder.finalize(self.module.target_config());
        self.module.define_function(id, &mut self.context)?;
        self.module.clear_context(&mut self.context);
        self.module.finalize_definitions()?;
        Ok(self.module.get_finalized_function(id))
    }
}
