/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes the least x86-64 executable that tools take: one code section and its functions. */
#pragma once

#include "lib/elf/image.h"

/* Zero-initialised means empty. */
struct program {
	byte_vec code; /* position-independent */
	VEC(Elf64_Sym) symbols;
	byte_vec names;
};

/* The code from offset @start on is a global function. */
void program_end_function(struct program *program, const char *name, size_t start);
MUST_CHECK struct error *program_write(const struct program *program, const char *path);
void program_deinit(struct program *program);
