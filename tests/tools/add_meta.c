// SPDX-License-Identifier: GPL-2.0-or-later
/* add_meta VMLINUX IN OUT: copies a hand-made profile, adding the code hashes of VMLINUX. */
#include "arch/x86/hash.h"
#include "kprof/object/func.h"
#include "lib/fdata/profile.h"

static struct error *add_meta(const char *vmlinux, const char *in, const char *out)
{
	CLEANUP(kernel_close) struct kernel kernel = { 0 };
	CLEANUP(profile_deinit) struct profile profile = { 0 };

	TRY(kernel_open(&kernel, vmlinux));
	TRY(profile_read(&profile, in));
	vec_for_each(function, &kernel.functions.list) {
		AUTO_FREE char *name = function_name(function);
		CLEANUP(body_deinit) struct body body;

		body_init(&body, &kernel, function);
		meta_add(&profile.meta, name, function->size,
			 code_hash(&body.insns, function->size));
	}
	profile.meta_state = META_PRESENT;
	return profile_write(&profile, out);
}

int main(int argc, char **argv)
{
	struct error *error =
		argc == 4 ? add_meta(argv[1], argv[2], argv[3]) : error_failed("usage");

	if (!error)
		return 0;
	fprintf(stderr, "%s\n", error->message);
	error_free(error);
	return 2;
}
