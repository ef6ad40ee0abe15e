; Each part is two programs: «what the source says|what a wrong compiler made of it». The object of the second must be
; rejected as that of the first, by the rule after the colon. A line that ends in `; here` must be named.

; === another opcode: source
define i32 @f(i32 %a, i32 %b) {
  %r = «add|sub» i32 %a, %b ; here
  ret i32 %r
}

; === another constant: source
define i64 @f(i64 %a) {
  %r = xor i64 %a, «17|18» ; here
  ret i64 %r
}

; === a signed comparison for an unsigned one: source
define i1 @f(i32 %a, i32 %b) {
  %r = icmp «ult|slt» i32 %a, %b ; here
  ret i1 %r
}

; === the other branch: source
define i32 @f(i1 %c) {
  br i1 %c, «label %one, label %two|label %two, label %one» ; here
one:
  ret i32 1
two:
  ret i32 2
}

; === a switch bound that is off by one: source
define i32 @f(i32 %x) {
  switch i32 %x, label %other [ i32 0, label %a  i32 1, label %b  i32 2, label %a  i32 3, label %c  i32 4, label %b  i32 «5|6», label %c ] ; here
a:
  ret i32 7
b:
  ret i32 8
c:
  ret i32 9
other:
  ret i32 0
}

; === swapped arguments of a phi: source
define i32 @f(i1 %c, i32 %a, i32 %b) {
entry:
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %r = phi i32 «[ %a, %entry ], [ %b, %side ]|[ %b, %entry ], [ %a, %side ]» ; here
  ret i32 %r
}

; === the multiplier of another divisor: source
define i32 @f(i32 %a) {
  %r = udiv i32 %a, «641|643» ; here
  ret i32 %r
}

; === a lost carry: source
define void @f(ptr %p, i128 %a, i128 %b) {
  %x = bitcast i128 %a to «i128|<2 x i64>»
  %y = bitcast i128 %b to «i128|<2 x i64>»
  %r = add «i128|<2 x i64>» %x, %y
  store «i128|<2 x i64>» %r, ptr %p
  ret void
}

; === a frozen bit that reaches 2: source
define i64 @f(i1 %x) {
  %o = «or disjoint i1 %x, true|zext i1 %x to i64»
  %f = «freeze i1 %o|add i64 %o, 1»
  %r = «zext i1 %f to i64|freeze i64 %f»
  ret i64 %r
}

; === one disjoint `or` as both a sum and an `or`: source
define i64 @f(i64 %a, i64 %b) {
  %o = or disjoint i64 %a, %b
  %f = «freeze i64 %o|or i64 %a, %b»
  %r = sub i64 «%f|%o», %f
  ret i64 %r
}

; === a vector that is not frozen: source
define <2 x i64> @f(<2 x i64> %a) {
  %v = freeze <2 x i64> «undef|%a»
  %r = shufflevector <2 x i64> %v, <2 x i64> poison, <2 x i32> <i32 0, i32 «0|1»>
  ret <2 x i64> %r
}

; === a load that passes a store: source
define i32 @f(ptr %p, ptr %q) {
  «%r = load i32, ptr %p|store i32 0, ptr %q»
  «store i32 0, ptr %q|%r = load i32, ptr %p»
  ret i32 %r
}

; === a widened load: source
define i16 @f(ptr %p) {
  %w = load «i24|i32», ptr %p
  %r = trunc «i24|i32» %w to i16
  ret i16 %r
}

; === a dropped volatile load: source
define void @f(ptr %p) {
  %r = load «volatile|» i32, ptr %p ; here
  ret void
}

; === a move that stores before it has loaded: source
define void @f(ptr %p, ptr %q) {
  call void @llvm.«memmove|memcpy».p0.p0.i64(ptr %p, ptr %q, i64 48, i1 false) ; here
  ret void
}
declare void @llvm.«memmove|memcpy».p0.p0.i64(ptr, ptr, i64, i1)

; === an inline copy as a call: source
define void @f(ptr %p, ptr %q) {
  call void @llvm.«memcpy.inline|memcpy».p0.p0.i64(ptr %p, ptr %q, i64 4096, i1 false) ; here
  ret void
}
declare void @llvm.«memcpy.inline|memcpy».p0.p0.i64(ptr, ptr, i64, i1)

; === a misaligned atomic as one instruction: source
define i64 @f(ptr %p) {
  %r = atomicrmw add ptr %p, i64 1 seq_cst, align «4|8» ; here
  ret i64 %r
}

; === a misaligned atomic load as a move: source
define i64 @f(ptr %p) {
  %r = load atomic i64, ptr %p acquire, align «1|8» ; here
  ret i64 %r
}

; === a weaker store: source
define void @f(ptr %p) {
  store atomic i32 1, ptr %p «seq_cst|release», align 4 ; here
  ret void
}

; === a dropped fence: source
define void @f() {
  fence «seq_cst|acquire» ; here
  ret void
}

; === a promoted variable that escapes: source
define i32 @f() {
  %p = alloca i32
  store i32 1, ptr %p
  call void @g(ptr «%p|null») ; here
  %r = load i32, ptr %p
  ret i32 %r
}
declare void @g(ptr)

; === an under-aligned variable: source
define void @f() {
  %p = alloca [64 x i8], align «64|16» ; here
  call void @g(ptr %p)
  ret void
}
declare void @g(ptr)

; === halves in a general register: signature
define i32 @f(«<2 x half>|i32» %v) {
  %r = bitcast «<2 x half>|i32» %v to i32
  ret i32 %r
}

; === a third float result in xmm2: signature
define { double, double, «double|<2 x double>» } @f() {
  ret { double, double, «double|<2 x double>» } zeroinitializer
}

; === a result in memory at the wrong offsets: source
define «{ i8, i64, i64, i64, i64 }|<{ i8, i64, i64, i64, i64 }>» @f() {
  ret «{ i8, i64, i64, i64, i64 } {|<{ i8, i64, i64, i64, i64 }> <{» i8 1, i64 2, i64 3, i64 4, i64 5 «}|}>» ; here
}

; === no count of vector arguments in al: signature
define void @f() {
  call void «(i32, ...)|» @g(i32 1, double 1.0) ; here
  ret void
}
declare void @g(i32, ...)

; === an argument that is not extended: source
define void @f(i8 %x) {
  call void @g(i8 «signext|zeroext» %x) ; here
  ret void
}
declare void @g(i8)

; === a copy in an argument that is not aligned: source
define void @f(ptr %p) {
  call void @g(ptr byval([32 x i8]) align «32|16» %p) ; here
  ret void
}
declare void @g(ptr)

; === a library routine under the other convention: source
define i128 @f(i128 %a, i128 %b) {
  %r = «srem i128 %a, %b|call win64cc i128 @__modti3(i128 %a, i128 %b)»
  ret i128 %r
}
declare i128 @__modti3(i128, i128)

; === a tail call that the function forbids: source
define void @f() «"disable-tail-calls"="true"|» {
  tail call void @g() ; here
  ret void
}
declare void @g()

; === a dropped stack protector: source
define void @f() «sspreq|» {
  ret void
}

; === another byte of an initializer: data
@text = constant [4 x i8] c"«abc|abd»\00" ; here

; === another addend: data
@table = global [4 x i32] zeroinitializer
@pointer = global ptr getelementptr (i8, ptr @table, i64 «4|8») ; here

; === less than the preferred alignment: data
@table = global [64 x i8] zeroinitializer«|, align 1» ; here

; === another binding: symbol
@count = «weak|» global i32 1 ; here

; === an exported variable that is reached directly: symbol
@count = «|hidden» global i32 1
define i32 @f() {
  %r = load i32, ptr @count
  ret i32 %r
}

; === an alias with the wrong size: symbol
@pair = private global [2 x i32] [i32 1, i32 2]
@second = alias «i32|i64», ptr getelementptr (i8, ptr @pair, i64 4) ; here

; === a variable that is not retained: data
@kept = internal global i32 1
@llvm.«used|compiler.used» = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"

; === a member outside its group: data
$shared = comdat any
@shared = linkonce_odr global i32 1«, comdat|»

; === a constructor of another priority: data
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 «101|102», ptr @f, ptr null }]
define void @f() {
  ret void
}

; === a counter that starts elsewhere: source
define i64 @f(ptr %a, i64 %n, i64 %m) {
entry:
  br label %loop
loop:
  %i = phi i64 [ «0|1», %entry ], [ %i1, %loop ]
  %s = phi i64 [ 0, %entry ], [ %s1, %loop ]
  %row = mul i64 %i, %n
  %at = getelementptr i64, ptr %a, i64 %row
  %x = load i64, ptr %at
  %s1 = add i64 %s, %x
  %i1 = add i64 %i, 1
  %done = icmp eq i64 %i1, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %s1
}

; === a counter with another step: source
define i64 @f(ptr %a, i64 %n, i64 %m) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
  %s = phi i64 [ 0, %entry ], [ %s1, %loop ]
  %row = mul i64 %i, %n
  %at = getelementptr i64, ptr %a, i64 %row
  %x = load i64, ptr %at
  %s1 = add i64 %s, %x
  %i1 = add i64 %i, «1|2»
  %done = icmp eq i64 %i1, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %s1
}

; === an address with another stride: source
define i64 @f(ptr %a, i64 %n, i64 %m) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
  %s = phi i64 [ 0, %entry ], [ %s1, %loop ]
  %row = mul i64 %i, «%n|%m»
  %at = getelementptr i64, ptr %a, i64 %row
  %x = load i64, ptr %at
  %s1 = add i64 %s, %x
  %i1 = add i64 %i, 1
  %done = icmp eq i64 %i1, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %s1
}

; === a count toward zero from another bound: source
define i64 @f(ptr %a, i64 %n, i64 %m) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
  %s = phi i64 [ 0, %entry ], [ %s1, %loop ]
  %row = mul i64 %i, %n
  %at = getelementptr i64, ptr %a, i64 %row
  %x = load i64, ptr %at
  %s1 = add i64 %s, %x
  %i1 = add i64 %i, 1
  %done = icmp eq i64 %i1, «%n|%m»
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %s1
}

; === a total of other lanes: source
define i32 @f(ptr %a, ptr %end) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %a, %entry ], [ %next, %loop ]
  %s = phi <16 x i32> [ zeroinitializer, %entry ], [ %s1, %loop ]
  %x = load <16 x i8>, ptr %at
  %wide = «sext|zext» <16 x i8> %x to <16 x i32>
  %s1 = add <16 x i32> %s, %wide
  %next = getelementptr i8, ptr %at, i64 16
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop
exit:
  %r = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %s1)
  ret i32 %r
}
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)

; === a total where one lane is wanted: source
define i32 @f(ptr %a, ptr %end) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %a, %entry ], [ %next, %loop ]
  %s = phi <16 x i32> [ zeroinitializer, %entry ], [ %s1, %loop ]
  %x = load <16 x i8>, ptr %at
  %wide = zext <16 x i8> %x to <16 x i32>
  %s1 = add <16 x i32> %s, %wide
  %next = getelementptr i8, ptr %at, i64 16
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop
exit:
  %r = «extractelement <16 x i32> %s1, i32 0|call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %s1)»
  ret i32 %r
}
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)

; === a square root that leaves errno alone: source
define double @f(double %a) {
  %r = call double @«sqrt|llvm.sqrt.f64»(double %a)
  ret double %r
}
declare double @sqrt(double)
declare double @llvm.sqrt.f64(double)

; === the instruction for a square root that is not the library's: source
define double @f(double %a) {
  %r = call double @sqrt(double %a) «nobuiltin|»
  %s = fadd double %r, %a
  ret double %s
}
declare double @sqrt(double)

; === another value where it has sunk to: source
define i64 @f(i64 %a, i1 %c) {
  %x = xor i64 %a, «5|6»
  br i1 %c, label %rare, label %other
rare:
  ret i64 %x
other:
  ret i64 0
}

; === an average that rounds up: source
define <8 x i16> @f(<8 x i16> %a, <8 x i16> %b) {
  %x = zext <8 x i16> %a to <8 x i32>
  %y = zext <8 x i16> %b to <8 x i32>
  %x1 = add <8 x i32> %x, «zeroinitializer|<i32 1, i32 1, i32 1, i32 1, i32 1, i32 1, i32 1, i32 1>»
  %sum = add <8 x i32> %x1, %y
  %half = lshr <8 x i32> %sum, <i32 1, i32 1, i32 1, i32 1, i32 1, i32 1, i32 1, i32 1>
  %r = trunc <8 x i32> %half to <8 x i16>
  ret <8 x i16> %r
}

; === a high product of the other sign: source
define <8 x i16> @f(<8 x i16> %a, <8 x i16> %b) {
  %x = «sext|zext» <8 x i16> %a to <8 x i32>
  %y = zext <8 x i16> %b to <8 x i32>
  %product = mul <8 x i32> %x, %y
  %high = lshr <8 x i32> %product, <i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16>
  %r = trunc <8 x i32> %high to <8 x i16>
  ret <8 x i16> %r
}

; === a carry that is lost: source
define i128 @f(i128 %a, i128 %b) {
  %r = «add|xor» i128 %a, %b
  ret i128 %r
}
