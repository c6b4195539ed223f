// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/plan.h"

struct row {
	uint64_t rank;
	enum reason reason;
	struct tally tally;
};

typedef VEC(struct row) row_vec;

void plan_warn_about_meta(const struct profile *profile, const char *path)
{
	if (profile->meta_state != META_PRESENT)
		cli_warning(
			"%s has no code hashes, so only names and branch offsets can show that it fits",
			path);
}

static row_vec rows_of(const struct plan *plan)
{
	row_vec rows = { 0 };

	for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
		struct tally tally = plan_tally(plan, reason);

		if (tally.functions || !reason)
			vec_push(&rows, (struct row){ reason ? ~tally.weight : 0, reason, tally });
	}
	vec_sort_by_key(&rows);
	return rows;
}

static const char *heaviest(const struct plan *plan, enum reason reason)
{
	const struct candidate *best = NULL;

	vec_for_each(candidate, &plan->candidates)
		if (candidate->reason == reason && (!best || candidate->weight > best->weight))
			best = candidate;
	return best ? best->name : "";
}

void plan_print(const struct plan *plan, const char *open_id, const char *open_text)
{
	AUTO_VEC row_vec rows = rows_of(plan);

	cli_print("%9s %7s  %s", "functions", "weight", "outcome");
	vec_for_each(row, &rows) {
		double share = percent(row->tally.weight, plan->weight);

		if (row->reason)
			cli_print("%9zu %6.1f%%  %-13s left: %s (hottest: %s)",
				  row->tally.functions, share, reason_id(row->reason),
				  reason_text(row->reason), heaviest(plan, row->reason));
		else
			cli_print("%9zu %6.1f%%  %-13s %s", row->tally.functions, share, open_id,
				  open_text);
	}
}

static json_t *json_weight(uint64_t weight)
{
	return json_integer((json_int_t)MIN(weight, (uint64_t)INT64_MAX));
}

json_t *plan_json(const struct plan *plan, const char *open_id)
{
	AUTO_VEC row_vec rows = rows_of(plan);
	json_t *outcomes = json_object(), *functions = json_array();

	vec_for_each(row, &rows)
		json_object_set_new(outcomes, row->reason ? reason_id(row->reason) : open_id,
				    json_pack("{sI so sf}", "functions",
					      (json_int_t)row->tally.functions, "weight",
					      json_weight(row->tally.weight), "percent",
					      percent(row->tally.weight, plan->weight)));
	vec_for_each(candidate, &plan->candidates)
		json_array_append_new(
			functions,
			json_pack("{so sI so ss}", "name", json_for_text(candidate->name),
				  "overflow", (json_int_t)candidate->overflow, "weight",
				  json_weight(candidate->weight), "outcome",
				  candidate->reason ? reason_id(candidate->reason) : open_id));
	return json_pack("{so sf sb so so}", "weight", json_weight(plan->weight), "fit_percent",
			 plan_fit(plan), "has_hashes", plan->profile->meta_state == META_PRESENT,
			 "outcomes", outcomes, "functions", functions);
}

json_t *bolt_json(const struct bolt *bolt)
{
	if (!bolt->path)
		return json_null();
	return json_pack("{so so}", "path", json_for_text(bolt->path), "version",
			 json_for_text(bolt->version));
}
