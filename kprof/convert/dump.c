// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/convert/dump.h"

struct dumper {
	const struct recording *recording;
	struct maps_cache *maps_cache;
	void (*print)(void *context, const struct dumped_branch *branch);
	void *context;
	uint64_t samples;
};

/* No address bit tells kernel from user space on every machine, so the mappings decide. */
static struct dso_offset locate(struct dumper *dumper, const struct sample *sample, uint64_t addr)
{
	const struct kernel_map *kernel = &dumper->recording->kernel_map;
	const uint32_t owners[] = { sample->pid, KERNEL_PID };

	for (size_t i = 0; !sample->guest && i < ARRAY_SIZE(owners); i++) {
		const struct mapped_range *mapped =
			maps_find(&dumper->recording->maps, dumper->maps_cache, owners[i],
				  sample->time, addr);

		if (mapped->file)
			return (struct dso_offset){ mapped->file->name, addr + mapped->bias };
	}
	if (!sample->guest && kernel->addr && addr >= kernel->addr && addr <= kernel->last)
		return (struct dso_offset){ "[kernel.kallsyms]", addr - kernel->addr };
	return (struct dso_offset){ "[unknown]", addr };
}

static void dump_sample(void *context, unsigned int worker, const struct sample *sample)
{
	struct dumper *dumper = context;

	(void)worker;
	for (size_t i = 0; i < sample->branch_count; i++) {
		struct branch_entry entry = sample_branch(sample, i);
		struct dumped_branch branch = { .sample = dumper->samples,
						.mispredicted = branch_is_mispredicted(entry),
						.not_taken = branch_is_not_taken(entry),
						.wrong_path = branch_is_wrong_path(entry) };

		if (branch_is_empty(entry))
			continue;
		branch.from = locate(dumper, sample, entry.from);
		branch.to = locate(dumper, sample, entry.to);
		dumper->print(dumper->context, &branch);
	}
	dumper->samples++;
}

struct error *dump_branches(struct recording *recording,
			    void (*print)(void *context, const struct dumped_branch *branch),
			    void *context)
{
	AUTO_FREE struct maps_cache *maps_cache = xcalloc(1, sizeof(*maps_cache));
	struct dumper dumper = { recording, maps_cache, print, context, 0 };
	struct scan_options options = { .jobs = 1,
					.max_samples = UINT64_MAX,
					.follow_processes = true,
					.visit = dump_sample,
					.context = &dumper };

	return recording_scan(recording, &options);
}

static void add_totals(struct branch_totals *sum, const struct branch_totals *part)
{
	sum->entries += part->entries;
	sum->empty += part->empty;
	sum->mispredicted += part->mispredicted;
	sum->not_taken += part->not_taken;
	sum->wrong_path += part->wrong_path;
	sum->kernel += part->kernel;
}

static void count_sample(void *context, unsigned int worker, const struct sample *sample)
{
	struct branch_totals totals = { .entries = sample->branch_count };

	for (size_t i = 0; i < sample->branch_count; i++) {
		struct branch_entry entry = sample_branch(sample, i);

		totals.empty += branch_is_empty(entry);
		totals.mispredicted += branch_is_mispredicted(entry);
		totals.not_taken += branch_is_not_taken(entry);
		totals.wrong_path += branch_is_wrong_path(entry);
		totals.kernel += (entry.from | entry.to) >> 63;
	}
	add_totals((struct branch_totals *)context + worker, &totals);
}

struct error *dump_totals(struct recording *recording, unsigned int jobs,
			  struct branch_totals *totals)
{
	AUTO_FREE struct branch_totals *parts = xcalloc(jobs, sizeof(*parts));
	struct scan_options options = {
		.jobs = jobs, .max_samples = UINT64_MAX, .visit = count_sample, .context = parts
	};

	TRY(recording_scan(recording, &options));
	*totals = (struct branch_totals){ 0 };
	for (unsigned int i = 0; i < jobs; i++)
		add_totals(totals, &parts[i]);
	return NULL;
}
