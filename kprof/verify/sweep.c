// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads each changed function from first byte to last and applies objtool's rules. It uses neither
 * the walk nor a code map, so it also sees what those never reach. Kernels have legal exceptions
 * to every rule, so a function fails only if it breaks one more often than it did before.
 */
#include "kprof/verify/verifier.h"
#include "sections/sites.h"

enum offence {
	BARE_RETURN,
	BARE_INDIRECT,
	UNGUARDED,
	ENDBR,
	NO_PREFIX,
	WILD_BRANCH,
	UNLISTED_RETURN,
	UNLISTED_RETPOLINE,
	UNLISTED_CALL,
	UNLISTED_STATIC_CALL,
	STALE_RETURN,
	STALE_RETPOLINE,
	STALE_CALL,
	STALE_STATIC_CALL,
	OFFENCE_COUNT,
};

static const struct {
	const char *rule, *text;
} offences[OFFENCE_COUNT] = {
	[BARE_RETURN] = { "sweep.bare-return", "a return that does not go through the thunk" },
	[BARE_INDIRECT] = { "sweep.bare-indirect",
			    "an indirect branch that does not go through a thunk" },
	[UNGUARDED] = { "sweep.int3", "a return or indirect jump with no int3 after it" },
	[ENDBR] = { "sweep.endbr", "an endbr64, which indirect branches may land on" },
	[NO_PREFIX] = { "sweep.cs-prefix",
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

/* In the order of the UNLISTED_ and STALE_ offences. */
static const enum table_id lists[] = { TABLE_RETURN_SITES, TABLE_RETPOLINE_SITES, TABLE_CALL_SITES,
				       TABLE_STATIC_CALLS };

struct tally {
	size_t counts[OFFENCE_COUNT];
	uint64_t last[OFFENCE_COUNT];
};

static void count(struct tally *tally, enum offence offence, uint64_t addr)
{
	tally->counts[offence]++;
	tally->last[offence] = addr;
}

static void sweep_insn(struct tally *tally, const struct func *body, const struct insn *insn)
{
	const struct object *kernel = body->object;
	enum thunk_kind thunk = thunk_target(&kernel->symtab, insn);
	bool leaves = insn->kind == INSN_RETURN || insn->kind == INSN_INDIRECT_JUMP ||
		      (insn->kind == INSN_JUMP && thunk == THUNK_RETPOLINE);

	if (insn->kind == INSN_RETURN)
		count(tally, BARE_RETURN, insn->addr);
	if (insn->kind == INSN_INDIRECT_JUMP || insn->kind == INSN_INDIRECT_CALL)
		count(tally, BARE_INDIRECT, insn->addr);
	if (leaves && !body_guards(body, insn - body->insns.at))
		count(tally, UNGUARDED, insn->addr);
	if (insn->kind == INSN_ENDBR)
		count(tally, ENDBR, insn->addr);
	if (thunk == THUNK_RETPOLINE && !insn->opcode_at)
		count(tally, NO_PREFIX, insn->addr);
	if (insn_is_direct_branch(insn) && func_is_internal(body, insn->target) &&
	    !vec_find(&body->insns, insn->target))
		count(tally, WILD_BRANCH, insn->addr);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (belongs_in(lists[i], &kernel->symtab, insn) &&
		    !object_site(kernel, lists[i], insn->addr))
			count(tally, UNLISTED_RETURN + i, insn->addr);
}

static void sweep_sites(struct tally *tally, const struct func *body, struct range span)
{
	const struct object *kernel = body->object;

	vec_for_range(site, &kernel->sites, span.addr, span.end) {
		const struct insn *insn = vec_find(&body->insns, site->addr);

		for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
			if (site_table(kernel, site)->id == lists[i] &&
			    !(insn && belongs_in(lists[i], &kernel->symtab, insn)))
				count(tally, STALE_RETURN + i, site->addr);
	}
}

static struct tally sweep(const struct func *body, uint64_t capacity_end)
{
	struct tally tally = { 0 };

	vec_for_each(insn, &body->insns)
		sweep_insn(&tally, body, insn);
	sweep_sites(&tally, body, (struct range){ body->addr, capacity_end });
	sweep_sites(&tally, body, cold_of(body));
	return tally;
}

void verify_sweep(struct verifier *verifier)
{
	vec_for_each(change, &verifier->changes) {
		if (!change->old.decoded || !change->new.decoded)
			continue;

		struct tally before = sweep(&change->old, change->capacity_end);
		struct tally after = sweep(&change->new, change->capacity_end);

		for (enum offence i = 0; i < OFFENCE_COUNT; i++)
			if (after.counts[i] > before.counts[i])
				findings_error(verifier->findings, offences[i].rule, after.last[i],
					       "%s (%zu in the function, and %zu before)",
					       offences[i].text, after.counts[i], before.counts[i]);
	}
}
