// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/layout/reorder.h"

#include "kprof/layout/proxy_elf.h"
#include "lib/base/output.h"
#include "lib/base/process.h"
#include "lib/base/scratch.h"

/* The time that BOLT takes grows with the square of the blocks of a function. */
#define BOLT_BLOCKS_MAX 4096

static struct error *failure(const struct bolt *bolt, const char *log, int status)
{
	const char *cause = NULL;

	for (const char *at = log; (at = strstr(at, "ERROR")); at++)
		cause = at;
	/* For a flag that it does not take, it prints no line with ERROR. */
	if (!cause && *log)
		cause = log;

	struct error *error =
		status > 128 ?
			error_failed("%s was ended by signal %d", bolt->path, status - 128) :
			error_failed("%s failed with status %d%s%.*s", bolt->path, status,
				     cause ? ": " : "", cause ? (int)strcspn(cause, "\n") : 0,
				     cause ? cause : "");

	return error_remedy(
		error,
		"read what it prints with --bolt-log FILE, or try another release with --llvm-bolt");
}

/* BOLT refuses an option that is given twice, so one of the user's replaces kprof's. */
static bool is_overridden(const char *flag, const struct bolt_options *options)
{
	flag += strspn(flag, "-");
	vec_for_each(other, &options->flags) {
		const char *name = *other + strspn(*other, "-");
		size_t length = strcspn(name, "=");

		if (length == strcspn(flag, "=") && !strncmp(flag, name, length))
			return true;
	}
	return false;
}

static struct error *run_bolt(const struct bolt *bolt, const struct bolt_options *options,
			      const layout_vec *layouts)
{
	static const char *const defaults[] = {
		"--reorder-blocks=ext-tsp", "--eliminate-unreachable=0", "--shorten-instructions=0",
		"--no-threads", /* threads print over each other */
	};
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };

	TRY(scratch_create(&scratch));

	AUTO_FREE char *input = scratch_path(&scratch, "proxy");
	AUTO_FREE char *output = scratch_path(&scratch, "proxy.bolt");
	AUTO_FREE char *profile = scratch_path(&scratch, "proxy.fdata");
	AUTO_FREE char *log = NULL;
	AUTO_VEC VEC(const char *) argv = { 0 };
	const char *files[] = { bolt->path, input, "-o", output, "--data", profile };
	int status;

	vec_append(&argv, files, ARRAY_SIZE(files));
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		if (!is_overridden(defaults[i], options))
			vec_push(&argv, defaults[i]);
	vec_for_each(flag, &options->flags)
		vec_push(&argv, *flag);
	vec_push(&argv, NULL);
	TRY(proxy_elf_write(layouts, input, profile));
	TRY(process_run(argv.at, &log, &status));
	if (options->log_path)
		TRY(file_write(options->log_path, 0666, log, strlen(log)));
	if (status)
		return failure(bolt, log, status);
	return error_prefix(proxy_elf_read_orders(layouts, output), "the output of %s", bolt->path);
}

/* The blocks that ran at least as often as the other side of their branch, and then the rest. */
static void order_by_counts(struct layout *layout)
{
	const struct graph *graph = layout->graph;
	uint32_t count = graph->blocks.len - graph->ends_in_noreturn;
	AUTO_FREE bool *is_late = xcalloc(graph->blocks.len, sizeof(*is_late));

	vec_for_each(block, &graph->blocks)
		if (block->invertible && block->next != NO_BLOCK &&
		    block->next_count < block->taken_count &&
		    graph->blocks.at[block->next].count < block->taken_count)
			is_late[block->next] = true;
	layout->order.len = 0;
	for (int late = 0; late < 2; late++)
		for (uint32_t i = 0; i < count; i++)
			if ((i && (is_late[i] || !graph->blocks.at[i].count)) == late)
				vec_push(&layout->order, i);
	if (graph->ends_in_noreturn)
		vec_push(&layout->order, count);
}

struct error *bolt_reorder(const struct bolt *bolt, const struct bolt_options *options,
			   const layout_vec *layouts)
{
	AUTO_VEC layout_vec for_bolt = { 0 };

	vec_for_each(layout, layouts) {
		if ((*layout)->graph->blocks.len > BOLT_BLOCKS_MAX)
			order_by_counts(*layout);
		else
			vec_push(&for_bolt, *layout);
	}
	return for_bolt.len ? run_bolt(bolt, options, &for_bolt) : NULL;
}
