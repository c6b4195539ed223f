/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Jansson values for kprof's own kinds of data. Each function returns a new reference. */
#pragma once

#include <jansson.h>

#include "lib/base/text.h"

/* A string, or null for NULL. Text that is not valid UTF-8 goes through text_printable(). */
json_t *json_for_text(const char *text);
/* The same, but control characters are always escaped, so it reads as it would on a terminal. */
json_t *json_for_printable(const char *text);
json_t *json_for_texts(const text_vec *texts);
/* A "0x..." string, because many JSON readers round a 64-bit number. */
json_t *json_for_address(uint64_t address);
/* An integer. Jansson's are signed, so a larger count becomes 2^63 - 1. */
json_t *json_for_count(uint64_t count);
