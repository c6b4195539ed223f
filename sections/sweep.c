// SPDX-License-Identifier: GPL-2.0-or-later
#include "sections/sweep.h"

#include <stdatomic.h>

#include "lib/base/parallel.h"

#define MAX_THREADS 16

struct stretch {
	const struct section *section;
	uint64_t from, to; /* offsets */
};

struct work {
	struct sweep *sweep;
	VEC(struct stretch) stretches;
	atomic_size_t next;
};

static void sweep_stretch(const struct sweep *sweep, const struct stretch *stretch)
{
	const struct section *section = stretch->section;
	uint8_t *marks = sweep->marks[section - sweep->image->sections.at];
	struct insn insn;

	for (uint64_t at = stretch->from; at < stretch->to; at += insn.len) {
		uint8_t byte = section->data[at];

		/* A third of a kernel's text is padding. */
		if (byte == OPCODE_INT3 || byte == 0x90) {
			insn = (struct insn){ .len = 1,
					      .kind = byte == 0x90 ? INSN_NOP : INSN_INT3 };
		} else if (!insn_decode(section->data + at, section->size - at, section->addr + at,
					&insn)) {
			memset(marks + at, MARK_UNKNOWN, stretch->to - at);
			return;
		}
		marks[at] = MARK_START + insn.kind;
	}
}

static void work_through(void *context, unsigned int worker)
{
	struct work *work = context;

	(void)worker;
	for (size_t i; (i = atomic_fetch_add(&work->next, 1)) < work->stretches.len;)
		sweep_stretch(work->sweep, &work->stretches.at[i]);
}

static void divide(struct work *work, const struct symtab *symtab, const struct section *section)
{
	uint64_t from = 0;

	vec_for_range(ref, &symtab->by_addr, section->addr + 1, section->addr + section->size) {
		if (ref->addr - section->addr == from)
			continue;
		vec_push(&work->stretches,
			 (struct stretch){ section, from, ref->addr - section->addr });
		from = ref->addr - section->addr;
	}
	vec_push(&work->stretches, (struct stretch){ section, from, section->size });
}

void sweep_init(struct sweep *sweep, const struct symtab *symtab)
{
	const struct image *image = symtab->image;
	struct work work = { .sweep = sweep };

	*sweep = (struct sweep){ image, xcalloc(image->sections.len, sizeof(*sweep->marks)) };
	vec_for_each(section, &image->sections) {
		if (section_is_code(section)) {
			sweep->marks[section - image->sections.at] = xcalloc(section->size, 1);
			divide(&work, symtab, section);
		}
	}
	parallel_run(parallel_default_jobs(MAX_THREADS), work_through, &work);
	vec_free(&work.stretches);
}

void sweep_deinit(struct sweep *sweep)
{
	for (size_t i = 0; sweep->marks && i < sweep->image->sections.len; i++)
		free(sweep->marks[i]);
	free(sweep->marks);
	sweep->marks = NULL;
}

const uint8_t *sweep_marks(const struct sweep *sweep, uint64_t addr)
{
	const struct section *section = image_section_at(sweep->image, addr);

	if (!section || !section_is_code(section))
		return NULL;
	return sweep->marks[section - sweep->image->sections.at] + (addr - section->addr);
}

enum mark sweep_mark(const struct sweep *sweep, uint64_t addr)
{
	const uint8_t *marks = sweep_marks(sweep, addr);

	if (marks)
		return MIN(*marks, MARK_START);
	return sweep_marks(sweep, addr - 1) ? MARK_START : MARK_INSIDE;
}
