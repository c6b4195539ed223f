/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Little-endian binary data: unaligned loads and stores, and a bounds-checked reader. */
#pragma once

#include "lib/base/util.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "kprof needs a little-endian host");

/* A read past the end gives zero or NULL and sets @overrun, so one test serves many reads. */
struct cursor {
	const uint8_t *at, *end;
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .at = bytes, .end = size ? (const uint8_t *)bytes + size : bytes };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

/* Steps over @count items of @size bytes and returns the first. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t count, size_t size)
{
	const uint8_t *start = cursor->at;
	uint64_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes > cursor_left(cursor)) {
		cursor->overrun = true;
		cursor->at = cursor->end;
		return NULL;
	}
	if (bytes)
		cursor->at += bytes;
	return start;
}

/* Defines load_uN() and store_uN(), for bytes whose bounds are already checked, and cursor_uN(). */
#define DEFINE_ACCESSORS(bits)                                              \
	static inline uint##bits##_t load_u##bits(const void *bytes)        \
	{                                                                   \
		uint##bits##_t value;                                       \
		memcpy(&value, bytes, sizeof(value));                       \
		return value;                                               \
	}                                                                   \
	static inline void store_u##bits(void *bytes, uint##bits##_t value) \
	{                                                                   \
		memcpy(bytes, &value, sizeof(value));                       \
	}                                                                   \
	static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)  \
	{                                                                   \
		const uint8_t *bytes = cursor_take(cursor, 1, (bits) / 8);  \
		return bytes ? load_u##bits(bytes) : 0;                     \
	}

DEFINE_ACCESSORS(8)
DEFINE_ACCESSORS(16)
DEFINE_ACCESSORS(32)
DEFINE_ACCESSORS(64)

/* A signed 32-bit field, widened so that it can be added to an address. */
static inline uint64_t load_s32(const void *bytes)
{
	return (uint64_t)(int64_t)(int32_t)load_u32(bytes);
}
