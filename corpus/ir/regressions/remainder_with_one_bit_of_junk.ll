; regcert reproducer, version 1
; input: f0 0
; abi: sysv
; failure: rejected: the checker rejects `f0`: the code does not compute this value in v2
;   not shown equal: t0 and add32([t0, t1], [t0, t1])[1..32]

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [197 x i8] zeroinitializer, align 16

declare i31 @llvm.uadd.sat.i31(i31, i31)

define void @f0(i31 %v3) {
b0:
  %v4 = call i31 @llvm.uadd.sat.i31(i31 %v3, i31 %v3)
  %v26 = srem i31 %v3, 3
  store i31 %v4, ptr getelementptr (i8, ptr @out, i64 0), align 4
  store i31 %v26, ptr getelementptr (i8, ptr @out, i64 24), align 4
  ret void
}
