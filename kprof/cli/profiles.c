// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/profiles.h"

#include <libgen.h>

#include "lib/base/file.h"
#include "lib/base/parallel.h"

/* Each thread has tables of its own, and more than this many only wait for memory. */
#define DEFAULT_JOBS_MAX 32

struct error *cli_jobs(const char *text, unsigned int *jobs)
{
	uint64_t value;

	TRY(cli_number("-j", text, 1, JOBS_MAX, &value));
	*jobs = value;
	return NULL;
}

unsigned int cli_default_jobs(void)
{
	return parallel_default_jobs(DEFAULT_JOBS_MAX);
}

struct error *cli_switch(const char *option, const char *text, bool *value)
{
	*value = !text || strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
	if (*value || strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0)
		return NULL;
	return error_failed("%s: '%s' is neither true nor false", option, text);
}

bool cli_is_stdout(const char *path)
{
	return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 ||
	       strcmp(path, "/dev/fd/1") == 0;
}

static bool is_in_threads_folder(const char *output, const char *input)
{
	AUTO_FREE char *path = realpath(output, NULL);
	const char *name = path ? strrchr(path, '/') + 1 : "";

	if (!starts_with(name, "data") || name[4 + strspn(name + 4, ".0123456789")])
		return false;

	AUTO_FREE char *header = xasprintf("%s/data", dirname(path));
	AUTO_FREE char *within = xasprintf("%s/data", input);

	return same_file(header, input) || same_file(header, within);
}

struct error *cli_protect_input(const char *output, const char *input)
{
	if (cli_is_stdout(output) || !input)
		return NULL;

	AUTO_FREE char *meta = profile_meta_path(output);
	const char *source = strcmp(input, "-") == 0 ? "/dev/stdin" : input;

	if (!same_file(output, source) && !same_file(meta, source) &&
	    !is_in_threads_folder(output, source))
		return NULL;
	return error_remedy(
		error_failed("%s: writing it would replace the input %s", output, input),
		"give another name with -o");
}

struct error *cli_write_profile(const struct profile *profile, const char *output)
{
	if (!cli_is_stdout(output))
		return profile_write(profile, output);
	fdata_print(&profile->fdata, stdout);
	return NULL;
}

const char *cli_profile_kind(const struct fdata *fdata)
{
	return fdata->kind == FDATA_SAMPLES ? "samples" : "branches";
}

void cli_warnings(const text_vec *warnings)
{
	vec_for_each(warning, warnings)
		cli_warning("%s", *warning);
}

json_t *cli_json_texts(const text_vec *texts)
{
	json_t *list = json_array();

	vec_for_each(text, texts)
		json_array_append_new(list, cli_json_text(*text));
	return list;
}

json_t *cli_json_count(uint64_t count)
{
	return json_integer(MIN(count, (uint64_t)INT64_MAX));
}
