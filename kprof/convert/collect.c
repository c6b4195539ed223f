// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Counts a recording. Each thread counts triples of a branch's source, its target and the end of
 * the range after it, and only the distinct triples are examined afterwards. Each part is a 31-bit
 * code: an offset from the binary's base, or a location that is no address. A kernel's codes still
 * include the KASLR slide.
 */
#include "kprof/convert/steps.h"
#include "kprof/object/module.h"
#include "kprof/object/placement.h"
#include "kprof/profile/events.h"
#include "kprof/profile/histogram.h"

#define CODE_MISPREDICTED (1U << 31)		   /* with the source */
#define CODE_NOT_TAKEN (1U << 31)		   /* with the target */
#define CODE_REPEATED (LOCATION_FIRST_ADDRESS - 1) /* as the end; see struct branch */
#define BATCH 64

enum file_class {
	FILE_IS_PROGRAM = 1,
	FILE_IS_OTHER,
};

struct counter {
	struct histogram histogram;
	uint64_t invalid, filtered_branches, filtered_samples;
	struct maps_cache *maps_cache;
	VEC(const struct mapped_file *) accepted;
	char own_cache_line[64];
};

struct collector {
	struct convert_ctx *ctx;
	struct recording recording;
	uint64_t base; /* what a code is an offset from, at run time */
	struct counter *counters;
	struct strmap modules; /* from a name in the recording to its hot_module's index plus 1 */
};

/* The counts that a slot is added to. */
struct destination {
	struct branch_counts *counts;
	const struct module_map *module; /* whose counts they are, or NULL */
};

static inline uint32_t kernel_code(uint64_t addr)
{
	uint32_t code = addr & (CODE_SPAN_MAX - 1);

	if (__builtin_expect(addr >= LOCATION_FIRST_ADDRESS - CODE_SPAN_MAX, 1))
		return code;
	if (address_is_remapped(addr))
		return addr - REMAPPED_BASE;
	return (int64_t)addr < 0 ? LOCATION_UNKNOWN : LOCATION_USER;
}

static enum file_class classify_file(const struct collector *collector, struct counter *counter,
				     const struct mapped_file *object)
{
	vec_for_each(known, &counter->accepted)
		if (*known == object)
			return FILE_IS_PROGRAM;
	if (!is_program(collector->ctx, &collector->recording, object))
		return FILE_IS_OTHER;
	vec_push(&counter->accepted, object);
	return FILE_IS_PROGRAM;
}

static inline uint32_t program_code(const struct collector *collector, struct counter *counter,
				    const struct sample *sample, uint64_t addr)
{
	const struct object *binary = collector->ctx->binary;

	/* With only user branches recorded, the kernel hides its own end of one as zero. */
	if ((int64_t)addr <= 0)
		return LOCATION_KERNEL;

	struct mapped_range *mapped = maps_find(&collector->recording.maps, counter->maps_cache,
						sample->pid, sample->time, addr);

	if (!mapped->file)
		return LOCATION_UNKNOWN;
	if (!mapped->note)
		mapped->note = classify_file(collector, counter, mapped->file);
	if (mapped->note == FILE_IS_OTHER)
		return LOCATION_OTHER_OBJECT;

	uint64_t code =
		image_code_address(&binary->image, addr + mapped->bias) - collector->ctx->base;

	return code >= LOCATION_FIRST_ADDRESS && code < CODE_SPAN_MAX ? code : LOCATION_UNKNOWN;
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
	uint32_t end = starts_repeated(sample) ? CODE_REPEATED : LOCATION_NONE;
	struct histogram_key keys[BATCH];

	for (size_t first = 0; first < sample->branch_count; first += BATCH) {
		size_t stop = MIN(first + BATCH, sample->branch_count), count = 0;

		for (size_t i = first; i < stop; i++) {
			struct branch_entry entry = sample_branch(sample, i);

			if (__builtin_expect(branch_is_empty(entry) || branch_is_wrong_path(entry),
					     0)) {
				counter->invalid++;
				end = branch_is_empty(entry) || end == CODE_REPEATED ?
					      LOCATION_NONE :
					      end;
				continue;
			}

			uint32_t from = CODE(entry.from), to = CODE(entry.to);

			keys[count] =
				make_key(from | branch_is_mispredicted(entry) * CODE_MISPREDICTED,
					 to | branch_is_not_taken(entry) * CODE_NOT_TAKEN, end);
			__builtin_prefetch(histogram_home(&counter->histogram, keys[count++]));
			end = end == CODE_REPEATED ? LOCATION_NONE : from;
		}
		for (size_t i = 0; i < count; i++)
			histogram_increment(&counter->histogram, keys[i]);
	}
}

/* Which kind of profile to make is known only at the end, so both kinds of sample are counted. */
static void count_sample(void *context, unsigned int worker, const struct sample *sample)
{
	const struct collector *collector = context;
	const struct convert_options *options = collector->ctx->options;
	struct counter *counter = &collector->counters[worker];
	bool is_kernel = collector->ctx->binary->is_kernel;
	bool plain = options->plain_samples || sample->event->branches != BRANCHES_HISTORY;

	if (sample->guest || (options->has_pid && sample->pid != options->pid)) {
		counter->filtered_samples++;
		counter->filtered_branches += plain ? 0 : sample->branch_count;
	} else if (plain) {
		histogram_increment(&counter->histogram, make_key(CODE(sample->ip), LOCATION_NONE,
								  sample->event->index));
	} else if (is_kernel) {
		count_branches(collector, counter, sample, true);
	} else {
		count_branches(collector, counter, sample, false);
	}
}

static void count_exact(struct counter *counter, const struct exact_counts *exact)
{
	for (const struct histogram_slot *slot = exact->slots; slot < exact->slots + exact->count;
	     slot++)
		histogram_add(&counter->histogram,
			      make_key(kernel_code(exact_address(slot->wide)),
				       kernel_code(exact_address(slot->wide >> 32)),
				       slot->narrow ? kernel_code(exact_address(slot->narrow)) :
						      LOCATION_NONE),
			      slot->count);
}

static struct hot_module *module_for(struct collector *collector, const struct mapped_file *object)
{
	struct conversion *conversion = collector->ctx->conversion;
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

/* What the kernel had mapped at @addr besides vmlinux, or NULL. Sets @module, or clears it. */
static const struct mapped_file *file_at(struct collector *collector, uint64_t addr,
					 const struct module_map **module)
{
	const struct mapped_file *file =
		maps_find(&collector->recording.maps, collector->counters->maps_cache, KERNEL_PID,
			  UINT64_MAX, addr)
			->file;

	*module = file && file->kind == MAPPED_MODULE ?
			  vec_floor(&collector->recording.maps.modules, addr) :
			  NULL;
	return file;
}

/*
 * Turns a code into a location for @dest. If that is the kernel and the location is in a module,
 * adds @count to the module.
 */
static uint64_t location_of(struct collector *collector, struct destination dest, uint32_t code,
			    uint64_t count)
{
	const struct object *binary = collector->ctx->binary;
	uint64_t addr = collector->base + code, linked = addr - collector->ctx->summary->slide;
	const struct module_map *module;

	if (!location_is_code(code))
		return code;
	if (!dest.module && (!binary->is_kernel || image_is_code(&binary->image, linked)))
		return linked;

	const struct mapped_file *file = file_at(collector, addr, &module);

	if (!file)
		return dest.module ? LOCATION_VMLINUX : LOCATION_UNKNOWN;
	if (!module)
		return file->kind == MAPPED_BPF ? LOCATION_BPF : LOCATION_TRAMPOLINE;
	if (module == dest.module)
		return addr - module->addr < -MODULE_BASE ? MODULE_BASE + (addr - module->addr) :
							    LOCATION_UNKNOWN;
	if (count && !dest.module)
		module_for(collector, module->file)->count += count;
	return LOCATION_MODULE;
}

static uint32_t source_code(const struct histogram_slot *slot)
{
	return slot->wide & ~CODE_MISPREDICTED & UINT32_MAX;
}

/* LOCATION_NONE for plain samples. */
static uint32_t target_code(const struct histogram_slot *slot)
{
	return slot->wide >> 32 & ~CODE_NOT_TAKEN;
}

static void add_branches(struct collector *collector, struct destination dest,
			 const struct histogram_slot *slot)
{
	struct branch branch = { .count = slot->count,
				 .not_taken = slot->wide >> 32 & CODE_NOT_TAKEN };

	branch.from = location_of(collector, dest, source_code(slot), slot->count);
	branch.to = location_of(collector, dest, target_code(slot),
				location_is_code(branch.from) ? slot->count : 0);
	branch.mispredicts = slot->wide & CODE_MISPREDICTED ? slot->count : 0;
	branch.repeated = slot->narrow == CODE_REPEATED;
	vec_push(&dest.counts->branches, branch);
	/*
	 * Processors differ in the target of a not-taken entry, so we use only one that lies ahead.
	 */
	if (location_is_code(branch.to) && !branch.repeated &&
	    (!branch.not_taken || branch.to > branch.from))
		vec_push(&dest.counts->ranges,
			 (struct exec_range){ branch.to,
					      location_of(collector, dest, slot->narrow, 0),
					      branch.from, slot->count, false });
}

static void add_to(struct collector *collector, struct destination dest,
		   const struct histogram_slot *slot)
{
	if (target_code(slot) != LOCATION_NONE)
		add_branches(collector, dest, slot);
	else
		vec_push(&dest.counts->samples,
			 (struct sample_count){
				 location_of(collector, dest, slot->wide, slot->count),
				 slot->count });
}

/* Adds @slot to each module in which it starts or ends. */
static void add_to_modules(struct collector *collector, const struct histogram_slot *slot)
{
	const uint32_t codes[] = { source_code(slot), target_code(slot) };
	const struct module_map *module, *previous = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++, previous = module) {
		module = NULL;
		if (collector->base + codes[i] >= collector->recording.maps.modules.at->addr)
			file_at(collector, collector->base + codes[i], &module);
		if (!module || module == previous)
			continue;

		struct sampled_module *sampled =
			&collector->ctx->modules.at[module - collector->recording.maps.modules.at];

		add_to(collector, (struct destination){ &sampled->counts, module }, slot);
	}
}

static void add_slot(struct collector *collector, struct destination dest,
		     const struct histogram_slot *slot, const bool *wanted)
{
	struct convert_ctx *ctx = collector->ctx;
	bool is_sample = target_code(slot) == LOCATION_NONE;

	if (is_sample != ctx->counts.plain_samples)
		return;
	if (is_sample && !wanted[slot->narrow]) {
		ctx->stats.classes[CLASS_FILTERED] += slot->count;
		return;
	}
	add_to(collector, dest, slot);
	if (ctx->modules.len)
		add_to_modules(collector, slot);
}

/* Makes @ctx->modules, which is indexed like the modules' maps. */
static void list_sampled_modules(struct collector *collector)
{
	struct convert_ctx *ctx = collector->ctx;
	const struct recording *recording = &collector->recording;

	ctx->release = recording->release ? xstrdup(recording->release) : NULL;
	vec_for_each(module, &recording->maps.modules) {
		const struct recorded_id *id = recording_file_id(recording, module->file);

		vec_push(&ctx->modules,
			 (struct sampled_module){
				 .name = module_name(module->file->name),
				 .id = id ? *id : (struct recorded_id){ .size = 0 },
				 .counts.plain_samples = ctx->counts.plain_samples });
	}
}

static void make_counts(struct collector *collector, struct destination dest, const bool *wanted)
{
	struct convert_ctx *ctx = collector->ctx;
	struct histogram *histogram = &collector->counters->histogram;

	for (unsigned int i = 0; i < ctx->options->jobs; i++) {
		struct counter *counter = &collector->counters[i];

		if (i > 0)
			histogram_absorb(histogram, &counter->histogram);
		ctx->stats.classes[CLASS_INVALID] += counter->invalid;
		ctx->stats.classes[CLASS_FILTERED] += ctx->counts.plain_samples ?
							      counter->filtered_samples :
							      counter->filtered_branches;
	}
	vec_reserve(&ctx->counts.branches, histogram->used);
	vec_reserve(&ctx->counts.ranges, histogram->used);
	for (size_t i = 0; i <= histogram->mask; i++)
		if (histogram->slots[i].count)
			add_slot(collector, dest, &histogram->slots[i], wanted);
	vec_for_each(slot, &histogram->full)
		add_slot(collector, dest, slot, wanted);
}

/* A file that comes through a pipe gives its build-ids after the samples that were counted. */
static struct error *check_accepted(const struct collector *collector)
{
	const struct convert_ctx *ctx = collector->ctx;

	for (unsigned int i = 0; i < ctx->options->jobs; i++)
		vec_for_each(object, &collector->counters[i].accepted)
			if (!is_program(ctx, &collector->recording, *object))
				return error_remedy(
					error_refused(
						"%s: %s turned out to be another build than %s",
						collector->recording.path, (*object)->name,
						ctx->binary->image.path),
					"give the recording's path instead of a pipe");
	return NULL;
}

static struct error *collect(struct collector *collector)
{
	struct convert_ctx *ctx = collector->ctx;
	struct recording *recording = &collector->recording;
	struct scan_options scan = { .jobs = ctx->options->jobs,
				     .max_samples = ctx->samples_left,
				     .follow_processes = !ctx->binary->is_kernel,
				     .visit = count_sample,
				     .context = collector };

	TRY(recording_scan(recording, &scan));
	vec_for_each(warning, &recording->warnings)
		convert_warn(ctx, "%s", *warning);
	ctx->summary->totals = recording->totals;
	ctx->summary->cut_short = recording->cut_short;

	AUTO_FREE bool *wanted = xcalloc(recording->events.list.len, sizeof(*wanted));

	if (ctx->options->exact)
		count_exact(collector->counters, ctx->options->exact);
	else
		TRY(choose_events(&ctx->counts, wanted, recording, ctx->options->plain_samples,
				  &ctx->conversion->warnings));

	struct destination dest = { .counts = &ctx->counts };

	if (object_is_relocatable(ctx->binary))
		TRY(identify_module(ctx, recording, &dest.module));
	else
		TRY(ctx->binary->is_kernel ? identify_kernel(ctx, recording) :
					     identify_program(ctx, recording));
	TRY(check_accepted(collector));
	collector->base =
		ctx->binary->is_kernel && address_is_remapped(recording->kernel_map.addr) ?
			REMAPPED_BASE :
			ctx->base;
	if (ctx->options->modules.len && !dest.module)
		list_sampled_modules(collector);
	make_counts(collector, dest, wanted);
	return NULL;
}

static void collector_deinit(struct collector *collector)
{
	for (unsigned int i = 0; i < collector->ctx->options->jobs; i++) {
		histogram_deinit(&collector->counters[i].histogram);
		free(collector->counters[i].maps_cache);
		vec_free(&collector->counters[i].accepted);
	}
	free(collector->counters);
	strmap_deinit(&collector->modules);
	recording_close(&collector->recording);
}

struct error *collect_recording(struct convert_ctx *ctx, const char *path)
{
	CLEANUP(collector_deinit)
	struct collector collector = {
		.ctx = ctx,
		.counters = xcalloc(ctx->options->jobs, sizeof(struct counter)),
	};

	for (unsigned int i = 0; i < ctx->options->jobs; i++) {
		histogram_init(&collector.counters[i].histogram);
		collector.counters[i].maps_cache = xcalloc(1, sizeof(struct maps_cache));
	}
	TRY(recording_open(&collector.recording, path));
	recording_rename(&collector.recording, ctx->summary->path);
	return collect(&collector);
}
