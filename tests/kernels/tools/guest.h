/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A kernel's code as it was in a guest's memory. Addresses are those of the link. */
#pragma once

#include "kprof/object/object.h"

struct guest {
	struct object kernel;
	struct input snapshot;
	uint64_t slide;
	uint64_t start, end; /* of .text */
	uint8_t *text;
	/* In the optimised guest: the unoptimised one, which gives all names, and the way there. */
	const struct guest *original;
	const struct addr_map *map;
};

MUST_CHECK struct error *guest_open(struct guest *guest, const char *vmlinux, const char *snapshot);
void guest_close(struct guest *guest);

static inline bool guest_holds(const struct guest *guest, uint64_t addr)
{
	return addr >= guest->start && addr < guest->end;
}

/* Both are for addresses within .text. */
static inline uint8_t *in_memory(const struct guest *guest, uint64_t addr)
{
	return guest->text + (addr - guest->start);
}

static inline const uint8_t *in_file(const struct guest *guest, uint64_t addr)
{
	return guest->kernel.text->data + (addr - guest->start);
}

/* decode_memory() also reads code outside .text, which the kernel generated while it ran. */
bool decode_memory(const struct guest *guest, uint64_t addr, struct insn *insn);
bool decode_file(const struct guest *guest, uint64_t addr, struct insn *insn);

/* A site that the boot may replace with several instructions. */
struct patch_window {
	uint64_t addr;
	size_t length;
	int reg; /* of a retpoline, or -1 */
};

/* What the window holds, in words that do not depend on its address or register. To be freed. */
char *window_form(const struct guest *guest, struct patch_window window);
