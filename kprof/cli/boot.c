// SPDX-License-Identifier: GPL-2.0-or-later
/* kprof boot: the boot test, and the comparison of two kernels. */
#include "kprof/cli/guest.h"

#include "kprof/vm/protocol.h"
#include "lib/base/parallel.h"

#define MOST_KERNELS 2
/* A comparison gives the same figures every time. */
#define COMPARISON_SEED 1
#define MOST_CPUS 64

enum {
	OPTION_CPUS = GUEST_OPTIONS_END,
	OPTION_SKIP,
	OPTION_VMLINUX
};

struct boots {
	struct bzimage kernels[MOST_KERNELS];
	struct vm_run runs[MOST_KERNELS];
	struct error *errors[MOST_KERNELS];
	const struct guest_options *options;
	int count;
};

static void boots_deinit(struct boots *boots)
{
	for (int i = 0; i < MOST_KERNELS; i++) {
		error_free(boots->errors[i]);
		vm_run_deinit(&boots->runs[i]);
		bzimage_close(&boots->kernels[i]);
	}
}

static struct error *skip(struct guest_options *options, char **argv, const char *name)
{
	static const char *const steps[] = { STEP_MODULE, STEP_FTRACE, STEP_EVENTS, STEP_UNWIND,
					     STEP_KPROBES };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		if (strcmp(name, steps[i]) == 0) {
			vec_push(&options->job.skips, steps[i]);
			return NULL;
		}
	}
	if (strcmp(name, "kaslr") == 0)
		options->job.without_kaslr = true;
	else if (strcmp(name, "counts") == 0)
		options->machine.counts = false;
	else
		return cli_usage_error(argv, "--skip: no step is called '%s'", name);
	return NULL;
}

static struct error *take_option(struct guest_options *options, char **argv, int option)
{
	AUTO_FREE char *names = NULL;

	switch (option) {
	case OPTION_CPUS:
		return cli_number("--cpus", optarg, 1, MOST_CPUS, &options->machine.cpus);
	case OPTION_SKIP:
		names = xstrdup(optarg);
		for (char *rest = names, *name; (name = strsep(&rest, ","));)
			TRY(skip(options, argv, name));
		return NULL;
	case OPTION_VMLINUX:
		options->job.probes.path = optarg;
		return NULL;
	default:
		return guest_option(options, argv, option);
	}
}

static struct error *parse(int argc, char **argv, struct guest_options *options,
			   struct boots *boots)
{
	static const struct option known[] = {
		GUEST_OPTIONS,
		{ "cpus", required_argument, NULL, OPTION_CPUS },
		{ "skip", required_argument, NULL, OPTION_SKIP },
		{ "vmlinux", required_argument, NULL, OPTION_VMLINUX },
		{ 0 },
	};

	argc = guest_options_init(options, argc, argv);
	options->job.boot_test = true;
	for (int option; (option = getopt_long(argc, argv, ":", known, NULL)) != -1;)
		TRY(take_option(options, argv, option));
	TRY(cli_operands(argc, argv, 1, MOST_KERNELS, "BZIMAGE"));

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	for (int i = optind; i < argc; i++)
		file_set_input(&files, argv[i]);
	guest_files(options, &files);
	TRY(cli_check_outputs(argv, &files, options->json));
	for (int i = optind; i < argc; i++)
		TRY(bzimage_open(&boots->kernels[boots->count++], argv[i]));
	if (options->machine.cpus > 1)
		options->machine.counts = false;
	if (options->job.probes.path && boots->count > 1)
		return cli_usage_error(argv, "--vmlinux goes with one BZIMAGE");
	if (options->job.probes.path)
		TRY(probe_plan_init(&options->job.probes, options->job.probes.path));
	if (boots->count > 1 && !options->has_seed) {
		options->machine.seed = COMPARISON_SEED;
		options->has_seed = true;
	}
	return guest_options_finish(options, argv);
}

static void run_one(void *context, unsigned int i)
{
	struct boots *boots = context;

	boots->errors[i] = vm_boot_test(&boots->runs[i], &boots->options->machine,
					&boots->kernels[i], &boots->options->job);
}

static struct error *run_all(struct boots *boots)
{
	for (int i = 0; i < boots->count; i++)
		cli_progress("booting %s in QEMU", boots->kernels[i].path);
	parallel_run(boots->count, run_one, boots);
	for (int i = 0; i < boots->count; i++) {
		struct error *error = boots->errors[i];

		boots->errors[i] = NULL;
		TRY(error);
	}
	return NULL;
}

static void print_row(const char *name, const char *status, const char *detail)
{
	cli_print("  %-10s%-*s%s", name, *detail ? 9 : 0, status, detail);
}

static void print_run(const struct vm_run *run, const struct bzimage *kernel,
		      const struct guest_job *job)
{
	cli_print("%s: Linux %s, CPU model %s, seed %" PRIu64, kernel->path, kernel->release,
		  run->machine.cpu, run->machine.seed);
	if (job->without_kaslr) {
		print_row("kaslr", "skipped", "left out by --skip");
	} else if (run->report.kernel.start && run->slide && !run->report.kaslr_refused) {
		AUTO_FREE char *slide = xasprintf("slide 0x%" PRIx64, run->slide);

		print_row("kaslr", "ok", slide);
	}
	vec_for_each(step, &run->report.steps)
		print_row(step->name, step_status_name(step->status), step->detail);
	vec_for_each(problem, &run->problems)
		if (problem->kind != PROBLEM_STEP)
			print_row(problem_kind_name(problem->kind), "failed", problem->message);
	if (!run->problems.len)
		print_row("console", "ok", "no WARN, oops or stall");
}

static void print_count(const char *name, uint64_t first, const uint64_t *second)
{
	if (!second) {
		cli_print("  %-20s%14" PRIu64, name, first);
		return;
	}

	double change = percent(*second, first) - 100;

	cli_print("  %-20s%14" PRIu64 "%14" PRIu64 "%+9.1f%%", name, first, *second, change);
}

static void print_counts(const struct boots *boots)
{
	const struct emulator_counts *first = boots->runs[0].counts;
	const struct emulator_counts *second = boots->runs[1].counts;

	if (!first)
		return;
	cli_print("Emulator counts for the workload, in the kernel (not hardware measurements):");
	if (second)
		cli_print("  %-20s%14s%14s%10s", "", "first", "second", "change");
	print_count("instructions", first->instructions, second ? &second->instructions : NULL);
	print_count("taken branches", first->taken_branches,
		    second ? &second->taken_branches : NULL);
	print_count("modelled L1i misses", first->l1i_misses, second ? &second->l1i_misses : NULL);
}

static json_t *run_json(const struct vm_run *run, const struct bzimage *kernel)
{
	json_t *result = guest_json(run, kernel);
	json_t *steps = json_object(), *mitigations = json_object();

	vec_for_each(step, &run->report.steps)
		json_object_set_new(steps, step->name,
				    json_pack("{ss so}", "status", step_status_name(step->status),
					      "detail", json_for_text(step->detail)));
	vec_for_each(mitigation, &run->report.mitigations)
		json_object_set_new(mitigations, mitigation->name,
				    json_for_text(mitigation->state));
	json_object_set_new(result, "ok", json_boolean(!run->problems.len));
	json_object_set_new(result, "steps", steps);
	json_object_set_new(result, "mitigations", mitigations);
	return result;
}

static void print_json(const struct boots *boots, bool ok)
{
	json_t *runs = json_array();

	for (int i = 0; i < boots->count; i++)
		json_array_append_new(runs, run_json(&boots->runs[i], &boots->kernels[i]));
	cli_print_json(json_pack("{sb so}", "ok", ok, "boots", runs));
}

static struct error *verdict(const struct boots *boots)
{
	for (int i = 0; i < boots->count; i++)
		if (boots->runs[i].problems.len)
			return guest_problem_error(&boots->runs[i], boots->kernels[i].path,
						   boots->runs[i].problems.at);
	return NULL;
}

static struct error *boot(int argc, char **argv)
{
	CLEANUP(guest_options_deinit) struct guest_options options = { 0 };
	CLEANUP(boots_deinit) struct boots boots = { .options = &options };

	TRY(parse(argc, argv, &options, &boots));
	TRY(run_all(&boots));
	for (int i = 0; i < boots.count; i++) {
		guest_show_run(&options, &boots.runs[i]);
		if (!options.json)
			print_run(&boots.runs[i], &boots.kernels[i], &options.job);
	}
	TRY(guest_commit_log(&options));

	struct error *error = verdict(&boots);

	if (options.json)
		print_json(&boots, !error);
	else if (!error)
		print_counts(&boots);
	return error;
}

const struct command boot_command = {
	.name = "boot",
	.summary = "test a kernel in QEMU, or compare two",
	.help = "usage: kprof boot BZIMAGE [BZIMAGE2] [OPTION...] [-- WORKLOAD [ARG...]]\n\n"
		"Boots each kernel in QEMU, loads a module, runs a workload, switches on ftrace and\n"
		"all trace events, unwinds stacks and runs into kprobes. Fails on a WARN, an oops, a\n"
		"hang or KASLR being off. Prints the emulator's counts for the workload, side by side\n"
		"for two.\n\n"
		"  --vmlinux FILE     the optimised vmlinux, to put the kprobes on rewritten code\n"
		"  --cpus N           the guest's CPUs (default: 1); with more, nothing is counted\n"
		"  --skip STEP,...    leave out kaslr, module, ftrace, events, unwind, kprobes or counts\n" GUEST_OPTIONS_HELP,
	.run = boot,
};
