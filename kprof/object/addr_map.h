/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where each instruction of each rewritten function went. An optimised kernel stores this as its
 * code map, whose format is in docs/optimize.md.
 */
#pragma once

#include "lib/elf/image.h"

#define CODE_MAP_SECTION ".kprof.map"
/* The name in vmlinux.o. It counts as debug information, which a bzImage leaves out. */
#define KERNEL_CODE_MAP_SECTION ".debug.kprof.map"
#define CODE_MAP_REMEDY "give the vmlinux as kprof wrote it, or as its debug package has it"

/* The values are stored. */
enum move_kind {
	MOVE_COPY,     /* instructions that kept their length and meaning */
	MOVE_BRANCH,   /* a jcc, short tail call or static key's site, encoded anew */
	MOVE_INVERTED, /* a jcc with the opposite condition */
	MOVE_ADDED,    /* a new jump; @old_addr is the instruction that it leads to */
	MOVE_REMOVED,  /* an old jump, or padding that never ran */
};

struct move {
	enum move_kind kind;
	uint32_t old_length, new_length;
	uint64_t old_addr, new_addr;
	uint64_t old_target; /* where a branch went within the old function, otherwise 0 */
};

struct moved_func {
	uint64_t addr; /* of the old function */
	uint32_t old_size;
	bool is_prefix;	   /* it is the padding before the next function, which moved with that */
	uint64_t old_hash; /* from code_hash() */
	struct range hot, cold; /* the new code; @cold is all zero unless it was split */
	VEC(struct move) moves; /* in the new order, then the removed ones */
	uint8_t *old_code;	/* NULL until object_restore() rebuilds it */
};

/* An entry of an index of moves. */
struct move_ref {
	uint64_t addr;
	const struct move *move;
	const struct moved_func *func;
};

/* Addresses that a rewritten function had before, has now, or both. */
struct touched_range {
	uint64_t addr, end;
	const struct moved_func *func; /* NULL for a part at a new place, where no old code was */
};

/* Where one symbol is in two links of a kernel. */
struct symbol_pair {
	uint64_t addr, other;
};

typedef VEC(struct symbol_pair) symbol_pair_vec;

/* Zero-initialised means that nothing moved. Each list is sorted by address. */
struct addr_map {
	byte_vec old_build_id;
	VEC(struct moved_func) funcs;

	/* Set by addr_map_index(). */
	size_t function_count;	     /* of @funcs, without the prefixes */
	VEC(struct move_ref) by_old; /* all moves but the added jumps */
	VEC(struct move_ref) by_new; /* all moves but the removed ones */
	VEC(struct move_ref) added;  /* by the old address that each leads to */
	VEC(struct touched_range) touched;

	/* Set by addr_map_rebase(), for all that is in no rewritten function. */
	symbol_pair_vec old_symbols, new_symbols;
};

static inline uint64_t move_old_end(const struct move *move)
{
	return move->old_addr + move->old_length;
}

static inline uint64_t move_new_end(const struct move *move)
{
	return move->new_addr + move->new_length;
}

/* Building a map. */

/* A function with no moves yet. Its new code starts at @addr too, unless the caller sets @hot. */
struct moved_func moved_func_at(uint64_t addr, uint32_t old_size);
/*
 * Places @move after the function's new code so far, which is in the cold part once that has an
 * address. Copies that follow each other become one move.
 */
void moved_func_add(struct moved_func *func, struct move move);
/* Call this whenever the functions have changed. The look-ups below need it. */
void addr_map_index(struct addr_map *map);
void addr_map_deinit(struct addr_map *map);

/* The stored form. Both readers index the map. */

/* The section under either of its names, or NULL. */
const struct section *code_map_section(const struct image *image);

/* The form for a linked file, in which no function has moved or is split. */
void addr_map_encode(const struct addr_map *map, byte_vec *bytes);
/* The form for a relocatable file. Appends to @fields the offset of each 8-byte address in it. */
void addr_map_encode_relocatable(const struct addr_map *map, byte_vec *bytes, u64_vec *fields);
MUST_CHECK struct error *addr_map_decode(struct addr_map *map, const uint8_t *bytes, size_t size);
/* Leaves @map empty if @image has no code map. */
MUST_CHECK struct error *addr_map_read(struct addr_map *map, const struct image *image);

/*
 * A kernel that was optimised before its link has all its code and data at other addresses than the
 * unoptimised kernel. This makes the old addresses of its map those of @original, by pairing the
 * symbols. For any other @optimized file it does nothing. Ranges cannot be looked up afterwards.
 */
void addr_map_rebase(struct addr_map *map, const struct image *original,
		     const struct image *optimized);
/* Whether any function has left its place. */
bool addr_map_has_moved_funcs(const struct addr_map *map);

/* Looking up addresses. One that is in no rewritten function keeps its distance from its symbol. */

/* The rewritten function that held the old address, or NULL. */
const struct moved_func *addr_map_func(const struct addr_map *map, uint64_t old_addr);
/* The move that holds the old or the new address, or NULL. */
const struct move_ref *addr_map_find_old(const struct addr_map *map, uint64_t old_addr);
const struct move_ref *addr_map_find_new(const struct addr_map *map, uint64_t new_addr);
/* Where control now continues that reached @old_addr. For a removed jump, that is its target. */
uint64_t addr_map_to_new(const struct addr_map *map, uint64_t old_addr);
/* The new end of the instruction that ended at @old_addr, such as a call's return address. */
uint64_t addr_map_end_to_new(const struct addr_map *map, uint64_t old_addr);
/* The old address of what is now at @new_addr. For an added jump, that is its target. */
uint64_t addr_map_to_old(const struct addr_map *map, uint64_t new_addr);

/* Looking up ranges. */

enum moved_range_kind {
	MOVED_BYTES,   /* byte for byte what was at @old */
	MOVED_BRANCH,  /* the one instruction that was at @old, encoded anew */
	MOVED_JUMP,    /* an added jump, which shares the debug state of its target at @old */
	MOVED_PADDING, /* the bytes that a function gave up by shrinking */
};

struct moved_range {
	uint64_t addr, end, old;
	enum moved_range_kind kind;
};

typedef VEC(struct moved_range) moved_range_vec;

/* Whether the rewrite changed the old range, or its one address if it is empty. */
bool addr_map_touches(const struct addr_map *map, uint64_t begin, uint64_t end);
/* Replaces @ranges with all that the old range has become, sorted by address. */
void addr_map_ranges(const struct addr_map *map, uint64_t begin, uint64_t end,
		     moved_range_vec *ranges);
