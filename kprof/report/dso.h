/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One object that ran, such as the kernel, a module or a library, and the functions in it. */
#pragma once

#include "lib/base/text.h"
#include "lib/elf/image.h"
#include "lib/elf/source.h"
#include "lib/perfdata/maps.h"
#include "sections/table.h"

enum dso_kind {
	DSO_KERNEL,
	DSO_MODULE,
	DSO_BPF, /* one program */
	DSO_TRAMPOLINE,
	DSO_USER,
	DSO_UNKNOWN,
};

/* Why an address has no function. */
enum unresolved_reason {
	UNRESOLVED_NO_SYMBOL,
	UNRESOLVED_STRIPPED,
	UNRESOLVED_NO_FILE,
	UNRESOLVED_OTHER_BUILD,
	UNRESOLVED_NO_VMLINUX,
	UNRESOLVED_HIDDEN,
	UNRESOLVED_ANONYMOUS,
	UNRESOLVED_UNMAPPED_KERNEL,
	UNRESOLVED_UNMAPPED_USER,
	UNRESOLVED_NOT_FOUND,
	UNRESOLVED_CODE_DIFFERS,
	UNRESOLVED_COUNT
};

enum symbol_role {
	SYMBOL_PLAIN,
	SYMBOL_PREFIX,	/* padding that runs on into the next function */
	SYMBOL_HANDLER, /* entered by interrupts and exceptions */
	SYMBOL_STUB,	/* leads to one other function: a static call's or a PLT's */
	SYMBOL_RETPOLINE,
	SYMBOL_RETURN_THUNK,
};

/* A function as perf sees it: a label within one starts another. */
struct hist_entry {
	uint64_t addr;
	uint64_t size;
	uint64_t max_size; /* its size, and in a kernel the padding after it */
	const char *name;
	struct dso *dso;
	uint8_t role;	/* enum symbol_role */
	uint8_t rank;	/* of its symbol among aliases */
	bool continues; /* the one before runs on into it */

	uint64_t count; /* its samples, or the branches that start in it */
	uint64_t samples, calls, mispredicts, executed_bytes;
	double recorded; /* in a profile: @count before `kprof merge` scaled it */
};

struct table_site {
	uint64_t addr;
	uint32_t table, index;
};

struct named_addr {
	uint64_t addr;
	const struct symbol *symbol;
};

/*
 * Its addresses are those of its file or a placed module's. Without a file they are offsets from
 * its start. They are never those at run time, which would give away the KASLR slide.
 */
struct dso {
	enum dso_kind kind;
	uint32_t number; /* in its view */
	char *name;	 /* "vmlinux", "[xfs]", "libc.so.6" */
	char *recorded;	 /* its name in the recording, or NULL */
	struct recorded_id id;
	uint64_t base, end; /* around all of its code */

	struct image image; /* if one was found; it has the symbols of the next two as well */
	struct image debug, mini_debug;
	bool searched_debug;
	const char *symbols; /* where they came from, or NULL */
	enum unresolved_reason unresolved_reason;
	bool filtered_out; /* a page leaves it out, so places in it have no name */

	VEC(struct hist_entry) entries; /* by address */
	VEC(struct hist_entry) aliases; /* their other names */
	VEC(struct range) thunks;
	text_vec names;
	table_vec tables;
	VEC(struct table_site) sites;

	/* These are loaded when the first of its functions is annotated. */
	bool annotated;
	struct source *source;		  /* NULL without DWARF */
	VEC(struct named_addr) variables; /* by address; also a module's imports */

	uint64_t count, unresolved; /* all that counts in it, and the part in no function */
};

NEVER_NULL struct dso *dso_create(enum dso_kind kind, const char *name, const char *recorded);
void dso_destroy(struct dso *dso);
const char *dso_kind_name(enum dso_kind kind);

/* Borrows @name. A @size of 0 reaches to the next symbol, or to @limit. */
void dso_add_symbol(struct dso *dso, uint64_t addr, uint64_t size, uint64_t limit, const char *name,
		    uint8_t bind, bool typed);
/* Adds the code symbols of its image, and takes its bounds from there. */
void dso_add_image_symbols(struct dso *dso);
/* Turns the symbols into routines. */
void dso_finalize(struct dso *dso);

struct hist_entry *dso_find_entry(const struct dso *dso, uint64_t addr);
bool dso_is_thunk(const struct dso *dso, uint64_t addr);
/* The address of this offset in its file, or the offset if there is no file. */
uint64_t dso_offset_address(const struct dso *dso, uint64_t offset);
/* The x86-64 code of @entry, or NULL. */
const uint8_t *hist_entry_code(const struct hist_entry *entry);
/* The length of its name without any .cold suffix. */
size_t hist_entry_hot_length(const struct hist_entry *entry);

static inline bool hist_entry_has_run(const struct hist_entry *entry)
{
	return entry->count || entry->samples || entry->calls || entry->executed_bytes;
}

static inline bool hist_entry_is_thunk(const struct hist_entry *entry)
{
	return entry && entry->role >= SYMBOL_STUB;
}
