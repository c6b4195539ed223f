// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/findings.h"
#include "kprof/object/kernel.h"

static struct error *run(int argc, char **argv)
{
	static const struct option known[] = { { "json", no_argument, NULL, 256 }, { 0 } };
	CLEANUP(object_close) struct object before = { 0 };
	CLEANUP(object_close) struct object after = { 0 };
	CLEANUP(verification_deinit) struct verification result = { 0 };
	bool json = false;

	for (int option; (option = getopt_long(argc, argv, ":", known, NULL)) != -1; json = true)
		if (option != known[0].val)
			return cli_option_error(argv, option);
	TRY(cli_operands(argc, argv, 2, 2, argc - optind ? "AFTER" : "BEFORE and AFTER"));
	TRY(kernel_open(&before, argv[optind]));
	TRY(kernel_open(&after, argv[optind + 1]));
	TRY(verify_kernels(&result, &before, &after));

	size_t errors = findings_count(&result.findings, SEVERITY_ERROR);

	if (json) {
		cli_print_json(json_pack("{sb so so}", "ok", !errors, "verified",
					 verification_json(&result), "findings",
					 findings_json(&result.findings, &before.symtab)));
	} else {
		findings_print(&result.findings, &before.symtab, cli_print);
		if (!errors)
			verification_print(&result);
	}
	if (!errors)
		return NULL;
	return error_remedy(
		error_refused("%s: not a sound rewrite of %s: %zu error%s", after.image.path,
			      before.image.path, errors, errors == 1 ? "" : "s"),
		"do not boot it; check that BEFORE is the very file that was rewritten");
}

const struct command verify_command = {
	.name = "verify",
	.summary = "prove that a rewritten vmlinux is the same program as the original",
	.help = "usage: kprof verify BEFORE AFTER [--json]\n\n"
		"Checks, from the two files alone, that AFTER differs from BEFORE only in the order of\n"
		"blocks, and that every table entry, relocation and ORC state went with its instruction.\n"
		"Both files need their relocations. Exits with 1 if AFTER is not sound.\n\n"
		"  --json  print every finding as JSON\n",
	.run = run,
};
