// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes the new code into a copy of a relocatable file. There every table and pointer is a
 * relocation, so we make each relocation follow its field and its target, whatever its section is.
 * A reference that the assembler had resolved gets a relocation if it now crosses sections.
 */
#include "kprof/rewrite/rewrite.h"
#include "lib/base/cursor.h"

/* A table's field that does not simply follow the address that it names. */
struct field_override {
	uint64_t addr, target;
};

struct relinker {
	struct editor *editor;
	const struct object *kernel;
	const struct addr_map *map;
	VEC(struct field_override) overrides; /* by address */
	reloc_vec in_code; /* the relocations of all code, at their new addresses */
};

static void relinker_deinit(struct relinker *relinker)
{
	vec_free(&relinker->overrides);
	vec_free(&relinker->in_code);
}

static void add_hot_text(struct editor *editor, struct hot_text text)
{
	size_t size = range_size(text.range);
	AUTO_FREE uint8_t *traps = memset(xcalloc(size, 1), OPCODE_INT3, size);

	if (size && text.host)
		editor_extend_code(editor, text.host, CACHE_LINE, traps, size);
	else if (size)
		editor_add_code(editor, HOT_TEXT_SECTION, text.range.addr, CACHE_LINE, traps, size);
}

static void add_function(struct relinker *relinker, const struct rewrite *rewrite)
{
	const struct func *old = &rewrite->func;
	const struct table *exceptions = &relinker->kernel->tables.at[TABLE_EXCEPTIONS];
	AUTO_FREE char *cold_name = cold_part_name(old->symbol);

	write_code(relinker->editor, rewrite);
	update_symbols(relinker->editor, rewrite);
	if (rewrite->cold.addr)
		editor_add_function(relinker->editor, cold_name, rewrite->cold);
	vec_for_range(site, &relinker->kernel->sites, old->addr, old->end)
		if (site->table == TABLE_EXCEPTIONS)
			vec_push(&relinker->overrides,
				 (struct field_override){
					 table_field_addr(exceptions, site->index, site->field),
					 new_site_address(old, relinker->map, site) });
}

/* Makes @reloc name @target, by its own symbol if that is in the right section. */
static void aim(struct editor *editor, struct reloc *reloc, uint64_t target, uint64_t bias)
{
	size_t section = editor_section_at(editor, target);

	if (editor->symbols.at[reloc->symbol].section != section)
		reloc->symbol = editor_section_symbol(editor, section);
	reloc->value = target - bias;
}

/* In code, a relative relocation counts from the end of its field. The safety rules saw to that. */
static void follow_target(struct relinker *relinker, const struct section *section,
			  struct reloc *reloc)
{
	const struct image *image = &relinker->kernel->image;
	uint32_t home = image->symbols.at[reloc->symbol].section;
	uint64_t bias = section_is_code(section) && reloc_is_relative(reloc) ? 4 : 0;
	const struct field_override *override = vec_find(&relinker->overrides, reloc->addr);
	uint64_t target = reloc->value + bias;
	bool symbol_moved = relinker->editor->symbols.at[reloc->symbol].section != home;

	if (home >= image->sections.len || !section_is_code(&image->sections.at[home]))
		return;
	if (override)
		aim(relinker->editor, reloc, override->target, bias);
	else if (symbol_moved || addr_map_func(relinker->map, target))
		aim(relinker->editor, reloc, addr_map_to_new(relinker->map, target), bias);
}

/* The relocations of code are taken out of their sections, since they may go to another. */
static struct error *follow_section(struct relinker *relinker, size_t index)
{
	const struct section *section = &relinker->kernel->image.sections.at[index];
	reloc_vec *relocs;

	TRY(editor_relocs(relinker->editor, index, &relocs));
	vec_for_each(reloc, relocs) {
		if (!range_fits(reloc->addr - section->addr, reloc_width(reloc),
				section->data ? section->size : 0))
			return error_refused("%s: %s: a relocation lies outside the section",
					     relinker->kernel->image.path, section->name);
		if (reloc->type != R_X86_64_NONE)
			follow_target(relinker, section, reloc);
		if (section_is_code(section)) {
			reloc->addr = addr_map_to_new(relinker->map, reloc->addr);
			vec_push(&relinker->in_code, *reloc);
		}
	}
	if (section_is_code(section))
		relocs->len = 0;
	return NULL;
}

static struct error *follow_relocations(struct relinker *relinker)
{
	const struct image *image = &relinker->kernel->image;

	vec_sort_by_key(&relinker->overrides);
	/* debug_update() looks after DWARF. */
	vec_for_each(table, &image->sections)
		if (table->type == SHT_RELA &&
		    !starts_with(image->sections.at[table->info].name, ".debug_"))
			TRY(follow_section(relinker, table->info));
	return NULL;
}

static void link_field(struct relinker *relinker, struct relative_field field, uint64_t target)
{
	struct editor *editor = relinker->editor;
	struct reloc reloc = { .addr = field.addr, .type = R_X86_64_PC32 };

	if (editor_section_at(editor, field.addr) == editor_section_at(editor, target)) {
		store_u32(editor_at(editor, field.addr), target - field.insn_end);
		return;
	}
	aim(editor, &reloc, target, field.insn_end - field.addr);
	vec_push(&relinker->in_code, reloc);
}

static void link_to_old(struct relinker *relinker, struct relative_field field)
{
	link_field(relinker, field, addr_map_to_new(relinker->map, field.target));
}

/* Links the fields with no relocation, in the new code and in all the code that stayed. */
static void link_fields(struct relinker *relinker, const struct plan *plan,
			const rewrite_vec *rewrites)
{
	for_each_kept(rewrite, rewrites) {
		vec_for_each(field, &rewrite->outward)
			link_to_old(relinker, *field);
		vec_for_each(field, &rewrite->internal)
			link_field(relinker, *field, field->target);
	}
	vec_for_each(field, &plan->entry_references.fields)
		if (!addr_map_func(relinker->map, field->addr))
			link_to_old(relinker, *field);
	vec_for_each(entry, &plan->safety.side_entries)
		if (!object_has_reloc_at(relinker->kernel, entry->field) &&
		    !addr_map_func(relinker->map, entry->field))
			link_to_old(relinker,
				    (struct relative_field){ entry->field, entry->field + 4,
							     entry->addr });
}

static struct error *store_code_relocs(struct relinker *relinker)
{
	vec_sort_by_key(&relinker->in_code);
	vec_for_each(reloc, &relinker->in_code) {
		reloc_vec *relocs;

		TRY(editor_relocs(relinker->editor,
				  editor_section_at(relinker->editor, reloc->addr), &relocs));
		vec_push(relocs, *reloc);
	}
	return NULL;
}

/* __write_relocate_add() in arch/x86/kernel/module.c refuses a field that does not hold zero. */
static struct error *clear_relocated_fields(struct editor *editor)
{
	vec_for_each(header, &editor->headers) {
		reloc_vec *relocs;

		if (!(header->sh_flags & SHF_ALLOC))
			continue;
		TRY(editor_relocs(editor, header - editor->headers.at, &relocs));
		vec_for_each(reloc, relocs)
			memset(editor->bytes.at + header->sh_offset +
				       (reloc->addr - header->sh_addr),
			       0, reloc_width(reloc));
	}
	return NULL;
}

/* Its addresses are relocations too, so that they stay right wherever the sections are put. */
struct error *relink_store_map(struct editor *editor, const struct addr_map *map)
{
	AUTO_VEC byte_vec bytes = { 0 };
	AUTO_VEC u64_vec fields = { 0 };
	reloc_vec *relocs;

	addr_map_encode_relocatable(map, &bytes, &fields);
	TRY(editor_relocs(editor, editor->headers.len, &relocs));
	vec_for_each(field, &fields) {
		struct reloc reloc = { .addr = *field, .type = R_X86_64_64 };

		aim(editor, &reloc, load_u64(bytes.at + *field), 0);
		vec_push(relocs, reloc);
		store_u64(bytes.at + *field, 0);
	}
	editor_add_section(editor,
			   image_is_kernel_object(editor->image) ? KERNEL_CODE_MAP_SECTION :
								   CODE_MAP_SECTION,
			   bytes.at, bytes.len);
	return NULL;
}

struct error *relink_apply(struct editor *editor, const struct plan *plan,
			   const rewrite_vec *rewrites, const struct addr_map *map,
			   const hot_text_vec *hot_texts)
{
	const struct object *kernel = plan->safety.kernel;
	CLEANUP(relinker_deinit)
	struct relinker relinker = { .editor = editor, .kernel = kernel, .map = map };

	vec_for_each(text, hot_texts)
		add_hot_text(editor, *text);
	for_each_kept(rewrite, rewrites)
		add_function(&relinker, rewrite);
	TRY(follow_relocations(&relinker));
	link_fields(&relinker, plan, rewrites);
	TRY(store_code_relocs(&relinker));
	TRY(relink_unwind(editor, &kernel->orc, rewrites, map));
	TRY(clear_relocated_fields(editor));
	renew_build_id(editor, rewrites);
	return relink_store_map(editor, map);
}
