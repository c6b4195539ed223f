// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/views.h"

#include <unistd.h>

void view_request_deinit(struct view_request *request)
{
	vec_free(&request->options.finder.search);
	vec_free(&request->inputs);
	filter_deinit(&request->filter);
}

static struct error *require_path(const char *option, const char *path)
{
	return access(path, R_OK) == 0 ? NULL : error_errno("%s: %s: cannot open", option, path);
}

struct error *view_request_option(struct view_request *request, char **argv, int option)
{
	struct view_options *options = &request->options;
	uint64_t number;

	switch (option) {
	case 'p':
	case VIEW_OPTION_PROFILE:
		vec_push(&request->inputs, (struct view_input){ optarg, option != 'p' });
		return NULL;
	case VIEW_OPTION_TOP:
		TRY(cli_number("--top", optarg, 0, UINT32_MAX, &number));
		request->top = number ? number : SIZE_MAX;
		return NULL;
	case 'f':
		vec_push(&request->filter.functions, optarg);
		return NULL;
	case VIEW_OPTION_OBJECT:
		vec_push(&request->filter.objects, optarg);
		return NULL;
	case VIEW_OPTION_KALLSYMS:
		options->kallsyms = optarg;
		return NULL;
	case VIEW_OPTION_SEARCH:
		vec_push(&options->finder.search, optarg);
		return require_path("--search", optarg);
	case VIEW_OPTION_ROOT:
		options->finder.root = optarg;
		return require_path("--root", optarg);
	case VIEW_OPTION_NO_LBR:
		options->plain_samples = true;
		return NULL;
	case VIEW_OPTION_PID:
		TRY(cli_number("--pid", optarg, 0, INT32_MAX, &number));
		options->pid = number;
		options->has_pid = true;
		return NULL;
	case VIEW_OPTION_IGNORE_BUILD_ID:
		options->finder.ignore_build_id = true;
		return NULL;
	case 'j':
		return cli_jobs(optarg, &options->jobs);
	case VIEW_OPTION_JSON:
		request->json = true;
		return NULL;
	default:
		return cli_option_error(argv, option);
	}
}

struct error *view_request_finish(struct view_request *request, int argc, char **argv,
				  size_t most_inputs)
{
	struct view_options *options = &request->options;
	bool any_recording = false;

	if (!request->inputs.len)
		return cli_usage_error(argv, "missing -p RECORDING or --profile FILE");
	if (request->inputs.len > most_inputs)
		return error_remedy(error_failed("%s: takes at most %s", argv[0],
						 most_inputs > 1 ? "two inputs" : "one input"),
				    "add profiles up with `kprof merge`");
	if (most_inputs > 1)
		TRY(cli_operands(argc, argv, 0, (int)request->inputs.len, "BINARY"));
	request->binaries[0] = request->binaries[1] = optind < argc ? argv[optind] : NULL;
	for (int i = optind + 1; i < argc; i++) {
		if (most_inputs > 1)
			request->binaries[1] = argv[i];
		else
			vec_push(&request->filter.functions, argv[i]);
	}
	vec_for_each(input, &request->inputs) {
		if (input->is_profile && !request->binaries[0])
			return cli_usage_error(argv, "a profile needs the BINARY that it is of");
		any_recording |= !input->is_profile;
	}
	if (!any_recording && (options->has_pid || options->plain_samples || options->kallsyms))
		return cli_usage_error(argv, "--pid, --no-lbr and --kallsyms are for recordings");
	if (!options->finder.root)
		options->finder.root = "";
	if (!options->jobs)
		options->jobs = cli_default_jobs();
	return NULL;
}

void view_request_inputs(const struct view_request *request, struct file_set *files)
{
	struct stat status;

	file_set_input(files, request->options.kallsyms);
	for (size_t i = 0; i < request->inputs.len; i++) {
		const struct view_input *input = &request->inputs.at[i];

		(input->is_profile ? files_read_profile : files_read_recording)(files, input->path);
		file_set_input(files, request->binaries[i]);
	}
	/* Of a folder to search, only the files that are read are inputs. */
	vec_for_each(path, &request->options.finder.search)
		if (stat(*path, &status) == 0 && !S_ISDIR(status.st_mode))
			file_set_input(files, *path);
}

struct error *view_request_open(const struct view_request *request, size_t index, struct view *view)
{
	const struct view_input *input = &request->inputs.at[index];
	struct error *error = (input->is_profile ? view_read_profile : view_read_recording)(
		view, input->path, request->binaries[index], &request->options);

	cli_warnings(&view->warnings);
	TRY(error);
	if (!view->main->count)
		cli_warning("%s: none of its %s is in %s", view->path, view_noun(view),
			    view->main->name);
	return index ? NULL : filter_check(&request->filter, view);
}

void view_flush_warnings(struct view *view, size_t *printed)
{
	while (*printed < view->warnings.len)
		cli_warning("%s", view->warnings.at[(*printed)++]);
}
