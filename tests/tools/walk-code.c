// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * walk-code BINARY SAMPLES SEED: prints samples for make-recording from a random walk through the
 * whole of a binary's code. Every branch is one that the code can take; no program ran.
 */
#include <err.h>
#include <stdio.h>

#include "arch/x86/insn.h"
#include "lib/elf/symtab.h"

#define DEPTH 32

struct stop {
	uint64_t addr, target, end;
	enum insn_kind kind;
};

struct walker {
	struct symtab symtab;
	VEC(struct stop) stops; /* the branches and traps, by address */
	u64_vec starts;		/* of the functions that decode */
	unsigned short random[3];
};

/* The kernel patches a call or jump to a thunk into what the thunk stands for. */
static enum insn_kind run_time_kind(const struct symtab *symtab, const struct insn *insn)
{
	const struct symbol *target =
		insn_is_direct_branch(insn) ? function_at(symtab, insn->target) : NULL;
	const struct symbol *thunks = image_symbol(symtab->image, "__x86_indirect_thunk_array");

	if (target && insn->kind == INSN_JUMP && ends_with(target->name, "return_thunk"))
		return INSN_RETURN;
	if (target && insn->kind == INSN_CALL && thunks &&
	    insn->target - thunks->addr < thunks->size)
		return INSN_INDIRECT_CALL;
	if (target && strcmp(target->name, "__fentry__") == 0)
		return INSN_NOP;
	return insn->kind;
}

static void find_stops(struct walker *walker)
{
	AUTO_VEC insn_vec insns = { 0 };

	vec_for_each(function, &walker->symtab.functions) {
		const uint8_t *bytes =
			image_bytes(walker->symtab.image, function->addr, function->size);
		size_t before = walker->stops.len;

		if (!bytes || !insns_decode(bytes, function->size, function->addr, &insns))
			continue;
		vec_for_each(insn, &insns) {
			struct stop stop = { insn->addr, insn->target, insn_end(insn),
					     run_time_kind(&walker->symtab, insn) };
			bool padding = insn->kind == INSN_INT3 && insn > insns.at &&
				       insn[-1].kind == INSN_INT3;

			if (stop.kind >= INSN_INT3 && !padding)
				vec_push(&walker->stops, stop);
		}
		if (walker->stops.len > before)
			vec_push(&walker->starts, function->addr);
	}
}

static uint64_t any_function(struct walker *walker)
{
	return walker->starts.at[nrand48(walker->random) % walker->starts.len];
}

/* The next branch that is taken from @addr on, or NULL if the walk ends first. */
static const struct stop *next_taken(struct walker *walker, uint64_t addr)
{
	const struct symbol *function = function_at(&walker->symtab, addr);

	for (size_t i = vec_lower_bound(&walker->stops, addr); function && i < walker->stops.len;
	     i++) {
		const struct stop *stop = &walker->stops.at[i];

		if (stop->addr >= function->addr + function->size)
			break;
		if (stop->kind != INSN_COND_JUMP || nrand48(walker->random) & 1024)
			return stop;
	}
	return NULL;
}

static void print_sample(struct walker *walker)
{
	uint64_t addr = walker->stops.at[nrand48(walker->random) % walker->stops.len].addr;
	uint64_t returns[DEPTH];
	size_t depth = 0;

	printf("sample 0x%" PRIx64, addr);
	for (int count = 0; count < DEPTH; count++) {
		const struct stop *stop = next_taken(walker, addr);

		if (stop && (stop->kind == INSN_CALL || stop->kind == INSN_INDIRECT_CALL))
			returns[depth++] = stop->end;
		if (stop && stop->kind == INSN_INDIRECT_CALL)
			addr = any_function(walker);
		else if (stop && stop->kind == INSN_RETURN && depth)
			addr = returns[--depth];
		else if (stop && stop->kind >= INSN_JUMP && stop->kind <= INSN_CALL)
			addr = stop->target;
		else
			break;
		printf(" 0x%" PRIx64 "/0x%" PRIx64, stop->addr, addr);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	static struct image image;
	static struct walker walker;

	if (argc != 4 || image_open(&image, argv[1]))
		errx(2, "usage: walk-code BINARY SAMPLES SEED");
	walker.random[1] = strtoul(argv[3], NULL, 0);
	symtab_init(&walker.symtab, &image);
	find_stops(&walker);
	for (uint64_t left = strtoull(argv[2], NULL, 0); left && walker.starts.len; left--)
		print_sample(&walker);
	return fflush(stdout) != 0;
}
