/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A function that can fail returns NULL or an error, which its caller then owns. */
#pragma once

#include "lib/base/util.h"

/* The values are the program's exit statuses. */
enum error_kind {
	ERROR_REFUSED = 1, /* ran, and the answer is no */
	ERROR_FAILED = 2,  /* could not run */
};

struct error {
	enum error_kind kind;
	char *message;	  /* "file: place: cause", on one line */
	char *remedy;	  /* what the user can do, on one line, or NULL */
	const char *rule; /* a stable id for the cause, where `kprof check` reports one; or NULL */
};

#define TRY(call)                                 \
	do {                                      \
		struct error *try_error = (call); \
		if (try_error)                    \
			return try_error;         \
	} while (0)

NEVER_NULL PRINTF(1, 2) struct error *error_refused(const char *format, ...);
NEVER_NULL PRINTF(1, 2) struct error *error_failed(const char *format, ...);
/* A failure whose message ends with the text of errno. */
NEVER_NULL PRINTF(1, 2) struct error *error_errno(const char *format, ...);

/* These change @error and return it. NULL passes through. */
PRINTF(2, 3) struct error *error_remedy(struct error *error, const char *format, ...);
PRINTF(2, 3) struct error *error_prefix(struct error *error, const char *format, ...);
struct error *error_rule(const char *rule, struct error *error);

void error_free(struct error *error);
