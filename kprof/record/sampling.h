/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which event perf samples, and how often. */
#pragma once

#include "kprof/record/host.h"

struct sampling_request {
	const char *perf;  /* a path */
	const char *event; /* or NULL, to choose one */
	uint64_t period;   /* or 0 */
	bool plain;	   /* samples without branch stacks */
};

/* Zero-initialised means empty. */
struct sampling {
	char *event;	    /* as for perf's -e */
	uint64_t period;    /* events between samples, or 0 */
	uint64_t frequency; /* otherwise, samples a second */
	text_vec command;   /* perf's, up to its output and workload */
};

/* Chooses the best event that works, by running a short `perf record` with each in turn. */
MUST_CHECK struct error *sampling_choose(struct sampling *sampling, const struct host *host,
					 const struct sampling_request *request);
void sampling_deinit(struct sampling *sampling);
