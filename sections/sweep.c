// SPDX-License-Identifier: GPL-2.0-or-later
#include "sections/sweep.h"

#include <stdatomic.h>

#include "lib/base/parallel.h"

#define MAX_THREADS 16

struct sweep_chunk {
	const struct section *section;
	uint64_t from, to; /* offsets */
};

struct sweep_work {
	struct sweep *sweep;
	VEC(struct sweep_chunk) chunks;
	atomic_size_t next;
};

static void mark_chunk(const struct sweep *sweep, const struct sweep_chunk *chunk)
{
	const struct section *section = chunk->section;
	uint8_t *marks = sweep->marks[section - sweep->image->sections.at];
	struct insn insn;

	for (uint64_t at = chunk->from; at < chunk->to; at += insn.len) {
		uint8_t byte = section->data[at];

		/* A third of a kernel's text is padding. */
		if (byte == OPCODE_INT3 || byte == 0x90) {
			insn = (struct insn){ .len = 1,
					      .kind = byte == 0x90 ? INSN_NOP : INSN_INT3 };
		} else if (!insn_decode(section->data + at, section->size - at, section->addr + at,
					&insn)) {
			memset(marks + at, MARK_UNKNOWN, chunk->to - at);
			return;
		}
		marks[at] = MARK_START + insn.kind;
	}
}

static void work_through(void *context, unsigned int worker)
{
	struct sweep_work *work = context;

	(void)worker;
	for (size_t i; (i = atomic_fetch_add(&work->next, 1)) < work->chunks.len;)
		mark_chunk(work->sweep, &work->chunks.at[i]);
}

static void divide(struct sweep_work *work, const struct symtab *symtab,
		   const struct section *section)
{
	uint64_t from = 0;

	vec_for_range(ref, &symtab->by_addr, section->addr + 1, section->addr + section->size) {
		if (ref->addr - section->addr == from)
			continue;
		vec_push(&work->chunks,
			 (struct sweep_chunk){ section, from, ref->addr - section->addr });
		from = ref->addr - section->addr;
	}
	vec_push(&work->chunks, (struct sweep_chunk){ section, from, section->size });
}

void sweep_init(struct sweep *sweep, const struct symtab *symtab)
{
	const struct image *image = symtab->image;
	struct sweep_work work = { .sweep = sweep };

	*sweep = (struct sweep){ image, xcalloc(image->sections.len, sizeof(*sweep->marks)) };
	vec_for_each(section, &image->sections) {
		if (section_is_code(section)) {
			sweep->marks[section - image->sections.at] = xcalloc(section->size, 1);
			divide(&work, symtab, section);
		}
	}
	parallel_run(parallel_default_jobs(MAX_THREADS), work_through, &work);
	vec_free(&work.chunks);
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
