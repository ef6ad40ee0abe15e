; regcert reproducer, version 1
; input: f0 5 9
; abi: sysv
; failure: rejected: bytes that were packed from scalars are multiplied in their register

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [64 x i8] zeroinitializer, align 16

define void @f0(i8 %a0, i8 %a1) {
  %one = insertelement <2 x i8> poison, i8 %a0, i32 0
  %both = insertelement <2 x i8> %one, i8 %a1, i32 1
  %shifted = shl <2 x i8> %both, <i8 3, i8 1>
  %product = mul <2 x i8> %shifted, <i8 -71, i8 -5>
  store <2 x i8> %product, ptr @out
  ret void
}
