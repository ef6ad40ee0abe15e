; regcert reproducer, version 1
; input: f1
; abi: sysv
; allocator: pack
; seed: 5816952849022674
; failure: rejected: the checker rejects `f1`: the code does not compute this value in v0, v1

target triple = "x86_64-unknown-linux-gnu"

define i128 @f1() {
entry:
  %v7 = zext i32 1 to i64
  %v8 = sext i64 %v7 to i128
  %v10 = mul i128 %v8, 1
  ret i128 %v10
}
