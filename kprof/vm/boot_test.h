/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The boot test, of one kernel or of two side by side. */
#pragma once

#include "kprof/vm/run.h"

#define BOOT_TEST_MAX_KERNELS 2

/* Zero-initialise it, open @count kernels, and run it. */
struct boot_test {
	struct bzimage kernels[BOOT_TEST_MAX_KERNELS];
	struct vm_run runs[BOOT_TEST_MAX_KERNELS];
	int count;
};

/*
 * Boots the kernels in parallel, and fails as vm_run() does. KASLR being off is a problem too. To
 * be sure of that, a kernel may be booted again with the next seed.
 */
MUST_CHECK struct error *boot_test_run(struct boot_test *test, const struct vm_machine *machine,
				       const struct guest_config *config);
/* The refusal for the first problem, or NULL if every kernel passed. */
MUST_CHECK struct error *boot_test_verdict(const struct boot_test *test);
void boot_test_deinit(struct boot_test *test);
