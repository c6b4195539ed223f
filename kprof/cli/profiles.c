// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/profiles.h"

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

const char *cli_profile_kind(const struct fdata *fdata)
{
	return fdata->kind == FDATA_SAMPLES ? "samples" : "branches";
}

void cli_warnings(const text_vec *warnings)
{
	vec_for_each(warning, warnings)
		cli_warning("%s", *warning);
}
