// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/convert/convert.h"
#include "kprof/cli/profiles.h"
#include "kprof/profile/events.h"

#define LISTED_MAX 10

static const char help[] =
	"usage: kprof convert BINARY -p RECORDING... -o PROFILE [OPTION...]\n\n"
	"Turns perf recordings of a kernel, module, program or library into a profile for BOLT.\n\n"
	"  -p, --perfdata RECORDING  a file, a --threads directory, or - for standard input; may repeat\n"
	"  -o, --output PROFILE      also writes PROFILE.meta; - is standard output\n"
	"      --modules PATH        also profile the kernel's modules, from this directory or\n"
	"                            modules.order, and keep them in PROFILE.meta; may repeat\n"
	"  -j, --jobs N              threads (default: one for each CPU, at most 32)\n"
	"      --kallsyms FILE       take the KASLR slide from this copy of /proc/kallsyms\n"
	"      --slide N             or give it, if the recording does not state it\n"
	"      --no-lbr              use only the sampled addresses (also -nl, --ba)\n"
	"      --pa                  the inputs are BOLT's pre-aggregated text\n"
	"      --pid PID             use only this process's samples\n"
	"      --max-samples N       use only the first N samples\n"
	"      --ignore-build-id     accept a recording of another build, if it matches the code\n"
	"      --as-is               for a binary that kprof optimised: profile that code, not the original\n"
	"      --root DIR            look for installed modules and their debug files below DIR\n"
	"      --json                print the summary as JSON\n\n"
	"As with perf2bolt, an option may have one dash, and = before its value.\n";

enum {
	OPTION_KALLSYMS = 256,
	OPTION_SLIDE,
	OPTION_NO_LBR,
	OPTION_PREAGGREGATED,
	OPTION_PID,
	OPTION_MAX_SAMPLES,
	OPTION_IGNORE_BUILD_ID,
	OPTION_AS_IS,
	OPTION_ROOT,
	OPTION_MODULES,
	OPTION_JSON,
	OPTION_FORMAT,
	OPTION_TRACE,
	OPTION_NO_EFFECT,
};

/* The one-letter names are here for "-p=FILE". */
static const struct option options[] = {
	{ "p", required_argument, NULL, 'p' },
	{ "perfdata", required_argument, NULL, 'p' },
	{ "o", required_argument, NULL, 'o' },
	{ "output", required_argument, NULL, 'o' },
	{ "j", required_argument, NULL, 'j' },
	{ "jobs", required_argument, NULL, 'j' },
	{ "kallsyms", required_argument, NULL, OPTION_KALLSYMS },
	{ "slide", required_argument, NULL, OPTION_SLIDE },
	{ "no-lbr", optional_argument, NULL, OPTION_NO_LBR },
	{ "nl", optional_argument, NULL, OPTION_NO_LBR },
	{ "ba", optional_argument, NULL, OPTION_NO_LBR },
	{ "basic-events", optional_argument, NULL, OPTION_NO_LBR },
	{ "pa", optional_argument, NULL, OPTION_PREAGGREGATED },
	{ "pid", required_argument, NULL, OPTION_PID },
	{ "max-samples", required_argument, NULL, OPTION_MAX_SAMPLES },
	{ "ignore-build-id", optional_argument, NULL, OPTION_IGNORE_BUILD_ID },
	{ "as-is", no_argument, NULL, OPTION_AS_IS },
	{ "root", required_argument, NULL, OPTION_ROOT },
	{ "modules", required_argument, NULL, OPTION_MODULES },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "w", required_argument, NULL, 'w' },
	{ "profile-format", required_argument, NULL, OPTION_FORMAT },
	{ "itrace", optional_argument, NULL, OPTION_TRACE },
	{ "spe", optional_argument, NULL, OPTION_TRACE },
	{ "aggregate-only", optional_argument, NULL, OPTION_NO_EFFECT },
	{ "time-aggr", optional_argument, NULL, OPTION_NO_EFFECT },
	{ "show-density", optional_argument, NULL, OPTION_NO_EFFECT },
	{ "strict", optional_argument, NULL, OPTION_NO_EFFECT },
	{ "v", required_argument, NULL, OPTION_NO_EFFECT },
	{ 0 },
};

struct convert_args {
	struct convert_options convert;
	const char *output;
	bool json;
};

static void convert_args_deinit(struct convert_args *args)
{
	vec_free(&args->convert.inputs);
	vec_free(&args->convert.modules);
}

static struct error *refuse_yaml(const char *option)
{
	return error_remedy(
		error_failed("convert: %s is not supported: kprof writes only fdata", option),
		"for YAML, convert and then run `llvm-bolt BINARY -data PROFILE -w YAML -o /dev/null`");
}

static struct error *take_option(struct convert_args *args, int option, char **argv)
{
	struct convert_options *convert = &args->convert;
	uint64_t pid;

	switch (option) {
	case 'p':
		vec_push(&convert->inputs, optarg);
		return NULL;
	case 'o':
		args->output = optarg;
		return NULL;
	case 'j':
		return cli_jobs(optarg, &convert->jobs);
	case OPTION_KALLSYMS:
		convert->kallsyms = optarg;
		return NULL;
	case OPTION_SLIDE:
		convert->has_slide = true;
		return cli_number("--slide", optarg, 0, UINT64_MAX, &convert->slide);
	case OPTION_NO_LBR:
		return cli_switch("--no-lbr", optarg, &convert->plain_samples);
	case OPTION_PREAGGREGATED:
		return cli_switch("--pa", optarg, &convert->preaggregated);
	case OPTION_PID:
		TRY(cli_number("--pid", optarg, 0, INT32_MAX, &pid));
		convert->pid = pid;
		convert->has_pid = pid != 0;
		return NULL;
	case OPTION_MAX_SAMPLES:
		return cli_number("--max-samples", optarg, 1, UINT64_MAX, &convert->max_samples);
	case OPTION_IGNORE_BUILD_ID:
		return cli_switch("--ignore-build-id", optarg, &convert->ignore_build_id);
	case OPTION_AS_IS:
		convert->restore = false;
		return NULL;
	case OPTION_ROOT:
		convert->root = optarg;
		return NULL;
	case OPTION_MODULES:
		vec_push(&convert->modules, optarg);
		return NULL;
	case OPTION_JSON:
		args->json = true;
		return NULL;
	case 'w':
		return refuse_yaml("-w");
	case OPTION_FORMAT:
		return optarg && strcmp(optarg, "fdata") == 0 ?
			       NULL :
			       refuse_yaml("this --profile-format");
	case OPTION_TRACE:
		return error_remedy(
			error_failed("convert: --itrace and --spe are not supported"),
			"turn the trace into branch stacks with `perf inject --itrace=... --strip` first");
	case OPTION_NO_EFFECT:
		return NULL;
	default:
		return cli_option_error(argv, option);
	}
}

static struct error *parse(struct convert_args *args, int argc, char **argv)
{
	struct convert_options *convert = &args->convert;

	/* The leading '-' keeps the order, so that the words after -p can all be recordings. */
	for (int option, previous = 0;
	     (option = getopt_long_only(argc, argv, "-:p:o:j:", options, NULL)) != -1;
	     previous = option) {
		if (option == 1 && !convert->binary) {
			convert->binary = optarg;
			continue;
		}
		if (option == 1 && previous != 'p')
			return cli_usage_error(argv, "unexpected argument '%s'", optarg);
		option = option == 1 ? 'p' : option;
		TRY(take_option(args, option, argv));
	}
	TRY(cli_operands(argc, argv, !convert->binary, !convert->binary, "BINARY"));
	if (!convert->binary)
		convert->binary = argv[optind];
	if (!convert->inputs.len || !args->output)
		return cli_usage_error(argv, "missing %s",
				       args->output ? "-p RECORDING" : "-o PROFILE");
	if (convert->has_slide && convert->kallsyms)
		return cli_usage_error(argv, "give either --slide or --kallsyms");
	if (convert->preaggregated && (convert->has_pid || convert->max_samples != UINT64_MAX))
		return cli_usage_error(
			argv,
			"pre-aggregated text has no samples for --pid or --max-samples to choose from");
	return NULL;
}

static struct error *check_outputs(const struct convert_args *args, char **argv)
{
	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	vec_for_each(input, &args->convert.inputs)
		files_read_recording(&files, *input);
	file_set_input(&files, args->convert.kallsyms);
	file_set_input(&files, args->convert.binary);
	files_write_profile(&files, args->output);
	return cli_check_outputs(argv, &files, args->json);
}

static void print_modules(const struct conversion *conversion, uint64_t total)
{
	const struct meta *meta = &conversion->profile.meta;

	if (conversion->modules.len)
		cli_print(meta->modules.len ?
				  "the hottest modules:" :
				  "these modules have no profile; --modules DIR makes theirs too:");
	for (size_t i = 0; i < MIN(conversion->modules.len, LISTED_MAX); i++) {
		const struct hot_module *module = &conversion->modules.at[i];
		bool left_out = meta->modules.len && !meta_find_module(meta, module->name);

		cli_print("%14" PRIu64 " %6.2f%%  %s (%s)%s", module->count,
			  percent(module->count, total), module->name,
			  module->path ? module->path : "file not found",
			  left_out ? ", left out" : "");
	}
}

void conversion_print(const struct conversion *conversion, const char *output)
{
	const struct branch_stats *stats = &conversion->stats;
	uint64_t total = branch_stats_total(stats);

	/* This goes into build logs, so it leaves out the KASLR slide. */
	vec_for_each(input, &conversion->inputs)
		if (input->totals.samples)
			cli_print("%s: %" PRIu64 " samples%s", input->path, input->totals.samples,
				  input->matched_by == MATCHED_BY_BUILD_ID ? ", build-id matches" :
									     "");
	cli_print("%14" PRIu64 "          %s", total, cli_profile_kind(&conversion->profile.fdata));
	for (int class = 0; class < CLASS_COUNT; class ++)
		if (stats->classes[class])
			cli_print("%14" PRIu64 " %6.2f%%  %s", stats->classes[class],
				  percent(stats->classes[class], total), branch_class_label(class));
	print_modules(conversion, total);
	for (size_t i = 0; i < MIN(conversion->undecoded.len, LISTED_MAX); i++)
		cli_print("skipped %s, which does not decode", conversion->undecoded.at[i]);
	if (conversion->undecoded.len > LISTED_MAX)
		cli_print("and %zu more, which --json lists",
			  conversion->undecoded.len - LISTED_MAX);
	if (conversion->restored)
		cli_print(
			"kprof had rewritten %zu functions; the profile is for the code that they had before",
			conversion->restored);
	cli_print("wrote %s: %zu lines for %zu functions", output,
		  conversion->profile.fdata.records.len, conversion->profile.meta.functions.len);
	if (conversion->profile.meta.modules.len)
		cli_print("its meta file holds the profiles of %zu module%s",
			  conversion->profile.meta.modules.len,
			  conversion->profile.meta.modules.len == 1 ? "" : "s");
}

static json_t *input_as_json(const struct input_summary *input, bool is_kernel)
{
	return json_pack("{so ss so sI sI sI sb}", "path", json_for_text(input->path), "evidence",
			 matched_by_name(input->matched_by), "slide",
			 is_kernel ? json_for_address(input->slide) : json_null(), "samples",
			 (json_int_t)input->totals.samples, "lost_samples",
			 (json_int_t)input->totals.lost_samples, "lost_records",
			 (json_int_t)input->totals.lost_records, "cut_short", input->cut_short);
}

json_t *conversion_json(const struct conversion *conversion, const char *output)
{
	const struct branch_stats *stats = &conversion->stats;
	json_t *root = json_object(), *inputs = json_array(), *classes = json_object(),
	       *modules = json_array();

	vec_for_each(input, &conversion->inputs)
		json_array_append_new(inputs, input_as_json(input, conversion->is_kernel));
	for (int class = 0; class < CLASS_COUNT; class ++)
		json_object_set_new(classes, branch_class_key(class),
				    json_integer(stats->classes[class]));
	vec_for_each(module, &conversion->modules)
		json_array_append_new(modules,
				      json_pack("{so so sI}", "name", json_for_text(module->name),
						"path", json_for_text(module->path), "count",
						(json_int_t)module->count));
	json_object_set_new(root, "output", json_for_text(output));
	json_object_set_new(root, "kind",
			    json_string(cli_profile_kind(&conversion->profile.fdata)));
	json_object_set_new(root, "lines", json_integer(conversion->profile.fdata.records.len));
	json_object_set_new(root, "functions",
			    json_integer(conversion->profile.meta.functions.len));
	json_object_set_new(root, "restored_functions", json_integer(conversion->restored));
	json_object_set_new(root, "inputs", inputs);
	json_object_set_new(root, "total", json_integer(branch_stats_total(stats)));
	json_object_set_new(root, "counts", classes);
	json_object_set_new(root, "runs", json_integer(stats->ranges));
	json_object_set_new(root, "runs_used", json_integer(stats->ranges_used));
	json_object_set_new(root, "modules", modules);
	cli_json_add_modules(root, &conversion->profile);
	json_object_set_new(root, "undecoded_functions", json_for_texts(&conversion->undecoded));
	json_object_set_new(root, "warnings", json_for_texts(&conversion->warnings));
	return root;
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(convert_args_deinit)
	struct convert_args args = {
		.convert = { .jobs = cli_default_jobs(),
			     .max_samples = UINT64_MAX,
			     .root = "",
			     .restore = true },
	};
	CLEANUP(conversion_deinit) struct conversion conversion = { 0 };

	TRY(parse(&args, argc, argv));
	TRY(check_outputs(&args, argv));

	struct error *error = convert(&conversion, &args.convert);

	cli_warnings(&conversion.warnings);
	TRY(error);
	if (sample_event_misleads(&conversion.profile.fdata))
		cli_warning(
			"samples of %s do not show how often each block runs, so `kprof optimize` will refuse this profile",
			conversion.profile.fdata.events);
	TRY(cli_write_profile(&conversion.profile, args.output));
	if (args.json)
		cli_print_json(conversion_json(&conversion, args.output));
	else
		conversion_print(&conversion, args.output);
	return NULL;
}

const struct command convert_command = { "convert", "turn perf recordings into a profile for BOLT",
					 help, run };
