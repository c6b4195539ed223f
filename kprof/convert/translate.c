// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns the counts of a rewritten kernel into those that its original would have given. An inverted
 * branch swaps taken for not taken, an added jump vanishes, and a removed jump is taken again.
 */
#include "kprof/convert/edges.h"
#include "kprof/convert/steps.h"

#define REMOVALS_IN_A_ROW_MAX 256

struct translator {
	const struct object *binary;
	const struct addr_map *map;
	struct branch_stats *stats;
	struct branch_counts result;
};

/* A path through the old code. If it turns out to be impossible, what it added is taken back. */
struct old_path {
	struct exec_range range; /* since its last jump; the end is where the path is now */
	size_t branches_before, ranges_before;
};

static uint64_t old_location(const struct translator *translator, uint64_t location)
{
	return addr_map_to_old(translator->map, location);
}

static struct old_path path_from(const struct translator *translator, uint64_t start,
				 uint64_t source, uint64_t count)
{
	return (struct old_path){ { start, start, source, count, .implied = true },
				  translator->result.branches.len,
				  translator->result.ranges.len };
}

static bool path_abandon(struct translator *translator, const struct old_path *path)
{
	translator->result.branches.len = path->branches_before;
	translator->result.ranges.len = path->ranges_before;
	return false;
}

static void path_jump(struct translator *translator, struct old_path *path, uint64_t from,
		      uint64_t to)
{
	path->range.end = from;
	vec_push(&translator->result.ranges, path->range);
	vec_push(&translator->result.branches,
		 (struct branch){
			 .from = from, .to = to, .count = path->range.count, .implied = true });
	path->range.start = path->range.end = to;
	path->range.source = LOCATION_SAME_FUNCTION;
}

/* Goes on to @target. Two instructions that are now adjacent had only removed ones between them. */
static bool path_reach(struct translator *translator, struct old_path *path, uint64_t target)
{
	for (int steps = 0; path->range.end != target; steps++) {
		const struct move_ref *ref = vec_find(&translator->map->by_old, path->range.end);
		const struct move *move = ref ? ref->move : NULL;

		if (!move || move->kind != MOVE_REMOVED || steps == REMOVALS_IN_A_ROW_MAX)
			return path_abandon(translator, path);
		if (move->old_target)
			path_jump(translator, path, move->old_addr, move->old_target);
		else
			path->range.end = move_old_end(move);
	}
	return true;
}

static bool falls_into_next(const struct translator *translator, const struct move_ref *ref)
{
	return ref != vec_last(&translator->map->by_new) && ref[1].func == ref->func &&
	       ref[1].addr == move_new_end(ref->move) && ref->move->kind != MOVE_ADDED;
}

/* Falls through from the end of the move @ref into the next one. */
static bool path_fall(struct translator *translator, struct old_path *path,
		      const struct move_ref *ref)
{
	if (!falls_into_next(translator, ref))
		return path_abandon(translator, path);
	if (ref->move->kind == MOVE_INVERTED)
		path_jump(translator, path, ref->move->old_addr, ref->move->old_target);
	else
		path->range.end = move_old_end(ref->move);
	return path_reach(translator, path, ref[1].move->old_addr);
}

/* A return lands after its call, where the old code may have had a jump. */
static bool returns_after_move(struct translator *translator, const struct exec_range *range,
			       const struct move_ref *ref)
{
	const struct move_ref *source = addr_map_find_new(translator->map, range->source);

	if (range->start != ref->addr || ref == translator->map->by_new.at ||
	    !falls_into_next(translator, ref - 1) || ref[-1].move->kind != MOVE_COPY)
		return false;
	if (!location_is_code(range->source))
		return range->source != LOCATION_SAME_FUNCTION;
	if (source && (source->move->kind == MOVE_ADDED || source->move->old_target))
		return false;
	return returned_to(translator->binary, old_location(translator, range->source),
			   old_location(translator, range->start));
}

static bool translate_moved_range(struct translator *translator, const struct exec_range *range,
				  const struct move_ref *ref)
{
	bool returned = returns_after_move(translator, range, ref);
	uint64_t start = old_location(translator, range->start);
	struct old_path path = path_from(translator, returned ? move_old_end(ref[-1].move) : start,
					 returned || ref->addr != range->start ?
						 old_location(translator, range->source) :
						 LOCATION_SAME_FUNCTION,
					 range->count);

	if (range->end < range->start || !path_reach(translator, &path, start))
		return false;
	for (; range->end >= move_new_end(ref->move); ref++)
		if (!path_fall(translator, &path, ref))
			return false;
	path.range.end = old_location(translator, range->end);
	path.range.implied = false;
	vec_push(&translator->result.ranges, path.range);
	return true;
}

static void translate_range(struct translator *translator, const struct exec_range *range)
{
	const struct move_ref *ref = addr_map_find_new(translator->map, range->start);
	struct exec_range old = { old_location(translator, range->start),
				  old_location(translator, range->end),
				  old_location(translator, range->source), range->count, false };

	if (!ref || range->end == LOCATION_NONE)
		vec_push(&translator->result.ranges, old);
	else if (!translate_moved_range(translator, range, ref))
		translator->stats->ranges += range->count;
}

/* Returns false unless @branch is the branch in the move @ref, taken within its function. */
static bool translate_internal_branch(struct translator *translator, const struct branch *branch,
				      const struct move_ref *ref)
{
	enum move_kind kind = ref->move->kind;
	uint64_t from = ref->move->old_addr, target = ref->move->old_target;
	struct old_path path = path_from(translator, kind == MOVE_BRANCH ? target : from,
					 LOCATION_SAME_FUNCTION, branch->count);

	if (branch->from != ref->addr || !addr_map_find_new(translator->map, branch->to) ||
	    (kind != MOVE_ADDED && !target))
		return false;
	if (kind == MOVE_INVERTED)
		path.range.end = move_old_end(ref->move);
	if (!path_reach(translator, &path, old_location(translator, branch->to)))
		return false;
	vec_push(&translator->result.ranges, path.range);
	if (kind == MOVE_BRANCH)
		vec_push(&translator->result.branches,
			 (struct branch){ .from = from,
					  .to = target,
					  .count = branch->count,
					  .mispredicts = branch->mispredicts });
	else
		translator->stats->classes[CLASS_USED] += branch->count;
	return true;
}

/* If the branch in @ref was inverted, the original was taken. */
static enum branch_class translate_not_taken(struct translator *translator,
					     const struct branch *branch,
					     const struct move_ref *ref)
{
	struct old_path path =
		path_from(translator, ref->move->old_addr, LOCATION_SAME_FUNCTION, branch->count);

	if (branch->from != ref->addr || !path_fall(translator, &path, ref))
		return CLASS_MISMATCHED;
	vec_push(&translator->result.ranges, path.range);
	return CLASS_USED;
}

static void translate_branch(struct translator *translator, struct branch branch)
{
	const struct move_ref *ref = addr_map_find_new(translator->map, branch.from);

	if (ref && branch.repeated) {
		struct exec_range loop = { branch.to, branch.from, branch.from, branch.count,
					   false };
		const struct move_ref *start = addr_map_find_new(translator->map, branch.to);

		if (!start || !translate_moved_range(translator, &loop, start)) {
			translator->stats->classes[CLASS_INVALID] += branch.count;
			return;
		}
		branch.repeated = false;
	}
	if (ref && ref->move->kind != MOVE_COPY && branch.not_taken) {
		translator->stats->classes[translate_not_taken(translator, &branch, ref)] +=
			branch.count;
		return;
	}
	if (ref && ref->move->kind != MOVE_COPY &&
	    translate_internal_branch(translator, &branch, ref))
		return;
	/* Patched code may jump to its own end. */
	if (ref && ref->move->kind == MOVE_COPY && branch.to == move_new_end(ref->move) &&
	    falls_into_next(translator, ref))
		branch.to = move_old_end(ref->move);
	else
		branch.to = old_location(translator, branch.to);
	branch.from = old_location(translator, branch.from);
	vec_push(&translator->result.branches, branch);
}

void translate_counts(struct convert_ctx *ctx)
{
	struct branch_counts *counts = &ctx->counts;
	struct translator translator = { .binary = ctx->binary,
					 .map = &ctx->binary->map,
					 .stats = &ctx->stats };

	vec_for_each(branch, &counts->branches)
		translate_branch(&translator, *branch);
	vec_for_each(range, &counts->ranges)
		translate_range(&translator, range);
	vec_for_each(sample, &counts->samples)
		sample->addr = old_location(&translator, sample->addr);
	vec_free(&counts->branches);
	vec_free(&counts->ranges);
	counts->branches = translator.result.branches;
	counts->ranges = translator.result.ranges;
}
