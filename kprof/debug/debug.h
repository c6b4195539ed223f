/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a file's DWARF follow its moved code. See docs/debugging.md. */
#pragma once

#include "kprof/object/addr_map.h"
#include "lib/base/findings.h"
#include "lib/elf/editor.h"

/*
 * Updates the debug sections of @editor, a copy that is not yet finished, and adds a warning
 * to @stale for each kind of debug information that stays as it was. Pointers into the copy do not
 * last over this call.
 */
MUST_CHECK struct error *debug_update(struct editor *editor, const struct addr_map *map,
				      findings *stale);
