; A frame of 2.5 GiB would overflow its 32-bit offsets.
; refused: :4: in `huge`: the stack frame needs 2684354560 bytes

define void @huge() {
  %buffer = alloca [2684354560 x i8]
  store volatile i8 0, ptr %buffer
  ret void
}
