; regcert reproducer, version 1
; input: f0 0x1234567
; abi: sysv
; failure: rejected: the count of an odd shift depends on what is shifted

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [64 x i8] zeroinitializer, align 16

define void @f0(i56 %a0) {
  %sum = add i56 %a0, -256
  %count = and i56 %sum, 31
  %shifted = shl i56 %a0, %count
  store i56 %shifted, ptr @out
  ret void
}
