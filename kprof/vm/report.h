/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the guest's init reported: see protocol.h. */
#pragma once

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/perfdata/write.h"

enum step_status {
	STEP_UNFINISHED,
	STEP_OK,
	STEP_SKIPPED,
	STEP_FAILED
};

struct guest_step {
	char *name, *detail;
	enum step_status status;
};

struct mitigation {
	char *name, *state;
};

struct guest_report {
	char *release;		   /* NULL if init never ran */
	struct mapped_code kernel; /* starts at 0 if the kernel lacks kallsyms */
	VEC(struct mapped_code) modules;
	VEC(struct mitigation) mitigations;
	VEC(struct guest_step) steps;
	text_vec lacks; /* each says what the kernel lacks, and what follows from it */
	uint64_t cpus, taint;
	bool kaslr_refused, done;
};

/* Malformed lines are ignored, since a guest that crashes can leave its report cut or garbled. */
void guest_report_parse(struct guest_report *report, const struct input *text);
void guest_report_deinit(struct guest_report *report);
const char *step_status_name(enum step_status status);
