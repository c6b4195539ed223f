/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's entry points for interrupts and exceptions, which kprof knows by their names. */
#pragma once

#include "lib/base/util.h"

enum entry_kind {
	ENTRY_NONE,
	ENTRY_HANDLER, /* the processor goes to its start */
	ENTRY_STUBS, /* the processor goes anywhere in it, because it has a stub for each vector */
};

enum entry_kind entry_named(const char *name);
