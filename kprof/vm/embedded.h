/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's programs and the QEMU plugin. They are linked into kprof, which needs no files. */
#pragma once

#include <stdint.h>

struct embedded_file {
	uint64_t size;
	uint8_t bytes[];
};

extern const struct embedded_file embedded_init, embedded_workload, embedded_plugin;
