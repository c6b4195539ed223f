/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The thunks, helpers and variables that a generated program is linked with. */

/* Tells run_kernel how many bytes the boot overwrites before each function. */
	.globl function_padding
	.set function_padding, CONFIG_FUNCTION_PADDING_BYTES

.macro HELPER name
	.text
	.balign 16, 0xcc
#ifdef CONFIG_PREFIX_SYMBOLS
	.type __pfx_\name, @function
	.size __pfx_\name, function_padding
__pfx_\name:
#endif
	.fill function_padding, 1, 0x90
	.globl \name
	.type \name, @function
\name:
.endm

.macro HELPER_END name
	.size \name, . - \name
.endm

.irp reg, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
HELPER __x86_indirect_thunk_\reg
	jmp *%\reg
	int3
HELPER_END __x86_indirect_thunk_\reg
.endr

.irp name, __fentry__, __x86_return_thunk
HELPER \name
	ret
	int3
HELPER_END \name
.endr

/* The ways in which a last call can return. They change only %edi and the flags. */
HELPER stir
	lea 7(%rdi, %rdi, 4), %edi
	ret
HELPER_END stir

HELPER stir_by_tail_call
	inc %edi
	jmp stir
HELPER_END stir_by_tail_call

HELPER stir_or_panic
	test $0x70, %edi
	jz 1f
	ret
1:	call panic
HELPER_END stir_or_panic

HELPER stir_by_running_on
	add $3, %edi
HELPER_END stir_by_running_on
	.balign 16, 0x90

HELPER cold_note
	xor %edi, trace(%rip)
	ret
HELPER_END cold_note

/* Its trap is a BUG, with which run_kernel ends the call. */
HELPER panic
	add %edi, trace(%rip)
1:	ud2
	.pushsection __bug_table, "aw"
	.long 1b - ., source_name - .
	.short 0, 0
	.popsection
HELPER_END panic

	.section .rodata, "a"
	.globl linux_banner, source_name
	.type linux_banner, @object
linux_banner:
	.asciz "Linux version 6.12.0-generated (builder@example.org) #1\n"
	.size linux_banner, . - linux_banner
source_name:
	.asciz "program.c"

	.data
	.balign 8
	.globl a_key, trace, has_feature, numbers
a_key:	.quad 0, 0
trace:	.long 0
has_feature:
	.long 1
numbers:
	.long 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53
/* Without a local symbol, GNU ld would not name this file in the symbol table. */
data_end:
