/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The code that a kernel had before kprof rewrote it, rebuilt from the code map. */
#pragma once

#include "kprof/object/addr_map.h"
#include "lib/elf/symtab.h"

/* A removed jump or padding, at its old address. */
struct removal {
	uint64_t addr;
	uint64_t next; /* where it led */
	bool jumps;
};

/* One move, at its new address. */
struct piece {
	uint64_t addr;
	const struct move *move;
	const struct moved_function *function;
};

struct restored {
	uint64_t addr;
	const struct moved_function *map;
	uint8_t *code; /* padding may differ, and so may RIP-relative operands */
};

/* Zero-initialised means that nothing was rewritten. Each list is by address. */
struct restoration {
	struct code_map map;
	VEC(struct piece) pieces;
	VEC(struct removal) removals;
	VEC(struct restored) functions;
};

/* Gives @functions their old sizes. Call restoration_deinit() even after an error. */
MUST_CHECK struct error *restoration_init(struct restoration *restoration,
					  struct functions *functions);
void restoration_deinit(struct restoration *restoration);

/* The piece that holds the new address @addr, or NULL. */
const struct piece *restoration_piece(const struct restoration *restoration, uint64_t addr);
/* The old address of what is now at @addr. An added jump stands for the place that it leads to. */
uint64_t restoration_address(const struct restoration *restoration, uint64_t addr);
/* The function that held the old address @addr, if it was rewritten; or NULL. */
const struct restored *restoration_function(const struct restoration *restoration, uint64_t addr);

static inline uint64_t piece_end(const struct piece *piece)
{
	return piece->addr + piece->move->new_length;
}

static inline uint64_t piece_old_addr(const struct piece *piece)
{
	return piece->function->addr + piece->move->old_offset;
}

static inline uint64_t piece_old_end(const struct piece *piece)
{
	return piece_old_addr(piece) + piece->move->old_length;
}

/* Where its branch went within the old function, or 0. */
static inline uint64_t piece_old_target(const struct piece *piece)
{
	return piece->move->old_target ? piece->function->addr + piece->move->old_target : 0;
}
