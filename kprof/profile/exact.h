/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The counts of an emulator, which sees every branch of a kernel. A histogram's key holds a
 * branch's source and target, and the source of the next branch, or 0 if that is not known.
 */
#pragma once

#include "kprof/profile/histogram.h"

/* The kernel runs in the top 2 GiB, so 32 bits hold its addresses. These stand for all others. */
enum {
	EXACT_USER = 1,
	EXACT_ELSEWHERE = 2,
};

struct exact_counts {
	const struct histogram_slot *slots;
	size_t count;
};

static inline uint32_t exact_code(uint64_t address)
{
	if ((int64_t)address >= 0)
		return EXACT_USER;
	return (int64_t)address >= INT32_MIN ? (uint32_t)address : EXACT_ELSEWHERE;
}

/* For a code that stands for many addresses, this is one of them. */
static inline uint64_t exact_address(uint32_t code)
{
	return code == EXACT_ELSEWHERE ? 1ULL << 63 : (uint64_t)(int64_t)(int32_t)code;
}

static inline struct histogram_key exact_key(uint64_t from, uint64_t to, uint32_t end_code)
{
	return (struct histogram_key){ exact_code(from) | (uint64_t)exact_code(to) << 32,
				       end_code };
}
