/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists of ELF notes. libelf cannot read /sys/kernel/notes, which is a list with no ELF header. */
#pragma once

#include "lib/base/cursor.h"

/* A note's descriptor. @bytes is NULL if there is no such note. */
struct elf_note {
	const uint8_t *bytes;
	size_t size;
};

/* Advances @list past the first note of this owner and type. A damaged list overruns. */
struct elf_note elf_note_find(struct cursor *list, const char *owner, uint32_t type);
