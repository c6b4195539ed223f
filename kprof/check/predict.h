/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What llvm-bolt will do with a kernel when it is run by hand. */
#pragma once

#include "kprof/check/bolt.h"
#include "kprof/safety/plan.h"
#include "lib/base/findings.h"

/* Adds warnings and notes, never errors. @bolt has no path if none is installed. @plan may be NULL.
 */
void predict_bolt(findings *list, const struct object *kernel, const struct bolt *bolt,
		  const struct plan *plan);

/*
 * Writes patterns for llvm-bolt's --skip-funcs-file: the functions that would stop it, and those
 * that it would damage beyond their table entries. With a @plan, only the profiled ones.
 */
MUST_CHECK struct error *skip_list_write(const struct object *kernel, const struct plan *plan,
					 const char *path, size_t *count);
