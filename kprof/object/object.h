/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A linked x86-64 kernel, with everything in it that names a code address. */
#pragma once

#include "arch/x86/insn.h"
#include "lib/elf/relocs.h"
#include "lib/elf/source.h"
#include "lib/elf/symtab.h"
#include "orc/orc.h"
#include "sections/table.h"

/* One address field of one table entry. */
struct site {
	uint64_t addr; /* that it names */
	uint32_t index;
	uint16_t table; /* an index into kernel.tables */
	uint8_t field;
};

/* static_cpu_has() tests its feature here until the alternatives are applied. */
#define FEATURE_TESTS_SECTION ".altinstr_aux"

/* A jump into the middle of a function, from its .cold part or from one of its alternatives. */
struct inroad {
	uint64_t addr;	/* that it leads to */
	uint64_t field; /* of its 32-bit displacement */
};

/* Most kernels never need their DWARF read, so it is opened on first use. */
struct lazy_source {
	bool tried;
	struct source *source; /* or NULL */
};

/* It points into itself, so it cannot be copied. */
struct kernel {
	struct image image;
	struct functions functions;
	table_vec tables;
	VEC(struct site) sites;	    /* by address */
	VEC(struct inroad) inroads; /* by address */
	struct orc_table orc;
	struct error *orc_error; /* why @orc is empty though the kernel has the sections */
	reloc_vec relocs;
	const struct section *text;
	bool short_static_keys; /* some site has two bytes, so the kernel can patch such sites */
	bool marks_assembly; /* the linker gave assembly objects file symbols, which not all do */
	struct lazy_source *debug;
};

/* Fails for any other kind of file, and says what it is. Needs kernel_close() either way. */
MUST_CHECK struct error *kernel_open(struct kernel *kernel, const char *path);
/* The same for a zeroed @kernel whose image the caller has opened. */
MUST_CHECK struct error *kernel_load(struct kernel *kernel);
void kernel_close(struct kernel *kernel);

/* Fails unless every table could be read and ORC is in order. */
MUST_CHECK struct error *kernel_require_sound(const struct kernel *kernel);

#define RELOCATIONS_REMEDY                                                                         \
	"`make kernel-bolt KERNEL=DIR` gets them by itself. By hand: from Linux 6.15 use "         \
	"vmlinux.unstripped; before that, `rm .vmlinux.cmd && make cmd_strip_relocs= vmlinux` in " \
	"the build folder. The kernel needs CONFIG_RANDOMIZE_BASE to have them at all"

bool kernel_has_relocs(const struct kernel *kernel);
/* Whether kprof or BOLT has rewritten it. */
bool kernel_is_rewritten(const struct kernel *kernel);
/* Whether a relocation at @addr is stale because the build sorted the table that holds it. */
bool kernel_sorted_at(const struct kernel *kernel, uint64_t addr);
/* Whether @addr is where some table stores an address field. */
bool kernel_field_at(const struct kernel *kernel, uint64_t addr);

/* The entry of table @id whose site is @addr, or NULL. */
const struct site *kernel_site(const struct kernel *kernel, enum table_id id, uint64_t addr);

/* Fills in @kernel->inroads, as part of loading. */
void kernel_find_inroads(struct kernel *kernel);
/* Where the jump leads whose 32-bit displacement is stored at @field, or 0. */
uint64_t kernel_jump_target(const struct kernel *kernel, uint64_t field);
/* Whether an inroad's displacement is stored at @field. */
bool kernel_inroad_at(const struct kernel *kernel, uint64_t field);
/* Whether @site is that of an alternative whose whole replacement is a jump. */
bool kernel_replaces_with_jump(const struct kernel *kernel, const struct site *site);

static inline const struct table *site_table(const struct kernel *kernel, const struct site *site)
{
	return &kernel->tables.at[site->table];
}
