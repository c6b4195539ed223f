/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Picks a module for the boot test to load. */
#pragma once

#include "kprof/vm/bzimage.h"

/*
 * A module of this kernel that needs no hardware and no other module, from the build tree or the
 * installation that holds the image. Returns its path, for the caller to free, or NULL.
 */
char *module_for_boot_test(const struct bzimage *kernel);
