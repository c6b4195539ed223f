// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/x86/entry.h"

/* The macros of arch/x86/include/asm/idtentry.h and the files in arch/x86/entry make these names.
 */
static const struct {
	const char *prefix;
	enum entry_kind kind;
} entries[] = {
	{ "asm_exc_", ENTRY_HANDLER },
	{ "asm_sysvec_", ENTRY_HANDLER },
	{ "asm_fred_entrypoint_", ENTRY_HANDLER },
	{ "xen_asm_exc_", ENTRY_HANDLER },
	{ "irq_entries_start", ENTRY_STUBS },
	{ "spurious_entries_start", ENTRY_STUBS },
	{ "__irqentry_text_start", ENTRY_STUBS },
};

enum entry_kind entry_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (*name == *entries[i].prefix && starts_with(name, entries[i].prefix))
			return entries[i].kind;
	return ENTRY_NONE;
}
