/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's thunks and trampolines, which kprof knows by their names. */
#pragma once

#include "arch/x86/insn.h"
#include "lib/elf/symtab.h"

/* Every retpoline of today's kernels has a name that starts with this. */
#define INDIRECT_THUNK_PREFIX "__x86_indirect_"

enum thunk_kind {
	THUNK_NONE,
	THUNK_RETURN,
	THUNK_RETPOLINE, /* jumps to the address in the register that ends its name */
	THUNK_STATIC_CALL,
	THUNK_FENTRY,
};

enum thunk_kind thunk_named(const char *name);
/*
 * The thunk that @insn branches to directly. Only those count that compiled code calls and objtool
 * lists; the others are chosen while the kernel runs.
 */
enum thunk_kind thunk_target(const struct symtab *symtab, const struct insn *insn);
