// SPDX-License-Identifier: GPL-2.0-or-later
/* Every address must unwind as it did, whether it was rewritten or not. */
#include "kprof/verify/verifier.h"

/* Whether all of [addr, addr + size) has @state. */
static bool has_state(const orc_vec *entries, uint64_t addr, uint64_t size, uint64_t state)
{
	vec_for_range(entry, entries, addr + 1, addr + size)
		if (orc_state_at(entries, entry->addr) != state)
			return false;
	return orc_state_at(entries, addr) == state;
}

static bool insn_unwinds(const struct verifier *verifier, const struct change *change, size_t index)
{
	const orc_vec *before = &verifier->before->orc.entries,
		      *after = &verifier->after->orc.entries;
	const struct insn *new = &change->new.insns.at[index];
	size_t original = change->walk.old_of[index];

	/* A joining jump changes nothing, so it must have the state of the place that it leads to.
	 */
	if (change->walk.new_joins[index])
		original = change->walk.old_of[body_fall(&change->new, new->addr, NULL).index];
	if (original == UNPAIRED)
		return true;

	const struct insn *old = &change->old.insns.at[original];
	uint64_t state = orc_state_at(before, old->addr);

	/* A replacement has instructions of its own, so the state may change at any byte. */
	if (func_window_at(&change->old, old->addr) && !change->walk.new_joins[index]) {
		for (size_t i = 0; i < old->len; i++)
			if (orc_state_at(before, old->addr + i) !=
			    orc_state_at(after, new->addr + i))
				return false;
		return true;
	}
	return (change->walk.new_joins[index] || has_state(before, old->addr, old->len, state)) &&
	       has_state(after, new->addr, new->len, state);
}

/* Padding never runs. It keeps its state, or continues the last instruction's to save an entry. */
static bool padding_unwinds(const struct verifier *verifier, const struct change *change)
{
	const orc_vec *before = &verifier->before->orc.entries,
		      *after = &verifier->after->orc.entries;
	uint64_t start = change->new.end;

	if (start == change->capacity_end ||
	    has_state(after, start, change->capacity_end - start, orc_state_at(after, start - 1)))
		return true;
	for (uint64_t addr = start; addr < change->capacity_end; addr++)
		if (orc_state_at(after, addr) != orc_state_at(before, MAX(addr, change->old.end)))
			return false;
	return true;
}

static void check_change(struct verifier *verifier, const struct change *change)
{
	for (size_t i = 0; i < change->new.insns.len; i++) {
		if (!insn_unwinds(verifier, change, i)) {
			findings_error(verifier->findings, "unwind.moved",
				       change->new.insns.at[i].addr,
				       "this instruction has another ORC state than it had");
			return;
		}
	}
	if (!padding_unwinds(verifier, change))
		findings_error(
			verifier->findings, "unwind.moved", change->new.end,
			"the padding has an ORC state that is neither its own nor the function's last");
}

static void report_untouched(struct verifier *verifier, uint64_t addr)
{
	findings_error(verifier->findings, "unwind.untouched", addr,
		       "the code here did not change, but its ORC state did");
}

static void check_first_after(struct verifier *verifier, uint64_t addr)
{
	if (!change_at(verifier, addr) && orc_state_at(&verifier->before->orc.entries, addr) !=
						  orc_state_at(&verifier->after->orc.entries, addr))
		report_untouched(verifier, addr);
}

/* States change only at entries, so it is enough to compare at those of both tables. */
static void check_untouched(struct verifier *verifier)
{
	const orc_vec *before = &verifier->before->orc.entries,
		      *after = &verifier->after->orc.entries;
	uint64_t was = 0, is = 0;

	for (size_t i = 0, j = 0; i < before->len || j < after->len;) {
		uint64_t addr = MIN(i < before->len ? before->at[i].addr : UINT64_MAX,
				    j < after->len ? after->at[j].addr : UINT64_MAX);

		while (i < before->len && before->at[i].addr == addr)
			was = before->at[i++].state;
		while (j < after->len && after->at[j].addr == addr)
			is = after->at[j++].state;
		if (was != is && !change_at(verifier, addr))
			report_untouched(verifier, addr);
	}
	vec_for_each(change, &verifier->changes) {
		check_first_after(verifier, change->capacity_end);
		check_first_after(verifier, cold_of(&change->new).end);
	}
}

void verify_unwind(struct verifier *verifier)
{
	const struct orc_table *before = &verifier->before->orc, *after = &verifier->after->orc;
	size_t unsorted = orc_first_unsorted(&after->entries);

	if (verifier->after->orc_error || before->entries.len != after->entries.len ||
	    before->ip_addr != after->ip_addr || before->state_addr != after->state_addr) {
		findings_error(verifier->findings, "unwind.shape", 0,
			       "the ORC table has another place or size");
		return;
	}
	if (unsorted) {
		findings_error(verifier->findings, "unwind.shape", after->entries.at[unsorted].addr,
			       "ORC entry %zu is out of order", unsorted);
		return;
	}
	check_untouched(verifier);
	vec_for_each(change, &verifier->changes)
		if (change->proven && before->entries.len)
			check_change(verifier, change);
}
