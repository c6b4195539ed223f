// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/layout/reorder.h"

#include "kprof/layout/proxy_elf.h"
#include "lib/base/output.h"
#include "lib/base/process.h"
#include "lib/base/scratch.h"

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

struct error *bolt_reorder(const struct bolt *bolt, const struct bolt_options *options,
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
