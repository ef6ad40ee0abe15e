; regcert reproducer, version 1
; input: f0
; abi: sysv
; failure: rejected: the checker rejects `f1`: the code does not compute this value in v1
;   not shown equal: load64(add64(Global(0), 8*fill64(add1(t2, 0x1:1)))+8 in m2) and load64(add64(Global(0), 8*fill64(not1(t2)))+8 in m2)

target triple = "x86_64-unknown-linux-gnu"
@integers = hidden global [128 x i8] zeroinitializer, align 16
@out = dso_local global [24 x i8] zeroinitializer, align 16

define void @f0() {
b0:
  ret void
}

define void @f1() {
entry:
  %v5 = icmp eq ptr @integers, null
  %v11 = sub i1 %v5, true
  %v37 = sext i1 %v11 to i16
  %v42 = getelementptr { [8 x i8], [8 x [8 x i8]] }, ptr @integers, i64 0, i32 1, i16 %v37
  br i1 false, label %b4, label %b2
b2:
  %v63 = load i64, ptr %v42, align 8
  store i64 %v63, ptr getelementptr (i8, ptr @out, i64 16), align 8
  ret void
b4:
  ret void
}
