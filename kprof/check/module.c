// SPDX-License-Identifier: GPL-2.0-or-later
/* What the loader and `kprof optimize` will say about a module as a whole. */
#include "kprof/object/module.h"

#include "kprof/check/check.h"

void check_module(struct check *check, const struct object *module)
{
	findings *list = &check->findings;

	vec_for_each(section, &module->image.sections) {
		/* module_enforce_rwx_sections() in kernel/module/strict_rwx.c refuses this. */
		if ((section->flags & SHF_WRITE) && (section->flags & SHF_EXECINSTR))
			findings_error(list, "module.writable-code", 0,
				       "section %s is both writable and executable", section->name);
	}
	if (module_is_signed(&module->image))
		findings_note(list, "module.signed", 0,
			      "the module is signed, and no signature survives a rewrite")
			->remedy = "optimise it with --drop-signature, and sign the result";
	if (module_is_livepatch(&module->image))
		findings_note(list, "module.livepatch", 0,
			      "the module is a live patch, which `kprof optimize` refuses");
}
