/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The whole rewrite: check, plan, llvm-bolt, fit, repair, verify. */
#pragma once

#include "kprof/check/check.h"
#include "kprof/layout/bolt.h"
#include "kprof/object/note.h"
#include "kprof/verify/verify.h"

struct optimize_options {
	const char *vmlinux, *profile, *output;
	const char *llvm_bolt; /* or NULL */
	struct bolt_options bolt;
	unsigned int min_fit;
	bool split, plan_only;
};

/* Zero-initialised, then taken through the steps in order. */
struct optimization {
	struct optimize_options options;
	struct kernel input, output;
	struct profile profile;
	struct bolt bolt;
	struct check check;
	struct plan plan;
	struct note note;
	struct reserve reserve;
	rewrite_vec rewrites;
	struct code_map map;
	findings warnings; /* of debug information that stays stale */
	struct verification verification;
};

MUST_CHECK struct error *optimize_prepare(struct optimization *job);
/* Decides the order of every function, and the places of the cold parts. */
MUST_CHECK struct error *optimize_lay_out(struct optimization *job);
/* Instead of the steps below: writes the symbols that the next link must give the cold parts. */
MUST_CHECK struct error *optimize_write_split_plan(struct optimization *job);
/* Makes @job->output in memory. */
MUST_CHECK struct error *optimize_rewrite(struct optimization *job);
/* Writes the output only if it verifies and passes `check`. */
MUST_CHECK struct error *optimize_verify_and_write(struct optimization *job);
void optimize_deinit(struct optimization *job);
