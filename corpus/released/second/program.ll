; Has every kind of line that a witness can have.
target triple = "x86_64-unknown-linux-gnu"

@cell = global i64 7

define i64 @column(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
  %row = mul i64 %i, %n
  %at = getelementptr i64, ptr %a, i64 %row
  %x = load i64, ptr %at
  %more = add i64 %sum, %x
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %more
}

define i32 @total(ptr %a, ptr %end) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %a, %entry ], [ %next, %loop ]
  %sum = phi <16 x i32> [ zeroinitializer, %entry ], [ %more, %loop ]
  %x = load <16 x i8>, ptr %at
  %wide = zext <16 x i8> %x to <16 x i32>
  %more = add <16 x i32> %sum, %wide
  %next = getelementptr i8, ptr %at, i64 16
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop
exit:
  %result = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %more)
  ret i32 %result
}

define double @variables(double %x, i1 %c) {
  %variable = alloca double
  store double %x, ptr %variable
  br i1 %c, label %change, label %join
change:
  %rest = frem double %x, 3.0
  store double %rest, ptr %variable
  br label %join
join:
  %result = load double, ptr %variable
  ret double %result
}

define i64 @foreign(i64 %x) personality ptr @__gxx_personality_v0 {
  %swapped = call i64 asm "bswapq $0", "=r,0"(i64 %x)
  call void @llvm.x86.sse2.lfence()
  invoke void @may_throw(ptr @cell) to label %returned unwind label %caught
returned:
  ret i64 %swapped
caught:
  %exception = landingpad { ptr, i32 } catch ptr null
  ret i64 0
}

declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
declare void @llvm.x86.sse2.lfence()
declare void @may_throw(ptr)
declare i32 @__gxx_personality_v0(...)
