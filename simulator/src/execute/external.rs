//! The other side of each call that leaves the code: a library function is emulated, any other must be the next one
//! that the interpreter saw.

use super::convention::{Arguments, Place, RAX, RSP};
use super::{Execution, Interruption, fail};
use crate::behaviour::{Abi, Call, Class, Datum};
use crate::failure::Kind;
use crate::library::{Function, Guest, Reply};

/// The red zone, and as much again.
const TRASHED_STACK_SIZE: u64 = 256;

/// A call in progress, seen by the callee.
pub(super) struct Callee<'e, 'a> {
    execution: &'e mut Execution<'a>,
    abi: Abi,
    arguments: Arguments,
    /// Where a result goes that no register holds.
    result_address: u64,
}

impl<'a> Execution<'a> {
    pub(super) fn guest(&mut self) -> Callee<'_, 'a> {
        Callee::new(self.abi, self)
    }

    /// Acts as the function `name`, whose stand-in the code has just reached, and returns to the code.
    pub(super) fn serve(&mut self, name: &str) -> Result<(), Interruption> {
        self.calls_left -= 1;
        self.check_state(&format!("at the call to @{name}"), 0)?;
        let stack = self.registers.general[RSP];
        let Some(return_address) = self.processor.memory().load(stack, 8) else {
            return fail(Kind::Crash, format!("rsp is outside the stack at the call to @{name}"));
        };
        if stack % 16 != 8 {
            return fail(Kind::Convention, format!("the stack is misaligned at the call to @{name}"));
        }
        match Function::named(name) {
            Some(function) => self.emulate(name, function)?,
            None => self.match_call(name)?,
        }
        self.registers.general[RSP] = stack + 8;
        self.registers.rip = return_address as u64;
        Ok(())
    }

    fn emulate(&mut self, name: &str, function: Function) -> Result<(), Interruption> {
        let mut library = std::mem::take(&mut self.library);
        // On ELF, the thread-local sequences and the routines on wide numbers exist for System V alone.
        let only_sysv = name == "__tls_get_addr" || matches!(function, Function::Math(math) if math.is_wide());
        let abi = if only_sysv { Abi::SysV } else { self.abi };
        let mut callee = Callee::new(abi, self);
        let reply = callee.expect_result(function.result()).and_then(|()| library.call(function, &mut callee));
        let outcome = match reply {
            Ok(Reply::Return(result)) => callee.finish(result),
            Ok(Reply::Exit(status)) => Err(Interruption::Exit(status)),
            Err(cause) => fail(Kind::Crash, format!("in @{name}: {cause}")),
        };
        self.library = library;
        outcome
    }

    fn match_call(&mut self, name: &str) -> Result<(), Interruption> {
        let Some(calls) = &mut self.expected_calls else {
            return Err(crate::Error::Unsupported(format!("the simulator's C library has no `{name}`")).into());
        };
        match calls.next() {
            Some(call) if call.name == name => {
                let mut callee = Callee::new(call.abi, self);
                let compared = callee.expect_result(call.result.map(|result| result.class));
                compared.and_then(|()| callee.compare_arguments(call)).or_else(|why| fail(Kind::WrongCall, why))?;
                callee.finish(call.result)
            }
            other => {
                let wanted = other.map_or("none".into(), |call| format!("@{}", call.name));
                fail(Kind::WrongCall, format!("the next call: the interpreter has {wanted}, the code has @{name}"))
            }
        }
    }
}

impl<'e, 'a> Callee<'e, 'a> {
    fn new(abi: Abi, execution: &'e mut Execution<'a>) -> Self {
        Self { execution, abi, arguments: Arguments::new(abi), result_address: 0 }
    }

    fn expect_result(&mut self, class: Option<Class>) -> Result<(), String> {
        if class.is_some_and(|class| self.abi.result_place(class).is_none()) {
            self.result_address = self.argument(Class::Pointer)? as u64;
        }
        Ok(())
    }

    fn fetch(&mut self, class: Class, variadic: bool) -> Option<u128> {
        let base = self.execution.registers.general[RSP].wrapping_add(8);
        let place = self.arguments.next(class, variadic);
        if self.abi.passes_address(class) {
            let address = self.execution.get(place, Class::Pointer, base)?;
            return self.execution.processor.memory().load(address as u64, class.width().div_ceil(8) as usize);
        }
        self.execution.get(place, class, base)
    }

    fn compare_arguments(&mut self, call: &Call) -> Result<(), String> {
        for (index, argument) in call.arguments.iter().enumerate() {
            let wanted = argument.as_argument(call.abi);
            let got = self.fetch(wanted.class, call.fixed.is_some_and(|fixed| index >= fixed));
            if !got.is_some_and(|bits| wanted.admits(bits)) {
                let got = got.map_or("a bad address".into(), |bits| Datum::new(wanted.class, bits).to_string());
                let what = format!("argument {} of @{}", index + 1, call.name);
                return Err(format!("{what}: the interpreter has {wanted}, the code has {got}"));
            }
        }
        let (claimed, used) = (self.execution.registers.general[RAX] as u8, self.arguments.vector as u8);
        if call.fixed.is_some() && self.abi == Abi::SysV && !(used..=8).contains(&claimed) {
            return Err(format!("al is {claimed} at the call to @{}, which passes {used} vector registers", call.name));
        }
        Ok(())
    }

    /// Destroys all that a callee may, its own arguments included, and leaves the result.
    fn finish(self, result: Option<Datum>) -> Result<(), Interruption> {
        let Self { execution, abi, arguments, result_address } = self;
        let stack = execution.registers.general[RSP];
        execution.scribble(stack.wrapping_sub(TRASHED_STACK_SIZE), stack + 8 + arguments.stack);
        execution.trash(|index| !abi.preserves_general(index), |index| !abi.preserves_vector(index));
        let Some(result) = result.map(Datum::as_result) else { return Ok(()) };
        match abi.result_place(result.class) {
            Some(place) => execution.put(place, result, 0),
            None if execution.processor.memory().store(result_address, 10, result.bits).is_some() => {
                execution.put(Place::General(RAX), Datum::new(Class::Pointer, result_address.into()), 0);
            }
            None => return fail(Kind::Crash, "a call's result has a bad address"),
        }
        Ok(())
    }
}

fn bad_access(address: u64, size: u64) -> String {
    format!("a bad access of {size} bytes at {address:#x}")
}

impl Guest for Callee<'_, '_> {
    fn argument(&mut self, class: Class) -> Result<u128, String> {
        self.fetch(class, false).ok_or_else(|| "an argument has a bad address".into())
    }

    fn variadic(&mut self, class: Class) -> Result<u128, String> {
        self.fetch(class, true).ok_or_else(|| "an argument has a bad address".into())
    }

    fn read(&mut self, address: u64, size: u64) -> Result<&[u8], String> {
        self.execution.processor.memory().read(address, size as usize).ok_or_else(|| bad_access(address, size))
    }

    fn write(&mut self, address: u64, size: u64) -> Result<&mut [u8], String> {
        self.execution.processor.memory().writable(address, size as usize).ok_or_else(|| bad_access(address, size))
    }

    fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<(), String> {
        let bytes = self.read(from, size)?.to_vec();
        self.write(to, size).map(|place| place.copy_from_slice(&bytes))
    }

    fn allocate(&mut self, size: u64) -> Option<u64> {
        self.execution.allocate(size)
    }

    fn release(&mut self, address: u64, size: u64) {
        self.execution.scribble(address, address + size);
        if address + size.max(1).next_multiple_of(16) == self.execution.heap_top {
            self.execution.heap_top = address;
        }
    }
}
