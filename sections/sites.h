/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which instructions belong in which of objtool's site lists. */
#pragma once

#include "arch/x86/encode.h"
#include "arch/x86/thunks.h"
#include "sections/table.h"

/* Whether objtool would put @insn into the table @list. */
bool belongs_in(enum table_id list, const struct symtab *symtab, const struct insn *insn);
