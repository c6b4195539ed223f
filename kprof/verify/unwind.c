// SPDX-License-Identifier: GPL-2.0-or-later
/* Every instruction must unwind as it did, whether it was rewritten, moved or left alone. */
#include "kprof/verify/verifier.h"

static uint64_t old_state(const struct verifier *verifier, uint64_t addr)
{
	return orc_state_at(&verifier->old.orc.entries, addr);
}

static uint64_t new_state(const struct verifier *verifier, uint64_t addr)
{
	return orc_state_at(&verifier->new.orc.entries, addr);
}

/*
 * The first of @size old bytes whose counterpart has another state, or NOWHERE. States change only
 * at entries, so it is enough to look at the first byte and at the entries of both tables.
 */
static uint64_t first_difference(const struct verifier *verifier, uint64_t old, uint64_t new,
				 uint64_t size)
{
	if (size && old_state(verifier, old) != new_state(verifier, new))
		return old;
	vec_for_range(entry, &verifier->old.orc.entries, old, old + size)
		if (old_state(verifier, entry->addr) !=
		    new_state(verifier, entry->addr - old + new))
			return entry->addr;
	vec_for_range(entry, &verifier->new.orc.entries, new, new + size)
		if (new_state(verifier, entry->addr) !=
		    old_state(verifier, entry->addr - new + old))
			return entry->addr - new + old;
	return NOWHERE;
}

static void check_untouched(struct verifier *verifier, uint64_t old, uint64_t new, uint64_t size)
{
	uint64_t addr = first_difference(verifier, old, new, size);

	if (addr != NOWHERE)
		refuse(verifier, "unwind.untouched", addr,
		       "the code here did not change, but its ORC state did");
}

static bool has_one_state(const orc_vec *entries, const struct instr *instr, uint64_t state)
{
	vec_for_range(entry, entries, instr->addr + 1, instr_end(instr))
		if (orc_state_at(entries, entry->addr) != state)
			return false;
	return orc_state_at(entries, instr->addr) == state;
}

static bool unwinds_as_before(const struct verifier *verifier, const struct instr *new)
{
	const struct instr *old = new->partner;

	/* An internal jump changes nothing, so it has the state of the place that it leads to. */
	if (new->internal) {
		const struct instr *target = past_internal_jumps(&verifier->new, new->addr);

		return !target || !target->partner ||
		       has_one_state(&verifier->new.orc.entries, new,
				     old_state(verifier, target->partner->addr));
	}
	if (!old)
		return true;
	/* A replacement has instructions of its own, so the state may change at any byte. */
	if (old->len == new->len)
		return first_difference(verifier, old->addr, new->addr, old->len) == NOWHERE;
	return has_one_state(&verifier->old.orc.entries, old, new_state(verifier, new->addr)) &&
	       has_one_state(&verifier->new.orc.entries, new, old_state(verifier, old->addr));
}

static void check_rewritten(struct verifier *verifier, const struct text_chunk *function)
{
	for_each_new_instr(instr, verifier, function) {
		if (!unwinds_as_before(verifier, instr)) {
			refuse(verifier, "unwind.moved", report_address(verifier, instr->addr),
			       "this instruction has another ORC state than it had");
			return;
		}
	}
}

/* Padding never runs. It has no state, the state of the code before it, or one that it had. */
static bool suits_padding(const struct verifier *verifier, const struct text_gap *gap,
			  uint64_t addr)
{
	const struct text_chunk *chunk = gap->after ? gap->after->origin : NULL;
	uint64_t state = new_state(verifier, addr);

	if (!state || state == new_state(verifier, gap->addr - 1))
		return true;
	if (gap->old_section &&
	    state == old_state(verifier, gap->old_section->addr + (addr - gap->section->addr)))
		return true;
	return chunk && state == old_state(verifier, chunk->end);
}

static void check_gap(struct verifier *verifier, const struct text_gap *gap)
{
	const struct text_chunk *before = gap->after ? gap->after->origin : NULL;
	bool suits = true;

	if (before && before->state == CHUNK_FAILED)
		return;
	if (gap_is_untouched(gap))
		return check_untouched(verifier, gap->old_addr, gap->addr, gap->end - gap->addr);
	vec_for_range(entry, &verifier->new.orc.entries, gap->addr, gap->end)
		suits = suits && suits_padding(verifier, gap, entry->addr);
	if (!suits)
		refuse(verifier, "unwind.moved", report_address(verifier, gap->addr - 1) + 1,
		       "the padding has an ORC state that is neither its own nor the function's last");
}

/* In a linked file, the addresses outside the text are the same in both. */
static void check_outside_text(struct verifier *verifier, const struct version *version)
{
	vec_for_each(entry, &version->orc.entries)
		if (!version_text_at(version, entry->addr))
			check_untouched(verifier, entry->addr, entry->addr, 1);
}

static bool is_terminated(const struct version *version, const struct section *section)
{
	uint64_t end = section->addr + section->size;
	const struct orc_entry *entry = vec_find(&version->orc.entries, end);

	return !section->size || !orc_state_at(&version->orc.entries, end - 1) ||
	       (entry && !entry->state);
}

/* A state lasts until the next entry, so it would cover whatever the link puts after the section.
 */
static void check_terminators(struct verifier *verifier)
{
	int unterminated = 0;

	vec_for_each(section, &verifier->new.image->sections)
		unterminated += section_is_text(section) && !is_terminated(&verifier->new, section);
	vec_for_each(section, &verifier->old.image->sections)
		unterminated -= section_is_text(section) && !is_terminated(&verifier->old, section);
	if (unterminated > 0)
		refuse(verifier, "unwind.shape", 0, "no ORC entry ends a section of text");
	vec_for_each(entry, &verifier->new.orc.entries)
		if (!version_text_at(&verifier->new, entry->addr) &&
		    (entry->state || !version_text_at(&verifier->new, entry->addr - 1)))
			refuse(verifier, "unwind.shape", 0, "an ORC entry lies outside the text");
}

static bool has_same_layout(struct verifier *verifier)
{
	const struct orc_table *old = &verifier->old.orc, *new = &verifier->new.orc;
	size_t unsorted = orc_first_unsorted(&new->entries);

	if (verifier->new.orc_error ||
	    (version_is_linked(&verifier->old) &&
	     (old->entries.len != new->entries.len || old->ip_addr != new->ip_addr ||
	      old->state_addr != new->state_addr)))
		refuse(verifier, "unwind.shape", 0, "the ORC table has another place or size");
	else if (unsorted)
		refuse(verifier, "unwind.shape", new->entries.at[unsorted].addr,
		       "ORC entry %zu is out of order", unsorted);
	else
		return true;
	return false;
}

void verify_unwind(struct verifier *verifier)
{
	if (!has_same_layout(verifier))
		return;
	vec_for_each(chunk, &verifier->chunks) {
		if (chunk->state == CHUNK_KEPT)
			check_untouched(verifier, chunk->addr, chunk->new.addr,
					chunk->end - chunk->addr);
		else if (chunk->state == CHUNK_REWRITTEN)
			check_rewritten(verifier, chunk);
	}
	vec_for_each(gap, &verifier->gaps)
		check_gap(verifier, gap);
	if (version_is_linked(&verifier->old)) {
		check_outside_text(verifier, &verifier->old);
		check_outside_text(verifier, &verifier->new);
	} else {
		check_terminators(verifier);
	}
}
