; The checker follows such a reduction one halving at a time.
; run: least 0x0004000300020001 => 32768

define i32 @least(i64 %bits) {
  %words = bitcast i64 %bits to <4 x i16>
  %some = zext <4 x i16> %words to <4 x i32>
  %place = alloca [16 x i32]
  %all = shufflevector <4 x i32> %some, <4 x i32> poison, <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 0, i32 1, i32 2, i32 3, i32 0, i32 1, i32 2, i32 3, i32 0, i32 1, i32 2, i32 3>
  store volatile <16 x i32> %all, ptr %place, align 4
  %lanes = load volatile <16 x i32>, ptr %place, align 4
  %shifted = shl <16 x i32> %lanes, <i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15, i32 15>
  %least = call i32 @llvm.vector.reduce.umin.v16i32(<16 x i32> %shifted)
  ret i32 %least
}

declare i32 @llvm.vector.reduce.umin.v16i32(<16 x i32>)
