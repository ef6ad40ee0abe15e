; regcert reproducer, version 1
; input: f0
; abi: sysv
; allocator: pack
; seed: 7762219500380057
; failure: rejected: the checker rejects `f1`: the code does not compute this value in v2

target triple = "x86_64-unknown-linux-gnu"

define void @f0() {
entry:
  ret void
}

define internal void @f1(i129 %a0) {
b0:
  %v15 = uitofp i129 %a0 to double
  ret void
}
