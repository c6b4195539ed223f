// SPDX-License-Identifier: GPL-2.0-or-later
/* The steps that make the kernel use its tables of code addresses. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"

/* tracing_stats_read() in kernel/trace/trace.c counts overwritten entries as "overrun". */
static struct error *count_trace_entries(uint64_t *count)
{
	AUTO_FREE char *stats = read_file(TRACING "per_cpu/cpu0/stats", NULL);
	const char *overrun = stats ? strstr(stats, "\noverrun:") : NULL;

	if (!overrun || !starts_with(stats, "entries:"))
		return error_failed("cannot read the trace buffer's statistics");
	*count = strtoull(strchr(stats, ':') + 1, NULL, 10) +
		 strtoull(strchr(overrun, ':') + 1, NULL, 10);
	return *count ? NULL : error_failed("nothing was traced");
}

/* Runs a little of the built-in workload with a setting switched on, to reach the patched code. */
static struct error *trace_workload(const char *setting, const char *on, const char *off,
				    uint64_t *entries)
{
	TRY(write_setting(TRACING "trace", "\n"));
	TRY(write_setting(setting, on));
	TRY(run_short_workload());
	TRY(count_trace_entries(entries));
	return write_setting(setting, off);
}

void check_ftrace(void)
{
	uint64_t entries = 0;
	struct error *error;

	if (access(TRACING "set_ftrace_pid", F_OK) == 0)
		error = trace_workload(TRACING "current_tracer", "function", "nop", &entries);
	else
		error = error_refused("the kernel lacks CONFIG_FUNCTION_TRACER");

	AUTO_FREE char *success = xasprintf("traced %" PRIu64 " calls", entries);

	report_step_result(STEP_FTRACE, error, success);
}

static size_t count_lines(const char *text)
{
	size_t lines = 0;

	for (; text && *text; text++)
		lines += *text == '\n';
	return lines;
}

void check_events(void)
{
	uint64_t entries = 0;
	struct error *error;
	AUTO_FREE char *events = read_file(TRACING "available_events", NULL);

	if (events)
		error = trace_workload(TRACING "events/enable", "1", "0", &entries);
	else
		error = error_refused("the kernel lacks CONFIG_EVENT_TRACING");

	AUTO_FREE char *success = xasprintf("switched on all %zu trace events, and got %" PRIu64,
					    count_lines(events), entries);

	report_step_result(STEP_EVENTS, error, success);
}

/*
 * proc_pid_stack() in fs/proc/base.c runs the kernel's unwinder. For a task in a system call, the
 * last frame must be entry_SYSCALL_64 of arch/x86/entry/entry_64.S.
 */
static struct error *unwind(pid_t task, size_t *frames)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/stack", task);
	AUTO_FREE char *stack = read_file(path, NULL);

	if (!stack)
		return error_refused("the kernel lacks CONFIG_STACKTRACE");
	if (!*stack)
		return error_failed("the unwinder found no frame");
	*frames += count_lines(stack);
	stack[strlen(stack) - 1] = '\0';

	const char *last = strrchr(stack, ' ');

	if (!last || !starts_with(last, " entry_SYSCALL_64"))
		return error_failed("the unwinder stopped at%s, short of the system call entry",
				    last ? last : " an unreadable frame");
	return NULL;
}

static void await_sleep(pid_t task)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/stat", task);

	for (bool awake = true; awake;) {
		usleep(20000);

		AUTO_FREE char *status = read_file(path, NULL);

		awake = status && strstr(status, ") R ");
	}
}

static struct error *unwind_sleeper(size_t *frames)
{
	int channel[2];
	char byte;

	if (pipe(channel) < 0)
		return error_errno("cannot make a pipe");

	pid_t child = fork();

	if (child < 0)
		return error_errno("cannot fork");
	if (child == 0)
		_exit(read(channel[0], &byte, 1) < 0);
	await_sleep(child);

	struct error *error = unwind(child, frames);

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return error;
}

void check_unwinder(void)
{
	size_t frames = 0;
	struct error *error = unwind(getpid(), &frames);

	if (!error)
		error = unwind_sleeper(&frames);

	AUTO_FREE char *success =
		xasprintf("%zu frames of a running and a sleeping task, down to the entry", frames);

	report_step_result(STEP_UNWIND, error, success);
}
