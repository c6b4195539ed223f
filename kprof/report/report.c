// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/report.h"

static struct footprint footprint_of(const struct profile_view *view, const hist_entry_vec *entries)
{
	AUTO_VEC heat lines = { 0 };

	heat_add_entries(&lines, view, entries);
	heat_finalize(&lines);
	return heat_footprint(&lines);
}

struct error *report_analyze(struct report *report, const struct report_options *options)
{
	const struct profile_view *view = &report->view;

	report->compared = report->other.main != NULL;
	if (report->compared)
		profile_diff_init(&report->diff, view, &report->other, options->filter);
	summary_init(&report->summary, view, options->filter, options->top_branches);
	report->footprint = footprint_of(view, &report->summary.functions);
	if (!report->compared)
		report->forecast = report_forecast_of(view);
	report->translated = options->optimized != NULL;
	if (report->translated)
		TRY(translation_init(&report->translation, view, options->optimized));
	if (!options->with_statuses && !options->optimized && !options->optimize_json)
		return NULL;
	return status_table_init(&report->statuses, view,
				 report->translated ? &report->translation.object.map : NULL,
				 options->optimize_json);
}

void report_deinit(struct report *report)
{
	status_table_deinit(&report->statuses);
	translation_deinit(&report->translation);
	profile_diff_deinit(&report->diff);
	summary_deinit(&report->summary);
	profile_view_deinit(&report->other);
	profile_view_deinit(&report->view);
}
