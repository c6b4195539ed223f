// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/x86/thunks.h"

enum name_match {
	WHOLE_NAME,
	NAME_START,
	NAME_END
};

/* The first match counts. */
static const struct thunk_name {
	const char *text;
	enum name_match match;
	enum thunk_kind kind;
	bool listed_by_objtool;
} names[] = {
	{ "__x86_return_thunk", WHOLE_NAME, THUNK_RETURN, true },
	{ INDIRECT_THUNK_PREFIX "thunk_", NAME_START, THUNK_RETPOLINE, true },
	{ "__SCT__", NAME_START, THUNK_STATIC_CALL, true },
	{ "__fentry__", WHOLE_NAME, THUNK_FENTRY, true },
	{ INDIRECT_THUNK_PREFIX, NAME_START, THUNK_RETPOLINE, false },
	{ "__x86_retpoline_", NAME_START, THUNK_RETPOLINE, false },
	{ "__llvm_retpoline_", NAME_START, THUNK_RETPOLINE, false },
	{ "__llvm_external_retpoline_", NAME_START, THUNK_RETPOLINE, false },
	{ "_return_thunk", NAME_END, THUNK_RETURN, false },
};

static const struct thunk_name *look_up(const char *name)
{
	for (const struct thunk_name *known = names; known < names + ARRAY_SIZE(names); known++) {
		if (known->match == NAME_END ?
			    ends_with(name, known->text) :
			    *name == '_' && starts_with(name, known->text) &&
				    (known->match == NAME_START || !name[strlen(known->text)]))
			return known;
	}
	return NULL;
}

enum thunk_kind thunk_named(const char *name)
{
	const struct thunk_name *known = look_up(name);

	return known ? known->kind : THUNK_NONE;
}

enum thunk_kind thunk_target(const struct symtab *symtab, const struct insn *insn)
{
	if (!insn_is_direct_branch(insn))
		return THUNK_NONE;
	vec_for_range(ref, &symtab->by_addr, insn->target, insn->target + 1) {
		const struct thunk_name *known = look_up(ref->symbol->name);

		if (known && known->listed_by_objtool)
			return known->kind;
	}
	return THUNK_NONE;
}
