// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/sum.h"

static bool same_location(struct fdata_location a, struct fdata_location b)
{
	return a.name == b.name && a.offset == b.offset && a.symbol == b.symbol;
}

static bool same_edge(const struct fdata_record *a, const struct fdata_record *b)
{
	return same_location(a->from, b->from) && same_location(a->to, b->to);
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

/* The index of the record with the locations of @record, plus 1. Adds one if there is none. */
static uint32_t find_or_add(struct record_sum *sum, const struct fdata_record *record)
{
	if (sum->records.len >= sum->mask / 2)
		grow(sum);

	uint32_t *slot = find_slot(sum, record);

	if (!*slot) {
		vec_push(&sum->records,
			 (struct fdata_record){ .from = record->from, .to = record->to });
		*slot = sum->records.len;
	}
	return *slot;
}

bool record_sum_add(struct record_sum *sum, const struct fdata_record *record)
{
	while (sum->by_key.len <= record->key)
		vec_push(&sum->by_key, 0);

	uint32_t *found = &sum->by_key.at[record->key];

	if (!*found || !record->key)
		*found = find_or_add(sum, record);
	return fdata_record_add(&sum->records.at[*found - 1], record);
}

void record_sum_deinit(struct record_sum *sum)
{
	vec_free(&sum->records);
	vec_free(&sum->by_key);
	free(sum->slots);
	*sum = (struct record_sum){ 0 };
}
