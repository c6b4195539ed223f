/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `kprof record --vm`, once the options are parsed. */
#pragma once

#include "kprof/cli/conversion.h"
#include "kprof/cli/guest.h"

struct guest_request {
	const char *kernel;
	const char *output, *profile; /* either may be NULL */
	const char *vmlinux;	      /* for the profile; NULL to look for it */
	enum profile_format format;
};

MUST_CHECK struct error *record_in_guest(const struct guest_request *request,
					 struct guest_options *options, char **argv);
