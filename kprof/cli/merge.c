// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/merge.h"
#include "kprof/cli/profiles.h"

#define DEFAULT_NORMAL_TOTAL 1000000000

static const char help[] =
	"usage: kprof merge [-o PROFILE] [OPTION...] INPUT...\n\n"
	"Adds up profiles of one kernel or program. An input is an fdata file, a directory of them, or -.\n"
	"Modules' profiles are added up by name, and a module's own file joins the kernel's.\n\n"
	"  -o, --output PROFILE           also writes PROFILE.meta (default: standard output)\n"
	"      --weighted-input W,INPUT   an input whose counts are multiplied by W, such as 3 or 0.25\n"
	"      --normalize[=TOTAL]        first scale each file to the same total (default: 1000000000)\n"
	"  -j, --jobs N                   threads (default: one for each CPU, at most 32)\n"
	"  -q, --quiet                    print no summary\n"
	"      --json                     print the summary as JSON; needs -o\n\n"
	"As with merge-fdata, an option may have one dash, and = before its value.\n";

static const struct option options[] = {
	{ "o", required_argument, NULL, 'o' },
	{ "output", required_argument, NULL, 'o' },
	{ "j", required_argument, NULL, 'j' },
	{ "jobs", required_argument, NULL, 'j' },
	{ "q", no_argument, NULL, 'q' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "weighted-input", required_argument, NULL, 'W' },
	{ "normalize", optional_argument, NULL, 'N' },
	{ "normalise", optional_argument, NULL, 'N' },
	{ "json", no_argument, NULL, 'J' },
	{ "print", optional_argument, NULL, 'P' },
	{ 0 },
};

struct merge_request {
	const char *output;
	unsigned int jobs;
	bool quiet, json;
};

static struct error *add_weighted(struct merge *merge, const char *text)
{
	char *end;
	long double weight = strtold(text, &end);

	if (end != text + strspn(text, "0123456789.") || *end != ',' ||
	    !(weight > 0 && weight <= 1e18L))
		return error_failed(
			"--weighted-input: '%s' is not a weight above 0, a comma and a path", text);
	return merge_add_path(merge, end + 1, weight);
}

static struct error *take_option(struct merge_request *request, struct merge *merge, int option,
				 char **argv)
{
	switch (option) {
	case 1:
		return merge_add_path(merge, optarg, 1);
	case 'W':
		return add_weighted(merge, optarg);
	case 'o':
		request->output = optarg;
		return NULL;
	case 'j':
		return cli_jobs(optarg, &request->jobs);
	case 'q':
		request->quiet = true;
		return NULL;
	case 'J':
		request->json = true;
		return NULL;
	case 'N':
		merge->normal_total = DEFAULT_NORMAL_TOTAL;
		return optarg ? cli_number("--normalize", optarg, 1, FDATA_MAX_COUNT,
					   &merge->normal_total) :
				NULL;
	case 'P':
		return error_remedy(
			error_failed(
				"merge: --print is for YAML profiles, which kprof does not read"),
			"use merge-fdata for those");
	default:
		return cli_option_error(argv, option);
	}
}

static struct error *parse(struct merge_request *request, struct merge *merge, int argc,
			   char **argv)
{
	for (int option; (option = getopt_long_only(argc, argv, "-:o:j:q", options, NULL)) != -1;)
		TRY(take_option(request, merge, option, argv));
	for (; optind < argc; optind++)
		TRY(merge_add_path(merge, argv[optind], 1));
	TRY(merge_check_named_metas(merge));
	if (!merge->inputs.len)
		return cli_usage_error(argv, "missing INPUT");

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	vec_for_each(input, &merge->inputs)
		files_read_profile(&files, input->path);
	files_write_profile(&files, request->output);
	return cli_check_outputs(argv, &files, request->json);
}

/* Before it was scaled down, an input may have had a total too large for a JSON integer. */
static json_t *total_json(unsigned __int128 total)
{
	return total > FDATA_MAX_COUNT ? json_real((double)total) : json_for_count(total);
}

static void print_json(const struct merge *merge, const char *output)
{
	const struct fdata *fdata = &merge->profile.fdata;
	json_t *inputs = json_array();

	vec_for_each(input, &merge->inputs)
		json_array_append_new(inputs,
				      json_pack("{so sf so}", "path", json_for_text(input->path),
						"weight", (double)input->weight, "total",
						total_json(input->total)));

	json_t *root = json_pack("{so ss so so sb so so}", "output", json_for_text(output), "kind",
				 cli_profile_kind(fdata), "lines",
				 json_for_count(fdata->records.len + fdata->memory.len), "total",
				 json_for_count(fdata_total(fdata)), "has_meta",
				 merge->profile.meta_state == META_PRESENT, "inputs", inputs,
				 "warnings", json_for_texts(&merge->warnings));

	cli_json_add_modules(root, &merge->profile);
	cli_print_json(root);
}

static struct error *merge_main(int argc, char **argv)
{
	struct merge_request request = { .output = "-", .jobs = cli_default_jobs() };
	CLEANUP(merge_deinit) struct merge merge = { 0 };
	const struct fdata *fdata = &merge.profile.fdata;

	TRY(parse(&request, &merge, argc, argv));

	struct error *error = merge_profiles(&merge, request.jobs);

	if (!error && merge.profile.meta.recorded.list.len && output_is_direct(request.output))
		vec_push(
			&merge.warnings,
			xstrdup("the counts are scaled, and without -o no meta file says so: `kprof report` will take them for samples"));
	cli_warnings(&merge.warnings);
	TRY(error);
	TRY(cli_write_profile(&merge.profile, request.output));
	if (request.json)
		print_json(&merge, request.output);
	else if (!request.quiet)
		cli_print("merged %zu profiles into %zu lines", merge.inputs.len,
			  fdata->records.len + fdata->memory.len);
	return NULL;
}

const struct command merge_command = { "merge", "add up profiles, with weights", help, merge_main };
