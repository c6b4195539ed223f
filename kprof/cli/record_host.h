/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `kprof record` without --vm. */
#pragma once

#include "kprof/record/record.h"

struct host_request {
	struct record_options options;
	const char *profile; /* to stream into, or NULL */
	bool dry_run, json;
};

/* @argv is the command's, as it was typed. */
MUST_CHECK struct error *record_on_host(const struct host_request *request, char *const argv[]);
