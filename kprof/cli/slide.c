// SPDX-License-Identifier: GPL-2.0-or-later
#include "kaslr/slide.h"
#include "kprof/cli/profiles.h"

static const char help[] =
	"usage: kprof slide VMLINUX [-p RECORDING | --kallsyms FILE] [--json]\n\n"
	"Prints how far KASLR moved the kernel. With neither option, the running kernel.\n\n"
	"  -p, --perfdata RECORDING  from a perf recording; - is standard input\n"
	"      --kallsyms FILE       from a copy of /proc/kallsyms\n"
	"      --json                print JSON\n";

struct slide_request {
	const char *vmlinux, *recording, *kallsyms;
	bool json;
};

static struct error *parse(struct slide_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "perfdata", required_argument, NULL, 'p' },
		{ "kallsyms", required_argument, NULL, 'k' },
		{ "json", no_argument, NULL, 'J' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, ":p:", options, NULL)) != -1;) {
		if ((option == 'p' || option == 'k') && (request->recording || request->kallsyms))
			return cli_usage_error(argv, "give only one -p or --kallsyms");
		if (option == 'p')
			request->recording = optarg;
		else if (option == 'k')
			request->kallsyms = optarg;
		else if (option == 'J')
			request->json = true;
		else
			return cli_option_error(argv, option);
	}
	TRY(cli_operands(argc, argv, 1, 1, "VMLINUX"));
	request->vmlinux = argv[optind];
	return NULL;
}

static struct error *from_recording(const struct image *image, const char *path, uint64_t *slide,
				    const char **matched_text)
{
	CLEANUP(recording_close) struct recording recording = { 0 };
	enum matched_by matched_by = MATCHED_BY_NONE;
	struct error *error =
		slide_from_file(image, &recording, path, cli_default_jobs(), slide, &matched_by);

	cli_warnings(&recording.warnings);
	*matched_text = matched_by_name(matched_by);
	return error;
}

static struct error *run(int argc, char **argv)
{
	struct slide_request request = { 0 };
	CLEANUP(image_close) struct image image = { 0 };
	struct kallsyms_slide found = { 0 };
	const char *matched_by = "symbols";

	TRY(parse(&request, argc, argv));
	TRY(image_open(&image, request.vmlinux));
	TRY(slide_require_kernel(&image));

	const char *source = request.recording ? request.recording :
			     request.kallsyms  ? request.kallsyms :
						 "/proc/kallsyms";

	TRY(request.recording ? from_recording(&image, source, &found.slide, &matched_by) :
				slide_from_kallsyms(&image, source, &found));
	if (request.json)
		cli_print_json(json_pack("{so so ss}", "slide", json_for_address(found.slide),
					 "source", json_for_text(source), "evidence", matched_by));
	else
		cli_print("0x%" PRIx64, found.slide);
	return NULL;
}

const struct command slide_command = { "slide", "print a kernel's KASLR slide", help, run };
