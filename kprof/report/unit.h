/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One object that ran, such as the kernel, a module or a library, and the functions in it. */
#pragma once

#include "lib/base/text.h"
#include "lib/elf/image.h"
#include "lib/perfdata/maps.h"

enum unit_kind {
	UNIT_KERNEL,
	UNIT_MODULE,
	UNIT_BPF, /* one program */
	UNIT_TRAMPOLINE,
	UNIT_USER,
	UNIT_UNKNOWN,
};

/* Why an address has no function. */
enum loss {
	LOSS_NO_SYMBOL,
	LOSS_STRIPPED,
	LOSS_NO_FILE,
	LOSS_OTHER_BUILD,
	LOSS_NO_VMLINUX,
	LOSS_HIDDEN,
	LOSS_ANONYMOUS,
	LOSS_UNMAPPED_KERNEL,
	LOSS_UNMAPPED_USER,
	LOSS_NOT_FOUND,
	LOSS_CODE_DIFFERS,
	LOSS_COUNT
};

enum routine_role {
	ROUTINE_PLAIN,
	ROUTINE_PREFIX,	 /* padding that runs on into the next function */
	ROUTINE_HANDLER, /* entered by interrupts and exceptions */
	ROUTINE_STUB,	 /* leads to one other function: a static call's or a PLT's */
	ROUTINE_RETPOLINE,
	ROUTINE_RETURN_THUNK,
};

/* A function as perf sees it: a label within one starts another. */
struct routine {
	uint64_t addr;
	uint64_t size;
	uint64_t reach; /* its size, and in a kernel the padding after it */
	const char *name;
	const struct unit *unit;
	uint8_t role;	/* enum routine_role */
	uint8_t rank;	/* of its symbol among aliases */
	bool continues; /* the one before runs on into it */

	uint64_t count; /* its samples, or the branches that start in it */
	uint64_t samples, calls, mispredicts, executed_bytes;
	double recorded; /* in a profile: @count before `kprof merge` scaled it */
};

struct address_range {
	uint64_t addr, end;
};

/*
 * Its addresses are those of its file or a placed module's. Without a file they are offsets from
 * its start. They are never those at run time, which would give away the KASLR slide.
 */
struct unit {
	enum unit_kind kind;
	uint32_t number; /* in its view */
	char *name;	 /* "vmlinux", "[xfs]", "libc.so.6" */
	char *recorded;	 /* its name in the recording, or NULL */
	struct recorded_id id;
	uint64_t base, end; /* around all of its code */

	struct image image; /* if one was found; it has the symbols of the next two as well */
	struct image debug, mini_debug;
	bool sought_debug;
	const char *symbols; /* where they came from, or NULL */
	enum loss loss;
	bool withheld; /* a page leaves it out, so places in it have no name */

	VEC(struct routine) routines; /* by address */
	VEC(struct routine) aliases;  /* their other names */
	VEC(struct address_range) thunks;
	text_vec names;

	uint64_t count, lost; /* all that counts in it, and the part in no function */
};

NEVER_NULL struct unit *unit_create(enum unit_kind kind, const char *name, const char *recorded);
void unit_destroy(struct unit *unit);
const char *unit_kind_name(enum unit_kind kind);

/* Borrows @name. A @size of 0 reaches to the next symbol, or to @limit. */
void unit_add_symbol(struct unit *unit, uint64_t addr, uint64_t size, uint64_t limit,
		     const char *name, uint8_t bind, bool typed);
/* Adds the code symbols of its image, and takes its bounds from there. */
void unit_add_image_symbols(struct unit *unit);
/* Turns the symbols into routines. */
void unit_settle(struct unit *unit);

struct routine *unit_routine_at(const struct unit *unit, uint64_t addr);
bool unit_is_thunk(const struct unit *unit, uint64_t addr);
/* The address of this offset in its file, or the offset if there is no file. */
uint64_t unit_offset_address(const struct unit *unit, uint64_t offset);
/* The x86-64 code of @routine, or NULL. */
const uint8_t *routine_code(const struct routine *routine);
/* The length of its name without any .cold suffix. */
size_t routine_stem_length(const struct routine *routine);

static inline bool routine_has_run(const struct routine *routine)
{
	return routine->count || routine->samples || routine->calls || routine->executed_bytes;
}

static inline bool routine_is_thunk(const struct routine *routine)
{
	return routine && routine->role >= ROUTINE_STUB;
}
