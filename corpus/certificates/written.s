# The code that `written.cert` describes.
.intel_syntax noprefix
.text

.globl divide
.type divide, @function
divide:
    mov dword ptr [rsp-8], esi
    mov ecx, edx
    mov eax, edi
    cdq
    idiv dword ptr [rsp-8]
    mov esi, 7
    add ecx, esi
    shl eax, cl
    cmp eax, esi
    setl dl
    and edx, 1
    mov rax, rdx
    ret
.size divide, .-divide

.p2align 4, 0xcc
.globl wrapped
.type wrapped, @function
wrapped:
    test rdi, rdi
    jne .Lframe
    mov rax, rsi
    ret
.Lframe:
    push rbx
    push r12
    sub rsp, 72
    mov rbx, rdi
    mov r12, rsi
    jmp .Lloop
.Lswap:
    xchg rbx, r12
.p2align 4
.Lloop:
    lea rdi, [rsp+40]
    mov rsi, qword ptr [rip+external@GOTPCREL]
    lea rdx, [rip+counter+4]
    movsd xmm0, qword ptr [rip+.Lconstant]
    mov qword ptr [rsp], rbx
    mov eax, 1
    mov rcx, rbx
    mov r8, rbx
    mov r9, r12
    mov qword ptr [rsp+8], r12
    call callee@PLT
    cmp rax, rbx
    jb .Lswap
    cmova rax, r12
    add rsp, 72
    pop r12
    pop rbx
    ret
.size wrapped, .-wrapped

.section .text.other, "ax", @progbits
.globl dispatch
.type dispatch, @function
dispatch:
    lea r10, [rip+.Ltable]
    movsxd rax, dword ptr [r10+rcx*4]
    add rax, r10
    jmp rax
.Lfirst:
    mov rax, qword ptr [rsp+40]
    ret
.Lsecond:
    mov qword ptr [rsp+40], rdx
    jmp callee@PLT
.size dispatch, .-dispatch

.globl large
.type large, @function
large:
    push rbp
    mov rbp, rsp
    lea r11, [rsp-20480]
.Lprobe:
    sub rsp, 4096
    or qword ptr [rsp], 0
    cmp rsp, r11
    jne .Lprobe
    sub rsp, 64
    movaps xmmword ptr [rbp-16], xmm6
    sub rsp, 64
    lea rcx, [rsp+32]
    cvtsi2sd xmm1, rdx
    movaps xmm6, xmm0
    mov rax, rdx
    movsd qword ptr [rbp-20512], xmm1
    movq rdx, xmm1
    call rax
    xorps xmm0, xmm0
    addsd xmm0, qword ptr [rbp-20512]
    andps xmm0, xmm6
    movaps xmm6, xmmword ptr [rbp-16]
    lea rsp, [rbp]
    pop rbp
    ret
.size large, .-large

.type "goto é", @function
"goto é":
    jmp qword ptr [rdi]
again:
    mov rax, qword ptr [rip+local@GOTTPOFF]
    lock add dword ptr fs:[rax], -1
    ud2
done:
    fld tbyte ptr [rsp+8]
    fld st(0)
    faddp st(1), st
    ret
.Lend:
.size "goto é", .Lend-"goto é"

.section .rodata
.p2align 3
.Lconstant:
    .quad 0x3ff8000000000000
.Ltable:
    .long .Lfirst-.Ltable, .Lsecond-.Ltable, .Lfirst-.Ltable
