/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running llvm-bolt to get an order of blocks. */
#pragma once

#include "kprof/check/bolt.h"
#include "kprof/layout/layout.h"

struct bolt_options {
	const char *log_path; /* for what it prints, or NULL */
	VEC(const char *) flags;
};

/* Gives each layout BOLT's order. One whose order cannot be read back is left with none. */
MUST_CHECK struct error *bolt_reorder(const struct bolt *bolt, const struct bolt_options *options,
				      const layout_vec *layouts);
