/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the steps of `kprof optimize`: check, plan, reorder, shrink, rewrite and verify. */
#pragma once

#include "kprof/check/check.h"
#include "kprof/object/note.h"
#include "kprof/rewrite/rewrite.h"
#include "kprof/verify/verify.h"

struct optimize_options {
	const char *input, *profile, *output;
	const char *llvm_bolt, *modules; /* each may be NULL */
	struct bolt_options bolt;
	unsigned int min_match_rate;
	bool split, plan_only, drop_signature;
};

/* Zero-initialised, then taken through the steps in order. */
struct optimization {
	struct optimize_options options;
	struct object input, output;
	struct profile profile;
	struct bolt bolt;
	struct check check;
	struct plan plan;
	struct note note;
	struct cold_text cold_text;
	rewrite_vec rewrites;
	struct hot_text hot_text;
	struct addr_map map;
	byte_vec module_bytes;
	findings warnings; /* of debug information that stays stale */
	struct verification verification;
};

MUST_CHECK struct error *optimize_prepare(struct optimization *opt);
/* Decides the order of every function, and the addresses of the cold parts. */
MUST_CHECK struct error *optimize_lay_out(struct optimization *opt);
/* Instead of the steps below: writes the symbols that the next link must give the cold parts. */
MUST_CHECK struct error *optimize_write_split_plan(struct optimization *opt);
/* Instead of them too, for a module in which no function changes: copies it, without a signature.
 */
bool optimize_has_changes(const struct optimization *opt);
MUST_CHECK struct error *optimize_write_unchanged(const struct optimization *opt);
/* Makes @opt->output in memory. */
MUST_CHECK struct error *optimize_rewrite(struct optimization *opt);
/* Writes the output only if it verifies and passes `check`. */
MUST_CHECK struct error *optimize_verify_and_write(struct optimization *opt);
void optimize_deinit(struct optimization *opt);

/* The first part of optimize_prepare(). */
MUST_CHECK struct error *optimize_require_rewritable(const struct optimization *opt);

struct split_totals {
	size_t functions, bytes, reserved_bytes;
	size_t moved; /* functions, split or whole */
};

struct split_totals optimize_split_totals(const struct optimization *opt);
