// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/plugin/disk.h"

#include <stdio.h>

#include "lib/base/util.h"

#define PAGE_BYTES 4096

static FILE *monitor;
static bool leaks_callbacks, negotiated, ending;

bool disk_init(int monitor_fd, int api_version)
{
	leaks_callbacks = api_version < 2;
	monitor = fdopen(monitor_fd, "r");
	return monitor;
}

/* Sends a command, and reads up to its answer. Other lines are events. */
static void ask(const char *command)
{
	char line[1024];

	dprintf(fileno(monitor), "%s\n", command);
	while (fgets(line, sizeof(line), monitor) && !strstr(line, "\"SHUTDOWN\""))
		if (starts_with(line, "{\"return\"") || starts_with(line, "{\"error\""))
			return;
	/* QEMU is ending, and waits for this CPU. */
	ending = true;
}

static void on_store(unsigned int cpu, uint32_t access, uint64_t address, void *data)
{
	const struct qemu_plugin_hwaddr *place = qemu_plugin_get_hwaddr(access, address);

	(void)cpu;
	(void)data;
	if (ending || !place || !qemu_plugin_hwaddr_is_io(place) ||
	    !starts_with(qemu_plugin_hwaddr_device_name(place), "virtio-pci-notify-virtio-blk"))
		return;
	if (!negotiated)
		ask("{\"execute\": \"qmp_capabilities\"}");
	negotiated = true;
	/* qmp_transaction() in QEMU's blockdev.c first waits for all requests to complete. */
	ask("{\"execute\": \"transaction\", \"arguments\": {\"actions\": []}}");
}

/*
 * QEMU 7.2 keeps using the memory callbacks of an instruction that reaches the end of its page,
 * even after it has freed them (translator_loop() in accel/tcg/translator.c), and then aborts.
 */
static bool would_leak(uint64_t address, size_t size)
{
	return leaks_callbacks && address % PAGE_BYTES + size >= PAGE_BYTES;
}

/* vp_notify() in drivers/virtio/virtio_pci_common.c moves a 16-bit register to memory. */
void disk_watch(struct qemu_plugin_insn *insn, const uint8_t *bytes, size_t size)
{
	size_t opcode = size > 2 && (bytes[1] & 0xf0) == 0x40 ? 2 : 1;
	uint64_t address = qemu_plugin_insn_vaddr(insn);

	if (monitor && size > opcode && bytes[0] == 0x66 && bytes[opcode] == 0x89 &&
	    address >> 63 && !would_leak(address, size))
		qemu_plugin_register_vcpu_mem_cb(insn, on_store, QEMU_CALLBACK_READS_NO_REGISTERS,
						 QEMU_MEMORY_WRITES, NULL);
}
