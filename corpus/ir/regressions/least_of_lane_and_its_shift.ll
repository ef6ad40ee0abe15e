; regcert reproducer, version 1
; input: f0 0x0
; abi: sysv
; allocator: pack
; registers: 5
; seed: 5900871663880580
; failure: rejected: the checker rejects `f0`: the code does not compute this value in v1

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [16 x i8] zeroinitializer, align 16

declare <4 x i32> @llvm.smin.v4i32(<4 x i32>, <4 x i32>)

define void @f0(<4 x i32> %v2) {
b0:
  %v3 = shl <4 x i32> %v2, <i32 11, i32 11, i32 11, i32 11>
  %v6 = call <4 x i32> @llvm.smin.v4i32(<4 x i32> %v3, <4 x i32> %v2)
  store <4 x i32> %v6, ptr getelementptr (i8, ptr @out, i64 0), align 16
  ret void
}
