/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running one function on several threads. */
#pragma once

#include "lib/base/util.h"

#define JOBS_MAX 256

/* The number of CPUs that this process may use, at most @most. */
unsigned int parallel_default_jobs(unsigned int most);

/*
 * Calls @work with each @worker below @jobs, and waits for them all. The calls must not wait for
 * each other to start: those that get no thread run one after another.
 */
void parallel_run(unsigned int jobs, void (*work)(void *context, unsigned int worker),
		  void *context);
