/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Boots a guest once, and finds what went wrong in it. */
#pragma once

#include "kprof/vm/config.h"
#include "kprof/vm/console.h"
#include "kprof/vm/machine.h"
#include "kprof/vm/report.h"
#include "kprof/vm/tracer.h"

#define NO_CONSOLE_LINE SIZE_MAX

struct vm_problem {
	enum problem_kind kind;
	char *message;
	size_t console_line; /* where the kernel's report of it starts, or NO_CONSOLE_LINE */
};

struct vm_run {
	const struct bzimage *kernel; /* borrowed */
	struct vm_machine machine;    /* with the seed and the memory that were used */
	struct machine_output output;
	struct console console;
	struct guest_report report;
	const struct emulator_counts *counts; /* NULL unless the workload ended */
	uint64_t slide;			      /* valid if report.kernel.start is not 0 */
	VEC(struct vm_problem) problems;      /* the first of each kind, and each failed step */
};

/*
 * Fails only if the guest could not be run or gave no results. What went wrong inside it is in
 * @run->problems. Call vm_run_deinit() either way.
 */
MUST_CHECK struct error *vm_run(struct vm_run *run, const struct vm_machine *machine,
				const struct bzimage *kernel, const struct guest_config *config);
/*
 * Fails if the counts or the kernel's address are missing. vm_run() checks this only for a run
 * without problems, so whoever uses a run in spite of one must call it.
 */
MUST_CHECK struct error *vm_run_check_results(const struct vm_run *run);
void vm_run_deinit(struct vm_run *run);
