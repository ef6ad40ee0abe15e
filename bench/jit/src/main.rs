//! `jit ROUNDS SIZE…`: for each size, prints the median microseconds that regcert and Cranelift take for one function.
//!
//! The two take turns on the same random functions, and their code must compute the same.

mod cranelift;
mod ours;
mod plan;

use std::error::Error;
use std::time::Instant;

use plan::{CELLS, Plan};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Code = extern "C" fn(*mut [u64; CELLS], u64) -> u64;

/// The microseconds until the code can be called; and what it then returns and stores.
fn timed(compile: impl FnOnce() -> Result<*const u8>) -> Result<(f64, (u64, [u64; CELLS]))> {
    let start = Instant::now();
    let address = compile()?;
    let elapsed = 1e6 * start.elapsed().as_secs_f64();
    // SAFETY: both compilers give each function this signature, and keep its code.
    let code = unsafe { std::mem::transmute::<*const u8, Code>(address) };
    let mut cells = std::array::from_fn(|cell| (cell as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    Ok((elapsed, (code(&mut cells, 12345), cells)))
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() -> Result<()> {
    let numbers = std::env::args().skip(1).map(|word| word.parse()).collect::<std::result::Result<Vec<usize>, _>>()?;
    let [rounds @ (1..), ref sizes @ ..] = numbers[..] else { return Err("usage: jit ROUNDS SIZE…".into()) };
    let (mut ours, mut theirs) = (ours::Jit::new(), cranelift::Jit::new()?);
    for &size in sizes {
        let (mut own_times, mut other_times) = (Vec::new(), Vec::new());
        for seed in 0..rounds {
            let plan = Plan::new(size, seed as u64);
            let (own, other) = (timed(|| ours.compile(&plan))?, timed(|| theirs.compile(&plan))?);
            if own.1 != other.1 {
                return Err(format!("the two differ on function {seed} of size {size}").into());
            }
            own_times.push(own.0);
            other_times.push(other.0);
        }
        println!("{size} {} {}", median(own_times), median(other_times));
    }
    Ok(())
}
