/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the boot test puts its kprobes in a kernel that kprof has rewritten. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vec.h"

struct probe_plan {
	const char *path; /* of the vmlinux, borrowed; NULL if there is no plan */
	byte_vec build_id;
	byte_vec list; /* GUEST_PROBES */
};

MUST_CHECK struct error *probe_plan_init(struct probe_plan *plan, const char *vmlinux);
void probe_plan_deinit(struct probe_plan *plan);
