// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Two forms are known:
 *
 *	cmp $LAST, INDEX		cmp $LAST, INDEX
 *	ja default			ja default
 *	jmp *TABLE(,INDEX,8)		lea TABLE(%rip), BASE	(perhaps much earlier)
 *					movslq (BASE,INDEX,4), REG
 *					add BASE, REG
 *					jmp *REG
 */
#include "arch/x86/switch_table.h"

#include "lib/base/cursor.h"

#define LOOK_BACK 16 /* instructions */
#define CASES_MAX 65536
#define CONDITION_ABOVE 7
#define OPCODE_MOV 0x89
#define OPCODE_LEA 0x8d
#define OPCODE_MOVSLQ 0x63
#define REX_B 1
#define REX_X 2
#define REX_R 4

static uint8_t opcode(const struct insn *insn)
{
	return insn->bytes[insn->opcode_at];
}

static const uint8_t *modrm(const struct insn *insn)
{
	return insn->bytes + insn->modrm_at;
}

/* The register in the low three bits of @field, which this bit of a REX prefix extends. */
static int register_in(const struct insn *insn, unsigned int field, unsigned int rex_bit)
{
	bool extended = insn->opcode_at &&
			(insn->bytes[insn->opcode_at - 1] & (0xf0 | rex_bit)) == (0x40 | rex_bit);

	return (int)(field & 7) | extended << 3;
}

static bool is_direct_operand(const struct insn *insn, int number)
{
	return insn->modrm_at && *modrm(insn) >= 0xc0 &&
	       register_in(insn, *modrm(insn), REX_B) == number;
}

static bool compares_with_immediate(const struct insn *insn)
{
	if (insn->modrm_at)
		return (opcode(insn) & 0xfc) == 0x80 && (*modrm(insn) >> 3 & 7) == 7;
	return insn->imm_at && (opcode(insn) == 0x3c || opcode(insn) == 0x3d);
}

/* The `cmp` of the range check before @jump, or NULL. */
static const struct insn *find_range_check(const insn_vec *insns, const struct insn *jump)
{
	bool after_ja = false;

	for (const struct insn *insn = jump; insn > insns->at && jump - insn < LOOK_BACK;) {
		insn--;
		if (after_ja && compares_with_immediate(insn))
			return insn;
		if (!insn_is_branch(insn))
			continue;
		if (after_ja || insn->kind != INSN_COND_JUMP || insn->condition != CONDITION_ABOVE)
			return NULL;
		after_ja = true;
	}
	return NULL;
}

static size_t count_cases(const struct insn *check)
{
	uint32_t last = 0;

	memcpy(&last, check->bytes + check->imm_at, MIN(check->len - check->imm_at, 4));
	return last < CASES_MAX ? last + 1 : 0;
}

/* Only the `ja` may come between the check and the jump, and a `mov` that widens the index. */
static bool checks_index(const struct insn *check, const struct insn *jump)
{
	const struct insn *before = jump - 1;
	int index = register_in(jump, modrm(jump)[1] >> 3, REX_X);
	bool is_positive = opcode(check) == 0x83 ? check->bytes[check->imm_at] < 0x80 :
						   check->len - check->imm_at == 4;

	if (opcode(before) == OPCODE_MOV && is_direct_operand(before, index)) {
		index = register_in(before, *modrm(before) >> 3, REX_R);
		before--;
	}
	return before == check + 1 && is_positive && is_direct_operand(check, index);
}

/* Tries each `lea` that may have loaded the base register, the nearest first. */
static bool find_relative_table(struct switch_table *table, const insn_vec *insns,
				const struct insn *jump, const struct image *image)
{
	int base = -1;

	table->relative = true;
	for (const struct insn *insn = jump;
	     insn > insns->at && (base >= 0 || jump - insn < LOOK_BACK);) {
		insn--;
		if (!insn->modrm_at)
			continue;
		if (base < 0 && opcode(insn) == OPCODE_MOVSLQ &&
		    insn->disp_at == insn->modrm_at + 2)
			base = register_in(insn, modrm(insn)[1], REX_B);
		table->addr = insn->target;
		if (opcode(insn) == OPCODE_LEA && insn->rip_relative &&
		    register_in(insn, *modrm(insn) >> 3, REX_R) == base &&
		    switch_table_is_plausible(table, insns, image))
			return true;
	}
	return false;
}

bool switch_table_match(struct switch_table *table, const insn_vec *insns, const struct insn *jump,
			const struct image *image)
{
	if (jump->kind != INSN_INDIRECT_JUMP)
		return false;

	const struct insn *check = find_range_check(insns, jump);

	*table = (struct switch_table){ .jump = jump->addr,
					.cases = check ? count_cases(check) : 0 };
	if (*modrm(jump) >= 0xc0)
		return table->cases && find_relative_table(table, insns, jump, image);
	if (*modrm(jump) != 0x24 || (modrm(jump)[1] & 0xc7) != 0xc5)
		return false;
	table->addr = load_s32(jump->bytes + jump->disp_at);
	table->exact = table->cases && checks_index(check, jump);
	return table->addr != 0;
}

uint64_t switch_table_case(const struct switch_table *table, size_t index,
			   const struct image *image)
{
	size_t size = table->relative ? 4 : 8;
	const uint8_t *entry = image_bytes(image, table->addr + index * size, size);

	if (!entry)
		return 0;
	return table->relative ? table->addr + load_s32(entry) : load_u64(entry);
}

/* A case may also lie in the function's .cold part, or at its end if it cannot happen. */
bool switch_table_is_plausible(const struct switch_table *table, const insn_vec *insns,
			       const struct image *image)
{
	bool any = false;

	for (size_t i = 0; i < table->cases; i++) {
		uint64_t target = switch_table_case(table, i, image);
		const struct insn *insn = insn_covering(insns, target);

		if (insn ? insn->addr != target : !image_is_code(image, target))
			return false;
		any |= insn != NULL;
	}
	return any;
}
