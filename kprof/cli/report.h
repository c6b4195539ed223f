/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `kprof report` has found, and its three forms: text, JSON and the page. */
#pragma once

#include "kprof/cli/report_args.h"
#include "kprof/report/annotator.h"
#include "kprof/report/compare.h"
#include "kprof/report/status.h"
#include "kprof/report/translation.h"

/* Zero-initialised means empty. */
struct report {
	struct profile_view view, other;
	struct annotator annotator;
	struct report_summary summary;
	struct footprint footprint;
	bool compared, translated;
	struct profile_diff diff;
	struct translation translation;
	struct status_table statuses;
};

/* Each lists at most @top functions. */
void report_print(const struct report *report, size_t top);
json_t *report_json(const struct report *report, size_t top);
/*
 * Lists every function, with the code of the @top hottest. It first removes from @report the
 * objects that @filter leaves out, so make any other form before it.
 */
MUST_CHECK struct error *report_write_page(struct report *report,
					   const struct report_filter *filter, size_t top,
					   const char *path);
