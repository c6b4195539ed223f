// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns the trace of a rewritten kernel into the one that its original would have left. An inverted
 * branch swaps taken for not taken, an added jump vanishes, and a removed jump is taken again.
 */
#include "kprof/convert/code.h"
#include "kprof/convert/steps.h"

#define REMOVALS_IN_A_ROW_MAX 256

struct replay {
	const struct restoration *restoration;
	struct code code;
	struct accounts *accounts;
	struct trace result;
};

/* A way through the old code, by @count executions. The result is cut back if it breaks off. */
struct path {
	struct run run; /* the straight stretch so far; its end is where the path is */
	size_t taken_before, runs_before;
};

static uint64_t old_place(const struct replay *replay, uint64_t place)
{
	return restoration_address(replay->restoration, place);
}

static struct path path_from(const struct replay *replay, uint64_t start, uint64_t source,
			     uint64_t count)
{
	return (struct path){ { start, start, source, count, .implied = true },
			      replay->result.taken.len,
			      replay->result.runs.len };
}

static bool path_abandon(struct replay *replay, const struct path *path)
{
	replay->result.taken.len = path->taken_before;
	replay->result.runs.len = path->runs_before;
	return false;
}

static void path_jump(struct replay *replay, struct path *path, uint64_t from, uint64_t to)
{
	path->run.end = from;
	vec_push(&replay->result.runs, path->run);
	vec_push(&replay->result.taken,
		 (struct taken){
			 .from = from, .to = to, .count = path->run.count, .implied = true });
	path->run.start = path->run.end = to;
	path->run.source = PLACE_SAME_FUNCTION;
}

/* Between two instructions that now follow each other, the old code had only removed ones. */
static bool path_reach(struct replay *replay, struct path *path, uint64_t goal)
{
	for (int steps = 0; path->run.end != goal; steps++) {
		const struct removal *removal =
			vec_find(&replay->restoration->removals, path->run.end);

		if (!removal || steps == REMOVALS_IN_A_ROW_MAX)
			return path_abandon(replay, path);
		if (removal->jumps)
			path_jump(replay, path, removal->addr, removal->next);
		path->run.end = removal->next;
	}
	return true;
}

static bool is_followed(const struct replay *replay, const struct piece *piece)
{
	return piece != vec_last(&replay->restoration->pieces) &&
	       piece[1].function == piece->function && piece[1].addr == piece_end(piece) &&
	       piece->move->kind != MOVE_ADDED;
}

/* Runs off the end of @piece into the next. */
static bool path_fall(struct replay *replay, struct path *path, const struct piece *piece)
{
	if (!is_followed(replay, piece))
		return path_abandon(replay, path);
	if (piece->move->kind == MOVE_INVERTED)
		path_jump(replay, path, piece_old_addr(piece), piece_old_target(piece));
	else
		path->run.end = piece_old_end(piece);
	return path_reach(replay, path, piece_old_addr(piece + 1));
}

/* A return lands after its call, where the old code may have had a jump. */
static bool returns_after_piece(struct replay *replay, const struct run *run,
				const struct piece *piece)
{
	const struct piece *source = restoration_piece(replay->restoration, run->source);

	if (run->start != piece->addr || piece == replay->restoration->pieces.at ||
	    !is_followed(replay, piece - 1) || piece[-1].move->kind != MOVE_COPY)
		return false;
	if (!place_is_code(run->source))
		return run->source != PLACE_SAME_FUNCTION;
	if (source && (source->move->kind == MOVE_ADDED || piece_old_target(source)))
		return false;
	return code_returns_to(&replay->code, old_place(replay, run->source),
			       old_place(replay, run->start));
}

static bool replay_moved_run(struct replay *replay, const struct run *run,
			     const struct piece *piece)
{
	bool returned = returns_after_piece(replay, run, piece);
	uint64_t start = old_place(replay, run->start);
	struct path path =
		path_from(replay, returned ? piece_old_end(piece - 1) : start,
			  returned || piece->addr != run->start ? old_place(replay, run->source) :
								  PLACE_SAME_FUNCTION,
			  run->count);

	if (run->end < run->start || !path_reach(replay, &path, start))
		return false;
	for (; run->end >= piece_end(piece); piece++)
		if (!path_fall(replay, &path, piece))
			return false;
	path.run.end = old_place(replay, run->end);
	path.run.implied = false;
	vec_push(&replay->result.runs, path.run);
	return true;
}

static void replay_run(struct replay *replay, const struct run *run)
{
	const struct piece *piece = restoration_piece(replay->restoration, run->start);
	struct run old = { old_place(replay, run->start), old_place(replay, run->end),
			   old_place(replay, run->source), run->count, false };

	if (!piece || run->end == PLACE_NONE)
		vec_push(&replay->result.runs, old);
	else if (!replay_moved_run(replay, run, piece))
		replay->accounts->runs += run->count;
}

/* False unless @taken is what the branch in @piece does within its function. */
static bool replay_branch(struct replay *replay, const struct taken *taken,
			  const struct piece *piece)
{
	enum move_kind kind = piece->move->kind;
	uint64_t from = piece_old_addr(piece), target = piece_old_target(piece);
	struct path path = path_from(replay, kind == MOVE_BRANCH ? target : from,
				     PLACE_SAME_FUNCTION, taken->count);

	if (taken->from != piece->addr || !restoration_piece(replay->restoration, taken->to) ||
	    (kind != MOVE_ADDED && !target))
		return false;
	if (kind == MOVE_INVERTED)
		path.run.end = piece_old_end(piece);
	if (!path_reach(replay, &path, old_place(replay, taken->to)))
		return false;
	vec_push(&replay->result.runs, path.run);
	if (kind == MOVE_BRANCH)
		vec_push(&replay->result.taken,
			 (struct taken){ .from = from,
					 .to = target,
					 .count = taken->count,
					 .mispredicts = taken->mispredicts });
	else
		replay->accounts->fates[FATE_USED] += taken->count;
	return true;
}

/* If the branch in @piece was inverted, the original was taken. */
static enum fate replay_not_taken(struct replay *replay, const struct taken *taken,
				  const struct piece *piece)
{
	struct path path =
		path_from(replay, piece_old_addr(piece), PLACE_SAME_FUNCTION, taken->count);

	if (taken->from != piece->addr || !path_fall(replay, &path, piece))
		return FATE_MISMATCHED;
	vec_push(&replay->result.runs, path.run);
	return FATE_USED;
}

static void replay_taken(struct replay *replay, struct taken taken)
{
	const struct piece *piece = restoration_piece(replay->restoration, taken.from);

	if (piece && taken.repeated) {
		struct run loop = { taken.to, taken.from, taken.from, taken.count, false };
		const struct piece *start = restoration_piece(replay->restoration, taken.to);

		if (!start || !replay_moved_run(replay, &loop, start)) {
			replay->accounts->fates[FATE_INVALID] += taken.count;
			return;
		}
		taken.repeated = false;
	}
	if (piece && piece->move->kind != MOVE_COPY && taken.not_taken) {
		replay->accounts->fates[replay_not_taken(replay, &taken, piece)] += taken.count;
		return;
	}
	if (piece && piece->move->kind != MOVE_COPY && replay_branch(replay, &taken, piece))
		return;
	/* Patched code may jump to its own end. */
	if (piece && piece->move->kind == MOVE_COPY && taken.to == piece_end(piece) &&
	    is_followed(replay, piece))
		taken.to = piece_old_end(piece);
	else
		taken.to = old_place(replay, taken.to);
	taken.from = old_place(replay, taken.from);
	vec_push(&replay->result.taken, taken);
}

static void replay_deinit(struct replay *replay)
{
	code_deinit(&replay->code);
	trace_deinit(&replay->result);
}

struct error *replay_trace(struct job *job)
{
	CLEANUP(replay_deinit)
	struct replay replay = { .restoration = &job->binary->restoration,
				 .accounts = &job->accounts };
	struct trace recorded = job->trace;

	code_init(&replay.code, job->binary);
	vec_for_each(taken, &recorded.taken)
		replay_taken(&replay, *taken);
	vec_for_each(run, &recorded.runs)
		replay_run(&replay, run);
	job->trace.taken = replay.result.taken;
	job->trace.runs = replay.result.runs;
	replay.result.taken = recorded.taken;
	replay.result.runs = recorded.runs;
	return NULL;
}
