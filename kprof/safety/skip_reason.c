// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/safety/skip_reason.h"

#define REASON_ROW(name, id, text) { id, text },

static const struct {
	const char *id, *text;
} reasons[] = { SKIP_REASONS(REASON_ROW) };

const char *skip_reason_id(enum skip_reason reason)
{
	return reasons[reason].id;
}

const char *skip_reason_text(enum skip_reason reason)
{
	return reasons[reason].text;
}
