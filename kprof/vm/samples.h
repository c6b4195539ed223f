/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a recording from a guest's run. */
#pragma once

#include "kprof/vm/run.h"

/* Whether a run with this problem still gives a true recording of its workload. */
bool vm_problem_is_warning(const struct vm_run *run, const struct vm_problem *problem);
/* Fails if the workload did not run as @config asked, or nothing of it was counted. */
MUST_CHECK struct error *vm_check_recording(const struct vm_run *run,
					    const struct guest_config *config);
uint64_t vm_sample_count(const struct vm_run *run);
/* Writes perf.data with the kernel's and the modules' places, and the first @count samples. */
void vm_write_samples(const struct vm_run *run, FILE *stream, uint64_t count);
