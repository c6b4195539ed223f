/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A hash table from strings, which it borrows, to numbers. Zero-initialised means empty. */
#pragma once

#include "lib/base/util.h"

struct strmap {
	struct strmap_slot *slots;
	size_t len, cap;
};

/* Reserves space for @count keys in all. */
void strmap_reserve(struct strmap *map, size_t count);
/* The value for @key, added as 0 if new. The pointer lasts until the next addition. */
size_t *strmap_put(struct strmap *map, const char *key);
/* The value for @key, or NULL. */
const size_t *strmap_get(const struct strmap *map, const char *key);
void strmap_deinit(struct strmap *map);
