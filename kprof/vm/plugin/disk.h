/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Makes the disk answer at once, in the guest's time. QEMU serves a request in another thread, so
 * the guest would otherwise run on for as long as the host happens to take, and no run would
 * repeat.
 */
#pragma once

#include "kprof/vm/plugin/api.h"

/* @monitor_fd is a socket to QEMU's QMP monitor. Returns false if it cannot be used. */
bool disk_init(int monitor_fd, int api_version);
/* If @insn could send the disk a request, has the guest stand still after it until that is done. */
void disk_watch(struct qemu_plugin_insn *insn, const uint8_t *bytes, size_t size);
