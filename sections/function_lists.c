// SPDX-License-Identifier: GPL-2.0-or-later
/* Tables that name whole functions: PCI quirks, and what kprobes must not probe. */
#include "sections/types.h"

const struct table_type pci_fixups_type = {
	.name = "pci-fixups",
	.section = ".pci_fixup",
	.strides = { 16 },
	.fields = { { "hook", 12, FIELD_REL32 } },
	.names_symbols = true,
};

const struct table_type kprobe_blacklist_type = {
	.name = "kprobe-blacklist",
	.start = "__start_kprobe_blacklist",
	.stop = "__stop_kprobe_blacklist",
	.strides = { 8 },
	.fields = { { "function", 0, FIELD_ABS64 } },
	.names_symbols = true,
};
