/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables that a compiler makes for switch statements. */
#pragma once

#include "arch/x86/blocks.h"
#include "lib/elf/image.h"

/* Adds the cases of each table that is found as entries of @cfg. */
void switches_add_cases(struct cfg *cfg, const struct image *image);
