; regcert reproducer, version 1
; input: f0 0x7654321 0x123456789
; abi: sysv
; failure: rejected: the two sides take different ways to a signed product

target triple = "x86_64-unknown-linux-gnu"
@out = dso_local global [64 x i8] zeroinitializer, align 16

declare { i33, i1 } @llvm.smul.with.overflow.i33(i33, i33)
declare { i40, i1 } @llvm.smul.with.overflow.i40(i40, i40)

define i32 @f0(i31 %a0, i33 %a1) {
  %positive = zext i31 %a0 to i33
  %first = call { i33, i1 } @llvm.smul.with.overflow.i33(i33 %a1, i33 %positive)
  %overflows = extractvalue { i33, i1 } %first, 1
  store i1 %overflows, ptr @out
  %wider = zext i31 %a0 to i40
  %factor = add i40 %wider, -6
  %second = call { i40, i1 } @llvm.smul.with.overflow.i40(i40 %factor, i40 -383869555251)
  %product = extractvalue { i40, i1 } %second, 0
  store i40 %product, ptr getelementptr (i8, ptr @out, i64 8)
  %again = extractvalue { i40, i1 } %second, 1
  %chosen = select i1 %again, i32 3, i32 7
  ret i32 %chosen
}
