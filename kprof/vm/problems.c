// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/problems.h"

#include "kprof/vm/protocol.h"

/* How many of the console's last lines are shown for a guest that hung or reset. */
#define LAST_LINES 10

static bool has_problem(const struct vm_run *run, enum problem_kind kind)
{
	vec_for_each(problem, &run->problems)
		if (problem->kind == kind)
			return true;
	return false;
}

void vm_add_problem(struct vm_run *run, enum problem_kind kind, size_t console_line, char *message)
{
	if (kind != PROBLEM_STEP && has_problem(run, kind))
		free(message);
	else
		vec_push(&run->problems, (struct vm_problem){ kind, message, console_line });
}

static void scan_console(struct vm_run *run)
{
	enum problem_kind kind;

	vec_for_each(line, &run->console.lines)
		if (console_line_is_problem(line, &kind))
			vm_add_problem(run, kind, line - run->console.lines.at,
				       xstrdup(line->text));
}

/*
 * add_taint() in kernel/panic.c records these events even if the console is silenced. The bits are
 * TAINT_BAD_PAGE, TAINT_DIE, TAINT_WARN and TAINT_SOFTLOCKUP of include/linux/panic.h.
 */
static void check_taint(struct vm_run *run)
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
			vm_add_problem(run, taints[i].kind, NO_CONSOLE_LINE,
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
						"with no output on the serial console");
}

static void check_finished(struct vm_run *run)
{
	if (run->report.done || run->output.stopped || has_problem(run, PROBLEM_PANIC))
		return;

	AUTO_FREE char *when = last_activity(run);
	size_t line = run->console.lines.len - MIN(run->console.lines.len, LAST_LINES);

	if (run->output.timed_out)
		vm_add_problem(
			run, PROBLEM_HANG, line,
			xasprintf(TIMED_OUT "%" PRIu64 " seconds, %s", run->machine.timeout, when));
	else
		vm_add_problem(run, PROBLEM_RESET, line,
			       xasprintf("the guest reset or switched off %s", when));
}

static void check_steps(struct vm_run *run)
{
	if (run->machine.needs_cpus && run->report.cpus && run->report.cpus < run->machine.cpus)
		vm_add_problem(run, PROBLEM_CPUS, NO_CONSOLE_LINE,
			       xasprintf("the kernel started only %" PRIu64 " of %" PRIu64 " CPUs",
					 run->report.cpus, run->machine.cpus));
	vec_for_each(step, &run->report.steps)
		if (step->status == STEP_FAILED)
			vm_add_problem(run, PROBLEM_STEP, NO_CONSOLE_LINE,
				       xasprintf("%s: %s", step->name, step->detail));
}

void vm_find_problems(struct vm_run *run)
{
	scan_console(run);
	check_taint(run);
	check_steps(run);
	check_finished(run);
}

/* A workload that failed has printed its own message, so most such failures get no remedy. */
static struct error *workload_remedy(struct error *error, const struct vm_run *run,
				     const struct vm_problem *problem)
{
	/* 127 is a shell's status for a missing command. --add cannot add to a root image. */
	if (!run->machine.disk && ends_with(problem->message, "status 127"))
		return error_remedy(error, "copy what the workload is missing with --add");
	return error;
}

struct error *vm_problem_error(const struct vm_run *run, const struct vm_problem *problem)
{
	struct error *error = error_refused("%s: %s", run->kernel->path, problem->message);
	bool init_started = run->report.release;

	if (problem->kind == PROBLEM_KASLR)
		return error_remedy(error, "if that is intended, add --skip kaslr");
	if (problem->kind == PROBLEM_CONSOLE)
		return error_remedy(
			error, "the kernel needs CONFIG_PRINTK and CONFIG_SERIAL_8250_CONSOLE, and "
			       "neither --append nor the workload may turn printk down or off");
	if (problem->kind == PROBLEM_STEP && starts_with(problem->message, STEP_WORKLOAD))
		return workload_remedy(error, run, problem);
	if (problem->kind == PROBLEM_HANG && run->output.timed_out && init_started)
		return error_remedy(error, "if the guest is only slow, raise --timeout");
	return error_remedy(error,
			    "%s`--seed %" PRIu64 " --log FILE` repeats this boot and saves "
			    "its console",
			    init_started ? "" :
					   "the kernel needs CONFIG_SERIAL_8250_CONSOLE, "
					   "CONFIG_BLK_DEV_INITRD and CONFIG_BINFMT_ELF; ",
			    run->machine.seed);
}
