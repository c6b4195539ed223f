/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the guest is to do, and the initramfs that tells it so. */
#pragma once

#include "kprof/vm/bzimage.h"
#include "kprof/vm/initramfs.h"

/* The strings are borrowed. */
struct guest_job {
	char *const *command; /* NULL for the built-in workload */
	VEC(const char *) files;
	VEC(const char *) modules;
	bool boot_test; /* load a module even if none is given, trace and unwind */
};

MUST_CHECK struct error *guest_job_pack(const struct guest_job *job, const struct bzimage *kernel,
					struct initramfs *root);
