/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The forecast for a kernel that has only been recorded: it needs no relocations and no BOLT. */
#pragma once

#include "kprof/profile/forecast.h"
#include "kprof/report/profile_view.h"

struct report_forecast {
	bool is_known; /* the main dso is an unoptimised kernel, and its code is at hand */
	struct forecast gain;
	uint64_t samples; /* that the recording has in that kernel; 0 for a profile */
};

struct report_forecast report_forecast_of(const struct profile_view *view);
