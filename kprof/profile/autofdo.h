/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An LLVM sample profile, which Clang's AutoFDO reads, and its text form. */
#pragma once

#include <stdio.h>

#include "lib/base/strmap.h"
#include "lib/base/text.h"

/* A line's distance from the start of its function in the high half, and its discriminator. */
static inline uint64_t autofdo_place(uint16_t offset, uint32_t discriminator)
{
	return (uint64_t)offset << 32 | discriminator;
}

/* How often an instruction at @place ran; or, with a @callee, how often it called that. */
struct autofdo_count {
	uint64_t place, count;
	const struct autofdo_function *callee;
};

/* A function, or one inlined copy of it. */
struct autofdo_function {
	uint64_t place; /* of the call that was inlined */
	char *key;	/* for the profile's index */
	const char *name;
	uint64_t total; /* the bytes that ran in it, with its inlinees */
	uint64_t head;	/* how often it was entered; 0 for an inlined copy */
	VEC(struct autofdo_count) counts;
	VEC(struct autofdo_function *) inlinees;
};

/* Zero-initialised means empty. */
struct autofdo_profile {
	struct autofdo_function root; /* its inlinees are the functions */
	VEC(struct autofdo_function *) all;
	struct strmap index;
	bool flow_sensitive; /* the discriminators are; the text cannot say so */
};

/* Finds or adds the copy of @name that is inlined at @place of @caller, which may be the root. */
struct autofdo_function *autofdo_inlinee(struct autofdo_profile *profile,
					 struct autofdo_function *caller, uint64_t place,
					 const char *name);
/* The function of that name, or NULL. */
struct autofdo_function *autofdo_find(const struct autofdo_profile *profile, const char *name);
/* Sorts the profile as it goes. The caller checks @stream for write errors. */
void autofdo_write(struct autofdo_profile *profile, FILE *stream);
void autofdo_deinit(struct autofdo_profile *profile);
