// SPDX-License-Identifier: GPL-2.0-or-later
/* What the kernel needs of a function that has a cold part in the reserved text. */
#include "kprof/verify/verifier.h"

/* The bytes that an optimised kprobe overwrites. */
#define PROBE_SIZE 5

void split_attach(struct verifier *verifier, struct change *change)
{
	vec_for_each(insn, &change->new.insns) {
		uint64_t target = func_jump_target(&change->new, insn);
		struct cold_part *part = vec_floor(&verifier->cold_parts, target);

		if (part && target < part->end && !part->owner &&
		    part->addr >= change->capacity_end) {
			part->owner = change;
			func_add_range(&change->new, (struct range){ part->addr, part->end });
			return;
		}
	}
}

void split_check_owners(struct verifier *verifier)
{
	vec_for_each(part, &verifier->cold_parts)
		if (!part->owner)
			findings_error(verifier->findings, "code.split", part->addr,
				       "the reserved text changed, and no function leads here");
}

static bool is_cold(const struct func *body, uint64_t addr)
{
	return range_holds(cold_of(body), addr);
}

/* Whether the kernel would refuse to optimise a kprobe that overwrites the bytes at @target. */
static bool is_safe_from_probes(const struct func *body, uint64_t target)
{
	const struct insn *before = insn_covering(&body->insns, target - 1);

	if (!before || (before->len >= PROBE_SIZE && is_internal_jump(body, before)))
		return true;
	vec_for_each(insn, &body->insns)
		if (func_jump_target(body, insn) == target &&
		    is_cold(body, insn->addr) == is_cold(body, target) &&
		    !func_key_target(body, insn) && !func_window_at(body, insn->addr))
			return true;
	return false;
}

static void check_crossings(struct verifier *verifier, const struct func *body)
{
	vec_for_each(insn, &body->insns) {
		uint64_t target = func_jump_target(body, insn);

		if (func_is_internal(body, target) &&
		    is_cold(body, target) != is_cold(body, insn->addr) &&
		    !is_safe_from_probes(body, target))
			findings_error(
				verifier->findings, "code.probe", target,
				"the other part jumps here, and an optimised kprobe could overwrite the place");
	}
}

/* The kernel tells from a function's own range what it may do with these. */
static void check_cold_sites(struct verifier *verifier, struct range cold)
{
	const struct object *after = verifier->after;

	vec_for_range(site, &after->sites, cold.addr, cold.end)
		if (site_table(after, site)->type->sorted || is_replaced_by_jump(after, site))
			findings_error(verifier->findings, "code.split", site->addr,
				       "this entry of table %s must not be in a cold part",
				       site_table(after, site)->name);
}

/* The jumps that show kprobes where the other part enters never run, so the walk misses them. */
static void accept_witnesses(struct change *change)
{
	for (size_t i = 0; i < change->new.insns.len; i++) {
		const struct insn *insn = &change->new.insns.at[i];
		struct destination goal = body_fall(&change->new, insn->addr, NULL);

		if (is_internal_jump(&change->new, insn) && goal.kind == GOES_TO_INSN &&
		    change->walk.old_of[goal.index] != UNPAIRED)
			change->walk.new_joins[i] = true;
	}
}

void split_check(struct verifier *verifier, struct change *change)
{
	const struct symbol *function = function_at(&verifier->before->symtab, change->addr);
	struct range cold = cold_of(&change->new);

	if (!cold.addr)
		return;
	if (!cold_text_admits(&verifier->reserve, function))
		findings_error(
			verifier->findings, "code.split", change->addr,
			"split, though livepatch, the kprobe blacklist or a range test needs it whole");
	if (cold_text_slot(&verifier->reserve, function).addr != cold.addr)
		findings_error(verifier->findings, "code.split", change->addr,
			       "its cold part is not in empty text that bears its name");
	accept_witnesses(change);
	check_crossings(verifier, &change->new);
	check_cold_sites(verifier, cold);
}
