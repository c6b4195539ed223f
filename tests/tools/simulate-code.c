// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * simulate-code VMLINUX WALKS: walks each function that standard input names, and prints the
 * branches as pre-aggregated text. A random sequence decides whether each condition holds and each
 * static key is on, so two layouts of one function take the same paths. No callee is entered.
 */
#include <err.h>
#include <stdio.h>

#include "kprof/object/kernel.h"
#include "lib/base/lines.h"

#define DECISIONS_MAX 200
#define STEPS_MAX 100000
#define MODULE 0xffffffffc0000000

struct walk {
	const struct object *kernel;
	uint64_t source, start; /* the latest branch */
	unsigned short random[3];
};

static void branch(struct walk *walk, uint64_t from, uint64_t to)
{
	printf("T %" PRIx64 " %" PRIx64 " %" PRIx64 " 1\n", walk->source, walk->start, from);
	walk->source = from;
	walk->start = to;
}

static void leave(const struct walk *walk)
{
	printf("B %" PRIx64 " %" PRIx64 " 1 0\n", walk->source, walk->start);
}

static bool is_entry(const struct object *kernel, uint64_t addr)
{
	const struct symbol *function = vec_find(&kernel->symtab.functions, addr);

	return function && !function_is_fragment(function);
}

/* Where @insn jumps this time, or 0. */
static uint64_t decide(struct walk *walk, const struct insn *insn, int *decisions)
{
	const struct site *key = object_site(walk->kernel, TABLE_STATIC_KEYS, insn->addr);

	if (!key && insn->kind != INSN_COND_JUMP)
		return insn->kind == INSN_JUMP ? insn->target : 0;
	++*decisions;
	if ((nrand48(walk->random) >> 16 ^ insn->condition) & 1)
		return 0;
	return key ? table_get(site_table(walk->kernel, key), key->index, FIELD_TARGET) :
		     insn->target;
}

static bool is_last(const struct object *kernel, const struct insn *insn)
{
	const struct symbol *function = function_at(&kernel->symtab, insn->addr);

	return function && function->sized && insn_end(insn) >= function->addr + function->size;
}

static void simulate(const struct object *kernel, uint64_t addr, unsigned int seed)
{
	struct walk walk = { kernel, MODULE, addr, { seed, seed * 7, seed * 131 } };
	struct insn insn = { .addr = addr };

	for (int decisions = 0, steps = 0; steps < STEPS_MAX; steps++) {
		const struct section *section = image_section_at(&kernel->image, addr);

		if (!section || !insn_decode(section->data + (addr - section->addr),
					     section->addr + section->size - addr, addr, &insn))
			break;

		uint64_t target = decide(&walk, &insn, &decisions);

		if (decisions > DECISIONS_MAX)
			break;
		if (target || insn.kind == INSN_CALL)
			branch(&walk, addr, insn.kind == INSN_CALL ? insn.target : target);
		if (is_entry(kernel, target) || insn.kind == INSN_CALL)
			leave(&walk);
		if (is_entry(kernel, target) || (insn.kind == INSN_CALL && is_last(kernel, &insn)))
			return;
		if (insn.kind == INSN_CALL) {
			walk.source = MODULE;
			walk.start = insn_end(&insn);
		}
		if (insn.kind == INSN_UD || (insn.kind != INSN_JUMP && !insn_falls_through(&insn)))
			break;
		addr = target ? target : insn_end(&insn);
	}
	branch(&walk, insn.addr, 0);
}

int main(int argc, char **argv)
{
	CLEANUP(object_close) struct object kernel = { 0 };
	CLEANUP(input_close) struct input input = { 0 };
	CLEANUP(bolt_names_deinit) struct bolt_names names;

	if (argc != 3 || kernel_open(&kernel, argv[1]) || input_open(&input, "/dev/stdin", 1 << 24))
		errx(2, "usage: simulate-code VMLINUX WALKS <NAMES");
	bolt_names_init(&names, &kernel.symtab);
	for (struct line_reader lines = lines_over(input.data, input.size, "");
	     lines_next(&lines);) {
		AUTO_FREE char *name = xstrndup(lines.at, lines.end - lines.at);
		const struct symbol *function = bolt_names_find(&names, name);

		if (!function)
			errx(2, "no function is named %s", name);
		for (unsigned long seed = strtoul(argv[2], NULL, 10); seed; seed--)
			simulate(&kernel, function->addr, seed);
	}
	return fflush(stdout) != 0;
}
