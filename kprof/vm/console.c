// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/console.h"

#include <fnmatch.h>

#include "kprof/vm/protocol.h"
#include "lib/base/lines.h"

/*
 * A priority is 8 times the facility plus the level. devkmsg_write() in kernel/printk/printk.c
 * never gives facility 0 to a program's message, so a priority below 8 is the kernel's own.
 */
#define KERNEL_PRIORITIES 8

/* Each pattern matches a whole line. */
static const struct {
	enum problem_kind kind;
	const char *pattern;
} problem_patterns[] = {
	/* __warn() in kernel/panic.c, before Linux 6.19 and since. */
	{ PROBLEM_WARN, "WARNING: CPU: [0-9]* PID: [0-9]* at *" },
	{ PROBLEM_WARN, "WARNING: * at *, CPU#[0-9]*: *" },
	/*
	 * unwind_next_frame() and unwind_init() in arch/x86/kernel/unwind_orc.c. These messages do
	 * not taint the kernel, so the console is the only place where they show.
	 */
	{ PROBLEM_WARN, "WARNING: can't access *registers at *" },
	{ PROBLEM_WARN, "WARNING: stack going in the wrong direction? at *" },
	{ PROBLEM_WARN, "WARNING: missing * value at *" },
	{ PROBLEM_WARN, "WARNING: unknown * base reg *" },
	{ PROBLEM_WARN, "WARNING: *.orc_unwind *" },
	/* unwind_next_frame() in arch/x86/kernel/unwind_frame.c. */
	{ PROBLEM_WARN, "WARNING: kernel stack * has bad *" },
	/* kunit_print_ok_not_ok() in lib/kunit/test.c. */
	{ PROBLEM_WARN, "not ok [0-9]*" },
	/* watchdog_timer_fn() in kernel/watchdog.c. */
	{ PROBLEM_HANG, "watchdog: BUG: soft lockup *" },
	/* print_cpu_stall() and print_other_cpu_stall() in kernel/rcu/tree_stall.h. */
	{ PROBLEM_HANG, "rcu: INFO: rcu_* *detected stall*" },
	/* check_hung_task() in kernel/hung_task.c. */
	{ PROBLEM_HANG, "INFO: task * blocked for more than *" },
	/* show_fault_oops() in arch/x86/mm/fault.c, among many others. */
	{ PROBLEM_OOPS, "BUG: *" },
	/* __report_bug() in lib/bug.c. */
	{ PROBLEM_OOPS, "kernel BUG at *" },
	/* __die_header() in arch/x86/kernel/dumpstack.c, since Linux 6.10 and before. */
	{ PROBLEM_OOPS, "Oops: *" },
	{ PROBLEM_OOPS, "*: [0-9a-f][0-9a-f][0-9a-f][0-9a-f] \\[#[0-9]*" },
	/* panic() in kernel/panic.c. */
	{ PROBLEM_PANIC, "Kernel panic - not syncing: *" },
	/* early_fixup_exception() in arch/x86/mm/extable.c. */
	{ PROBLEM_PANIC, "PANIC: early exception *" },
	/* error() in arch/x86/boot/compressed/error.c. */
	{ PROBLEM_PANIC, "-- System halted" },
};

const char *problem_kind_name(enum problem_kind kind)
{
	static const char *const names[] = {
		[PROBLEM_WARN] = "warn", [PROBLEM_OOPS] = "oops",   [PROBLEM_PANIC] = "panic",
		[PROBLEM_HANG] = "hang", [PROBLEM_RESET] = "reset", [PROBLEM_KASLR] = "kaslr",
		[PROBLEM_CPUS] = "cpus", [PROBLEM_STEP] = "step",   [PROBLEM_CONSOLE] = "console",
	};

	return names[kind];
}

/* Steps over "[    1.234567]" and the "[    T1]" of CONFIG_PRINTK_CALLER. */
static const char *skip_stamps(const char *text)
{
	while (*text == '[') {
		size_t length = strspn(text + 1, " .0123456789CT");

		if (!length || text[1 + length] != ']')
			break;
		text += length + 2;
	}
	return text + strspn(text, " ");
}

/* The earliest lines have no priority, since the kernel has not yet read its command line. */
static struct console_line parse_line(const char *text)
{
	unsigned long priority = 0;

	if (*text == '<') {
		char *end;

		priority = strtoul(text + 1, &end, 10);
		if (*end == '>' && end > text + 1)
			text = end + 1;
	}
	return (struct console_line){ xstrdup(skip_stamps(text)), priority < KERNEL_PRIORITIES };
}

void console_parse(struct console *console, const struct input *text)
{
	struct line_reader lines = lines_over(text->data, text->size, "the console");

	*console = (struct console){ 0 };
	while (lines_next(&lines)) {
		AUTO_FREE char *line = xstrndup(lines.at, lines.end - lines.at);

		vec_push(&console->lines, parse_line(line));
	}
}

void console_deinit(struct console *console)
{
	vec_for_each(line, &console->lines)
		free(line->text);
	vec_free(&console->lines);
}

bool console_line_is_problem(const struct console_line *line, enum problem_kind *kind)
{
	for (size_t i = 0; line->from_kernel && i < ARRAY_SIZE(problem_patterns); i++) {
		if (fnmatch(problem_patterns[i].pattern, line->text, 0) == 0) {
			*kind = problem_patterns[i].kind;
			return true;
		}
	}
	return false;
}

/*
 * A complete console runs from the banner, which start_kernel() in init/main.c prints almost first,
 * to the marker that the guest's init logs last.
 */
const char *console_gap(const struct console *console)
{
	bool has_banner = false, has_end = false;

	vec_for_each(line, &console->lines) {
		/* From console_prepend_dropped() in kernel/printk/printk.c. */
		if (line->from_kernel &&
		    fnmatch("\\*\\* [0-9]* printk messages dropped \\*\\**", line->text, 0) == 0)
			return "the kernel dropped messages before they reached the console";
		has_banner |= line->from_kernel && starts_with(line->text, "Linux version ");
		has_end |= has_banner && strcmp(line->text, GUEST_END_MARKER) == 0;
	}
	if (!console->lines.len)
		return "the console is empty";
	if (!has_banner)
		return "the console lacks the kernel's banner";
	return has_end ? NULL : "the console was silenced or cut before the guest ended";
}
