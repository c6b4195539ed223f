// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Builds a profile_view from a recording. Each thread counts pairs of dso_addrs in histograms of
 * its own, and those are added up after the scan.
 */
#include "kprof/profile/events.h"
#include "kprof/profile/histogram.h"
#include "kprof/profile/nmi.h"
#include "kprof/report/dso_map.h"

#define KEY_ADDR_MASK (((uint64_t)1 << 48) - 1)
#define NO_DSO_ADDR UINT64_MAX
#define COND_JUMP_MAX_BYTES 7 /* a 32-bit jcc with one prefix */

enum pair_kind {
	PAIR_SAMPLE, /* the sampled address and the index of its event */
	PAIR_TAKEN,
	PAIR_MISPREDICT,
	PAIR_RANGE,
	PAIR_NOT_TAKEN,	    /* a range that ends in a branch that was not taken */
	PAIR_THROUGH_THUNK, /* a call site, and the function that its thunk led to */
	PAIR_ON_STACK,	    /* a call site on a sample's stack, and an address in its callee */
	PAIR_COUNT
};

/*
 * A histogram's key has space for the low 48 bits of each address, which is enough for 65,536 dsos.
 * Beyond that, each combination of high bits gets a histogram of its own.
 */
struct overflow_histogram {
	enum pair_kind kind;
	uint64_t a_high, b_high;
	struct histogram histogram;
};

struct thread_counts {
	struct dso_map_cache cache;
	struct histogram histograms[PAIR_COUNT];
	VEC(struct overflow_histogram) overflows;
	bool has_taken;
	uint64_t guest_samples, speculative;
};

struct recording_reader {
	struct profile_view *view;
	const struct profile_view_options *options;
	struct recording recording;
	struct dso_map map;
	struct thread_counts *threads;
	bool *wanted; /* for each event */
};

static struct histogram *overflow_for(struct thread_counts *counts, enum pair_kind kind, uint64_t a,
				      uint64_t b)
{
	struct overflow_histogram new = { kind, .a_high = a & ~KEY_ADDR_MASK,
					  .b_high = b & ~KEY_ADDR_MASK };

	vec_for_each(overflow, &counts->overflows)
		if (overflow->kind == kind && overflow->a_high == new.a_high &&
		    overflow->b_high == new.b_high)
			return &overflow->histogram;
	histogram_init(&new.histogram);
	vec_push(&counts->overflows, new);
	return &vec_last(&counts->overflows)->histogram;
}

static void count_pair(struct thread_counts *counts, enum pair_kind kind, uint64_t a, uint64_t b)
{
	struct histogram *histogram = (a | b) > KEY_ADDR_MASK ? overflow_for(counts, kind, a, b) :
								&counts->histograms[kind];

	histogram_increment(histogram,
			    (struct histogram_key){ (a & KEY_ADDR_MASK) | b << 48, b >> 16 });
}

struct endpoint {
	uint64_t dso_addr;
	bool in_thunk, unmapped;
};

static struct endpoint resolve(struct recording_reader *reader, struct thread_counts *counts,
			       const struct sample *sample, uint64_t addr)
{
	struct addr_location found = dso_map_find(&reader->map, &counts->cache, sample, addr);

	return (struct endpoint){ dso_addr_pack(found.dso, found.addr),
				  dso_is_thunk(found.dso, found.addr),
				  found.dso == reader->map.unmapped_kernel };
}

/*
 * Walks a branch stack from its oldest entry on. @site is the call that has entered a thunk and not
 * left it yet. A jump into unmapped kernel memory and straight out again counts as a thunk, because
 * its_allocate_thunk() in arch/x86/kernel/alternative.c generates such code.
 */
static void count_branches(struct recording_reader *reader, struct thread_counts *counts,
			   const struct sample *sample)
{
	bool is_history = sample->event->branches == BRANCHES_HISTORY;
	uint64_t previous_to = NO_DSO_ADDR, previous_from = NO_DSO_ADDR, site = NO_DSO_ADDR;

	for (size_t i = sample->branch_count; i-- > 0;) {
		struct branch_entry branch = sample_branch(sample, i);

		if (branch_is_empty(branch))
			previous_to = site = NO_DSO_ADDR;
		counts->speculative += branch_is_wrong_path(branch);
		if (branch_is_empty(branch) || branch_is_wrong_path(branch))
			continue;

		struct endpoint from = resolve(reader, counts, sample, branch.from);
		struct endpoint to = resolve(reader, counts, sample, branch.to);
		bool has_range = is_history && previous_to <= from.dso_addr &&
				 previous_to >> 32 == from.dso_addr >> 32;

		if (branch_is_not_taken(branch)) {
			bool to_next = to.dso_addr - from.dso_addr - 1 < COND_JUMP_MAX_BYTES;

			count_pair(counts, PAIR_NOT_TAKEN, has_range ? previous_to : from.dso_addr,
				   to_next ? to.dso_addr - 1 : from.dso_addr);
			previous_to = to.dso_addr > from.dso_addr ? to.dso_addr : NO_DSO_ADDR;
			continue;
		}
		counts->has_taken = true;
		count_pair(counts, PAIR_TAKEN, from.dso_addr, to.dso_addr);
		if (branch_is_mispredicted(branch))
			count_pair(counts, PAIR_MISPREDICT, from.dso_addr, to.dso_addr);
		if (has_range)
			count_pair(counts, PAIR_RANGE, previous_to, from.dso_addr);
		if (from.unmapped && from.dso_addr == previous_to)
			site = previous_from;
		else if (!from.in_thunk)
			site = to.in_thunk ? from.dso_addr : NO_DSO_ADDR;
		if (site != NO_DSO_ADDR && !to.in_thunk) {
			count_pair(counts, PAIR_THROUGH_THUNK, site, to.dso_addr);
			site = NO_DSO_ADDR;
		}
		previous_from = from.dso_addr;
		previous_to = to.dso_addr;
	}
}

/*
 * Counts the calls on a sample's stack. A return address can be the first byte of the next
 * function, so the byte before it is looked up instead.
 */
static void count_stack(struct recording_reader *reader, struct thread_counts *counts,
			const struct sample *sample)
{
	bool in_branches = sample->event->branches == BRANCHES_CALL_STACK;
	uint64_t callee = NO_DSO_ADDR;

	for (size_t i = 0, inner = true; i < sample->chain_length; i++) {
		uint64_t addr = load_u64(sample->chain + 8 * i);

		if (addr >= (uint64_t)PERF_CONTEXT_MAX) {
			inner = true;
			continue;
		}

		struct endpoint frame = resolve(reader, counts, sample, addr - !inner);

		if (callee != NO_DSO_ADDR && !frame.in_thunk)
			count_pair(counts, PAIR_ON_STACK, frame.dso_addr, callee);
		callee = frame.in_thunk ? callee : frame.dso_addr;
		inner = false;
	}
	for (size_t i = 0; in_branches && i < sample->branch_count; i++) {
		struct branch_entry branch = sample_branch(sample, i);

		if (branch_is_wrong_path(branch) || branch_is_not_taken(branch))
			continue;
		count_pair(counts, PAIR_ON_STACK,
			   resolve(reader, counts, sample, branch.from).dso_addr,
			   resolve(reader, counts, sample, branch.to).dso_addr);
	}
}

static bool has_branches(const struct profile_view_options *options, const struct event *event)
{
	return !options->plain_samples &&
	       (event->branches == BRANCHES_HISTORY || event->branches == BRANCHES_FILTERED);
}

static void count_sample(void *context, unsigned int worker, const struct sample *sample)
{
	struct recording_reader *reader = context;
	struct thread_counts *counts = &reader->threads[worker];

	counts->guest_samples += sample->guest;
	if (sample->guest || (reader->options->has_pid && sample->pid != reader->options->pid))
		return;
	count_pair(counts, PAIR_SAMPLE, resolve(reader, counts, sample, sample->ip).dso_addr,
		   sample->event->index);
	if (has_branches(reader->options, sample->event))
		count_branches(reader, counts, sample);
	else
		count_stack(reader, counts, sample);
}

/*
 * Counts the branches if there are any. Otherwise it counts the samples of the event that `kprof
 * convert` would choose.
 */
static struct error *choose_count_kind(struct recording_reader *reader)
{
	const struct recording *recording = &reader->recording;
	struct profile_view *view = reader->view;
	CLEANUP(texts_free) text_vec warnings = { 0 };
	struct branch_counts counts = { 0 };

	reader->wanted = xcalloc(recording->events.list.len, sizeof(bool));
	if (reader->threads->has_taken) {
		view->kind = COUNTS_BRANCHES;
		vec_for_each(event, &recording->events.list)
			reader->wanted[(*event)->index] = has_branches(reader->options, *event);
		return NULL;
	}
	TRY(choose_events(&counts, reader->wanted, recording, true, &warnings));
	view->event = counts.event;
	vec_for_each(warning, &warnings)
		profile_view_warn(view, NULL, "%s", *warning);
	return NULL;
}

static void add_pair(struct recording_reader *reader, const struct overflow_histogram *overflow,
		     const struct histogram_slot *slot)
{
	struct profile_view *view = reader->view;
	enum pair_kind kind = overflow->kind;
	uint64_t count = slot->count;
	uint64_t a = dso_map_find_late_module(&reader->map,
					      overflow->a_high | (slot->wide & KEY_ADDR_MASK));
	uint64_t b = overflow->b_high | slot->wide >> 48 | (uint64_t)slot->narrow << 16;

	if (kind == PAIR_SAMPLE) {
		if (reader->wanted[b])
			vec_push(&view->samples, (struct addr_count){ a, count });
		return;
	}
	b = dso_map_find_late_module(&reader->map, b);

	const struct hist_entry *callee =
		kind == PAIR_ON_STACK ? hist_entry_at(view, b) : callee_at(view, b);

	if (kind == PAIR_TAKEN) {
		vec_push(&view->branches, (struct dso_branch){ a, b, count, 0 });
	} else if (kind == PAIR_MISPREDICT) {
		vec_push(&view->branches, (struct dso_branch){ a, b, 0, count });
	} else if (kind == PAIR_RANGE || kind == PAIR_NOT_TAKEN) {
		vec_push(&view->ranges, (struct dso_range){ a, b, count, kind == PAIR_NOT_TAKEN });
	} else if (callee && callee->role != SYMBOL_HANDLER &&
		   (kind == PAIR_ON_STACK) == (view->kind == COUNTS_SAMPLES)) {
		vec_push(&view->calls,
			 (struct dso_branch){ a, hist_entry_start(callee), count, 0 });
		view->calls_on_stack = kind == PAIR_ON_STACK;
	}
}

static void add_pairs(struct recording_reader *reader, const struct overflow_histogram *overflow)
{
	const struct histogram *histogram = &overflow->histogram;

	for (size_t i = 0; i <= histogram->mask; i++)
		if (histogram->slots[i].count)
			add_pair(reader, overflow, &histogram->slots[i]);
	vec_for_each(slot, &histogram->full)
		add_pair(reader, overflow, slot);
}

static void join_threads(struct recording_reader *reader)
{
	struct thread_counts *sum = reader->threads;

	for (unsigned int i = 1; i < reader->options->jobs; i++) {
		for (int kind = 0; kind < PAIR_COUNT; kind++)
			histogram_absorb(&sum->histograms[kind], &sum[i].histograms[kind]);
		vec_for_each(overflow, &sum[i].overflows)
			histogram_absorb(overflow_for(sum, overflow->kind, overflow->a_high,
						      overflow->b_high),
					 &overflow->histogram);
		sum->has_taken |= sum[i].has_taken;
		sum->guest_samples += sum[i].guest_samples;
		sum->speculative += sum[i].speculative;
	}
	if (sum->guest_samples)
		profile_view_warn(reader->view, NULL,
				  "%s: %" PRIu64 " samples are of guests, and are left out",
				  reader->view->path, sum->guest_samples);
	if (sum->speculative)
		profile_view_warn(reader->view, NULL,
				  "%s: %" PRIu64 " branches never retired, and are left out",
				  reader->view->path, sum->speculative);
}

static int compare_dsos(const void *left, const void *right)
{
	const struct dso *a = *(struct dso *const *)left, *b = *(struct dso *const *)right;
	int order = a->kind != b->kind ? COMPARE(a->kind, b->kind) : strcmp(a->name, b->name);

	if (!order)
		order = strcmp(a->recorded ? a->recorded : "", b->recorded ? b->recorded : "");
	return order ? order : memcmp(&a->id, &b->id, sizeof(a->id));
}

static void renumber(uint64_t *dso_addr, const uint32_t *numbers)
{
	*dso_addr = (uint64_t)numbers[*dso_addr >> 32] << 32 | (uint32_t)*dso_addr;
}

/*
 * The dsos were numbered in the order in which the threads met them. Renumber them, so that the
 * output is the same on each run.
 */
static void sort_dsos(struct profile_view *view)
{
	AUTO_FREE uint32_t *numbers = xcalloc(view->dsos.len, sizeof(*numbers));
	dso_branch_vec *lists[] = { &view->branches, &view->calls };

	vec_sort(&view->dsos, compare_dsos);
	for (uint32_t i = 0; i < view->dsos.len; i++) {
		numbers[view->dsos.at[i]->number] = i;
		view->dsos.at[i]->number = i;
	}
	vec_for_each(sample, &view->samples)
		renumber(&sample->addr, numbers);
	vec_for_each(range, &view->ranges) {
		renumber(&range->addr, numbers);
		renumber(&range->last, numbers);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		vec_for_each(branch, lists[i]) {
			renumber(&branch->addr, numbers);
			renumber(&branch->to, numbers);
		}
	}
}

static void choose_main(struct profile_view *view)
{
	vec_for_each(dso, &view->dsos)
		if ((*dso)->kind != DSO_UNKNOWN &&
		    (!view->main || (*dso)->count > view->main->count))
			view->main = *dso;
	if (!view->main)
		view->main = view->dsos.at[0];
}

static void warn_of_nmi_handler(struct profile_view *view, const struct dso *kernel)
{
	struct nmi_share share = { 0 };

	if (!kernel || view->kind != COUNTS_BRANCHES)
		return;
	vec_for_each(entry, &kernel->entries)
		if (hist_entry_has_run(entry))
			nmi_share_add(&share, entry->symbol->name, entry->count);

	AUTO_FREE char *warning = nmi_share_warning(&share, view->path);

	if (warning)
		profile_view_warn(view, NULL, "%s", warning);
}

static struct error *read_all(struct recording_reader *reader)
{
	struct profile_view *view = reader->view;
	struct scan_options scan = { .jobs = reader->options->jobs,
				     .max_samples = UINT64_MAX,
				     .follow_processes = true,
				     .visit = count_sample,
				     .context = reader };

	TRY(recording_scan(&reader->recording, &scan));
	vec_for_each(warning, &reader->recording.warnings)
		profile_view_warn(view, NULL, "%s", *warning);
	join_threads(reader);
	TRY(choose_count_kind(reader));
	TRY(dso_map_check(&reader->map));
	for (int kind = 0; kind < PAIR_COUNT; kind++)
		add_pairs(reader, &(struct overflow_histogram){
					  kind, .histogram = reader->threads->histograms[kind] });
	vec_for_each(overflow, &reader->threads->overflows)
		add_pairs(reader, overflow);
	sort_dsos(view);
	profile_view_finish(view);
	warn_of_nmi_handler(view, reader->map.kernel.dso);
	if (!view->total)
		return error_remedy(
			error_refused("%s: none of its samples counts", view->path),
			"check any --pid; `kprof dump -p RECORDING --stats` has totals");
	if (!view->main)
		choose_main(view);
	return NULL;
}

static void recording_reader_deinit(struct recording_reader *reader)
{
	for (unsigned int i = 0; i < reader->options->jobs; i++) {
		for (int kind = 0; kind < PAIR_COUNT; kind++)
			histogram_deinit(&reader->threads[i].histograms[kind]);
		vec_for_each(overflow, &reader->threads[i].overflows)
			histogram_deinit(&overflow->histogram);
		vec_free(&reader->threads[i].overflows);
		vec_free(&reader->threads[i].cache.dsos);
	}
	free(reader->threads);
	free(reader->wanted);
	dso_map_deinit(&reader->map);
	recording_close(&reader->recording);
}

struct error *profile_view_read_recording(struct profile_view *view, const char *path,
					  const char *binary,
					  const struct profile_view_options *options)
{
	CLEANUP(recording_reader_deinit)
	struct recording_reader reader = {
		view, options, .threads = xcalloc(options->jobs, sizeof(struct thread_counts))
	};

	TRY(profile_view_begin(view, path, binary, options));
	if (options->kallsyms)
		TRY(kallsyms_index_read(&view->kallsyms, options->kallsyms));
	else if (view->main && view->main->kind == DSO_KERNEL && !view->main->symbols)
		return error_remedy(error_failed("%s: has no symbols", binary),
				    VMLINUX_REMEDY "; or give --kallsyms");
	for (unsigned int i = 0; i < options->jobs; i++)
		for (int kind = 0; kind < PAIR_COUNT; kind++)
			histogram_init(&reader.threads[i].histograms[kind]);
	dso_map_init(&reader.map, view, options, &reader.recording);
	TRY(recording_open(&reader.recording, path));
	return read_all(&reader);
}
