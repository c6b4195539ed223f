/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The forecast, as `report` and `optimize` print it. */
#pragma once

#include "kprof/profile/forecast.h"

/* Prints a line that starts with @lead. */
void forecast_print(const struct forecast *forecast, const char *lead);
