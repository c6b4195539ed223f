// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/branch_counts.h"

static const struct {
	const char *key, *label;
} fates[FATE_COUNT] = {
	[FATE_USED] = { "used", "used" },
	[FATE_USER_SPACE] = { "user_space", "user space" },
	[FATE_KERNEL] = { "kernel", "kernel" },
	[FATE_OTHER_OBJECT] = { "other_object", "other programs and libraries" },
	[FATE_MODULE] = { "module", "modules" },
	[FATE_BPF] = { "bpf", "BPF" },
	[FATE_INTERRUPT] = { "interrupt", "interrupts and exceptions" },
	[FATE_PATCHED] = { "patched", "code that exists only at run time" },
	[FATE_UNDECODED] = { "undecoded", "functions that do not decode" },
	[FATE_MISMATCHED] = { "mismatched", "not fitting the binary's code" },
	[FATE_INVALID] = { "invalid", "empty, duplicated or speculative" },
	[FATE_FILTERED] = { "filtered", "other processes, events or guests" },
	[FATE_UNKNOWN] = { "unknown", "unknown addresses" },
};

void accounts_add(struct accounts *sum, const struct accounts *part)
{
	for (int fate = 0; fate < FATE_COUNT; fate++)
		sum->fates[fate] += part->fates[fate];
	sum->runs += part->runs;
	sum->runs_used += part->runs_used;
}

uint64_t accounts_total(const struct accounts *accounts)
{
	uint64_t total = 0;

	for (int fate = 0; fate < FATE_COUNT; fate++)
		total += accounts->fates[fate];
	return total;
}

const char *fate_key(enum fate fate)
{
	return fates[fate].key;
}

const char *fate_label(enum fate fate)
{
	return fates[fate].label;
}

enum fate fate_of_place(uint64_t place)
{
	switch (place) {
	case PLACE_USER:
		return FATE_USER_SPACE;
	case PLACE_KERNEL:
		return FATE_KERNEL;
	case PLACE_OTHER_OBJECT:
		return FATE_OTHER_OBJECT;
	case PLACE_MODULE:
		return FATE_MODULE;
	case PLACE_BPF:
		return FATE_BPF;
	case PLACE_TRAMPOLINE:
		return FATE_PATCHED;
	default:
		return FATE_UNKNOWN;
	}
}
