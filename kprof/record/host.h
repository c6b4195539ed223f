/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What /proc and /sys say about recording on this machine. Nothing there is ever written. */
#pragma once

#include "lib/base/text.h"

enum branch_source {
	SOURCE_NONE,
	SOURCE_INTEL_LBR,
	SOURCE_AMD_BRS,
	SOURCE_AMD_LBR_V2,
};

/* Zero-initialised means empty. */
struct host {
	char *root; /* "" for this machine, or a directory with copies of /proc and /sys */
	char *vendor, *flags;
	enum branch_source source;
	text_vec pmus;	/* those that record branches: "cpu", or a hybrid processor's */
	uint64_t depth; /* of the branch stack */
	bool has_counters;
	long paranoid, kptr_restrict;
	uint64_t max_sample_rate;
	bool may_profile; /* this process has a capability that overrides @paranoid */
};

MUST_CHECK struct error *host_read(struct host *host, const char *root);
void host_deinit(struct host *host);
/* @path under the root. The caller frees it. */
char *host_path(const struct host *host, const char *path);
const char *source_id(enum branch_source source);
const char *source_text(enum branch_source source);

/* Whether its branch stack goes on recording into the handler of the sample. */
bool host_records_nmi_handler(const struct host *host);

/* Each fails with the cause and a remedy. @command is what the user typed. */
MUST_CHECK struct error *host_require_branches(const struct host *host);
MUST_CHECK struct error *host_require_permission(const struct host *host, const char *command);
MUST_CHECK struct error *host_require_addresses(const struct host *host, const char *command);
