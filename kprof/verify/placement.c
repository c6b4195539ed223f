// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks where the new parts lie, and that only padding lies between them. */
#include "kprof/verify/verifier.h"

/*
 * Where the gap was, if it lay between the same two chunks, at the same offset and with the same
 * size. Two neighbours that have both moved may be neighbours again, but their padding is new.
 */
static uint64_t find_old_gap(const struct verifier *verifier, const struct text_gap *gap,
			     const struct text_part *next)
{
	const struct section *old_section = gap->old_section;
	const struct text_chunk *before = gap->after ? gap->after->origin : NULL;
	const struct text_chunk *after = next ? next->origin : NULL;

	if (!old_section || (gap->after && (!before || before->section != old_section)) ||
	    (next && (!after || after->section != old_section)))
		return NOWHERE;

	struct range old = { before ? before->end : old_section->addr,
			     after ? after->addr : old_section->addr + old_section->size };

	if (old.end < old.addr || range_size(old) != gap->end - gap->addr ||
	    old.addr - old_section->addr != gap->addr - gap->section->addr)
		return NOWHERE;
	vec_for_range(chunk, &verifier->chunks, old.addr, old.end)
		return NOWHERE;
	return old.addr;
}

static void find_gaps(struct verifier *verifier, const struct section *section,
		      const struct section *old_section)
{
	struct text_gap gap = { .addr = section->addr,
				.section = section,
				.old_section = old_section };
	vec_for_range(part, &verifier->parts, section->addr, section->addr + section->size) {
		if (part->section != section)
			continue;
		gap.end = part->addr;
		gap.old_addr = find_old_gap(verifier, &gap, part);
		vec_push(&verifier->gaps, gap);
		gap.addr = part->end;
		gap.after = part;
	}
	gap.end = section->addr + section->size;
	gap.old_addr = find_old_gap(verifier, &gap, NULL);
	vec_push(&verifier->gaps, gap);
}

bool gap_is_untouched(const struct text_gap *gap)
{
	const struct text_chunk *before = gap->after ? gap->after->origin : NULL;

	return gap->old_addr != NOWHERE && !(before && before->state == CHUNK_REWRITTEN);
}

static bool holds_only_padding(const struct verifier *verifier, const struct text_gap *gap)
{
	for (uint64_t addr = gap->addr; addr < gap->end;) {
		const uint8_t *bytes = gap->section->data + (addr - gap->section->addr);
		struct instr instr = { .kind = INSTR_INT3, .len = 1 };

		if (*bytes != OPCODE_INT3)
			instr = instr_decode(verifier->disassembler, bytes, gap->end - addr, addr);
		if (!instr_is_padding(&instr) || (instr.kind == INSTR_INT3 && instr.len > 1))
			return false;
		addr += instr.len;
	}
	return true;
}

static void check_gap(struct verifier *verifier, const struct text_gap *gap)
{
	const struct text_chunk *before = gap->after ? gap->after->origin : NULL;
	size_t size = gap->end - gap->addr;

	if (!size || (before && before->state == CHUNK_FAILED))
		return;
	if (!gap_is_untouched(gap)) {
		if (!holds_only_padding(verifier, gap))
			refuse(verifier, "code.padding",
			       report_address(verifier, gap->addr - 1) + 1,
			       "the padding holds more than NOPs and int3");
		return;
	}

	const uint8_t *old = image_bytes(verifier->old.image, gap->old_addr, size);

	if (!old || memcmp(old, gap->section->data + (gap->addr - gap->section->addr), size) != 0)
		refuse(verifier, "file.stray-change", gap->old_addr,
		       "the padding changed after code that did not");
}

static void refuse_leaving(struct verifier *verifier, const struct text_part *part,
			   const char *name)
{
	bool is_cold = part->owner != part->origin;

	refuse(verifier, is_cold ? "code.split" : "code.range", part->owner->addr,
	       "%s has entered or left the text of %s, which the kernel tests addresses against",
	       is_cold ? "its cold part" : "this code", name);
}

/* The name of the symbol that ends the range which @start begins, or NULL. The caller frees it. */
static char *range_end_name(const struct symbol *start)
{
	const char *name = start->name;

	if (!symbol_is_bound(start) || starts_with(name, "__bolt_reserved_"))
		return NULL;
	if (ends_with(name, "_start"))
		return xasprintf("%.*s_end", (int)(strlen(name) - strlen("_start")), name);
	return starts_with(name, "_s") ? xasprintf("_e%s", name + strlen("_s")) : NULL;
}

static bool range_contains(struct range outer, struct range inner)
{
	return inner.addr >= outer.addr && inner.end <= outer.end;
}

/* in_sched_functions() in kernel/sched/core.c is one such test. A range holds all parts or none. */
static void check_range(struct verifier *verifier, const struct symbol *start)
{
	AUTO_FREE char *end_name = range_end_name(start);
	const struct symbol *end = end_name ? image_symbol(verifier->old.image, end_name) : NULL;

	if (!end || !symbol_counterpart(verifier, start) || !symbol_counterpart(verifier, end))
		return;

	struct range old = { start->addr, end->addr };
	struct range new = { symbol_counterpart(verifier, start)->addr,
			     symbol_counterpart(verifier, end)->addr };

	vec_for_each(part, &verifier->parts) {
		if (!part->owner)
			continue;

		struct range was = { part->owner->addr, part->owner->end };
		struct range is = { part->addr, part->end };

		if (ranges_overlap(old, was) != ranges_overlap(new, is) ||
		    range_contains(old, was) != range_contains(new, is))
			refuse_leaving(verifier, part, start->name);
	}
}

/* Before the link, a section's name stands for its range. .text.NAME is ordinary text. */
static const char *range_of_section(const struct section *section)
{
	const char *name = section->name;

	return starts_with(name, ".text.") && !starts_with(name, ".text..") ? ".text" : name;
}

static void find_all_gaps(struct verifier *verifier)
{
	const struct image *new = verifier->new.image;
	AUTO_FREE const struct section **origins =
		xcalloc(new->sections.len, sizeof(const struct section *));

	vec_for_each(old, &verifier->old.image->sections)
		if (section_is_text(old) && section_counterpart(verifier, old))
			origins[section_counterpart(verifier, old) - new->sections.at] = old;
	vec_for_each(section, &new->sections)
		if (section_is_text(section))
			find_gaps(verifier, section, origins[section - new->sections.at]);
}

void verify_placement(struct verifier *verifier)
{
	find_all_gaps(verifier);
	vec_for_each(gap, &verifier->gaps)
		check_gap(verifier, gap);
	vec_for_each(symbol, &verifier->old.image->symbols)
		if (version_text_of(&verifier->old, symbol))
			check_range(verifier, symbol);
	vec_for_each(part, &verifier->parts)
		if (part->owner && strcmp(range_of_section(part->section),
					  range_of_section(part->owner->section)) != 0)
			refuse_leaving(verifier, part, part->owner->section->name);
}
