/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The code map: where each instruction of each rewritten function went. See docs/optimize.md. */
#pragma once

#include "lib/elf/image.h"

#define CODE_MAP_SECTION ".kprof.map"

/* The values are stored. */
enum move_kind {
	MOVE_COPY,     /* instructions that kept their length and meaning */
	MOVE_BRANCH,   /* a jcc, short tail call or static key's site, encoded anew */
	MOVE_INVERTED, /* a jcc with the opposite condition */
	MOVE_ADDED,    /* a new jump; @old_offset is the instruction that it leads to */
	MOVE_REMOVED,  /* an old jump or dead padding */
};

/* Offsets are from the function's start, which never moves. */
struct move {
	enum move_kind kind;
	uint32_t old_offset, old_length;
	uint32_t new_offset, new_length;
	uint32_t old_target; /* where a branch went within the old function, else 0 */
};

struct moved_function {
	uint64_t addr;
	uint64_t old_hash; /* code_hash() */
	uint32_t old_size, new_size;
	uint32_t cold_offset, cold_size; /* of the part in the reserved text, or 0 */
	VEC(struct move) moves;		 /* in the new order, then the removed ones */
};

struct code_map {
	byte_vec old_build_id;
	VEC(struct moved_function) functions; /* by address */
};

/*
 * Appends a move, at the end of the new code so far: that of the cold part, once @cold_offset is
 * set. Copies that follow each other merge.
 */
void moved_function_add(struct moved_function *function, struct move move);
/* The move that carried the old byte at @addr, or NULL. */
const struct move *moved_function_find(const struct moved_function *function, uint64_t addr);
/* The new address of the old byte at @addr, or 0 if it is gone. */
uint64_t moved_function_translate(const struct moved_function *function, uint64_t addr);

void code_map_encode(const struct code_map *map, byte_vec *bytes);
MUST_CHECK struct error *code_map_decode(struct code_map *map, const uint8_t *bytes, size_t size);
void code_map_deinit(struct code_map *map);
