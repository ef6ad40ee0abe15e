//! `va_list`, with the layout that the ABI gives it: front ends read its fields directly.

use regcert_ir::{Passing, Type};

use super::value::Value;
use super::{Halt, Interpreter, known};
use crate::behaviour::Abi;

/// The ends of the two parts of System V's register save area.
const GENERAL_END: u64 = 48;
const VECTOR_END: u64 = 176;

/// System V's four fields. Win64 has only `overflow`.
#[derive(Clone, Copy)]
pub(super) struct List {
    general: u64,
    vector: u64,
    overflow: u64,
    saved: u64,
}

impl List {
    /// Moves past an argument of `size` bytes, and returns its address.
    fn advance(&mut self, abi: Abi, ty: Type, passing: Passing) -> u64 {
        let (size, alignment, in_memory) = match passing {
            _ if abi == Abi::Win64 => (8, 8, true),
            Passing::ByValue { size, align } => (size.into(), align.bytes(), true),
            _ => (u64::from(ty.store_size()), ty.align().bytes(), ty == Type::Fp80 || ty.bits() > 128),
        };
        let (offset, step, end) = match ty {
            Type::Int(_) | Type::Ptr => (&mut self.general, size.next_multiple_of(8), GENERAL_END),
            _ => (&mut self.vector, 16, VECTOR_END),
        };
        if !in_memory && *offset + step <= end {
            *offset += step;
            return self.saved.wrapping_add(*offset - step);
        }
        let address = self.overflow.wrapping_add(alignment - 1) & !(alignment - 1);
        self.overflow = address.wrapping_add(size.next_multiple_of(alignment.max(8)));
        address
    }
}

impl Interpreter<'_> {
    fn own_abi(&mut self) -> Abi {
        let convention = self.frame().function.signature.convention;
        super::call::abi_of(convention, self.options.abi)
    }

    /// Lays out the arguments of the frame just entered, of which `fixed` have names.
    pub(super) fn save_variadic(&mut self, arguments: &[(Type, Passing, &Value)], fixed: usize) -> Result<(), Halt> {
        let abi = self.own_abi();
        let mut sizing = List { general: 0, vector: GENERAL_END, overflow: 0, saved: 0 };
        arguments.iter().for_each(|&(ty, passing, _)| _ = sizing.advance(abi, ty, passing));
        let (overflow, saved) = (self.push_object(sizing.overflow, 64)?, self.push_object(VECTOR_END, 16)?);
        let mut list = List { general: 0, vector: GENERAL_END, overflow, saved };
        arguments[..fixed].iter().for_each(|&(ty, passing, _)| _ = list.advance(abi, ty, passing));
        self.frame().variadic = Some(list);
        for &(ty, passing, value) in &arguments[fixed..] {
            let address = list.advance(abi, ty, passing);
            match passing {
                _ if abi == Abi::Win64 && (ty.bits() > 64 || matches!(passing, Passing::ByValue { .. })) => {
                    return Err(Halt::Unsupported("a variadic argument of more than 64 bits on Win64".into()));
                }
                Passing::ByValue { size, .. } => self.memory.copy(address, known(value, "an address")?, size.into())?,
                _ => self.memory.store(address, ty, value)?,
            }
        }
        Ok(())
    }

    pub(super) fn start_variadic(&mut self, address: u64) -> Result<(), Halt> {
        let list = self.frame().variadic.ok_or_else(|| Halt::undefined("`va_start` in a function without `...`"))?;
        self.write_list(address, list)
    }

    pub(super) fn copy_variadic(&mut self, to: u64, from: u64) -> Result<(), Halt> {
        let list = self.read_list(from)?;
        self.write_list(to, list)
    }

    pub(super) fn next_variadic(&mut self, address: u64, ty: Type) -> Result<Value, Halt> {
        let mut list = self.read_list(address)?;
        let argument = list.advance(self.own_abi(), ty, Passing::Plain);
        self.write_list(address, list)?;
        self.memory.load(argument, ty)
    }

    fn read_list(&mut self, address: u64) -> Result<List, Halt> {
        let abi = self.own_abi();
        let mut field = |offset, ty| known(&self.memory.load(address.wrapping_add(offset), ty)?, "a `va_list`");
        Ok(match abi {
            Abi::Win64 => List { general: 0, vector: 0, overflow: field(0, Type::Ptr)?, saved: 0 },
            Abi::SysV => List {
                general: field(0, Type::I32)?,
                vector: field(4, Type::I32)?,
                overflow: field(8, Type::Ptr)?,
                saved: field(16, Type::Ptr)?,
            },
        })
    }

    fn write_list(&mut self, address: u64, list: List) -> Result<(), Halt> {
        let words = [list.general | list.vector << 32, list.overflow, list.saved].map(u64::to_le_bytes);
        let bytes = if self.own_abi() == Abi::Win64 { &words[1][..] } else { words.as_flattened() };
        self.memory.overwrite(address, bytes.len() as u64).map(|place| place.copy_from_slice(bytes))
    }
}
