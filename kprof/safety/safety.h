/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which functions may be rewritten, and how far each may reach. */
#pragma once

#include "kprof/object/func.h"
#include "kprof/safety/skip_reason.h"

/* The end of the padding that a function may grow into. It never passes a symbol. */
uint64_t room_end(const struct kernel *kernel, const struct function *function);
/* The end of the run of NOPs and int3 from @addr on, at most @limit. */
uint64_t padding_end(const struct kernel *kernel, uint64_t addr, uint64_t limit);

/* Only the compiler makes these: at the entry, or after its endbr64. */
bool has_ftrace_site(const struct kernel *kernel, const struct function *function);
/* REASON_PROTECTED or REASON_ASSEMBLY if its bytes must stay whatever they are. */
enum reason origin_obstacle(const struct kernel *kernel, const struct function *function);
/* Why no rewriter may move its code, for the sake of the way in which the kernel patches it. */
enum reason patch_obstacle(const struct body *body);
/* What in a function's own code, table entries and relocations keeps kprof from moving it. */
enum reason body_obstacle(const struct body *body, uint64_t room_end);
/* Decodes what the boot may copy to the site of an alternative, into the empty @insns. */
bool replacement_decode(const struct kernel *kernel, const struct site *site, insn_vec *insns);
/* Whether its last instruction is shown never to run on into what follows. */
bool stops_at_end(const struct body *body);
/* Whether each of its indirect jumps, also through a thunk or a return, is shown to leave it. */
bool indirect_jumps_leave(const struct body *body);

struct room {
	uint64_t addr, end;
	uint64_t referrer; /* the place of something that points inside, or 0 */
};

typedef VEC(struct room) room_vec;

/*
 * Finds what points past the first byte of each of @rooms, which are in .text and in order, other
 * than known tables, inroads and the function's own branches. It reads the relocations, and also
 * the code, since the assembler resolves references within a section by itself.
 */
void references_find(const struct kernel *kernel, room_vec *rooms);
/* Likewise finds the rooms whose addresses some code computes with, or that hold such code. */
void computed_addresses_find(const struct kernel *kernel, room_vec *rooms);
