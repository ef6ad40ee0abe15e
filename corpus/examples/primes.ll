; Counts the primes below a million with a sieve.
;   regcert run corpus/examples/primes.ll
;   regcert run corpus/examples/primes.ll --entry count_primes -- 100

@composite = internal global [1000000 x i8] zeroinitializer
@format = private constant [20 x i8] c"%d primes below %d\0A\00"

declare i32 @printf(ptr, ...)

define i32 @count_primes(i32 %wanted) {
entry:
  %capped = call i32 @llvm.umin.i32(i32 %wanted, i32 1000000)
  %limit = zext i32 %capped to i64
  br label %test

test:
  %n = phi i64 [ 2, %entry ], [ %next, %step ]
  %count = phi i32 [ 0, %entry ], [ %counted, %step ]
  %more = icmp ult i64 %n, %limit
  br i1 %more, label %look, label %done

look:
  %place = getelementptr i8, ptr @composite, i64 %n
  %mark = load i8, ptr %place
  %is_prime = icmp eq i8 %mark, 0
  br i1 %is_prime, label %found, label %step

found:
  %one_more = add i32 %count, 1
  %square = mul i64 %n, %n
  %any = icmp ult i64 %square, %limit
  br i1 %any, label %strike, label %step

strike:
  %multiple = phi i64 [ %square, %found ], [ %further, %strike ]
  %target = getelementptr i8, ptr @composite, i64 %multiple
  store i8 1, ptr %target
  %further = add i64 %multiple, %n
  %inside = icmp ult i64 %further, %limit
  br i1 %inside, label %strike, label %step

step:
  %counted = phi i32 [ %count, %look ], [ %one_more, %found ], [ %one_more, %strike ]
  %next = add i64 %n, 1
  br label %test

done:
  ret i32 %count
}

define i32 @main() {
  %count = call i32 @count_primes(i32 1000000)
  call i32 (ptr, ...) @printf(ptr @format, i32 %count, i32 1000000)
  ret i32 0
}

declare i32 @llvm.umin.i32(i32, i32)
