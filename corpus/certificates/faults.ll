; Small functions in whose compiled code the tests plant faults that other compilers have shipped.

declare i64 @callee(i64)
declare void @consume(i64, i64, i64, i64, i64, i64)
declare win64cc i64 @windows_callee()
declare i32 @_setjmp(ptr) returns_twice

; More values live across a call than there are preserved registers. All are 32 bits wide, extended with zeros.
define void @crowded(ptr %p) {
  %a = load volatile i32, ptr %p
  %b = load volatile i32, ptr %p
  %c = load volatile i32, ptr %p
  %d = load volatile i32, ptr %p
  %e = load volatile i32, ptr %p
  %f = load volatile i32, ptr %p
  %g = load volatile i32, ptr %p
  %h = load volatile i32, ptr %p
  %wa = zext i32 %a to i64
  %wb = zext i32 %b to i64
  %wc = zext i32 %c to i64
  %wd = zext i32 %d to i64
  %we = zext i32 %e to i64
  %wf = zext i32 %f to i64
  %wg = zext i32 %g to i64
  %wh = zext i32 %h to i64
  call void @consume(i64 %wa, i64 %wb, i64 %wc, i64 %wd, i64 %we, i64 %wf)
  call void @consume(i64 %wg, i64 %wh, i64 %wa, i64 %wb, i64 %wc, i64 %wd)
  call void @consume(i64 %we, i64 %wf, i64 %wg, i64 %wh, i64 %wa, i64 %wb)
  call void @consume(i64 %wc, i64 %wd, i64 %we, i64 %wf, i64 %wg, i64 %wh)
  ret void
}

define double @floats(double %a, double %b) {
  %x = call i64 @callee(i64 1)
  %r = fdiv double %a, %b
  ret double %r
}

define { i64, i64 } @pair(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h) {
  %x = insertvalue { i64, i64 } poison, i64 %a, 0
  %y = insertvalue { i64, i64 } %x, i64 %b, 1
  ret { i64, i64 } %y
}

; The exit reads the values from before the last exchange.
define i64 @exchange(i64 %x, i64 %y, ptr %p) {
entry:
  br label %loop
loop:
  %a = phi i64 [ %x, %entry ], [ %b, %loop ]
  %b = phi i64 [ %y, %entry ], [ %a, %loop ]
  store volatile i64 %a, ptr %p
  %next = load volatile i64, ptr %p
  %again = icmp ult i64 %next, %b
  br i1 %again, label %loop, label %exit
exit:
  %r = sub i64 %a, %b
  ret i64 %r
}

; The two parameters are equal on the back edge only.
define void @converge(i64 %x, i64 %y, ptr %p) {
entry:
  br label %loop
loop:
  %a = phi i64 [ %x, %entry ], [ %next, %loop ]
  %b = phi i64 [ %y, %entry ], [ %next, %loop ]
  store volatile i64 %a, ptr %p
  store volatile i64 %b, ptr %p
  %next = load volatile i64, ptr %p
  br label %loop
}

define i64 @tenth(i64 %a) {
  %r = udiv i64 %a, 10
  ret i64 %r
}

define i32 @less(i32 %a, i32 %b) {
  %c = icmp slt i32 %a, %b
  %r = zext i1 %c to i32
  ret i32 %r
}

define i64 @choose(i64 %a, i64 %b, i64 %c) {
  %less = icmp slt i64 %a, %b
  %r = select i1 %less, i64 %c, i64 0
  ret i64 %r
}

; `%a` is read only after the second return.
define void @twice(ptr %buffer, double %a, ptr %p) {
entry:
  %second = call i32 @_setjmp(ptr %buffer) returns_twice
  %is_second = icmp ne i32 %second, 0
  br i1 %is_second, label %again, label %first
first:
  %x = call i64 @callee(i64 1)
  ret void
again:
  store volatile double %a, ptr %p
  ret void
}

define void @store_byte(ptr %p, i8 %x) {
  store i8 %x, ptr %p
  ret void
}

define void @big_frame() {
  %array = alloca [1024 x i8], align 16
  %address = ptrtoint ptr %array to i64
  %x = call i64 @callee(i64 %address)
  ret void
}

define void @above_all(i32 %x, ptr %p) {
entry:
  %above = icmp sgt i32 %x, 2147483646
  br i1 %above, label %yes, label %no
yes:
  store volatile i32 1, ptr %p
  ret void
no:
  ret void
}

define i64 @widen(i8 %a, i8 %b) {
  %sum = add i8 %a, %b
  %r = zext i8 %sum to i64
  ret i64 %r
}

define win64cc double @windows(double %a, double %b) {
  %x = call win64cc i64 @windows_callee()
  %r = fdiv double %a, %b
  ret double %r
}

define i64 @first(i64 %a, i64 %b) {
  %r = sub i64 %a, %b
  ret i64 %r
}

define i64 @second(i64 %a, i64 %b) {
  %r = sub i64 %b, %a
  ret i64 %r
}
