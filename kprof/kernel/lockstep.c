// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/kernel/lockstep.h"

struct walk {
	struct lockstep *result;
	const struct body *old, *new;
	enum lockstep_mode mode;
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
	if (old.kind == GOES_OFF_END && walk->mode == LOCKSTEP_ORDER)
		return true;
	/* BOLT turns a conditional tail call into a branch to an unconditional one. */
	if (old.kind == GOES_OUTSIDE && new.kind == GOES_TO_INSN && walk->mode == LOCKSTEP_ORDER)
		return walk->new->insns.at[new.index].target == old.addr ||
		       fail(walk, "a tail call has another target");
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
	if (old->rip_relative)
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
	if (key ||
	    (walk->mode == LOCKSTEP_EXACT ? same_instruction(old, new) :
					    old->id == new->id || old->kind == INSN_COND_JUMP))
		return true;
	return fail(walk, "the instruction differs");
}

static bool pair_guards(struct walk *walk, size_t old, size_t new)
{
	size_t guards = walk->mode == LOCKSTEP_EXACT ? body_guards(walk->old, old) : 0;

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

static bool jump_follows(const struct body *body, const struct insn *insn)
{
	return insn != vec_last(&body->insns) && body_is_glue(body, insn + 1);
}

static bool step(struct walk *walk, size_t index)
{
	size_t new_index = walk->result->new_of[index];
	const struct insn *old = &walk->old->insns.at[index],
			  *new = &walk->new->insns.at[new_index];
	uint64_t old_key = body_key_target(walk->old, old),
		 new_key = body_key_target(walk->new, new);
	bool *joins = walk->result->new_joins;

	walk->result->old_addr = old->addr;
	walk->result->new_addr = new->addr;
	if (!old_key != !new_key)
		return fail(walk, "only one of the two is a static key's site");
	if (!compare(walk, old, new, old_key))
		return false;

	if (walk->mode == LOCKSTEP_EXACT && insn_shadows_next(old) &&
	    jump_follows(walk->new, new) && !jump_follows(walk->old, old))
		return fail(walk, "an added jump uses up its interrupt shadow");

	bool continues = body_continues(walk->old, old);
	bool jumps = old_key || (insn_is_direct_branch(old) && old->kind != INSN_CALL);
	struct destination next = { 0 }, taken = { 0 };

	if (continues)
		next = body_fall(walk->new, insn_end(new), joins);
	if (jumps)
		taken = body_jump(walk->new, new_key ? new_key : new->target, joins);

	bool inverted = old->condition != new->condition;

	if (jumps && !meet(walk, body_jump(walk->old, old_key ? old_key : old->target, NULL),
			   inverted ? next : taken))
		return false;
	if (!continues)
		return pair_guards(walk, index, new_index);
	return meet(walk, body_fall(walk->old, insn_end(old), NULL), inverted ? taken : next);
}

static size_t *unpaired(size_t count)
{
	return memset(xreallocarray(NULL, count, sizeof(size_t)), 0xff, count * sizeof(size_t));
}

bool lockstep_walk(struct lockstep *result, const struct body *old, const struct body *new,
		   enum lockstep_mode mode)
{
	struct walk walk = { .result = result, .old = old, .new = new, .mode = mode };

	*result = (struct lockstep){
		.new_of = unpaired(old->insns.len),
		.old_of = unpaired(new->insns.len),
		.new_joins = xcalloc(new->insns.len, sizeof(bool)),
		.old_addr = old->addr,
		.new_addr = new->addr,
	};

	bool same = meet(&walk, body_fall(old, old->addr, NULL),
			 body_fall(new, new->addr, result->new_joins));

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
