/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing what becomes of a profile's weight, for optimize and check. */
#pragma once

#include "kprof/check/bolt.h"
#include "kprof/cli/cli.h"
#include "kprof/safety/plan.h"

/* Warns if the profile has no meta file of its own. */
void plan_warn_about_meta(const struct profile *profile, const char *path);
/* A row for each reason that applies, heaviest first. @kept_id and @kept_text name SKIP_NONE. */
void plan_print(const struct plan *plan, const char *kept_id, const char *kept_text);
json_t *plan_json(const struct plan *plan, const char *kept_id);
/* Null if none was found. */
json_t *bolt_json(const struct bolt *bolt);
