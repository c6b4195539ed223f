/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One run of QEMU: no network device, and a clock that counts instructions. */
#pragma once

#include "kprof/vm/bzimage.h"
#include "lib/base/vec.h"

struct vm_machine {
	const char *qemu;   /* a name or a path */
	const char *cpu;    /* a QEMU model, perhaps with features after commas */
	const char *append; /* for the kernel's command line, or NULL */
	const char *disk;   /* a raw or qcow2 image, which is never changed; or NULL */
	uint64_t cpus;
	bool counts;	  /* load the plugin, which supports only one CPU */
	uint64_t memory;  /* MiB */
	uint64_t timeout; /* seconds of real time */
	uint64_t seed;	  /* decides all of the guest's randomness, KASLR included */
	uint64_t period;  /* taken branches between samples; 0 for no samples */
};

enum machine_stream {
	MACHINE_CONSOLE,
	MACHINE_REPORT,
	MACHINE_WORKLOAD_OUTPUT,
	MACHINE_COUNTS,	 /* a struct emulator_counts, if the workload ended */
	MACHINE_SAMPLES, /* an array of struct branch_stack */
	MACHINE_STREAMS
};

struct machine_output {
	struct input streams[MACHINE_STREAMS];
	bool timed_out;
};

/* Fails only if QEMU itself fails. A guest that crashes or hangs shows in @output. */
MUST_CHECK struct error *machine_run(const struct vm_machine *machine, const struct bzimage *kernel,
				     const byte_vec *initramfs, struct machine_output *output);
void machine_output_deinit(struct machine_output *output);
