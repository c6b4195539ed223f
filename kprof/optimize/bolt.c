// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/optimize/bolt.h"

#include "lib/base/process.h"
#include "lib/base/scratch.h"

/* Debian names each release llvm-bolt-N. */
#define NEWEST_TO_TRY 40

/* Takes over @path. */
static struct error *identify(struct bolt *bolt, char *path)
{
	static const char lead[] = "LLVM version ";
	const char *argv[] = { path, "--version", NULL };
	AUTO_FREE char *output = NULL;
	int status;

	bolt_deinit(bolt);
	bolt->path = path;
	TRY(process_run(argv, &output, &status));

	const char *version = strstr(output, lead);

	if (status || !version)
		return error_remedy(
			error_failed("%s: `--version` does not answer as llvm-bolt's does", path),
			BOLT_INSTALL_REMEDY);
	version += strlen(lead);
	bolt->version = xstrndup(version, strcspn(version, " \r\n"));
	bolt->major = strtoul(version, NULL, 10);
	return NULL;
}

struct error *bolt_find(struct bolt *bolt, const char *chosen)
{
	char *path = program_find(chosen ? chosen : "llvm-bolt");

	if (path)
		TRY(identify(bolt, path));
	for (int major = NEWEST_TO_TRY; !chosen && major > 0 && bolt->major < BOLT_OLDEST;
	     major--) {
		AUTO_FREE char *name = xasprintf("llvm-bolt-%d", major);

		path = program_find(name);
		if (path)
			return identify(bolt, path);
	}
	if (bolt->path)
		return NULL;
	return error_remedy(error_failed("%s: no such program", chosen ? chosen : "llvm-bolt"),
			    BOLT_INSTALL_REMEDY);
}

struct error *bolt_require_recent(const struct bolt *bolt)
{
	if (bolt->major >= BOLT_OLDEST)
		return NULL;
	return error_remedy(
		error_failed("%s: BOLT %s is too old for kernels", bolt->path, bolt->version),
		BOLT_INSTALL_REMEDY);
}

void bolt_deinit(struct bolt *bolt)
{
	free(bolt->path);
	free(bolt->version);
	bolt->path = bolt->version = NULL;
	bolt->major = 0;
}

/* @text starts with a function's name, which BOLT prints as "name(*2)" if it has several. */
static void set_reason(struct plan *plan, const struct function_names *names, const char *text,
		       enum reason reason)
{
	AUTO_FREE char *name = xstrndup(text, strcspn(text, " ("));
	const struct function *function = function_named(names, name);
	struct candidate *candidate = function ? plan_open_candidate(plan, function->addr) : NULL;

	if (candidate)
		candidate->reason = reason;
}

static void read_log(struct plan *plan, char *log)
{
	static const char info[] = "BOLT-INFO: ";
	CLEANUP(function_names_deinit) struct function_names names;
	bool listing_stale = false;

	function_names_init(&names, &plan->kernel->functions);
	for (char *line; (line = strsep(&log, "\n"));) {
		if (listing_stale && starts_with(line, "  ")) {
			set_reason(plan, &names, line + 2, REASON_STALE);
			continue;
		}
		listing_stale = strstr(line, "Functions with stale profile:");
		if (starts_with(line, info) && strstr(line, "exceeds allocated space"))
			set_reason(plan, &names, line + strlen(info), REASON_TOO_LARGE);
	}
}

static struct error *failure(const struct bolt *bolt, const char *log, int status)
{
	const char *cause = NULL;

	for (const char *at = log; (at = strstr(at, "ERROR")); at++)
		cause = at;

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

struct error *bolt_reorder(const struct bolt *bolt, struct plan *plan, const char *log_path,
			   struct kernel *result)
{
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };

	TRY(scratch_create(&scratch));

	AUTO_FREE char *input = scratch_path(&scratch, "vmlinux");
	AUTO_FREE char *output = scratch_path(&scratch, "vmlinux.bolt");
	AUTO_FREE char *profile = scratch_path(&scratch, "kernel.fdata");
	AUTO_FREE char *list = scratch_path(&scratch, "functions");
	AUTO_FREE char *log = NULL;
	const char *argv[] = {
		bolt->path,
		input,
		"-o",
		output,
		"--data",
		profile,
		"--funcs-file-no-regex",
		list,
		"--reorder-blocks=ext-tsp",
		"--eliminate-unreachable=0",
		"--simplify-conditional-tail-calls=0",
		"--shorten-instructions=0",
		"--strip-rep-ret=0",
		"--bolt-info=0",
		"--report-stale",
		"--print-large-functions",
		"--no-threads", /* threads print over each other */
		plan->kernel->short_static_keys ? "--long-jump-labels=0" : "--long-jump-labels=1",
		NULL,
	};
	int status;

	TRY(stage_kernel(plan->kernel, input));
	TRY(stage_profile(plan, profile));
	TRY(stage_function_list(plan, list));
	TRY(process_run(argv, &log, &status));
	if (log_path)
		TRY(file_write(log_path, 0666, log, strlen(log)));
	if (status)
		return failure(bolt, log, status);
	read_log(plan, log);
	return error_prefix(kernel_open(result, output), "the output of %s", bolt->path);
}
