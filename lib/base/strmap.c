// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/strmap.h"

#include "lib/base/cursor.h"

struct strmap_slot {
	const char *key;
	uint64_t hash;
	size_t value;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static uint64_t hash_text(const char *text)
{
	size_t left = strlen(text);
	uint64_t hash = left, tail = 0;

	for (; left >= 8; left -= 8, text += 8)
		hash = mix(hash, load_u64(text));
	while (left--)
		tail = tail << 8 | (unsigned char)text[left];
	return mix(mix(hash, tail), 0);
}

static struct strmap_slot *probe(const struct strmap *map, const char *key, uint64_t hash)
{
	for (size_t i = hash;; i++) {
		struct strmap_slot *slot = &map->slots[i & (map->cap - 1)];

		if (!slot->key || (slot->hash == hash && strcmp(slot->key, key) == 0))
			return slot;
	}
}

void strmap_reserve(struct strmap *map, size_t count)
{
	struct strmap old = *map;

	while (map->cap - map->cap / 4 <= count)
		map->cap = map->cap ? map->cap * 2 : 16;
	if (map->cap == old.cap)
		return;
	map->slots = xcalloc(map->cap, sizeof(*map->slots));
	for (size_t i = 0; i < old.cap; i++)
		if (old.slots[i].key)
			*probe(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
	free(old.slots);
}

size_t *strmap_put(struct strmap *map, const char *key)
{
	strmap_reserve(map, map->len + 1);

	uint64_t hash = hash_text(key);
	struct strmap_slot *slot = probe(map, key, hash);

	if (!slot->key) {
		*slot = (struct strmap_slot){ .key = key, .hash = hash };
		map->len++;
	}
	return &slot->value;
}

const size_t *strmap_get(const struct strmap *map, const char *key)
{
	const struct strmap_slot *slot = map->cap ? probe(map, key, hash_text(key)) : NULL;

	return slot && slot->key ? &slot->value : NULL;
}

void strmap_deinit(struct strmap *map)
{
	free(map->slots);
	*map = (struct strmap){ 0 };
}
