// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/layout/bolt.h"

#include "kprof/layout/proxy_elf.h"
#include "lib/base/output.h"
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

static struct error *failure(const struct bolt *bolt, const char *log, int status)
{
	const char *cause = NULL;

	for (const char *at = log; (at = strstr(at, "ERROR")); at++)
		cause = at;
	/* A flag that it does not take gets no such word. */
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
			   rewrite_vec *rewrites)
{
	static const char *const defaults[] = {
		"--reorder-blocks=ext-tsp", "--eliminate-unreachable=0", "--shorten-instructions=0",
		"--no-threads", /* threads print over each other */
	};
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };

	TRY(scratch_create(&scratch));

	AUTO_FREE char *input = scratch_path(&scratch, "model");
	AUTO_FREE char *output = scratch_path(&scratch, "model.bolt");
	AUTO_FREE char *profile = scratch_path(&scratch, "model.fdata");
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
	TRY(model_write(rewrites, input, profile));
	TRY(process_run(argv.at, &log, &status));
	if (options->log_path)
		TRY(file_write(options->log_path, 0666, log, strlen(log)));
	if (status)
		return failure(bolt, log, status);
	return error_prefix(model_read_orders(rewrites, output), "the output of %s", bolt->path);
}
