// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The QEMU plugin: feeds the tracer between the guest's markers. Each argument but period=N names a
 * descriptor:
 *
 *   counts     gets a struct emulator_counts. It is written last, and only if all went well
 *   progress   holds the same while the workload runs
 *   samples    gets the branch stacks, if the period is not 0
 *   branches   gets the slots of a histogram of every branch; optional
 *   monitor    see disk.h; optional
 */
#include <unistd.h>

#include "kprof/vm/plugin/cpus.h"
#include "kprof/vm/plugin/disk.h"
#include "kprof/vm/tracer.h"

#define PROGRESS_INSNS (1 << 22)
#define LONGEST_INSN 15

/* The instructions of one translation block. They are freed when QEMU flushes its code. */
struct traced_block {
	struct traced_block *older;
	struct traced_insn insns[];
};

/* This is global because most of QEMU's callbacks get no context pointer. */
static struct {
	uint64_t id;
	int api_version;
	int counts_fd, progress_fd;
	FILE *samples, *branches;
	uint64_t period;
	enum marker awaited;
	unsigned int pauses; /* that have not been resumed */
	bool held;
	unsigned int cpu; /* that runs the current translation block */
	bool ignores[GUEST_ALL_CPUS];
	struct traced_block *blocks;
	struct histogram exact;
	struct tracer tracer;
} plugin;

int qemu_plugin_version = PLUGIN_VERSION_PLACEHOLDER;

static void subscribe(void);

static void write_branches(void)
{
	const struct histogram *exact = &plugin.exact;

	for (size_t i = 0; i <= exact->mask; i++)
		if (exact->slots[i].count)
			fwrite(&exact->slots[i], sizeof(*exact->slots), 1, plugin.branches);
	vec_for_each(slot, &exact->full)
		fwrite(slot, sizeof(*slot), 1, plugin.branches);
}

static bool flushes(FILE *stream)
{
	return !stream || (fflush(stream) == 0 && !ferror(stream));
}

static void write_results(void)
{
	struct emulator_counts counts = tracer_finish(&plugin.tracer);

	if (plugin.branches)
		write_branches();
	if (!flushes(plugin.samples) || !flushes(plugin.branches) ||
	    write(plugin.counts_fd, &counts, sizeof(counts)) < 0)
		perror(PLUGIN_ERROR);
	memset(plugin.ignores, true, sizeof(plugin.ignores));
}

/* When a signal ends QEMU during the workload, it stops the CPUs and exits in good order. */
__attribute__((destructor)) static void keep_results(void)
{
	if (plugin.awaited == MARKER_STOP)
		write_results();
}

/*
 * A reset makes QEMU translate all code again. So the callback on each instruction exists only from
 * MARKER_WATCH to MARKER_STOP, and the rest of the boot runs at full speed.
 */
static void next_phase(enum marker marker)
{
	if (marker != plugin.awaited)
		return;
	plugin.awaited++;
	if (marker == MARKER_START) {
		tracer_start(&plugin.tracer, plugin.samples, plugin.period,
			     plugin.branches ? &plugin.exact : NULL);
		return;
	}
	if (marker == MARKER_STOP)
		write_results();
	qemu_plugin_reset(plugin.id, subscribe, NULL);
}

static void on_marker(unsigned int cpu, void *data)
{
	enum marker marker = *(const enum marker *)data;

	if (marker <= MARKER_STOP) {
		next_phase(marker);
		return;
	}
	if (marker == MARKER_PAUSE)
		plugin.pauses++;
	else if (marker == MARKER_RESUME && plugin.pauses)
		plugin.pauses--;
	else if (marker == MARKER_HOLD || marker == MARKER_RELEASE)
		plugin.held = marker == MARKER_HOLD;
	else if (marker == MARKER_IGNORE_CPU)
		plugin.ignores[running_cpu(cpu)] = true;
	tracer_skip(&plugin.tracer);
}

static void on_insn(unsigned int cpu, void *insn)
{
	struct tracer *tracer = &plugin.tracer;

	(void)cpu;
	if (plugin.pauses || plugin.held || plugin.ignores[plugin.cpu])
		return;
	tracer_step(tracer, &tracer->cpus[plugin.cpu], insn);
	if (tracer->clock % PROGRESS_INSNS == 0 &&
	    pwrite(plugin.progress_fd, &tracer->counts, sizeof(tracer->counts), 0) < 0)
		perror(PLUGIN_ERROR);
}

static void on_first_insn(unsigned int cpu, void *insn)
{
	plugin.cpu = running_cpu(cpu);
	on_insn(cpu, insn);
}

static size_t read_insn(const struct qemu_plugin_insn *insn, uint8_t bytes[LONGEST_INSN])
{
	size_t size = MIN(qemu_plugin_insn_size(insn), LONGEST_INSN);

	if (plugin.api_version >= QEMU_VERSION_THAT_COPIES)
		return qemu_insn_copy(insn, bytes, size);
	memcpy(bytes, qemu_insn_bytes(insn), size);
	return size;
}

static void watch_for_marker(struct qemu_plugin_insn *insn, const uint8_t *bytes, size_t size)
{
	static const uint8_t prefix[] = { MARKER_PREFIX };
	static enum marker markers[MARKERS_END];

	if (size != sizeof(prefix) + 1 || memcmp(bytes, prefix, sizeof(prefix)) != 0)
		return;

	uint8_t marker = bytes[sizeof(prefix)];

	if (marker < MARKER_WATCH || marker >= MARKERS_END)
		return;
	markers[marker] = marker;
	qemu_plugin_register_vcpu_insn_exec_cb(insn, on_marker, cpus_callback_flags(),
					       &markers[marker]);
}

static struct traced_insn *add_block(size_t count)
{
	struct traced_block *block = xcalloc(1, sizeof(*block) + count * sizeof(*block->insns));

	block->older = plugin.blocks;
	plugin.blocks = block;
	return block->insns;
}

static void on_translation(struct qemu_plugin_tb *block, void *data)
{
	size_t count = qemu_plugin_tb_n_insns(block);
	bool tracing = plugin.awaited == MARKER_START || plugin.awaited == MARKER_STOP;
	struct traced_insn *traced = tracing ? add_block(count) : NULL;

	(void)data;
	for (size_t i = 0; i < count; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		uint8_t bytes[LONGEST_INSN];
		size_t size = read_insn(insn, bytes);

		watch_for_marker(insn, bytes, size);
		disk_watch(insn, bytes, size);
		if (!traced)
			continue;
		traced[i] = tracer_classify(qemu_plugin_insn_vaddr(insn), bytes, size);
		traced[i].ends_block = i == count - 1;
		qemu_plugin_register_vcpu_insn_exec_cb(
			insn, i ? on_insn : on_first_insn,
			i ? QEMU_CALLBACK_READS_NO_REGISTERS : cpus_callback_flags(), &traced[i]);
	}
}

static void on_translation_with_id(uint64_t id, struct qemu_plugin_tb *block)
{
	(void)id;
	on_translation(block, NULL);
}

static void on_flush(void)
{
	while (plugin.blocks) {
		struct traced_block *older = plugin.blocks->older;

		free(plugin.blocks);
		plugin.blocks = older;
	}
}

static void subscribe(void)
{
	union qemu_translation_callback callback = { .with_id = on_translation_with_id };

	if (plugin.api_version >= QEMU_VERSION_WITH_DATA)
		callback.with_data = on_translation;
	qemu_plugin_register_vcpu_tb_trans_cb(plugin.id, callback, NULL);
	qemu_plugin_register_flush_cb(plugin.id, on_flush, NULL);
}

/* The number in the argument that starts with @name, or 0. */
static uint64_t argument(int argc, char **argv, const char *name)
{
	for (int i = 0; i < argc; i++)
		if (starts_with(argv[i], name))
			return strtoull(argv[i] + strlen(name), NULL, 10);
	return 0;
}

int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv)
{
	int branches_fd = argument(argc, argv, "branches=");
	int monitor_fd = argument(argc, argv, "monitor=");

	plugin.id = id;
	plugin.api_version = info->version;
	plugin.awaited = MARKER_WATCH;
	cpus_init(info->version);
	plugin.counts_fd = argument(argc, argv, "counts=");
	plugin.progress_fd = argument(argc, argv, "progress=");
	plugin.period = argument(argc, argv, "period=");
	plugin.samples = plugin.period ? fdopen(argument(argc, argv, "samples="), "w") : NULL;
	plugin.branches = branches_fd ? fdopen(branches_fd, "w") : NULL;
	if ((plugin.period && !plugin.samples) || (branches_fd && !plugin.branches) ||
	    (monitor_fd && !disk_init(monitor_fd, info->version)))
		return -1;
	histogram_init(&plugin.exact);
	subscribe();
	return 0;
}
