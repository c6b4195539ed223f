// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/outputs.h"

#include <dirent.h>

#include "lib/base/output.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/fdata/profile.h"

void files_read_profile(struct file_set *files, const char *path)
{
	if (!path)
		return;
	file_set_input(files, path);
	vec_push(&files->inputs, profile_find_meta(path));
}

void files_write_profile(struct file_set *files, const char *path)
{
	file_set_output(files, path);
	if (path && !output_is_direct(path))
		vec_push(&files->outputs, profile_meta_path(path));
}

/* `perf record --threads` writes "data", and a "data.N" for each thread. */
static void add_thread_files(struct file_set *files, const char *path)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));) {
		const char *name = entry->d_name;

		if (starts_with(name, "data") && !name[4 + strspn(name + 4, ".0123456789")])
			vec_push(&files->inputs, xasprintf("%s/%s", path, name));
	}
	closedir(directory);
}

void files_read_recording(struct file_set *files, const char *path)
{
	struct stat status;

	if (!path)
		return;
	if (strcmp(path, "-") == 0) {
		file_set_input(files, "/dev/stdin");
		return;
	}

	AUTO_FREE char *directory = path_directory(path);

	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		add_thread_files(files, path);
	else if (strcmp(basename(path), "data") == 0)
		add_thread_files(files, directory);
	else
		file_set_input(files, path);
	vec_push(&files->inputs, xasprintf("%s.kallsyms", path));
	vec_push(&files->inputs, xasprintf("%s.modules", path));
}

void files_run_program(struct file_set *files, const char *name)
{
	AUTO_FREE char *path = name ? program_find(name) : NULL;

	file_set_input(files, path);
}

struct error *cli_check_outputs(char *const argv[], const struct file_set *files, bool json)
{
	vec_for_each(output, &files->outputs) {
		if (!output_is_stdout(*output))
			continue;
		if (json)
			return cli_usage_error((char **)argv,
					       "--json and the output '%s' cannot both go to "
					       "standard output",
					       *output);
		cli_reserve_stdout();
	}
	return protect_files(files);
}
