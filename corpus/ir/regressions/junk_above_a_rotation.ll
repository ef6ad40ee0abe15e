; regcert reproducer, version 1
; input: f0
; abi: sysv
; failure: rejected: the junk in the upper limb repeats bits of the lower

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [32 x i8] c"0123456789abcdefghijklmnopqrstuv", align 16

declare i65 @llvm.fshr.i65(i65, i65, i65)
declare { i65, i1 } @llvm.ssub.with.overflow.i65(i65, i65)

define i1 @f0() {
  %whole = load i72, ptr @out
  %value = trunc i72 %whole to i65
  %turned = call i65 @llvm.fshr.i65(i65 %value, i65 %value, i65 30)
  %both = call { i65, i1 } @llvm.ssub.with.overflow.i65(i65 %value, i65 %turned)
  %difference = extractvalue { i65, i1 } %both, 0
  %overflows = extractvalue { i65, i1 } %both, 1
  store i65 %difference, ptr getelementptr (i8, ptr @out, i64 16)
  store i1 %overflows, ptr @out
  ret i1 %overflows
}
