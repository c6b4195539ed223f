// SPDX-License-Identifier: GPL-2.0-or-later
/* The inputs that llvm-bolt gets. Only the block order is taken from its output. */
#include "kprof/optimize/bolt.h"
#include "lib/elf/editor.h"

/* BOLT finds these by name, and stops at layouts that it does not know. The order needs none. */
static void hide_tables(struct editor *editor)
{
	static const char *const names[] = {
		".altinstructions", ".orc_unwind", ".orc_unwind_ip", ".parainstructions",
		".pci_fixup",	    ".smp_locks",  "__bug_table",    "__ex_table",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct section *section = image_section(editor->image, names[i]);
		AUTO_FREE char *hidden = xasprintf(".hidden%s", names[i]);

		if (section)
			editor_rename(editor, section, hidden);
	}
}

/* BOLT crashes without either of these, and Linux 7.1 dropped the second. */
static void add_export_tables(struct editor *editor)
{
	static const char *const names[] = { "__ksymtab", "__ksymtab_gpl" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!image_section(editor->image, names[i]))
			editor_add_section(editor, names[i], NULL, 0);
}

struct error *stage_kernel(const struct kernel *kernel, const char *path)
{
	CLEANUP(editor_deinit) struct editor editor = { 0 };
	const struct symbol *banner = image_symbol(&kernel->image, "linux_banner");
	struct symbol global = *banner;

	TRY(editor_init(&editor, &kernel->image, EDITOR_CODE_AND_SYMBOLS));
	hide_tables(&editor);
	add_export_tables(&editor);
	/* LTO makes the banner local, where some releases of BOLT do not look for it. */
	global.bind = STB_GLOBAL;
	editor_set_symbol(&editor, banner, &global);
	editor_finish(&editor);
	return file_write(path, 0600, editor.bytes.at, editor.bytes.len);
}

static const struct candidate *candidate_at(const struct plan *plan, struct fdata_place place)
{
	const struct function *function = place.symbol ? plan->named[place.name] : NULL;

	return function ? plan_open_candidate(plan, function->addr) : NULL;
}

/* BOLT uses only one of a function's names, and needs no other function's. */
static struct fdata_place staged_place(struct fdata *staged, const struct candidate *candidate,
				       struct fdata_place place)
{
	return candidate ? fdata_place(staged, candidate->name, place.offset) :
			   fdata_unknown(staged);
}

struct error *stage_profile(const struct plan *plan, const char *path)
{
	const struct fdata *fdata = &plan->profile->fdata;
	CLEANUP(profile_deinit)
	struct profile staged = { .fdata = {
					  .kind = fdata->kind,
					  .bolted = fdata->bolted,
					  .events = fdata->events ? xstrdup(fdata->events) : NULL,
				  } };

	vec_for_each(record, &fdata->records) {
		const struct candidate *from = candidate_at(plan, record->from);
		const struct candidate *to = candidate_at(plan, record->to);
		struct fdata_record copy = *record;

		if (!from && !to)
			continue;
		copy.from = staged_place(&staged.fdata, from, record->from);
		if (fdata->kind == FDATA_BRANCHES)
			copy.to = staged_place(&staged.fdata, to, record->to);
		vec_push(&staged.fdata.records, copy);
	}
	TRY(fdata_sort(&staged.fdata));
	return profile_write(&staged, path);
}

struct error *stage_function_list(const struct plan *plan, const char *path)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open(&output, path, 0600));
	vec_for_each(candidate, &plan->candidates)
		if (!candidate->reason)
			fprintf(output.stream, "%s\n", candidate->name);
	return output_commit(&output);
}
