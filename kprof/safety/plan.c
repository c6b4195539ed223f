// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/safety/plan.h"

#include "arch/x86/hash.h"

/* The lines that start at one of the profile's names. */
struct lines {
	uint64_t weight;
	line_vec lines;
};

static uint64_t saturating_add(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

static bool can_happen(const struct body *body, const struct insn *insn, uint64_t to)
{
	uint64_t target = body_target(body, insn);

	if (target && !body_patch_at(body, insn->addr))
		return to == target || (to == insn_end(insn) && body_continues(body, insn));
	/* BOLT leaves a block's last NOPs out, so a line may start before them. */
	return insn_is_branch(insn) || body_patch_at(body, insn->addr) ||
	       padding_end(body->kernel, insn_end(insn), to) == to;
}

/* A few lines may be interrupts, which perf2bolt does not leave out. */
static bool is_stale(const struct body *body, const struct lines *lines)
{
	uint64_t impossible = 0;

	vec_for_each(line, &lines->lines) {
		const struct insn *insn = insn_covering(&body->insns, body->addr + line->from);

		/* BOLT takes a lock prefix for an instruction, so a source may follow one. */
		if (!insn || (body->addr + line->from > insn->addr + insn->opcode_at &&
			      !body_patch_at(body, insn->addr)))
			return true;
		if (line->to && !can_happen(body, insn, body->addr + line->to))
			impossible = saturating_add(impossible, line->count);
	}
	return impossible > lines->weight / 10;
}

static bool has_blocks(const struct body *body)
{
	vec_for_each(insn, &body->insns)
		if (body_holds(body, body_target(body, insn)))
			return true;
	vec_for_range(inroad, &body->kernel->inroads, body->addr, body->end)
		return true;
	return false;
}

static enum reason judge(const struct plan *plan, const struct candidate *candidate,
			 const struct meta_function *profiled, const struct lines *lines)
{
	const struct kernel *kernel = plan->kernel;
	CLEANUP(body_deinit) struct body body;

	body_init(&body, kernel, candidate->function);
	if (profiled && (profiled->size != candidate->function->size ||
			 profiled->hash != code_hash(&body.insns, candidate->function->size)))
		return REASON_CODE_DIFFERS;

	enum reason origin = origin_obstacle(kernel, candidate->function);
	enum reason own = body_obstacle(&body, candidate->room_end);

	/* A .cold part has no ftrace site, but it is no assembly. */
	if (origin == REASON_ASSEMBLY && own == REASON_COLD_PART)
		return own;
	if (origin || own)
		return origin ? origin : own;
	if (plan->profile->fdata.kind == FDATA_BRANCHES && is_stale(&body, lines))
		return REASON_STALE;
	return has_blocks(&body) ? REASON_NONE : REASON_UNCHANGED;
}

static void add_candidate(struct plan *plan, size_t name_index, const struct lines *lines)
{
	const char *name = plan->profile->fdata.names.at[name_index];
	const struct function *function = plan->named[name_index];
	struct candidate candidate = { .function = function,
				       .weight = lines->weight,
				       .lines = lines->lines,
				       .reason = REASON_NOT_FOUND };

	candidate.name = function ? function_name(function) : xstrdup(name);
	if (function) {
		candidate.addr = function->addr;
		candidate.room_end = room_end(plan->kernel, function);
		candidate.reason =
			judge(plan, &candidate, meta_find(&plan->profile->meta, name), lines);
	}
	plan->weight = saturating_add(plan->weight, lines->weight);
	vec_push(&plan->candidates, candidate);
}

/* What retargeting could not carry counts against the fit. */
static void add_losses(struct plan *plan)
{
	vec_for_each(loss, &plan->profile->losses) {
		enum reason reason = loss->found ? REASON_CODE_DIFFERS : REASON_NOT_FOUND;

		vec_push(&plan->candidates, (struct candidate){ .name = xstrdup(loss->name),
								.weight = loss->weight,
								.reason = reason });
		plan->weight = saturating_add(plan->weight, loss->weight);
	}
}

static void candidate_deinit(struct candidate *candidate)
{
	free(candidate->name);
	vec_free(&candidate->lines);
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
		vec_for_each(line, &candidate->lines)
			vec_push(&last->lines, *line);
		candidate_deinit(candidate);
	}
	plan->candidates.len = kept;
}

static void exclude_found(struct plan *plan, void (*find)(const struct kernel *, room_vec *),
			  enum reason reason)
{
	AUTO_VEC room_vec rooms = { 0 };

	vec_for_each(candidate, &plan->candidates)
		if (!candidate->reason)
			vec_push(&rooms, (struct room){ candidate->addr, candidate->room_end, 0 });
	find(plan->kernel, &rooms);
	vec_for_each(room, &rooms)
		if (room->referrer)
			plan_open_candidate(plan, room->addr)->reason = reason;
}

static void exclude_indirect_jumps(struct plan *plan)
{
	vec_for_each(candidate, &plan->candidates) {
		CLEANUP(body_deinit) struct body body = { 0 };

		if (candidate->reason)
			continue;
		body_init(&body, plan->kernel, candidate->function);
		if (!indirect_jumps_leave(&body))
			candidate->reason = REASON_INDIRECT;
	}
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
	for (size_t i = 0; i < fdata->names.len; i++)
		plan->named[i] = function_named(&names, fdata->names.at[i]);
	vec_for_each(record, &fdata->records) {
		struct lines *lines = &by_name[record->from.name];
		bool within = record->to.symbol &&
			      plan->named[record->to.name] == plan->named[record->from.name];

		if (!record->from.symbol || !record->count)
			continue;
		lines->weight = saturating_add(lines->weight, record->count);
		vec_push(&lines->lines,
			 (struct line){ MIN(record->from.offset, UINT32_MAX),
					within ? MIN(record->to.offset, UINT32_MAX) : 0,
					record->count });
	}
	for (size_t i = 0; i < fdata->names.len; i++)
		if (by_name[i].weight)
			add_candidate(plan, i, &by_name[i]);
	add_losses(plan);
	vec_sort_by_key(&plan->candidates);
	merge_aliases(plan);
	exclude_found(plan, references_find, REASON_REFERENCED);
	exclude_indirect_jumps(plan);
	exclude_found(plan, computed_addresses_find, REASON_COMPUTED);
}

void plan_deinit(struct plan *plan)
{
	vec_for_each(candidate, &plan->candidates)
		candidate_deinit(candidate);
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
