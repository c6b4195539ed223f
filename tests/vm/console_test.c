// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>

#include "kprof/vm/console.h"

#include <cmocka.h>

static void expect(const char *verdict, const char *line)
{
	const struct input text = { .data = (const uint8_t *)line, .size = strlen(line) };
	CLEANUP(console_deinit) struct console console = { 0 };
	enum problem_kind kind;

	console_parse(&console, &text);
	assert_int_equal(console.lines.len, 1);
	assert_string_equal(
		console_line_is_problem(console.lines.at, &kind) ? problem_kind_name(kind) : "fine",
		verdict);
}

static void reports_are_found_behind_any_prefix(void **state)
{
	(void)state;
	expect("warn", "WARNING: CPU: 0 PID: 0 at a.c:1 f+0x1/0x2\r\n");
	expect("warn", "<4>[    1.500000][    T1] WARNING: CPU: 1 PID: 20 at a.c:1 f+0x1/0x2\r\n");
	expect("warn", "<4>[    1.500000] WARNING: a.c:1 at f+0x1/0x2, CPU#0: init/1");
	expect("warn", "<4>WARNING: can't access registers at asm_common_interrupt+0x26/0x40");
	expect("warn", "<6>[    1.500000]     not ok 2 test_kprobes");
	expect("oops", "<2>kernel BUG at arch/x86/kernel/jump_label.c:73!");
	expect("oops", "<4>invalid opcode: 0000 [#1] PREEMPT SMP");
	expect("hang", "<0>watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [sh:40]");
	expect("hang", "<3>rcu: INFO: rcu_sched self-detected stall on CPU");
	expect("panic", " -- System halted");
}

static void words_are_not_reports(void **state)
{
	(void)state;
	expect("fine", "<4>RETBleed: WARNING: Spectre v2 mitigation leaves CPU vulnerable");
	expect("fine", "<4>WARNING: See the documentation for mitigation options.");
	expect("fine", "<6>Kernel command line: oops=panic panic=-1 BUG: WARNING:");
	expect("fine", "<6>DEBUG: 0000 [#] Oops");
	expect("fine", "<12>[    1.500000] WARNING: CPU: 0 PID: 1 at a.c:1 f+0x1/0x2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reports_are_found_behind_any_prefix),
		cmocka_unit_test(words_are_not_reports),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
