// SPDX-License-Identifier: GPL-2.0-or-later
#include "sections/sites.h"

bool belongs_in(enum table_id list, const struct symtab *symtab, const struct insn *insn)
{
	if (list == TABLE_ENDBR_SEALS)
		return insn->kind == INSN_ENDBR;
	if (list == TABLE_CALL_SITES)
		return insn->kind == INSN_CALL;

	enum thunk_kind thunk = insn->len >= 5 ? thunk_target(symtab, insn) : THUNK_NONE;

	switch (list) {
	case TABLE_RETURN_SITES:
		return thunk == THUNK_RETURN && insn->kind == INSN_JUMP;
	case TABLE_RETPOLINE_SITES:
		return thunk == THUNK_RETPOLINE;
	case TABLE_STATIC_CALLS:
		return thunk == THUNK_STATIC_CALL;
	case TABLE_FTRACE_SITES:
		return thunk == THUNK_FENTRY && insn->kind == INSN_CALL;
	default:
		return false;
	}
}
