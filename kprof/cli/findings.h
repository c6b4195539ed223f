/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing findings, for check, verify and optimize. */
#pragma once

#include "kprof/cli/cli.h"
#include "kprof/verify/verify.h"
#include "lib/elf/symtab.h"

/* Prints the first few findings of each rule through @print, errors first, and counts the rest. */
void findings_print(const findings *list, const struct symtab *symtab,
		    PRINTF(1, 2) void (*print)(const char *format, ...));
/* An address with its symbol and offset, each null where there is none. */
json_t *place_json(const struct symtab *symtab, uint64_t addr);
/* All the findings. */
json_t *findings_json(const findings *list, const struct symtab *symtab);

/* How much a verification covered. */
void verification_print(const struct verification *verification);
json_t *verification_json(const struct verification *verification);
