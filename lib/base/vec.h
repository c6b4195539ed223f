/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A typed, growable array. Zero-initialised means empty. Growing moves the elements. */
#pragma once

#include "lib/base/util.h"

#define VEC(type)                 \
	struct {                  \
		typeof(type) *at; \
		size_t len, cap;  \
	}

/* Frees a local VEC when it goes out of scope. */
#define AUTO_VEC AUTO_FREE

#define vec_reserve(v, count) \
	((v)->at = vec_grow((v)->at, &(v)->cap, (v)->len + (count), sizeof(*(v)->at)))
#define vec_push(v, ...) (vec_reserve(v, 1), (void)((v)->at[(v)->len] = (__VA_ARGS__)), (v)->len++)
#define vec_append(v, items, count)                                                            \
	(vec_reserve(v, count), memcpy((v)->at + (v)->len, items, (count) * sizeof(*(v)->at)), \
	 (v)->len += (count))
#define vec_last(v) (&(v)->at[(v)->len - 1])
#define vec_free(v) (free((v)->at), (v)->at = NULL, (v)->len = (v)->cap = 0)
#define vec_for_each(item, v) \
	for (typeof(*(v)->at) *(item) = (v)->at; (item) && (item) < (v)->at + (v)->len; (item)++)
#define vec_sort(v, compare) \
	((v)->len ? qsort((v)->at, (v)->len, sizeof(*(v)->at), compare) : (void)0)

/*
 * For elements that start with a uint64_t key, such as an address: a stable sort, the index of
 * the first element whose key is at least @key, the element with that key, and the last element
 * whose key is at most @key. The last two give NULL when there is none.
 */
#define vec_sort_by_key(v) keyed_sort((v)->at, (v)->len, sizeof(*(v)->at))
#define vec_lower_bound(v, key) keyed_lower_bound((v)->at, (v)->len, sizeof(*(v)->at), key)
#define vec_find(v, key) ((typeof((v)->at))keyed_find((v)->at, (v)->len, sizeof(*(v)->at), key))
#define vec_floor(v, key) ((typeof((v)->at))keyed_floor((v)->at, (v)->len, sizeof(*(v)->at), key))

/* Visits the elements of a sorted vector whose key, named addr, lies in [@from, @to). */
#define vec_for_range(item, v, from, to)                                                      \
	for (typeof(*(v)->at) *(item) = (v)->len ? (v)->at + vec_lower_bound(v, from) : NULL; \
	     (item) && (item) < (v)->at + (v)->len && (item)->addr < (to); (item)++)

typedef VEC(uint8_t) byte_vec;
typedef VEC(uint64_t) u64_vec;

NEVER_NULL void *vec_grow(void *items, size_t *capacity, size_t needed, size_t size);
void keyed_sort(void *items, size_t count, size_t size);
size_t keyed_lower_bound(const void *items, size_t count, size_t size, uint64_t key);
const void *keyed_find(const void *items, size_t count, size_t size, uint64_t key);
const void *keyed_floor(const void *items, size_t count, size_t size, uint64_t key);
