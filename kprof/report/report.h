/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that `kprof report` works out about its inputs, and its JSON and HTML forms. */
#pragma once

#include "kprof/report/compare.h"
#include "kprof/report/forecast.h"
#include "kprof/report/status.h"
#include "kprof/report/translation.h"
#include "lib/base/json.h"

struct report_options {
	const struct report_filter *filter;
	size_t top_branches;	   /* the length of each list of branches */
	const char *optimized;	   /* the vmlinux that `kprof optimize` wrote, or NULL */
	const char *optimize_json; /* the file with what `kprof optimize --json` printed, or NULL */
	bool with_statuses; /* classify the kernel's functions even without those two files */
};

/* Zero-initialised means empty. */
struct report {
	struct profile_view view;
	struct report_summary summary;
	struct footprint footprint;
	struct report_forecast forecast;
	struct status_table statuses;

	bool compared; /* there is a second input */
	struct profile_view other;
	struct profile_diff diff;

	bool translated; /* there is an optimised kernel */
	struct translation translation;
};

/* Fills in the rest, once the caller has read @view and, for a second input, @other. */
MUST_CHECK struct error *report_analyze(struct report *report,
					const struct report_options *options);
void report_deinit(struct report *report);

/* Lists at most @top functions. */
json_t *report_json(const struct report *report, size_t top);
/* Its list of @functions, which are those of @view, one of its inputs. */
json_t *report_functions_json(const struct report *report, const struct profile_view *view,
			      const hist_entry_vec *functions, size_t top);
/*
 * Writes a page that lists every function and has the code of the @top hottest. This removes the
 * objects that @filter leaves out from @report itself, so make the text or the JSON first.
 */
MUST_CHECK struct error *report_write_page(struct report *report,
					   const struct report_filter *filter, size_t top,
					   const char *path);
