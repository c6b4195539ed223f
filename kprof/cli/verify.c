// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/findings.h"
#include "kprof/object/kernel.h"
#include "kprof/object/placement.h"

/* Any relocatable file will do, but a linked one must be a kernel. */
static struct error *open_operand(struct object *object, const char *path)
{
	TRY(object_open(object, path));
	if (object_is_relocatable(object))
		return module_place(&object->image, PLACE_APART);
	return kernel_require(&object->image);
}

/* The link has made kallsyms and the sorted tables anew, so nothing in them has a counterpart. */
static struct error *require_comparable(struct object *after)
{
	if (object_is_relocatable(after) || !image_section(&after->image, KERNEL_CODE_MAP_SECTION))
		return NULL;
	return error_remedy(
		error_failed(
			"%s: was optimised before its link, so it is another link than any original",
			after->image.path),
		"run `kprof verify vmlinux.o .tmp_kprof/vmlinux.o` in its build directory, and `kprof check` on this file");
}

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
	TRY(open_operand(&before, argv[optind]));
	TRY(open_operand(&after, argv[optind + 1]));
	if (!code_map_section(&before.image))
		TRY(require_comparable(&after));
	TRY(verify_images(&result, &before.image, &after.image));
	if (result.findings.len)
		object_load_symtab(&before);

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
		"Checks, from the two files alone, that AFTER differs from BEFORE only in where its code\n"
		"is, and that every branch, pointer, table entry, relocation and ORC state went with its\n"
		"instruction. The files are two kernels with their relocations, or two relocatable\n"
		"files such as vmlinux.o or modules. Exits with 1 if AFTER is not sound.\n\n"
		"  --json  print every finding as JSON\n",
	.run = run,
};
