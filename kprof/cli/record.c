// SPDX-License-Identifier: GPL-2.0-or-later
/* kprof record: a kernel's branches, as perf.data or as a profile. */
#include "kprof/cli/profiles.h"
#include "kprof/cli/record_guest.h"
#include "kprof/cli/record_host.h"

/* A prime, so that the samples do not always fall on the same branch of a loop. */
#define DEFAULT_PERIOD 199
#define DEFAULT_OUTPUT "perf.data"

enum {
	OPTION_PERIOD = GUEST_OPTIONS_END,
	OPTION_FORMAT,
	OPTION_PROFILE,
	OPTION_VMLINUX,
	OPTION_VM,
	/* The rest do not go with --vm. */
	OPTION_DRY_RUN,
	OPTION_EVENT,
	OPTION_NO_LBR,
	OPTION_PERF,
	OPTION_SYSROOT,
};

static void host_option(struct host_request *host, int option)
{
	struct record_options *options = &host->options;

	host->dry_run |= option == OPTION_DRY_RUN;
	options->sampling.plain |= option == OPTION_NO_LBR;
	if (option == OPTION_EVENT)
		options->sampling.event = optarg;
	else if (option == OPTION_PERF)
		options->sampling.perf = optarg;
	else if (option == OPTION_SYSROOT)
		options->root = optarg;
}

static struct error *finish_guest(char **argv, struct guest_options *guest,
				  struct guest_request *files)
{
	if (!files->output && !files->profile)
		files->output = DEFAULT_OUTPUT;
	if (files->vmlinux && !files->profile)
		return cli_usage_error(argv, "--vmlinux needs --profile");
	if (guest->machine.period && !files->output)
		cli_warning(
			"--period has no effect without -o, since --profile counts every branch");
	guest->machine.period = files->output ? guest->machine.period ?: DEFAULT_PERIOD : 0;
	return NULL;
}

static struct error *finish_host(char **argv, const struct guest_options *guest,
				 const struct guest_request *files, struct host_request *host)
{
	struct record_options *options = &host->options;

	host->json = guest->json;
	host->profile = files->profile;
	options->vmlinux = files->vmlinux;
	options->format = files->format;
	options->seconds = guest->config.duration / 1000000;
	if (guest->config.duration % 1000000)
		return cli_usage_error(argv, "without --vm, --duration takes whole seconds");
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
			   struct guest_request *files, struct host_request *host)
{
	static const struct option known[] = {
		GUEST_OPTIONS,
		{ "dry-run", no_argument, NULL, OPTION_DRY_RUN },
		{ "event", required_argument, NULL, OPTION_EVENT },
		{ "format", required_argument, NULL, OPTION_FORMAT },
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
		} else if (option == OPTION_FORMAT) {
			TRY(cli_format(optarg, &files->format));
		} else if (option == OPTION_PROFILE) {
			files->profile = optarg;
		} else if (option == OPTION_VMLINUX) {
			files->vmlinux = optarg;
		} else if (option == OPTION_PERIOD) {
			TRY(cli_number("--period", optarg, BRANCH_STACK_DEPTH, UINT32_MAX,
				       &options->machine.period));
		} else if (option > OPTION_VM) {
			host_option(host, option);
			for_host = known[index].name;
		} else {
			TRY(guest_option(options, argv, option));
			if (option != OPTION_JSON && option != OPTION_DURATION)
				for_guest = known[index].name;
		}
	}
	TRY(cli_operands(argc, argv, 0, 0, ""));
	if (files->format == FORMAT_AUTOFDO && (!files->profile || host->options.sampling.plain))
		return cli_usage_error(argv, "--format autofdo needs --profile, and branch stacks");
	if (files->kernel ? for_host : for_guest)
		return cli_usage_error(argv, "--%s %s --vm", files->kernel ? for_host : for_guest,
				       files->kernel ? "does not go with" : "needs");
	return files->kernel ? finish_guest(argv, options, files) :
			       finish_host(argv, options, files, host);
}

static struct error *record(int argc, char **argv)
{
	CLEANUP(guest_options_deinit) struct guest_options options = { 0 };
	struct guest_request files = { 0 };
	struct host_request host = { .options = { .sampling.perf = "perf", .root = "" } };

	TRY(parse(argc, argv, &options, &files, &host));
	return files.kernel ? record_in_guest(&files, &options, argv) : record_on_host(&host, argv);
}

const struct command record_command = {
	.name = "record",
	.summary = "record a kernel's branches, on this machine or in QEMU",
	.help = "usage: kprof record [-o FILE] [OPTION...] [-- WORKLOAD [ARG...]]\n"
		"   or: kprof record --vmlinux VMLINUX --profile FILE [OPTION...] [-- WORKLOAD [ARG...]]\n"
		"   or: kprof record --vm BZIMAGE [--profile FILE] [OPTION...] [-- WORKLOAD [ARG...]]\n\n"
		"Records the running kernel's branches on all CPUs with perf, until WORKLOAD ends or\n"
		"Ctrl-C. That needs Intel's LBR, or AMD's BRS or LbrExtV2.\n\n"
		"  -o, --output FILE  the recording (default: perf.data); also writes FILE.kallsyms\n"
		"                     and FILE.modules\n"
		"  --profile FILE     keep no recording, and convert it into this profile as it comes\n"
		"  --format FORMAT    of that profile: fdata (the default) or autofdo\n"
		"  --vmlinux VMLINUX  the running kernel, for --profile\n"
		"  --duration SECONDS  stop after this long\n"
		"  --no-lbr           take plain samples, which any machine can\n"
		"  --event EVENT      sample this event of perf's instead of the best one\n"
		"  --period N         taken branches between samples (default: about 200000; 199 in QEMU)\n"
		"  --perf PROGRAM     default: perf\n"
		"  --sysroot DIR      read DIR/proc and DIR/sys instead\n"
		"  --dry-run          check everything, and only print perf's command\n\n"
		"With --vm it boots BZIMAGE in QEMU and records there. --profile then counts every branch,\n"
		"and finds the vmlinux by itself in a build tree or a debug package. The default workload\n"
		"is a built-in mix of a server's work. These add to the first five options:\n\n"
		"  --vm BZIMAGE       the kernel to record\n" GUEST_OPTIONS_HELP,
	.run = record,
};
