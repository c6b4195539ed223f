// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/safety/skip_reason.h"

#define REASON_ROW(name, id, text) { id, text },

static const struct {
	const char *id, *text;
} reasons[] = { REASONS(REASON_ROW) };

const char *reason_id(enum reason reason)
{
	return reasons[reason].id;
}

const char *reason_text(enum reason reason)
{
	return reasons[reason].text;
}
