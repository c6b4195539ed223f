// SPDX-License-Identifier: GPL-2.0-or-later
/* A view of a recording. Each thread tallies pairs of spots, by the low 48 bits of each. */
#include "kprof/convert/steps.h"
#include "kprof/profile/histogram.h"
#include "kprof/report/atlas.h"

#define SPOT_MASK (((uint64_t)1 << 48) - 1)
#define NO_SPOT UINT64_MAX
#define COND_JUMP_MAX_BYTES 7 /* with a prefix */

enum pairing {
	PAIR_SAMPLE, /* with the index of its event */
	PAIR_JUMP,
	PAIR_MISPREDICT,
	PAIR_STRETCH,
	PAIR_FALL, /* a stretch that ends in a branch that was not taken */
	PAIR_THROUGH_THUNK,
	PAIR_ON_STACK,
	PAIR_COUNT
};

/* Past 65,536 units a spot has more than 48 bits. Pairs that agree in the rest share a tally. */
struct bank {
	enum pairing pairing;
	uint64_t a_high, b_high;
	struct histogram histogram;
};

struct counter {
	struct atlas_reader reader;
	struct histogram tallies[PAIR_COUNT];
	VEC(struct bank) banks;
	bool has_jumps;
	uint64_t guest_samples, speculative;
};

struct reading {
	struct view *view;
	const struct view_options *options;
	struct recording recording;
	struct atlas atlas;
	struct counter *counters;
	bool *wanted; /* for each event */
};

static struct histogram *bank_for(struct counter *counter, enum pairing pairing, uint64_t a,
				  uint64_t b)
{
	struct bank new = { pairing, .a_high = a & ~SPOT_MASK, .b_high = b & ~SPOT_MASK };

	vec_for_each(bank, &counter->banks)
		if (bank->pairing == pairing && bank->a_high == new.a_high &&
		    bank->b_high == new.b_high)
			return &bank->histogram;
	histogram_init(&new.histogram);
	vec_push(&counter->banks, new);
	return &vec_last(&counter->banks)->histogram;
}

static void count_pair(struct counter *counter, enum pairing pairing, uint64_t a, uint64_t b)
{
	struct histogram *histogram =
		(a | b) > SPOT_MASK ? bank_for(counter, pairing, a, b) : &counter->tallies[pairing];

	histogram_increment(histogram,
			    (struct histogram_key){ (a & SPOT_MASK) | b << 48, b >> 16 });
}

struct end {
	uint64_t spot;
	bool in_thunk, unmapped;
};

static struct end end_at(struct reading *reading, struct counter *counter,
			 const struct sample *sample, uint64_t addr)
{
	struct whereabouts found = atlas_find(&reading->atlas, &counter->reader, sample, addr);

	return (struct end){ unit_spot(found.unit, found.addr),
			     unit_is_thunk(found.unit, found.addr),
			     found.unit == reading->atlas.unmapped_kernel };
}

/*
 * Goes from the oldest branch on. A lone jump in memory that no mapping covers is a thunk too: the
 * kernel makes those against indirect target selection.
 */
static void count_branches(struct reading *reading, struct counter *counter,
			   const struct sample *sample)
{
	bool is_history = sample->event->branches == BRANCHES_HISTORY;
	uint64_t previous_to = NO_SPOT, previous_from = NO_SPOT, site = NO_SPOT;

	for (size_t i = sample->branch_count; i-- > 0;) {
		struct branch_entry entry = sample_branch(sample, i);

		if (branch_is_empty(entry))
			previous_to = site = NO_SPOT;
		counter->speculative += branch_is_wrong_path(entry);
		if (branch_is_empty(entry) || branch_is_wrong_path(entry))
			continue;

		struct end from = end_at(reading, counter, sample, entry.from);
		struct end to = end_at(reading, counter, sample, entry.to);
		bool has_run = is_history && previous_to <= from.spot &&
			       previous_to >> 32 == from.spot >> 32;

		if (branch_is_not_taken(entry)) {
			bool to_next = to.spot - from.spot - 1 < COND_JUMP_MAX_BYTES;

			count_pair(counter, PAIR_FALL, has_run ? previous_to : from.spot,
				   to_next ? to.spot - 1 : from.spot);
			previous_to = to.spot > from.spot ? to.spot : NO_SPOT;
			continue;
		}
		counter->has_jumps = true;
		count_pair(counter, PAIR_JUMP, from.spot, to.spot);
		if (branch_is_mispredicted(entry))
			count_pair(counter, PAIR_MISPREDICT, from.spot, to.spot);
		if (has_run)
			count_pair(counter, PAIR_STRETCH, previous_to, from.spot);
		if (from.unmapped && from.spot == previous_to)
			site = previous_from;
		else if (!from.in_thunk)
			site = to.in_thunk ? from.spot : NO_SPOT;
		if (site != NO_SPOT && !to.in_thunk) {
			count_pair(counter, PAIR_THROUGH_THUNK, site, to.spot);
			site = NO_SPOT;
		}
		previous_from = from.spot;
		previous_to = to.spot;
	}
}

/* A return address may be the first byte of the next function, so the byte before stands for it. */
static void count_stack(struct reading *reading, struct counter *counter,
			const struct sample *sample)
{
	bool in_branches = sample->event->branches == BRANCHES_CALL_STACK;
	uint64_t callee = NO_SPOT;

	for (size_t i = 0, inner = true; i < sample->chain_length; i++) {
		uint64_t addr = load_u64(sample->chain + 8 * i);

		if (addr >= (uint64_t)PERF_CONTEXT_MAX) {
			inner = true;
			continue;
		}

		struct end frame = end_at(reading, counter, sample, addr - !inner);

		if (callee != NO_SPOT && !frame.in_thunk)
			count_pair(counter, PAIR_ON_STACK, frame.spot, callee);
		callee = frame.in_thunk ? callee : frame.spot;
		inner = false;
	}
	for (size_t i = 0; in_branches && i < sample->branch_count; i++) {
		struct branch_entry entry = sample_branch(sample, i);

		if (branch_is_wrong_path(entry) || branch_is_not_taken(entry))
			continue;
		count_pair(counter, PAIR_ON_STACK,
			   end_at(reading, counter, sample, entry.from).spot,
			   end_at(reading, counter, sample, entry.to).spot);
	}
}

static bool has_branches(const struct view_options *options, const struct event *event)
{
	return !options->plain_samples &&
	       (event->branches == BRANCHES_HISTORY || event->branches == BRANCHES_FILTERED);
}

static void count_sample(void *context, unsigned int worker, const struct sample *sample)
{
	struct reading *reading = context;
	struct counter *counter = &reading->counters[worker];

	counter->guest_samples += sample->guest;
	if (sample->guest || (reading->options->has_pid && sample->pid != reading->options->pid))
		return;
	count_pair(counter, PAIR_SAMPLE, end_at(reading, counter, sample, sample->ip).spot,
		   sample->event->index);
	if (has_branches(reading->options, sample->event))
		count_branches(reading, counter, sample);
	else
		count_stack(reading, counter, sample);
}

/* With no branches to count, the event is the one that `kprof convert` would take. */
static struct error *choose_what_counts(struct reading *reading)
{
	const struct recording *recording = &reading->recording;
	struct view *view = reading->view;
	CLEANUP(conversion_deinit) struct conversion conversion = { 0 };
	struct convert_options options = { .plain_samples = true };
	struct job job = { .options = &options, .conversion = &conversion };

	reading->wanted = xcalloc(recording->events.list.len, sizeof(bool));
	if (reading->counters->has_jumps) {
		view->kind = VIEW_BRANCHES;
		vec_for_each(event, &recording->events.list)
			reading->wanted[(*event)->index] = has_branches(reading->options, *event);
		return NULL;
	}
	TRY(choose_events(&job, recording, reading->wanted));
	view->event = job.trace.event;
	vec_for_each(warning, &conversion.warnings)
		view_warn(view, "%s", *warning);
	return NULL;
}

static void add_pair(struct reading *reading, const struct bank *bank,
		     const struct histogram_slot *slot)
{
	struct view *view = reading->view;
	enum pairing pairing = bank->pairing;
	uint64_t count = slot->count;
	uint64_t a = atlas_adopt(&reading->atlas, bank->a_high | (slot->wide & SPOT_MASK));
	uint64_t b = bank->b_high | slot->wide >> 48 | (uint64_t)slot->narrow << 16;

	if (pairing == PAIR_SAMPLE) {
		if (reading->wanted[b])
			vec_push(&view->samples, (struct hit){ a, count });
		return;
	}
	b = atlas_adopt(&reading->atlas, b);

	const struct routine *callee =
		pairing == PAIR_ON_STACK ? spot_routine(view, b) : spot_entered(view, b);

	if (pairing == PAIR_JUMP) {
		vec_push(&view->jumps, (struct jump){ a, b, count, 0 });
	} else if (pairing == PAIR_MISPREDICT) {
		vec_push(&view->jumps, (struct jump){ a, b, 0, count });
	} else if (pairing == PAIR_STRETCH || pairing == PAIR_FALL) {
		vec_push(&view->stretches, (struct stretch){ a, b, count, pairing == PAIR_FALL });
	} else if (callee && callee->role != ROUTINE_HANDLER &&
		   (pairing == PAIR_ON_STACK) == (view->kind == VIEW_SAMPLES)) {
		vec_push(&view->calls, (struct jump){ a, routine_spot(callee), count, 0 });
		view->calls_on_stack = pairing == PAIR_ON_STACK;
	}
}

static void add_pairs(struct reading *reading, const struct bank *bank)
{
	const struct histogram *histogram = &bank->histogram;

	for (size_t i = 0; i <= histogram->mask; i++)
		if (histogram->slots[i].count)
			add_pair(reading, bank, &histogram->slots[i]);
	vec_for_each(slot, &histogram->full)
		add_pair(reading, bank, slot);
}

static void join_counters(struct reading *reading)
{
	struct counter *sum = reading->counters;

	for (unsigned int i = 1; i < reading->options->jobs; i++) {
		for (int pairing = 0; pairing < PAIR_COUNT; pairing++)
			histogram_absorb(&sum->tallies[pairing], &sum[i].tallies[pairing]);
		vec_for_each(bank, &sum[i].banks)
			histogram_absorb(bank_for(sum, bank->pairing, bank->a_high, bank->b_high),
					 &bank->histogram);
		sum->has_jumps |= sum[i].has_jumps;
		sum->guest_samples += sum[i].guest_samples;
		sum->speculative += sum[i].speculative;
	}
	if (sum->guest_samples)
		view_warn(reading->view, "%s: %" PRIu64 " samples are of guests, and are left out",
			  reading->view->path, sum->guest_samples);
	if (sum->speculative)
		view_warn(reading->view, "%s: %" PRIu64 " branches never retired, and are left out",
			  reading->view->path, sum->speculative);
}

static int compare_units(const void *left, const void *right)
{
	const struct unit *a = *(struct unit *const *)left, *b = *(struct unit *const *)right;
	int order = a->kind != b->kind ? COMPARE(a->kind, b->kind) : strcmp(a->name, b->name);

	if (!order)
		order = strcmp(a->recorded ? a->recorded : "", b->recorded ? b->recorded : "");
	return order ? order : memcmp(&a->id, &b->id, sizeof(a->id));
}

static void renumber(uint64_t *spot, const uint32_t *numbers)
{
	*spot = (uint64_t)numbers[*spot >> 32] << 32 | (uint32_t)*spot;
}

/* The threads numbered the units as they met them, and no output may depend on that. */
static void sort_units(struct view *view)
{
	AUTO_FREE uint32_t *numbers = xcalloc(view->units.len, sizeof(*numbers));
	jump_vec *lists[] = { &view->jumps, &view->calls };

	vec_sort(&view->units, compare_units);
	for (uint32_t i = 0; i < view->units.len; i++) {
		numbers[view->units.at[i]->number] = i;
		view->units.at[i]->number = i;
	}
	vec_for_each(hit, &view->samples)
		renumber(&hit->addr, numbers);
	vec_for_each(stretch, &view->stretches) {
		renumber(&stretch->addr, numbers);
		renumber(&stretch->last, numbers);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		vec_for_each(jump, lists[i]) {
			renumber(&jump->addr, numbers);
			renumber(&jump->to, numbers);
		}
	}
}

static void choose_main(struct view *view)
{
	vec_for_each(unit, &view->units)
		if ((*unit)->kind != UNIT_UNKNOWN &&
		    (!view->main || (*unit)->count > view->main->count))
			view->main = *unit;
	if (!view->main)
		view->main = view->units.at[0];
}

static struct error *read_all(struct reading *reading)
{
	struct view *view = reading->view;
	struct scan_options scan = { .jobs = reading->options->jobs,
				     .max_samples = UINT64_MAX,
				     .follow_processes = true,
				     .visit = count_sample,
				     .context = reading };

	TRY(recording_scan(&reading->recording, &scan));
	vec_for_each(warning, &reading->recording.warnings)
		view_warn(view, "%s", *warning);
	join_counters(reading);
	TRY(choose_what_counts(reading));
	TRY(atlas_check(&reading->atlas));
	for (int pairing = 0; pairing < PAIR_COUNT; pairing++)
		add_pairs(reading,
			  &(struct bank){ pairing,
					  .histogram = reading->counters->tallies[pairing] });
	vec_for_each(bank, &reading->counters->banks)
		add_pairs(reading, bank);
	sort_units(view);
	view_finish(view);
	if (!view->total)
		return error_remedy(
			error_refused("%s: none of its samples counts", view->path),
			"check any --pid; `kprof dump -p RECORDING --stats` has totals");
	if (!view->main)
		choose_main(view);
	return NULL;
}

static void reading_deinit(struct reading *reading)
{
	for (unsigned int i = 0; i < reading->options->jobs; i++) {
		for (int pairing = 0; pairing < PAIR_COUNT; pairing++)
			histogram_deinit(&reading->counters[i].tallies[pairing]);
		vec_for_each(bank, &reading->counters[i].banks)
			histogram_deinit(&bank->histogram);
		vec_free(&reading->counters[i].banks);
		vec_free(&reading->counters[i].reader.units);
	}
	free(reading->counters);
	free(reading->wanted);
	atlas_deinit(&reading->atlas);
	recording_close(&reading->recording);
}

struct error *view_read_recording(struct view *view, const char *path, const char *binary,
				  const struct view_options *options)
{
	CLEANUP(reading_deinit)
	struct reading reading = { view, options,
				   .counters = xcalloc(options->jobs, sizeof(struct counter)) };

	TRY(view_begin(view, path, binary, options));
	if (options->kallsyms)
		TRY(ksyms_read(&view->ksyms, options->kallsyms));
	else if (view->main && view->main->kind == UNIT_KERNEL && !view->main->symbols)
		return error_remedy(error_failed("%s: has no symbols", binary),
				    VMLINUX_REMEDY "; or give --kallsyms");
	for (unsigned int i = 0; i < options->jobs; i++)
		for (int pairing = 0; pairing < PAIR_COUNT; pairing++)
			histogram_init(&reading.counters[i].tallies[pairing]);
	atlas_init(&reading.atlas, view, options, &reading.recording);
	TRY(recording_open(&reading.recording, path));
	return read_all(&reading);
}
