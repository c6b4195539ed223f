/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Space for what kprof adds after the link, when no section can grow any more.
 * It holds no instruction that runs, and does not go through objtool.
 */

#ifdef CONFIG_KPROF_RESERVE_KB
#define RESERVED (CONFIG_KPROF_RESERVE_KB * 1024)
#else
#define RESERVED 4096
#endif

#if RESERVED / 32 > 8192
#define SPARE_ORC_ENTRIES (RESERVED / 32)
#else
#define SPARE_ORC_ENTRIES 8192
#endif

#define NOTE_TYPE 1
#define NOTE_SIZE 512

	.file "kprof-reserve.S"

	.text
	.balign 64, 0xcc
	.globl __bolt_reserved_start, __bolt_reserved_end
__bolt_reserved_start:
	/* From `kprof optimize --plan-split`. ccache would miss a change behind .include. */
#include "cold-parts.inc"
	.org __bolt_reserved_start + RESERVED, 0xcc
__bolt_reserved_end:
	/* Keeps the next function off this address, where kallsyms might give it this name. */
	.byte 0xcc

#ifdef CONFIG_UNWINDER_ORC
	/* An all-zero state means "undefined" in every version of the format. */
	.section .orc_unwind_ip, "a"
	.rept SPARE_ORC_ENTRIES
	.long __bolt_reserved_start - .
	.endr

	.section .orc_unwind, "a"
	.fill SPARE_ORC_ENTRIES, 6, 0
#endif

	/* kprof records here what it applied. All zeros stand for an unoptimised kernel. */
	.section .note.kprof, "a", @note
	.balign 4
	.long 6, NOTE_SIZE, NOTE_TYPE
	.asciz "kprof"
	.balign 4
	.fill NOTE_SIZE, 1, 0
