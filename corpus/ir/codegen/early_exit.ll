; The path that returns at once builds no frame: the test comes before any register is saved.
; has: testq %rdi, %rdi
; then: pushq
; run: depth 0 => 0
; run: depth 4 => 10

define i64 @depth(i64 %n) {
entry:
  %is_zero = icmp eq i64 %n, 0
  br i1 %is_zero, label %end, label %more
more:
  %less = sub i64 %n, 1
  %below = call i64 @depth(i64 %less)
  %sum = add i64 %below, %n
  br label %end
end:
  %result = phi i64 [ 0, %entry ], [ %sum, %more ]
  ret i64 %result
}
