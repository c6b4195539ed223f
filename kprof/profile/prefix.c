// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/prefix.h"

#include "arch/x86/insn.h"

/* The distance to the function that @prefix is named after, or else its symbol's size. */
static uint64_t size_of(const struct symtab *symtab, const struct symbol *prefix)
{
	uint64_t end = prefix->addr + prefix->max_size;

	vec_for_range(ref, &symtab->by_addr, end, end + 1)
		if (!strcmp(ref->symbol->name, prefix->name + strlen("__cfi_")))
			return prefix->max_size;
	return prefix->sized ? prefix->size : 0;
}

struct prefixes prefixes_measure(const struct symtab *symtab)
{
	struct prefixes prefixes = { .symtab = symtab };

	vec_for_each(function, &symtab->functions)
		if (function->max_size > prefixes.size && function_is_prefix(function))
			prefixes.size = MAX(prefixes.size, size_of(symtab, function));
	return prefixes;
}

/*
 * Compilers fill a prefix with one-byte NOPs, which patch_dest() in arch/x86/kernel/callthunks.c
 * expects, while assemblers align with long ones. So one-byte NOPs count even with no symbol.
 */
uint64_t prefix_start(const struct prefixes *prefixes, uint64_t entry, uint64_t limit)
{
	const uint8_t *bytes = image_bytes(prefixes->symtab->image, limit, entry - limit);
	uint64_t start = entry;

	while (bytes && start > limit && bytes[start - 1 - limit] == OPCODE_NOP)
		start--;
	return MIN(start, entry - MIN(entry - limit, prefixes->size));
}

const struct symbol *function_after_prefix(const struct prefixes *prefixes, uint64_t addr)
{
	const struct symbol *before = function_at(prefixes->symtab, addr);

	if (!before || before == vec_last(&prefixes->symtab->functions))
		return NULL;

	const struct symbol *next = before + 1;
	uint64_t end = before->addr + before->size;

	if (function_is_prefix(before))
		return next;
	if (addr < end || function_is_prefix(next))
		return NULL;
	return addr >= prefix_start(prefixes, next->addr, end) ? next : NULL;
}
