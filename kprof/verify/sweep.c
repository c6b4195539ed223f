// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads each changed function from first byte to last and applies objtool's rules. It does not use
 * the walk, so it also sees what that never reaches. Kernels have legal exceptions to every rule,
 * so a function fails only if it breaks one more often than it did before.
 */
#include "kprof/verify/verifier.h"

enum violation {
	BARE_RETURN,
	BARE_INDIRECT,
	NO_SLS_INT3,
	ENDBR,
	NO_CS_PREFIX,
	WILD_BRANCH,
	UNLISTED_RETURN,
	UNLISTED_RETPOLINE,
	UNLISTED_CALL,
	UNLISTED_STATIC_CALL,
	STALE_RETURN,
	STALE_RETPOLINE,
	STALE_CALL,
	STALE_STATIC_CALL,
	VIOLATION_COUNT,
};

static const struct {
	const char *rule, *text;
} violations[VIOLATION_COUNT] = {
	[BARE_RETURN] = { "sweep.bare-return", "a return that does not go through the thunk" },
	[BARE_INDIRECT] = { "sweep.bare-indirect",
			    "an indirect branch that does not go through a thunk" },
	[NO_SLS_INT3] = { "sweep.int3", "a return or indirect jump with no int3 after it" },
	[ENDBR] = { "sweep.endbr", "an endbr64, which indirect branches may land on" },
	[NO_CS_PREFIX] = { "sweep.cs-prefix",
			   "a retpoline site that lost its CS prefix, which patching needs" },
	[WILD_BRANCH] = { "sweep.branch", "a branch into the middle of an instruction" },
	[UNLISTED_RETURN] = { "sweep.return-sites",
			      "a return that is missing from the return sites" },
	[UNLISTED_RETPOLINE] = { "sweep.retpoline-sites",
				 "a thunk call that is missing from the retpoline sites" },
	[UNLISTED_CALL] = { "sweep.call-sites", "a call that is missing from the call sites" },
	[UNLISTED_STATIC_CALL] = { "sweep.static-calls",
				   "a static call that is missing from their table" },
	[STALE_RETURN] = { "sweep.return-sites", "a stale return site" },
	[STALE_RETPOLINE] = { "sweep.retpoline-sites", "a stale retpoline site" },
	[STALE_CALL] = { "sweep.call-sites", "a stale call site" },
	[STALE_STATIC_CALL] = { "sweep.static-calls", "a stale static call site" },
};

/* In the order of the UNLISTED_ and STALE_ violations. */
static const enum table_id lists[] = { TABLE_RETURN_SITES, TABLE_RETPOLINE_SITES, TABLE_CALL_SITES,
				       TABLE_STATIC_CALLS };

struct violation_counts {
	size_t counts[VIOLATION_COUNT];
	uint64_t last[VIOLATION_COUNT];
};

static void count(struct violation_counts *found, enum violation violation, uint64_t addr)
{
	found->counts[violation]++;
	found->last[violation] = addr;
}

/* The boot patches a listed branch in place, so a short one belongs in no list. */
static bool belongs_in_list(const struct version *version, const struct instr *instr,
			    enum table_id list)
{
	const struct known_target *target = version_known_target(version, instr);

	if (list == TABLE_CALL_SITES)
		return instr->kind == INSTR_CALL;
	if (!target || instr_relative_width(instr) != 4)
		return false;
	if (list == TABLE_RETURN_SITES)
		return target->kind == TARGET_RETURN_THUNK && instr->kind == INSTR_JUMP;
	return target->kind ==
	       (list == TABLE_RETPOLINE_SITES ? TARGET_RETPOLINE : TARGET_STATIC_CALL);
}

static void sweep_instr(struct violation_counts *found, const struct version *version,
			struct range part, const struct instr *instr)
{
	const struct instr *next =
		instr_end(instr) < part.end ? version_next(version, instr) : NULL;
	bool is_retpoline = belongs_in_list(version, instr, TABLE_RETPOLINE_SITES);
	bool leaves = instr->kind == INSTR_RETURN || instr->kind == INSTR_INDIRECT_JUMP ||
		      (instr->kind == INSTR_JUMP && is_retpoline);

	if (instr->kind == INSTR_RETURN)
		count(found, BARE_RETURN, instr->addr);
	if (instr->kind == INSTR_INDIRECT_JUMP || instr->kind == INSTR_INDIRECT_CALL)
		count(found, BARE_INDIRECT, instr->addr);
	if (leaves && !(next && next->kind == INSTR_INT3))
		count(found, NO_SLS_INT3, instr->addr);
	if (instr->kind == INSTR_ENDBR)
		count(found, ENDBR, instr->addr);
	if (is_retpoline && !instr->opcode_at)
		count(found, NO_CS_PREFIX, instr->addr);
	if (instr_is_direct_branch(instr) && range_holds(part, instr->target) &&
	    !vec_find(&version->code, instr->target))
		count(found, WILD_BRANCH, instr->addr);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (belongs_in_list(version, instr, lists[i]) &&
		    !version_site(version, lists[i], instr->addr))
			count(found, UNLISTED_RETURN + i, instr->addr);
}

/* A stale entry may lie in the padding, up to @limit. */
static void sweep_part(struct violation_counts *found, const struct version *version,
		       struct range part, uint64_t limit)
{
	vec_for_range(instr, &version->code, part.addr, part.end)
		sweep_instr(found, version, part, instr);
	vec_for_range(site, &version->table_refs, part.addr, limit) {
		const struct instr *instr = vec_find(&version->code, site->addr);

		for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
			if (site->table->id == lists[i] &&
			    !(instr && belongs_in_list(version, instr, lists[i])))
				count(found, STALE_RETURN + i, site->addr);
	}
}

static uint64_t next_part_address(const struct verifier *verifier, uint64_t addr)
{
	size_t next = vec_lower_bound(&verifier->parts, addr);

	return next < verifier->parts.len ? verifier->parts.at[next].addr : addr;
}

static void sweep_function(struct verifier *verifier, const struct text_chunk *function)
{
	const struct text_chunk *next = chunk_after(verifier, function);
	struct violation_counts before = { 0 }, after = { 0 };

	sweep_part(&before, &verifier->old, (struct range){ function->addr, function->end },
		   next ? next->addr : function->end);
	vec_for_each(part, &function->parts)
		sweep_part(&after, &verifier->new, *part, next_part_address(verifier, part->end));
	for (enum violation i = 0; i < VIOLATION_COUNT; i++)
		if (after.counts[i] > before.counts[i])
			refuse(verifier, violations[i].rule,
			       report_address(verifier, after.last[i]),
			       "%s (%zu in the function, and %zu before)", violations[i].text,
			       after.counts[i], before.counts[i]);
}

/* A function whose walk failed is swept too, as that often names the cause. */
void verify_sweep(struct verifier *verifier)
{
	vec_for_each(chunk, &verifier->chunks)
		if (chunk->parts.len)
			sweep_function(verifier, chunk);
}
