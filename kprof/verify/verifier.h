/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state that the steps of a verification share. */
#pragma once

#include "kprof/kernel/lockstep.h"
#include "kprof/verify/verify.h"

/* A function whose bytes differ. */
struct change {
	uint64_t addr, room_end;
	struct body old, new;
	struct lockstep walk;
	bool proven; /* the walk succeeded, so addresses can be translated */
};

struct verifier {
	const struct kernel *before, *after;
	struct verification *result;
	findings *findings;
	VEC(struct change) changes; /* by address */
};

/* The change whose room holds @addr, or NULL. */
struct change *change_at(const struct verifier *verifier, uint64_t addr);
/* The new instruction that is paired with @old, or NULL. */
const struct insn *change_partner(const struct change *change, const struct insn *old);

/* The steps, in order. The first finds the changes, and the second proves them. */
void verify_file(struct verifier *verifier);
void verify_functions(struct verifier *verifier);
void verify_sweep(struct verifier *verifier);
void verify_tables(struct verifier *verifier);
void verify_relocations(struct verifier *verifier);
void verify_unwind(struct verifier *verifier);
void verify_code_map(struct verifier *verifier);
