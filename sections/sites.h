/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which instructions belong in which of objtool's site lists. */
#pragma once

#include "lib/elf/functions.h"
#include "lib/x86/insn.h"

enum thunk_kind {
	THUNK_NONE, /* an ordinary target, or not a direct branch */
	THUNK_RETURN,
	THUNK_RETPOLINE,
	THUNK_STATIC_CALL,
};

/* What @insn branches to. */
enum thunk_kind thunk_target(const struct functions *functions, const struct insn *insn);

/* Whether @insn is a NOP or a jump in one of the encodings that the kernel's static keys accept. */
bool is_static_key_form(const struct insn *insn);
