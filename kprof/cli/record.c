// SPDX-License-Identifier: GPL-2.0-or-later
/* kprof record: a kernel's branches, as perf.data. */
#include "kprof/cli/guest.h"

/* A prime, so that samples do not keep step with a loop. */
#define DEFAULT_PERIOD 199

enum {
	OPTION_PERIOD = GUEST_OPTIONS_END,
	OPTION_VM
};

struct record_files {
	const char *kernel, *output;
};

static struct error *check_outputs(char **argv, const struct guest_options *options,
				   const struct record_files *files)
{
	const char *output = files->output, *log = options->log_path;

	if (strcmp(output, "-") == 0 ||
	    (same_file(output, "/dev/stdout") && !same_file(output, "/dev/null")))
		return cli_usage_error(argv, "-o needs a file, not standard output");
	if (log && (strcmp(log, output) == 0 || same_file(log, output)))
		return cli_usage_error(argv, "-o and --log name the same file");
	TRY(guest_protect_inputs(options, files->kernel, output));
	return guest_protect_inputs(options, files->kernel, log);
}

static struct error *parse(int argc, char **argv, struct guest_options *options,
			   struct record_files *files)
{
	static const struct option known[] = {
		GUEST_OPTIONS,
		{ "output", required_argument, NULL, 'o' },
		{ "period", required_argument, NULL, OPTION_PERIOD },
		{ "vm", required_argument, NULL, OPTION_VM },
		{ 0 },
	};

	argc = guest_options_init(options, argc, argv);
	options->machine.period = DEFAULT_PERIOD;
	for (int option; (option = getopt_long(argc, argv, ":o:", known, NULL)) != -1;) {
		if (option == 'o')
			files->output = optarg;
		else if (option == OPTION_VM)
			files->kernel = optarg;
		else if (option == OPTION_PERIOD)
			TRY(cli_number("--period", optarg, BRANCH_STACK_DEPTH, UINT32_MAX,
				       &options->machine.period));
		else
			TRY(guest_option(options, argv, option));
	}
	TRY(cli_operands(argc, argv, 0, 0, ""));
	if (!files->kernel)
		return error_remedy(
			error_failed("record: kprof records only in an emulator"),
			"add --vm BZIMAGE; or, on a machine that records branches, run "
			"`perf record -a -e cycles:k -j any,k -o perf.data -- WORKLOAD`");
	TRY(check_outputs(argv, options, files));
	return guest_options_finish(options, argv);
}

/* A WARN does not spoil a recording. Anything else means that the workload did not do its job. */
static struct error *judge(const struct vm_run *run, const char *kernel)
{
	vec_for_each(problem, &run->problems)
		if (problem->kind != PROBLEM_WARN)
			return guest_problem_error(run, kernel, problem);
	vec_for_each(problem, &run->problems)
		cli_warning("%s: %s", kernel, problem->message);
	return NULL;
}

/* The kernel lacks a feature that a module needs. The recording would lack the module's work. */
static struct error *check_modules(const struct vm_run *run, const struct guest_job *job,
				   const char *kernel)
{
	vec_for_each(step, &run->report.steps)
		if (step->status == STEP_SKIPPED && job->modules.len)
			return error_refused("%s: cannot load modules: %s", kernel, step->detail);
	return NULL;
}

static void print_result(const struct vm_run *run, const struct bzimage *kernel, const char *path,
			 uint64_t samples, bool json)
{
	if (json) {
		json_t *result = guest_json(run, kernel);

		json_object_set_new(result, "output", cli_json_text(path));
		json_object_set_new(result, "samples", json_integer(samples));
		json_object_set_new(result, "period", json_integer(run->machine.period));
		cli_print_json(result);
		return;
	}
	cli_print("%s: %" PRIu64 " samples of %" PRIu64 " taken branches, from an emulator", path,
		  samples, run->counts->taken_branches);
	cli_print("Linux %s, KASLR slide 0x%" PRIx64 ", CPU model %s, seed %" PRIu64,
		  kernel->release, run->slide, run->machine.cpu, run->machine.seed);
}

static struct error *record(int argc, char **argv)
{
	CLEANUP(guest_options_deinit) struct guest_options options = { 0 };
	CLEANUP(bzimage_close) struct bzimage kernel = { 0 };
	CLEANUP(output_close) struct output output = { 0 };
	CLEANUP(vm_run_deinit) struct vm_run run = { 0 };
	struct record_files files = { .output = "perf.data" };
	uint64_t samples;

	TRY(parse(argc, argv, &options, &files));
	TRY(bzimage_open(&kernel, files.kernel));
	TRY(output_open(&output, files.output, 0666));
	cli_progress("recording %s in QEMU", kernel.path);
	TRY(vm_run(&run, &options.machine, &kernel, &options.job));
	guest_show_run(&options, &run);
	TRY(guest_commit_log(&options));
	TRY(judge(&run, kernel.path));
	TRY(check_modules(&run, &options.job, kernel.path));
	TRY(vm_run_write_samples(&run, output.stream, &samples));
	TRY(output_commit(&output));
	print_result(&run, &kernel, files.output, samples, options.json);
	return NULL;
}

const struct command record_command = {
	.name = "record",
	.summary = "record a kernel's branches in QEMU, as perf.data",
	.help = "usage: kprof record --vm BZIMAGE [-o FILE] [OPTION...] [-- WORKLOAD [ARG...]]\n\n"
		"Boots BZIMAGE in QEMU and records the kernel's branches while WORKLOAD runs there.\n"
		"The default workload is a built-in mix of network, file, memory and process work.\n\n"
		"  --vm BZIMAGE       the kernel to record\n"
		"  -o, --output FILE  the recording (default: perf.data)\n"
		"  --period N         taken branches between samples (default: 199)\n" GUEST_OPTIONS_HELP,
	.run = record,
};
