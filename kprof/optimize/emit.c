// SPDX-License-Identifier: GPL-2.0-or-later
/* Assembles a function from its original instructions, in a new order. */
#include "kprof/optimize/rewrite.h"
#include "lib/base/cursor.h"
#include "lib/x86/hash.h"

#define NOWHERE SIZE_MAX
#define SHORT_BRANCH 2

struct slot {
	const struct insn *insn; /* NULL for an added jump */
	enum move_kind kind;
	size_t goal; /* the old instruction that it branches to; NOWHERE if it leaves, or is a copy
		      */
	uint32_t offset, length;
};

struct emitter {
	const struct body *old;
	VEC(struct slot) slots;
	size_t *slot_of; /* for each old instruction, or NOWHERE */
};

static void add_slot(struct emitter *emitter, size_t index, enum move_kind kind, size_t goal)
{
	const struct insn *insn = index == NOWHERE ? NULL : &emitter->old->insns.at[index];
	uint32_t length = insn && kind == MOVE_COPY ? insn->len : SHORT_BRANCH;

	if (insn) {
		emitter->slot_of[index] = emitter->slots.len;
		if (body_key_target(emitter->old, insn) && !emitter->old->kernel->short_static_keys)
			length = insn->len;
	}
	vec_push(&emitter->slots, (struct slot){ insn, kind, goal, 0, length });
}

static size_t index_of(struct destination destination)
{
	return destination.kind == GOES_TO_INSN ? destination.index : NOWHERE;
}

/* Adds an instruction, and the jump or the guards that must follow it. */
static bool place(struct emitter *emitter, const struct placement *placement, size_t following)
{
	const struct body *old = emitter->old;
	size_t index = placement->index;
	const struct insn *insn = &old->insns.at[index];
	uint64_t key_target = body_key_target(old, insn);
	bool continues = body_continues(old, insn);
	size_t next = continues ? index_of(body_fall(old, insn_end(insn), NULL)) : NOWHERE;
	size_t taken = NOWHERE;
	enum move_kind kind = MOVE_COPY;

	if (key_target || insn->kind == INSN_COND_JUMP)
		taken = index_of(body_jump(old, key_target ? key_target : insn->target, NULL));
	if (taken != NOWHERE || (insn_is_direct_branch(insn) && insn->len == SHORT_BRANCH))
		kind = MOVE_BRANCH;
	if (insn->kind == INSN_COND_JUMP && taken != NOWHERE && next != NOWHERE &&
	    next != following && (taken == following || placement->inverted)) {
		add_slot(emitter, index, MOVE_INVERTED, next);
		next = taken;
	} else {
		add_slot(emitter, index, kind, taken);
	}
	for (size_t i = 1; i <= body_guards(old, index); i++)
		add_slot(emitter, index + i, MOVE_COPY, NOWHERE);
	if (next != NOWHERE && next != following) {
		if (insn_shadows_next(insn))
			return false;
		add_slot(emitter, NOWHERE, MOVE_ADDED, next);
	}
	return !continues || next != NOWHERE || following == NOWHERE;
}

static int64_t displacement(const struct emitter *emitter, const struct slot *slot)
{
	uint64_t start = emitter->old->addr, target = slot->insn ? slot->insn->target : 0;

	if (slot->goal != NOWHERE)
		target = start + emitter->slots.at[emitter->slot_of[slot->goal]].offset;
	return (int64_t)(target - (start + slot->offset + slot->length));
}

static bool is_conditional(const struct slot *slot)
{
	return slot->insn && slot->insn->kind == INSN_COND_JUMP;
}

/* Branches start short and grow until all reach. Returns the size of the code. */
static uint32_t relax(struct emitter *emitter)
{
	uint32_t size;
	bool grew;

	do {
		size = 0;
		grew = false;
		vec_for_each(slot, &emitter->slots) {
			slot->offset = size;
			size += slot->length;
		}
		vec_for_each(slot, &emitter->slots) {
			if (slot->kind == MOVE_COPY || slot->length != SHORT_BRANCH ||
			    displacement(emitter, slot) == (int8_t)displacement(emitter, slot))
				continue;
			slot->length = is_conditional(slot) ? 6 : 5;
			grew = true;
		}
	} while (grew);
	return size;
}

static bool encode_copy(const struct insn *insn, int64_t distance, uint8_t *out)
{
	memcpy(out, insn->bytes, insn->len);
	if (!insn->rip_relative && !insn_is_direct_branch(insn))
		return true;
	store_u32(out + (insn->rip_relative ? insn->disp_at : insn->imm_at), (uint32_t)distance);
	return distance == (int32_t)distance;
}

static void encode_branch(const struct slot *slot, int64_t distance, uint8_t *out)
{
	/* The kernel checks a static key's site against exactly these. */
	static const uint8_t nop2[] = { 0x66, 0x90 }, nop5[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	bool is_short = slot->length == SHORT_BRANCH;

	if (slot->insn && slot->insn->kind == INSN_NOP) {
		memcpy(out, is_short ? nop2 : nop5, slot->length);
		return;
	}
	if (is_conditional(slot)) {
		if (!is_short)
			*out++ = 0x0f;
		*out++ = (is_short ? 0x70 : 0x80) |
			 (slot->insn->condition ^ (slot->kind == MOVE_INVERTED));
	} else {
		*out++ = is_short ? 0xeb : 0xe9;
	}
	if (is_short)
		*out = (uint8_t)distance;
	else
		store_u32(out, (uint32_t)distance);
}

static struct move move_of(const struct body *old, const struct insn *insn, enum move_kind kind,
			   uint32_t new_length)
{
	uint64_t target = body_key_target(old, insn);

	if (!target && insn_is_direct_branch(insn))
		target = insn->target;
	return (struct move){ .kind = kind,
			      .old_offset = insn->addr - old->addr,
			      .old_length = insn->len,
			      .new_length = new_length,
			      .old_target = body_holds(old, target) ? target - old->addr : 0 };
}

static void record_moves(const struct emitter *emitter, struct moved_function *map)
{
	const struct body *old = emitter->old;

	map->addr = old->addr;
	map->old_size = old->end - old->addr;
	map->old_hash = code_hash(&old->insns, map->old_size);
	vec_for_each(slot, &emitter->slots) {
		if (slot->insn)
			moved_function_add(map, move_of(old, slot->insn, slot->kind, slot->length));
		else
			moved_function_add(
				map, (struct move){ .kind = MOVE_ADDED,
						    .old_offset = old->insns.at[slot->goal].addr -
								  old->addr,
						    .new_length = slot->length });
	}
	for (size_t i = 0; i < old->insns.len; i++)
		if (emitter->slot_of[i] == NOWHERE)
			moved_function_add(map, move_of(old, &old->insns.at[i], MOVE_REMOVED, 0));
}

/* The ftrace table is sorted, and the kernel expects the site at the entry. */
static bool ftrace_sites_stay(const struct body *old, const struct moved_function *map)
{
	vec_for_range(site, &old->kernel->sites, old->addr, old->end)
		if (site_table(old->kernel, site)->type->sorted &&
		    moved_function_translate(map, site->addr) != site->addr)
			return false;
	return true;
}

static enum reason assemble(struct emitter *emitter, struct rewrite *rewrite,
			    const order_vec *order)
{
	for (size_t i = 0; i < order->len; i++)
		if (!place(emitter, &order->at[i],
			   i + 1 < order->len ? order->at[i + 1].index : NOWHERE))
			return REASON_IRREGULAR;

	uint32_t size = relax(emitter);

	if (size > rewrite->candidate->room_end - emitter->old->addr)
		return REASON_TOO_LARGE;
	vec_reserve(&rewrite->code, size);
	rewrite->code.len = size;
	vec_for_each(slot, &emitter->slots) {
		uint8_t *out = rewrite->code.at + slot->offset;

		if (slot->kind != MOVE_COPY)
			encode_branch(slot, displacement(emitter, slot), out);
		else if (!slot->insn || !encode_copy(slot->insn, displacement(emitter, slot), out))
			return REASON_IRREGULAR;
	}
	/* Two blocks of the same bytes may have changed places. */
	if (size == emitter->old->end - emitter->old->addr &&
	    !memcmp(rewrite->code.at, emitter->old->insns.at->bytes, size))
		return REASON_UNCHANGED;
	record_moves(emitter, &rewrite->map);
	return ftrace_sites_stay(emitter->old, &rewrite->map) ? REASON_NONE : REASON_IRREGULAR;
}

/* A guard that is also a branch target would have to be in two places. */
static bool guards_are_dead(const struct body *old, const order_vec *order)
{
	vec_for_each(placement, order) {
		size_t first = placement->index;

		if (old->insns.at[first].kind != INSN_INT3)
			continue;
		while (first && old->insns.at[first].kind == INSN_INT3)
			first--;
		if (body_guards(old, first))
			return false;
	}
	return true;
}

enum reason rewrite_emit(struct rewrite *rewrite, const struct body *old, const order_vec *order)
{
	AUTO_FREE size_t *slot_of = xreallocarray(NULL, old->insns.len, sizeof(*slot_of));
	struct emitter emitter = { .old = old, .slot_of = slot_of };

	if (!guards_are_dead(old, order))
		return REASON_IRREGULAR;
	for (size_t i = 0; i < old->insns.len; i++)
		slot_of[i] = NOWHERE;

	enum reason reason = assemble(&emitter, rewrite, order);

	vec_free(&emitter.slots);
	return reason;
}

void rewrites_deinit(rewrite_vec *rewrites)
{
	vec_for_each(rewrite, rewrites) {
		vec_free(&rewrite->map.moves);
		vec_free(&rewrite->code);
	}
	vec_free(rewrites);
}
