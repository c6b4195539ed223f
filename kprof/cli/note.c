// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/note.h"

void note_print(const struct note *note)
{
	if (note->state == NOTE_BLANK)
		cli_print("not optimised, although built with CONFIG_KPROF_BOLT");
	if (note->state != NOTE_FILLED)
		return;
	cli_print("optimised by kprof %s with BOLT %s: %" PRIu64 " functions rewritten",
		  note->kprof_version, note->bolt_version, note->functions);
	cli_print("profile: SHA-256 %s", note->profile_sha256);
	if (!note->options)
		return;
	cli_print("meta file: %s%s", note->meta_sha256 ? "SHA-256 " : "none",
		  note->meta_sha256 ? note->meta_sha256 : "");
	cli_print("options: %s", *note->options ? note->options : "none");
}

json_t *note_json(const struct note *note)
{
	if (note->state == NOTE_ABSENT)
		return json_null();
	return json_pack(
		"{sb sb so so so so so sI}", "optimized", note->state == NOTE_FILLED, "loaded",
		note->loaded, "profile_sha256", json_for_text(note->profile_sha256), "meta_sha256",
		json_for_text(note->meta_sha256), "options", json_for_text(note->options), "kprof",
		json_for_text(note->kprof_version), "bolt", json_for_text(note->bolt_version),
		"functions", (json_int_t)note->functions);
}

struct error *note_report_running(const char *path, bool json)
{
	CLEANUP(note_deinit) struct note note = { 0 };
	AUTO_FREE char *build_id = NULL;

	TRY(note_from_list(&note, &build_id, path));
	if (json) {
		cli_print_json(json_pack("{sb so so}", "ok", note.state == NOTE_FILLED, "build_id",
					 json_for_text(build_id), "note", note_json(&note)));
	} else {
		cli_print("%s: build-id %s", path, build_id ? build_id : "unknown");
		note_print(&note);
	}
	if (note.state == NOTE_FILLED)
		return NULL;
	if (note.state == NOTE_BLANK)
		return error_remedy(error_refused("%s: this kernel is not optimised", path),
				    "build it without KPROF_SKIP=1");
	return error_remedy(
		error_refused("%s: this kernel has no note from kprof", path),
		"if it was optimised after its link, run `kprof check` on the vmlinux with this build-id");
}
