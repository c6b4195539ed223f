// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/convert/tally.h"

#define FIRST_BITS 12

void tally_init(struct tally *tally)
{
	*tally = (struct tally){ .slots = xcalloc(1 << FIRST_BITS, sizeof(*tally->slots)),
				 .mask = (1 << FIRST_BITS) - 1,
				 .shift = 64 - FIRST_BITS };
}

void tally_deinit(struct tally *tally)
{
	free(tally->slots);
	vec_free(&tally->full);
	*tally = (struct tally){ 0 };
}

static struct tally_key key_of(const struct tally_slot *slot)
{
	return (struct tally_key){ slot->wide, slot->narrow };
}

static struct tally_slot *probe(const struct tally *tally, struct tally_key key)
{
	struct tally_slot *slot = tally_home(tally, key);

	while (slot->count && (slot->wide != key.wide || slot->narrow != key.narrow))
		slot = &tally->slots[(slot - tally->slots + 1) & tally->mask];
	return slot;
}

static void grow(struct tally *tally)
{
	AUTO_FREE struct tally_slot *old = tally->slots;
	size_t size = tally->mask + 1;

	tally->slots = xcalloc(2 * size, sizeof(*old));
	tally->mask = 2 * size - 1;
	tally->shift--;
	for (size_t i = 0; i < size; i++)
		if (old[i].count)
			*probe(tally, key_of(&old[i])) = old[i];
}

void tally_add(struct tally *tally, struct tally_key key, uint32_t count)
{
	struct tally_slot *slot = probe(tally, key), *home = tally_home(tally, key);

	if (!slot->count) {
		*slot = (struct tally_slot){ key.wide, key.narrow, count };
		if (++tally->used > tally->mask / 2)
			grow(tally);
		return;
	}
	if (slot->count > UINT32_MAX - count) {
		vec_push(&tally->full, *slot);
		slot->count = 0;
	}
	slot->count += count;
	/* The hotter key takes the home slot. The other is still found, as no gap lies between. */
	if (slot->count > home->count) {
		struct tally_slot colder = *home;

		*home = *slot;
		*slot = colder;
	}
}

void tally_absorb(struct tally *tally, struct tally *other)
{
	/* Keys come in the order of their hashes, and would pile up in a table that is too small.
	 */
	while (tally->mask < other->mask || tally->used + other->used > tally->mask)
		grow(tally);
	for (size_t i = 0; i <= other->mask; i++)
		if (other->slots[i].count)
			tally_add(tally, key_of(&other->slots[i]), other->slots[i].count);
	vec_for_each(slot, &other->full)
		vec_push(&tally->full, *slot);
	tally_deinit(other);
}
