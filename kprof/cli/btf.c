// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/debug/btf.h"

#include "kprof/cli/outputs.h"
#include "lib/base/output.h"

#define BTF_MAX_BYTES ((size_t)1 << 30)

static const char help[] =
	"usage: kprof btf VMLINUX BTF -o OUT\n\n"
	"Makes BTF, the .BTF section of another link of the same objects, fit VMLINUX: it updates\n"
	"the offsets of the per-CPU variables. Every type keeps its number, so the same modules\n"
	"load. The kernel's build runs this for you.\n\n"
	"  -o, --output OUT  the new section; - is standard output\n";

static struct error *run(int argc, char **argv)
{
	static const struct option known[] = { { "output", required_argument, NULL, 'o' }, { 0 } };
	CLEANUP(file_set_deinit) struct file_set files = { 0 };
	CLEANUP(image_close) struct image link = { 0 };
	CLEANUP(input_close) struct input input = { 0 };
	AUTO_VEC byte_vec btf = { 0 };
	const char *output = NULL;

	for (int option; (option = getopt_long(argc, argv, ":o:", known, NULL)) != -1;) {
		if (option != 'o')
			return cli_option_error(argv, option);
		output = optarg;
	}
	TRY(cli_operands(argc, argv, 2, 2, "VMLINUX and BTF"));
	if (!output)
		return cli_usage_error(argv, "missing -o OUT");
	file_set_input(&files, argv[optind]);
	file_set_input(&files, argv[optind + 1]);
	file_set_output(&files, output);
	TRY(cli_check_outputs(argv, &files, false));
	TRY(image_open(&link, argv[optind]));
	TRY(input_open(&input, argv[optind + 1], BTF_MAX_BYTES));
	vec_append(&btf, input.data, input.size);
	TRY(btf_place_variables(&btf, argv[optind + 1], &link));
	return file_write(output, 0666, btf.at, btf.len);
}

const struct command btf_command = { "btf", "fit a kernel's BTF to another link of its objects",
				     help, run };
