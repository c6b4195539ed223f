// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/findings.h"

struct finding *findings_add(findings *list, enum severity severity, const char *rule,
			     uint64_t addr, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	vec_push(list, (struct finding){ xstrdup(rule), severity, addr, message, NULL });
	return vec_last(list);
}

size_t findings_count(const findings *list, enum severity severity)
{
	size_t count = 0;

	vec_for_each(finding, list)
		count += finding->severity == severity;
	return count;
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "note", "warning", "error" };

	return names[severity];
}

void findings_deinit(findings *list)
{
	vec_for_each(finding, list) {
		free(finding->rule);
		free(finding->message);
	}
	vec_free(list);
}
