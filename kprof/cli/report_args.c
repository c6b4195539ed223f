// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/report_args.h"

#include <unistd.h>

void report_args_deinit(struct report_args *args)
{
	vec_free(&args->options.loader.search);
	vec_free(&args->inputs);
	filter_deinit(&args->filter);
}

static struct error *require_path(const char *option, const char *path)
{
	return access(path, R_OK) == 0 ? NULL : error_errno("%s: %s: cannot open", option, path);
}

struct error *report_args_option(struct report_args *args, char **argv, int option)
{
	struct profile_view_options *options = &args->options;
	uint64_t number;

	switch (option) {
	case 'p':
	case REPORT_OPTION_PROFILE:
		vec_push(&args->inputs, (struct report_input){ optarg, option != 'p' });
		return NULL;
	case REPORT_OPTION_TOP:
		TRY(cli_number("--top", optarg, 0, UINT32_MAX, &number));
		args->top = number ? number : SIZE_MAX;
		return NULL;
	case 'f':
		vec_push(&args->filter.functions, optarg);
		return NULL;
	case REPORT_OPTION_OBJECT:
		vec_push(&args->filter.objects, optarg);
		return NULL;
	case REPORT_OPTION_KALLSYMS:
		options->kallsyms = optarg;
		return NULL;
	case REPORT_OPTION_SEARCH:
		vec_push(&options->loader.search, optarg);
		return require_path("--search", optarg);
	case REPORT_OPTION_ROOT:
		options->loader.root = optarg;
		return require_path("--root", optarg);
	case REPORT_OPTION_NO_LBR:
		options->plain_samples = true;
		return NULL;
	case REPORT_OPTION_PID:
		return cli_pid(optarg, &options->has_pid, &options->pid);
	case REPORT_OPTION_IGNORE_BUILD_ID:
		options->loader.ignore_build_id = true;
		return NULL;
	case 'j':
		return cli_jobs(optarg, &options->jobs);
	case REPORT_OPTION_JSON:
		args->json = true;
		return NULL;
	default:
		return cli_option_error(argv, option);
	}
}

struct error *report_args_finish(struct report_args *args, int argc, char **argv,
				 size_t most_inputs)
{
	struct profile_view_options *options = &args->options;
	bool any_recording = false;

	if (!args->inputs.len)
		return cli_usage_error(argv, "missing -p RECORDING or --profile FILE");
	if (args->inputs.len > most_inputs)
		return error_remedy(error_failed("%s: takes at most %s", argv[0],
						 most_inputs > 1 ? "two inputs" : "one input"),
				    "add profiles up with `kprof merge`");
	if (most_inputs > 1)
		TRY(cli_operands(argc, argv, 0, (int)args->inputs.len, "BINARY"));
	args->binaries[0] = args->binaries[1] = optind < argc ? argv[optind] : NULL;
	for (int i = optind + 1; i < argc; i++) {
		if (most_inputs > 1)
			args->binaries[1] = argv[i];
		else
			vec_push(&args->filter.functions, argv[i]);
	}
	vec_for_each(input, &args->inputs) {
		if (input->is_profile && !args->binaries[0])
			return cli_usage_error(argv, "a profile needs the BINARY that it is of");
		any_recording |= !input->is_profile;
	}
	if (!any_recording && (options->has_pid || options->plain_samples || options->kallsyms))
		return cli_usage_error(argv, "--pid, --no-lbr and --kallsyms are for recordings");
	if (!options->loader.root)
		options->loader.root = "";
	if (!options->jobs)
		options->jobs = cli_default_jobs();
	return NULL;
}

void report_args_inputs(const struct report_args *args, struct file_set *files)
{
	struct stat status;

	file_set_input(files, args->options.kallsyms);
	for (size_t i = 0; i < args->inputs.len; i++) {
		const struct report_input *input = &args->inputs.at[i];

		(input->is_profile ? files_read_profile : files_read_recording)(files, input->path);
		file_set_input(files, args->binaries[i]);
	}
	/*
	 * A directory to search may also hold the output, so only the files that are read from it
	 * are protected.
	 */
	vec_for_each(path, &args->options.loader.search)
		if (stat(*path, &status) == 0 && !S_ISDIR(status.st_mode))
			file_set_input(files, *path);
}

struct error *report_args_open(const struct report_args *args, size_t index,
			       struct profile_view *view)
{
	const struct report_input *input = &args->inputs.at[index];
	struct error *error =
		(input->is_profile ? profile_view_read_profile : profile_view_read_recording)(
			view, input->path, args->binaries[index], &args->options);

	report_print_warnings(view, 0);
	TRY(error);
	if (!view->main->count)
		cli_warning("%s: none of its %s is in %s", view->path, profile_view_noun(view),
			    view->main->name);
	return index ? NULL : filter_check(&args->filter, view);
}

void report_print_warnings(const struct profile_view *view, size_t first)
{
	for (size_t i = first; i < view->warnings.len; i++)
		cli_warning("%s", view->warnings.at[i].text);
}
