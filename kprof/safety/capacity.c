// SPDX-License-Identifier: GPL-2.0-or-later
/* How far a function may grow. */
#include "kprof/safety/safety.h"

uint64_t padding_end(const struct object *kernel, uint64_t addr, uint64_t limit)
{
	const uint8_t *bytes =
		addr < limit ? image_bytes(&kernel->image, addr, limit - addr) : NULL;
	struct insn insn;

	for (; bytes && addr < limit; addr += insn.len, bytes += insn.len)
		if (!insn_decode(bytes, limit - addr, addr, &insn) ||
		    (insn.kind != INSN_NOP && insn.kind != INSN_INT3))
			break;
	return addr;
}

/* It takes padding only, and stops at the next symbol and at the next function's prefix. */
uint64_t capacity_end(const struct safety *safety, const struct symbol *function)
{
	const struct object *kernel = safety->kernel;
	const struct symtab *symtab = &kernel->symtab;
	uint64_t end = function->addr + function->size, limit = function->addr + function->max_size;
	size_t next = vec_lower_bound(&symtab->by_addr, end);

	if (next < symtab->by_addr.len)
		limit = MIN(limit, symtab->by_addr.at[next].addr);

	uint64_t after_padding = padding_end(kernel, end, limit);
	const struct symbol *neighbour = vec_find(&symtab->functions, after_padding);

	if (neighbour && function_is_prefix(neighbour) &&
	    neighbour->max_size >= safety->prefixes.size)
		return after_padding;
	return padding_end(kernel, end, prefix_start(&safety->prefixes, after_padding, end));
}
