// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Counting a recording. Each thread tallies (source, target, end of the run) as three 31-bit
 * codes, and only the distinct triples are then looked at. A code is an address above the
 * binary's base, or one of the places that are no address. A kernel's codes are still slid.
 */
#include "kprof/convert/steps.h"
#include "kprof/object/module.h"
#include "kprof/profile/histogram.h"

#define CODE_MISPREDICTED (1U << 31)		/* with the source */
#define CODE_NOT_TAKEN (1U << 31)		/* with the target */
#define CODE_REPEATED (PLACE_FIRST_ADDRESS - 1) /* as the end; see struct taken */
#define BATCH 64

enum verdict {
	VERDICT_PROGRAM = 1,
	VERDICT_OTHER,
};

struct counter {
	struct histogram histogram;
	uint64_t invalid, filtered_branches, filtered_samples;
	struct span_cache *spans;
	VEC(const struct mapped_file *) accepted;
	char own_cache_line[64];
};

struct collector {
	struct job *job;
	struct recording recording;
	struct counter *counters;
	struct strmap modules;
};

static inline uint32_t kernel_code(uint64_t addr)
{
	uint32_t code = addr & (BINARY_MAX_SPAN - 1);

	if (__builtin_expect(addr >= PLACE_FIRST_ADDRESS - BINARY_MAX_SPAN, 1))
		return code;
	return (int64_t)addr < 0 ? PLACE_UNKNOWN : PLACE_USER;
}

static enum verdict judge_object(const struct collector *collector, struct counter *counter,
				 const struct mapped_file *object)
{
	vec_for_each(known, &counter->accepted)
		if (*known == object)
			return VERDICT_PROGRAM;
	if (!is_program(collector->job, &collector->recording, object))
		return VERDICT_OTHER;
	vec_push(&counter->accepted, object);
	return VERDICT_PROGRAM;
}

static inline uint32_t program_code(const struct collector *collector, struct counter *counter,
				    const struct sample *sample, uint64_t addr)
{
	const struct binary *binary = collector->job->binary;

	/* With only user branches recorded, the kernel hides its own end of one as zero. */
	if ((int64_t)addr <= 0)
		return PLACE_KERNEL;

	struct mapped_range *span = maps_find(&collector->recording.maps, counter->spans,
					      sample->pid, sample->time, addr);

	if (!span->object)
		return PLACE_UNKNOWN;
	if (!span->note)
		span->note = judge_object(collector, counter, span->object);
	if (span->note == VERDICT_OTHER)
		return PLACE_OTHER_OBJECT;

	uint64_t code = binary_address(binary, addr + span->bias) - binary->base;

	return code >= PLACE_FIRST_ADDRESS && code < BINARY_MAX_SPAN ? code : PLACE_UNKNOWN;
}

#define CODE(addr) (is_kernel ? kernel_code(addr) : program_code(collector, counter, sample, addr))

static inline struct histogram_key make_key(uint32_t from, uint32_t to, uint32_t end)
{
	return (struct histogram_key){ from | (uint64_t)to << 32, end };
}

static bool starts_repeated(const struct sample *sample)
{
	if (sample->branch_count < 2)
		return false;

	struct branch_entry newest = sample_branch(sample, 0), next = sample_branch(sample, 1);

	return newest.from == next.from && newest.to == next.to && !branch_is_wrong_path(next) &&
	       branch_is_not_taken(newest) == branch_is_not_taken(next);
}

/* The slots of a batch are fetched together, so that their cache misses overlap. */
static inline __attribute__((always_inline)) void count_branches(const struct collector *collector,
								 struct counter *counter,
								 const struct sample *sample,
								 bool is_kernel)
{
	uint32_t end = starts_repeated(sample) ? CODE_REPEATED : PLACE_NONE;
	struct histogram_key keys[BATCH];

	for (size_t first = 0; first < sample->branch_count; first += BATCH) {
		size_t stop = MIN(first + BATCH, sample->branch_count), count = 0;

		for (size_t i = first; i < stop; i++) {
			struct branch_entry entry = sample_branch(sample, i);

			if (__builtin_expect(branch_is_empty(entry) || branch_is_wrong_path(entry),
					     0)) {
				counter->invalid++;
				end = branch_is_empty(entry) || end == CODE_REPEATED ? PLACE_NONE :
										       end;
				continue;
			}

			uint32_t from = CODE(entry.from), to = CODE(entry.to);

			keys[count] =
				make_key(from | branch_is_mispredicted(entry) * CODE_MISPREDICTED,
					 to | branch_is_not_taken(entry) * CODE_NOT_TAKEN, end);
			__builtin_prefetch(histogram_home(&counter->histogram, keys[count++]));
			end = end == CODE_REPEATED ? PLACE_NONE : from;
		}
		for (size_t i = 0; i < count; i++)
			histogram_increment(&counter->histogram, keys[i]);
	}
}

/* Which kind of profile to make is known only at the end, so both kinds of sample are counted. */
static void count_sample(void *context, unsigned int worker, const struct sample *sample)
{
	const struct collector *collector = context;
	const struct convert_options *options = collector->job->options;
	struct counter *counter = &collector->counters[worker];
	bool is_kernel = collector->job->binary->is_kernel;
	bool plain = options->plain_samples || sample->event->branches != BRANCHES_HISTORY;

	if (sample->guest || (options->has_pid && sample->pid != options->pid)) {
		counter->filtered_samples++;
		counter->filtered_branches += plain ? 0 : sample->branch_count;
	} else if (plain) {
		histogram_increment(&counter->histogram,
				    make_key(CODE(sample->ip), PLACE_NONE, sample->event->index));
	} else if (is_kernel) {
		count_branches(collector, counter, sample, true);
	} else {
		count_branches(collector, counter, sample, false);
	}
}

static struct hot_module *module_for(struct collector *collector, const struct mapped_file *object)
{
	struct conversion *conversion = collector->job->conversion;
	size_t *number = strmap_put(&collector->modules, object->name);
	AUTO_FREE char *name = *number ? NULL : module_name(object->name);

	for (size_t i = 0; !*number && i < conversion->modules.len; i++)
		if (strcmp(conversion->modules.at[i].name, name) == 0)
			*number = i + 1;
	if (!*number) {
		vec_push(&conversion->modules,
			 (struct hot_module){ .name = xstrdup(name),
					      .recorded = xstrdup(object->name) });
		*number = conversion->modules.len;
	}
	return &conversion->modules.at[*number - 1];
}

/* Adds @count to the module that holds the place, if one does. */
static uint64_t place_of(struct collector *collector, uint32_t code, uint64_t count)
{
	const struct binary *binary = collector->job->binary;
	uint64_t addr = binary->base + code, linked = addr - collector->job->summary->slide;

	if (!place_is_code(code))
		return code;
	if (!binary->is_kernel || image_is_code(&binary->image, linked))
		return linked;

	const struct mapped_file *object =
		maps_find(&collector->recording.maps, collector->counters->spans, KERNEL_PID,
			  UINT64_MAX, addr)
			->object;

	if (!object)
		return PLACE_UNKNOWN;
	if (object->kind != MAPPED_MODULE)
		return object->kind == MAPPED_BPF ? PLACE_BPF : PLACE_TRAMPOLINE;
	if (count)
		module_for(collector, object)->count += count;
	return PLACE_MODULE;
}

static void add_slot(struct collector *collector, const struct histogram_slot *slot,
		     const bool *wanted)
{
	struct trace *trace = &collector->job->trace;
	uint32_t from = slot->wide & ~CODE_MISPREDICTED & UINT32_MAX;
	uint32_t to = slot->wide >> 32 & ~CODE_NOT_TAKEN;
	struct taken taken = { .count = slot->count,
			       .not_taken = slot->wide >> 32 & CODE_NOT_TAKEN };

	if (trace->plain_samples != (to == PLACE_NONE))
		return;
	if (trace->plain_samples && !wanted[slot->narrow]) {
		collector->job->accounts.fates[FATE_FILTERED] += slot->count;
		return;
	}
	taken.from = place_of(collector, from, slot->count);
	taken.to = place_of(collector, to, place_is_code(taken.from) ? slot->count : 0);
	taken.mispredicts = slot->wide & CODE_MISPREDICTED ? slot->count : 0;
	taken.repeated = !trace->plain_samples && slot->narrow == CODE_REPEATED;
	vec_push(&trace->taken, taken);
	/* Whatever a not-taken entry gives as its target, execution went forwards. */
	if (place_is_code(taken.to) && !taken.repeated &&
	    (!taken.not_taken || taken.to > taken.from))
		vec_push(&trace->runs, (struct run){ taken.to, place_of(collector, slot->narrow, 0),
						     taken.from, slot->count, false });
}

static void make_trace(struct collector *collector, const bool *wanted)
{
	struct job *job = collector->job;
	struct histogram *histogram = &collector->counters->histogram;

	for (unsigned int i = 0; i < job->options->jobs; i++) {
		struct counter *counter = &collector->counters[i];

		if (i > 0)
			histogram_absorb(histogram, &counter->histogram);
		job->accounts.fates[FATE_INVALID] += counter->invalid;
		job->accounts.fates[FATE_FILTERED] += job->trace.plain_samples ?
							      counter->filtered_samples :
							      counter->filtered_branches;
	}
	vec_reserve(&job->trace.taken, histogram->used);
	vec_reserve(&job->trace.runs, histogram->used);
	for (size_t i = 0; i <= histogram->mask; i++)
		if (histogram->slots[i].count)
			add_slot(collector, &histogram->slots[i], wanted);
	vec_for_each(slot, &histogram->full)
		add_slot(collector, slot, wanted);
}

/* A file that comes through a pipe gives its build-ids after the samples that were counted. */
static struct error *check_accepted(const struct collector *collector)
{
	const struct job *job = collector->job;

	for (unsigned int i = 0; i < job->options->jobs; i++)
		vec_for_each(object, &collector->counters[i].accepted)
			if (!is_program(job, &collector->recording, *object))
				return error_remedy(
					error_refused(
						"%s: %s turned out to be another build than %s",
						collector->recording.path, (*object)->name,
						job->binary->image.path),
					"give the recording's path instead of a pipe");
	return NULL;
}

static struct error *collect(struct collector *collector)
{
	struct job *job = collector->job;
	struct recording *recording = &collector->recording;
	struct scan_options scan = { .jobs = job->options->jobs,
				     .max_samples = job->samples_left,
				     .follow_processes = !job->binary->is_kernel,
				     .visit = count_sample,
				     .context = collector };

	TRY(recording_scan(recording, &scan));
	vec_for_each(warning, &recording->warnings)
		job_warn(job, "%s", *warning);
	job->summary->totals = recording->totals;
	job->summary->cut_short = recording->cut_short;

	AUTO_FREE bool *wanted = xcalloc(recording->events.list.len, sizeof(*wanted));

	TRY(choose_events(job, recording, wanted));
	TRY(job->binary->is_kernel ? identify_kernel(job, recording) :
				     identify_program(job, recording));
	TRY(check_accepted(collector));
	make_trace(collector, wanted);
	return NULL;
}

static void collector_deinit(struct collector *collector)
{
	for (unsigned int i = 0; i < collector->job->options->jobs; i++) {
		histogram_deinit(&collector->counters[i].histogram);
		free(collector->counters[i].spans);
		vec_free(&collector->counters[i].accepted);
	}
	free(collector->counters);
	strmap_deinit(&collector->modules);
	recording_close(&collector->recording);
}

struct error *collect_recording(struct job *job, const char *path)
{
	CLEANUP(collector_deinit)
	struct collector collector = {
		.job = job,
		.counters = xcalloc(job->options->jobs, sizeof(struct counter)),
	};

	for (unsigned int i = 0; i < job->options->jobs; i++) {
		histogram_init(&collector.counters[i].histogram);
		collector.counters[i].spans = xcalloc(1, sizeof(struct span_cache));
	}
	TRY(recording_open(&collector.recording, path));
	recording_rename(&collector.recording, job->summary->path);
	return collect(&collector);
}
