/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing what becomes of a profile's weight, for optimize and check. */
#pragma once

#include "kprof/cli/cli.h"
#include "kprof/layout/bolt.h"

/* Warns if the profile has no meta file of its own. */
void plan_warn_about_meta(const struct profile *profile, const char *path);
/* A row for each reason that applies, heaviest first. @open_id and @open_text name REASON_NONE. */
void plan_print(const struct plan *plan, const char *open_id, const char *open_text);
json_t *plan_json(const struct plan *plan, const char *open_id);
/* Null if none was found. */
json_t *bolt_json(const struct bolt *bolt);
