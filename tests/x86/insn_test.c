// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>

#include "arch/x86/hash.h"

#include <cmocka.h>

#define BASE 0xffffffff81000000
#define CODE(bytes) (const uint8_t *)(bytes), sizeof(bytes) - 1

static const struct {
	const uint8_t *bytes;
	size_t len;
	enum insn_kind kind;
	size_t disp_at, imm_at;
	int64_t target; /* from the start, or 0 */
} samples[] = {
	{ CODE("\x2e\xe8\x10\0\0\0"), INSN_CALL, 2, 2, 0x16 },
	{ CODE("\x74\xfc"), INSN_COND_JUMP, 1, 1, -2 },
	{ CODE("\x0f\x85\x01\0\0\0"), INSN_COND_JUMP, 2, 2, 7 },
	{ CODE("\xe3\x02"), INSN_LOOP, 1, 1, 4 },
	{ CODE("\x66\x81\x3d\x10\0\0\0\x34\x12"), INSN_OTHER, 3, 7, 0x19 }, /* cmpw $imm, x(%rip) */
	{ CODE("\x65\x48\x8b\x04\x25\x28\0\0\0"), INSN_OTHER, 5, 9, 0 },    /* mov %gs:0x28, %rax */
	{ CODE("\x0f\x20\x05"), INSN_OTHER, 3, 3, 0 },			    /* mov %cr0, %rbp */
	{ CODE("\x41\x90"), INSN_OTHER, 2, 2, 0 },			    /* xchg %eax, %r8d */
	{ CODE("\xf3\x90"), INSN_OTHER, 2, 2, 0 },			    /* pause */
	{ CODE("\x66\x90"), INSN_NOP, 2, 2, 0 },
	{ CODE("\xf3\x0f\x1e\xfa"), INSN_ENDBR, 4, 4, 0 },
	{ CODE("\x41\xff\xe3"), INSN_INDIRECT_JUMP, 3, 3, 0 },
	{ CODE("\x48\xcf"), INSN_FAR, 2, 2, 0 },	    /* iretq */
	{ CODE("\x67\x0f\xb9\x40\x16"), INSN_UD, 4, 5, 0 }, /* ud1 0x16(%eax), %eax */
	{ CODE("\x0f\x01\xee"), INSN_OTHER, 3, 3, 0 },	    /* rdpkru */
	{ CODE("\xc5\xf8\x77"), INSN_OTHER, 3, 3, 0 },	    /* vzeroupper */
	{ CODE("\x62\xf1\x65\x08\x72\xc3\x10"), INSN_OTHER, 6, 6,
	  0 },							   /* vprord $16, %xmm3, %xmm3 */
	{ CODE("\x48\xa1\1\2\3\4\5\6\7\0"), INSN_OTHER, 2, 2, 0 }, /* movabs x, %rax */
	{ CODE("\xf3\x48\x0f\x1e\xc8"), INSN_OTHER, 5, 5, 0 },	   /* rdsspq %rax */
	{ CODE("\x62\xf5\x6c\x48\x58\xcb"), INSN_OTHER, 6, 6, 0 }, /* vaddph */
	{ CODE("\x0f\x01\xc6"), INSN_OTHER, 3, 3, 0 },		   /* wrmsrns */
	{ CODE("\xc4\xe7\x7a\xf6\xc0\1\0\0\0"), INSN_OTHER, 5, 5, 0 },	/* wrmsrns %rax, $1 */
	{ CODE("\xd5\x58\x01\xc8"), INSN_OTHER, 4, 4, 0 },		/* add %r17, %r16 */
	{ CODE("\xd5\x18\xb8\1\2\3\4\5\6\7\0"), INSN_OTHER, 3, 3, 0 },	/* movabs $x, %r16 */
	{ CODE("\xd5\xc8\xb6\x05\x10\0\0\0"), INSN_OTHER, 4, 8, 0x18 }, /* movzbq x(%rip), %r16 */
	{ CODE("\xd5\x10\xff\xe0"), INSN_INDIRECT_JUMP, 4, 4, 0 },	/* jmp *%r16 */
	{ CODE("\x62\xf4\xfc\x18\x01\xcb"), INSN_OTHER, 6, 6, 0 },	/* add %rcx, %rbx, %rax */
	{ CODE("\x62\xf4\x7d\x18\x81\xc3\x34\x12"), INSN_OTHER, 6, 6, 0 }, /* add $x, %bx, %ax */
};

static void instructions_decode_as_the_manual_says(void **state)
{
	struct insn insn;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		assert_true(insn_decode(samples[i].bytes, samples[i].len, BASE, &insn));
		assert_int_equal(insn.len, samples[i].len);
		assert_int_equal(insn.kind, samples[i].kind);
		assert_int_equal(insn.disp_at, samples[i].disp_at);
		assert_int_equal(insn.imm_at, samples[i].imm_at);
		assert_int_equal(insn.target, samples[i].target ? BASE + samples[i].target : 0);
		/* One byte short is no instruction. */
		assert_false(insn_decode(samples[i].bytes, samples[i].len - 1, BASE, &insn));
	}
}

static uint64_t hash_of(const uint8_t *bytes, size_t size)
{
	AUTO_VEC insn_vec insns = { 0 };

	assert_true(insns_decode(bytes, size, BASE, &insns));
	return code_hash(&insns, size);
}

/* Profiles store the hash. This is the start of the SHA-1 of 74 05 e8 00 00 00 00 c3. */
static void the_code_hash_is_fixed_and_ignores_only_what_a_link_changes(void **state)
{
	const uint64_t expected = 0xfe17e1d241256022;

	(void)state;
	assert_int_equal(hash_of(CODE("\x74\x05\xe8\x11\x22\x33\x00\xc3")), expected);
	assert_int_equal(hash_of(CODE("\x74\x05\xe8\x44\x55\x66\x00\xc3")), expected);
	assert_int_not_equal(hash_of(CODE("\x74\x00\xe8\x11\x22\x33\x00\xc3")), expected);
	assert_int_not_equal(hash_of(CODE("\x75\x05\xe8\x11\x22\x33\x00\xc3")), expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(instructions_decode_as_the_manual_says),
		cmocka_unit_test(the_code_hash_is_fixed_and_ignores_only_what_a_link_changes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
