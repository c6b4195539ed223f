// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/safety/plan.h"

static bool can_happen(const struct func *func, const struct insn *insn, uint64_t to)
{
	uint64_t target = func_jump_target(func, insn);

	if (target && !func_window_at(func, insn->addr))
		return to == target || (to == insn_end(insn) && func_continues(func, insn));
	/* BOLT leaves out the NOPs that end a block, so a fall-through may start before them. */
	return insn_is_branch(insn) || func_window_at(func, insn->addr) ||
	       padding_end(func->object, insn_end(insn), to) == to;
}

/* Up to a tenth of the weight may be impossible edges, because perf2bolt keeps interrupts. */
static bool is_stale(const struct plan *plan, const struct func *func,
		     const struct func_profile *profile)
{
	uint64_t impossible = 0;

	vec_for_each(each, &profile->edges) {
		const struct fdata_record *edge = *each;
		uint64_t from = func->addr + edge->from.offset;
		uint64_t to = edge_internal_target(&plan->bound, edge);
		const struct insn *insn = insn_covering(&func->insns, from);

		if (!edge->count)
			continue;
		/* BOLT takes a lock prefix for an instruction, so an edge may start after one. */
		if (!insn ||
		    (from > insn->addr + insn->opcode_at && !func_window_at(func, insn->addr)))
			return true;
		if (to && !can_happen(func, insn, func->addr + to))
			impossible += edge->count;
	}
	return impossible > profile->weight / 10;
}

static bool has_several_blocks(const struct safety *safety, const struct func *func)
{
	vec_for_each(insn, &func->insns)
		if (func_is_internal(func, func_jump_target(func, insn)))
			return true;
	vec_for_range(entry, &safety->side_entries, func->addr, func->end)
		return true;
	return false;
}

/* Applies the rules that look at one function alone. */
static enum skip_reason classify(const struct plan *plan, const struct planned_func *planned)
{
	const struct safety *safety = &plan->safety;
	const struct func_profile *profile = &planned->profile;
	CLEANUP(func_deinit) struct func func = { 0 };

	if (profile->match == CODE_NOT_FOUND)
		return SKIP_NOT_FOUND;
	if (profile->match == CODE_DIFFERS)
		return SKIP_CODE_DIFFERS;
	func_load(&func, safety->kernel, profile->symbol);

	enum skip_reason origin = origin_skip_reason(safety, profile->symbol);
	enum skip_reason own = code_skip_reason(safety, &func, planned->capacity_end);

	/* A .cold part has no ftrace site, but that does not make it assembly. */
	if (origin == SKIP_ASSEMBLY && own == SKIP_COLD_PART)
		return own;
	if (origin || own)
		return origin ? origin : own;
	if (plan->profile->fdata.kind == FDATA_BRANCHES && is_stale(plan, &func, profile))
		return SKIP_STALE;
	/* Even a single block gains by moving next to other hot code. */
	return object_is_relocatable(safety->kernel) || has_several_blocks(safety, &func) ?
		       SKIP_NONE :
		       SKIP_UNCHANGED;
}

static void add_func(struct plan *plan, struct func_profile *profile)
{
	const struct symbol *symbol = profile->symbol;

	vec_push(&plan->funcs,
		 (struct planned_func){
			 .addr = symbol ? symbol->addr : 0,
			 .name = symbol ? bolt_name(symbol) : xstrdup(profile->name),
			 .profile = *profile,
			 .capacity_end = symbol ? capacity_end(&plan->safety, symbol) : 0,
		 });
	memset(&profile->edges, 0, sizeof(profile->edges));
}

/* The weight that retargeting had to drop lowers the match rate. */
static void add_dropped(struct plan *plan, const struct dropped_weight *dropped)
{
	struct func_profile profile = { .name = dropped->name,
					.weight = dropped->weight,
					.match = dropped->found ? CODE_DIFFERS : CODE_NOT_FOUND };

	add_func(plan, &profile);
}

static void planned_deinit(struct planned_func *planned)
{
	free(planned->name);
	vec_free(&planned->profile.edges);
}

/* A profile may call one function by several of its names. */
static void merge_aliases(struct plan *plan)
{
	size_t kept = 0;

	vec_for_each(planned, &plan->funcs) {
		struct planned_func *last = kept ? &plan->funcs.at[kept - 1] : NULL;

		if (!last || !last->addr || last->addr != planned->addr) {
			plan->funcs.at[kept++] = *planned;
			continue;
		}
		last->profile.weight += planned->profile.weight;
		if (planned->profile.match == CODE_DIFFERS)
			last->profile.match = CODE_DIFFERS;
		vec_append(&last->profile.edges, planned->profile.edges.at,
			   planned->profile.edges.len);
		planned_deinit(planned);
	}
	plan->funcs.len = kept;
}

/* Applies a rule that searches the whole kernel for what refers to the remaining functions. */
static void skip_referred(struct plan *plan, void (*find)(const struct safety *, capacity_vec *),
			  enum skip_reason reason)
{
	AUTO_VEC capacity_vec capacities = { 0 };

	vec_for_each(planned, &plan->funcs)
		if (!planned->reason)
			vec_push(&capacities,
				 (struct capacity){ planned->addr, planned->capacity_end, 0 });
	find(&plan->safety, &capacities);
	vec_for_each(capacity, &capacities)
		if (capacity->referrer)
			vec_find(&plan->funcs, capacity->addr)->reason = reason;
}

static void skip_indirect_jumps(struct plan *plan)
{
	CLEANUP(func_deinit) struct func func = { 0 };

	vec_for_each(planned, &plan->funcs) {
		if (planned->reason)
			continue;
		func_load(&func, plan->safety.kernel, planned->profile.symbol);
		if (!indirect_jumps_leave(&plan->safety, &func))
			planned->reason = SKIP_INDIRECT;
	}
}

static void find_mobility(struct plan *plan)
{
	AUTO_VEC mobility_vec functions = { 0 };

	vec_for_each(planned, &plan->funcs)
		if (!planned->reason)
			vec_push(&functions, mobility_of(&plan->safety, planned->profile.symbol));
	entry_references_find(&plan->safety, &functions, &plan->entry_references);
	vec_for_each(mobility, &functions)
		if (mobility->may_move)
			vec_find(&plan->funcs, mobility->addr)->mobility = *mobility;
}

void plan_init(struct plan *plan, const struct object *kernel, const struct profile *profile)
{
	*plan = (struct plan){ .profile = profile };
	safety_init(&plan->safety, kernel);
	profile_bind(&plan->bound, profile, kernel);
	vec_for_each(each, &plan->bound)
		if (each->weight)
			add_func(plan, each);
	vec_for_each(dropped, &profile->dropped)
		add_dropped(plan, dropped);
	vec_sort_by_key(&plan->funcs);
	merge_aliases(plan);
	vec_for_each(planned, &plan->funcs) {
		plan->weight += planned->profile.weight;
		planned->reason = classify(plan, planned);
	}
	skip_referred(plan, references_find, SKIP_REFERENCED);
	skip_indirect_jumps(plan);
	skip_referred(plan, computed_addresses_find, SKIP_COMPUTED);
	if (object_is_relocatable(kernel))
		find_mobility(plan);
}

void plan_deinit(struct plan *plan)
{
	vec_for_each(planned, &plan->funcs)
		planned_deinit(planned);
	vec_free(&plan->funcs);
	vec_free(&plan->entry_references);
	func_profiles_deinit(&plan->bound);
	safety_deinit(&plan->safety);
}

struct plan_total plan_total(const struct plan *plan, enum skip_reason reason)
{
	struct plan_total total = { .reason = reason };

	vec_for_each(planned, &plan->funcs) {
		if (planned->reason != reason)
			continue;
		total.functions++;
		total.weight += planned->profile.weight;
		if (!total.hottest || planned->profile.weight > total.hottest->profile.weight)
			total.hottest = planned;
	}
	return total;
}

static int compare_totals(const void *left, const void *right)
{
	const struct plan_total *a = left, *b = right;

	if (a->reason && b->reason && a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return COMPARE(a->reason, b->reason);
}

void plan_totals(const struct plan *plan, plan_total_vec *totals)
{
	for (enum skip_reason reason = SKIP_NONE; reason < SKIP_COUNT; reason++) {
		struct plan_total total = plan_total(plan, reason);

		if (total.functions || reason == SKIP_NONE)
			vec_push(totals, total);
	}
	vec_sort(totals, compare_totals);
}

double plan_match_rate(const struct plan *plan)
{
	uint64_t matching = plan->weight - plan_total(plan, SKIP_NOT_FOUND).weight -
			    plan_total(plan, SKIP_CODE_DIFFERS).weight -
			    plan_total(plan, SKIP_STALE).weight;

	/* Rounding must not keep a full match below 100. */
	return matching && matching == plan->weight ? 100 : percent(matching, plan->weight);
}

struct error *plan_require_match(const struct plan *plan, const char *path, unsigned int least)
{
	const char *release = plan->profile->meta.release;

	if (!plan->weight)
		return error_remedy(
			error_refused("%s: the profile is empty", path),
			"record a workload that keeps the kernel busy, and convert it again");
	if (plan_match_rate(plan) >= least)
		return NULL;
	return error_remedy(
		error_refused(
			"%s: only %.1f%% of the profile%s%s matches the code of %s, and %u%% is required",
			path, plan_match_rate(plan), release ? " of Linux " : "",
			release ? release : "", plan->safety.kernel->image.path, least),
		"record a profile on this build, or lower --min-fit to use the part that matches");
}
