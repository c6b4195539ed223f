/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `kprof report` has found, and its three forms: text, JSON and the page. */
#pragma once

#include "kprof/cli/views.h"
#include "kprof/report/annotator.h"
#include "kprof/report/compare.h"
#include "kprof/report/outcomes.h"
#include "kprof/report/replay.h"

/* Zero-initialised means empty. */
struct study {
	struct view view, other;
	struct annotator annotator;
	struct summary summary;
	struct footprint footprint;
	bool compared, replayed;
	struct comparison comparison;
	struct replay replay;
	struct outcomes outcomes;
};

/* Each lists at most @top functions. */
void study_print(const struct study *study, size_t top);
json_t *study_json(const struct study *study, size_t top);
/*
 * Lists every function, with the code of the @top hottest. It first removes from @study the objects
 * that @filter leaves out, so make any other form before it.
 */
MUST_CHECK struct error *study_write_page(struct study *study, const struct filter *filter,
					  size_t top, const char *path);
