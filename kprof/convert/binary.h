/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The binary that a profile is made for, and where a kernel differs from it at run time. */
#pragma once

#include "kprof/object/restore.h"
#include "lib/elf/symtab.h"
#include "lib/fdata/profile.h"

/* How far apart two addresses of code can be. */
#define BINARY_MAX_SPAN ((uint64_t)1 << 31)

enum patch_kind {
	PATCH_STATIC_KEY = 1,
	PATCH_RETURN = 2,   /* a jump to the return thunk, which may become a return */
	PATCH_TARGET = 4,   /* a call or jump that may go elsewhere, or become a NOP or a return */
	PATCH_ANYTHING = 8, /* an alternative */
	PATCH_FEATURE = 16, /* static_cpu_has(): a jump to a test, which becomes a NOP or a jump */
	PATCH_CFI = 32,	    /* a kCFI check, which FineIBT or cfi=off replace */
};

struct patch_site {
	uint64_t addr;
	uint64_t target; /* of a static key or a feature test */
	uint8_t size;	 /* at least 1; the rest of an instruction is implied */
	uint8_t kind;
};

enum role {
	ROLE_NONE,
	ROLE_PADDING, /* before another function; the kernel fills it with a prologue */
	ROLE_HANDLER, /* the processor goes to its start on an interrupt or exception */
	ROLE_STUBS,   /* the same anywhere in it, as it has a stub for each vector */
};

struct binary {
	struct image image;
	struct functions functions;
	bool is_kernel;
	uint64_t base;			/* lies just under all code, at run time too for a kernel */
	VEC(struct patch_site) patches; /* by address */
	u64_vec fixups;			/* where exceptions resume, in order */
	VEC(const char *) unread_tables;
	struct restoration restoration; /* empty before binary_restore() */
	uint8_t *roles;			/* an enum role for each function */
	/* For each KiB from the first function on, the last function that starts at or before it.
	 */
	VEC(uint32_t) index;
};

/* Call binary_close() even after an error. */
MUST_CHECK struct error *binary_open(struct binary *binary, const char *path);
/* Finds the functions and patch sites. */
void binary_analyse(struct binary *binary);
/* After that: if kprof rewrote it, makes the functions and sites those of the original. */
MUST_CHECK struct error *binary_restore(struct binary *binary);
void binary_close(struct binary *binary);

/* Gives @profile a meta file with the build-id and release. */
void binary_identify(const struct binary *binary, struct profile *profile);

/* The address of the code at this offset of the file, or 0. */
uint64_t binary_address(const struct binary *binary, uint64_t offset);

/* The code from @addr on, with its length in @size; or NULL. */
const uint8_t *binary_code(const struct binary *binary, uint64_t addr, size_t *size);

/* function_at(), in constant time. */
const struct function *binary_function_at(const struct binary *binary, uint64_t addr);

/* @function may be NULL. */
static inline enum role binary_role(const struct binary *binary, const struct function *function)
{
	return function ? binary->roles[function - binary->functions.list.at] : ROLE_NONE;
}
