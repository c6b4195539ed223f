/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The whole rewrite: check, plan, stage, llvm-bolt, repair, verify. */
#pragma once

#include "kprof/check/check.h"
#include "kprof/optimize/bolt.h"
#include "kprof/verify/verify.h"

struct optimize_options {
	const char *vmlinux, *profile, *output;
	const char *llvm_bolt, *bolt_log; /* each may be NULL */
	unsigned int min_fit;
};

/* Zero-initialised, then taken through the steps in order. */
struct optimization {
	struct optimize_options options;
	struct kernel input, output;
	struct profile profile;
	struct bolt bolt;
	struct check check;
	struct plan plan;
	struct verification verification;
};

MUST_CHECK struct error *optimize_prepare(struct optimization *job);
/* Makes @job->output in memory. */
MUST_CHECK struct error *optimize_rewrite(struct optimization *job);
/* Writes the output only if it verifies. */
MUST_CHECK struct error *optimize_verify_and_write(struct optimization *job);
void optimize_deinit(struct optimization *job);
