/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One run of QEMU: a machine that reaches nothing outside, with a clock that counts instructions.
 */
#pragma once

#include "kprof/vm/bzimage.h"
#include "lib/base/vec.h"

enum machine_stream {
	MACHINE_CONSOLE,
	MACHINE_REPORT,
	MACHINE_WORKLOAD_OUTPUT,
	MACHINE_COUNTS,	  /* a struct emulator_counts, if counting began and has ended */
	MACHINE_PROGRESS, /* the same, from time to time */
	MACHINE_SAMPLES,  /* an array of struct branch_stack */
	MACHINE_BRANCHES, /* the slots of a struct exact_counts */
	MACHINE_STREAMS
};

struct machine_output {
	struct input streams[MACHINE_STREAMS];
	uint64_t seconds; /* of real time */
	bool timed_out;
	bool stopped; /* by the watcher */
};

/* Sees the output so far, about once a second and after a signal. False stops the machine. */
struct machine_watcher {
	bool (*look)(void *context, const struct machine_output *so_far);
	void *context;
};

struct vm_machine {
	const char *qemu;   /* a name or a path */
	const char *cpu;    /* a QEMU model, perhaps with features after commas */
	const char *append; /* for the kernel's command line, or NULL */
	const char *disk; /* a raw or qcow2 image, which is never changed; NULL for an empty one */
	uint64_t cpus;	  /* for the workload */
	bool needs_cpus;  /* it is a problem if the kernel starts fewer */
	bool client_cpu;  /* one more, whose work is not counted */
	bool counts;	  /* load the plugin */
	bool exact;	  /* count each branch by its addresses */
	bool plain_indirect_calls; /* no retpolines, which hide the target from the call site */
	uint64_t memory;	   /* MiB */
	uint64_t timeout;	   /* seconds of real time */
	uint64_t seed;		   /* decides all of the guest's randomness, KASLR included */
	uint64_t period;	   /* taken branches between samples; 0 for no samples */
	struct machine_watcher watcher; /* optional */
};

/* Fails only if QEMU itself fails. A guest that crashes or hangs shows in @output. */
MUST_CHECK struct error *machine_run(const struct vm_machine *machine, const struct bzimage *kernel,
				     const byte_vec *initramfs, struct machine_output *output);
void machine_output_deinit(struct machine_output *output);
