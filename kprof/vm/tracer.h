/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns the instructions that the emulated CPUs execute into the branch stacks and counts that
 * hardware would give for kernel mode. This is part of the QEMU plugin, so it may use only libc.
 * The CPUs take turns on one thread.
 */
#pragma once

#include "kprof/profile/exact.h"
#include "kprof/vm/protocol.h"
#include "lib/perfdata/write.h"

enum traced_kind {
	TRACED_PLAIN,
	TRACED_REPEATED, /* a string instruction, which QEMU starts once for each element */
	TRACED_TRAP,
	TRACED_DIRECT, /* a jump or call */
	TRACED_CONDITIONAL,
	TRACED_INDIRECT, /* returns too */
	TRACED_SYSCALL,
};

struct traced_insn {
	uint64_t address;
	int32_t displacement; /* of a direct or conditional branch */
	uint8_t size;
	uint8_t kind;
	bool ends_block; /* QEMU delivers interrupts only between its translation blocks */
};

struct emulator_counts {
	uint64_t instructions, taken_branches, l1i_misses, itlb_misses;
	uint64_t pages;	    /* of 4 KiB, in which any instruction ran */
	uint64_t hot_pages; /* the fewest of them that hold 99.9% of the instructions */
};

/* The modelled instruction cache: 32 KiB in 64-byte lines, with LRU replacement. */
#define L1I_SETS 64
#define L1I_WAYS 8
/* The modelled instruction TLB: 64 pages of 4 KiB, also with LRU replacement. */
#define ITLB_SETS 16
#define ITLB_WAYS 4
/* The kernel and its modules run in the top 2 GiB. */
#define KERNEL_PAGES (1 << 19)

struct handler_entry {
	uint64_t address;
	bool for_faults; /* and not for interrupts */
};

struct traced_cpu {
	struct traced_insn last;
	struct recorded_branch ring[BRANCH_STACK_DEPTH];
	uint64_t recorded; /* branches put in the ring since it was last emptied */
	uint64_t last_line, l1i[L1I_SETS][L1I_WAYS], itlb[ITLB_SETS][ITLB_WAYS];
};

/* Zero-initialised, it counts and does not sample. */
struct tracer {
	uint64_t clock; /* instructions in any mode */
	struct emulator_counts counts;

	FILE *samples; /* gets a struct branch_stack after every @period branches */
	uint64_t period;
	struct histogram *exact; /* gets every branch, by exact_key(); or NULL */

	struct traced_cpu cpus[GUEST_ALL_CPUS];
	uint64_t page_counts[KERNEL_PAGES]; /* the instructions that ran in each */

	struct handler_entry handlers[256]; /* the IDT's entry points that have been seen */
	size_t handler_count;
};

struct traced_insn tracer_classify(uint64_t address, const uint8_t *bytes, size_t size);
/* Call it as each instruction starts. */
void tracer_step(struct tracer *tracer, struct traced_cpu *cpu, const struct traced_insn *insn);
/* Stops counting pages, and gives the counts since tracer_start(). */
struct emulator_counts tracer_finish(struct tracer *tracer);
/* Says that some instructions are left out here, so that no branch or sample spans the gap. */
void tracer_skip(struct tracer *tracer);
/* Zeroes the counts, and starts to write to those that are not NULL. Known handlers stay known. */
void tracer_start(struct tracer *tracer, FILE *samples, uint64_t period, struct histogram *exact);
