// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/report_text.h"

#include "kprof/cli/cli.h"
#include "kprof/cli/forecast.h"

#define NAME_WIDTH 36
/* A recording of the kernel alone still has a few samples that skid out of it. */
#define ONLY_KERNEL_PERCENT 99

static void print_input(const struct profile_view *view)
{
	AUTO_FREE char *origin = view->kind == COUNTS_BRANCHES ?
					 xasprintf(" in %" PRIu64 " samples", view->sample_total) :
				 view->event && *view->event ? xasprintf(" of %s", view->event) :
							       xstrdup("");

	cli_print("%s: %" PRIu64 " %s%s", view->path, view->total, profile_view_noun(view), origin);
}

static void heading(const char *title)
{
	cli_print("%s", "");
	cli_print("%s", title);
}

static void print_density(const struct report *report)
{
	const struct profile_density *density = &report->summary.density;
	const struct profile_view *view = &report->view;

	heading("Enough for BOLT?");
	if (density->value >= density->needed)
		cli_print("  Yes: %s has a density of %.3g, and needs %g.", view->main->name,
			  density->value, density->needed);
	else if (density->value > 0)
		cli_print(
			"  No: %s has a density of %.3g, and needs %g. Record about %.*f times as much.",
			view->main->name, density->value, density->needed,
			density->value > density->needed / 10, density->needed / density->value);
	else
		cli_print("  No: too little is known of what ran in %s.", view->main->name);
	if (density->value < density->needed)
		cli_print("  Functions that have enough already hold %.1f%% of its %s.",
			  density->dense_percent, profile_view_noun(view));
	if (view->profile.meta.recorded.list.len)
		cli_print("  The counts are scaled; the density is that of what was recorded.");
	else if (view->is_profile && view->profile.meta_state != META_PRESENT)
		cli_print(
			"  This holds only if the counts were never scaled, and no meta file tells.");
	if (view->kind == COUNTS_SAMPLES)
		cli_print(
			"  These are plain samples. Branch stacks (kprof record) gain more, and from fewer.");
}

static void print_forecast(const struct report *report)
{
	const struct report_forecast *forecast = &report->forecast;
	const struct profile_view *view = &report->view;

	heading("Forecast for the optimised kernel (computed, not measured)");
	forecast_print(&forecast->gain, "  ");
	double share = percent(forecast->samples, view->sample_total);

	if (!view->is_profile)
		cli_print("  That concerns the %.1f%% of the samples that are in %s.", share,
			  view->main->name);
	if (share > ONLY_KERNEL_PERCENT)
		cli_print(
			"  To learn the kernel's share of a machine's work, record user space too.");
	if (view->kind == COUNTS_SAMPLES)
		cli_print(
			"  Plain samples do not show taken branches, and few samples miss some pages.");
}

static void print_objects(const struct report *report)
{
	const struct profile_view *view = &report->view;

	heading("Objects");
	cli_print("%8s %12s %10s  %-*s %s", "share", profile_view_noun(view), "functions",
		  NAME_WIDTH, "object", "symbols");
	vec_for_each(object, &report->summary.objects)
		cli_print("%7.2f%% %12" PRIu64 " %10zu  %-*s %s",
			  percent(object->count, view->total), object->count, object->functions,
			  NAME_WIDTH, object->dso->name,
			  object->dso->symbols ? object->dso->symbols : "none");
}

static void print_functions(const struct report *report, size_t top)
{
	const hist_entry_vec *functions = &report->summary.functions;
	const struct profile_view *view = &report->view;
	bool has_calls = view->kind != COUNTS_SAMPLES, has_samples = view->kind == COUNTS_BRANCHES;
	AUTO_FREE char *title =
		xasprintf("Functions (%zu of %zu)", MIN(top, functions->len), functions->len);
	uint64_t sum = 0;

	heading(title);
	cli_print("%8s %8s %12s%s%s  %-*s %s", "share", "running", profile_view_noun(view),
		  has_calls ? "      calls" : "", has_samples ? "    samples" : "", NAME_WIDTH,
		  "function", "object");
	for (size_t i = 0; i < MIN(top, functions->len); i++) {
		const struct hist_entry *entry = functions->at[i];
		AUTO_FREE char *calls = xasprintf(" %10" PRIu64, entry->calls);
		AUTO_FREE char *samples = xasprintf(" %10" PRIu64, entry->samples);

		sum += entry->count;
		cli_print("%7.2f%% %7.2f%% %12" PRIu64 "%s%s  %-*s %s",
			  percent(entry->count, view->total), percent(sum, view->total),
			  entry->count, has_calls ? calls : "", has_samples ? samples : "",
			  NAME_WIDTH, entry->symbol->name, entry->dso->name);
	}
}

static void print_branches(const struct profile_view *view, const char *title,
			   const dso_branch_vec *branches)
{
	heading(title);
	if (!branches->len) {
		cli_print("  None is recorded.");
		return;
	}
	cli_print("%12s %12s %7s  %-*s %s", "taken", "mispredicted", "rate", NAME_WIDTH, "from",
		  "to");
	vec_for_each(branch, branches) {
		AUTO_FREE char *from = dso_addr_describe(view, branch->addr);
		AUTO_FREE char *to = dso_addr_describe(view, branch->to);

		cli_print("%12" PRIu64 " %12" PRIu64 " %6.1f%%  %-*s %s", branch->count,
			  branch->mispredicts, percent(branch->mispredicts, branch->count),
			  NAME_WIDTH, from, to);
	}
}

static void print_unresolved(const struct report *report)
{
	const struct profile_view *view = &report->view;

	heading("Not attributed to a function");
	if (!report->summary.unresolved)
		cli_print("  Nothing.");
	for (enum unresolved_reason reason = 0; reason < UNRESOLVED_COUNT; reason++) {
		bool any = false;

		vec_for_each(object, &report->summary.objects) {
			if (!object->unresolved || object->dso->unresolved_reason != reason)
				continue;
			cli_print("%7.2f%% %12" PRIu64 "  %s",
				  percent(object->unresolved, view->total), object->unresolved,
				  object->dso->name);
			any = true;
		}
		if (any) {
			cli_print("%23scause: %s", "", unresolved_cause(reason));
			cli_print("%23sremedy: %s", "", unresolved_remedy(reason));
		}
	}
}

static void print_footprint_row(const char *label, const size_t *counts)
{
	cli_print("  %-24s %14zu %12zu %12zu", label, counts[GRANULARITY_LINE],
		  counts[GRANULARITY_PAGE], counts[GRANULARITY_HUGE_PAGE]);
}

static void print_footprint(const struct footprint *footprint)
{
	heading("Footprint");
	cli_print("  %-24s %14s %12s %12s", "", "64-byte lines", "4 KiB pages", "2 MiB pages");
	print_footprint_row("90% of the execution", footprint->p90);
	print_footprint_row("99%", footprint->p99);
	print_footprint_row("all", footprint->all);
}

static void print_change(const char *label, uint64_t before, uint64_t after)
{
	if (before)
		cli_print("  %-24s %12" PRIu64 " %12" PRIu64 " %+8.1f%%", label, before, after,
			  percent(after, before) - 100);
}

static void print_translation(const struct translation *translation)
{
	const struct footprint *before = &translation->footprints[0],
			       *after = &translation->footprints[1];

	heading("The same execution in the optimised kernel (computed, not measured)");
	cli_print("  %-24s %12s %12s %9s", "", "before", "after", "change");
	print_change("taken branches", translation->taken[0], translation->taken[1]);
	print_change("lines for 90%", before->p90[GRANULARITY_LINE], after->p90[GRANULARITY_LINE]);
	print_change("lines for 99%", before->p99[GRANULARITY_LINE], after->p99[GRANULARITY_LINE]);
	print_change("pages for 90%", before->p90[GRANULARITY_PAGE], after->p90[GRANULARITY_PAGE]);
	print_change("pages for 99%", before->p99[GRANULARITY_PAGE], after->p99[GRANULARITY_PAGE]);
}

static void print_statuses(const struct status_table *statuses)
{
	heading("Outcomes");
	cli_print("%8s %10s  %s", "share", "functions", "outcome");
	vec_for_each(row, &statuses->rows)
		cli_print("%7.2f%% %10zu  %-13s %s", percent(row->weight, statuses->weight),
			  row->functions, row->id, row->text);
}

static void print_comparison(const struct report *report, size_t top)
{
	const struct profile_diff *diff = &report->diff;

	heading("Overlap");
	cli_print("%7.2f%%  by function", diff->overlap);
	if (diff->has_branch_overlap)
		cli_print("%7.2f%%  by taken branch", diff->branch_overlap);
	heading("Largest changes");
	cli_print("%8s %8s %8s  %-*s %s", "first", "second", "delta", NAME_WIDTH, "function",
		  "object");
	for (size_t i = 0; i < MIN(top, diff->deltas.len); i++) {
		const struct func_delta *delta = &diff->deltas.at[i];

		cli_print("%7.2f%% %7.2f%% %+8.2f  %-*s %s", delta->percents[0], delta->percents[1],
			  delta->percents[1] - delta->percents[0], NAME_WIDTH, delta->name,
			  delta->object);
	}
}

void report_print(const struct report *report, size_t top)
{
	const struct profile_view *view = &report->view;

	print_input(view);
	if (report->compared) {
		print_input(&report->other);
		print_comparison(report, top);
	} else {
		print_objects(report);
		print_functions(report, top);
		if (view->kind != COUNTS_SAMPLES) {
			print_branches(view, "Hottest branches", &report->summary.hottest);
			print_branches(view, "Most mispredicted branches",
				       &report->summary.mispredicted);
		}
		print_unresolved(report);
		print_footprint(&report->footprint);
		if (report->forecast.is_known)
			print_forecast(report);
		print_density(report);
	}
	if (report->statuses.rows.len)
		print_statuses(&report->statuses);
	if (report->translated)
		print_translation(&report->translation);
}
