// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/report.h"

static json_t *input_json(const struct view *view)
{
	return json_pack("{so ss so so so so so so}", "path", json_for_printable(view->path),
			 "kind", view_noun(view), "event", json_for_printable(view->event), "total",
			 json_for_count(view->total), "samples", json_for_count(view->sample_total),
			 "mispredicts", json_for_count(view->mispredicts), "slide",
			 view->has_slide ? json_for_address(view->slide) : json_null(), "warnings",
			 json_for_texts(&view->warnings));
}

static json_t *main_json(const struct view *view)
{
	const struct unit *unit = view->main;
	AUTO_FREE char *id = unit->id.size ? text_hex(unit->id.bytes, unit->id.size) : NULL;

	return json_pack(
		"{so so so}", "name", json_for_printable(unit->name), "build_id",
		json_for_printable(id), "release",
		json_for_printable(unit->kind == UNIT_KERNEL ? view->finder.release : NULL));
}

static json_t *objects_json(const struct study *study)
{
	json_t *list = json_array();

	vec_for_each(object, &study->summary.objects) {
		const struct unit *unit = object->unit;

		json_array_append_new(list,
				      json_pack("{so ss so so so sf so}", "name",
						json_for_printable(unit->name), "kind",
						unit_kind_name(unit->kind), "path",
						json_for_printable(unit->image.path), "symbols",
						json_for_printable(unit->symbols), "count",
						json_for_count(object->count), "percent",
						percent(object->count, study->view.total),
						"functions", json_for_count(object->functions)));
	}
	return list;
}

static json_t *losses_json(const struct study *study)
{
	json_t *list = json_array();

	vec_for_each(object, &study->summary.objects) {
		enum loss loss = object->unit->loss;

		if (object->lost)
			json_array_append_new(
				list, json_pack("{so so sf ss ss ss}", "object",
						json_for_printable(object->unit->name), "count",
						json_for_count(object->lost), "percent",
						percent(object->lost, study->view.total), "id",
						loss_id(loss), "cause", loss_cause(loss), "remedy",
						loss_remedy(loss)));
	}
	return list;
}

static json_t *functions_json(const struct study *study, size_t top)
{
	const struct view *view = &study->view;
	json_t *list = json_array();
	uint64_t sum = 0;

	for (size_t i = 0; i < MIN(top, study->summary.functions.len); i++) {
		const struct routine *routine = study->summary.functions.at[i];
		const char *outcome = routine->unit == view->main ?
					      outcome_at(&study->outcomes, routine->addr) :
					      NULL;

		sum += routine->count;
		json_array_append_new(list,
				      json_pack("{so so so so so sf sf so so so so}", "name",
						json_for_printable(routine->name), "object",
						json_for_printable(routine->unit->name), "address",
						json_for_address(routine->addr), "size",
						json_for_count(routine->size), "count",
						json_for_count(routine->count), "percent",
						percent(routine->count, view->total),
						"running_percent", percent(sum, view->total),
						"samples", json_for_count(routine->samples),
						"calls", json_for_count(routine->calls),
						"mispredicts", json_for_count(routine->mispredicts),
						"outcome", json_for_printable(outcome)));
	}
	return list;
}

static json_t *branches_json(const struct view *view, const jump_vec *jumps)
{
	json_t *list = json_array();

	vec_for_each(jump, jumps) {
		AUTO_FREE char *from = spot_describe(view, jump->addr);
		AUTO_FREE char *to = spot_describe(view, jump->to);

		json_array_append_new(list,
				      json_pack("{so so so so}", "from", json_for_printable(from),
						"to", json_for_printable(to), "count",
						json_for_count(jump->count), "mispredicts",
						json_for_count(jump->mispredicts)));
	}
	return list;
}

static json_t *footprint_json(const struct footprint *footprint)
{
	static const char *const keys[GRAIN_COUNT] = { "cache_lines", "pages", "huge_pages" };
	json_t *object = json_object();

	for (int grain = 0; grain < GRAIN_COUNT; grain++)
		json_object_set_new(object, keys[grain],
				    json_pack("{so so so}", "p90",
					      json_for_count(footprint->most[grain]), "p99",
					      json_for_count(footprint->nearly_all[grain]), "all",
					      json_for_count(footprint->all[grain])));
	return object;
}

static json_t *sufficiency_json(const struct sufficiency *sufficiency)
{
	return json_pack("{sb sf sf sf}", "enough", sufficiency->density >= DENSITY_NEEDED,
			 "density", sufficiency->density, "density_needed", DENSITY_NEEDED,
			 "dense_percent", sufficiency->dense_percent);
}

static json_t *comparison_json(const struct study *study, size_t top)
{
	const struct comparison *comparison = &study->comparison;
	json_t *shifts = json_array();

	for (size_t i = 0; i < MIN(top, comparison->shifts.len); i++) {
		const struct shift *shift = &comparison->shifts.at[i];

		json_array_append_new(shifts,
				      json_pack("{so so s[oo] s[ff]}", "name",
						json_for_printable(shift->name), "object",
						json_for_printable(shift->object), "counts",
						json_for_count(shift->counts[0]),
						json_for_count(shift->counts[1]), "percents",
						shift->percents[0], shift->percents[1]));
	}
	return json_pack("{so sf so so}", "input", input_json(&study->other), "overlap_percent",
			 comparison->overlap, "branch_overlap_percent",
			 comparison->has_branch_overlap ? json_real(comparison->branch_overlap) :
							  json_null(),
			 "shifts", shifts);
}

static json_t *outcomes_json(const struct outcomes *outcomes)
{
	json_t *rows = json_array();

	vec_for_each(row, &outcomes->rows)
		json_array_append_new(rows, json_pack("{ss ss so so sf}", "id", row->id, "meaning",
						      row->text, "functions",
						      json_for_count(row->functions), "weight",
						      json_for_count(row->weight), "percent",
						      percent(row->weight, outcomes->weight)));
	return json_pack("{sb so}", "forecast", outcomes->is_forecast, "rows", rows);
}

static json_t *side_json(const struct replay *replay, int side)
{
	return json_pack("{so so}", "taken_branches", json_for_count(replay->taken[side]),
			 "footprint", footprint_json(&replay->footprints[side]));
}

static json_t *replay_json(const struct replay *replay)
{
	return json_pack("{so so so so}", "path", json_for_printable(replay->image.path),
			 "functions", json_for_count(replay->map.functions.len), "before",
			 side_json(replay, 0), "after", side_json(replay, 1));
}

json_t *study_json(const struct study *study, size_t top)
{
	const struct summary *summary = &study->summary;
	const struct view *view = &study->view;

	return json_pack("{so so so so so so so so so so so so}", "input", input_json(view),
			 "binary", main_json(view), "objects", objects_json(study), "functions",
			 functions_json(study, top), "hottest_branches",
			 branches_json(view, &summary->hottest), "mispredicted_branches",
			 branches_json(view, &summary->mispredicted), "unattributed",
			 losses_json(study), "footprint", footprint_json(&study->footprint),
			 "sufficiency", sufficiency_json(&summary->sufficiency), "comparison",
			 study->compared ? comparison_json(study, top) : json_null(), "outcomes",
			 study->outcomes.rows.len ? outcomes_json(&study->outcomes) : json_null(),
			 "optimized", study->replayed ? replay_json(&study->replay) : json_null());
}
