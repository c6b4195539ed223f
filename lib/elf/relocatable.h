/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What editor.c and relocatable.c share. Others use editor.h. */
#pragma once

#include "lib/elf/editor.h"

MUST_CHECK struct error *relocatable_init(struct editor *editor);
MUST_CHECK struct error *relocatable_finish(struct editor *editor);
void relocatable_deinit(struct editor *editor);

/* The index of the section that holds the names of sections. */
size_t editor_names_index(const struct editor *editor);
/* The contents that the section with this index has by now. */
const uint8_t *editor_final_contents(const struct editor *editor, size_t index);
