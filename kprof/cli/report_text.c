// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/report.h"

#define NAME_WIDTH 36

static void print_input(const struct view *view)
{
	AUTO_FREE char *origin = view->kind == VIEW_BRANCHES ?
					 xasprintf(" in %" PRIu64 " samples", view->sample_total) :
				 view->event && *view->event ? xasprintf(" of %s", view->event) :
							       xstrdup("");

	cli_print("%s: %" PRIu64 " %s%s", view->path, view->total, view_noun(view), origin);
}

static void heading(const char *title)
{
	cli_print("%s", "");
	cli_print("%s", title);
}

static void print_sufficiency(const struct study *study)
{
	const struct sufficiency *sufficiency = &study->summary.sufficiency;
	const struct view *view = &study->view;

	heading("Enough for BOLT?");
	if (sufficiency->density >= DENSITY_NEEDED)
		cli_print("  Yes: %s has a density of %.1f, and BOLT asks for %.0f.",
			  view->main->name, sufficiency->density, DENSITY_NEEDED);
	else if (sufficiency->density > 0)
		cli_print(
			"  No: %s has a density of %.3g, and BOLT asks for %.0f. Record about %.*f times as much.",
			view->main->name, sufficiency->density, DENSITY_NEEDED,
			sufficiency->density > DENSITY_NEEDED / 10,
			DENSITY_NEEDED / sufficiency->density);
	else
		cli_print("  No: too little is known of what ran in %s.", view->main->name);
	if (sufficiency->density < DENSITY_NEEDED)
		cli_print("  Functions that have enough already hold %.1f%% of its %s.",
			  sufficiency->dense_percent, view_noun(view));
	if (view->profile.meta.recorded.list.len)
		cli_print("  The counts are scaled; the density is that of what was recorded.");
	else if (view->is_profile && view->profile.meta_state != META_PRESENT)
		cli_print(
			"  This holds only if the counts were never scaled, and no meta file tells.");
	if (view->kind == VIEW_SAMPLES)
		cli_print(
			"  These are plain samples; BOLT gains more from branch stacks (perf record -j any).");
}

static void print_objects(const struct study *study)
{
	const struct view *view = &study->view;

	heading("Objects");
	cli_print("%8s %12s %10s  %-*s %s", "share", view_noun(view), "functions", NAME_WIDTH,
		  "object", "symbols");
	vec_for_each(object, &study->summary.objects)
		cli_print("%7.2f%% %12" PRIu64 " %10zu  %-*s %s",
			  percent(object->count, view->total), object->count, object->functions,
			  NAME_WIDTH, object->unit->name,
			  object->unit->symbols ? object->unit->symbols : "none");
}

static void print_functions(const struct study *study, size_t top)
{
	const routine_vec *functions = &study->summary.functions;
	const struct view *view = &study->view;
	bool has_calls = view->kind != VIEW_SAMPLES, has_samples = view->kind == VIEW_BRANCHES;
	AUTO_FREE char *title =
		xasprintf("Functions (%zu of %zu)", MIN(top, functions->len), functions->len);
	uint64_t sum = 0;

	heading(title);
	cli_print("%8s %8s %12s%s%s  %-*s %s", "share", "running", view_noun(view),
		  has_calls ? "      calls" : "", has_samples ? "    samples" : "", NAME_WIDTH,
		  "function", "object");
	for (size_t i = 0; i < MIN(top, functions->len); i++) {
		const struct routine *routine = functions->at[i];
		AUTO_FREE char *calls = xasprintf(" %10" PRIu64, routine->calls);
		AUTO_FREE char *samples = xasprintf(" %10" PRIu64, routine->samples);

		sum += routine->count;
		cli_print("%7.2f%% %7.2f%% %12" PRIu64 "%s%s  %-*s %s",
			  percent(routine->count, view->total), percent(sum, view->total),
			  routine->count, has_calls ? calls : "", has_samples ? samples : "",
			  NAME_WIDTH, routine->name, routine->unit->name);
	}
}

static void print_branches(const struct view *view, const char *title, const jump_vec *jumps)
{
	heading(title);
	if (!jumps->len) {
		cli_print("  None is recorded.");
		return;
	}
	cli_print("%12s %12s %7s  %-*s %s", "taken", "mispredicted", "rate", NAME_WIDTH, "from",
		  "to");
	vec_for_each(jump, jumps) {
		AUTO_FREE char *from = spot_describe(view, jump->addr);
		AUTO_FREE char *to = spot_describe(view, jump->to);

		cli_print("%12" PRIu64 " %12" PRIu64 " %6.1f%%  %-*s %s", jump->count,
			  jump->mispredicts, percent(jump->mispredicts, jump->count), NAME_WIDTH,
			  from, to);
	}
}

static void print_losses(const struct study *study)
{
	const struct view *view = &study->view;

	heading("Not attributed to a function");
	if (!study->summary.lost)
		cli_print("  Nothing.");
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
		bool any = false;

		vec_for_each(object, &study->summary.objects) {
			if (!object->lost || object->unit->loss != loss)
				continue;
			cli_print("%7.2f%% %12" PRIu64 "  %s", percent(object->lost, view->total),
				  object->lost, object->unit->name);
			any = true;
		}
		if (any) {
			cli_print("%23scause: %s", "", loss_cause(loss));
			cli_print("%23sremedy: %s", "", loss_remedy(loss));
		}
	}
}

static void print_footprint_row(const char *label, const size_t *counts)
{
	cli_print("  %-24s %14zu %12zu %12zu", label, counts[GRAIN_LINE], counts[GRAIN_PAGE],
		  counts[GRAIN_HUGE_PAGE]);
}

static void print_footprint(const struct footprint *footprint)
{
	heading("Footprint");
	cli_print("  %-24s %14s %12s %12s", "", "64-byte lines", "4 KiB pages", "2 MiB pages");
	print_footprint_row("90% of the execution", footprint->most);
	print_footprint_row("99%", footprint->nearly_all);
	print_footprint_row("all", footprint->all);
}

static void print_change(const char *label, uint64_t before, uint64_t after)
{
	if (before)
		cli_print("  %-24s %12" PRIu64 " %12" PRIu64 " %+8.1f%%", label, before, after,
			  percent(after, before) - 100);
}

static void print_replay(const struct replay *replay)
{
	const struct footprint *before = &replay->footprints[0], *after = &replay->footprints[1];

	heading("The same execution in the optimised kernel (computed, not measured)");
	cli_print("  %-24s %12s %12s %9s", "", "before", "after", "change");
	print_change("taken branches", replay->taken[0], replay->taken[1]);
	print_change("lines for 90%", before->most[GRAIN_LINE], after->most[GRAIN_LINE]);
	print_change("lines for 99%", before->nearly_all[GRAIN_LINE],
		     after->nearly_all[GRAIN_LINE]);
	print_change("pages for 90%", before->most[GRAIN_PAGE], after->most[GRAIN_PAGE]);
	print_change("pages for 99%", before->nearly_all[GRAIN_PAGE],
		     after->nearly_all[GRAIN_PAGE]);
}

static void print_outcomes(const struct outcomes *outcomes)
{
	heading("Outcomes");
	cli_print("%8s %10s  %s", "share", "functions", "outcome");
	vec_for_each(row, &outcomes->rows)
		cli_print("%7.2f%% %10zu  %-13s %s", percent(row->weight, outcomes->weight),
			  row->functions, row->id, row->text);
}

static void print_comparison(const struct study *study, size_t top)
{
	const struct comparison *comparison = &study->comparison;

	heading("Overlap");
	cli_print("%7.2f%%  by function", comparison->overlap);
	if (comparison->has_branch_overlap)
		cli_print("%7.2f%%  by taken branch", comparison->branch_overlap);
	heading("Largest shifts");
	cli_print("%8s %8s %8s  %-*s %s", "first", "second", "shift", NAME_WIDTH, "function",
		  "object");
	for (size_t i = 0; i < MIN(top, comparison->shifts.len); i++) {
		const struct shift *shift = &comparison->shifts.at[i];

		cli_print("%7.2f%% %7.2f%% %+8.2f  %-*s %s", shift->percents[0], shift->percents[1],
			  shift->percents[1] - shift->percents[0], NAME_WIDTH, shift->name,
			  shift->object);
	}
}

void study_print(const struct study *study, size_t top)
{
	const struct view *view = &study->view;

	print_input(view);
	if (study->compared) {
		print_input(&study->other);
		print_comparison(study, top);
	} else {
		print_objects(study);
		print_functions(study, top);
		if (view->kind != VIEW_SAMPLES) {
			print_branches(view, "Hottest branches", &study->summary.hottest);
			print_branches(view, "Most mispredicted branches",
				       &study->summary.mispredicted);
		}
		print_losses(study);
		print_footprint(&study->footprint);
		print_sufficiency(study);
	}
	if (study->outcomes.rows.len)
		print_outcomes(&study->outcomes);
	if (study->replayed)
		print_replay(&study->replay);
}
