	.section .text, "ax", @progbits
	.globl step
	.type step, @function
	.balign 16, 0xcc
step:
	.cfi_startproc
.Lregcert4_0:
	movl %edi, %eax
	cmpl $5, %eax
	ja .Lregcert4_4
.Lregcert4_1:
	subq $8, %rsp
.Lregcert4_2:
	.cfi_def_cfa_offset 16
	leaq .Lregcert4_table0(%rip), %rcx
	movslq (%rcx,%rax,4), %rax
	addq %rcx, %rax
	jmpq *%rax
.Lregcert4_3:
	movq %rsi, %rax
	jmp .Lregcert4_13
.Lregcert4_4:
	.cfi_def_cfa_offset 8
	xorl %eax, %eax
.Lregcert4_5:
	retq
.Lregcert4_6:
	.cfi_def_cfa_offset 16
	leaq 17(%rsi), %rax
.Lregcert4_7:
	addq $8, %rsp
	.cfi_def_cfa_offset 8
	retq
.Lregcert4_8:
	.cfi_def_cfa_offset 16
	movq far@GOTPCREL(%rip), %rax
	movslq (%rax), %rax
	jmp .Lregcert4_7
.Lregcert4_9:
	movq per_thread@GOTTPOFF(%rip), %rcx
	movq %fs:0, %rax
	movl $0, (%rax,%rcx)
	movl $1, %eax
	jmp .Lregcert4_7
.Lregcert4_10:
	mulsd .Lregcert4_constant0(%rip), %xmm0
	movq %rsi, (%rsp)
	movq %rsi, %rdi
	callq report@PLT
	xorq (%rsp), %rax
	jmp .Lregcert4_7
.Lregcert4_11:
	movq total(%rip), %rax
	cqto
	idivq %rsi
	jmp .Lregcert4_7
.Lregcert4_12:
	movq %rcx, %rax
.Lregcert4_13:
	movq %rax, total(%rip)
	movq %rax, %rcx
	shrq $1, %rcx
	je .Lregcert4_7
	jmp .Lregcert4_12
	.cfi_endproc
	.size step, .-step
	.section .rodata
	.balign 8
.Lregcert4_constant0:
	.quad 0x3ff8000000000000
	.balign 4
.Lregcert4_table0:
	.long .Lregcert4_6-.Lregcert4_table0
	.long .Lregcert4_8-.Lregcert4_table0
	.long .Lregcert4_9-.Lregcert4_table0
	.long .Lregcert4_10-.Lregcert4_table0
	.long .Lregcert4_11-.Lregcert4_table0
	.long .Lregcert4_3-.Lregcert4_table0

	.section .text, "ax", @progbits
	.globl first_step
	.type first_step, @function
	.balign 16, 0xcc
first_step:
	.cfi_startproc
.Lregcert5_0:
.Lregcert5_1:
	xorl %eax, %eax
	xorps %xmm0, %xmm0
	movq %rdi, %rsi
	movl %eax, %edi
	jmp step@PLT
	.cfi_endproc
	.size first_step, .-first_step

	.section .bss, "aw", @nobits
	.globl total
	.type total, @object
	.balign 8
total:
	.zero 8
	.size total, 8
	.section .note.GNU-stack, "", @progbits
