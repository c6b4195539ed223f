// SPDX-License-Identifier: GPL-2.0-or-later
/* Assembles a function from its original instructions, as its layout says. */
#include "arch/x86/hash.h"
#include "kprof/rewrite/rewrite.h"
#include "lib/base/cursor.h"

static uint64_t here(const struct rewrite *rewrite)
{
	const struct moved_function *map = &rewrite->map;

	return map->addr + (map->cold_offset ? map->cold_offset + map->cold_size : map->new_size);
}

static uint64_t address_of(const struct rewrite *rewrite, uint32_t block)
{
	uint32_t offset = rewrite->layout.placed[block].offset;

	return offset < COLD_BASE ? rewrite->map.addr + offset :
				    rewrite->cold.addr + (offset - COLD_BASE);
}

/* Records the move, and returns the place of its bytes. */
static uint8_t *append(struct rewrite *rewrite, struct move move)
{
	moved_function_add(&rewrite->map, move);
	vec_reserve(&rewrite->code, move.new_length);
	rewrite->code.len += move.new_length;
	return rewrite->code.at + rewrite->code.len - move.new_length;
}

static struct move move_of(const struct body *old, const struct insn *insn, enum move_kind kind,
			   uint32_t new_length)
{
	uint64_t target = body_target(old, insn);

	return (struct move){ .kind = kind,
			      .old_offset = insn->addr - old->addr,
			      .old_length = insn->len,
			      .new_length = new_length,
			      .old_target = body_holds(old, target) ? target - old->addr : 0 };
}

static bool emit_copy(struct rewrite *rewrite, const struct insn *insn)
{
	uint8_t *out = append(rewrite, move_of(&rewrite->body, insn, MOVE_COPY, insn->len));
	int64_t distance = (int64_t)(insn->target - here(rewrite));

	memcpy(out, insn->bytes, insn->len);
	/* What it names within the function has moved along with it. */
	if ((!insn->rip_relative && !insn_is_direct_branch(insn)) ||
	    body_holds(&rewrite->body, insn->target))
		return true;
	store_u32(out + (insn->rip_relative ? insn->disp_at : insn->imm_at), (uint32_t)distance);
	return distance == (int32_t)distance;
}

static void encode_jump(uint8_t *out, uint32_t length, int condition, uint64_t distance)
{
	bool is_short = length == SHORT_BRANCH;

	if (condition < 0) {
		*out++ = is_short ? 0xeb : 0xe9;
	} else {
		if (!is_short)
			*out++ = 0x0f;
		*out++ = (is_short ? 0x70 : 0x80) | condition;
	}
	if (is_short)
		*out = (uint8_t)distance;
	else
		store_u32(out, (uint32_t)distance);
}

static void emit_branch(struct rewrite *rewrite, const struct insn *insn,
			const struct placed_block *placed)
{
	/* The kernel checks a static key's site against exactly these. */
	static const uint8_t nop2[] = { 0x66, 0x90 }, nop5[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	uint32_t length = placed->branch_length;
	uint8_t *out =
		append(rewrite, move_of(&rewrite->body, insn,
					placed->inverted ? MOVE_INVERTED : MOVE_BRANCH, length));
	uint64_t target =
		placed->goal == NO_BLOCK ? insn->target : address_of(rewrite, placed->goal);

	if (insn->kind == INSN_NOP)
		memcpy(out, length == SHORT_BRANCH ? nop2 : nop5, length);
	else
		encode_jump(out, length,
			    insn->kind == INSN_COND_JUMP ? insn->condition ^ placed->inverted : -1,
			    target - here(rewrite));
}

static void emit_jump(struct rewrite *rewrite, uint32_t block, uint32_t length)
{
	uint8_t *out =
		append(rewrite, (struct move){ .kind = MOVE_ADDED,
					       .old_offset = rewrite->graph.blocks.at[block].addr -
							     rewrite->map.addr,
					       .new_length = length });

	encode_jump(out, length, -1, address_of(rewrite, block) - here(rewrite));
}

static bool emit_block(struct rewrite *rewrite, uint32_t index)
{
	const struct block *block = &rewrite->graph.blocks.at[index];
	const struct placed_block *placed = &rewrite->layout.placed[index];

	for (uint32_t i = block->first; i < block->end; i++) {
		const struct insn *insn = &rewrite->body.insns.at[i];

		if (insn == block->branch)
			emit_branch(rewrite, insn, placed);
		else if (!emit_copy(rewrite, insn))
			return false;
	}
	if (placed->jump_length)
		emit_jump(rewrite, placed->onward, placed->jump_length);
	return true;
}

static void emit_witnesses(struct rewrite *rewrite, bool cold)
{
	for (uint32_t i = 0; i < rewrite->graph.blocks.len; i++) {
		const struct placed_block *placed = &rewrite->layout.placed[i];

		if (placed->witnessed && (placed->offset >= COLD_BASE) == cold)
			emit_jump(rewrite, i, NEAR_JUMP);
	}
}

static void record_removed(struct rewrite *rewrite)
{
	const struct body *body = &rewrite->body;

	for (uint32_t i = 0; i < body->insns.len; i++) {
		const struct block *block =
			vec_floor(&rewrite->graph.blocks, body->insns.at[i].addr);

		if (i >= block->end)
			append(rewrite, move_of(body, &body->insns.at[i], MOVE_REMOVED, 0));
	}
}

/* The table is sorted, and the kernel expects the site at the entry. */
static bool ftrace_sites_stay(const struct body *old, const struct moved_function *map)
{
	vec_for_range(site, &old->kernel->sites, old->addr, old->end)
		if (site_table(old->kernel, site)->id == TABLE_FTRACE_SITES &&
		    moved_function_translate(map, site->addr) != site->addr)
			return false;
	return true;
}

enum reason rewrite_emit(struct rewrite *rewrite)
{
	const struct body *old = &rewrite->body;
	struct moved_function *map = &rewrite->map;

	map->addr = old->addr;
	map->old_size = old->end - old->addr;
	map->old_hash = code_hash(&old->insns, map->old_size);
	vec_for_each(index, &rewrite->layout.order) {
		if (*index == CUT) {
			emit_witnesses(rewrite, false);
			map->cold_offset = rewrite->cold.addr - map->addr;
			emit_witnesses(rewrite, true);
		} else if (!emit_block(rewrite, *index)) {
			return REASON_IRREGULAR;
		}
	}
	record_removed(rewrite);
	/* Two blocks of the same bytes may have changed places. */
	if (map->new_size == map->old_size &&
	    !memcmp(rewrite->code.at, old->insns.at->bytes, map->old_size))
		return REASON_UNCHANGED;
	return ftrace_sites_stay(old, map) ? REASON_NONE : REASON_IRREGULAR;
}
