/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a recording's events make the profile. */
#pragma once

#include "kprof/profile/branch_counts.h"
#include "lib/base/text.h"
#include "lib/perfdata/recording.h"

/*
 * Chooses branch stacks if the recording has them, unless @plain_samples is set. Otherwise it sets
 * @counts->plain_samples and @counts->event, and sets @wanted for each event that counts.
 */
MUST_CHECK struct error *choose_events(struct branch_counts *counts, bool *wanted,
				       const struct recording *recording, bool plain_samples,
				       text_vec *warnings);
