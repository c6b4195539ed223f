// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/run.h"

#include "kprof/vm/problems.h"

#define BASE_MEMORY_MIB 512
#define MEMORY_STEP_MIB 64
/* A generous guess at how much a compressed initramfs grows. */
#define COMPRESSION_RATIO 4

struct error *vm_run_check_results(const struct vm_run *run)
{
	if (run->machine.counts && !run->counts)
		return error_failed("%s: the plugin counted nothing", run->machine.qemu);
	if (!run->report.kernel.start || !run->report.release)
		return error_remedy(error_failed("%s: the guest cannot tell where its kernel is",
						 run->kernel->path),
				    "build it with CONFIG_KALLSYMS and CONFIG_PROC_FS");
	return NULL;
}

static struct error *read_results(struct vm_run *run)
{
	const struct input *streams = run->output.streams;

	console_parse(&run->console, &streams[MACHINE_CONSOLE]);
	guest_report_parse(&run->report, &streams[MACHINE_REPORT]);
	if (streams[MACHINE_COUNTS].size == sizeof(*run->counts))
		run->counts = (const struct emulator_counts *)streams[MACHINE_COUNTS].data;
	run->slide = run->report.kernel.start - run->kernel->linked_text;
	vm_find_problems(run);
	if (run->problems.len || run->output.stopped)
		return NULL;
	TRY(vm_run_check_results(run));

	/* A console without problems proves nothing if a part of it is missing. */
	const char *gap = console_gap(&run->console);

	if (gap)
		vm_add_problem(run, PROBLEM_CONSOLE, NO_CONSOLE_LINE,
			       xasprintf("%s, so a warning could have gone unseen", gap));
	return NULL;
}

/* do_populate_rootfs() in init/initramfs.c only prints a message, and the boot goes on. */
static struct error *check_unpacking(const struct vm_run *run, const char *initrd)
{
	vec_for_each(line, &run->console.lines)
		if (initrd && line->from_kernel &&
		    (starts_with(line->text, "Initramfs unpacking failed") ||
		     starts_with(line->text, "rootfs image is not initramfs")))
			return error_remedy(
				error_failed("%s: the kernel says: %s", initrd, line->text),
				"give a cpio archive in a compression that the kernel has "
				"(CONFIG_RD_*), and if it is large raise --memory");
	return NULL;
}

/* The probes' offsets are right only for the vmlinux that they were taken from. */
static struct error *check_probed_kernel(const struct vm_run *run, const struct probe_plan *probes)
{
	const struct mapped_code *text = &run->report.kernel;
	size_t size = MIN(text->id.size, probes->build_id.len);

	if (size && memcmp(text->id.bytes, probes->build_id.at, size) != 0)
		return error_remedy(error_failed("%s: has another build-id than %s", probes->path,
						 run->kernel->path),
				    "give the vmlinux that this bzImage was made from");
	return NULL;
}

/*
 * The guest holds both the archive and its files while it unpacks them, and
 * shmem_default_max_blocks() in mm/shmem.c lets the files fill only half of the memory. So the
 * guest gets three times their size.
 */
static uint64_t default_memory(const struct initramfs *root)
{
	uint64_t mib = (root->bytes.len + root->compressed_size * (COMPRESSION_RATIO - 1)) >> 20;

	return BASE_MEMORY_MIB + 3 * (mib - mib % MEMORY_STEP_MIB);
}

struct error *vm_run(struct vm_run *run, const struct vm_machine *machine,
		     const struct bzimage *kernel, const struct guest_config *config)
{
	CLEANUP(initramfs_deinit) struct initramfs root = { 0 };

	*run = (struct vm_run){ .kernel = kernel, .machine = *machine };
	TRY(guest_config_write(config, machine->cpus, kernel, &root));
	if (!machine->memory)
		run->machine.memory = default_memory(&root);
	TRY(machine_run(&run->machine, kernel, &root.bytes, &run->output));
	TRY(read_results(run));
	TRY(check_unpacking(run, config->initrd));
	return check_probed_kernel(run, &config->probes);
}

void vm_run_deinit(struct vm_run *run)
{
	vec_for_each(problem, &run->problems)
		free(problem->message);
	vec_free(&run->problems);
	guest_report_deinit(&run->report);
	console_deinit(&run->console);
	machine_output_deinit(&run->output);
}
