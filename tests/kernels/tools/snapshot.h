/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A snapshot is the KASLR slide, in 8 bytes, and then the kernel's executable pages in order. */
#pragma once

#include <stdint.h>

#define PAGE 4096

struct snapshot_page {
	uint64_t addr; /* at run time */
	uint8_t bytes[PAGE];
};
