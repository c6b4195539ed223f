// SPDX-License-Identifier: GPL-2.0-or-later
/* kprof record: a kernel's branches, as perf.data. */
#include "kprof/cli/guest.h"
#include "kprof/cli/profiles.h"
#include "kprof/cli/record_host.h"
#include "kprof/vm/samples.h"

/* A prime, so that the samples do not always fall on the same branch of a loop. */
#define DEFAULT_PERIOD 199
#define DEFAULT_OUTPUT "perf.data"

enum {
	OPTION_PERIOD = GUEST_OPTIONS_END,
	OPTION_VM,
	/* The rest do not go with --vm. */
	OPTION_DRY_RUN,
	OPTION_DURATION,
	OPTION_EVENT,
	OPTION_NO_LBR,
	OPTION_PERF,
	OPTION_PROFILE,
	OPTION_SYSROOT,
	OPTION_VMLINUX,
};

struct record_files {
	const char *kernel, *output;
};

static struct error *check_outputs(char **argv, const struct guest_options *options,
				   const struct record_files *files)
{
	CLEANUP(file_set_deinit) struct file_set set = { 0 };

	file_set_input(&set, files->kernel);
	file_set_output(&set, files->output);
	guest_files(options, &set);
	return cli_check_outputs(argv, &set, options->json);
}

static struct error *host_option(struct host_request *host, int option)
{
	struct record_options *options = &host->options;
	uint64_t seconds;

	if (option == OPTION_DURATION) {
		TRY(cli_number("--duration", optarg, 1, INT32_MAX, &seconds));
		options->seconds = seconds;
	}
	host->dry_run |= option == OPTION_DRY_RUN;
	options->sampling.plain |= option == OPTION_NO_LBR;
	if (option == OPTION_EVENT)
		options->sampling.event = optarg;
	else if (option == OPTION_PERF)
		options->sampling.perf = optarg;
	else if (option == OPTION_PROFILE)
		host->profile = optarg;
	else if (option == OPTION_SYSROOT)
		options->root = optarg;
	else if (option == OPTION_VMLINUX)
		options->vmlinux = optarg;
	return NULL;
}

static struct error *finish_host(char **argv, const struct guest_options *guest,
				 const struct record_files *files, struct host_request *host)
{
	struct record_options *options = &host->options;

	host->json = guest->json;
	options->workload = guest->config.command;
	options->sampling.period = guest->machine.period;
	options->output = host->profile ? NULL : files->output ? files->output : DEFAULT_OUTPUT;
	if (options->workload && !*options->workload)
		return cli_usage_error(argv, "missing WORKLOAD after --");
	if (!host->profile != !options->vmlinux)
		return cli_usage_error(argv, "--profile and --vmlinux go together");
	if (host->profile && files->output)
		return cli_usage_error(argv, "give either -o or --profile");
	if (options->output && output_is_stdout(options->output))
		return cli_usage_error(argv, "-o needs a file, not standard output");
	if (options->sampling.plain && options->sampling.period)
		return cli_usage_error(argv, "--period counts branches, which --no-lbr does not");
	return NULL;
}

static struct error *parse(int argc, char **argv, struct guest_options *options,
			   struct record_files *files, struct host_request *host)
{
	static const struct option known[] = {
		GUEST_OPTIONS,
		{ "dry-run", no_argument, NULL, OPTION_DRY_RUN },
		{ "duration", required_argument, NULL, OPTION_DURATION },
		{ "event", required_argument, NULL, OPTION_EVENT },
		{ "no-lbr", no_argument, NULL, OPTION_NO_LBR },
		{ "output", required_argument, NULL, 'o' },
		{ "perf", required_argument, NULL, OPTION_PERF },
		{ "period", required_argument, NULL, OPTION_PERIOD },
		{ "profile", required_argument, NULL, OPTION_PROFILE },
		{ "sysroot", required_argument, NULL, OPTION_SYSROOT },
		{ "vm", required_argument, NULL, OPTION_VM },
		{ "vmlinux", required_argument, NULL, OPTION_VMLINUX },
		{ 0 },
	};
	/* The last option seen that is only for the host, and the last that is only for --vm. */
	const char *for_host = NULL, *for_guest = NULL;

	argc = guest_options_init(options, argc, argv);
	for (int option, index = 0;
	     (option = getopt_long(argc, argv, ":o:", known, &index)) != -1;) {
		if (option == 'o') {
			files->output = optarg;
		} else if (option == OPTION_VM) {
			files->kernel = optarg;
		} else if (option == OPTION_PERIOD) {
			TRY(cli_number("--period", optarg, BRANCH_STACK_DEPTH, UINT32_MAX,
				       &options->machine.period));
		} else if (option > OPTION_VM) {
			TRY(host_option(host, option));
			for_host = known[index].name;
		} else {
			TRY(guest_option(options, argv, option));
			for_guest = option == OPTION_JSON ? for_guest : known[index].name;
		}
	}
	TRY(cli_operands(argc, argv, 0, 0, ""));
	if (files->kernel ? for_host : for_guest)
		return cli_usage_error(argv, "--%s %s --vm", files->kernel ? for_host : for_guest,
				       files->kernel ? "does not go with" : "needs");
	if (!files->kernel)
		return finish_host(argv, options, files, host);
	if (!files->output)
		files->output = DEFAULT_OUTPUT;
	if (!options->machine.period)
		options->machine.period = DEFAULT_PERIOD;
	TRY(check_outputs(argv, options, files));
	return guest_options_finish(options, argv);
}

static void print_result(const struct vm_run *run, const char *path, uint64_t samples, bool json)
{
	if (json) {
		json_t *result = guest_json(run);

		json_object_set_new(result, "output", json_for_text(path));
		json_object_set_new(result, "samples", json_integer(samples));
		json_object_set_new(result, "period", json_integer(run->machine.period));
		cli_print_json(result);
		return;
	}
	cli_print("%s: %" PRIu64 " samples of %" PRIu64 " taken branches, from an emulator", path,
		  samples, run->counts->taken_branches);
	cli_print("Linux %s, KASLR slide 0x%" PRIx64 ", CPU model %s, seed %" PRIu64,
		  run->kernel->release, run->slide, run->machine.cpu, run->machine.seed);
}

static struct error *record(int argc, char **argv)
{
	CLEANUP(guest_options_deinit) struct guest_options options = { 0 };
	CLEANUP(bzimage_close) struct bzimage kernel = { 0 };
	CLEANUP(output_close) struct output output = { 0 };
	CLEANUP(vm_run_deinit) struct vm_run run = { 0 };
	struct record_files files = { 0 };
	struct host_request host = { .options = { .sampling.perf = "perf", .root = "" } };
	uint64_t samples;

	TRY(parse(argc, argv, &options, &files, &host));
	if (!files.kernel)
		return record_on_host(&host, argv);
	TRY(bzimage_open(&kernel, files.kernel));
	TRY(output_open(&output, files.output, 0666));
	cli_progress("recording %s in QEMU", kernel.path);
	TRY(vm_run(&run, &options.machine, &kernel, &options.config));
	guest_show_run(&options, &run);
	TRY(guest_commit_log(&options));
	vec_for_each(problem, &run.problems)
		if (vm_problem_is_warning(problem))
			cli_warning("%s: %s", kernel.path, problem->message);
	TRY(vm_write_samples(&run, &options.config, output.stream, &samples));
	TRY(output_commit(&output));
	print_result(&run, files.output, samples, options.json);
	return NULL;
}

const struct command record_command = {
	.name = "record",
	.summary = "record a kernel's branches, on this machine or in QEMU",
	.help = "usage: kprof record [-o FILE] [OPTION...] [-- WORKLOAD [ARG...]]\n"
		"   or: kprof record --vmlinux VMLINUX --profile FILE [OPTION...] [-- WORKLOAD [ARG...]]\n"
		"   or: kprof record --vm BZIMAGE [-o FILE] [OPTION...] [-- WORKLOAD [ARG...]]\n\n"
		"Records the running kernel's branches on all CPUs with perf, until WORKLOAD ends or\n"
		"Ctrl-C. That needs Intel's LBR, or AMD's BRS or LbrExtV2.\n\n"
		"  -o, --output FILE  the recording (default: perf.data); also writes FILE.kallsyms\n"
		"                     and FILE.modules\n"
		"  --profile FILE     keep no recording, and convert it into this profile as it comes\n"
		"  --vmlinux VMLINUX  the running kernel, for --profile\n"
		"  --duration SECONDS  stop after this long\n"
		"  --no-lbr           take plain samples, which any machine can\n"
		"  --event EVENT      sample this event of perf's instead of the best one\n"
		"  --period N         taken branches between samples (default: about 200000; 199 in QEMU)\n"
		"  --perf PROGRAM     default: perf\n"
		"  --sysroot DIR      read DIR/proc and DIR/sys instead\n"
		"  --dry-run          check everything, and only print perf's command\n\n"
		"With --vm it boots BZIMAGE in QEMU and records there. The default workload is then a\n"
		"built-in mix of network, file, memory and process work. Besides -o and --period:\n\n"
		"  --vm BZIMAGE       the kernel to record\n" GUEST_OPTIONS_HELP,
	.run = record,
};
