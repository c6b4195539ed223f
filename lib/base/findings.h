/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a check has to say about a file. */
#pragma once

#include "lib/base/vec.h"

enum severity {
	SEVERITY_NOTE,
	SEVERITY_WARNING,
	SEVERITY_ERROR,
};

struct finding {
	char *rule; /* a stable id, such as "orc.order" */
	enum severity severity;
	uint64_t addr; /* 0 if it is about the whole file */
	char *message;
	const char *remedy; /* or NULL */
};

typedef VEC(struct finding) findings;

/* The result lasts until the next addition. */
NEVER_NULL PRINTF(5, 6) struct finding *findings_add(findings *list, enum severity severity,
						     const char *rule, uint64_t addr,
						     const char *format, ...);
#define findings_error(list, ...) findings_add(list, SEVERITY_ERROR, __VA_ARGS__)
#define findings_warn(list, ...) findings_add(list, SEVERITY_WARNING, __VA_ARGS__)
#define findings_note(list, ...) findings_add(list, SEVERITY_NOTE, __VA_ARGS__)

size_t findings_count(const findings *list, enum severity severity);
const char *severity_name(enum severity severity);
void findings_deinit(findings *list);
