// SPDX-License-Identifier: GPL-2.0-or-later
/* kprof boot: the boot test, and the comparison of two kernels. */
#include "kprof/cli/guest.h"

#include "kprof/vm/boot_test.h"
#include "kprof/vm/protocol.h"

/* Two kernels are compared with a fixed seed, so that the figures repeat. */
#define COMPARISON_SEED 1

enum {
	OPTION_SKIP = GUEST_OPTIONS_END,
	OPTION_VMLINUX
};

static struct error *skip(struct guest_options *options, char **argv, const char *name)
{
	static const char *const steps[] = { STEP_MODULE, STEP_FTRACE, STEP_EVENTS, STEP_UNWIND,
					     STEP_KPROBES };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		if (strcmp(name, steps[i]) == 0) {
			vec_push(&options->config.skips, steps[i]);
			return NULL;
		}
	}
	if (strcmp(name, "kaslr") == 0)
		options->config.without_kaslr = true;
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
	case OPTION_SKIP:
		names = xstrdup(optarg);
		for (char *rest = names, *name; (name = strsep(&rest, ","));)
			TRY(skip(options, argv, name));
		return NULL;
	case OPTION_VMLINUX:
		options->config.probes.path = optarg;
		return NULL;
	default:
		return guest_option(options, argv, option);
	}
}

static struct error *parse(int argc, char **argv, struct guest_options *options,
			   struct boot_test *test)
{
	static const struct option known[] = {
		GUEST_OPTIONS,
		{ "skip", required_argument, NULL, OPTION_SKIP },
		{ "vmlinux", required_argument, NULL, OPTION_VMLINUX },
		{ 0 },
	};

	argc = guest_options_init(options, argc, argv);
	options->config.boot_test = true;
	for (int option; (option = getopt_long(argc, argv, ":", known, NULL)) != -1;)
		TRY(take_option(options, argv, option));
	TRY(cli_operands(argc, argv, 1, BOOT_TEST_MAX_KERNELS, "BZIMAGE"));

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	for (int i = optind; i < argc; i++)
		file_set_input(&files, argv[i]);
	guest_files(options, &files);
	TRY(cli_check_outputs(argv, &files, options->json));
	for (int i = optind; i < argc; i++)
		TRY(bzimage_open(&test->kernels[test->count++], argv[i]));
	options->config.brief = test->count == 1;
	if (options->config.probes.path && test->count > 1)
		return cli_usage_error(argv, "--vmlinux goes with one BZIMAGE");
	if (options->config.probes.path)
		TRY(probe_plan_init(&options->config.probes, options->config.probes.path));
	if (test->count > 1 && !options->has_seed) {
		options->machine.seed = COMPARISON_SEED;
		options->has_seed = true;
	}
	return guest_options_finish(options, argv);
}

static void print_row(const char *name, const char *status, const char *detail)
{
	cli_print("  %-10s%-*s%s", name, *detail ? 9 : 0, status, detail);
}

static void print_run(const struct vm_run *run, const struct guest_config *config)
{
	cli_print("%s: Linux %s, CPU model %s, seed %" PRIu64, run->kernel->path,
		  run->kernel->release, run->machine.cpu, run->machine.seed);
	if (config->without_kaslr) {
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

static void print_counts(const struct boot_test *test)
{
	const struct emulator_counts *first = test->runs[0].counts;
	const struct emulator_counts *second = test->runs[1].counts;

	if (!first)
		return;
	cli_print("Emulator counts for the workload, in the kernel (not hardware measurements):");
	if (second)
		cli_print("  %-20s%14s%14s%10s", "", "first", "second", "change");
	print_count("instructions", first->instructions, second ? &second->instructions : NULL);
	print_count("taken branches", first->taken_branches,
		    second ? &second->taken_branches : NULL);
	print_count("modelled L1i misses", first->l1i_misses, second ? &second->l1i_misses : NULL);
	print_count("modelled iTLB misses", first->itlb_misses,
		    second ? &second->itlb_misses : NULL);
	print_count("hot 4 KiB pages", first->hot_pages, second ? &second->hot_pages : NULL);
	print_count("all 4 KiB pages", first->pages, second ? &second->pages : NULL);
}

static json_t *run_json(const struct vm_run *run)
{
	json_t *result = guest_json(run);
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

static void print_json(const struct boot_test *test, bool ok)
{
	json_t *runs = json_array();

	for (int i = 0; i < test->count; i++)
		json_array_append_new(runs, run_json(&test->runs[i]));
	cli_print_json(json_pack("{sb so}", "ok", ok, "boots", runs));
}

/* With two kernels this runs on two threads, and either may show its progress. */
static bool show_progress(void *context, const struct machine_output *so_far)
{
	static _Thread_local uint64_t shown;

	(void)context;
	guest_show_progress(so_far, &shown);
	return true;
}

static void warn_of_other_machines(const struct boot_test *test)
{
	if (test->count > 1 && test->runs[0].report.lacks.len != test->runs[1].report.lacks.len)
		cli_warning(
			"one kernel lacks a device that the other has, so they did different work; "
			"give their drivers with --modules");
}

static struct error *boot(int argc, char **argv)
{
	CLEANUP(guest_options_deinit) struct guest_options options = { 0 };
	CLEANUP(boot_test_deinit) struct boot_test test = { 0 };

	TRY(parse(argc, argv, &options, &test));
	for (int i = 0; i < test.count; i++)
		cli_progress("booting %s in QEMU", test.kernels[i].path);
	options.machine.watcher.look = show_progress;
	TRY(boot_test_run(&test, &options.machine, &options.config));
	for (int i = 0; i < test.count; i++) {
		guest_show_run(&options, &test.runs[i]);
		if (!options.json)
			print_run(&test.runs[i], &options.config);
	}
	warn_of_other_machines(&test);
	TRY(guest_commit_log(&options));

	struct error *error = boot_test_verdict(&test);

	if (options.json)
		print_json(&test, !error);
	else if (!error)
		print_counts(&test);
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
		"  --skip STEP,...    leave out kaslr, module, ftrace, events, unwind, kprobes or counts\n" GUEST_OPTIONS_HELP,
	.run = boot,
};
