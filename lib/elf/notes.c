// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/notes.h"

struct elf_note elf_note_find(struct cursor *list, const char *owner, uint32_t type)
{
	while (cursor_left(list)) {
		uint64_t name_size = cursor_u32(list), size = cursor_u32(list);
		uint32_t its_type = cursor_u32(list);
		const uint8_t *name = cursor_take(list, (name_size + 3) / 4, 4);
		const uint8_t *bytes = cursor_take(list, (size + 3) / 4, 4);

		if (!list->overrun && its_type == type && name_size == strlen(owner) + 1 &&
		    !memcmp(name, owner, name_size))
			return (struct elf_note){ bytes, size };
	}
	return (struct elf_note){ 0 };
}
