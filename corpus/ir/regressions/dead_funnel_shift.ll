; regcert reproducer, version 1
; input: f0
; abi: sysv
; allocator: linear
; registers: 8
; seed: 7732687683670370
; failure: rejected: the checker rejects `f0`: the code has a division or a library call that the source does not

target triple = "x86_64-unknown-linux-gnu"

declare i72 @llvm.fshr.i72(i72, i72, i72)

define void @f0() {
b0:
  %v3 = sub i72 0, 0
  %v4 = call i72 @llvm.fshr.i72(i72 0, i72 0, i72 %v3)
  ret void
}
