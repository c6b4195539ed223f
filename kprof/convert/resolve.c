// SPDX-License-Identifier: GPL-2.0-or-later
/* Shares the sampled functions among the threads, and names the edges that they make. */
#include <stdatomic.h>

#include "kprof/convert/edges.h"
#include "kprof/convert/steps.h"
#include "kprof/profile/block_hashes.h"
#include "lib/base/parallel.h"

struct sampled {
	const struct function *function;
	uint64_t hash;
	char *blocks;
	bool skipped;
};

struct resolver {
	struct job *job;
	struct edge_maker *makers;
	VEC(struct sampled) sampled; /* by address */
	atomic_size_t next;
	bool *is_sampled; /* for each function of the binary */
};

/* With call depth tracking or FineIBT, a call goes to a prologue in the callee's padding. */
static uint64_t skip_padding(const struct binary *binary, uint64_t place)
{
	const struct function *function = binary_function_at(binary, place);

	if (!function || (binary_role(binary, function) != ROLE_PADDING &&
			  place - function->addr < function->size))
		return place;
	function = function_after_prefix(&binary->functions, place);
	return function ? function->addr : place;
}

static void mark_sampled(struct resolver *resolver, const struct function *function)
{
	if (function)
		resolver->is_sampled[function - resolver->job->binary->functions.list.at] = true;
}

static void list_functions(struct resolver *resolver)
{
	const struct binary *binary = resolver->job->binary;
	const struct functions *functions = &binary->functions;
	struct trace *trace = &resolver->job->trace;

	if (binary->is_kernel) {
		vec_for_each(taken, &trace->taken)
			taken->to = skip_padding(binary, taken->to);
		vec_for_each(run, &trace->runs)
			run->start = skip_padding(binary, run->start);
	}
	vec_sort_by_key(&trace->taken);
	vec_sort_by_key(&trace->runs);
	vec_for_each(taken, &trace->taken) {
		const struct function *function = binary_function_at(binary, taken->from);

		mark_sampled(resolver, function);
		if (!function)
			edges_add_outsider(resolver->makers, taken);
	}
	vec_for_each(run, &trace->runs)
		mark_sampled(resolver, binary_function_at(binary, run->start));
	for (size_t i = 0; i < functions->list.len; i++)
		if (resolver->is_sampled[i])
			vec_push(&resolver->sampled,
				 (struct sampled){ .function = &functions->list.at[i] });
}

static void resolve_function(const struct trace *trace, struct edge_maker *maker,
			     struct sampled *sampled)
{
	uint64_t start = sampled->function->addr, end = start + sampled->function->max_size;
	uint64_t undecoded = maker->accounts.fates[FATE_UNDECODED];

	edges_begin(maker, sampled->function);
	for (size_t i = vec_lower_bound(&trace->taken, start);
	     i < trace->taken.len && trace->taken.at[i].from < end; i++)
		edges_add_taken(maker, &trace->taken.at[i]);
	for (size_t i = vec_lower_bound(&trace->runs, start);
	     i < trace->runs.len && trace->runs.at[i].start < end; i++)
		edges_add_run(maker, &trace->runs.at[i]);
	edges_end(maker);
	sampled->hash = maker->code.hash;
	sampled->blocks = shape_text(&maker->code);
	sampled->skipped = maker->accounts.fates[FATE_UNDECODED] != undecoded;
}

static void resolve_functions(void *context, unsigned int worker)
{
	struct resolver *resolver = context;

	for (size_t i; (i = atomic_fetch_add(&resolver->next, 1)) < resolver->sampled.len;)
		resolve_function(&resolver->job->trace, &resolver->makers[worker],
				 &resolver->sampled.at[i]);
}

static int compare_sampled(const void *function, const void *sampled)
{
	return COMPARE((const struct function *)function,
		       ((const struct sampled *)sampled)->function);
}

/* Only the target of a conditional return can be named without having been sampled. */
static void add_to_meta(struct resolver *resolver, const struct function *function)
{
	struct meta *meta = &resolver->job->conversion->profile.meta;
	struct code *code = &resolver->makers->code;
	const struct sampled *sampled =
		bsearch(function, resolver->sampled.at, resolver->sampled.len, sizeof(*sampled),
			compare_sampled);

	if (sampled) {
		meta_add_function(meta, function, sampled->hash, sampled->blocks);
	} else {
		code_load(code, function);
		meta_add_code(meta, code);
	}
}

/* @names has, for each function, the index of its name plus 1. */
static struct fdata_place name_place(struct resolver *resolver, uint32_t *names, uint64_t place)
{
	const struct binary *binary = resolver->job->binary;
	const struct functions *functions = &binary->functions;
	struct profile *profile = &resolver->job->conversion->profile;
	const struct function *function = binary_function_at(binary, place);

	if (!function)
		return fdata_unknown(&profile->fdata);

	uint32_t *number = &names[function - functions->list.at];

	if (!*number) {
		AUTO_FREE char *name = function_name(function);

		*number = fdata_place(&profile->fdata, name, 0).name + 1;
		add_to_meta(resolver, function);
	}
	return (struct fdata_place){ .name = *number - 1,
				     .symbol = true,
				     .offset = place - function->addr };
}

static void add_to_profile(struct resolver *resolver)
{
	struct job *job = resolver->job;
	AUTO_FREE uint32_t *names = xcalloc(job->binary->functions.list.len, sizeof(*names));

	for (unsigned int i = 0; i < job->options->jobs; i++) {
		vec_for_each(edge, &resolver->makers[i].edges) {
			struct fdata_record record = { .count = edge->count };

			record.from = name_place(resolver, names, edge->from);
			if (!job->trace.plain_samples) {
				record.to = name_place(resolver, names, edge->to);
				record.mispredicts = edge->mispredicts;
			}
			vec_push(&job->conversion->profile.fdata.records, record);
		}
		vec_free(&resolver->makers[i].edges);
		accounts_add(&job->accounts, &resolver->makers[i].accounts);
	}
	vec_for_each(sampled, &resolver->sampled)
		if (sampled->skipped)
			vec_push(&job->conversion->undecoded, function_name(sampled->function));
}

static void resolver_deinit(struct resolver *resolver)
{
	for (unsigned int i = 0; i < resolver->job->options->jobs; i++) {
		code_deinit(&resolver->makers[i].code);
		vec_free(&resolver->makers[i].fall_throughs);
		vec_free(&resolver->makers[i].edges);
	}
	free(resolver->makers);
	free(resolver->is_sampled);
	vec_for_each(sampled, &resolver->sampled)
		free(sampled->blocks);
	vec_free(&resolver->sampled);
}

struct error *resolve_trace(struct job *job)
{
	CLEANUP(resolver_deinit)
	struct resolver resolver = {
		.job = job,
		.makers = xcalloc(job->options->jobs, sizeof(struct edge_maker)),
		.is_sampled = xcalloc(job->binary->functions.list.len, sizeof(bool)),
	};

	for (unsigned int i = 0; i < job->options->jobs; i++)
		code_init(&resolver.makers[i].code, job->binary);
	list_functions(&resolver);
	parallel_run(job->options->jobs, resolve_functions, &resolver);
	vec_free(&job->trace.taken);
	vec_free(&job->trace.runs);
	add_to_profile(&resolver);
	return fdata_sort(&job->conversion->profile.fdata);
}
