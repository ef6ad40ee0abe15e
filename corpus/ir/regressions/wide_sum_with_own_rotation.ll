; regcert reproducer, version 1
; input: f0 0x123456789abcdef0fedcba9876543210
; abi: sysv
; failure: rejected: one operand is only the other's bits in another order

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [16 x i8] zeroinitializer, align 16

declare i127 @llvm.sadd.sat.i127(i127, i127)

define void @f0(i128 %a0) {
  %value = trunc i128 %a0 to i127
  %high = shl i127 %value, 36
  %low = lshr i127 %value, 91
  %turned = or i127 %high, %low
  %sum = call i127 @llvm.sadd.sat.i127(i127 %turned, i127 %value)
  store i127 %sum, ptr @out
  ret void
}
