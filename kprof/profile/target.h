/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The binary that a profile is made for. */
#pragma once

#include "kprof/object/object.h"
#include "lib/fdata/profile.h"

/* How far apart two addresses of its code may be. */
#define CODE_SPAN_MAX ((uint64_t)1 << 31)

/* Refuses a file for which no profile can be made, and says why. */
MUST_CHECK struct error *profile_require_target(const struct object *binary);
/* object_open() and that check. A module is placed as the kernel's loader would place it. */
MUST_CHECK struct error *profile_open_target(struct object *binary, const char *path);
/* The same for a zeroed @binary whose image the caller has opened. */
MUST_CHECK struct error *profile_prepare_target(struct object *binary);
/* An address just below all of its code. For a kernel that holds at run time too. */
uint64_t profile_code_base(const struct object *binary);
/* Gives @profile a meta file with the build-id and release. Those of the original, if restored. */
void profile_set_target(struct profile *profile, const struct object *binary);
