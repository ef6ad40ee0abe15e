; A little of each thing that an object's code refers to: a jump table, a constant, symbols near and far, and a loop.

@total = dso_local global i64 0
@far = external global i32
@per_thread = external thread_local global i32

declare i64 @report(i64, double)

define i64 @step(i32 %kind, i64 %x, double %scale) {
entry:
  switch i32 %kind, label %done [
    i32 0, label %add
    i32 1, label %load
    i32 2, label %local
    i32 3, label %call
    i32 4, label %divide
    i32 5, label %loop
  ]
add:
  %sum = add i64 %x, 17
  br label %done
load:
  %narrow = load i32, ptr @far
  %wide = sext i32 %narrow to i64
  br label %done
local:
  store i32 0, ptr @per_thread
  br label %done
call:
  %scaled = fmul double %scale, 1.5
  %answer = call i64 @report(i64 %x, double %scaled)
  %mixed = xor i64 %answer, %x
  br label %done
divide:
  %old = load i64, ptr @total
  %quotient = sdiv i64 %old, %x
  br label %done
loop:
  %left = phi i64 [ %x, %entry ], [ %less, %loop ]
  store volatile i64 %left, ptr @total
  %less = lshr i64 %left, 1
  %is_zero = icmp eq i64 %less, 0
  br i1 %is_zero, label %done, label %loop
done:
  %result = phi i64 [ 0, %entry ], [ %sum, %add ], [ %wide, %load ], [ 1, %local ], [ %mixed, %call ], [ %quotient, %divide ], [ %left, %loop ]
  ret i64 %result
}

define i64 @first_step(i64 %x) {
  %result = tail call i64 @step(i32 0, i64 %x, double 0.0)
  ret i64 %result
}
