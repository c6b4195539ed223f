// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/boot_test.h"

#include "kprof/vm/problems.h"
#include "lib/base/parallel.h"

/* One of about 500 slides is 0, so a working KASLR draws it three times in one of 10^8 tests. */
#define KASLR_DRAWS 3

struct boot_workers {
	struct boot_test *test;
	const struct vm_machine *machine;
	const struct guest_config *config;
	struct error *errors[BOOT_TEST_MAX_KERNELS];
};

static bool at_linked_address(const struct vm_run *run)
{
	return run->report.kernel.start && run->slide == 0;
}

/*
 * If a bzImage lacks its relocation list, handle_relocations() in arch/x86/boot/compressed/misc.c
 * has nothing to adjust, and the kernel runs at its link address although KASLR is reported as on.
 * One boot cannot tell that from a random slide of 0, so such a boot is repeated.
 */
static struct error *run_with_kaslr(struct vm_run *run, const struct vm_machine *machine,
				    const struct bzimage *kernel, const struct guest_config *config)
{
	struct vm_machine next = *machine;
	int draws = 0;

	do {
		vm_run_deinit(run);
		TRY(vm_run(run, &next, kernel, config));
		next.seed++;
	} while (++draws < KASLR_DRAWS && at_linked_address(run) && !run->report.kaslr_refused &&
		 !run->problems.len);

	if (run->report.kaslr_refused)
		vm_add_problem(
			run, PROBLEM_KASLR, NO_CONSOLE_LINE,
			xstrdup("KASLR is off, by nokaslr or for lack of CONFIG_RANDOMIZE_BASE"));
	else if (at_linked_address(run) && draws == KASLR_DRAWS)
		vm_add_problem(
			run, PROBLEM_KASLR, NO_CONSOLE_LINE,
			xasprintf("KASLR is off: the kernel ran at its link address in %d boots"
				  " out of %d, as it does without a relocation list",
				  draws, draws));
	return NULL;
}

static void boot_one(void *context, unsigned int i)
{
	struct boot_workers *workers = context;
	struct vm_run *run = &workers->test->runs[i];
	const struct bzimage *kernel = &workers->test->kernels[i];

	if (workers->config->without_kaslr)
		workers->errors[i] = vm_run(run, workers->machine, kernel, workers->config);
	else
		workers->errors[i] = run_with_kaslr(run, workers->machine, kernel, workers->config);
}

struct error *boot_test_run(struct boot_test *test, const struct vm_machine *machine,
			    const struct guest_config *config)
{
	struct boot_workers workers = { .test = test, .machine = machine, .config = config };
	struct error *first = NULL;

	parallel_run(test->count, boot_one, &workers);
	for (int i = 0; i < test->count; i++) {
		if (first)
			error_free(workers.errors[i]);
		else
			first = workers.errors[i];
	}
	return first;
}

struct error *boot_test_verdict(const struct boot_test *test)
{
	for (int i = 0; i < test->count; i++)
		if (test->runs[i].problems.len)
			return vm_problem_error(&test->runs[i], test->runs[i].problems.at);
	return NULL;
}

void boot_test_deinit(struct boot_test *test)
{
	for (int i = 0; i < BOOT_TEST_MAX_KERNELS; i++) {
		vm_run_deinit(&test->runs[i]);
		bzimage_close(&test->kernels[i]);
	}
}
