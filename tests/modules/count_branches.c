// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * count_branches RECORDING MODULE...: prints a line for each module, with its name, the number of
 * recorded branches that have both ends in it, and the number that start in it.
 */
#include "kprof/convert/dump.h"
#include "tests/tools/mutants.h"

struct module_branches {
	const char *name;
	char *object; /* as the recording names it */
	uint64_t within, from;
};

typedef VEC(struct module_branches) module_branches_vec;

static void count(void *context, const struct dumped_branch *branch)
{
	vec_for_each(module, (module_branches_vec *)context) {
		if (strcmp(branch->from.object, module->object) != 0)
			continue;
		module->from++;
		module->within += strcmp(branch->to.object, module->object) == 0;
	}
}

int main(int argc, char **argv)
{
	CLEANUP(recording_close) struct recording recording = { 0 };
	AUTO_VEC module_branches_vec modules = { 0 };

	if (argc < 3)
		must(error_failed("usage: count_branches RECORDING MODULE..."));
	for (int i = 2; i < argc; i++)
		vec_push(&modules, (struct module_branches){
					   .name = argv[i], .object = xasprintf("[%s]", argv[i]) });
	must(recording_open(&recording, argv[1]));
	must(dump_branches(&recording, count, &modules));
	vec_for_each(module, &modules) {
		printf("%s %" PRIu64 " %" PRIu64 "\n", module->name, module->within, module->from);
		free(module->object);
	}
	return 0;
}
