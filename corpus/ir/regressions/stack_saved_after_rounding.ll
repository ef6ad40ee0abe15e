; regcert reproducer, version 1
; input: f0 3
; abi: sysv
; failure: rejected: the auditor cannot follow rsp

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [64 x i8] zeroinitializer, align 16

declare ptr @llvm.stacksave.p0()
declare void @llvm.stackrestore.p0(ptr)

define void @f1(ptr byval([33 x i8]) align 32 %a0) {
  ret void
}

define void @f0(i32 %a0) {
b0:
  %copied = alloca [64 x i8], align 32
  store [64 x i8] zeroinitializer, ptr %copied
  %calls = icmp ne i32 %a0, 0
  br i1 %calls, label %b1, label %b2
b1:
  call void @f1(ptr byval([33 x i8]) align 32 %copied)
  br label %b2
b2:
  %saved = call ptr @llvm.stacksave.p0()
  %room = alloca i64, i32 %a0, align 32
  store volatile i64 1, ptr %room
  call void @llvm.stackrestore.p0(ptr %saved)
  ret void
}
