// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The QEMU plugin: feeds the tracer between the guest's markers. Its arguments are counts=FD and,
 * to sample, samples=FD and period=N. The counts are written last, and only if all went well.
 */
#include <unistd.h>

#include "kprof/vm/plugin/api.h"
#include "kprof/vm/protocol.h"
#include "kprof/vm/tracer.h"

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
	int counts_fd;
	FILE *samples;
	uint64_t period;
	enum marker awaited;
	unsigned int pauses; /* that have not been resumed */
	struct traced_block *blocks;
	struct tracer tracer;
} plugin;

int qemu_plugin_version;

/* QEMU reads the version before it calls the plugin. QEMU 7 takes at most 1, QEMU 9 at least 2. */
__attribute__((constructor)) static void choose_version(void)
{
	qemu_plugin_version = qemu_plugin_num_vcpus ? 2 : 1;
}

static void subscribe(uint64_t id);

static void write_counts(void)
{
	struct emulator_counts counts = tracer_finish(&plugin.tracer);

	if ((plugin.samples && (fflush(plugin.samples) != 0 || ferror(plugin.samples))) ||
	    write(plugin.counts_fd, &counts, sizeof(counts)) < 0)
		perror(PLUGIN_ERROR);
	plugin.tracer.samples = NULL;
}

/*
 * A reset makes QEMU translate all code again. So the callback on each instruction exists only from
 * MARKER_WATCH to MARKER_STOP, and the rest of the boot runs at full speed.
 */
static void on_marker(unsigned int cpu, void *data)
{
	enum marker marker = *(const enum marker *)data;

	(void)cpu;
	if (marker != plugin.awaited)
		return;
	plugin.awaited++;
	if (marker == MARKER_START) {
		tracer_start(&plugin.tracer, plugin.samples, plugin.period);
		return;
	}
	if (marker == MARKER_STOP)
		write_counts();
	qemu_plugin_reset(plugin.id, subscribe);
}

static void on_pause(unsigned int cpu, void *data)
{
	(void)cpu;
	if (*(const enum marker *)data == MARKER_PAUSE)
		plugin.pauses++;
	else if (plugin.pauses)
		plugin.pauses--;
	tracer_skip(&plugin.tracer);
}

static void on_insn(unsigned int cpu, void *insn)
{
	(void)cpu;
	if (!plugin.pauses)
		tracer_step(&plugin.tracer, insn);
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
	static const enum marker markers[] = { MARKER_WATCH, MARKER_START, MARKER_STOP,
					       MARKER_PAUSE, MARKER_RESUME };

	if (size != sizeof(prefix) + 1 || memcmp(bytes, prefix, sizeof(prefix)) != 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(markers); i++)
		if (bytes[sizeof(prefix)] == markers[i])
			qemu_plugin_register_vcpu_insn_exec_cb(
				insn, markers[i] <= MARKER_STOP ? on_marker : on_pause,
				QEMU_CALLBACK_READS_NO_REGISTERS, (void *)&markers[i]);
}

static struct traced_insn *add_block(size_t count)
{
	struct traced_block *block = xcalloc(1, sizeof(*block) + count * sizeof(*block->insns));

	block->older = plugin.blocks;
	plugin.blocks = block;
	return block->insns;
}

static void on_translation(uint64_t id, struct qemu_plugin_tb *block)
{
	size_t count = qemu_plugin_tb_n_insns(block);
	struct traced_insn *traced = plugin.awaited == MARKER_WATCH ? NULL : add_block(count);

	(void)id;
	for (size_t i = 0; i < count; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		uint8_t bytes[LONGEST_INSN];
		size_t size = read_insn(insn, bytes);

		watch_for_marker(insn, bytes, size);
		if (!traced)
			continue;
		traced[i] = tracer_classify(qemu_plugin_insn_vaddr(insn), bytes, size);
		traced[i].ends_block = i == count - 1;
		qemu_plugin_register_vcpu_insn_exec_cb(
			insn, on_insn, QEMU_CALLBACK_READS_NO_REGISTERS, &traced[i]);
	}
}

static void on_flush(uint64_t id)
{
	(void)id;
	while (plugin.blocks) {
		struct traced_block *older = plugin.blocks->older;

		free(plugin.blocks);
		plugin.blocks = older;
	}
}

static void subscribe(uint64_t id)
{
	if (plugin.awaited > MARKER_STOP)
		return;
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
	qemu_plugin_register_flush_cb(id, on_flush);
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
	plugin.id = id;
	plugin.api_version = info->version;
	plugin.awaited = MARKER_WATCH;
	plugin.counts_fd = argument(argc, argv, "counts=");
	plugin.period = argument(argc, argv, "period=");
	if (plugin.period) {
		plugin.samples = fdopen(argument(argc, argv, "samples="), "w");
		if (!plugin.samples)
			return -1;
	}
	subscribe(id);
	return 0;
}
