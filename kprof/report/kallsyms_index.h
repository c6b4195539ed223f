/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Functions from kallsyms or System.map, for a kernel or a module whose file was not found. */
#pragma once

#include "kprof/report/dso.h"

struct kallsyms_module {
	char *name;	    /* with its brackets */
	size_t first, last; /* the indexes of its lowest and highest symbols */
};

/* Zero-initialised means empty. */
struct kallsyms_index {
	/* By address. Each one's @file is the name of its module, or NULL in the kernel itself. */
	VEC(struct symbol) symbols;
	VEC(struct kallsyms_module) modules;
	struct strmap modules_by_name;
};

MUST_CHECK struct error *kallsyms_index_read(struct kallsyms_index *index, const char *path);
void kallsyms_index_deinit(struct kallsyms_index *index);

/* The address of one of the kernel's own symbols, or 0. */
uint64_t kallsyms_index_address(const struct kallsyms_index *index, const char *name);
/* The name of the module that has a function at @addr, or NULL. Sets @start to its first page. */
const char *kallsyms_index_module_at(const struct kallsyms_index *index, uint64_t addr,
				     uint64_t *start);

/*
 * These give @dso its symbols, which borrow their names from @index. The kernel's addresses become
 * offsets from its start, and that start is returned. @start is where the module was loaded.
 */
uint64_t kallsyms_index_fill_kernel(const struct kallsyms_index *index, struct dso *dso);
void kallsyms_index_fill_module(const struct kallsyms_index *index, struct dso *dso,
				uint64_t start);
