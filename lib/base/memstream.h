/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing into memory. Like xcalloc(), beside which they are defined, these exit without it. */
#pragma once

#include <stdio.h>

/* open_memstream(). The caller frees @text, which is complete after xclose_memstream(). */
FILE *xopen_memstream(char **text, size_t *size);
void xclose_memstream(FILE *stream);
