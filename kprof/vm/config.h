/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the guest is to do. It learns that from files in its initramfs. */
#pragma once

#include "kprof/vm/bzimage.h"
#include "kprof/vm/initramfs.h"
#include "kprof/vm/probes.h"

/* The strings are borrowed. */
struct guest_config {
	char *const *command;	      /* NULL for the built-in workload */
	VEC(const char *) files;      /* from --add */
	VEC(const char *) modules;    /* files, or names for modprobe */
	const char *module_directory; /* if NULL, it is looked for when it is needed */
	const char *initrd;	      /* the user's initramfs, which holds the command; or NULL */
	bool on_disk;		      /* the command is in the machine's disk image */

	bool boot_test;		 /* also load a module if none is given, trace, unwind and probe */
	bool without_kaslr;	 /* the boot test does not require KASLR */
	VEC(const char *) skips; /* names of steps to leave out */
	struct probe_plan probes;
};

/* Fills the empty @root with init, its instructions, and all files that the workload needs. */
MUST_CHECK struct error *guest_config_write(const struct guest_config *config,
					    const struct bzimage *kernel, struct initramfs *root);
void guest_config_deinit(struct guest_config *config);
