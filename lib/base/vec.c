// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/vec.h"

#include "lib/base/cursor.h"

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
	if (items && needed <= *capacity)
		return items;
	*capacity = MAX(needed, *capacity * 2 + 8);
	return xreallocarray(items, *capacity, size);
}

static uint64_t key_at(const void *items, size_t index, size_t size)
{
	return load_u64((const uint8_t *)items + index * size);
}

static void sort_by_byte(const uint8_t *from, uint8_t *to, size_t count, size_t size, int byte)
{
	size_t next[256] = { 0 };

	for (size_t i = 0; i < count; i++)
		next[from[i * size + byte]]++;
	for (size_t value = 0, start = 0; value < 256; value++) {
		size_t members = next[value];

		next[value] = start;
		start += members;
	}
	for (size_t i = 0; i < count; i++)
		memcpy(to + next[from[i * size + byte]]++ * size, from + i * size, size);
}

/* A radix sort, because qsort() is not stable. Bytes that all keys share cost nothing. */
void keyed_sort(void *items, size_t count, size_t size)
{
	uint64_t varying = 0;
	bool sorted = true;

	for (size_t i = 1; i < count; i++) {
		varying |= key_at(items, i, size) ^ key_at(items, 0, size);
		sorted &= key_at(items, i - 1, size) <= key_at(items, i, size);
	}
	if (sorted)
		return;

	AUTO_FREE uint8_t *spare = xreallocarray(NULL, count, size);
	uint8_t *from = items, *to = spare;

	for (int byte = 0; byte < 8; byte++) {
		if (!(varying >> 8 * byte & 0xff))
			continue;
		sort_by_byte(from, to, count, size, byte);
		from = to;
		to = from == spare ? items : spare;
	}
	if (from != items)
		memcpy(items, from, count * size);
}

size_t keyed_lower_bound(const void *items, size_t count, size_t size, uint64_t key)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (key_at(items, middle, size) < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const void *keyed_find(const void *items, size_t count, size_t size, uint64_t key)
{
	size_t index = keyed_lower_bound(items, count, size, key);

	if (index == count || key_at(items, index, size) != key)
		return NULL;
	return (const uint8_t *)items + index * size;
}

const void *keyed_floor(const void *items, size_t count, size_t size, uint64_t key)
{
	size_t after = key == UINT64_MAX ? count : keyed_lower_bound(items, count, size, key + 1);

	return after ? (const uint8_t *)items + (after - 1) * size : NULL;
}
