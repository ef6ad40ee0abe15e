; regcert reproducer, version 1
; input: f0 0x123456789abcdef01234 0x10001
; abi: sysv
; failure: rejected: the shift takes its count from before the mask

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [64 x i8] zeroinitializer, align 16

define void @f0(i128 %p0, i128 %p1) {
  %a0 = trunc i128 %p0 to i96
  %a1 = trunc i128 %p1 to i96
  %rest = urem i96 %a0, %a1
  %sum = add i96 %rest, 905442924
  %count = and i96 %sum, 63
  %shifted = shl i96 %rest, %count
  store i96 %shifted, ptr @out
  ret void
}
