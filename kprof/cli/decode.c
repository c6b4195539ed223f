// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>

#include "kprof/cli/cli.h"
#include "kprof/debug/oops.h"

static const char help[] =
	"usage: kprof decode VMLINUX [--modules PATH] <LOG\n\n"
	"Copies a console log, and turns each function+offset/size into that of the unoptimised\n"
	"build. VMLINUX is the optimised kernel that wrote the log, its debug file, or a module.\n"
	"Exits with 1 if the log names places that VMLINUX does not have.\n\n"
	"  --modules PATH  also decode the modules in this directory or modules.order\n";

static struct error *verdict(const struct oops_decoder *decoder, const char *path)
{
	const char *remedy = "give the vmlinux of the very kernel that wrote the log";

	if (decoder->ambiguous.count)
		cli_warning(
			"line %zu: left %s as it is, since several functions have that name and size",
			decoder->ambiguous.line, decoder->ambiguous.text);
	if (decoder->other_build.count)
		return error_remedy(
			error_refused("line %zu: the log is of build-id %s, and %s is not",
				      decoder->other_build.line, decoder->other_build.text, path),
			"%s", remedy);
	if (decoder->unknown.count)
		return error_remedy(
			error_refused(
				"line %zu: %s has no %s; %zu such places were left as they are",
				decoder->unknown.line, path, decoder->unknown.text,
				decoder->unknown.count),
			"%s", remedy);
	return NULL;
}

static struct error *run(int argc, char **argv)
{
	static const struct option known[] = { { "modules", required_argument, NULL, 'M' }, { 0 } };
	CLEANUP(oops_decoder_deinit) struct oops_decoder decoder = { 0 };
	AUTO_FREE char *line = NULL;
	const char *modules = NULL;
	size_t capacity = 0;

	for (int option; (option = getopt_long(argc, argv, ":", known, NULL)) != -1;) {
		if (option != 'M')
			return cli_option_error(argv, option);
		modules = optarg;
	}
	TRY(cli_operands(argc, argv, 1, 1, "VMLINUX"));
	TRY(oops_decoder_open(&decoder, argv[optind], modules));
	if (!decoder.objects.at[0]->object.map.funcs.len && !modules)
		cli_warning("%s was not optimised, so there is nothing to translate", argv[optind]);
	/* The input may be a console that is still being written. */
	setlinebuf(stdout);
	for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
		if (!decoder.lines &&
		    (starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff")))
			return error_remedy(error_failed("standard input: the log is in UTF-16"),
					    "convert it with `iconv -f utf-16 -t utf-8`");
		TRY(oops_decode_line(&decoder, line, size, stdout));
	}
	if (ferror(stdin))
		return error_failed("standard input: %s", strerror(errno));
	return verdict(&decoder, argv[optind]);
}

const struct command decode_command = { "decode", "translate an oops to the unoptimised build",
					help, run };
