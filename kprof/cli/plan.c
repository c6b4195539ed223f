// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/plan.h"

void plan_warn_about_meta(const struct profile *profile, const char *path)
{
	if (profile->meta_state != META_PRESENT)
		cli_warning(
			"%s has no code hashes, so only names and branch offsets can show that it matches",
			path);
}

void plan_print(const struct plan *plan, const char *kept_id, const char *kept_text)
{
	AUTO_VEC plan_total_vec rows = { 0 };

	plan_totals(plan, &rows);
	cli_print("%9s %7s  %s", "functions", "weight", "outcome");
	vec_for_each(row, &rows) {
		double share = percent(row->weight, plan->weight);

		if (row->reason)
			cli_print("%9zu %6.1f%%  %-16s skipped: %s (hottest: %s)", row->functions,
				  share, skip_reason_id(row->reason), skip_reason_text(row->reason),
				  row->hottest->name);
		else
			cli_print("%9zu %6.1f%%  %-16s %s", row->functions, share, kept_id,
				  kept_text);
	}
}

static json_t *json_weight(uint64_t weight)
{
	return json_integer((json_int_t)MIN(weight, (uint64_t)INT64_MAX));
}

json_t *plan_json(const struct plan *plan, const char *kept_id)
{
	AUTO_VEC plan_total_vec rows = { 0 };
	json_t *statuses = json_object(), *functions = json_array();

	plan_totals(plan, &rows);
	vec_for_each(row, &rows)
		json_object_set_new(statuses, row->reason ? skip_reason_id(row->reason) : kept_id,
				    json_pack("{sI so sf}", "functions", (json_int_t)row->functions,
					      "weight", json_weight(row->weight), "percent",
					      percent(row->weight, plan->weight)));
	vec_for_each(planned, &plan->funcs)
		json_array_append_new(
			functions,
			json_pack("{so sI so ss}", "name", json_for_text(planned->name), "overflow",
				  (json_int_t)planned->overflow, "weight",
				  json_weight(planned->profile.weight), "outcome",
				  planned->reason ? skip_reason_id(planned->reason) : kept_id));
	return json_pack("{so sf sb so so}", "weight", json_weight(plan->weight), "fit_percent",
			 plan_match_rate(plan), "has_hashes",
			 plan->profile->meta_state == META_PRESENT, "outcomes", statuses,
			 "functions", functions);
}

json_t *bolt_json(const struct bolt *bolt)
{
	if (!bolt->path)
		return json_null();
	return json_pack("{so so}", "path", json_for_text(bolt->path), "version",
			 json_for_text(bolt->version));
}
