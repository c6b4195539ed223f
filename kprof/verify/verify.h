/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Proves from two files alone that the second is the same program as the first. The verifier
 * shares file readers with the optimiser and none of its decisions. See docs/verify.md.
 */
#pragma once

#include "lib/base/findings.h"
#include "lib/elf/image.h"

/* Starts zero-initialised. */
struct verification {
	findings findings; /* any error means no; the addresses are those of the first file */
	/* What was rewritten or moved, and checked. */
	size_t functions, instructions, table_entries, relocations;
};

/*
 * Takes two linked files, or two relocatable ones that module_place() has laid out with
 * PLACE_APART. Everything in those has an address too, so both kinds are checked by the same rules.
 * It fails only if a file is too damaged to compare.
 */
MUST_CHECK struct error *verify_images(struct verification *result, const struct image *before,
				       const struct image *after);
void verification_deinit(struct verification *result);
