// SPDX-License-Identifier: GPL-2.0-or-later
#include "kaslr/slide.h"
#include "kprof/cli/profiles.h"

static const char help[] =
	"usage: kprof slide VMLINUX [-p RECORDING | --kallsyms FILE] [--json]\n\n"
	"Prints how far KASLR moved the kernel. With neither option, the running kernel.\n\n"
	"  -p, --perfdata RECORDING  from a perf recording; - is standard input\n"
	"      --kallsyms FILE       from a copy of /proc/kallsyms\n"
	"      --json                print JSON\n";

struct request {
	const char *vmlinux, *recording, *kallsyms;
	bool json;
};

static struct error *parse(struct request *request, int argc, char **argv)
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
				    const char **evidence_text)
{
	CLEANUP(recording_close) struct recording recording = { 0 };
	enum evidence evidence;

	TRY(recording_open(&recording, path));
	TRY(recording_scan(&recording, &(struct scan_options){ .jobs = cli_default_jobs() }));
	cli_warnings(&recording.warnings);
	TRY(slide_check_kernel(image, &recording, &evidence));
	TRY(slide_from_recording(image, &recording, slide));
	if (evidence != EVIDENCE_BUILD_ID)
		cli_warning("%s: there is no build-id to confirm that it is of %s", recording.path,
			    image->path);
	*evidence_text = evidence_name(evidence);
	return NULL;
}

static struct error *run(int argc, char **argv)
{
	struct request request = { 0 };
	CLEANUP(image_close) struct image image = { 0 };
	struct kallsyms_slide found = { 0 };
	const char *evidence = "symbols";

	TRY(parse(&request, argc, argv));
	TRY(image_open(&image, request.vmlinux));
	if (image.type == ET_REL ||
	    !(image_symbol(&image, "_stext") || image_symbol(&image, "_text")))
		return error_remedy(
			error_failed("%s: not a kernel with symbols: it has no _text or _stext",
				     image.path),
			"give the vmlinux from the kernel's build folder or debug package");

	const char *source = request.recording ? request.recording :
			     request.kallsyms  ? request.kallsyms :
						 "/proc/kallsyms";

	TRY(request.recording ? from_recording(&image, source, &found.slide, &evidence) :
				slide_from_kallsyms(&image, source, &found));
	if (request.json)
		cli_print_json(json_pack("{so so ss}", "slide", json_for_address(found.slide),
					 "source", json_for_text(source), "evidence", evidence));
	else
		cli_print("0x%" PRIx64, found.slide);
	return NULL;
}

const struct command slide_command = { "slide", "print a kernel's KASLR slide", help, run };
