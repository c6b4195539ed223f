// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/verify/lockstep.h"

struct walk {
	struct lockstep *result;
	const struct func *old, *new;
	VEC(size_t) pending; /* old instructions that are paired but not yet compared */
};

static bool fail(struct walk *walk, const char *problem)
{
	walk->result->problem = problem;
	return false;
}

static bool pair(struct walk *walk, size_t old, size_t new)
{
	struct lockstep *result = walk->result;

	if (result->new_of[old] == new)
		return true;
	if (result->new_of[old] != UNPAIRED || result->old_of[new] != UNPAIRED)
		return fail(walk, "control goes on to a different instruction");
	result->new_of[old] = new;
	result->old_of[new] = old;
	vec_push(&walk->pending, old);
	return true;
}

static bool meet(struct walk *walk, struct destination old, struct destination new)
{
	if (old.kind == GOES_ASTRAY || new.kind == GOES_ASTRAY)
		return fail(walk, "a jump leads into an instruction or round in a circle");
	if (old.kind == GOES_OFF_END && new.kind != GOES_OFF_END)
		return fail(walk, "code follows what was the function's last instruction");
	if (old.kind != new.kind || (old.kind == GOES_OUTSIDE && old.addr != new.addr))
		return fail(walk, "control goes on to a different place");
	return old.kind != GOES_TO_INSN || pair(walk, old.index, new.index);
}

static bool same_bytes(const struct insn *a, const struct insn *b, size_t count)
{
	return memcmp(a->bytes, b->bytes, count) == 0;
}

/* Whether @new is @old with a zero displacement shortened or left out. */
static bool drops_zero_displacement(const struct insn *old, const struct insn *new)
{
	static const uint8_t zero[4];
	size_t at = old->modrm_at, immediate = old->len - old->imm_at;

	if (!at || new->modrm_at != at || new->disp_at != old->disp_at ||
	    new->imm_at >= old->imm_at || new->rip_relative ||
	    (size_t)(new->len - new->imm_at) != immediate)
		return false;

	unsigned int old_mod = old->bytes[at] >> 6, new_mod = new->bytes[at] >> 6;

	return old_mod != 0 && new_mod < old_mod && same_bytes(old, new, at) &&
	       ((old->bytes[at] ^ new->bytes[at]) & 0x3f) == 0 &&
	       memcmp(old->bytes + at + 1, new->bytes + at + 1, old->disp_at - at - 1) == 0 &&
	       memcmp(old->bytes + old->disp_at, zero, old->imm_at - old->disp_at) == 0 &&
	       memcmp(new->bytes + new->disp_at, zero, new->imm_at - new->disp_at) == 0 &&
	       memcmp(old->bytes + old->imm_at, new->bytes + new->imm_at, immediate) == 0;
}

/* Branch targets and conditions are left to the walk. */
static bool same_instruction(const struct insn *old, const struct insn *new)
{
	if (old->kind == INSN_JUMP || old->kind == INSN_COND_JUMP)
		return old->opcode_at == new->opcode_at &&same_bytes(old, new, old->opcode_at);
	if (old->len != new->len)
		return drops_zero_displacement(old, new);
	if (insn_is_direct_branch(old))
		return same_bytes(old, new, old->imm_at) &&
		       (old->kind != INSN_CALL || old->target == new->target);
	if (old->rip_relative && !insn_takes_own_address(old))
		return same_bytes(old, new, old->disp_at) &&
		       old->target ==
			       new->target &&memcmp(old->bytes + old->imm_at,
						    new->bytes + old->imm_at,
						    old->len - old->imm_at) == 0;
	return same_bytes(old, new, old->len);
}

static bool compare(struct walk *walk, const struct insn *old, const struct insn *new, bool key)
{
	if (old->kind != new->kind)
		return fail(walk, "the instruction differs");
	if (old->kind == INSN_COND_JUMP && (old->condition ^ new->condition) > 1)
		return fail(walk, "the condition differs");
	return key || same_instruction(old, new) || fail(walk, "the instruction differs");
}

static bool pair_guards(struct walk *walk, size_t old, size_t new)
{
	size_t guards = body_guards(walk->old, old);

	if (guards && body_guards(walk->new, new) < guards)
		return fail(walk, "the int3 after it is gone");
	for (size_t i = 1; i <= guards; i++) {
		if (walk->result->new_of[old + i] != UNPAIRED)
			return fail(walk, "the int3 after it is also a branch target");
		if (!pair(walk, old + i, new + i))
			return false;
		walk->pending.len--; /* nothing runs on from a guard */
	}
	return true;
}

static bool meet_at(struct walk *walk, uint64_t old, uint64_t new)
{
	return meet(walk, body_jump(walk->old, old, NULL),
		    body_jump(walk->new, new, walk->result->new_joins));
}

/* A fault is one more branch. */
static bool meet_fixups(struct walk *walk, const struct insn *old, const struct insn *new)
{
	const struct object *before = walk->old->object, *after = walk->new->object;

	vec_for_range(site, &before->sites, old->addr, insn_end(old)) {
		if (site_table(before, site)->id != TABLE_EXCEPTIONS || site->field != FIELD_SITE)
			continue;

		const struct site *moved =
			object_site(after, TABLE_EXCEPTIONS, site->addr - old->addr + new->addr);

		if (!moved)
			return fail(walk, "its exception entry did not go with it");

		uint64_t was = table_get(site_table(before, site), site->index, FIELD_TARGET);
		uint64_t is = table_get(site_table(after, moved), moved->index, FIELD_TARGET);

		if (!fixup_is_adjacent(walk->old, site->addr, was)) {
			if (!meet_at(walk, was, is))
				return false;
		} else if (is - moved->addr != was - site->addr) {
			return fail(walk, "its fixup no longer follows it at once");
		}
	}
	return true;
}

static bool jump_follows(const struct func *body, const struct insn *insn)
{
	const struct insn *next = func_next(body, insn);

	return next && is_internal_jump(body, next);
}

static bool step(struct walk *walk, size_t index)
{
	size_t new_index = walk->result->new_of[index];
	const struct insn *old = &walk->old->insns.at[index],
			  *new = &walk->new->insns.at[new_index];
	uint64_t old_key = func_key_target(walk->old, old),
		 new_key = func_key_target(walk->new, new);
	bool *joins = walk->result->new_joins;

	walk->result->old_addr = old->addr;
	walk->result->new_addr = new->addr;
	if (!old_key != !new_key)
		return fail(walk, "only one of the two is a static key's site");
	if (!func_window_at(walk->old, old->addr) != !func_window_at(walk->new, new->addr))
		return fail(walk, "only one of the two is an alternative's site");
	if (!compare(walk, old, new, old_key) || !meet_fixups(walk, old, new))
		return false;
	if (jump_follows(walk->new, new) &&
	    needs_interrupt_shadow(walk->result->safety, walk->old, old))
		return fail(walk, "an added jump uses up its interrupt shadow");

	bool continues = func_continues(walk->old, old);
	uint64_t jumps = func_jump_target(walk->old, old);
	struct destination next = { 0 }, taken = { 0 };

	if (continues)
		next = body_fall(walk->new, insn_end(new), joins);
	if (jumps)
		taken = body_jump(walk->new, func_jump_target(walk->new, new), joins);

	bool inverted = old->condition != new->condition;

	if (jumps && !meet(walk, body_jump(walk->old, jumps, NULL), inverted ? next : taken))
		return false;
	if (!continues)
		return pair_guards(walk, index, new_index);
	return meet(walk, body_fall(walk->old, insn_end(old), NULL), inverted ? taken : next);
}

static size_t *unpaired(size_t count)
{
	return memset(xreallocarray(NULL, count, sizeof(size_t)), 0xff, count * sizeof(size_t));
}

bool lockstep_walk(struct lockstep *result, const struct func *old, const struct func *new,
		   const way_vec *ways)
{
	struct walk walk = { .result = result, .old = old, .new = new };

	*result = (struct lockstep){
		.safety = result->safety,
		.new_of = unpaired(old->insns.len),
		.old_of = unpaired(new->insns.len),
		.new_joins = xcalloc(new->insns.len, sizeof(bool)),
		.old_addr = old->addr,
		.new_addr = new->addr,
	};

	bool same = meet(&walk, body_fall(old, old->addr, NULL),
			 body_fall(new, new->addr, result->new_joins));

	vec_for_each(way, ways) {
		if (!same)
			break;
		result->old_addr = way->old;
		result->new_addr = way->new;
		same = meet_at(&walk, way->old, way->new);
	}
	while (same && walk.pending.len)
		same = step(&walk, walk.pending.at[--walk.pending.len]);
	vec_free(&walk.pending);
	return same;
}

void lockstep_deinit(struct lockstep *result)
{
	free(result->new_of);
	free(result->old_of);
	free(result->new_joins);
	*result = (struct lockstep){ 0 };
}

size_t body_guards(const struct func *body, size_t index)
{
	const struct insn *insn = &body->insns.at[index];
	size_t count = 0;

	if (func_continues(body, insn))
		return 0;
	while ((insn = func_next(body, insn)) && insn->kind == INSN_INT3)
		count++;
	return count;
}

struct destination body_fall(const struct func *body, uint64_t addr, bool *followed)
{
	if (addr == body->end || addr == vec_last(&body->ranges)->end)
		return (struct destination){ .kind = GOES_OFF_END, .addr = addr };
	for (size_t hops = 0; hops <= MIN(body->insns.len, 256); hops++) {
		const struct insn *insn = vec_find(&body->insns, addr);

		if (!insn)
			break;

		size_t index = (size_t)(insn - body->insns.at);

		if (!is_internal_jump(body, insn))
			return (struct destination){ GOES_TO_INSN, index, addr };
		if (followed)
			followed[index] = true;
		addr = insn->target;
	}
	return (struct destination){ .kind = GOES_ASTRAY, .addr = addr };
}

struct destination body_jump(const struct func *body, uint64_t target, bool *followed)
{
	if (!func_is_internal(body, target))
		return (struct destination){ .kind = GOES_OUTSIDE, .addr = target };
	return body_fall(body, target, followed);
}
