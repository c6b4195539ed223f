// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A kernel module with three files in /sys/module/provoke/parameters. A write to "warnings" misuses
 * some hot functions in ways that they answer with a WARN and nothing worse. After one to "cold",
 * the module itself warns at the first trace event that comes from within a cold part. One to
 * "crash" gives a hot function a bad pointer.
 */
#include <linux/fs.h>
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/stacktrace.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

static void misuse_inodes(void)
{
	static struct super_block super;
	static struct inode inode = { .i_sb = &super };

	inc_nlink(&inode);
	drop_nlink(&inode);
	drop_nlink(&inode);
	ihold(&inode);
}

static void misuse_allocators(void)
{
	static volatile size_t too_much = INT_MAX + 1UL;

	if (alloc_pages(GFP_KERNEL, 20))
		pr_err("provoke: got 4 GiB\n");
	kvfree(kvmalloc(too_much, GFP_KERNEL));
}

static void misuse_files(void)
{
	struct file *file = filp_open("/dev/null", O_WRONLY, 0);
	char byte = 0;
	struct kvec vector = { &byte, 1 };
	struct iov_iter iterator;
	loff_t offset = 0;

	iov_iter_kvec(&iterator, WRITE, &vector, 1, 1);
	iov_iter_revert(&iterator, MAX_RW_COUNT + 1UL);
	if (copy_to_iter(&byte, 1, &iterator))
		pr_info("provoke: copied into a source\n");
	if (!IS_ERR(file)) {
		kernel_read(file, &byte, 1, &offset);
		filp_close(file, NULL);
	}
}

static void never_runs(struct work_struct *work)
{
}

static void misuse_work_queues(void)
{
	static DECLARE_WORK(work, never_runs);
	static LIST_HEAD(another_list);

	list_add(&work.entry, &another_list);
	schedule_work(&work);
}

static int provoke(const char *value, const struct kernel_param *parameter)
{
	misuse_inodes();
	misuse_allocators();
	misuse_files();
	misuse_work_queues();
	return 0;
}

static int on_event(struct kprobe *probe, struct pt_regs *registers)
{
	static char name[KSYM_SYMBOL_LEN];
	static bool warned;
	unsigned long frames[24];
	unsigned int count = warned ? 0 : stack_trace_save(frames, ARRAY_SIZE(frames), 0);

	while (count-- && !warned) {
		snprintf(name, sizeof(name), "%pB", (void *)frames[count]);
		warned = WARN_ON(strstr(name, ".cold."));
	}
	return 0;
}

static int watch_cold_parts(const char *value, const struct kernel_param *parameter)
{
	static struct kprobe probe = { .symbol_name = "trace_event_buffer_reserve",
				       .pre_handler = on_event };

	return register_kprobe(&probe);
}

static int crash(const char *value, const struct kernel_param *parameter)
{
	iput(ZERO_SIZE_PTR);
	return 0;
}

module_param_call(crash, crash, NULL, NULL, 0200);
module_param_call(cold, watch_cold_parts, NULL, NULL, 0200);
module_param_call(warnings, provoke, NULL, NULL, 0200);
MODULE_DESCRIPTION("Warnings from hot functions, for kprof's kernel matrix");
MODULE_LICENSE("GPL");
