/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Recognises branch stacks that went on recording into the NMI handler that took the sample, as on
 * an AMD processor without amd_lbr_pmc_freeze.
 */
#pragma once

#include "lib/base/util.h"

/* Zero-initialised means empty. */
struct nmi_share {
	uint64_t on_the_way, total;
	bool reaches_amd_handler;
};

/* Adds a kernel function that ran, and the branches that start in it. */
void nmi_share_add(struct nmi_share *share, const char *function, uint64_t count);
/* A warning about the input at @path, for the caller to free; or NULL. */
char *nmi_share_warning(const struct nmi_share *share, const char *path);
