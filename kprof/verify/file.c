// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares the two files as a whole: nothing but function bodies and their metadata may differ. */
#include "kprof/object/note.h"
#include "kprof/safety/safety.h"
#include "kprof/verify/verifier.h"

static bool is_loaded(const struct section *section)
{
	return (section->flags & SHF_ALLOC) && section->size;
}

/* The decompressor copies segments, and objcopy sections, so both must give the same memory. */
static bool placed_by_segment(const struct image *image, const struct section *section)
{
	vec_for_each(segment, &image->segments)
		if (range_fits(section->addr - segment->addr, section->size, segment->file_size) &&
		    section->offset - segment->offset == section->addr - segment->addr)
			return true;
	return false;
}

static bool same_segment(const struct segment *a, const struct segment *b)
{
	return a->addr == b->addr && a->physical == b->physical && a->file_size == b->file_size &&
	       a->memory_size == b->memory_size && a->align == b->align && a->flags == b->flags;
}

static void compare_segments(struct verifier *verifier)
{
	const struct image *before = &verifier->before->image, *after = &verifier->after->image;
	bool same = before->segments.len == after->segments.len && before->entry == after->entry &&
		    before->type == after->type;

	for (size_t i = 0; same && i < before->segments.len; i++)
		same = same_segment(&before->segments.at[i], &after->segments.at[i]);
	if (!same)
		findings_error(verifier->findings, "file.segments", 0,
			       "the loadable segments or the entry point differ");
}

/* Whether another step answers for the byte at @addr. */
static bool is_metadata(const struct object *kernel, uint64_t addr, const uint8_t *byte)
{
	const struct orc_table *orc = &kernel->orc;
	const uint8_t *id = kernel->image.build_id;

	if (addr - orc->ip_addr < orc->entries.len * ORC_IP_SIZE ||
	    addr - orc->state_addr < orc->entries.len * ORC_STATE_SIZE)
		return true;
	vec_for_each(table, &kernel->tables)
		if (table->count && addr - table->addr < table->size)
			return true;
	if (note_may_fill(&kernel->image, byte))
		return true;
	return id && byte >= id && byte < id + kernel->image.build_id_size;
}

/* Accounts for a differing byte, and returns the address from which to look further. */
static uint64_t explain(struct verifier *verifier, const struct section *section, uint64_t addr)
{
	const struct object *before = verifier->before;
	const struct symbol *function = function_at(&before->symtab, addr);
	uint64_t end = function ? capacity_end(&verifier->safety, function) : 0;

	/* verify_functions() answers for these. */
	for (uint64_t field = addr - 3; field <= addr && section_is_code(section); field++)
		if (is_side_entry_field(&verifier->safety, field))
			return field + 4;
	if (range_holds(verifier->reserve.text, addr)) {
		end = function ? function->addr + function->size : 0;
		if (addr < end && function->addr >= verifier->reserve.text.addr) {
			vec_push(&verifier->cold_parts,
				 (struct cold_part){ function->addr, end, NULL });
			return end;
		}
	} else if (addr < end) {
		vec_push(&verifier->changes,
			 (struct change){ .addr = function->addr, .capacity_end = end });
		return end;
	}
	if (is_metadata(before, addr, section->data + (addr - section->addr)))
		return addr + 1;
	findings_error(verifier->findings, "file.stray-change", addr,
		       "bytes of %s changed that belong to no function and no table",
		       section->name);
	return function ? function->addr + function->max_size : addr + 1 + (~addr & 63);
}

static void compare_contents(struct verifier *verifier, const struct section *old,
			     const struct section *new)
{
	const uint64_t block = 256, size = MIN(old->size, new->size);

	for (uint64_t at = 0; at < size;) {
		if (at % block == 0 &&
		    !memcmp(old->data + at, new->data + at, MIN(block, size - at)))
			at += block;
		else if (old->data[at] == new->data[at])
			at++;
		else
			at = explain(verifier, old, old->addr + at) - old->addr;
	}
}

static const struct section *counterpart(const struct image *image, const struct section *section)
{
	vec_for_each(other, &image->sections)
		if (is_loaded(other) && other->addr == section->addr &&
		    !strcmp(other->name, section->name))
			return other;
	return NULL;
}

static void compare_sections(struct verifier *verifier)
{
	const struct image *before = &verifier->before->image, *after = &verifier->after->image;

	vec_for_each(old, &before->sections) {
		if (!is_loaded(old))
			continue;

		const struct section *new = counterpart(after, old);

		if (!new || new->size != old->size || new->type != old->type ||
		    new->flags != old->flags ||
		    (old->data && placed_by_segment(before, old) != placed_by_segment(after, new)))
			findings_error(verifier->findings, "file.sections", 0,
				       "section %s is gone or has another place, size or type",
				       old->name);
		if (new && old->data &&new->data)
			compare_contents(verifier, old, new);
	}
	vec_for_each(new, &after->sections)
		if (is_loaded(new) && !counterpart(before, new))
			findings_error(
				verifier->findings, "file.sections", 0,
				"section %s is new; kallsyms and the kernel's range tests do not cover it",
				new->name);
	vec_sort_by_key(&verifier->changes);
}

static bool symbol_survives(const struct verifier *verifier, const struct symbol *old)
{
	const struct change *change = vec_find(&verifier->changes, old->addr);

	vec_for_range(ref, &verifier->after->symtab.by_addr, old->addr, old->addr + 1) {
		const struct symbol *new = ref->symbol;

		if (new->type == old->type &&new->bind == old->bind &&
		    (change || new->size == old->size) && !strcmp(new->name, old->name))
			return true;
	}
	return false;
}

static void compare_symbols(struct verifier *verifier)
{
	vec_for_each(ref, &verifier->before->symtab.by_addr)
		if (ref->addr != UINT64_MAX && !symbol_survives(verifier, ref->symbol))
			findings_error(verifier->findings, "file.symbols", ref->addr,
				       "symbol %s is gone or has another address, size or type",
				       ref->symbol->name);
}

static void compare_build_ids(struct verifier *verifier)
{
	const struct image *before = &verifier->before->image, *after = &verifier->after->image;

	if (verifier->changes.len && before->build_id &&
	    before->build_id_size == after->build_id_size &&
	    !memcmp(before->build_id, after->build_id, before->build_id_size))
		findings_error(
			verifier->findings, "file.build-id", 0,
			"the code changed but the build-id did not, so tools will mix the two up");
}

void verify_file(struct verifier *verifier)
{
	compare_segments(verifier);
	compare_sections(verifier);
	compare_symbols(verifier);
	compare_build_ids(verifier);
}
