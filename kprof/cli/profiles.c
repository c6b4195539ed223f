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

struct error *cli_write_profile(const struct profile *profile, const char *path)
{
	if (profile->meta.modules.len && output_is_direct(path))
		cli_warning(
			"the modules' profiles are left out: they go in the meta file, which only -o FILE writes");
	return profile_write(profile, path);
}

json_t *cli_module_json(const struct profile *module)
{
	return json_pack("{so so so so}", "name", json_for_text(module->meta.module), "functions",
			 json_for_count(module->meta.functions.len), "lines",
			 json_for_count(module->fdata.records.len), "total",
			 json_for_count(fdata_total(&module->fdata)));
}

void cli_json_add_modules(json_t *root, const struct profile *profile)
{
	if (!profile->meta.modules.len)
		return;

	json_t *modules = json_array();

	vec_for_each(module, &profile->meta.modules)
		json_array_append_new(modules, cli_module_json(module));
	json_object_set_new(root, "module_profiles", modules);
}

struct error *cli_pid(const char *text, bool *has_pid, uint32_t *pid)
{
	bool idle = same_text(text, "idle");
	uint64_t number = 0;

	if (!idle)
		TRY(cli_number("--pid", text, 0, INT32_MAX, &number));
	*pid = number;
	*has_pid = idle || number;
	return NULL;
}
