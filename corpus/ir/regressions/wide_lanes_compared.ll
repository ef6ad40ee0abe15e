; regcert reproducer, version 1
; input: f0 0x30 0x38
; abi: sysv
; failure: rejected: the checker ran out of steps on a narrow mask of sixteen wide lanes

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [64 x i8] zeroinitializer, align 16

define i32 @f0(i64 %a, i64 %b) {
  %last = add i64 %b, -1
  %a1 = insertelement <16 x i64> poison, i64 %a, i64 0
  %as = shufflevector <16 x i64> %a1, <16 x i64> poison, <16 x i32> zeroinitializer
  %b1 = insertelement <16 x i64> poison, i64 %last, i64 0
  %bs = shufflevector <16 x i64> %b1, <16 x i64> poison, <16 x i32> zeroinitializer
  %lanes = or <16 x i64> %as, <i64 0, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10, i64 11, i64 12, i64 13, i64 14, i64 15>
  %mask = icmp ule <16 x i64> %lanes, %bs
  %bytes = sext <16 x i1> %mask to <16 x i8>
  store <16 x i8> %bytes, ptr @out, align 16
  ret i32 0
}
