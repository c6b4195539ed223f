/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What compilers append to a function's name. Other dots, as in Go's main.parse, are its own. */
#pragma once

#include "lib/base/util.h"

struct suffixes {
	size_t base_length; /* of the name without any of them */
	size_t hot_length;  /* of the name up to .cold; all of it if there is none */
	bool is_part;	    /* split off by partial inlining */
};

struct suffixes name_suffixes(const char *name);
