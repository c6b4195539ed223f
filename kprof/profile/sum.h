/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A running sum of records whose names come from one table. Zero-initialised means empty. */
#pragma once

#include "lib/fdata/fdata.h"

struct record_sum {
	fdata_records records;
	uint32_t *slots; /* indexes into @records, plus 1 */
	size_t mask;
	VEC(uint32_t) by_key; /* the same for each fdata_record.key, which saves the hashing */
};

/* False if a count would pass FDATA_MAX_COUNT. */
MUST_CHECK bool record_sum_add(struct record_sum *sum, const struct fdata_record *record);
void record_sum_deinit(struct record_sum *sum);
