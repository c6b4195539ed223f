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
/* Parses --pid. As for perf2bolt, 0 means every process, so the idle task is called "idle". */
MUST_CHECK struct error *cli_pid(const char *text, bool *has_pid, uint32_t *pid);
/* Parses the value of a switch in LLVM's style: none, true, false, 1 or 0. */
MUST_CHECK struct error *cli_switch(const char *option, const char *text, bool *value);

/* "branches" or "samples". */
const char *cli_profile_kind(const struct fdata *fdata);
void cli_warnings(const text_vec *warnings);
/* profile_write(), with a warning if @path is a stream that cannot take the modules' profiles. */
MUST_CHECK struct error *cli_write_profile(const struct profile *profile, const char *path);
json_t *cli_module_json(const struct profile *module);
/* Adds the key "module_profiles" to @root, if @profile holds any. */
void cli_json_add_modules(json_t *root, const struct profile *profile);
