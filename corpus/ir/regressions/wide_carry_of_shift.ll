; regcert reproducer, version 1
; input: f0 0
; abi: sysv
; allocator: color
; registers: 8
; seed: 3638776858141059
; failure: rejected: the checker rejects `f0`: the code does not compute this value in v7, v5, v1

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [80 x i8] zeroinitializer, align 16

declare { i128, i1 } @llvm.uadd.with.overflow.i128(i128, i128)

define void @f0(i128 %a0) {
b0:
  %v1 = shl i128 %a0, 10
  %v12 = call { i128, i1 } @llvm.uadd.with.overflow.i128(i128 %v1, i128 %a0)
  %v13 = extractvalue { i128, i1 } %v12, 1
  store i1 %v13, ptr getelementptr (i8, ptr @out, i64 48), align 1
  ret void
}
