/* SPDX-License-Identifier: GPL-2.0-or-later */
/* QEMU's command line for a machine. */
#pragma once

#include "kprof/vm/machine.h"
#include "lib/base/text.h"

#define FD_PATH "/proc/self/fd/%d"

/*
 * QEMU inherits these files as descriptors, and none has a name. So nothing is left behind if kprof
 * is killed, and no path has to be quoted for QEMU's option syntax. One that is not there is 0.
 */
enum {
	FILE_DISK_BLOCKS = MACHINE_STREAMS,
	FILE_DISK, /* the descriptor of the empty disk */
	FILE_KERNEL,
	FILE_INITRAMFS,
	FILE_PLUGIN,
	FILE_MONITOR, /* the two ends of a socket */
	FILE_MONITOR_CLIENT,
	FILE_COUNT
};

/* @may_be_old holds until QEMU has asked for a newer plugin, as 9.0 and later do. */
MUST_CHECK struct error *qemu_add_arguments(text_vec *argv, const struct vm_machine *machine,
					    const struct bzimage *kernel, const int fds[FILE_COUNT],
					    bool may_be_old);
