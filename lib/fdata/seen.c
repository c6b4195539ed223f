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
	const uint32_t *offset = &seen->offsets.at[number];

	return offset[1] - offset[0] == length &&
	       memcmp(seen->bytes.at + offset[0], text, length) == 0;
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
	/* The files are sorted, so the text that was added after the last one often comes next. */
	if (seen->next + 1 < seen->offsets.len && is_text(seen, seen->next, text, length)) {
		*number = seen->next++;
		return true;
	}

	uint32_t found = seen->slots ? *find_slot(seen, text, length) : 0;

	if (!found)
		return false;
	seen->next = found;
	*number = found - 1;
	return true;
}

static void grow(struct seen_texts *seen)
{
	const uint32_t *offsets = seen->offsets.at;

	free(seen->slots);
	seen->mask = seen->mask * 2 | 1023;
	seen->slots = xcalloc(seen->mask + 1, sizeof(*seen->slots));
	for (size_t i = 1; i < seen->offsets.len; i++)
		*find_slot(seen, seen->bytes.at + offsets[i - 1], offsets[i] - offsets[i - 1]) = i;
}

bool seen_add(struct seen_texts *seen, const char *text, size_t length)
{
	if (!range_fits(seen->bytes.len, length, SEEN_MAX_BYTES))
		return false;
	if (!seen->offsets.len)
		vec_push(&seen->offsets, 0);
	if (seen->offsets.len >= seen->mask / 2)
		grow(seen);
	*find_slot(seen, text, length) = seen->offsets.len;
	vec_append(&seen->bytes, text, length);
	vec_push(&seen->offsets, seen->bytes.len);
	return true;
}

void seen_deinit(struct seen_texts *seen)
{
	vec_free(&seen->bytes);
	vec_free(&seen->offsets);
	free(seen->slots);
	*seen = (struct seen_texts){ 0 };
}
