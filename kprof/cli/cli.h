/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands share: option parsing and printing. */
#pragma once

#include <getopt.h>

#include "lib/base/error.h"
#include "lib/base/json.h"

struct command {
	const char *name;
	const char *summary; /* one line, for `kprof --help` */
	const char *help;    /* usage and options, for `kprof NAME --help` */
	/* argv[0] is the command's name. The error's kind becomes the exit status. */
	struct error *(*run)(int argc, char **argv);
};

/* A usage error that points at the help of the command named argv[0]. */
NEVER_NULL PRINTF(2, 3) struct error *cli_usage_error(char **argv, const char *format, ...);
/* The error for a '?' or ':' from getopt_long(). The short options must start with ':'. */
NEVER_NULL struct error *cli_option_error(char **argv, int option);
/* Checks that @least to @most operands follow the options. @what names them, as in the usage. */
MUST_CHECK struct error *cli_operands(int argc, char **argv, int least, int most, const char *what);
/* Parses an option's value as a decimal or 0x number from @least to @most. */
MUST_CHECK struct error *cli_number(const char *option, const char *text, uint64_t least,
				    uint64_t most, uint64_t *value);

/* Each prints one line, with any control characters escaped. The first goes to stdout. */
PRINTF(1, 2) void cli_print(const char *format, ...);
PRINTF(1, 2) void cli_progress(const char *format, ...);
PRINTF(1, 2) void cli_warning(const char *format, ...);
/* Reserves stdout for an output's data. From then on cli_print() acts as cli_progress(). */
void cli_reserve_stdout(void);
void cli_print_error(const struct error *error);

/* Prints @value to stdout and releases it. */
void cli_print_json(json_t *value);
