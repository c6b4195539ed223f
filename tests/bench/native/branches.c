// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A plugin for qemu-user. Between the workload's markers, it prints a line on standard error for
 * every taken branch: its source, its target, and the source of the next taken branch.
 */
#include <inttypes.h>

#include "kprof/vm/plugin/api.h"
#include "kprof/vm/protocol.h"
#include "kprof/vm/tracer.h"

int qemu_plugin_version = 1;

static struct {
	bool counting;
	struct traced_insn last;
	struct recorded_branch pending; /* printed once the next branch is known */
} trace;

static void on_marker(unsigned int cpu, void *start)
{
	(void)cpu;
	trace.counting = start;
	trace.last.kind = TRACED_PLAIN;
	trace.pending.to = 0;
}

static void on_insn(unsigned int cpu, void *data)
{
	const struct traced_insn *insn = data, *last = &trace.last;

	/* The other threads of User Mode Linux only wait for the host. */
	if (cpu != 0 || !trace.counting)
		return;
	if (insn->address != last->address + last->size && last->kind != TRACED_REPEATED) {
		bool by_signal = last->kind == TRACED_PLAIN || last->kind == TRACED_SYSCALL;

		if (trace.pending.to && !by_signal)
			fprintf(stderr, "T %" PRIx64 " %" PRIx64 " %" PRIx64 "\n",
				trace.pending.from, trace.pending.to, last->address);
		trace.pending.from = last->address;
		trace.pending.to = by_signal ? 0 : insn->address;
	}
	trace.last = *insn;
}

static void on_translation(uint64_t id, struct qemu_plugin_tb *block)
{
	static const uint8_t prefix[] = { MARKER_PREFIX };

	(void)id;
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		const uint8_t *bytes = qemu_insn_bytes(insn);
		size_t size = qemu_plugin_insn_size(insn);
		struct traced_insn *traced = xcalloc(1, sizeof(*traced));
		bool marker =
			size == sizeof(prefix) + 1 && memcmp(bytes, prefix, sizeof(prefix)) == 0;

		*traced = tracer_classify(qemu_plugin_insn_vaddr(insn), bytes, size);
		qemu_plugin_register_vcpu_insn_exec_cb(
			insn, marker ? on_marker : on_insn, QEMU_CALLBACK_READS_NO_REGISTERS,
			marker && bytes[sizeof(prefix)] != MARKER_START ? NULL : traced);
	}
}

int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv)
{
	(void)argc;
	(void)argv;
	if (info->version >= QEMU_VERSION_THAT_COPIES)
		return -1;
	qemu_plugin_register_vcpu_tb_trans_cb(
		id, (union qemu_translation_callback){ on_translation }, NULL);
	return 0;
}
