/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding a kernel module's file, compressed or not. */
#pragma once

#include "lib/base/util.h"

/* "nf_tables" for "[nf_tables]" or "/lib/modules/6.12/nf-tables.ko.xz". The caller frees it. */
char *module_name(const char *recorded);

/*
 * The file of the module that perf recorded under that name, or NULL. It looks at the recorded
 * path and then in the index of ROOT/lib/modules/RELEASE, and takes only a module that was built
 * for @release. The caller frees it.
 */
char *module_find(const char *recorded, const char *root, const char *release);
