/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state that the steps of a verification share. */
#pragma once

#include "kprof/safety/cold_text.h"
#include "kprof/verify/lockstep.h"
#include "kprof/verify/verify.h"

/* A function whose bytes differ. */
struct change {
	uint64_t addr, capacity_end;
	struct func old, new;
	struct lockstep walk;
	bool proven; /* the walk succeeded, so addresses can be translated */
};

/* A symbol of the reserved text whose bytes differ. */
struct cold_part {
	uint64_t addr, end;
	struct change *owner; /* the function that jumps there, or NULL */
};

struct verifier {
	const struct object *before, *after;
	struct verification *result;
	findings *findings;
	VEC(struct change) changes;	  /* by address */
	VEC(struct cold_part) cold_parts; /* by address */
	struct cold_text reserve;
	struct safety safety;
};

/* The change whose room or cold part holds @addr, or NULL. */
struct change *change_at(const struct verifier *verifier, uint64_t addr);
/* The new instruction that is paired with @old, or NULL. */
const struct insn *change_partner(const struct change *change, const struct insn *old);

/* For verify_functions(): joins a new body with its cold part, judges both, and reports strays. */
void split_attach(struct verifier *verifier, struct change *change);
void split_check(struct verifier *verifier, struct change *change);
void split_check_owners(struct verifier *verifier);

/* The steps, in order. The first finds the changes, and the second proves them. */
void verify_file(struct verifier *verifier);
void verify_functions(struct verifier *verifier);
void verify_sweep(struct verifier *verifier);
void verify_tables(struct verifier *verifier);
void verify_relocations(struct verifier *verifier);
void verify_unwind(struct verifier *verifier);
void verify_code_map(struct verifier *verifier);
