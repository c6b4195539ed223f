/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of QEMU's plugin interface that kprof uses. Debian 12 ships no header for it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct qemu_plugin_tb;
struct qemu_plugin_insn;

/* QEMU's structure goes on after these fields. */
struct qemu_info {
	const char *target_name;
	int oldest_version, version;
};

#define QEMU_CALLBACK_READS_NO_REGISTERS 0

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
					   void (*callback)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn,
					    void (*callback)(unsigned int, void *), int flags,
					    void *data);
void qemu_plugin_register_flush_cb(uint64_t id, void (*callback)(uint64_t));
/* Soon afterwards, QEMU drops all translated code and all callbacks, then calls @callback. */
void qemu_plugin_reset(uint64_t id, void (*callback)(uint64_t));

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);

/* qemu_plugin_insn_data() returns a pointer before version 3 (QEMU 9.1), and copies since. */
#define QEMU_VERSION_THAT_COPIES 3
const void *qemu_insn_bytes(const struct qemu_plugin_insn *insn) __asm__("qemu_plugin_insn_data");
size_t qemu_insn_copy(const struct qemu_plugin_insn *insn, void *buffer,
		      size_t size) __asm__("qemu_plugin_insn_data");

/* New in version 2 (QEMU 9.0), and NULL before. */
__attribute__((weak)) int qemu_plugin_num_vcpus(void);

/* What a plugin defines. */
extern int qemu_plugin_version;
int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv);
