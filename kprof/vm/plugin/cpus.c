// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/plugin/cpus.h"

#include "kprof/vm/plugin/api.h"
#include "kprof/vm/protocol.h"
#include "lib/base/cursor.h"

static bool index_is_wrong;
static struct qemu_plugin_register *gs_base, *swapped_gs_base;
static struct glib_array *value;
static uint64_t bases[GUEST_ALL_CPUS];
static unsigned int base_count;

void cpus_init(int api_version)
{
	index_is_wrong = api_version >= QEMU_VERSION_WITH_WRONG_INDEX;
}

int cpus_callback_flags(void)
{
	return index_is_wrong ? QEMU_CALLBACK_READS_REGISTERS : QEMU_CALLBACK_READS_NO_REGISTERS;
}

static void find_registers(void)
{
	struct glib_array *list = qemu_plugin_get_registers();
	size_t stride = g_array_get_element_size(list);

	for (size_t i = 0; i < list->length; i++) {
		const struct qemu_register_entry *entry = (const void *)(list->data + i * stride);

		if (strcmp(entry->name, "gs_base") == 0)
			gs_base = entry->handle;
		else if (strcmp(entry->name, "k_gs_base") == 0)
			swapped_gs_base = entry->handle;
	}
	value = g_byte_array_new();
}

/* Returns 0 unless the register holds an address of the kernel. */
static uint64_t kernel_address_in(struct qemu_plugin_register *handle)
{
	value->length = 0;
	qemu_plugin_read_register(handle, value);
	return value->length == sizeof(uint64_t) && load_u64(value->data) >> 63 ?
		       load_u64(value->data) :
		       0;
}

unsigned int running_cpu(unsigned int index)
{
	if (!index_is_wrong)
		return MIN(index, GUEST_ALL_CPUS - 1);
	if (!value)
		find_registers();

	/* In user space, SWAPGS has put the kernel's base aside. */
	uint64_t base = kernel_address_in(gs_base) ?: kernel_address_in(swapped_gs_base);

	for (unsigned int cpu = 0; cpu < base_count; cpu++)
		if (bases[cpu] == base)
			return cpu;
	if (base_count < GUEST_ALL_CPUS)
		bases[base_count++] = base;
	return base_count - 1;
}
