/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A half-open range of addresses. */
#pragma once

#include "lib/base/vec.h"

struct range {
	uint64_t addr, end;
};

typedef VEC(struct range) range_vec;

static inline uint64_t range_size(struct range range)
{
	return range.end - range.addr;
}

static inline bool range_holds(struct range range, uint64_t addr)
{
	return addr >= range.addr && addr < range.end;
}

static inline bool ranges_overlap(struct range a, struct range b)
{
	return a.addr < b.end && b.addr < a.end;
}
