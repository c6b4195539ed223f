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

static inline struct error *read_code_map(struct code_map *map, const struct image *image)
{
	const struct section *section = image_section(image, CODE_MAP_SECTION);

	if (!section || !section->data)
		return error_failed("%s: has no code map", image->path);
	return code_map_decode(map, section->data, section->size);
}

/* The function that held the old byte at @addr, if it was rewritten. */
static inline const struct moved_function *rewritten_at(const struct code_map *map, uint64_t addr)
{
	const struct moved_function *function = vec_floor(&map->functions, addr);

	return function && addr - function->addr < function->old_size ? function : NULL;
}

/* Where the old byte at @addr is now, or 0 if it is gone. */
static inline uint64_t new_address(const struct code_map *map, uint64_t addr)
{
	const struct moved_function *function = rewritten_at(map, addr);

	return function ? moved_function_translate(function, addr) : addr;
}
