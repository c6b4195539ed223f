/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a job in a guest and says what went wrong in it. */
#pragma once

#include "kprof/vm/console.h"
#include "kprof/vm/job.h"
#include "kprof/vm/machine.h"
#include "kprof/vm/report.h"
#include "kprof/vm/tracer.h"

#define NO_CONSOLE_LINE SIZE_MAX

struct vm_problem {
	enum problem_kind kind;
	char *message;
	size_t console_line; /* where the kernel's account of it starts */
};

struct vm_run {
	struct machine machine; /* as it ran */
	struct machine_output output;
	struct console console;
	struct guest_report report;
	const struct emulator_counts *counts; /* NULL unless the workload ended */
	uint64_t slide;			      /* if report.kernel.start is known */
	VEC(struct vm_problem) problems;      /* the first of each kind, and each failed step */
};

/* Fails if the guest could not be run. Call vm_run_deinit() either way. */
MUST_CHECK struct error *vm_run(struct vm_run *run, const struct machine *machine,
				const struct bzimage *kernel, const struct guest_job *job);
/* The same, and KASLR being off is a problem too. It may boot again, with the next seed. */
MUST_CHECK struct error *vm_boot_test(struct vm_run *run, const struct machine *machine,
				      const struct bzimage *kernel, const struct guest_job *job);
/*
 * Fails if the counts or the kernel's address are missing. vm_run() checks this only for a run
 * without problems, so whoever uses a run in spite of one must call it.
 */
MUST_CHECK struct error *vm_run_check_results(const struct vm_run *run,
					      const struct bzimage *kernel);
/* Writes a run's samples as perf.data, and returns how many there are in @samples. */
MUST_CHECK struct error *vm_run_write_samples(const struct vm_run *run, FILE *stream,
					      uint64_t *samples);
void vm_run_deinit(struct vm_run *run);
