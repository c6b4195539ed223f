/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stubs through which an x86-64 program calls its libraries. They have no symbols. */
#pragma once

#include "lib/elf/image.h"

struct plt_stub {
	uint64_t addr, size;
	const char *import; /* within the file; NULL for an IFUNC of the file's own */
	uint64_t resolver;  /* of that IFUNC */
};

typedef VEC(struct plt_stub) plt_stub_vec;

void plt_find_stubs(plt_stub_vec *stubs, const struct image *image);
