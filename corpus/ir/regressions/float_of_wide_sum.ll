; regcert reproducer, version 1
; input: f0
; abi: sysv
; failure: rejected: the arguments of the routine are not shown equal

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [32 x i8] c"0123456789abcdefghijklmnopqrstuv", align 16

define double @f0() {
  %value = load i160, ptr @out
  %sum = sub i160 %value, -730750818665451459101842416358141509827966271488
  %number = sitofp i160 %sum to double
  store i64 0, ptr @out
  ret double %number
}
