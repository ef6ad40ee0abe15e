//! Auditing a JIT's output from its unit tests.
//!
//! The JIT here compiles polynomials, and holds `x` in a register of the caller's choice. Choosing one that the
//! convention preserves, without saving it, is the classic bug: tests of the result pass, and the caller breaks later.
//!
//! Run `cargo run --example audit_jit` to see a finding, and `cargo test --example audit_jit` for the tests.

use regcert::checker::Report;
use regcert::checker::audit::{Abi, audit_code};

const RSI: u8 = 6;

/// Machine code for `fn(x: i64) -> i64`, by Horner's rule, with `x` in the register numbered `scratch` (below 8).
fn compile(coefficients: &[i8], abi: Abi, scratch: u8, saves_scratch: bool) -> Vec<u8> {
    let argument = if abi == Abi::Win64 { 1 } else { 7 }; // rcx or rdi
    let mut code = Vec::new();
    code.extend(saves_scratch.then_some(0x50 + scratch)); // push scratch
    code.extend([0x48, 0x89, 0xc0 | argument << 3 | scratch]); // mov scratch, argument
    code.extend([0x31, 0xc0]); // xor eax, eax
    for &coefficient in coefficients {
        code.extend([0x48, 0x0f, 0xaf, 0xc0 | scratch]); // imul rax, scratch
        code.extend([0x48, 0x83, 0xc0, coefficient as u8]); // add rax, coefficient
    }
    code.extend(saves_scratch.then_some(0x58 + scratch)); // pop scratch
    code.push(0xc3); // ret
    code
}

/// Nothing is run, so code for Windows can be audited on any host.
fn audit(code: &[u8], abi: Abi) -> Report {
    audit_code("polynomial", code, 0x1000, abi)
}

fn main() {
    for abi in [Abi::SystemV, Abi::Win64] {
        let report = audit(&compile(&[3, -1], abi, RSI, false), abi);
        println!("{abi:?}: {:?}", report.verdict);
        for finding in &report.findings {
            println!("  {}: {}", finding.rule, finding.message);
            finding.path.iter().for_each(|line| println!("    {line}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use regcert::checker::Verdict;

    use super::*;

    #[test]
    fn generated_code_keeps_both_conventions() {
        for abi in [Abi::SystemV, Abi::Win64] {
            let report = audit(&compile(&[1, 2, 3], abi, RSI, true), abi);
            assert_eq!(report.verdict, Verdict::Proved, "{report:#?}");
        }
    }

    #[test]
    fn rsi_must_be_saved_on_windows() {
        let report = audit(&compile(&[1, 2, 3], Abi::Win64, RSI, false), Abi::Win64);
        assert_eq!((report.verdict, report.findings[0].register.as_deref()), (Verdict::Violated, Some("rsi")));
    }
}
