// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/histogram.h"

#define FIRST_BITS 12

void histogram_init(struct histogram *histogram)
{
	*histogram =
		(struct histogram){ .slots = xcalloc(1 << FIRST_BITS, sizeof(*histogram->slots)),
				    .mask = (1 << FIRST_BITS) - 1,
				    .shift = 64 - FIRST_BITS };
}

void histogram_deinit(struct histogram *histogram)
{
	free(histogram->slots);
	vec_free(&histogram->full);
	*histogram = (struct histogram){ 0 };
}

static struct histogram_key key_of(const struct histogram_slot *slot)
{
	return (struct histogram_key){ slot->wide, slot->narrow };
}

static struct histogram_slot *probe(const struct histogram *histogram, struct histogram_key key)
{
	struct histogram_slot *slot = histogram_home(histogram, key);

	while (slot->count && (slot->wide != key.wide || slot->narrow != key.narrow))
		slot = &histogram->slots[(slot - histogram->slots + 1) & histogram->mask];
	return slot;
}

static void grow(struct histogram *histogram)
{
	AUTO_FREE struct histogram_slot *old = histogram->slots;
	size_t size = histogram->mask + 1;

	histogram->slots = xcalloc(2 * size, sizeof(*old));
	histogram->mask = 2 * size - 1;
	histogram->shift--;
	for (size_t i = 0; i < size; i++)
		if (old[i].count)
			*probe(histogram, key_of(&old[i])) = old[i];
}

void histogram_add(struct histogram *histogram, struct histogram_key key, uint32_t count)
{
	struct histogram_slot *slot = probe(histogram, key), *home = histogram_home(histogram, key);

	if (!slot->count) {
		*slot = (struct histogram_slot){ key.wide, key.narrow, count };
		if (++histogram->used > histogram->mask / 2)
			grow(histogram);
		return;
	}
	if (slot->count > UINT32_MAX - count) {
		vec_push(&histogram->full, *slot);
		slot->count = 0;
	}
	slot->count += count;
	/*
	 * The hotter key takes the home slot. Probing still finds the other, because no empty slot
	 * lies between the two.
	 */
	if (slot->count > home->count) {
		struct histogram_slot colder = *home;

		*home = *slot;
		*slot = colder;
	}
}

void histogram_absorb(struct histogram *histogram, struct histogram *other)
{
	/* Keys come in the order of their hashes, and would pile up in a table that is too small.
	 */
	while (histogram->mask < other->mask || histogram->used + other->used > histogram->mask)
		grow(histogram);
	for (size_t i = 0; i <= other->mask; i++)
		if (other->slots[i].count)
			histogram_add(histogram, key_of(&other->slots[i]), other->slots[i].count);
	vec_for_each(slot, &other->full)
		vec_push(&histogram->full, *slot);
	histogram_deinit(other);
}
