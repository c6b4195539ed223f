/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Functions from kallsyms or System.map, for a kernel or module whose file is not there. */
#pragma once

#include "kprof/report/dso.h"

struct ksym {
	uint64_t addr;
	char *name;
	const char *module; /* with its brackets; NULL in the kernel itself */
	char type;
};

/* Zero-initialised means empty. */
struct kallsyms_index {
	VEC(struct ksym) list; /* of code, by address */
	text_vec modules;
	struct strmap starts; /* for each module, the index of its first symbol plus 1 */
};

MUST_CHECK struct error *kallsyms_index_read(struct kallsyms_index *ksyms, const char *path);
void kallsyms_index_deinit(struct kallsyms_index *ksyms);

/* The address of one of the kernel's own symbols, or 0. */
uint64_t kallsyms_index_address(const struct kallsyms_index *ksyms, const char *name);
/* The lowest address of a module, or 0. */
uint64_t kallsyms_index_module_start(const struct kallsyms_index *ksyms, const char *module);
/* The module's symbol that is just under @addr, or NULL. */
const struct ksym *kallsyms_index_in_module_at(const struct kallsyms_index *ksyms, uint64_t addr);

/*
 * Gives a unit its routines, if there are any. @ksyms must outlast it. A kernel's addresses are
 * then offsets from its start, whose listed address is returned.
 */
uint64_t kallsyms_index_fill_kernel(const struct kallsyms_index *ksyms, struct dso *dso);
void kallsyms_index_fill_module(const struct kallsyms_index *ksyms, struct dso *dso,
				uint64_t start);
