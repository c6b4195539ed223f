/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of QEMU's plugin interface that kprof uses. Debian 12 ships no header for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct qemu_plugin_hwaddr;
struct qemu_plugin_tb;
struct qemu_plugin_insn;

/* QEMU's structure goes on after these fields. */
struct qemu_info {
	const char *target_name;
	int oldest_version, version;
};

#define QEMU_CALLBACK_READS_NO_REGISTERS 0
#define QEMU_CALLBACK_READS_REGISTERS 1

#define QEMU_MEMORY_WRITES 2

/*
 * From version 7 (QEMU 11.1), a callback gets @data as its last argument, and no longer the
 * plugin's id as its first. Earlier versions ignore @data.
 */
#define QEMU_VERSION_WITH_DATA 7
union qemu_translation_callback {
	void (*with_id)(uint64_t id, struct qemu_plugin_tb *block);
	void (*with_data)(struct qemu_plugin_tb *block, void *data);
};
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, union qemu_translation_callback callback,
					   void *data);
/* These two callbacks need no argument, so one form serves every version. */
void qemu_plugin_register_flush_cb(uint64_t id, void (*callback)(void), void *data);
/* Soon afterwards, QEMU drops all translated code and all callbacks, then calls @callback. */
void qemu_plugin_reset(uint64_t id, void (*callback)(void), void *data);

void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn,
					    void (*callback)(unsigned int, void *), int flags,
					    void *data);
/* @callback runs after the access. */
void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn *insn,
				      void (*callback)(unsigned int, uint32_t, uint64_t, void *),
				      int flags, int accesses, void *data);
struct qemu_plugin_hwaddr *qemu_plugin_get_hwaddr(uint32_t access, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const struct qemu_plugin_hwaddr *place);
const char *qemu_plugin_hwaddr_device_name(const struct qemu_plugin_hwaddr *place);

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);

/* qemu_plugin_insn_data() returns a pointer before version 3 (QEMU 9.1), and copies since. */
#define QEMU_VERSION_THAT_COPIES 3
const void *qemu_insn_bytes(const struct qemu_plugin_insn *insn) __asm__("qemu_plugin_insn_data");
size_t qemu_insn_copy(const struct qemu_plugin_insn *insn, void *buffer,
		      size_t size) __asm__("qemu_plugin_insn_data");

/* Registers, for cpus.c. QEMU 7.2 lacks the two functions, so they are weak. */
#define QEMU_VERSION_WITH_WRONG_INDEX 4

/* GLib's GArray and GByteArray. QEMU has loaded that library. */
struct glib_array {
	uint8_t *data;
	unsigned int length;
};
struct glib_array *g_byte_array_new(void);
unsigned int g_array_get_element_size(struct glib_array *array);

/* QEMU's structure goes on after these fields. */
struct qemu_register_entry {
	struct qemu_plugin_register *handle;
	const char *name;
};
__attribute__((weak)) struct glib_array *qemu_plugin_get_registers(void);
/* Appends to @value. The type of the result depends on the version. */
__attribute__((weak)) void qemu_plugin_read_register(struct qemu_plugin_register *handle,
						     struct glib_array *value);

/* What a plugin defines. */
extern int qemu_plugin_version;
int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv);
