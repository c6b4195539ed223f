// SPDX-License-Identifier: GPL-2.0-or-later
/* The plugin's view of which CPU runs, against a stand-in for QEMU's registers. */
#include <setjmp.h>

#include "kprof/vm/plugin/cpus.c" /* NOLINT(bugprone-suspicious-include) */

#include <cmocka.h>

static uint64_t registers[2], contents;

struct glib_array *g_byte_array_new(void)
{
	static struct glib_array array = { .data = (uint8_t *)&contents };

	return &array;
}

unsigned int g_array_get_element_size(struct glib_array *array)
{
	(void)array;
	return sizeof(struct qemu_register_entry);
}

struct glib_array *qemu_plugin_get_registers(void)
{
	static struct qemu_register_entry entries[] = { { NULL, "rax" },
							{ (void *)&registers[0], "gs_base" },
							{ (void *)&registers[1], "k_gs_base" } };
	static struct glib_array list = { (uint8_t *)entries, ARRAY_SIZE(entries) };

	return &list;
}

void qemu_plugin_read_register(struct qemu_plugin_register *handle, struct glib_array *array)
{
	contents = load_u64(handle);
	array->length += sizeof(contents);
}

static unsigned int cpu_with(uint64_t base, uint64_t swapped)
{
	registers[0] = base;
	registers[1] = swapped;
	return running_cpu(5);
}

static void only_old_versions_of_qemu_are_believed(void **state)
{
	const uint64_t first = 0xffff888000000000, second = first + 0x100000;

	(void)state;
	cpus_init(1);
	assert_int_equal(cpu_with(first, 0), 5);
	cpus_init(4);
	assert_int_equal(cpu_with(first, 0), 0);
	assert_int_equal(cpu_with(second, 0x7f0000000000), 1);
	assert_int_equal(cpu_with(0x7f0000000000, first), 0);
	assert_int_equal(cpu_with(0, second), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		only_old_versions_of_qemu_are_believed) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
