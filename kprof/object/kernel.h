/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Loading an x86-64 vmlinux, vmlinux.o or module, with everything in it that names a code address.
 * A relocatable file is placed with PLACE_APART.
 */
#pragma once

#include "kprof/object/object.h"

#define RELOCATIONS_REMEDY                                                                         \
	"optimise vmlinux.o, as `make kernel-bolt KERNEL=DIR` does. Or, from Linux 6.15, use "     \
	"vmlinux.unstripped; before that, `rm .vmlinux.cmd && make cmd_strip_relocs= vmlinux` in " \
	"the build directory. The kernel needs CONFIG_RANDOMIZE_BASE to have them at all"

/* Fails for any other kind of file, and says what it is. */
MUST_CHECK struct error *kernel_require(const struct image *image);
/* Opens and loads a file that passes that test. Needs object_close() either way. */
MUST_CHECK struct error *kernel_open(struct object *kernel, const char *path);
/* The same for a zeroed @kernel whose image the caller has opened. */
MUST_CHECK struct error *kernel_load(struct object *kernel);

/* Fails unless every table could be read and ORC is in order. */
MUST_CHECK struct error *kernel_require_sound(const struct object *kernel);

bool kernel_has_relocs(const struct object *kernel);
/* Whether it has CONFIG_LIVEPATCH. A module does not show that. */
bool kernel_has_livepatch(const struct object *kernel);
/* Whether kprof or BOLT has rewritten it. */
bool kernel_is_rewritten(const struct object *kernel);
