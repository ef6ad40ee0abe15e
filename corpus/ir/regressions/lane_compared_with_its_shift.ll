; regcert reproducer, version 1
; input: f0 0x0
; abi: sysv
; allocator: pack
; registers: 11
; seed: 6926149108648410
; failure: rejected: the checker rejects `f0`: the code does not compute this value in v9
;   not shown equal: below1(load64(t1+0 in m1), fill64(load1(t1+7 in m1))) and or32(fill32(less1(t33[32..64], t29[32..64])), and32(fill32(equal1(t42, t47)), add64(t33, t36)[32..64]))[31..32]

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [5 x i8] zeroinitializer, align 16

define win64cc void @f0(<2 x i64> %v1) "target-features"="+sse4.2" {
b0:
  %v2 = ashr <2 x i64> %v1, <i64 63, i64 36>
  %v4 = icmp ule <2 x i64> %v2, %v1
  store <2 x i1> %v4, ptr getelementptr (i8, ptr @out, i64 4), align 1
  ret void
}
