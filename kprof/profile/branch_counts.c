// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/branch_counts.h"

static const struct {
	const char *key, *label;
} class_names[CLASS_COUNT] = {
	[CLASS_USED] = { "used", "used" },
	[CLASS_USER_SPACE] = { "user_space", "user space" },
	[CLASS_KERNEL] = { "kernel", "kernel" },
	[CLASS_OTHER_OBJECT] = { "other_object", "other programs and libraries" },
	[CLASS_MODULE] = { "module", "modules" },
	[CLASS_BPF] = { "bpf", "BPF" },
	[CLASS_INTERRUPT] = { "interrupt", "interrupts and exceptions" },
	[CLASS_PATCHED] = { "patched", "code that exists only at run time" },
	[CLASS_UNDECODED] = { "undecoded", "functions that do not decode" },
	[CLASS_MISMATCHED] = { "mismatched", "not matching the binary's code" },
	[CLASS_INVALID] = { "invalid", "empty, duplicated or speculative" },
	[CLASS_FILTERED] = { "filtered", "other processes, events or guests" },
	[CLASS_UNKNOWN] = { "unknown", "unknown addresses" },
};

void branch_counts_deinit(struct branch_counts *counts)
{
	vec_free(&counts->branches);
	vec_free(&counts->ranges);
	vec_free(&counts->samples);
	free(counts->event);
}

void branch_stats_add(struct branch_stats *sum, const struct branch_stats *part)
{
	for (int class = 0; class < CLASS_COUNT; class ++)
		sum->classes[class] += part->classes[class];
	sum->ranges += part->ranges;
	sum->ranges_used += part->ranges_used;
}

uint64_t branch_stats_total(const struct branch_stats *stats)
{
	uint64_t total = 0;

	for (int class = 0; class < CLASS_COUNT; class ++)
		total += stats->classes[class];
	return total;
}

const char *branch_class_key(enum branch_class class)
{
	return class_names[class].key;
}

const char *branch_class_label(enum branch_class class)
{
	return class_names[class].label;
}

enum branch_class class_of_location(uint64_t location)
{
	switch (location) {
	case LOCATION_USER:
		return CLASS_USER_SPACE;
	case LOCATION_KERNEL:
	case LOCATION_VMLINUX:
		return CLASS_KERNEL;
	case LOCATION_OTHER_OBJECT:
		return CLASS_OTHER_OBJECT;
	case LOCATION_MODULE:
		return CLASS_MODULE;
	case LOCATION_BPF:
		return CLASS_BPF;
	case LOCATION_TRAMPOLINE:
		return CLASS_PATCHED;
	default:
		return CLASS_UNKNOWN;
	}
}
