/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the guest is to do. It learns that from files in its initramfs. */
#pragma once

#include "kprof/vm/bzimage.h"
#include "kprof/vm/initramfs.h"
#include "kprof/vm/probes.h"

/* The strings are borrowed. */
struct guest_config {
	char *const *command;	    /* if NULL and there is no client, the built-in workload runs */
	const char *setup, *client; /* shell commands, or NULL */
	bool paused;		    /* counting waits for kprof-start */
	uint64_t duration;	    /* in microseconds of the guest's clock; 0 for no limit */
	bool brief;		    /* the built-in workload is only to test the kernel */
	VEC(const char *) files;    /* from --add */
	VEC(const char *) modules;  /* files, or names for modprobe */
	const char *module_directory; /* if NULL, it is looked for when it is needed */
	const char *initrd;	      /* the user's initramfs, which holds the command; or NULL */
	bool on_disk;		      /* the command is in the machine's disk image */

	bool boot_test;		 /* also load a module if none is given, trace, unwind and probe */
	bool without_kaslr;	 /* the boot test does not require KASLR */
	VEC(const char *) skips; /* names of steps to leave out */
	struct probe_plan probes;
};

/* Fills the empty @root with init, its instructions, and all files that the workload needs. */
MUST_CHECK struct error *guest_config_write(const struct guest_config *config, uint64_t cpus,
					    const struct bzimage *kernel, struct initramfs *root);
void guest_config_deinit(struct guest_config *config);
