; regcert reproducer, version 1
; input: f0 0x64246ec8000000064000000091414937
; abi: sysv
; allocator: pack
; registers: 4
; seed: 5496043497945884
; failure: rejected: the checker rejects `f0`: the code does not compute this value in v1

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [16 x i8] zeroinitializer, align 16

declare i16 @llvm.vector.reduce.umax.v8i16(<8 x i16>)

define void @f0(<8 x i16> %v6) {
b0:
  %v7 = add <8 x i16> %v6, <i16 1, i16 1, i16 1, i16 1, i16 1, i16 1, i16 1, i16 1>
  br label %b2
b2:
  %v9 = call i16 @llvm.vector.reduce.umax.v8i16(<8 x i16> %v7)
  store i16 %v9, ptr getelementptr (i8, ptr @out, i64 4), align 2
  ret void
}
