/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Is a rewritten kernel the same program as the original? Judged from the two files alone. */
#pragma once

#include "kprof/object/object.h"
#include "lib/base/findings.h"

/* Zero-initialised. */
struct verification {
	findings findings; /* any error means no; addresses are within the same function in both */
	size_t functions, instructions, table_entries,
		relocations; /* changed or moved, and checked */
};

/* Fails only if @before is too damaged to judge by. */
MUST_CHECK struct error *verify_kernels(struct verification *result, const struct object *before,
					const struct object *after);
void verification_deinit(struct verification *result);
