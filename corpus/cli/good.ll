; A program that every command accepts; the tests of bad input spoil it.
define i32 @difference(i32 %a, i32 %b) {
  %result = sub i32 %a, %b
  ret i32 %result
}

define i32 @main() {
  %status = call i32 @difference(i32 7, i32 7)
  ret i32 %status
}
