/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The types of relocation that an x86-64 kernel uses. */
#pragma once

#include "lib/elf/relocs.h"

/* The size of the field; 0 for R_X86_64_NONE and for types that a kernel does not use. */
static inline size_t reloc_width(const struct reloc *reloc)
{
	switch (reloc->type) {
	case R_X86_64_64:
	case R_X86_64_PC64:
		return 8;
	case R_X86_64_32:
	case R_X86_64_32S:
	case R_X86_64_PC32:
	case R_X86_64_PLT32:
		return 4;
	default:
		return 0;
	}
}

static inline bool reloc_is_relative(const struct reloc *reloc)
{
	return reloc->type == R_X86_64_PC32 || reloc->type == R_X86_64_PLT32 ||
	       reloc->type == R_X86_64_PC64;
}
