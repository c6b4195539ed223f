/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The descriptions, for sections/ itself. Others reach them through struct table. */
#pragma once

#include "lib/base/cursor.h"
#include "sections/checker.h"

#define RUNTIME_CONSTANT_PREFIX "runtime_"

extern const struct table_type alternatives_type, paravirt_type, static_keys_type,
	static_calls_type, exceptions_type, bugs_type, smp_locks_type, pci_fixups_type,
	exports_type, gpl_exports_type, retpoline_sites_type, return_sites_type, call_sites_type,
	cfi_sites_type, cfi_traps_type, endbr_seals_type, ftrace_sites_type, kprobe_blacklist_type,
	runtime_constants_type;
