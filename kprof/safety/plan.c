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

/*
 * A profile names a function by any symbol at its address, and the linker script puts some on the
 * thunks and the entry code. vmlinux.o does not have those symbols yet.
 */
static bool is_named_by_link(const struct plan *plan, const char *name)
{
	return image_is_kernel_object(&plan->safety.kernel->image) && starts_with(name, "__") &&
	       (ends_with(name, "_text_start") || ends_with(name, "_text_end") ||
		starts_with(name, "__indirect_thunk_"));
}

/* Applies the rules that look at one function alone. */
static enum skip_reason classify(const struct plan *plan, const struct planned_func *planned)
{
	const struct safety *safety = &plan->safety;
	const struct func_profile *profile = &planned->profile;
	CLEANUP(func_deinit) struct func func = { 0 };

	if (profile->match == CODE_NOT_FOUND)
		return is_named_by_link(plan, planned->name) ? SKIP_PROTECTED : SKIP_NOT_FOUND;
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
	return plan->moves || has_several_blocks(safety, &func) ? SKIP_NONE : SKIP_UNCHANGED;
}

static bool may_move_whole(const struct plan *plan, const struct planned_func *planned)
{
	CLEANUP(func_deinit) struct func func = { 0 };

	if (!plan->moves ||
	    (planned->reason != SKIP_ASSEMBLY && planned->reason != SKIP_COLD_PART &&
	     planned->reason != SKIP_IRREGULAR))
		return false;
	if (planned->reason == SKIP_ASSEMBLY &&
	    !assembly_stands_alone(&plan->safety, planned->profile.symbol))
		return false;
	func_load(&func, plan->safety.kernel, planned->profile.symbol);
	return code_can_move_whole(&func, planned->capacity_end);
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

/* A function that never ran joins the plan if it would otherwise hold a hot one in its place. */
static void add_short_callers(struct plan *plan)
{
	const struct object *kernel = plan->safety.kernel;
	const struct symbol *all = kernel->symtab.functions.at;
	AUTO_FREE bool *is_planned = xcalloc(kernel->symtab.functions.len, sizeof(*is_planned));

	vec_for_each(planned, &plan->funcs)
		if (planned->addr)
			is_planned[planned->profile.symbol - all] = true;
	for (size_t i = 0; i < plan->funcs.len; i++) {
		uint64_t callee = plan->funcs.at[i].addr;
		const struct symbol *first =
			vec_floor(&kernel->symtab.functions, callee + INT8_MIN - 2);

		if (!callee)
			continue;
		vec_for_range(caller, &kernel->symtab.functions, first ? first->addr : 0,
			      callee + INT8_MAX) {
			if (is_planned[caller - all] || !makes_short_call(kernel, caller, callee))
				continue;
			is_planned[caller - all] = true;
			add_func(plan, &(struct func_profile){ .symbol = caller,
							       .match = CODE_UNCHECKED });
		}
	}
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
		last->profile.calls += planned->profile.calls;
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
				 (struct capacity){ planned->addr, planned->capacity_end, 0,
						    planned->whole });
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
		if (indirect_jumps_leave(&plan->safety, &func, planned->whole))
			continue;
		if (plan->moves && indirect_jumps_leave(&plan->safety, &func, true) &&
		    code_can_move_whole(&func, planned->capacity_end))
			planned->whole = SKIP_INDIRECT;
		else
			planned->reason = SKIP_INDIRECT;
	}
}

static void keep_short_callees_in_place(const struct plan *plan, mobility_vec *functions)
{
	for (bool changed = true; changed;) {
		changed = false;
		vec_for_each(call, &plan->entry_references.short_calls) {
			const struct mobility *caller = vec_find(functions, call->caller);
			struct mobility *callee = vec_find(functions, call->callee);

			if (callee->may_move && !(caller && caller->may_move)) {
				callee->may_move = false;
				changed = true;
			}
		}
	}
}

static void find_mobility(struct plan *plan)
{
	AUTO_VEC mobility_vec functions = { 0 };

	vec_for_each(planned, &plan->funcs)
		if (!planned->reason)
			vec_push(&functions, mobility_of(&plan->safety, planned->profile.symbol));
	entry_references_find(&plan->safety, &functions, &plan->entry_references);
	keep_namesakes_in_place(&plan->safety, &functions);
	keep_short_callees_in_place(plan, &functions);
	vec_for_each(mobility, &functions)
		if (mobility->may_move)
			vec_find(&plan->funcs, mobility->addr)->mobility = *mobility;
}

void plan_init(struct plan *plan, const struct object *kernel, const struct profile *profile,
	       bool moves, const struct selection *selection)
{
	*plan = (struct plan){ .profile = profile, .moves = moves };
	safety_init(&plan->safety, kernel);
	profile_bind(&plan->bound, profile, kernel);
	/* A function with no branch of its own has no weight, and yet gains by moving. */
	vec_for_each(each, &plan->bound)
		if (each->weight || (moves && each->calls && each->symbol))
			add_func(plan, each);
	vec_for_each(dropped, &profile->dropped)
		add_dropped(plan, dropped);
	if (moves)
		add_short_callers(plan);
	vec_sort_by_key(&plan->funcs);
	merge_aliases(plan);
	vec_for_each(planned, &plan->funcs) {
		plan->weight += planned->profile.weight;
		planned->reason = classify(plan, planned);
		if (may_move_whole(plan, planned)) {
			planned->whole = planned->reason;
			planned->reason = SKIP_NONE;
		}
		if (!planned->reason && selection &&
		    !selection_has(selection, &kernel->symtab, planned->profile.symbol)) {
			planned->whole = SKIP_NONE;
			planned->reason = SKIP_EXCLUDED;
		}
	}
	skip_referred(plan, references_find, SKIP_REFERENCED);
	skip_indirect_jumps(plan);
	skip_referred(plan, computed_addresses_find, SKIP_COMPUTED);
	if (moves)
		find_mobility(plan);
	vec_for_each(planned, &plan->funcs)
		if (planned->whole && !planned->mobility.may_move)
			planned->reason = planned->whole;
}

void plan_deinit(struct plan *plan)
{
	vec_for_each(planned, &plan->funcs)
		planned_deinit(planned);
	vec_free(&plan->funcs);
	vec_free(&plan->entry_references.fields);
	vec_free(&plan->entry_references.short_calls);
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
