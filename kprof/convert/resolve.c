// SPDX-License-Identifier: GPL-2.0-or-later
/* Divides the sampled functions among the threads, and adds their edges to the profile. */
#include <stdatomic.h>

#include "kprof/convert/edges.h"
#include "kprof/convert/steps.h"
#include "kprof/profile/nmi.h"
#include "lib/base/parallel.h"

/* Percentages of the branches in the binary that do not match its code. */
#define MISMATCH_WARNING 1.0
#define MISMATCH_LIMIT 10.0
#define MISMATCH_LIMIT_IF_IDENTIFIED 50.0

struct resolver {
	struct convert_ctx *ctx;
	struct edge_maker *makers; /* one for each thread */
	func_hashes_vec sampled;   /* by address; the threads fill in the hashes */
	bool *left_undecoded;	   /* for each of those, whether that cost it any branches */
	atomic_size_t next;
};

/*
 * With call depth tracking or FineIBT, a call goes to a thunk in the callee's prefix. See
 * patch_call() in arch/x86/kernel/callthunks.c. We count it as a call to the entry.
 */
static uint64_t skip_prefix(const struct prefixes *prefixes, uint64_t location)
{
	const struct symbol *function = function_at(prefixes->symtab, location);

	if (!function ||
	    (location - function->addr < function->size && !function_is_prefix(function)))
		return location;
	function = function_after_prefix(prefixes, location);
	return function ? function->addr : location;
}

static void sort_counts(struct convert_ctx *ctx)
{
	struct branch_counts *counts = &ctx->counts;

	if (ctx->binary->is_kernel) {
		vec_for_each(branch, &counts->branches)
			branch->to = skip_prefix(ctx->prefixes, branch->to);
		vec_for_each(range, &counts->ranges)
			range->start = skip_prefix(ctx->prefixes, range->start);
	}
	vec_sort_by_key(&counts->branches);
	vec_sort_by_key(&counts->ranges);
	vec_sort_by_key(&counts->samples);
}

/* False if @location is in no function. */
static bool mark_sampled(const struct symtab *symtab, bool *is_sampled, uint64_t location)
{
	const struct symbol *function = function_at(symtab, location);

	if (function)
		is_sampled[function - symtab->functions.at] = true;
	return function;
}

static void list_functions(struct resolver *resolver)
{
	struct convert_ctx *ctx = resolver->ctx;
	const struct symtab *symtab = &ctx->binary->symtab;
	AUTO_FREE bool *is_sampled = xcalloc(symtab->functions.len, sizeof(*is_sampled));

	vec_for_each(branch, &ctx->counts.branches)
		if (!mark_sampled(symtab, is_sampled, branch->from))
			edges_add_outsider(resolver->makers, branch);
	vec_for_each(sample, &ctx->counts.samples)
		if (!mark_sampled(symtab, is_sampled, sample->addr))
			ctx->stats.classes[class_of_location(sample->addr)] += sample->count;
	vec_for_each(range, &ctx->counts.ranges)
		mark_sampled(symtab, is_sampled, range->start);
	for (size_t i = 0; i < symtab->functions.len; i++)
		if (is_sampled[i])
			vec_push(&resolver->sampled,
				 (struct func_hashes){ .addr = symtab->functions.at[i].addr });
	resolver->left_undecoded = xcalloc(resolver->sampled.len, sizeof(bool));
}

static void warn_of_nmi_handler(const struct resolver *resolver)
{
	struct convert_ctx *ctx = resolver->ctx;
	const struct branch_counts *counts = &ctx->counts;
	struct nmi_share share = { 0 };

	vec_for_each(sampled, &resolver->sampled) {
		const struct symbol *function = function_at(&ctx->binary->symtab, sampled->addr);
		uint64_t end = function->addr + function->max_size, count = 0;

		for (size_t i = vec_lower_bound(&counts->branches, function->addr);
		     i < counts->branches.len && counts->branches.at[i].from < end; i++)
			count += counts->branches.at[i].count;
		nmi_share_add(&share, function->name, count);
	}

	char *warning = nmi_share_warning(&share, ctx->summary->path);

	if (warning)
		vec_push(&ctx->conversion->warnings, warning);
}

static void resolve_function(struct resolver *resolver, struct edge_maker *maker, size_t index)
{
	const struct branch_counts *counts = &resolver->ctx->counts;
	uint64_t start = resolver->sampled.at[index].addr;
	const struct symbol *function = function_at(&maker->binary->symtab, start);
	uint64_t end = start + function->max_size;
	uint64_t undecoded = maker->stats.classes[CLASS_UNDECODED];

	edges_begin(maker, function);
	for (size_t i = vec_lower_bound(&counts->branches, start);
	     i < counts->branches.len && counts->branches.at[i].from < end; i++)
		edges_add_branch(maker, &counts->branches.at[i]);
	for (size_t i = vec_lower_bound(&counts->ranges, start);
	     i < counts->ranges.len && counts->ranges.at[i].start < end; i++)
		edges_add_range(maker, &counts->ranges.at[i]);
	vec_for_range(sample, &counts->samples, start, end)
		edges_add_sample(maker, sample);
	edges_end(maker);
	resolver->sampled.at[index] = func_hashes_of(&maker->func);
	resolver->left_undecoded[index] = maker->stats.classes[CLASS_UNDECODED] != undecoded;
}

static void resolve_functions(void *context, unsigned int worker)
{
	struct resolver *resolver = context;

	for (size_t i; (i = atomic_fetch_add(&resolver->next, 1)) < resolver->sampled.len;)
		resolve_function(resolver, &resolver->makers[worker], i);
}

static struct error *check_match_rate(struct convert_ctx *ctx)
{
	const uint64_t *classes = ctx->stats.classes;
	double mismatched =
		percent(classes[CLASS_MISMATCHED], classes[CLASS_MISMATCHED] + classes[CLASS_USED]);
	bool identified =
		ctx->summary->matched_by == MATCHED_BY_BUILD_ID || ctx->options->ignore_build_id;
	AUTO_FREE char *finding = xasprintf(
		"%s: %.1f%% of its %s in %s do not match the code there", ctx->summary->path,
		mismatched, ctx->counts.plain_samples ? "samples" : "branches",
		ctx->binary->image.path);

	if (mismatched > (identified ? MISMATCH_LIMIT_IF_IDENTIFIED : MISMATCH_LIMIT))
		return error_remedy(error_refused("%s", finding),
				    "give the very binary that was running%s",
				    ctx->binary->is_kernel && !object_is_relocatable(ctx->binary) ?
					    ", and the slide of that boot" :
					    "");
	if (mismatched > MISMATCH_WARNING)
		convert_warn(ctx, "%s, and are left out", finding);
	return NULL;
}

static void keep_executed(struct executed_code *executed, const struct edge_maker *maker)
{
	vec_for_each(run, &maker->runs)
		vec_push(&executed->runs, *run);
	vec_for_each(edge, &maker->edges) {
		const struct symbol *callee = object_callee_at(maker->binary, edge->to);

		if (callee && callee->addr == edge->to && !function_is_fragment(callee))
			vec_push(&executed->calls, *edge);
	}
}

static void add_to_profile(struct resolver *resolver)
{
	struct convert_ctx *ctx = resolver->ctx;
	CLEANUP(edge_writer_deinit)
	struct edge_writer writer = { .profile = ctx->profile,
				      .binary = ctx->binary,
				      .known = &resolver->sampled };

	for (unsigned int i = 0; i < ctx->options->jobs; i++) {
		struct edge_maker *maker = &resolver->makers[i];

		if (maker->keeps_runs)
			keep_executed(ctx->executed, maker);
		if (ctx->binary->bat.len)
			bolted_add_edges(ctx, &maker->edges);
		else
			edge_writer_add(&writer, &maker->edges);
		vec_free(&maker->edges);
	}
	for (size_t i = 0; i < resolver->sampled.len; i++)
		if (resolver->left_undecoded[i])
			vec_push(&ctx->conversion->undecoded,
				 bolt_name(function_at(&ctx->binary->symtab,
						       resolver->sampled.at[i].addr)));
}

static void resolver_deinit(struct resolver *resolver)
{
	for (unsigned int i = 0; i < resolver->ctx->options->jobs; i++) {
		func_deinit(&resolver->makers[i].func);
		vec_free(&resolver->makers[i].edges);
		vec_free(&resolver->makers[i].runs);
		vec_free(&resolver->makers[i].fall_throughs);
	}
	free(resolver->makers);
	free(resolver->left_undecoded);
	vec_for_each(hashes, &resolver->sampled)
		free(hashes->blocks);
	vec_free(&resolver->sampled);
}

struct error *resolve_counts(struct convert_ctx *ctx)
{
	CLEANUP(resolver_deinit)
	struct resolver resolver = {
		.ctx = ctx, .makers = xcalloc(ctx->options->jobs, sizeof(struct edge_maker))
	};

	for (unsigned int i = 0; i < ctx->options->jobs; i++)
		resolver.makers[i] =
			(struct edge_maker){ ctx->binary,
					     .keeps_runs = ctx->options->format == FORMAT_AUTOFDO };
	sort_counts(ctx);
	list_functions(&resolver);
	warn_of_nmi_handler(&resolver);
	parallel_run(ctx->options->jobs, resolve_functions, &resolver);
	vec_free(&ctx->counts.branches);
	vec_free(&ctx->counts.ranges);
	for (unsigned int i = 0; i < ctx->options->jobs; i++)
		branch_stats_add(&ctx->stats, &resolver.makers[i].stats);
	TRY(check_match_rate(ctx));
	add_to_profile(&resolver);
	return fdata_sort(&ctx->profile->fdata);
}
