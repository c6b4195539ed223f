/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An ELF file with code in it: a kernel, a module or a program. Opening one reads only its image,
 * and each command then loads the parts that it needs.
 */
#pragma once

#include "arch/x86/insn.h"
#include "arch/x86/relocs.h"
#include "kprof/object/addr_map.h"
#include "kprof/object/bat.h"
#include "lib/base/text.h"
#include "lib/elf/symtab.h"
#include "orc/orc.h"
#include "sections/table.h"

/* The kernel, its modules and the code that it generates all run in the top 2 GiB. */
#define KERNEL_BASE 0xffffffff80000000

#define PLT_SUFFIX "@PLT"

/* One address field of one entry of the kernel's tables. */
struct site {
	uint64_t addr;	/* that the field names */
	uint64_t other; /* that the entry's other field names, or 0 if it has only one */
	uint32_t index; /* of the entry */
	uint16_t table; /* an index into object.tables */
	uint8_t field;	/* FIELD_SITE or FIELD_TARGET */
	uint8_t window; /* how many bytes an alternative or a paravirt patch replaces at @addr */
};

/* Zero-initialised means closed. It points into itself, so it cannot be copied. */
struct object {
	struct image image;
	bool is_kernel; /* its code is at a kernel's addresses */

	/* From object_load_symtab(). */
	struct symtab symtab;
	text_vec plt_names;

	/* From bat_read(), for a program that BOLT rewrote. */
	bat_vec bat;

	/* From object_load_sites(). */
	table_vec tables;
	VEC(struct site) sites; /* by address */

	/* From addr_map_read() or object_restore(). */
	struct addr_map map;
	bool is_restored; /* the functions, code and sites are those from before the rewrite */

	/* From kernel_load(), which also loads the symtab and all sites. */
	const struct section *text; /* NULL for a relocatable file */
	struct range core_text;	    /* .text, or all of such a file's code but its init code */
	reloc_vec relocs;
	struct orc_table orc;
	struct error *orc_error; /* why @orc is empty although the kernel has its sections */
};

/* Call object_close() even after an error. */
MUST_CHECK struct error *object_open(struct object *object, const char *path);
/* The same for a zeroed @object whose image the caller has opened. */
void object_init(struct object *object);
void object_close(struct object *object);

void object_load_symtab(struct object *object);
/* Finds all tables, and lists the sites of the kinds in the set, which is made of TABLE_BIT()s. */
void object_load_sites(struct object *object, uint32_t table_set);
/*
 * If kprof rewrote the object, makes it read like the original, which is rebuilt from the code
 * map. Load the symtab and the sites first. Padding may differ.
 */
MUST_CHECK struct error *object_restore(struct object *object);

/* The bytes of [addr, addr + size), or NULL. Unlike image_bytes(), it gives restored code. */
const uint8_t *object_code(const struct object *object, uint64_t addr, uint64_t size);
/* Decodes the one instruction at @addr. False if there is none. */
bool object_insn_at(const struct object *object, uint64_t addr, struct insn *insn);
/* Replaces @insns with those of @range, as insns_decode() does. */
bool object_decode(const struct object *object, struct range range, insn_vec *insns);

static inline bool object_is_relocatable(const struct object *object)
{
	return object->image.type == ET_REL;
}

static inline bool object_is_module(const struct object *object)
{
	return object_is_relocatable(object) && !image_is_kernel_object(&object->image);
}

/* The undefined symbol to which module_place() gave the address @addr, or NULL. */
const struct symbol *object_import_at(const struct object *object, uint64_t addr);

/* The function that holds @addr, or else the import there; or NULL. */
static inline const struct symbol *object_callee_at(const struct object *object, uint64_t addr)
{
	const struct symbol *function = function_at(&object->symtab, addr);

	return function ? function : object_import_at(object, addr);
}

/* Whether a relocation, other than R_X86_64_NONE, fills the field at @addr. */
bool object_has_reloc_at(const struct object *object, uint64_t addr);

/* The entry of table @id whose site is @addr, or NULL. */
const struct site *object_site(const struct object *object, enum table_id id, uint64_t addr);

static inline const struct table *site_table(const struct object *object, const struct site *site)
{
	return &object->tables.at[site->table];
}

/* An entry's two addresses, whichever of them @site stands for. */
static inline uint64_t site_source(const struct site *site)
{
	return site->field == FIELD_SITE ? site->addr : site->other;
}

static inline uint64_t site_target(const struct site *site)
{
	return site->field == FIELD_SITE ? site->other : site->addr;
}

/* Where the replacement is, for a site of the table of alternatives. */
struct range site_replacement(const struct object *object, const struct site *site);
