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
 *
 * A block boundary that BOLT does not have would make it drop the function's profile, and one that
 * is missed only costs a fall-through edge. So a table counts only if all of it makes sense.
 */
#include "kprof/convert/switches.h"

#include "lib/base/cursor.h"

#define LOOK_BACK 16
#define CASES_MAX 65536
#define CONDITION_ABOVE 7
#define OPCODE_LEA 0x8d
#define OPCODE_MOVSLQ 0x63

struct switch_table {
	uint64_t addr, cases;
	bool relative; /* 32-bit offsets from @addr, instead of addresses */
};

static uint8_t opcode(const struct insn *insn)
{
	return insn->bytes[insn->opcode_at];
}

static bool compares_with_immediate(const struct insn *insn)
{
	if (insn->modrm_at)
		return (opcode(insn) & 0xfc) == 0x80 && (insn->bytes[insn->modrm_at] >> 3 & 7) == 7;
	return insn->imm_at && (opcode(insn) == 0x3c || opcode(insn) == 0x3d);
}

/* From the range check before the jump at index @jump; 0 if there is none. */
static uint64_t count_cases(const insn_vec *insns, size_t jump)
{
	bool checked = false;

	for (size_t i = jump; i-- > 0 && jump - i <= LOOK_BACK;) {
		const struct insn *insn = &insns->at[i];
		uint32_t last = 0;

		if (checked && compares_with_immediate(insn)) {
			memcpy(&last, insn->bytes + insn->imm_at, MIN(insn->len - insn->imm_at, 4));
			return last < CASES_MAX ? last + 1 : 0;
		}
		if (!insn_is_branch(insn))
			continue;
		if (checked || insn->kind != INSN_COND_JUMP || insn->condition != CONDITION_ABOVE)
			return 0;
		checked = true;
	}
	return 0;
}

static uint64_t case_target(struct switch_table table, const uint8_t *bytes, size_t index)
{
	return table.relative ? table.addr + load_s32(bytes + 4 * index) :
				load_u64(bytes + 8 * index);
}

/* Cases may also lie in the function's cold part, or at its end if they cannot happen. */
static bool add_table(struct cfg *cfg, const struct image *image, struct switch_table table)
{
	const uint8_t *bytes =
		image_bytes(image, table.addr, table.cases * (table.relative ? 4 : 8));
	bool any = false;

	for (size_t i = 0; bytes && i < table.cases; i++) {
		uint64_t target = case_target(table, bytes, i);
		const struct insn *insn = insn_covering(&cfg->insns, target);

		if (insn ? insn->addr != target : !image_is_code(image, target))
			return false;
		any |= insn != NULL;
	}
	for (size_t i = 0; any && i < table.cases; i++)
		cfg_add_entry(cfg, case_target(table, bytes, i));
	return any;
}

static unsigned int register_number(const struct insn *insn, unsigned int field,
				    unsigned int rex_bit)
{
	bool extended = insn->opcode_at &&
			(insn->bytes[insn->opcode_at - 1] & (0xf0 | rex_bit)) == (0x40 | rex_bit);

	return (field & 7) | extended << 3;
}

static void add_relative_table(struct cfg *cfg, const struct image *image, size_t jump,
			       uint64_t cases)
{
	int base = -1;

	for (size_t i = jump; i-- > 0 && (base >= 0 || jump - i <= LOOK_BACK);) {
		const struct insn *insn = &cfg->insns.at[i];
		const uint8_t *modrm = insn->bytes + insn->modrm_at;

		if (!insn->modrm_at)
			continue;
		if (base < 0 && opcode(insn) == OPCODE_MOVSLQ &&
		    insn->disp_at == insn->modrm_at + 2)
			base = register_number(insn, modrm[1], 1);
		if (opcode(insn) == OPCODE_LEA && insn->rip_relative &&
		    (int)register_number(insn, modrm[0] >> 3, 4) == base &&
		    add_table(cfg, image, (struct switch_table){ insn->target, cases, true }))
			return;
	}
}

void switches_add_cases(struct cfg *cfg, const struct image *image)
{
	for (size_t i = 0; i < cfg->insns.len; i++) {
		const struct insn *insn = &cfg->insns.at[i];
		uint64_t cases = insn->kind == INSN_INDIRECT_JUMP ? count_cases(&cfg->insns, i) : 0;
		const uint8_t *modrm = insn->bytes + insn->modrm_at;

		if (cases && modrm[0] == 0x24 && (modrm[1] & 0xc7) == 0xc5)
			add_table(cfg, image,
				  (struct switch_table){ load_s32(insn->bytes + insn->disp_at),
							 cases, false });
		else if (cases && modrm[0] >= 0xc0)
			add_relative_table(cfg, image, i, cases);
	}
}
