/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing the note of what was applied, for check. */
#pragma once

#include "kprof/cli/cli.h"
#include "kprof/object/note.h"

/* Prints nothing for an absent note. */
void note_print(const struct note *note);
/* Null for an absent note. */
json_t *note_json(const struct note *note);
/* All of `kprof check --running`. Refuses unless the notes at @path show an optimised kernel. */
MUST_CHECK struct error *note_report_running(const char *path, bool json);
