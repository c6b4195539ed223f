/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which instructions belong in which of objtool's site lists. */
#pragma once

#include "arch/x86/insn.h"
#include "lib/elf/symtab.h"
#include "sections/table.h"

enum thunk_kind {
	THUNK_NONE, /* an ordinary target, or not a direct branch */
	THUNK_RETURN,
	THUNK_RETPOLINE,
	THUNK_STATIC_CALL,
	THUNK_FENTRY,
};

/* Whether a function of this name jumps to the address in a register, which ends the name. */
bool is_retpoline_name(const char *name);
/* What @insn branches to. */
enum thunk_kind thunk_target(const struct functions *functions, const struct insn *insn);

/* Whether @insn is of the kind that table @list is a list of. */
bool belongs_in(enum table_id list, const struct functions *functions, const struct insn *insn);

/* Whether @insn is a NOP or a jump in one of the encodings that the kernel's static keys accept. */
bool is_static_key_form(const struct insn *insn);
