// SPDX-License-Identifier: GPL-2.0-or-later
/* Assembles a function from its original instructions, as its layout says. */
#include "kprof/rewrite/rewrite.h"
#include "lib/base/cursor.h"

/* The end of the new code so far. */
static uint64_t here(const struct rewrite *rewrite)
{
	return rewrite->moved.cold.addr ? rewrite->moved.cold.end : rewrite->moved.hot.end;
}

static uint64_t address_of(const struct rewrite *rewrite, uint32_t block)
{
	uint32_t offset = rewrite->layout.placed[block].offset;

	return offset < COLD_BASE ? rewrite->moved.hot.addr + offset :
				    rewrite->cold.addr + (offset - COLD_BASE);
}

/* Records the move, and returns where its bytes go. */
static uint8_t *append(struct rewrite *rewrite, struct move move)
{
	moved_func_add(&rewrite->moved, move);
	vec_reserve(&rewrite->code, move.new_length);
	rewrite->code.len += move.new_length;
	return rewrite->code.at + rewrite->code.len - move.new_length;
}

static struct move move_of(const struct func *old, const struct insn *insn, enum move_kind kind,
			   uint32_t new_length)
{
	uint64_t target = func_jump_target(old, insn);

	return (struct move){ .kind = kind,
			      .old_addr = insn->addr,
			      .old_length = insn->len,
			      .new_length = new_length,
			      .old_target = func_is_internal(old, target) ? target : 0 };
}

/* Notes that the instruction just emitted has a 32-bit displacement @back bytes before its end. */
static void add_field(const struct rewrite *rewrite, relative_field_vec *fields, size_t back,
		      uint64_t target)
{
	vec_push(fields, (struct relative_field){ here(rewrite) - back, here(rewrite), target });
}

static bool emit_copy(struct rewrite *rewrite, const struct insn *insn)
{
	uint8_t *out = append(rewrite, move_of(&rewrite->func, insn, MOVE_COPY, insn->len));
	int64_t distance = (int64_t)(insn->target - here(rewrite));

	memcpy(out, insn->bytes, insn->len);
	/*
	 * An internal target of a copy is in the same block, so its distance stays. So is that of
	 * a short branch.
	 */
	if ((!insn->rip_relative && !insn_is_direct_branch(insn)) || !insn_relative_field(insn) ||
	    func_is_internal(&rewrite->func, insn->target))
		return true;
	store_u32(out + (insn->rip_relative ? insn->disp_at : insn->imm_at), (uint32_t)distance);
	if (!object_has_reloc_at(rewrite->func.object, insn_relative_field(insn)))
		add_field(rewrite, &rewrite->outward, insn_end(insn) - insn_relative_field(insn),
			  insn->target);
	return distance == (int32_t)distance;
}

static void emit_branch(struct rewrite *rewrite, const struct insn *insn,
			const struct placed_block *placed)
{
	uint32_t length = placed->branch_length;
	uint8_t *out =
		append(rewrite, move_of(&rewrite->func, insn,
					placed->inverted ? MOVE_INVERTED : MOVE_BRANCH, length));
	uint64_t target =
		placed->target == NO_BLOCK ? insn->target : address_of(rewrite, placed->target);
	int condition =
		insn->kind == INSN_COND_JUMP ? insn->condition ^ placed->inverted : UNCONDITIONAL;

	if (insn->kind == INSN_NOP) {
		encode_nop(out, length);
		return;
	}
	encode_jump(out, length, condition, target - here(rewrite));
	if (length != SHORT_BRANCH)
		add_field(rewrite,
			  placed->target == NO_BLOCK ? &rewrite->outward : &rewrite->internal, 4,
			  target);
}

static void emit_jump(struct rewrite *rewrite, uint32_t block, uint32_t length)
{
	uint8_t *out =
		append(rewrite, (struct move){ .kind = MOVE_ADDED,
					       .old_addr = rewrite->graph.blocks.at[block].addr,
					       .new_length = length });

	encode_jump(out, length, UNCONDITIONAL, address_of(rewrite, block) - here(rewrite));
	if (length != SHORT_BRANCH)
		add_field(rewrite, &rewrite->internal, 4, address_of(rewrite, block));
}

static bool emit_block(struct rewrite *rewrite, uint32_t index)
{
	const struct block *block = &rewrite->graph.blocks.at[index];
	const struct placed_block *placed = &rewrite->layout.placed[index];

	for (uint32_t i = block->first; i < block->end; i++) {
		const struct insn *insn = &rewrite->func.insns.at[i];

		if (insn == block->branch)
			emit_branch(rewrite, insn, placed);
		else if (!emit_copy(rewrite, insn))
			return false;
	}
	if (placed->jump_length)
		emit_jump(rewrite, placed->fallthrough, placed->jump_length);
	return true;
}

static void emit_kprobe_guards(struct rewrite *rewrite, bool cold)
{
	for (uint32_t i = 0; i < rewrite->graph.blocks.len; i++) {
		const struct placed_block *placed = &rewrite->layout.placed[i];

		if (placed->has_kprobe_guard && (placed->offset >= COLD_BASE) == cold)
			emit_jump(rewrite, i, NEAR_JUMP);
	}
}

static void record_removed(struct rewrite *rewrite)
{
	const struct func *func = &rewrite->func;

	for (uint32_t i = 0; i < func->insns.len; i++) {
		const struct block *block =
			vec_floor(&rewrite->graph.blocks, func->insns.at[i].addr);

		if (i >= block->end)
			append(rewrite, move_of(func, &func->insns.at[i], MOVE_REMOVED, 0));
	}
}

/* Whether the new code is the old code again, apart from the displacements that lead out of it. */
static bool repeats_old_code(const struct rewrite *rewrite)
{
	const struct func *old = &rewrite->func;

	if (rewrite->moved.cold.addr || rewrite->code.len != old->end - old->addr)
		return false;
	vec_for_each(insn, &old->insns) {
		uint64_t end = insn_end(insn);

		if ((insn->rip_relative || insn_is_direct_branch(insn)) &&
		    !func_is_internal(old, insn->target))
			end = insn_relative_field(insn);
		if (!end || memcmp(rewrite->code.at + (insn->addr - old->addr), insn->bytes,
				   end - insn->addr) != 0)
			return false;
	}
	return true;
}

/*
 * A layout may remove a jump and add the same one again. Whatever led to that jump would then lead
 * past it, in code that did not change. A plain copy leaves every such reference as it was.
 */
static bool emit_as_copy(struct rewrite *rewrite)
{
	rewrite->code.len = rewrite->moved.moves.len = 0;
	rewrite->outward.len = rewrite->internal.len = 0;
	rewrite->moved.hot.end = rewrite->moved.hot.addr;
	vec_for_each(insn, &rewrite->func.insns)
		if (!emit_copy(rewrite, insn))
			return false;
	return true;
}

static bool keeps_offset(const struct moved_func *moved, uint64_t addr)
{
	vec_for_each(move, &moved->moves)
		if (addr >= move->old_addr && addr < move_old_end(move))
			return move->kind == MOVE_COPY &&
			       move->new_addr - moved->hot.addr == move->old_addr - moved->addr;
	return false;
}

/*
 * ftrace_process_locs() in kernel/trace/ftrace.c trusts the order from the build, and the tracers
 * expect a site at the function's entry. So a site must keep its offset.
 */
static bool ftrace_sites_stay(const struct func *old, const struct moved_func *moved)
{
	vec_for_range(site, &old->object->sites, old->addr, old->end)
		if (site->table == TABLE_FTRACE_SITES && !keeps_offset(moved, site->addr))
			return false;
	return true;
}

enum skip_reason rewrite_emit(struct rewrite *rewrite)
{
	const struct func *old = &rewrite->func;
	struct moved_func *moved = &rewrite->moved;

	*moved = moved_func_at(old->addr, old->end - old->addr);
	moved->hot = (struct range){ rewrite->entry, rewrite->entry };
	moved->old_hash = func_hash(old);
	vec_for_each(index, &rewrite->layout.order) {
		if (*index == COLD_START) {
			emit_kprobe_guards(rewrite, false);
			moved->cold = (struct range){ rewrite->cold.addr, rewrite->cold.addr };
			emit_kprobe_guards(rewrite, true);
		} else if (!emit_block(rewrite, *index)) {
			return SKIP_IRREGULAR;
		}
	}
	record_removed(rewrite);
	/* Two blocks of the same bytes may have changed places. */
	if (!rewrite_moves(rewrite) && range_size(moved->hot) == moved->old_size &&
	    !memcmp(rewrite->code.at, old->insns.at->bytes, moved->old_size))
		return SKIP_UNCHANGED;
	if (rewrite_moves(rewrite) && repeats_old_code(rewrite) && !emit_as_copy(rewrite))
		return SKIP_IRREGULAR;
	return ftrace_sites_stay(old, moved) ? SKIP_NONE : SKIP_IRREGULAR;
}
