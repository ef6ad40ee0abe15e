; regcert reproducer, version 1
; input: f0
; abi: sysv
; failure: rejected: the operand comes from a promoted variable

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [16 x i8] c"0123\FF56789abcdef", align 16

declare i32 @llvm.vector.reduce.umin.v16i32(<16 x i32>)

define i32 @f0() {
  %variable = alloca <16 x i32>
  %bytes = load <16 x i8>, ptr @out
  %lanes = sext <16 x i8> %bytes to <16 x i32>
  store <16 x i32> %lanes, ptr %variable
  %again = load <16 x i32>, ptr %variable
  %least = call i32 @llvm.vector.reduce.umin.v16i32(<16 x i32> %again)
  ret i32 %least
}
