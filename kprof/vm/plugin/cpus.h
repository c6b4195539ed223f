/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which CPU is running. From QEMU 10.0, when all CPUs share one thread, a callback gets the index
 * of the CPU that translated the code (gen_cpu_index() in accel/tcg/plugin-gen.c). So there the
 * CPUs are told apart by the address of their per-CPU data.
 */
#pragma once

#include <stdbool.h>

void cpus_init(int api_version);
/* The flags for a callback that calls running_cpu(). */
int cpus_callback_flags(void);
/* A number below GUEST_ALL_CPUS. @index is what QEMU gave the callback. */
unsigned int running_cpu(unsigned int index);
