/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A kernel's modules: one for the boot test, the machine's drivers, or all of them for modprobe. */
#pragma once

#include "kprof/vm/bzimage.h"
#include "kprof/vm/programs.h"

/*
 * A module of this kernel that needs no hardware and no other module, from @modules, or if that is
 * NULL from the build tree or the installation that holds the image. Returns its path, for the
 * caller to free, or NULL.
 */
char *module_for_boot_test(const struct bzimage *kernel, const char *modules);
/* The lib/modules/RELEASE of the installation that holds the image, to be freed; or NULL. */
char *module_directory_of(const struct bzimage *kernel);
/* Copies such a directory into the guest, with the host's modprobe. */
MUST_CHECK struct error *copy_module_directory(struct program_copier *copier, const char *modules,
					       const struct bzimage *kernel);
/*
 * Copies the modules that the disk and the network need, and writes GUEST_DRIVERS. They come from
 * the same place as the module for the boot test. One that is not there may be built in.
 */
void copy_drivers(struct initramfs *root, const char *modules, const struct bzimage *kernel);
/* The modules.order or lib/modules/RELEASE that belongs to the image, to be freed; or NULL. */
char *modules_of(const struct bzimage *kernel);
