/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text that `kprof report` prints. */
#pragma once

#include "kprof/report/report.h"

/* Lists at most @top functions. */
void report_print(const struct report *report, size_t top);
