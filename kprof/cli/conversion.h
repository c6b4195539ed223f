/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `convert` and `record --profile` share: the formats, writing the profile, and the summary.
 */
#pragma once

#include "kprof/cli/profiles.h"
#include "kprof/convert/convert.h"

/* Parses --format. */
MUST_CHECK struct error *cli_format(const char *text, enum profile_format *format);
/* Adds the files that conversion_write() writes, and ignores NULL. */
void files_write_conversion(struct file_set *files, const char *path, enum profile_format format);
MUST_CHECK struct error *conversion_write(struct conversion *conversion, const char *path);

void conversion_print(const struct conversion *conversion, const char *output);
json_t *conversion_json(const struct conversion *conversion, const char *output);
