/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the steps of `kprof check`. */
#pragma once

#include "kprof/check/check.h"
#include "kprof/check/predict.h"
#include "kprof/object/note.h"

struct audit_options {
	const char *vmlinux;
	const char *profile, *modules, *llvm_bolt, *skip_list; /* each may be NULL */
	unsigned int min_match_rate;
	bool strict;
};

/* Zero-initialised but for the options. The caller opens @kernel. */
struct audit {
	struct audit_options options;
	struct object kernel;
	struct check check;
	struct bolt bolt; /* has no path if none is installed */
	struct note note;
	struct profile profile;
	struct plan plan; /* has no profile unless the options name one */
	size_t skip_list_length;
};

/* What is wrong with the kernel becomes a finding. An error means that a step could not run. */
MUST_CHECK struct error *audit_run(struct audit *audit);
/* Refuses a kernel with errors, and with the strict option one that was not checked in full. */
MUST_CHECK struct error *audit_verdict(const struct audit *audit);
void audit_deinit(struct audit *audit);
