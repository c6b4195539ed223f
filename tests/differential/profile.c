// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * profile FILE SEED [all]: prints an fdata profile with random counts on the real branches of a
 * vmlinux or a module. The counts do not add up as a run's would, which leads to orders that no run
 * would ask for. Unless "all" is given, one function in 20 gets no counts, and so stays as it is
 * between others that change.
 */
#include "kprof/object/kernel.h"
#include "tests/tools/mutants.h"

/* Of any order of magnitude. The higher @coldness is, the more counts are 0. */
static uint64_t count(struct mutants *dice, uint64_t coldness)
{
	return pick(dice, 8) < coldness ? 0 : 1 + pick(dice, 1 << pick(dice, 16));
}

static void edge(const char *name, uint64_t from, uint64_t to, uint64_t taken)
{
	if (taken)
		printf("1 %s %" PRIx64 " 1 %s %" PRIx64 " 0 %" PRIu64 "\n", name, from, name, to,
		       taken);
}

static void profile(struct mutants *dice, const struct symbol *function, const insn_vec *insns)
{
	AUTO_FREE char *name = bolt_name(function);
	uint64_t coldness = pick(dice, 4);

	printf("0 [unknown] 0 1 %s 0 0 %" PRIu64 "\n", name, count(dice, 0));
	vec_for_each(insn, insns) {
		uint64_t from = insn->addr - function->addr, to = insn->target - function->addr;

		if (insn->kind != INSN_COND_JUMP && insn->kind != INSN_JUMP)
			continue;
		if (to && to < function->size)
			edge(name, from, to, count(dice, coldness));
		if (insn->kind == INSN_COND_JUMP && from + insn->len < function->size)
			edge(name, from, from + insn->len, count(dice, coldness + 2));
	}
}

int main(int argc, char **argv)
{
	struct object kernel;
	struct mutants dice = { 0 };
	AUTO_VEC insn_vec insns = { 0 };

	if (argc != 3 && !(argc == 4 && strcmp(argv[3], "all") == 0))
		must(error_failed("usage: profile FILE SEED [all]"));
	must(kernel_open(&kernel, argv[1]));
	dice.random = strtoull(argv[2], NULL, 10);
	vec_for_each(function, &kernel.symtab.functions) {
		const uint8_t *code = image_bytes(&kernel.image, function->addr, function->size);

		if (function->sized && !function_is_prefix(function) &&
		    (argc == 4 || pick(&dice, 20)) &&
		    insns_decode(code, function->size, function->addr, &insns))
			profile(&dice, function, &insns);
	}
	object_close(&kernel);
	return 0;
}
