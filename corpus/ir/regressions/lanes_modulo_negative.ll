; regcert reproducer, version 1
; input: f0 0x80c1f37f2e13ed9a
; abi: sysv
; failure: rejected: the checker could not follow a remainder of lanes by a negative constant

target triple = "x86_64-unknown-linux-gnu"

define i64 @f0(i64 %bits) {
  %bytes = bitcast i64 %bits to <8 x i8>
  %words = bitcast i64 %bits to <2 x i32>
  %small = srem <8 x i8> %bytes, <i8 -19, i8 -19, i8 -19, i8 -19, i8 -19, i8 -19, i8 -19, i8 -19>
  %large = srem <2 x i32> %words, <i32 -7, i32 -7>
  %one = bitcast <8 x i8> %small to i64
  %other = bitcast <2 x i32> %large to i64
  %both = xor i64 %one, %other
  ret i64 %both
}
