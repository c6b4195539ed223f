/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts 96-bit keys. Every branch of a recording passes through here, so a slot is small. */
#pragma once

#include "lib/base/vec.h"

struct histogram_key {
	uint64_t wide;
	uint32_t narrow;
};

struct histogram_slot {
	uint64_t wide;
	uint32_t narrow;
	uint32_t count; /* 0 in an empty slot */
};

struct histogram {
	struct histogram_slot *slots;
	size_t mask, used;
	unsigned int shift;
	/* Counts that filled their slot. A key's total is the sum over these and @slots. */
	VEC(struct histogram_slot) full;
};

void histogram_init(struct histogram *histogram);
void histogram_deinit(struct histogram *histogram);
/* Adds @count, which is not 0. */
void histogram_add(struct histogram *histogram, struct histogram_key key, uint32_t count);
/* Adds @other's counts and frees it. */
void histogram_absorb(struct histogram *histogram, struct histogram *other);

static inline struct histogram_slot *histogram_home(const struct histogram *histogram,
						    struct histogram_key key)
{
	uint64_t hash = (key.wide * 0x9e3779b97f4a7c15) ^ (key.narrow * 0xd6e8feb86659fd93);

	return &histogram->slots[hash >> histogram->shift];
}

static inline void histogram_increment(struct histogram *histogram, struct histogram_key key)
{
	struct histogram_slot *slot = histogram_home(histogram, key);

	if (__builtin_expect(slot->wide == key.wide && slot->narrow == key.narrow &&
				     slot->count - 1 < UINT32_MAX - 1,
			     1))
		slot->count++;
	else
		histogram_add(histogram, key, 1);
}
