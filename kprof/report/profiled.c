// SPDX-License-Identifier: GPL-2.0-or-later
/* A view of a profile. Its lines become taken branches, and a stretch for each block. */
#include "arch/x86/hash.h"
#include "kprof/report/listing.h"
#include "lib/elf/symtab.h"

/* A count is multiplied by a size, and that has to fit 64 bits. */
#define TOTAL_MAX ((uint64_t)1 << 46)

struct laying {
	struct view *view;
	struct lister lister;
	struct functions functions;
	struct unit *outside, *not_found, *differs;
	u64_vec starts; /* for each of the profile's names, the spot of its offset 0 */
	u64_vec sizes;
	VEC(struct hit) arrivals;
};

static bool code_differs(struct laying *laying, const struct function *function, const char *name)
{
	const struct meta_function *profiled = meta_find(&laying->view->profile.meta, name);
	const uint8_t *code = image_bytes(laying->functions.image, function->addr, function->size);
	AUTO_VEC insn_vec insns = { 0 };

	if (!profiled || !code)
		return false;
	insns_decode(code, function->size, function->addr, &insns);
	return profiled->size != function->size ||
	       profiled->hash != code_hash(&insns, function->size);
}

static void find_functions(struct laying *laying)
{
	CLEANUP(function_names_deinit) struct function_names names;

	functions_init(&laying->functions, &laying->view->main->image);
	function_names_init(&names, &laying->functions);
	vec_for_each(name, &laying->view->profile.fdata.names) {
		const struct function *function = function_named(&names, *name);
		bool fits = function && !code_differs(laying, function, *name);

		vec_push(&laying->starts,
			 fits ? unit_spot(laying->view->main, function->addr) :
				unit_spot(function ? laying->differs : laying->not_found,
					  UINT64_MAX));
		vec_push(&laying->sizes, fits ? function->max_size : 0);
	}
}

static uint64_t spot_of(const struct laying *laying, struct fdata_place place)
{
	if (!place.symbol || place.name >= laying->starts.len)
		return unit_spot(laying->outside, UINT64_MAX);

	uint64_t start = laying->starts.at[place.name], size = laying->sizes.at[place.name];

	if (!size)
		return start;
	return place.offset < size && range_fits((uint32_t)start, place.offset, SPOT_NOWHERE) ?
		       start + place.offset :
		       unit_spot(laying->differs, UINT64_MAX);
}

/* For each of the profile's names, the recorded events that one count stands for. */
static double *list_unscalings(const struct profile *profile)
{
	double *factors = xcalloc(profile->fdata.names.len, sizeof(*factors));
	CLEANUP(weights_deinit) struct weights weights = { 0 };

	weights_add_profile(&weights, &profile->fdata);
	for (size_t i = 0; i < profile->fdata.names.len; i++) {
		const char *name = profile->fdata.names.at[i];
		uint64_t weight = weights_get(&weights, name, 1);

		factors[i] =
			(double)weights_get(&profile->meta.recorded, name, weight) / (double)weight;
	}
	return factors;
}

static struct error *add_records(struct laying *laying)
{
	struct view *view = laying->view;
	AUTO_FREE double *unscalings = list_unscalings(&view->profile);
	uint64_t sum = 0;

	vec_for_each(record, &view->profile.fdata.records) {
		uint64_t from = spot_of(laying, record->from), to = spot_of(laying, record->to);
		struct routine *routine = spot_routine(view, from);

		if (!range_fits(sum, MAX(record->count, record->mispredicts), TOTAL_MAX))
			return error_remedy(
				error_failed("%s: its counts add up to more than the limit of 2^46",
					     view->path),
				"scale it down with `kprof merge --normalize`");
		sum += MAX(record->count, record->mispredicts);
		if (!record->count)
			continue;
		if (record->from.symbol)
			view_count(view, from, record->count);
		if (routine)
			routine->recorded += unscalings[record->from.name] * (double)record->count;
		if (view->kind == VIEW_SAMPLES) {
			vec_push(&view->samples, (struct hit){ from, record->count });
			continue;
		}
		vec_push(&view->jumps,
			 (struct jump){ from, to, record->count, record->mispredicts });
		vec_push(&laying->arrivals, (struct hit){ to, record->count });
	}
	jumps_merge(&view->jumps);
	vec_sort_by_key(&laying->arrivals);
	return NULL;
}

/* Moves each fall-through from its jump, which is left with no count, to its line. */
static void count_departures(struct laying *laying, const struct routine *routine, listing *lines)
{
	struct view *view = laying->view;
	uint64_t spot = routine_spot(routine);

	vec_for_range(jump, &view->jumps, spot, spot + routine->size) {
		struct listed *line = listing_at(lines, spot_address(view, jump->addr));

		if (!line)
			continue;
		if (jump->to == unit_spot(routine->unit, insn_end(&line->insn)) &&
		    (insn_falls_through(&line->insn) || line->key_target)) {
			line->fell += jump->count;
			jump->count = 0;
		} else {
			line->taken += jump->count;
		}
	}
	/* BOLT keeps a jump in the block of the condition before it, so no line leads there. */
	vec_for_each(line, lines)
		if (listed_is_fork(line) && !line->fell && line != vec_last(lines) &&
		    line[1].insn.kind == INSN_JUMP)
			line->fell = line[1].taken;
}

static void add_stretch(struct view *view, const struct listed *first, const struct listed *last,
			uint64_t count, bool fell)
{
	if (count)
		vec_push(&view->stretches,
			 (struct stretch){ unit_spot(view->main, first->insn.addr),
					   unit_spot(view->main, last->insn.addr), count, fell });
}

/* A block ran as often as it was entered or left, whichever is more. */
static void add_blocks(struct laying *laying, const struct routine *routine, listing *lines)
{
	struct view *view = laying->view;
	uint64_t spot = routine_spot(routine);

	vec_for_range(arrival, &laying->arrivals, spot, spot + routine->size) {
		struct listed *line = vec_find(lines, spot_address(view, arrival->addr));

		if (line) {
			line->starts_block = true;
			line->count += arrival->count;
		}
	}
	for (size_t i = 0; i < lines->len;) {
		struct listed *first = &lines->at[i], *last = listing_block_end(lines, first);
		uint64_t count = first->count;

		for (const struct listed *line = first; line <= last; line++)
			count = MAX(count, listed_is_call(line) ? MAX(line->taken, line->fell) :
								  line->taken + line->fell);
		add_stretch(view, first, last, last->fell, true);
		add_stretch(view, first, last, count - last->fell, false);
		i = last - lines->at + 1;
	}
}

static void add_stretches(struct laying *laying)
{
	struct view *view = laying->view;
	AUTO_VEC listing lines = { 0 };
	size_t kept = 0;

	vec_for_each(routine, &view->main->routines) {
		uint64_t spot = routine_spot(routine);
		const struct hit *arrival = vec_floor(&laying->arrivals, spot + routine->size - 1);

		if (!routine_code(routine) ||
		    !(routine->count || (arrival && arrival->addr >= spot)))
			continue;
		listing_cut(&laying->lister, routine, &lines);
		count_departures(laying, routine, &lines);
		add_blocks(laying, routine, &lines);
	}
	vec_for_each(jump, &view->jumps)
		if (jump->count)
			view->jumps.at[kept++] = *jump;
	view->jumps.len = kept;
}

static void laying_deinit(struct laying *laying)
{
	lister_deinit(&laying->lister);
	functions_deinit(&laying->functions);
	vec_free(&laying->starts);
	vec_free(&laying->sizes);
	vec_free(&laying->arrivals);
}

static struct error *require_fit(const struct view *view)
{
	if (!view->total)
		return error_remedy(error_refused("%s: the profile is empty", view->path),
				    "record while the workload runs, and convert that");
	if (!view->main->count)
		return error_remedy(error_refused("%s: none of its functions fits the code of %s",
						  view->path, view->main->image.path),
				    "give the binary that it was made for, with its symbols");
	return NULL;
}

struct error *view_read_profile(struct view *view, const char *path, const char *binary,
				const struct view_options *options)
{
	CLEANUP(laying_deinit) struct laying laying = { .view = view };
	const struct fdata *fdata = &view->profile.fdata;

	TRY(view_begin(view, path, binary, options));
	TRY(profile_read(&view->profile, path));
	view->is_profile = true;
	view->kind = fdata->kind == FDATA_SAMPLES ? VIEW_SAMPLES : VIEW_EDGES;
	view->event = fdata->events ? xstrdup(fdata->events) : NULL;
	laying.outside = view_add_unknown(view, LOSS_NO_SYMBOL);
	laying.not_found = view_add_unknown(view, LOSS_NOT_FOUND);
	laying.differs = view_add_unknown(view, LOSS_CODE_DIFFERS);
	lister_init(&laying.lister, view);
	find_functions(&laying);
	TRY(add_records(&laying));
	TRY(require_fit(view));
	if (view->kind == VIEW_EDGES)
		add_stretches(&laying);
	view_finish(view);
	return NULL;
}
