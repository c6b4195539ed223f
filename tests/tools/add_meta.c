// SPDX-License-Identifier: GPL-2.0-or-later
/* add_meta VMLINUX IN OUT: copies a hand-made profile, adding the code hashes of VMLINUX. */
#include "kprof/object/func.h"
#include "kprof/object/kernel.h"
#include "lib/fdata/profile.h"

static struct error *add_meta(const char *vmlinux, const char *in, const char *out)
{
	CLEANUP(object_close) struct object kernel = { 0 };
	CLEANUP(profile_deinit) struct profile profile = { 0 };

	TRY(kernel_open(&kernel, vmlinux));
	TRY(profile_read(&profile, in));
	vec_for_each(function, &kernel.symtab.functions) {
		AUTO_FREE char *name = bolt_name(function);
		CLEANUP(func_deinit) struct func func = { 0 };

		func_load(&func, &kernel, function);
		meta_add(&profile.meta, name, function->size, func_hash(&func));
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
