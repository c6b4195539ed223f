// SPDX-License-Identifier: GPL-2.0-or-later
#include "sections/sites.h"

bool is_retpoline_name(const char *name)
{
	return starts_with(name, "__x86_indirect_") || starts_with(name, "__x86_retpoline_") ||
	       starts_with(name, "__llvm_retpoline_") ||
	       starts_with(name, "__llvm_external_retpoline_");
}

enum thunk_kind thunk_target(const struct functions *functions, const struct insn *insn)
{
	if (!insn_is_direct_branch(insn))
		return THUNK_NONE;
	vec_for_range(placed, &functions->symbols, insn->target, insn->target + 1) {
		const char *name = placed->symbol->name;

		if (strcmp(name, "__x86_return_thunk") == 0)
			return THUNK_RETURN;
		if (starts_with(name, "__x86_indirect_thunk_"))
			return THUNK_RETPOLINE;
		if (starts_with(name, "__SCT__"))
			return THUNK_STATIC_CALL;
		if (strcmp(name, "__fentry__") == 0)
			return THUNK_FENTRY;
	}
	return THUNK_NONE;
}

bool belongs_in(enum table_id list, const struct functions *functions, const struct insn *insn)
{
	if (list == TABLE_ENDBR_SEALS)
		return insn->kind == INSN_ENDBR;
	if (list == TABLE_CALL_SITES)
		return insn->kind == INSN_CALL;

	enum thunk_kind thunk = insn->len >= 5 ? thunk_target(functions, insn) : THUNK_NONE;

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

bool is_static_key_form(const struct insn *insn)
{
	if (insn->kind == INSN_JUMP)
		return !insn->opcode_at;
	return (insn->len == 2 && memcmp(insn->bytes, "\x66\x90", 2) == 0) ||
	       (insn->len == 5 && memcmp(insn->bytes, "\x0f\x1f\x44\x00\x00", 5) == 0);
}
