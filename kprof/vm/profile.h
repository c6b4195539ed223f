/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a profile from a guest's exact counts, for the vmlinux that the guest ran. */
#pragma once

#include "kprof/convert/convert.h"
#include "kprof/vm/run.h"

struct vmlinux_file {
	char *path;
	byte_vec build_id;
};

/* The files that may be a bzImage's vmlinux. Only the running kernel tells its build-id. */
typedef VEC(struct vmlinux_file) vmlinux_vec;

/* Takes @given, or if that is NULL looks in the build tree or installation that holds @kernel. */
MUST_CHECK struct error *vm_find_vmlinux(vmlinux_vec *files, const char *given,
					 const struct bzimage *kernel);
/* The one that has the build-id of @running, or NULL. */
const char *vm_choose_vmlinux(const vmlinux_vec *files, const struct mapped_code *running);
void vmlinux_files_free(vmlinux_vec *files);

/* @options has the binary and how to convert. The inputs and the modules come from the run. */
MUST_CHECK struct error *vm_convert(struct conversion *conversion, struct convert_options options,
				    const struct vm_run *run, const struct guest_config *config);
