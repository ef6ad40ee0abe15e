; regcert reproducer, version 1
; input: f0 6
; abi: win64
; allocator: greedy
; registers: 5
; seed: 7252103096267052
; failure: rejected: the checker rejects `f0`: the source stores here, but the code calls

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [8 x i8] zeroinitializer, align 16

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define void @f0(i8 %v6) {
b0:
  call void @llvm.memset.p0.i64(ptr null, i8 %v6, i64 0, i1 false)
  store i32 0, ptr getelementptr (i8, ptr @out, i64 0), align 4
  ret void
}
