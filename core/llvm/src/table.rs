//! The table of words: which are obeyed, and which are harmless. Any word that is not here is refused.
//!
//! A word is *harmless* if code that ignores it still means what LLVM's code means: it informs or permits an
//! optimizer, asks for a diagnostic or for debug information, or names work that was done before the IR was printed.
//!
//! Conventions, linkages, visibilities, thread-local models and intrinsics need no rows. The enumerations of
//! `regcert_model::source` list those that are obeyed, and `Intrinsic::is_hint` those that are harmless.

/// What the reader does with a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Treatment {
    /// It is kept in the model, or refused where it cannot be honoured.
    Obeyed,
    /// It is passed over.
    Harmless,
    /// It asks something of a function's own code: refused on a definition, harmless on a declaration or a call.
    OnlyDeclared,
    /// It is refused.
    Refused,
}

use Treatment::{Harmless, Obeyed, OnlyDeclared, Refused};

/// An attribute of a function, a call or a variable. `value` is what follows `=`, or nothing.
#[rustfmt::skip]
pub(crate) fn attribute(key: &str, value: &str) -> Treatment {
    match key {
        "noreturn" | "cold" | "returns_twice" | "noredzone" | "noimplicitfloat" | "nonlazybind" | "alignstack"
        | "stackrealign" | "ssp" | "sspstrong" | "sspreq" | "stack-protector-buffer-size" | "frame-pointer"
        | "no-frame-pointer-elim" | "no-frame-pointer-elim-non-leaf" | "disable-tail-calls" | "no-jump-tables"
        | "target-cpu" | "target-features" | "implicit-section-name" | "bss-section" | "data-section"
        | "rodata-section" | "relro-section" => Obeyed,
        _ if NO_BUILTIN.contains(&key) => Obeyed,

        // What the function does or does not do.
        "allockind" | "allocsize" | "alloc-family" | "alloc-variant-zeroed" | "argmemonly" | "convergent"
        | "inaccessiblememonly" | "inaccessiblemem_or_argmemonly" | "memory" | "mustprogress" | "nocallback"
        | "nocreateundeforpoison" | "nodivergencesource" | "nofree" | "norecurse" | "nosync" | "nounwind" | "readnone"
        | "readonly" | "speculatable" | "willreturn" | "writeonly" | "vscale_range" | "modular-format" | "thunk"
        // What an optimizer may do, or is asked to.
        | "alwaysinline" | "builtin" | "hot" | "inlinehint" | "jumptable" | "minsize" 
        | "noduplicate" | "noinline" | "nomerge" | "nooutline" | "null_pointer_is_valid" | "null-pointer-is-valid"
        | "optdebug" | "optforfuzzing" | "optnone" | "optsize" | "tune-cpu" | "min-legal-vector-width"
        | "prefer-vector-width" | "vector-function-abi-variant" | "call-inline-cost" | "call-threshold-bonus"
        | "function-inline-cost" | "function-inline-cost-multiplier" | "function-inline-threshold"
        | "coro_elide_safe" | "coro_only_destroy_when_complete" | "uniform-work-group-size"
        // Floats are computed exactly as written, which each of these allows.
        | "approx-func-fp-math" | "correctly-rounded-divide-sqrt-fp-math" | "denormal-fp-math" | "denormal-fp-math-f32"
        | "less-precise-fpmad" | "no-infs-fp-math" | "no-nans-fp-math" | "no-signed-zeros-fp-math" | "no-trapping-math"
        | "reciprocal-estimates" | "unsafe-fp-math"
        // Instrumentation that is already in the IR, or is not wanted.
        | "sanitize_address" | "sanitize_alloc_token" | "sanitize_hwaddress" | "sanitize_memory"
        | "sanitize_numerical_stability" | "sanitize_realtime" | "sanitize_realtime_blocking" | "sanitize_thread"
        | "sanitize_thread_no_checking_at_run_time" | "sanitize_type" | "disable_sanitizer_instrumentation"
        | "nosanitize_bounds" | "nosanitize_coverage" | "noprofile" | "skipprofile" | "nocf_check"
        | "cfi-canonical-jump-table" | "use-sample-profile" | "profile-sample-accurate"
        | "sample-profile-suffix-elision-policy" | "xray-ignore-loops" | "xray-skip-entry" | "xray-skip-exit"
        | "xray-log-args" | "mnop-mcount" | "mrecord-mcount"
        // Diagnostics and debug information.
        | "dontcall-error" | "dontcall-warn" | "warn-stack-size" | "no-inline-line-tables"
        // What all our code does: it has unwind tables, never realigns `rsp`, and reaches thread-locals through `fs:0`.
        | "uwtable" | "no-realign-stack" | "indirect-tls-seg-refs"
        // These matter only on other targets.
        | "no-stack-arg-probe" | "backchain" => Harmless,
        _ if key.starts_with("no-builtin-") || key.starts_with("_ZGV") => Harmless,

        // Each page of a frame is touched, in line.
        "probe-stack" if matches!(value, "inline-asm" | "__rust_probestack") => Harmless,
        "stack-probe-size" if value.parse().is_ok_and(|bytes: u64| bytes >= 4096) => Harmless,
        "use-soft-float" | "fentry-call" if value == "false" => Harmless,
        "patchable-function-entry" | "patchable-function-prefix" if value == "0" => Harmless,
        "zero-call-used-regs" if value == "skip" => Harmless,
        "function-instrument" if value == "xray-never" => Harmless,

        "naked" | "safestack" | "shadowcallstack" | "split-stack" | "presplitcoroutine" | "fn_ret_thunk_extern"
        | "speculative_load_hardening" | "sanitize_memtag" | "no_caller_saved_registers" | "zero-call-used-regs"
        | "use-soft-float" | "probe-stack" | "stack-probe-size" | "patchable-function" | "patchable-function-entry"
        | "patchable-function-prefix" | "patchable-function-entry-section" | "fentry-call" | "function-instrument"
        | "xray-instruction-threshold" | "instrument-function-entry" | "instrument-function-entry-inlined"
        | "instrument-function-exit" | "instrument-function-exit-inlined" => OnlyDeclared,

        // It is on every call, and matters only to those of `llvm.trap`, where it is refused.
        "trap-func-name" => Obeyed,
        _ => Refused,
    }
}

/// An entry of `"target-features"`. Any other `+` only permits instructions (see `features.rs`), and any other `-` forbids some that
/// x86-64's base line lacks and we never use.
#[rustfmt::skip]
pub(crate) fn feature(feature: &str) -> Treatment {
    match feature {
        "-sse" | "-sse2" | "-x87" | "-avx" | "+retpoline" | "+retpoline-indirect-calls" | "+retpoline-indirect-branches"
        | "+retpoline-external-thunk" => Obeyed,
        _ if implies_avx(feature) => Obeyed,
        "-64bit" | "-64bit-mode" | "+16bit-mode" | "+32bit-mode" | "+soft-float" | "+lvi-cfi" | "+lvi-load-hardening"
        | "+seses" | "+harden-sls-ijmp" | "+harden-sls-ret" | "+tagged-globals" => Refused,
        _ if feature.starts_with("+reserve-") => Refused,
        _ => Harmless,
    }
}

pub(crate) fn implies_avx(feature: &str) -> bool {
    feature.starts_with("+avx")
        || matches!(
            feature,
            "+fma" | "+fma4" | "+f16c" | "+xop" | "+vaes" | "+vpclmulqdq" | "+sha512" | "+sm3" | "+sm4"
        )
}

/// Whether a `"target-cpu"` is known to have no AVX.
#[rustfmt::skip]
pub(crate) fn lacks_avx(cpu: &str) -> bool {
    matches!(
        cpu,
        "" | "generic" | "x86-64" | "x86-64-v2" | "nocona" | "core2" | "penryn" | "nehalem" | "corei7" | "westmere"
        | "atom" | "bonnell" | "silvermont" | "slm" | "goldmont" | "goldmont-plus" | "tremont" | "k8" | "k8-sse3"
        | "opteron" | "opteron-sse3" | "athlon64" | "athlon64-sse3" | "athlon-fx" | "amdfam10" | "barcelona" | "btver1"
    )
}

/// An attribute of a parameter, an argument or a result.
#[rustfmt::skip]
#[inline]
pub(crate) fn parameter_attribute(word: &str) -> Treatment {
    match word {
        "signext" | "zeroext" | "byval" | "sret" | "align" | "elementtype" => Obeyed,
        "noundef" | "nonnull" | "noalias" | "nocapture" | "captures" | "nofree" | "readnone" | "readonly" | "writeonly"
        | "writable" | "dereferenceable" | "dereferenceable_or_null" | "returned" | "immarg" | "allocalign" | "allocptr"
        | "nofpclass" | "range" | "initializes" | "dead_on_unwind" | "dead_on_return" | "noext" | "byref" => Harmless,
        _ => Refused,
    }
}

/// A word after an opcode that only permits.
#[inline]
pub(crate) fn is_harmless_flag(word: &str) -> bool {
    matches!(word, "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc" | "inrange")
}

/// A word before or after a global's type that changes nothing in its object.
#[rustfmt::skip]
pub(crate) fn is_harmless_property(word: &str) -> bool {
    matches!(
        word,
        "dso_preemptable" | "unnamed_addr" | "local_unnamed_addr" | "externally_initialized" | "no_sanitize_address"
        | "no_sanitize_hwaddress" | "sanitize_address_dyninit"
    )
}

/// The kind of a metadata attachment. `prof` guides the layout, but nothing depends on it. `func_sanitize` is a tag
/// that callers do without where it is missing. On a global, `associated` is obeyed too.
#[rustfmt::skip]
#[inline]
pub(crate) fn is_harmless_attachment(kind: &str) -> bool {
    matches!(
        kind,
        "dbg" | "tbaa" | "prof" | "llvm.loop" | "noalias" | "alias.scope" | "noundef" | "nonnull" | "range" | "align"
        | "tbaa.struct" | "dereferenceable" | "dereferenceable_or_null" | "invariant.load" | "invariant.group"
        | "nontemporal" | "fpmath" | "unpredictable" | "make.implicit" | "irr_loop" | "llvm.access.group"
        | "llvm.mem.parallel_loop_access" | "llvm.preserve.access.index" | "callees" | "callback" | "callee_type"
        | "captures" | "nofree" | "noalias.addrspace" | "mmra" | "type" | "vcall_visibility" | "section_prefix"
        | "annotation" | "nosanitize" | "srcloc" | "heapallocsite" | "memprof" | "callsite" | "alloc_token"
        | "DIAssignID" | "coro.outside.frame" | "func_sanitize" | "PGOFuncName" | "PGOName" | "inline_history" | "thinlto_src_module"
        | "thinlto_src_file"
    )
}

/// Named metadata. `is_empty` says whether it lists no node.
#[rustfmt::skip]
pub(crate) fn named_metadata(name: &str, is_empty: bool) -> Treatment {
    match name {
        "llvm.module.flags" => Obeyed,
        "llvm.ident" | "llvm.commandline" | "llvm.dbg.cu" | "llvm.gcov" | "llvm.asan.globals" | "llvm.errno.tbaa"
        | "llvm.debugify" | "llvm.mir.debugify" => Harmless,
        // A back end reads no name outside `llvm.`.
        _ if is_empty || !name.starts_with("llvm.") => Harmless,
        _ => Refused,
    }
}

/// An entry of `llvm.module.flags`, whose `value` is a number, a string, or nothing if it is a node.
#[rustfmt::skip]
pub(crate) fn module_flag(name: &str, value: &str) -> Treatment {
    match name {
        "RtLibUseGOT" | "PIC Level" | "PIE Level" => Obeyed,
        // Our code is always position-independent, and each function and global says the rest for itself.
        "direct-access-external-data" | "SemanticInterposition" | "uwtable"
        | "probe-stack" | "stack-probe-size" | "no-stack-arg-probe"
        | "frame-pointer" | "function_return_thunk_extern" | "indirect_branch_cs_prefix" | "SkipRaxSetup"
        | "Large Data Threshold" | "MaxTLSAlign" | "NumRegisterParameters" | "wchar_size" | "min_enum_size"
        // Debug information, which changes no code.
        | "Dwarf Version" | "DWARF64" | "Debug Info Version" | "debug-info-assignment-tracking" | "CodeView"
        | "CodeViewGHash" | "SDK Version"
        // For optimizers, at link time or before.
        | "EnableSplitLTOUnit" | "ThinLTO" | "UnifiedLTO" | "LTOPostLink" | "Virtual Function Elim" | "ProfileSummary"
        | "CSProfileSummary" | "CG Profile" | "MemProfProfileFilename" | "EnableValueProfiling" | "StrictVTablePointers"
        | "StrictVTablePointersRequirement" | "CFI Canonical Jump Tables" | "openmp" | "nosanitize_address"
        | "nosanitize_hwaddress" | "nosanitize_memory" | "nosanitize_thread" => Harmless,

        // These say what we do in any case.
        "Code Model" if value == "1" => Harmless,
        "override-stack-alignment" if matches!(value, "0" | "16") => Harmless,
        "cf-protection-branch" | "cf-protection-return" | "kcfi" if value == "0" => Harmless,
        "target-abi" if value.is_empty() => Harmless,
        "stack-protector-guard" if value == "tls" => Harmless,
        "stack-protector-guard-reg" if value == "fs" => Harmless,
        "stack-protector-guard-offset" if value == "40" => Harmless,
        // Another canary matters only to a function that has one.
        _ if name.starts_with("stack-protector-guard") => Obeyed,
        _ => Refused,
    }
}

/// A part of the data layout that agrees with x86-64's.
#[rustfmt::skip]
pub(crate) fn is_native_layout(part: &str) -> bool {
    matches!(
        part,
        "" | "e" | "m:e" | "S128" | "n8:16:32:64" | "p:64:64" | "p:64:64:64" | "p:64:64:64:64" | "p0:64:64"
        | "p0:64:64:64" | "i1:8" | "i1:8:8" | "i8:8" | "i8:8:8" | "i16:16" | "i16:16:16" | "i32:32" | "i32:32:32"
        | "i64:64" | "i64:64:64" | "i128:128" | "i128:128:128" | "f16:16" | "f16:16:16" | "f32:32" | "f32:32:32"
        | "f64:64" | "f64:64:64" | "f80:128" | "f80:128:128" | "f128:128" | "f128:128:128" | "v64:64" | "v64:64:64"
        | "v128:128" | "v128:128:128" | "a:0:64" | "a0:0:64" | "s0:64:64" | "A0" | "G0" | "P0"
    )
    // Other address spaces are refused where they are used.
    || matches!(part.as_bytes(), [b'p', b'1'..=b'9', ..] | [b'n', b'i', b':', ..])
}

/// The attributes under which a call of `sqrt` must stay a call. It is the only function that code may stand in for.
pub(crate) const NO_BUILTIN: [&str; 5] =
    ["nobuiltin", "no-builtins", "no-builtin-sqrt", "no-builtin-sqrtf", "strictfp"];
