/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands that read recordings or write profiles share. */
#pragma once

#include "kprof/cli/outputs.h"
#include "lib/base/output.h"
#include "lib/base/text.h"
#include "lib/fdata/profile.h"

/* Parses -j. */
MUST_CHECK struct error *cli_jobs(const char *text, unsigned int *jobs);
unsigned int cli_default_jobs(void);
/* Parses the value of a switch in LLVM's style: none, true, false, 1 or 0. */
MUST_CHECK struct error *cli_switch(const char *option, const char *text, bool *value);

/* "branches" or "samples". */
const char *cli_profile_kind(const struct fdata *fdata);
void cli_warnings(const text_vec *warnings);

/* The summary of `kprof convert`. */
struct conversion;
void conversion_print(const struct conversion *conversion, const char *output);
json_t *conversion_json(const struct conversion *conversion, const char *output);
