/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a minimal x86-64 executable: one code section, and a symbol for each function. */
#pragma once

#include "lib/elf/image.h"

/* Zero-initialised means empty. */
struct program {
	byte_vec code; /* position-independent */
	VEC(Elf64_Sym) symbols;
	byte_vec names;
};

/* Adds a global function symbol for the code from offset @start to its present end. */
void program_end_function(struct program *program, const char *name, size_t start);
MUST_CHECK struct error *program_write(const struct program *program, const char *path);
void program_deinit(struct program *program);
