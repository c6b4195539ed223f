/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Translates the `function+offset/size` in a kernel's messages to those of the unoptimised build.
 */
#pragma once

#include <stdio.h>

#include "kprof/object/object.h"
#include "lib/base/text.h"

/* A vmlinux or a module, with its symbols as kallsyms has them and as it had them before. */
struct oops_object {
	char *module; /* its name, or NULL for the kernel */
	struct object object;
	VEC(struct symbol_ref) old_symbols; /* by their addresses before the rewrite */
	struct strmap first_named;	    /* for each name, its first index in symtab.by_addr */
	size_t *next_named; /* for each index, the next with its name; both plus one */
};

/* Zero-initialised, then opened. */
struct oops_decoder {
	VEC(struct oops_object *) objects; /* the kernel, and the modules that lines have named */
	text_vec module_files;
	size_t lines;

	/* What stayed as it was, and the line on which that first happened. */
	struct oops_problem {
		size_t count, line;
		char *text;
	} unknown, ambiguous, other_build;
};

/* @path may be a debug file or a module. @modules is as for module_list_given(), or NULL. */
MUST_CHECK struct error *oops_decoder_open(struct oops_decoder *decoder, const char *path,
					   const char *modules);
/* Writes the @size bytes of @line, which a NUL follows, to @out, translated. */
MUST_CHECK struct error *oops_decode_line(struct oops_decoder *decoder, const char *line,
					  size_t size, FILE *out);
void oops_decoder_deinit(struct oops_decoder *decoder);
