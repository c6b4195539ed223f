/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Laying out and relocating a module or vmlinux.o in memory, so that it reads like a linked file.
 */
#pragma once

#include "lib/elf/image.h"

/* Where the module's text is put. An offset from here is one from its address at run time. */
#define MODULE_BASE 0xffffffffc0000000

/* Whether it is code that stays after the module's init function has run. */
bool module_section_is_core_text(const struct section *section);

enum placement {
	PLACE_AS_LOADED, /* the text is laid out as the kernel's loader does it */
	PLACE_APART,	 /* a gap follows each section, so that no address belongs to two of them */
};

/*
 * Gives every loaded section and every symbol of an ET_REL @image an address. Undefined symbols
 * get made-up ones past the last section. Only x86-64 code is relocated.
 */
MUST_CHECK struct error *module_place(struct image *image, enum placement placement);
/* After PLACE_AS_LOADED: the end of the text that starts at MODULE_BASE. */
uint64_t module_text_end(const struct image *image);
/*
 * With PLACE_APART, @section can grow by this many bytes and still be apart. It is 0 but for a
 * module's .text, and for the sections of vmlinux.o whose hot code is packed within them.
 */
uint64_t section_capacity(const struct image *image, const struct section *section);
