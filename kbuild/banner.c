// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Logs at boot whether kprof optimised this kernel, and how. The answer is in an ELF note that
 * kprof adds, so this file compiles to the same code either way.
 */
#include <linux/buildid.h>
#include <linux/elf.h>
#include <linux/init.h>
#include <linux/kernel.h>
#include <linux/string.h>

#define NOTE_OWNER "kprof"
#define NOTE_TYPE 1

/* Kernel releases declare these with different types. */
extern const char notes_start[] asm("__start_notes");
extern const char notes_end[] asm("__stop_notes");

static int __init kprof_banner(void)
{
	const char *at = notes_start;

	while (at + sizeof(struct elf_note) <= notes_end) {
		const struct elf_note *note = (const struct elf_note *)at;
		const char *owner = at + sizeof(*note), *text = owner + ALIGN(note->n_namesz, 4);

		at = text + ALIGN(note->n_descsz, 4);
		if (at <= notes_end && note->n_type == NOTE_TYPE &&
		    note->n_namesz == sizeof(NOTE_OWNER) && strcmp(owner, NOTE_OWNER) == 0) {
			pr_notice("kprof: optimised kernel, build-id %20phN: %.*s\n",
				  vmlinux_build_id, (int)note->n_descsz, text);
			return 0;
		}
	}
	pr_notice("kprof: unoptimised kernel, build-id %20phN\n", vmlinux_build_id);
	return 0;
}
early_initcall(kprof_banner);
