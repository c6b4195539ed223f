// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/conversion.h"
#include "kprof/profile/events.h"

static const char help[] =
	"usage: kprof convert BINARY -p RECORDING... -o PROFILE [OPTION...]\n\n"
	"Turns perf recordings of a kernel, module, program or library into a profile for BOLT,\n"
	"or for Clang's AutoFDO.\n\n"
	"  -p, --perfdata RECORDING  a file, a --threads directory, or - for standard input; may repeat\n"
	"  -o, --output PROFILE      also writes PROFILE.meta; - is standard output\n"
	"      --format FORMAT       fdata (the default), or autofdo for an LLVM sample profile\n"
	"      --modules PATH        also profile the kernel's modules, from this directory or\n"
	"                            modules.order, and keep them in PROFILE.meta; may repeat\n"
	"  -j, --jobs N              threads (default: one for each CPU, at most 32)\n"
	"      --kallsyms FILE       take the KASLR slide from this copy of /proc/kallsyms\n"
	"      --slide N             or give it, if the recording does not state it\n"
	"      --no-lbr              use only the sampled addresses (also -nl, --ba)\n"
	"      --pa                  the inputs are BOLT's pre-aggregated text\n"
	"      --pid PID             use only this process's samples; 0 is all, idle the idle task\n"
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
	OPTION_BOLT_FORMAT,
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
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "profile-format", required_argument, NULL, OPTION_BOLT_FORMAT },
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
		error_failed("convert: %s is not supported: for BOLT, kprof writes only fdata",
			     option),
		"for YAML, convert and then run `llvm-bolt BINARY -data PROFILE -w YAML -o /dev/null`");
}

static struct error *take_option(struct convert_args *args, int option, char **argv)
{
	struct convert_options *convert = &args->convert;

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
		return cli_pid(optarg, &convert->has_pid, &convert->pid);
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
		return cli_format(optarg, &convert->format);
	case OPTION_BOLT_FORMAT:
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
	files_write_conversion(&files, args->output, args->convert.format);
	return cli_check_outputs(argv, &files, args->json);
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
	TRY(conversion_write(&conversion, args.output));
	if (args.json)
		cli_print_json(conversion_json(&conversion, args.output));
	else
		conversion_print(&conversion, args.output);
	return NULL;
}

const struct command convert_command = { "convert", "turn perf recordings into a profile for BOLT",
					 help, run };
