/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A dso, as in perf, is one thing that had code in a recording: the kernel, a module, a BPF
 * program, a program or a library. Its file may not have been found.
 */
#pragma once

#include "kprof/object/object.h"
#include "lib/base/text.h"
#include "lib/dwarf/source.h"
#include "lib/perfdata/maps.h"

enum dso_kind {
	DSO_KERNEL,
	DSO_MODULE,
	DSO_BPF, /* one BPF program */
	DSO_TRAMPOLINE,
	DSO_USER,
	DSO_UNKNOWN,
};

/* Why an address is in no known function. summary.c has the text for each. */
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

/* If the aliases of a function have different roles, the later one here wins. */
enum symbol_role {
	SYMBOL_PLAIN,
	SYMBOL_PREFIX,	/* padding whose code falls through into the next function */
	SYMBOL_HANDLER, /* entered by interrupts and exceptions */
	SYMBOL_STUB,	/* a static call's trampoline or a PLT entry, which has one target */
	SYMBOL_RETPOLINE,
	SYMBOL_RETURN_THUNK,
};

/* The counts of one function. */
struct hist_entry {
	const struct symbol *symbol;
	struct dso *dso;
	enum symbol_role role;

	uint64_t count; /* its samples, or the branches that start in it */
	uint64_t samples, calls, mispredicts, executed_bytes;
	double recorded; /* in a profile: @count before `kprof merge` scaled it */
};

/*
 * Its addresses are those in its file, or for a module those from module_place(). Without a file
 * they are offsets from its start. They are never run-time addresses, which would give away the
 * KASLR slide.
 */
struct dso {
	enum dso_kind kind;
	uint32_t number; /* its index in the view */
	char *name;	 /* "vmlinux", "[xfs]", "libc.so.6" */
	char *recorded;	 /* its name in the recording, or NULL */
	struct recorded_id id;
	uint64_t base, end; /* all of its code lies between these */

	/* Without a file the image is closed, but the symtab may still have perf's index. */
	struct object object;
	/* Its debug file and its .gnu_debugdata. Their symbols are added to the object's image. */
	struct image debug, mini_debug;
	bool searched_debug;
	const char *symbols; /* where they came from, such as "symtab"; NULL if it has none */
	text_vec plt_names;

	VEC(struct hist_entry) entries; /* one for each of object.symtab.perf_functions */
	range_vec thunks;		/* where the entries that are thunks lie */
	uint64_t count;
	uint64_t unresolved; /* the part of @count that is in no function */
	enum unresolved_reason unresolved_reason;
	bool filtered_out; /* the page must not name it or anything in it */

	/* These are loaded when the first of its functions is annotated. */
	bool annotated;
	struct source *source;		  /* NULL without DWARF */
	VEC(struct symbol_ref) variables; /* by address; also a module's imports */
};

NEVER_NULL struct dso *dso_create(enum dso_kind kind, const char *name, const char *recorded);
void dso_destroy(struct dso *dso);
const char *dso_kind_name(enum dso_kind kind);

/* Creates the entries, once all symbols have been added with symtab_add_perf(). */
void dso_create_entries(struct dso *dso);
/* Adds the symbols of its image, takes its bounds from there, and creates the entries. */
void dso_load_symbols(struct dso *dso);
/* Loads the symbols anew, after object_restore() has changed them. */
void dso_reload_symbols(struct dso *dso);
/* Closes its file, and forgets its symbols. */
void dso_unload(struct dso *dso);

struct hist_entry *dso_find_entry(const struct dso *dso, uint64_t addr);
bool dso_is_thunk(const struct dso *dso, uint64_t addr);
/* The address of a mapping's @offset, or UINT64_MAX if the dso's file has no code there. */
uint64_t dso_offset_address(const struct dso *dso, uint64_t offset);

/* Whether the function's code is known, and is for x86-64. */
bool hist_entry_has_code(const struct hist_entry *entry);
/* The length of its name without any .cold suffix. */
size_t hist_entry_hot_length(const struct hist_entry *entry);

/* Whether the code of the previous entry can fall through into this one. */
static inline bool hist_entry_continues(const struct hist_entry *entry)
{
	return entry->symbol->is_inner ||
	       (entry != entry->dso->entries.at && entry[-1].role == SYMBOL_PREFIX);
}

static inline bool hist_entry_has_run(const struct hist_entry *entry)
{
	return entry->count || entry->samples || entry->calls || entry->executed_bytes;
}

static inline bool hist_entry_is_thunk(const struct hist_entry *entry)
{
	return entry && entry->role >= SYMBOL_STUB;
}
