// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Tables that name whole functions: the quirks that pci_do_fixups() in drivers/pci/quirks.c calls,
 * and those that populate_kprobe_blacklist() in kernel/kprobes.c bars from probing.
 */
#include "sections/types.h"

static void check(struct checker *checker, const struct table *table, size_t index)
{
	if (!vec_find(&checker->symtab->by_addr, table_get(table, index, FIELD_SITE)))
		entry_error(checker, "target", "not the start of a function");
}

static char *pci_details(const struct image *image, const struct table *table, size_t index)
{
	const uint8_t *entry = table_entry(table, index);

	(void)image;
	return xasprintf("vendor=%04x device=%04x class=%#x class_shift=%u", load_u16(entry),
			 load_u16(entry + 2), load_u32(entry + 4), load_u32(entry + 8));
}

const struct table_type pci_fixups_type = {
	.name = "pci-fixups",
	.start = "__start_pci_fixups_early",
	.stop = "__end_pci_fixups_suspend_late",
	.section = ".pci_fixup",
	.strides = { 16 },
	.fields = { { "hook", 12, FIELD_REL32 } },
	.names_symbols = true,
	.check = check,
	.details = pci_details,
};

const struct table_type kprobe_blacklist_type = {
	.name = "kprobe-blacklist",
	.start = "__start_kprobe_blacklist",
	.stop = "__stop_kprobe_blacklist",
	.section = "_kprobe_blacklist",
	.strides = { 8 },
	.fields = { { "function", 0, FIELD_ABS64 } },
	.names_symbols = true,
	.check = check,
};
