// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Pairs the instructions of a rewritten function by walking both versions in step, from the entry
 * and from every other way in. Plain jumps within the function are stepped over, since another
 * order of the blocks needs other jumps. Everything else must match one for one.
 *
 * The addresses that operands name are left to references.c, which needs all the walks done.
 */
#include "kprof/verify/verifier.h"

/* A place at which other code enters a function, in both files. */
struct side_entry_pair {
	uint64_t addr, new_addr;
};

struct lockstep {
	struct verifier *verifier;
	const struct text_chunk *function;
	VEC(struct instr *) pending; /* old instructions that are paired but not yet compared */
	uint64_t old_addr, new_addr; /* where the walk is */
	const char *problem;
};

static bool fail(struct lockstep *walk, const char *problem)
{
	walk->problem = problem;
	return false;
}

static bool is_within_old(const struct lockstep *walk, uint64_t addr)
{
	return addr > walk->function->addr && addr < walk->function->end;
}

static bool pair(struct lockstep *walk, struct instr *old, struct instr *new)
{
	if (old->partner || new->partner)
		return fail(walk, "control goes on to a different instruction");
	old->partner = new;
	new->partner = old;
	return true;
}

/* Control arrives at these two addresses, which lie in the function. */
static bool arrive(struct lockstep *walk, uint64_t old_addr, uint64_t new_addr)
{
	struct instr *old = past_internal_jumps(&walk->verifier->old, old_addr);
	struct instr *new = past_internal_jumps(&walk->verifier->new, new_addr);

	if (!old || !new)
		return fail(walk, "a jump leads into an instruction or round in a circle");
	if (old->partner == new)
		return true;
	vec_push(&walk->pending, old);
	return pair(walk, old, new);
}

/* A jump that leaves the function must leave it in both. So must one to the entry, a tail call. */
static bool jump(struct lockstep *walk, uint64_t old, uint64_t new)
{
	if (is_within_old(walk, old) != is_within_new(walk->verifier, walk->function, new))
		return fail(walk, "control goes on to a different place");
	return !is_within_old(walk, old) || arrive(walk, old, new);
}

/* The instruction that follows @instr within its part, or NULL. */
static struct instr *next_new(const struct lockstep *walk, const struct instr *instr)
{
	const struct text_part *part = part_at(walk->verifier, instr->addr);

	return instr_end(instr) < part->end ? version_next(&walk->verifier->new, instr) : NULL;
}

/* function_ends.c decides whether control can really get past the last instruction. */
static bool fall_through(struct lockstep *walk, const struct instr *old, const struct instr *new)
{
	const struct instr *next = next_new(walk, new);

	if (instr_end(old) == walk->function->end)
		return !next || next->kind == INSTR_INT3 || old->kind == INSTR_INT3 ||
		       fail(walk, "code follows what was the function's last instruction");
	if (!next)
		return fail(walk, "control runs off the end of the new code");
	return arrive(walk, instr_end(old), next->addr);
}

/* Whether @count bytes are the same, apart from fields that name an address. */
static bool same_bytes(const struct lockstep *walk, const struct instr *old, size_t old_at,
		       const struct instr *new, size_t new_at, size_t count)
{
	uint32_t fields = 0;

	vec_for_range(ref, &walk->verifier->references, old->addr, instr_end(old))
		fields |= ((1U << ref->width) - 1) << (ref->addr - old->addr);
	for (size_t i = 0; i < count; i++)
		if (old->bytes[old_at + i] != new->bytes[new_at + i] &&
		    !(fields >> (old_at + i) & 1))
			return false;
	return true;
}

static bool has_zero_displacement(const struct instr *instr)
{
	for (size_t i = instr->disp_at; i < instr->imm_at; i++)
		if (instr->bytes[i])
			return false;
	return !instr->rip_relative;
}

/* Whether @new is @old with a displacement of zero shortened or left out. */
static bool drops_displacement(const struct lockstep *walk, const struct instr *old,
			       const struct instr *new)
{
	size_t at = old->modrm_at, immediate = old->len - old->imm_at;

	if (!at || new->modrm_at != at || new->disp_at != old->disp_at ||
	    new->imm_at >= old->imm_at || (size_t)(new->len - new->imm_at) != immediate)
		return false;

	unsigned int old_mod = old->bytes[at] >> 6, new_mod = new->bytes[at] >> 6;

	return new_mod < old_mod && (old->bytes[at] & 0x3f) == (new->bytes[at] & 0x3f) &&
	       has_zero_displacement(old) && has_zero_displacement(new) &&
	       same_bytes(walk, old, 0, new, 0, at) &&
	       same_bytes(walk, old, at + 1, new, at + 1, old->disp_at - at - 1) &&
	       same_bytes(walk, old, old->imm_at, new, new->imm_at, immediate);
}

/* A jump may have another length, and a jcc the opposite condition. tables.c sees to static keys.
 */
static bool same_instruction(const struct lockstep *walk, const struct instr *old,
			     const struct instr *new)
{
	if (old->kind != new->kind)
		return false;
	if (old->kind == INSTR_JUMP || old->kind == INSTR_JCC)
		return (old->condition ^ new->condition) <= 1 &&
		       old->opcode_at ==
			       new->opcode_at &&memcmp(old->bytes, new->bytes, old->opcode_at) == 0;
	if (old->kind == INSTR_NOP && version_key_target(&walk->verifier->old, old))
		return true;
	if (old->len != new->len)
		return drops_displacement(walk, old, new);
	return same_bytes(walk, old, 0, new, 0, old->kind == INSTR_LOOP ? old->imm_at : old->len);
}

/*
 * A fault is one more branch. ex_handler_zeropad() in arch/x86/mm/extable.c takes the distance to
 * the fixup for the instruction's length, so a fixup that followed at once must still do so.
 */
static bool follow_fault(struct lockstep *walk, const struct table_ref *entry,
			 const struct instr *old)
{
	const struct verifier *verifier = walk->verifier;
	const struct table_ref *moved = version_site(
		&verifier->new, TABLE_EXCEPTIONS, old->partner->addr + (entry->addr - old->addr));

	if (!moved)
		return fail(walk, "its exception entry did not go with it");

	uint64_t was = table_ref_get(entry, FIELD_TARGET), is = table_ref_get(moved, FIELD_TARGET);

	if (was == instr_end(old) && is != instr_end(old->partner))
		return fail(walk, "its fixup no longer follows it at once");
	return jump(walk, was, is);
}

/* The int3 after a return or a jump stops speculation, so it must stay right there. */
static bool pair_sls_int3(struct lockstep *walk, const struct instr *old, const struct instr *new)
{
	for (;;) {
		struct instr *old_next = version_next(&walk->verifier->old, old);
		struct instr *new_next = next_new(walk, new);

		if (!old_next || old_next->kind != INSTR_INT3 ||
		    !is_within_old(walk, old_next->addr))
			return true;
		if (!new_next || new_next->kind != INSTR_INT3)
			return fail(walk, "the int3 after it is gone");
		if (!pair(walk, old_next, new_next))
			return false;
		old = old_next;
		new = new_next;
	}
}

static bool follow_branch(struct lockstep *walk, const struct instr *old, const struct instr *new)
{
	const struct verifier *verifier = walk->verifier;
	uint64_t old_target = version_jump_target(&verifier->old, old);
	uint64_t new_target = version_jump_target(&verifier->new, new);

	if (old->condition != new->condition) {
		if (!next_new(walk, new) || !is_within_old(walk, old_target) ||
		    !is_within_old(walk, instr_end(old)))
			return fail(walk, "a condition that leaves the function is inverted");
		return jump(walk, old_target, instr_end(new)) &&
		       jump(walk, instr_end(old), new_target);
	}
	if (old_target && !jump(walk, old_target, new_target))
		return false;
	if (version_continues(&verifier->old, old))
		return fall_through(walk, old, new);
	return pair_sls_int3(walk, old, new);
}

static bool step(struct lockstep *walk, const struct instr *old)
{
	const struct verifier *verifier = walk->verifier;
	const struct instr *new = old->partner;

	walk->old_addr = old->addr;
	walk->new_addr = new->addr;
	if (!version_key_target(&verifier->old, old) != !version_key_target(&verifier->new, new))
		return fail(walk, "only one of the two is a static key's site");
	if (old->patched != new->patched)
		return fail(walk, "only one of the two is an alternative's site");
	if (!same_instruction(walk, old, new))
		return fail(walk, "the instruction differs");
	if (old->has_site)
		vec_for_range(ref, &verifier->old.table_refs, old->addr, instr_end(old))
			if (ref->table->id == TABLE_EXCEPTIONS && ref->field == FIELD_SITE &&
			    !follow_fault(walk, ref, old))
				return false;
	return follow_branch(walk, old, new);
}

static bool is_plain_jump(const struct version *version, const struct instr *instr)
{
	return instr->kind == INSTR_JUMP && !instr->opcode_at && !version_continues(version, instr);
}

static void mark_internal_jumps(const struct lockstep *walk)
{
	const struct verifier *verifier = walk->verifier;
	const struct text_chunk *function = walk->function;

	vec_for_range(instr, &verifier->old.code, function->addr, function->end)
		instr->internal =
			is_plain_jump(&verifier->old, instr) && is_within_old(walk, instr->target);
	for_each_new_instr(instr, verifier, function)
		instr->internal = is_plain_jump(&verifier->new, instr) &&
				  is_within_new(verifier, function, instr->target);
}

typedef VEC(struct side_entry_pair) side_entry_pairs;

/* Jumps, static keys and fixups of code that kept its bytes show where each way in is now. */
static void find_side_entries(const struct verifier *verifier, side_entry_pairs *entries)
{
	vec_for_each(ref, &verifier->references)
		if (reference_is_side_entry(verifier, ref))
			vec_push(entries,
				 (struct side_entry_pair){
					 ref->target,
					 reference_read_new(verifier, ref,
							    counterpart(verifier, ref->addr)) });
	vec_for_each(ref, &verifier->old.table_refs) {
		if (ref->field != FIELD_TARGET || !rewritten_around(verifier, ref->addr))
			continue;

		uint64_t site = table_ref_get(ref, FIELD_SITE);
		const struct text_chunk *source = chunk_at(verifier, site);
		const struct table_ref *moved =
			version_site(&verifier->new, ref->table->id, counterpart(verifier, site));

		if (source && source->state == CHUNK_KEPT && moved)
			vec_push(entries, (struct side_entry_pair){
						  ref->addr, table_ref_get(moved, FIELD_TARGET) });
	}
	vec_sort_by_key(entries);
}

static bool walk_function(struct lockstep *walk, const side_entry_pairs *entries)
{
	const struct text_chunk *function = walk->function;

	mark_internal_jumps(walk);
	if (!arrive(walk, function->addr, function->new.addr))
		return false;
	for (size_t next = vec_lower_bound(entries, function->addr);; next++) {
		while (walk->pending.len)
			if (!step(walk, walk->pending.at[--walk->pending.len]))
				return false;
		if (next >= entries->len || entries->at[next].addr >= function->end)
			return true;
		walk->old_addr = entries->at[next].addr;
		walk->new_addr = entries->at[next].new_addr;
		if (!jump(walk, walk->old_addr, walk->new_addr))
			return false;
	}
}

void walk_functions(struct verifier *verifier)
{
	AUTO_VEC side_entry_pairs entries = { 0 };

	find_side_entries(verifier, &entries);
	for_each_rewritten(function, verifier) {
		struct lockstep walk = { .verifier = verifier,
					 .function = function,
					 .old_addr = function->addr,
					 .new_addr = function->new.addr };

		if (walk_function(&walk, &entries)) {
			for_each_new_instr(instr, verifier, function)
				verifier->result->instructions++;
		} else {
			refuse(verifier, "code.differs", walk.old_addr,
			       "%s (compared with the new code at +0x%" PRIx64 ")", walk.problem,
			       walk.new_addr - function->new.addr);
			function->state = CHUNK_FAILED;
		}
		vec_free(&walk.pending);
	}
}
