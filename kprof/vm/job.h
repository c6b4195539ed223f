/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the guest is to do, and the initramfs that tells it so. */
#pragma once

#include "kprof/vm/bzimage.h"
#include "kprof/vm/initramfs.h"
#include "kprof/vm/probes.h"

/* The strings are borrowed. */
struct guest_job {
	char *const *command; /* NULL for the built-in workload */
	VEC(const char *) files;
	VEC(const char *) modules; /* files, or names for modprobe */
	const char *module_folder; /* or NULL, to look for it when it is needed */
	const char *initrd;	   /* the user's, which then has the command; or NULL */
	bool on_disk;		   /* the command is on the machine's disk */

	bool boot_test; /* load a module even if none is given, trace, unwind and probe */
	bool without_kaslr;
	VEC(const char *) skips; /* steps */
	struct probe_plan probes;
};

MUST_CHECK struct error *guest_job_pack(const struct guest_job *job, const struct bzimage *kernel,
					struct initramfs *root);
