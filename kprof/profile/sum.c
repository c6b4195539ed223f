// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/sum.h"

static bool same_place(struct fdata_place a, struct fdata_place b)
{
	return a.name == b.name && a.offset == b.offset && a.symbol == b.symbol;
}

static bool same_edge(const struct fdata_record *a, const struct fdata_record *b)
{
	return same_place(a->from, b->from) && same_place(a->to, b->to);
}

static uint32_t *find_slot(const struct record_sum *sum, const struct fdata_record *record)
{
	uint64_t hash = ((uint64_t)record->from.name << 32 | record->to.name) * 0x9e3779b97f4a7c15;

	hash = (hash ^ hash >> 32 ^ record->from.offset) * 0xd6e8feb86659fd93;
	hash = (hash ^ hash >> 32 ^ record->to.offset) * 0x9e3779b97f4a7c15;
	for (size_t i = hash >> 32;; i++) {
		uint32_t *slot = &sum->slots[i & sum->mask];
		const struct fdata_record *known = *slot ? &sum->records.at[*slot - 1] : NULL;

		if (!known || same_edge(known, record))
			return slot;
	}
}

static void grow(struct record_sum *sum)
{
	free(sum->slots);
	sum->mask = sum->mask * 2 | 1023;
	sum->slots = xcalloc(sum->mask + 1, sizeof(*sum->slots));
	for (size_t i = 0; i < sum->records.len; i++)
		*find_slot(sum, &sum->records.at[i]) = i + 1;
}

bool record_sum_add(struct record_sum *sum, const struct fdata_record *record)
{
	/*
	 * Profiles of one binary have mostly the same lines in the same order, so try the next one
	 * first.
	 */
	if (sum->next < sum->records.len && same_edge(&sum->records.at[sum->next], record))
		return fdata_record_add(&sum->records.at[sum->next++], record);
	if (sum->records.len >= sum->mask / 2)
		grow(sum);

	uint32_t *slot = find_slot(sum, record);

	sum->next = *slot;
	if (*slot)
		return fdata_record_add(&sum->records.at[*slot - 1], record);
	vec_push(&sum->records, *record);
	*slot = sum->records.len;
	return true;
}

void record_sum_deinit(struct record_sum *sum)
{
	vec_free(&sum->records);
	free(sum->slots);
	*sum = (struct record_sum){ 0 };
}
