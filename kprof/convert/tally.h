/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts 96-bit keys. Every branch of a recording passes through here, so a slot is small. */
#pragma once

#include "lib/base/vec.h"

struct tally_key {
	uint64_t wide;
	uint32_t narrow;
};

struct tally_slot {
	uint64_t wide;
	uint32_t narrow;
	uint32_t count; /* 0 in an empty slot */
};

struct tally {
	struct tally_slot *slots;
	size_t mask, used;
	unsigned int shift;
	/* Counts that filled their slot. A key's total is the sum over these and @slots. */
	VEC(struct tally_slot) full;
};

void tally_init(struct tally *tally);
void tally_deinit(struct tally *tally);
/* Adds @count, which is not 0. */
void tally_add(struct tally *tally, struct tally_key key, uint32_t count);
/* Adds @other's counts and frees it. */
void tally_absorb(struct tally *tally, struct tally *other);

static inline struct tally_slot *tally_home(const struct tally *tally, struct tally_key key)
{
	uint64_t hash = (key.wide * 0x9e3779b97f4a7c15) ^ (key.narrow * 0xd6e8feb86659fd93);

	return &tally->slots[hash >> tally->shift];
}

static inline void tally_increment(struct tally *tally, struct tally_key key)
{
	struct tally_slot *slot = tally_home(tally, key);

	if (__builtin_expect(slot->wide == key.wide && slot->narrow == key.narrow &&
				     slot->count - 1 < UINT32_MAX - 1,
			     1))
		slot->count++;
	else
		tally_add(tally, key, 1);
}
