// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/error.h"

#include <errno.h>

#define FORMATTED(format)                              \
	({                                             \
		va_list args;                          \
		va_start(args, format);                \
		char *text = xvasprintf(format, args); \
		va_end(args);                          \
		text;                                  \
	})

static struct error *error_create(enum error_kind kind, char *message)
{
	struct error *error = xcalloc(1, sizeof(*error));

	error->kind = kind;
	error->message = message;
	return error;
}

struct error *error_refused(const char *format, ...)
{
	return error_create(ERROR_REFUSED, FORMATTED(format));
}

struct error *error_failed(const char *format, ...)
{
	return error_create(ERROR_FAILED, FORMATTED(format));
}

struct error *error_errno(const char *format, ...)
{
	int code = errno;
	AUTO_FREE char *what = FORMATTED(format);

	return error_failed("%s: %s", what, strerror(code));
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
	if (error) {
		char *remedy = FORMATTED(format);

		free(error->remedy);
		error->remedy = remedy;
	}
	return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
	if (error) {
		AUTO_FREE char *prefix = FORMATTED(format);
		AUTO_FREE char *old = error->message;

		error->message = xasprintf("%s: %s", prefix, old);
	}
	return error;
}

struct error *error_rule(const char *rule, struct error *error)
{
	if (error)
		error->rule = rule;
	return error;
}

void error_free(struct error *error)
{
	if (error) {
		free(error->message);
		free(error->remedy);
		free(error);
	}
}
