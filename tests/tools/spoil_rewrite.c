// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * spoil_rewrite VMLINUX PROFILE OUT SYMBOL: optimises as kprof does, but damages the tenth byte
 * after SYMBOL between repair and verification, as a fault in repair would. It prints the rules
 * that fail.
 */
#include "kprof/optimize/optimize.h"

static struct error *optimize_badly(char **argv)
{
	CLEANUP(optimize_deinit)
	struct optimization opt = {
		.options = { .input = argv[1], .profile = argv[2], .output = argv[3] },
	};

	TRY(optimize_prepare(&opt));
	TRY(optimize_lay_out(&opt));
	TRY(optimize_rewrite(&opt));

	const struct image *output = &opt.output.image;

	*(uint8_t *)image_bytes(output, image_address(output, argv[4]) + 10, 1) ^= 1;

	struct error *error = optimize_verify_and_write(&opt);

	vec_for_each(finding, &opt.verification.findings)
		puts(finding->rule);
	return error;
}

int main(int argc, char **argv)
{
	struct error *error = argc == 5 ? optimize_badly(argv) : error_failed("usage");
	int status = error ? error->kind : 0;

	if (error)
		fprintf(stderr, "%s\n", error->message);
	error_free(error);
	return status;
}
