/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Functions from kallsyms or System.map, for a kernel or module whose file is not there. */
#pragma once

#include "kprof/report/unit.h"

struct ksym {
	uint64_t addr;
	char *name;
	const char *module; /* with its brackets; NULL in the kernel itself */
	char type;
};

/* Zero-initialised means empty. */
struct ksyms {
	VEC(struct ksym) list; /* of code, by address */
	text_vec modules;
	struct strmap starts; /* for each module, the index of its first symbol plus 1 */
};

MUST_CHECK struct error *ksyms_read(struct ksyms *ksyms, const char *path);
void ksyms_deinit(struct ksyms *ksyms);

/* The address of one of the kernel's own symbols, or 0. */
uint64_t ksyms_address(const struct ksyms *ksyms, const char *name);
/* The lowest address of a module, or 0. */
uint64_t ksyms_module_start(const struct ksyms *ksyms, const char *module);
/* The module's symbol that is just under @addr, or NULL. */
const struct ksym *ksyms_in_module_at(const struct ksyms *ksyms, uint64_t addr);

/*
 * Gives a unit its routines, if there are any. @ksyms must outlast it. A kernel's addresses are
 * then offsets from its start, whose listed address is returned.
 */
uint64_t ksyms_fill_kernel(const struct ksyms *ksyms, struct unit *unit);
void ksyms_fill_module(const struct ksyms *ksyms, struct unit *unit, uint64_t start);
