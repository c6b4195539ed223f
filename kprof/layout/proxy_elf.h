/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * llvm-bolt gets a proxy instead of the kernel: a program with the same blocks, sizes and branches
 * as the functions to be ordered, and nothing else. It has no table that a release of BOLT could
 * misread, and enough space for any order. Each block starts with its number, so that we can read
 * the order back.
 */
#pragma once

#include "kprof/layout/layout.h"

MUST_CHECK struct error *proxy_elf_write(const layout_vec *layouts, const char *program_path,
					 const char *profile_path);
/* Puts the order of BOLT's output into each layout. If that fails, the order is empty. */
MUST_CHECK struct error *proxy_elf_read_orders(const layout_vec *layouts, const char *path);
