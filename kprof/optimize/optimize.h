/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the steps of `kprof optimize`: check, plan, reorder, shrink, rewrite and verify. */
#pragma once

#include "kprof/check/check.h"
#include "kprof/object/note.h"
#include "kprof/profile/forecast.h"
#include "kprof/rewrite/rewrite.h"
#include "kprof/verify/verify.h"

enum split_option {
	SPLIT_IF_SAFE, /* only vmlinux.o shows whether its kernel has live patching */
	SPLIT_ALWAYS,
	SPLIT_NEVER,
};

struct optimize_options {
	const char *input, *profile, *output;
	const char *llvm_bolt, *modules, *list; /* each may be NULL */
	struct bolt_options bolt;
	unsigned int min_match_rate;
	struct selection selection;
	enum split_option split;
	bool in_place, drop_signature;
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
	rewrite_vec rewrites;
	hot_text_vec hot_texts;
	struct addr_map map;
	byte_vec relocatable_bytes; /* the output before it is placed */
	findings warnings;	    /* of debug information that stays stale */
	struct verification verification;
};

MUST_CHECK struct error *optimize_prepare(struct optimization *opt);
/* Decides the order of every function, and where it goes. */
MUST_CHECK struct error *optimize_lay_out(struct optimization *opt);
/* Instead of the steps below, if nothing changes: copies it, unsigned. */
bool optimize_has_changes(const struct optimization *opt);
MUST_CHECK struct error *optimize_write_unchanged(const struct optimization *opt);
/* Makes @opt->output in memory. */
MUST_CHECK struct error *optimize_rewrite(struct optimization *opt);
/* Writes the output only if it verifies and passes `check`. */
MUST_CHECK struct error *optimize_verify_and_write(struct optimization *opt);
/* Writes the names of the functions that changed to @opt->options.list. */
MUST_CHECK struct error *optimize_write_list(const struct optimization *opt);
void optimize_deinit(struct optimization *opt);

/* The first part of optimize_prepare(). */
MUST_CHECK struct error *optimize_require_rewritable(const struct optimization *opt);

struct layout_totals {
	size_t moved, split; /* functions */
	size_t moved_bytes, cold_bytes;
};

/* Whether functions are split where that gains. */
bool optimize_splits(const struct optimization *opt);
struct layout_totals optimize_totals(const struct optimization *opt);
/* Call these after optimize_rewrite(). The second is what the code that ran would fill. */
struct forecast optimize_forecast(const struct optimization *opt);
size_t optimize_packed_pages(const struct optimization *opt);
