// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/optimize/plan.h"

#include "lib/x86/hash.h"

/* The lines that start at one of the profile's names. */
struct lines {
	uint64_t weight;
	u64_vec sources;
};

static uint64_t saturating_add(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

/* BOLT takes a lock prefix for an instruction, so a branch's source may follow one. */
static bool sources_are_instructions(const struct body *body, const u64_vec *offsets)
{
	vec_for_each(offset, offsets) {
		const struct insn *insn = insn_covering(&body->insns, body->addr + *offset);

		if (insn ? body->addr + *offset > insn->addr + insn->opcode_at : body->whole)
			return false;
	}
	return true;
}

static bool has_blocks(const struct body *body)
{
	vec_for_each(insn, &body->insns)
		if (body_key_target(body, insn) ||
		    (insn_is_direct_branch(insn) && body_holds(body, insn->target)))
			return true;
	return false;
}

/* @sources are the offsets that the profile's branches start from. */
static enum reason judge(const struct kernel *kernel, const struct candidate *candidate,
			 const struct meta_function *profiled, const u64_vec *sources)
{
	CLEANUP(body_deinit) struct body body;

	body_init(&body, kernel, candidate->function);
	if (profiled && (profiled->size != candidate->function->size ||
			 profiled->hash != code_hash(&body.insns, candidate->function->size)))
		return REASON_CODE_DIFFERS;

	enum reason origin = origin_obstacle(kernel, candidate->function);
	enum reason own = body_obstacle(&body, candidate->room_end);

	/* A .cold part has no ftrace site, but the compiler flag is the better hint. */
	if (origin == REASON_ASSEMBLY && own == REASON_COLD_PART)
		return own;
	if (origin || own)
		return origin ? origin : own;
	if (!sources_are_instructions(&body, sources))
		return REASON_STALE;
	return has_blocks(&body) ? REASON_NONE : REASON_UNCHANGED;
}

static void add_candidate(struct plan *plan, size_t name_index, const struct lines *lines)
{
	const char *name = plan->profile->fdata.names.at[name_index];
	const struct function *function = plan->named[name_index];
	struct candidate candidate = { .function = function,
				       .weight = lines->weight,
				       .reason = REASON_NOT_FOUND };

	candidate.name = function ? function_name(function) : xstrdup(name);
	if (function) {
		candidate.addr = function->addr;
		candidate.room_end = room_end(plan->kernel, function);
		candidate.reason = judge(plan->kernel, &candidate,
					 meta_find(&plan->profile->meta, name), &lines->sources);
	}
	plan->weight = saturating_add(plan->weight, lines->weight);
	vec_push(&plan->candidates, candidate);
}

/* A profile may call one function by several of its names. */
static void merge_aliases(struct plan *plan)
{
	size_t kept = 0;

	vec_for_each(candidate, &plan->candidates) {
		struct candidate *last = kept ? &plan->candidates.at[kept - 1] : NULL;

		if (!last || !last->addr || last->addr != candidate->addr) {
			plan->candidates.at[kept++] = *candidate;
			continue;
		}
		last->weight = saturating_add(last->weight, candidate->weight);
		if (candidate->reason == REASON_CODE_DIFFERS)
			last->reason = candidate->reason;
		free(candidate->name);
	}
	plan->candidates.len = kept;
}

static void exclude_referenced(struct plan *plan)
{
	AUTO_VEC room_vec rooms = { 0 };

	vec_for_each(candidate, &plan->candidates)
		if (!candidate->reason)
			vec_push(&rooms, (struct room){ candidate->addr, candidate->room_end, 0 });
	references_find(plan->kernel, &rooms);
	vec_for_each(room, &rooms)
		if (room->referrer)
			plan_open_candidate(plan, room->addr)->reason = REASON_REFERENCED;
}

void plan_init(struct plan *plan, const struct kernel *kernel, const struct profile *profile)
{
	const struct fdata *fdata = &profile->fdata;
	CLEANUP(function_names_deinit) struct function_names names;
	AUTO_FREE struct lines *by_name = xcalloc(fdata->names.len, sizeof(*by_name));

	*plan = (struct plan){ .kernel = kernel,
			       .profile = profile,
			       .named = xcalloc(fdata->names.len, sizeof(*plan->named)) };
	function_names_init(&names, &kernel->functions);
	vec_for_each(record, &fdata->records) {
		struct lines *lines = &by_name[record->from.name];

		if (!record->from.symbol)
			continue;
		lines->weight = saturating_add(lines->weight, record->count);
		if (fdata->kind == FDATA_BRANCHES)
			vec_push(&lines->sources, record->from.offset);
	}
	for (size_t i = 0; i < fdata->names.len; i++) {
		plan->named[i] = function_named(&names, fdata->names.at[i]);
		if (by_name[i].weight)
			add_candidate(plan, i, &by_name[i]);
		vec_free(&by_name[i].sources);
	}
	vec_sort_by_key(&plan->candidates);
	merge_aliases(plan);
	exclude_referenced(plan);
}

void plan_deinit(struct plan *plan)
{
	vec_for_each(candidate, &plan->candidates)
		free(candidate->name);
	vec_free(&plan->candidates);
	free(plan->named);
	plan->named = NULL;
}

struct candidate *plan_open_candidate(const struct plan *plan, uint64_t addr)
{
	struct candidate *candidate = vec_find(&plan->candidates, addr);

	return candidate && !candidate->reason ? candidate : NULL;
}

struct tally plan_tally(const struct plan *plan, enum reason reason)
{
	struct tally tally = { 0 };

	vec_for_each(candidate, &plan->candidates) {
		if (candidate->reason == reason) {
			tally.functions++;
			tally.weight = saturating_add(tally.weight, candidate->weight);
		}
	}
	return tally;
}

double plan_fit(const struct plan *plan)
{
	uint64_t fitting = 0;

	vec_for_each(candidate, &plan->candidates)
		if (candidate->reason != REASON_NOT_FOUND &&
		    candidate->reason != REASON_CODE_DIFFERS && candidate->reason != REASON_STALE)
			fitting = saturating_add(fitting, candidate->weight);
	return fitting == plan->weight && fitting ? 100 : percent(fitting, plan->weight);
}

struct error *plan_require_fit(const struct plan *plan, const char *path, unsigned int min_fit)
{
	const char *release = plan->profile->meta.release;

	if (!plan->weight)
		return error_remedy(
			error_refused("%s: the profile is empty", path),
			"record a workload that keeps the kernel busy, and convert it again");
	if (plan_fit(plan) >= min_fit)
		return NULL;
	return error_remedy(
		error_refused(
			"%s: only %.1f%% of the profile%s%s fits the code of %s, and %u%% is required",
			path, plan_fit(plan), release ? " of Linux " : "", release ? release : "",
			plan->kernel->image.path, min_fit),
		"record a profile on this build, or lower --min-fit to use the part that fits");
}
