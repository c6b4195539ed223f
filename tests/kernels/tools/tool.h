/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the tools of the kernel matrix share. */
#pragma once

#include <stdio.h>

#include "kprof/object/addr_map.h"

static inline int exit_status(struct error *error)
{
	int status = error ? (int)error->kind : 0;

	if (error)
		fprintf(stderr, "%s\n", error->message);
	error_free(error);
	return status;
}

static inline struct error *read_code_map(struct addr_map *map, const struct image *image)
{
	const struct section *section = code_map_section(image);

	if (!section || !section->data)
		return error_failed("%s: has no code map", image->path);
	return addr_map_decode(map, section->data, section->size);
}

/* Where the old byte at @addr is now, or 0 if it is gone. */
static inline uint64_t new_address(const struct addr_map *map, uint64_t addr)
{
	const struct move_ref *ref = addr_map_find_old(map, addr);

	return ref && ref->move->kind == MOVE_REMOVED ? 0 : addr_map_to_new(map, addr);
}
