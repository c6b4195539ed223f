/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What llvm-bolt gets instead of the kernel: a program with the blocks, sizes and branches of the
 * functions to be ordered, and nothing else. It has no table that a release could misread, and
 * room for any order. Each block starts with its number, so the order can be read back.
 */
#pragma once

#include "kprof/rewrite/rewrite.h"

MUST_CHECK struct error *model_write(const rewrite_vec *rewrites, const char *program_path,
				     const char *profile_path);
/* Puts the order of BOLT's output into each layout, or else sets REASON_UNMAPPED. */
MUST_CHECK struct error *model_read_orders(rewrite_vec *rewrites, const char *path);
