// SPDX-License-Identifier: GPL-2.0-or-later
/* The lists that objtool makes of the instructions that mitigations patch. */
#include "sections/types.h"

#define SITE_LIST(title, stem)                                                              \
	.name = (title), .start = "__" stem, .stop = "__" stem "_end", .section = "." stem, \
	.strides = { 4 }, .fields = { { "site", 0, FIELD_REL32 } }

const struct table_type retpoline_sites_type = {
	SITE_LIST("retpoline-sites", "retpoline_sites"),
	.follows_code = true,
};

const struct table_type return_sites_type = {
	SITE_LIST("return-sites", "return_sites"),
	.follows_code = true,
};

const struct table_type call_sites_type = {
	SITE_LIST("call-sites", "call_sites"),
	.follows_code = true,
};

const struct table_type endbr_seals_type = {
	SITE_LIST("endbr-seals", "ibt_endbr_seal"),
	.follows_code = true,
};

const struct table_type cfi_sites_type = {
	SITE_LIST("cfi-sites", "cfi_sites"),
};
