// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/nmi.h"

/* With a frozen stack, these functions are seen only for the rare NMI of another source. */
#define WARNING_PERCENT 10.0
#define AMD_HANDLER "amd_pmu_v2_handle_irq"

/*
 * What runs from asm_exc_nmi in arch/x86/entry/entry_64.S until amd_pmu_v2_handle_irq() in
 * arch/x86/events/amd/core.c stops the stack. The clock functions are left out, since all code uses
 * them.
 */
static bool is_on_the_way(const char *function)
{
	static const char *const starts[] = {
		"asm_exc_nmi",	  "end_repeat_nmi", "paranoid_entry",	      "exc_nmi",
		"default_do_nmi", "nmi_handle",	    "irqentry_nmi_enter",     "ct_nmi_enter",
		"rcu_nmi_enter",  "amd_pmu_v2_",    "perf_event_nmi_handler", "amd_pmu_lbr_",
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (*function == *starts[i] && starts_with(function, starts[i]))
			return true;
	return false;
}

void nmi_share_add(struct nmi_share *share, const char *function, uint64_t count)
{
	share->total += count;
	share->on_the_way += is_on_the_way(function) ? count : 0;
	share->reaches_amd_handler |= starts_with(function, AMD_HANDLER);
}

char *nmi_share_warning(const struct nmi_share *share, const char *path)
{
	double part = percent(share->on_the_way, share->total);

	if (!share->reaches_amd_handler || part < WARNING_PERCENT)
		return NULL;
	return xasprintf(
		"%s: %.0f%% of the kernel's branches are in the NMI handler that took the samples, "
		"as on an AMD processor without amd_lbr_pmc_freeze, so it says little of the "
		"workload; record on another machine, or with `kprof record --vm`",
		path, part);
}
