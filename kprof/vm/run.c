// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/run.h"

#define BASE_MEMORY 512
#define PACKING_RATIO 4 /* a generous guess, for a compressed initramfs */
#define LAST_WORDS 10	/* console lines that show where a guest stopped */
/* One of about 500 slides is 0, so a working KASLR draws it three times once in 10^8 tests. */
#define KASLR_DRAWS 3

static bool has_problem(const struct vm_run *run, enum problem_kind kind)
{
	vec_for_each(problem, &run->problems)
		if (problem->kind == kind)
			return true;
	return false;
}

/* Takes over @message. */
static void add_problem(struct vm_run *run, enum problem_kind kind, size_t line, char *message)
{
	if (kind != PROBLEM_STEP && has_problem(run, kind))
		free(message);
	else
		vec_push(&run->problems, (struct vm_problem){ kind, message, line });
}

static void judge_console(struct vm_run *run)
{
	enum problem_kind kind;

	vec_for_each(line, &run->console.lines)
		if (console_line_is_problem(line, &kind))
			add_problem(run, kind, line - run->console.lines.at, xstrdup(line->text));
}

/* A second witness, for a console that was silenced. */
static void judge_taint(struct vm_run *run)
{
	static const struct {
		int bit;
		enum problem_kind kind;
		const char *cause;
	} taints[] = {
		{ 5, PROBLEM_OOPS, "a bad page" },
		{ 7, PROBLEM_OOPS, "an oops" },
		{ 9, PROBLEM_WARN, "a WARN" },
		{ 14, PROBLEM_HANG, "a soft lockup" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(taints); i++)
		if (run->report.taint >> taints[i].bit & 1)
			add_problem(run, taints[i].kind, NO_CONSOLE_LINE,
				    xasprintf("the kernel is tainted by %s", taints[i].cause));
}

static char *last_activity(const struct vm_run *run)
{
	const struct guest_report *report = &run->report;

	if (report->steps.len && vec_last(&report->steps)->status == STEP_UNFINISHED)
		return xasprintf("in the %s step", vec_last(&report->steps)->name);
	if (report->release)
		return xstrdup("after it started init");
	return xstrdup(run->console.lines.len ? "before it started init" :
						"without a word on the serial console");
}

static void judge_ending(struct vm_run *run)
{
	if (run->report.done || has_problem(run, PROBLEM_PANIC))
		return;

	AUTO_FREE char *when = last_activity(run);
	size_t line = run->console.lines.len - MIN(run->console.lines.len, LAST_WORDS);

	if (run->output.timed_out)
		add_problem(run, PROBLEM_HANG, line,
			    xasprintf("the guest was stopped after %" PRIu64 " seconds, %s",
				      run->machine.timeout, when));
	else
		add_problem(run, PROBLEM_RESET, line,
			    xasprintf("the guest reset or switched off %s", when));
}

static void judge_steps(struct vm_run *run)
{
	if (run->report.cpus && run->report.cpus < run->machine.cpus)
		add_problem(run, PROBLEM_CPUS, NO_CONSOLE_LINE,
			    xasprintf("the kernel started only %" PRIu64 " of %" PRIu64 " CPUs",
				      run->report.cpus, run->machine.cpus));
	vec_for_each(step, &run->report.steps)
		if (step->status == STEP_FAILED)
			add_problem(run, PROBLEM_STEP, NO_CONSOLE_LINE,
				    xasprintf("%s: %s", step->name, step->detail));
}

struct error *vm_run_check_results(const struct vm_run *run, const struct bzimage *kernel)
{
	if (run->machine.counts && !run->counts)
		return error_failed("%s: the plugin counted nothing", run->machine.qemu);
	if (!run->report.kernel.start || !run->report.release)
		return error_remedy(
			error_failed("%s: the guest cannot tell where its kernel is", kernel->path),
			"build it with CONFIG_KALLSYMS and CONFIG_PROC_FS");
	return NULL;
}

static struct error *read_results(struct vm_run *run, const struct bzimage *kernel)
{
	const struct input *streams = run->output.streams;

	console_parse(&run->console, &streams[MACHINE_CONSOLE]);
	guest_report_parse(&run->report, &streams[MACHINE_REPORT]);
	if (streams[MACHINE_COUNTS].size == sizeof(*run->counts))
		run->counts = (const struct emulator_counts *)streams[MACHINE_COUNTS].data;
	run->slide = run->report.kernel.start - kernel->linked_text;
	judge_console(run);
	judge_taint(run);
	judge_steps(run);
	judge_ending(run);
	if (run->problems.len)
		return NULL;
	TRY(vm_run_check_results(run, kernel));

	/* Finding no trouble means something only if all of the console was there to read. */
	const char *gap = console_gap(&run->console);

	if (gap)
		add_problem(run, PROBLEM_CONSOLE, NO_CONSOLE_LINE,
			    xasprintf("%s, so a warning could have gone unseen", gap));
	return NULL;
}

static struct error *check_unpacking(const struct vm_run *run, const char *initrd)
{
	vec_for_each(line, &run->console.lines)
		if (initrd && line->from_kernel &&
		    (starts_with(line->text, "Initramfs unpacking failed") ||
		     starts_with(line->text, "rootfs image is not initramfs")))
			return error_remedy(
				error_failed("%s: the kernel says: %s", initrd, line->text),
				"give a cpio archive in a compression that the kernel has "
				"(CONFIG_RD_*), and if it is large raise --memory");
	return NULL;
}

static struct error *check_probed_kernel(const struct vm_run *run, const struct bzimage *kernel,
					 const struct probe_plan *probes)
{
	const struct recorded_object *text = &run->report.kernel;
	size_t size = MIN(text->build_id_size, probes->build_id.len);

	if (size && memcmp(text->build_id, probes->build_id.at, size) != 0)
		return error_remedy(error_failed("%s: has another build-id than %s", probes->path,
						 kernel->path),
				    "give the vmlinux that this bzImage was made from");
	return NULL;
}

struct error *vm_run(struct vm_run *run, const struct machine *machine,
		     const struct bzimage *kernel, const struct guest_job *job)
{
	CLEANUP(initramfs_deinit) struct initramfs root = { 0 };

	*run = (struct vm_run){ .machine = *machine };
	TRY(guest_job_pack(job, kernel, &root));
	/* The guest holds its files twice while it unpacks them, and tmpfs may fill only half. */
	if (!machine->memory)
		run->machine.memory =
			BASE_MEMORY +
			((root.bytes.len + root.packed_size * (PACKING_RATIO - 1)) >> 26) * 3 * 64;
	TRY(machine_run(&run->machine, kernel, &root.bytes, &run->output));
	TRY(read_results(run, kernel));
	TRY(check_unpacking(run, job->initrd));
	return check_probed_kernel(run, kernel, &job->probes);
}

static bool at_linked_address(const struct vm_run *run)
{
	return run->report.kernel.start && run->slide == 0;
}

/*
 * A kernel that has lost its relocation list runs at its link address although the decompressor
 * drew another. One boot cannot tell that from a draw of 0.
 */
struct error *vm_boot_test(struct vm_run *run, const struct machine *machine,
			   const struct bzimage *kernel, const struct guest_job *job)
{
	struct machine next = *machine;
	int draws = 0;

	if (job->without_kaslr)
		return vm_run(run, machine, kernel, job);
	*run = (struct vm_run){ 0 };
	do {
		vm_run_deinit(run);
		TRY(vm_run(run, &next, kernel, job));
		next.seed++;
	} while (++draws < KASLR_DRAWS && at_linked_address(run) && !run->report.kaslr_refused &&
		 !run->problems.len);

	if (run->report.kaslr_refused)
		add_problem(
			run, PROBLEM_KASLR, NO_CONSOLE_LINE,
			xstrdup("KASLR is off, by nokaslr or for lack of CONFIG_RANDOMIZE_BASE"));
	else if (at_linked_address(run) && draws == KASLR_DRAWS)
		add_problem(run, PROBLEM_KASLR, NO_CONSOLE_LINE,
			    xasprintf("KASLR is off: the kernel ran at its link address in %d boots"
				      " out of %d, as it does without a relocation list",
				      draws, draws));
	return NULL;
}

struct error *vm_run_write_samples(const struct vm_run *run, FILE *stream, uint64_t *samples)
{
	const struct input *stacks = &run->output.streams[MACHINE_SAMPLES];
	AUTO_FREE char *cpu = xasprintf("QEMU TCG, model %s", run->machine.cpu);
	struct kernel_recording recording = {
		.release = run->report.release,
		.cpu = cpu,
		.task = "guest",
		.kernel = run->report.kernel,
		.modules = run->report.modules.at,
		.module_count = run->report.modules.len,
		.period = run->machine.period,
		.stacks = (const struct branch_stack *)stacks->data,
		.stack_count = stacks->size / sizeof(struct branch_stack),
	};

	*samples = recording.stack_count;
	if (!*samples)
		return error_remedy(error_refused("no sample: the kernel took only %" PRIu64
						  " branches during the workload",
						  run->counts->taken_branches),
				    "run a longer workload, or lower --period");
	perfdata_write(stream, &recording);
	return NULL;
}

void vm_run_deinit(struct vm_run *run)
{
	vec_for_each(problem, &run->problems)
		free(problem->message);
	vec_free(&run->problems);
	guest_report_deinit(&run->report);
	console_deinit(&run->console);
	machine_output_deinit(&run->output);
}
