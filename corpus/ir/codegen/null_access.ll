; An optimizer knows that null is aligned as well as anything can be.
; has: movl $12, (
; has: xchgq

define i64 @crash() {
  store volatile i32 12, ptr null, align 4294967296
  %old = atomicrmw volatile xchg ptr null, i64 1 seq_cst, align 4294967296
  %lanes = load volatile <4 x i32>, ptr null, align 4294967296
  ret i64 %old
}
