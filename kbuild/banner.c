// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Logs at boot whether kprof optimised this kernel, and how. The answer is in an ELF note that
 * kprof adds, so this file compiles to the same code either way.
 */
#include <linux/elf.h>
#include <linux/init.h>
#include <linux/kernel.h>
#include <linux/string.h>

#define NOTE_KPROF 1
#define NOTE_BUILD_ID 3

/* Kernel releases declare these with different types. */
extern const char notes_start[] asm("__start_notes");
extern const char notes_end[] asm("__stop_notes");

/* Returns the note's contents, or NULL if the kernel has no such note. */
static const char *__init find_note(const char *owner, u32 type, int *size)
{
	const char *at = notes_start;

	while (at + sizeof(struct elf_note) <= notes_end) {
		const struct elf_note *note = (const struct elf_note *)at;
		const char *name = at + sizeof(*note), *contents = name + ALIGN(note->n_namesz, 4);

		at = contents + ALIGN(note->n_descsz, 4);
		if (at <= notes_end && note->n_type == type &&
		    note->n_namesz == strlen(owner) + 1 && strcmp(name, owner) == 0) {
			*size = note->n_descsz;
			return contents;
		}
	}
	return NULL;
}

static int __init kprof_banner(void)
{
	int id_size = 0, size = 0;
	const char *id = find_note("GNU", NOTE_BUILD_ID, &id_size);
	const char *text = find_note("kprof", NOTE_KPROF, &size);

	if (text)
		pr_notice("kprof: optimised kernel, build-id %*phN: %.*s\n", id_size, id, size,
			  text);
	else
		pr_notice("kprof: unoptimised kernel, build-id %*phN\n", id_size, id);
	return 0;
}
early_initcall(kprof_banner);
