/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What optimising would save on the execution that a profile describes. */
#pragma once

#include "lib/base/json.h"
#include "lib/base/vec.h"

/* Hot pages are the fewest pages of this size that hold this share of the execution. */
#define PAGE_BYTES 4096
#define HOT_PAGES_PERCENT 99.9

/* Each pair is the figure before and after. */
struct forecast {
	uint64_t taken[2]; /* with calls and returns; both are 0 if only plain samples are known */
	size_t hot_pages[2];
};

/* Bytes of code that run equally often. */
struct hot_range {
	uint64_t addr, size, count;
};

typedef VEC(struct hot_range) hot_range_vec;

/* The hot pages of code that lies in @ranges, in any order. */
size_t hot_pages_of(const hot_range_vec *ranges);

json_t *forecast_json(const struct forecast *forecast);
