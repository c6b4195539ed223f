// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/fdata/seen.h"

#include "lib/base/cursor.h"

/* The set only saves time, and each thread has its own, so it may not take much memory. */
#define SEEN_MAX_BYTES ((size_t)16 << 20)

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static uint64_t hash_bytes(const char *text, size_t length)
{
	uint64_t hash = length, last = 0;

	for (size_t at = 0; at + 8 < length; at += 8)
		hash = mix(hash, load_u64(text + at));
	if (length >= 8)
		last = load_u64(text + length - 8);
	else
		memcpy(&last, text, length);
	return mix(mix(hash, last), 0);
}

static bool is_text(const struct seen_texts *seen, size_t number, const char *text, size_t length)
{
	const struct seen_text *known = &seen->list.at[number];

	return known->length == length && memcmp(seen->bytes.at + known->offset, text, length) == 0;
}

/* The slot that has the text, or else the empty one where it belongs. */
static uint32_t *find_slot(const struct seen_texts *seen, const char *text, size_t length)
{
	for (size_t i = hash_bytes(text, length);; i++) {
		uint32_t *slot = &seen->slots[i & seen->mask];

		if (!*slot || is_text(seen, *slot - 1, text, length))
			return slot;
	}
}

bool seen_find(struct seen_texts *seen, const char *text, size_t length, size_t *number)
{
	if (!seen->list.len)
		return false;

	/* The files are sorted, so a line is mostly followed by the same one as last time. */
	uint32_t *follower = &seen->list.at[seen->last].follower;

	if (!is_text(seen, *follower, text, length)) {
		uint32_t found = *find_slot(seen, text, length);

		if (!found)
			return false;
		*follower = found - 1;
	}
	*number = seen->last = *follower;
	return true;
}

static void grow(struct seen_texts *seen)
{
	free(seen->slots);
	seen->mask = seen->mask * 2 | 1023;
	seen->slots = xcalloc(seen->mask + 1, sizeof(*seen->slots));
	vec_for_each(known, &seen->list)
		*find_slot(seen, seen->bytes.at + known->offset, known->length) =
			known - seen->list.at + 1;
}

bool seen_add(struct seen_texts *seen, const char *text, size_t length)
{
	if (!range_fits(seen->bytes.len, length, SEEN_MAX_BYTES))
		return false;
	if (seen->list.len >= seen->mask / 2)
		grow(seen);
	*find_slot(seen, text, length) = seen->list.len + 1;
	vec_push(&seen->list, (struct seen_text){ .offset = seen->bytes.len, .length = length });
	vec_append(&seen->bytes, text, length);
	return true;
}

void seen_deinit(struct seen_texts *seen)
{
	vec_free(&seen->bytes);
	vec_free(&seen->list);
	free(seen->slots);
	*seen = (struct seen_texts){ 0 };
}
