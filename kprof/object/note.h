/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ELF note that says what was applied to a kernel. See docs/check.md. */
#pragma once

#include "lib/elf/editor.h"
#include "lib/elf/symtab.h"
#include "lib/fdata/profile.h"

#define RUNNING_KERNEL_NOTES "/sys/kernel/notes"

enum note_state {
	NOTE_ABSENT,
	NOTE_BLANK, /* not optimised: the placeholder that 0.1.0's patch series linked in */
	NOTE_FILLED,
};

/* Zero-initialised means absent. */
struct note {
	enum note_state state;
	bool loaded;	      /* the running kernel shows it too */
	char *profile_sha256; /* in hexadecimal */
	char *meta_sha256;    /* NULL if the profile had no meta file */
	char *options; /* of `kprof optimize`; NULL in a note of 0.1.0, which has no meta hash
			  either */
	char *kprof_version, *bolt_version;
	uint64_t functions;
};

void note_deinit(struct note *note);

/* Call it with the profile as it was read, before anything is retargeted. */
void note_set_profile(struct note *note, const struct profile *profile,
		      const struct symtab *symtab);
/* A long list is stored as its hash. */
void note_set_options(struct note *note, const char *options);
/* Fills the image's placeholder, or adds a note. Only in vmlinux.o can a new one be loaded. */
MUST_CHECK struct error *note_store(struct note *note, struct editor *editor,
				    const char *bolt_version, size_t functions);

MUST_CHECK struct error *note_from_image(struct note *note, const struct image *image);
/* From a bare list of notes, such as RUNNING_KERNEL_NOTES. The caller frees @build_id. */
MUST_CHECK struct error *note_from_list(struct note *note, char **build_id, const char *path);

/* Whether @byte, which lies in the image's file, belongs to a placeholder that is still blank. */
bool note_may_fill(const struct image *image, const uint8_t *byte);
