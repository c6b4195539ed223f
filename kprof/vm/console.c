// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/console.h"

#include <fnmatch.h>

#include "kprof/vm/protocol.h"
#include "lib/base/lines.h"

/* A priority is 8 times the facility plus the level. Programs cannot use facility 0. */
#define KERNEL_PRIORITIES 8

/* Whole lines, in the formats that the kernel's own reports have. */
static const struct {
	enum problem_kind kind;
	const char *pattern;
} signs[] = {
	{ PROBLEM_WARN, "WARNING: CPU: [0-9]* PID: [0-9]* at *" },
	{ PROBLEM_WARN, "WARNING: * at *, CPU#[0-9]*: *" }, /* from Linux 6.19 */
	/* The unwinders' complaints, which do not taint the kernel. */
	{ PROBLEM_WARN, "WARNING: can't access *registers at *" },
	{ PROBLEM_WARN, "WARNING: stack going in the wrong direction? at *" },
	{ PROBLEM_WARN, "WARNING: missing * value at *" },
	{ PROBLEM_WARN, "WARNING: unknown * base reg *" },
	{ PROBLEM_WARN, "WARNING: *.orc_unwind *" },
	{ PROBLEM_WARN, "WARNING: kernel stack * has bad *" },
	{ PROBLEM_WARN, "not ok [0-9]*" }, /* a KUnit test */
	{ PROBLEM_HANG, "watchdog: BUG: soft lockup *" },
	{ PROBLEM_HANG, "rcu: INFO: rcu_* *detected stall*" },
	{ PROBLEM_HANG, "INFO: task * blocked for more than *" },
	{ PROBLEM_OOPS, "BUG: *" },
	{ PROBLEM_OOPS, "kernel BUG at *" },
	{ PROBLEM_OOPS, "Oops: *" },
	{ PROBLEM_OOPS,
	  "*: [0-9a-f][0-9a-f][0-9a-f][0-9a-f] \\[#[0-9]*" }, /* a trap, before 6.10 */
	{ PROBLEM_PANIC, "Kernel panic - not syncing: *" },
	{ PROBLEM_PANIC, "PANIC: early exception *" },
	{ PROBLEM_PANIC, "-- System halted" }, /* the decompressor */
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
	struct lines lines = lines_over(text->data, text->size, "the console");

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
	for (size_t i = 0; line->from_kernel && i < ARRAY_SIZE(signs); i++) {
		if (fnmatch(signs[i].pattern, line->text, 0) == 0) {
			*kind = signs[i].kind;
			return true;
		}
	}
	return false;
}

/* start_kernel() in init/main.c prints the banner before any other message of note. */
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
