/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading and writing the numbers and records of 32-bit DWARF with 64-bit addresses. libdw cannot
 * write DWARF, and hides the order of line rows and the instructions of a frame, so this directory
 * has its own readers.
 */
#pragma once

#include <dwarf.h>

#include "lib/base/cursor.h"
#include "lib/base/vec.h"

#define DWARF_ADDRESS_SIZE 8
#define DWARF_OFFSET_SIZE 4

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	size_t shift = 0;
	uint8_t byte;

	do {
		byte = cursor_u8(cursor);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb(cursor, false);
}

/*
 * The result is unsigned, in two's complement, so that adding it to an address wraps without
 * overflow.
 */
static inline uint64_t cursor_sleb(struct cursor *cursor)
{
	return cursor_leb(cursor, true);
}

/* A number of up to eight bytes. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size, 1);
	uint64_t value = 0;

	for (size_t i = 0; bytes && i < size; i++)
		value |= (uint64_t)bytes[i] << (8 * i);
	return value;
}

/* Takes @size bytes as a cursor of their own. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor_take(cursor, size, 1);

	if (cursor->overrun)
		return (struct cursor){ .overrun = true };
	return cursor_over(start, size);
}

/* Takes a unit, table or frame entry, and returns what follows its length. */
static inline struct cursor cursor_record(struct cursor *cursor)
{
	return cursor_slice(cursor, cursor_u32(cursor));
}

static inline void put_bytes(byte_vec *out, const void *bytes, size_t size)
{
	if (size)
		vec_append(out, bytes, size);
}

static inline void put_number(byte_vec *out, uint64_t value, size_t size)
{
	put_bytes(out, &value, size);
}

static inline void put_u8(byte_vec *out, uint8_t value)
{
	vec_push(out, value);
}

static inline size_t uleb_size(uint64_t value)
{
	size_t size = 1;

	while (value >>= 7)
		size++;
	return size;
}

/* Writes exactly @size bytes, which must be at least uleb_size(). */
static inline void store_uleb(uint8_t *bytes, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++, value >>= 7)
		bytes[i] = (value & 0x7f) | (i + 1 < size ? 0x80 : 0);
}

static inline void put_uleb(byte_vec *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		put_u8(out, value | 0x80);
	put_u8(out, value);
}

static inline void put_sleb(byte_vec *out, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		put_u8(out, value | 0x80);
	put_u8(out, value & 0x7f);
}

/* Reserves a length field, and returns the offset that record_end() needs to fill it in. */
static inline size_t record_begin(byte_vec *out)
{
	put_number(out, 0, DWARF_OFFSET_SIZE);
	return out->len - DWARF_OFFSET_SIZE;
}

static inline void record_end(byte_vec *out, size_t start)
{
	store_u32(out->at + start, out->len - start - DWARF_OFFSET_SIZE);
}
