/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a recording from a guest's run. */
#pragma once

#include "kprof/vm/run.h"

/* Whether a run with this problem still gives a true recording of its workload. */
bool vm_problem_is_warning(const struct vm_problem *problem);
/*
 * Writes the run's samples as perf.data, and stores their number in @samples. Fails without writing
 * if the workload did not run as @config asked.
 */
MUST_CHECK struct error *vm_write_samples(const struct vm_run *run,
					  const struct guest_config *config, FILE *stream,
					  uint64_t *samples);
