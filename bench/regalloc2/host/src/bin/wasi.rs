//! `wasi PROGRAM.wasm [ARGUMENT…]`: runs a program that reads its arguments and prints, which takes little of WASI.
//!
//! The CPU time of compiling and of running goes to standard error, as JSON. With `--compile-only` first, nothing is run.

use std::io::Write;

use wasmtime::{Caller, Engine, Extern, Linker, Module, Result, Store, bail};

const WASI: &str = "wasi_snapshot_preview1";
const SUCCESS: u32 = 0;
const BAD_DESCRIPTOR: u32 = 8;

type Arguments = Vec<String>;

fn memory<'a>(caller: &'a mut Caller<'_, Arguments>) -> (&'a mut [u8], &'a mut Arguments) {
    let memory = caller.get_export("memory").and_then(Extern::into_memory).expect("a WASI program exports its memory");
    memory.data_and_store_mut(caller)
}

fn read(memory: &[u8], address: u32) -> usize {
    u32::from_le_bytes(std::array::from_fn(|byte| memory[address as usize + byte])) as usize
}

fn write(memory: &mut [u8], address: u32, word: usize) {
    memory[address as usize..][..4].copy_from_slice(&(word as u32).to_le_bytes());
}

fn define(linker: &mut Linker<Arguments>) -> Result<()> {
    linker.func_wrap(WASI, "args_sizes_get", |mut caller: Caller<'_, Arguments>, count: u32, bytes: u32| {
        let (memory, args) = memory(&mut caller);
        write(memory, count, args.len());
        write(memory, bytes, args.iter().map(|arg| arg.len() + 1).sum());
        SUCCESS
    })?;
    linker.func_wrap(WASI, "args_get", |mut caller: Caller<'_, Arguments>, pointers: u32, text: u32| {
        let ((memory, args), mut text) = (memory(&mut caller), text as usize);
        for (pointer, arg) in (pointers..).step_by(4).zip(args) {
            write(memory, pointer, text);
            memory[text..][..=arg.len()].copy_from_slice(format!("{arg}\0").as_bytes());
            text += arg.len() + 1;
        }
        SUCCESS
    })?;
    linker.func_wrap(
        WASI,
        "fd_write",
        |mut caller: Caller<'_, Arguments>, _: u32, pieces: u32, count: u32, written: u32| {
            let (memory, _) = memory(&mut caller);
            let piece = |at| &memory[read(memory, at)..][..read(memory, at + 4)];
            let bytes = (0..count).map(|index| piece(pieces + 8 * index)).collect::<Vec<_>>().concat();
            write(memory, written, bytes.len());
            std::io::stdout().write_all(&bytes).map_or(BAD_DESCRIPTOR, |()| SUCCESS)
        },
    )?;
    linker.func_wrap(WASI, "fd_prestat_get", |_: u32, _: u32| BAD_DESCRIPTOR)?;
    linker.func_wrap(WASI, "path_open", |_: u32, _: u32, _: u32, _: u32, _: u32, _: u64, _: u64, _: u32, _: u32| {
        BAD_DESCRIPTOR
    })?;
    linker.func_wrap(WASI, "proc_exit", |code: u32| -> Result<()> { bail!("the program exited with {code}") })?;
    Ok(())
}

/// The CPU time of this thread, which is the only one.
fn cpu_seconds() -> Result<f64> {
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(statistics.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
}

fn main() -> Result<()> {
    let mut args: Arguments = std::env::args().skip(1).collect();
    let runs = args.extract_if(..args.len().min(1), |first| first == "--compile-only").count() == 0;
    let [program, ..] = &args[..] else { bail!("usage: wasi PROGRAM.wasm [ARGUMENT…]") };
    let (engine, bytes) = (Engine::default(), std::fs::read(program)?);
    let start = cpu_seconds()?;
    let module = Module::from_binary(&engine, &bytes)?;
    let compile = cpu_seconds()? - start;
    if !runs {
        return Ok(());
    }

    let (mut linker, mut store) = (Linker::new(&engine), Store::new(&engine, args.clone()));
    define(&mut linker)?;
    // Every other call succeeds and does nothing.
    linker.define_unknown_imports_as_default_values(&mut store, &module)?;
    let main = linker.instantiate(&mut store, &module)?.get_typed_func::<(), ()>(&mut store, "_start")?;
    let start = cpu_seconds()?;
    main.call(&mut store, ())?;
    eprintln!(r#"{{"compile_seconds": {compile}, "run_seconds": {}}}"#, cpu_seconds()? - start);
    Ok(())
}
