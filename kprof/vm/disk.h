/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The empty ext4 disk that a guest gets unless it has a root image. */
#pragma once

#include "lib/base/error.h"

/*
 * Formats the file that is open as @blocks_fd, and describes it for QEMU in @descriptor_fd. With no
 * mke2fs it writes nothing, and clears @made.
 */
MUST_CHECK struct error *disk_make(int blocks_fd, int descriptor_fd, bool *made);
