// SPDX-License-Identifier: GPL-2.0-or-later
/* The report as JSON, for `kprof report --json` and for the page. The keys are public. */
#include "kprof/report/report.h"

static json_t *warnings_json(const struct profile_view *view)
{
	json_t *list = json_array();

	vec_for_each(warning, &view->warnings)
		if (!warning->dso || !warning->dso->filtered_out)
			json_array_append_new(list, json_for_text(warning->text));
	return list;
}

static json_t *input_json(const struct profile_view *view)
{
	return json_pack("{so ss so so so so so so}", "path", json_for_printable(view->path),
			 "kind", profile_view_noun(view), "event", json_for_printable(view->event),
			 "total", json_for_count(view->total), "samples",
			 json_for_count(view->sample_total), "mispredicts",
			 json_for_count(view->mispredicts), "slide",
			 view->has_slide ? json_for_address(view->slide) : json_null(), "warnings",
			 warnings_json(view));
}

static json_t *main_json(const struct profile_view *view)
{
	const struct dso *dso = view->main;
	AUTO_FREE char *id = dso->id.size ? text_hex(dso->id.bytes, dso->id.size) : NULL;

	return json_pack("{so so so}", "name", json_for_printable(dso->name), "build_id",
			 json_for_printable(id), "release",
			 json_for_printable(dso->kind == DSO_KERNEL ? view->loader.release : NULL));
}

static json_t *objects_json(const struct report *report)
{
	json_t *list = json_array();

	vec_for_each(object, &report->summary.objects) {
		const struct dso *dso = object->dso;

		json_array_append_new(list,
				      json_pack("{so ss so so so sf so}", "name",
						json_for_printable(dso->name), "kind",
						dso_kind_name(dso->kind), "path",
						json_for_printable(dso->object.image.path),
						"symbols", json_for_printable(dso->symbols),
						"count", json_for_count(object->count), "percent",
						percent(object->count, report->view.total),
						"functions", json_for_count(object->functions)));
	}
	return list;
}

static json_t *unresolved_json(const struct report *report)
{
	json_t *list = json_array();

	vec_for_each(object, &report->summary.objects) {
		enum unresolved_reason reason = object->dso->unresolved_reason;

		if (object->unresolved)
			json_array_append_new(
				list,
				json_pack("{so so sf ss ss ss}", "object",
					  json_for_printable(object->dso->name), "count",
					  json_for_count(object->unresolved), "percent",
					  percent(object->unresolved, report->view.total), "id",
					  unresolved_id(reason), "cause", unresolved_cause(reason),
					  "remedy", unresolved_remedy(reason)));
	}
	return list;
}

json_t *report_functions_json(const struct report *report, const struct profile_view *view,
			      const hist_entry_vec *functions, size_t top)
{
	json_t *list = json_array();
	uint64_t sum = 0;

	for (size_t i = 0; i < MIN(top, functions->len); i++) {
		const struct hist_entry *entry = functions->at[i];
		const char *status = entry->dso == report->view.main ?
					     status_at(&report->statuses, entry->symbol->addr) :
					     NULL;

		sum += entry->count;
		json_array_append_new(list,
				      json_pack("{so so so so so sf sf so so so so}", "name",
						json_for_printable(entry->symbol->name), "object",
						json_for_printable(entry->dso->name), "address",
						json_for_address(entry->symbol->addr), "size",
						json_for_count(entry->symbol->size), "count",
						json_for_count(entry->count), "percent",
						percent(entry->count, view->total),
						"running_percent", percent(sum, view->total),
						"samples", json_for_count(entry->samples), "calls",
						json_for_count(entry->calls), "mispredicts",
						json_for_count(entry->mispredicts), "outcome",
						json_for_printable(status)));
	}
	return list;
}

static json_t *branches_json(const struct profile_view *view, const dso_branch_vec *branches)
{
	json_t *list = json_array();

	vec_for_each(branch, branches) {
		AUTO_FREE char *from = dso_addr_describe(view, branch->addr);
		AUTO_FREE char *to = dso_addr_describe(view, branch->to);

		json_array_append_new(list,
				      json_pack("{so so so so}", "from", json_for_printable(from),
						"to", json_for_printable(to), "count",
						json_for_count(branch->count), "mispredicts",
						json_for_count(branch->mispredicts)));
	}
	return list;
}

static json_t *footprint_json(const struct footprint *footprint)
{
	static const char *const keys[GRANULARITY_COUNT] = { "cache_lines", "pages", "huge_pages" };
	json_t *object = json_object();

	for (int granularity = 0; granularity < GRANULARITY_COUNT; granularity++)
		json_object_set_new(object, keys[granularity],
				    json_pack("{so so so}", "p90",
					      json_for_count(footprint->p90[granularity]), "p99",
					      json_for_count(footprint->p99[granularity]), "all",
					      json_for_count(footprint->all[granularity])));
	return object;
}

static json_t *density_json(const struct profile_density *density)
{
	return json_pack("{sb sf sf sf}", "enough", density->value >= density->needed, "density",
			 density->value, "density_needed", density->needed, "dense_percent",
			 density->dense_percent);
}

static json_t *comparison_json(const struct report *report, size_t top)
{
	const struct profile_diff *diff = &report->diff;
	json_t *deltas = json_array();

	for (size_t i = 0; i < MIN(top, diff->deltas.len); i++) {
		const struct func_delta *delta = &diff->deltas.at[i];

		json_array_append_new(deltas,
				      json_pack("{so so s[oo] s[ff]}", "name",
						json_for_printable(delta->name), "object",
						json_for_printable(delta->object), "counts",
						json_for_count(delta->counts[0]),
						json_for_count(delta->counts[1]), "percents",
						delta->percents[0], delta->percents[1]));
	}
	return json_pack("{so sf so so}", "input", input_json(&report->other), "overlap_percent",
			 diff->overlap, "branch_overlap_percent",
			 diff->has_branch_overlap ? json_real(diff->branch_overlap) : json_null(),
			 "shifts", deltas);
}

static json_t *statuses_json(const struct status_table *statuses)
{
	json_t *rows = json_array();

	vec_for_each(row, &statuses->rows)
		json_array_append_new(rows, json_pack("{ss ss so so sf}", "id", row->id, "meaning",
						      row->text, "functions",
						      json_for_count(row->functions), "weight",
						      json_for_count(row->weight), "percent",
						      percent(row->weight, statuses->weight)));
	return json_pack("{sb so}", "forecast", statuses->is_prediction, "rows", rows);
}

static json_t *side_json(const struct translation *translation, int side)
{
	return json_pack("{so so}", "taken_branches", json_for_count(translation->taken[side]),
			 "footprint", footprint_json(&translation->footprints[side]));
}

static json_t *translation_json(const struct translation *translation)
{
	return json_pack("{so so so so}", "path",
			 json_for_printable(translation->object.image.path), "functions",
			 json_for_count(translation->object.map.function_count), "before",
			 side_json(translation, 0), "after", side_json(translation, 1));
}

static json_t *report_forecast_json(const struct report *report)
{
	const struct report_forecast *forecast = &report->forecast;

	if (!forecast->is_known)
		return json_null();

	json_t *object = forecast_json(&forecast->gain);

	json_object_set_new(
		object, "samples_percent",
		report->view.is_profile ?
			json_null() :
			json_real(percent(forecast->samples, report->view.sample_total)));
	return object;
}

json_t *report_json(const struct report *report, size_t top)
{
	const struct report_summary *summary = &report->summary;
	const struct profile_view *view = &report->view;

	return json_pack("{so so so so so so so so so so so so so}", "input", input_json(view),
			 "binary", main_json(view), "objects", objects_json(report), "functions",
			 report_functions_json(report, view, &summary->functions, top),
			 "hottest_branches", branches_json(view, &summary->hottest),
			 "mispredicted_branches", branches_json(view, &summary->mispredicted),
			 "unattributed", unresolved_json(report), "footprint",
			 footprint_json(&report->footprint), "forecast",
			 report_forecast_json(report), "sufficiency",
			 density_json(&summary->density), "comparison",
			 report->compared ? comparison_json(report, top) : json_null(), "outcomes",
			 report->statuses.rows.len ? statuses_json(&report->statuses) : json_null(),
			 "optimized",
			 report->translated ? translation_json(&report->translation) : json_null());
}
