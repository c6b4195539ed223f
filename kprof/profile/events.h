/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a recording's events make the profile. */
#pragma once

#include "kprof/profile/branch_counts.h"
#include "lib/base/text.h"
#include "lib/fdata/fdata.h"
#include "lib/perfdata/recording.h"

/*
 * Chooses branch stacks if the recording has them, unless @plain_samples is set. Otherwise it sets
 * @counts->plain_samples and @counts->event, and sets @wanted for each event that counts.
 */
MUST_CHECK struct error *choose_events(struct branch_counts *counts, bool *wanted,
				       const struct recording *recording, bool plain_samples,
				       text_vec *warnings);

/*
 * Whether the profile has plain samples of an event that only some instructions cause, such as a
 * branch or a cache miss. A block without such an instruction then looks cold.
 */
bool sample_event_misleads(const struct fdata *fdata);
MUST_CHECK struct error *sample_event_require_usable(const struct fdata *fdata, const char *path);
