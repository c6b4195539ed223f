// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/cli.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/text.h"

struct error *cli_usage_error(char **argv, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *cause = xvasprintf(format, args);
	va_end(args);
	return error_remedy(error_failed("%s: %s", argv[0], cause), "see `kprof %s --help`",
			    argv[0]);
}

struct error *cli_option_error(char **argv, int option)
{
	const char *word = argv[optind - 1];

	if (option == ':')
		return cli_usage_error(argv, "%s needs a value", word);
	if (optopt > 0 && optopt < 128 && !starts_with(word, "--"))
		return cli_usage_error(argv, "unknown option -%c", optopt);
	return cli_usage_error(argv, "unknown option %s", word);
}

struct error *cli_operands(int argc, char **argv, int least, int most, const char *what)
{
	if (argc - optind < least)
		return cli_usage_error(argv, "missing %s", what);
	if (argc - optind > most)
		return cli_usage_error(argv, "unexpected argument '%s'", argv[optind + most]);
	return NULL;
}

struct error *cli_number(const char *option, const char *text, uint64_t least, uint64_t most,
			 uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (!isdigit((unsigned char)*text) || *end || errno || *value < least || *value > most)
		return error_failed("%s: '%s' is not a number from %" PRIu64 " to %" PRIu64, option,
				    text, least, most);
	return NULL;
}

static void print_line(FILE *stream, const char *prefix, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	/* Keeps results and diagnostics in order when both go to one log. */
	if (stream == stderr)
		fflush(stdout);
	fprintf(stream, "%s%s\n", prefix, safe);
}

#define DEFINE_PRINTER(name, stream, prefix)                     \
	void name(const char *format, ...)                       \
	{                                                        \
		va_list args;                                    \
		va_start(args, format);                          \
		AUTO_FREE char *text = xvasprintf(format, args); \
		va_end(args);                                    \
		print_line(stream, prefix, text);                \
	}

static bool stdout_reserved;

void cli_reserve_stdout(void)
{
	stdout_reserved = true;
}

DEFINE_PRINTER(cli_print, stdout_reserved ? stderr : stdout, stdout_reserved ? "kprof: " : "")
DEFINE_PRINTER(cli_progress, stderr, "kprof: ")
DEFINE_PRINTER(cli_warning, stderr, "kprof: warning: ")

void cli_print_error(const struct error *error)
{
	print_line(stderr, "kprof: error: ", error->message);
	if (error->remedy)
		print_line(stderr, "kprof: remedy: ", error->remedy);
}

void cli_print_json(json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	putchar('\n');
	json_decref(value);
}
