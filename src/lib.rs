//! A register allocator and x86-64 back end whose every compilation is certified by an independent checker.
//!
//! [`compile`] takes LLVM IR, as text or as an [`ir::Module`], to an ELF object. It returns the object only after the
//! checker has tied its bytes to the source.
//!
//! ```
//! let source = "
//!     define i32 @triple(i32 %x) {
//!       %y = mul i32 %x, 3
//!       ret i32 %y
//!     }";
//! let compiled = regcert::compile(source, &regcert::Options::default())?;
//! assert!(compiled.object.starts_with(b"\x7fELF"));
//! # Ok::<(), regcert::Error>(())
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | run the object in this process | `Executable`, on x86-64 Linux |
//! | compile many small modules | [`Compiler`] |
//! | build IR without text | [`ir::Builder`] |
//! | allocate registers for another back end | [`alloc`], with the types of [`model`] |
//! | check another compiler's allocations | [`checker::replay`] |
//! | audit an object or a JIT's buffer | [`checker::audit`] |
//! | run the stages one by one | [`x64`] |

mod driver;
mod error;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod jit;
mod options;
mod pipeline;
mod program;
mod stats;
mod witness;

pub use driver::{Compiled, Compiler, Input, compile, problems};
pub use error::Error;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub use jit::{Executable, LoadError};
pub use options::Options;
pub use regcert_alloc::{self as alloc, Allocator};
pub use regcert_model::x64::Abi;
pub use stats::Stats;
pub use {regcert_checker as checker, regcert_ir as ir, regcert_model as model, regcert_x64 as x64};
