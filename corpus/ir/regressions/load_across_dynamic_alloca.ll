; regcert reproducer, version 1
; input: f0 3
; abi: sysv
; failure: rejected: the load is folded into its use, past the growth of the stack

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [8 x i8] c"abcdefgh", align 16

define i64 @f0(i32 %a0) {
  %whole = load i32, ptr @out
  %narrow = trunc i32 %whole to i16
  %room = alloca i64, i32 %a0
  %wide = zext i16 %narrow to i64
  store volatile i64 %wide, ptr %room
  ret i64 %wide
}
