/* SPDX-License-Identifier: GPL-2.0-or-later */
/* BTF names no code address. It does give the offset of each per-CPU variable in its section. */
#pragma once

#include "lib/elf/image.h"

/*
 * Gives the variables in the BTF @bytes, which were read from @path, the offsets that they have in
 * @link. That must be another link of the same objects. No type changes its number.
 */
MUST_CHECK struct error *btf_place_variables(byte_vec *bytes, const char *path,
					     const struct image *link);
