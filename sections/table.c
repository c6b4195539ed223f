// SPDX-License-Identifier: GPL-2.0-or-later
#include "sections/table.h"

#include "sections/types.h"

static const struct table_type *const types[] = {
	[TABLE_ALTERNATIVES] = &alternatives_type,
	[TABLE_PARAVIRT] = &paravirt_type,
	[TABLE_STATIC_KEYS] = &static_keys_type,
	[TABLE_STATIC_CALLS] = &static_calls_type,
	[TABLE_EXCEPTIONS] = &exceptions_type,
	[TABLE_BUGS] = &bugs_type,
	[TABLE_SMP_LOCKS] = &smp_locks_type,
	[TABLE_PCI_FIXUPS] = &pci_fixups_type,
	[TABLE_EXPORTS] = &exports_type,
	[TABLE_GPL_EXPORTS] = &gpl_exports_type,
	[TABLE_RETPOLINE_SITES] = &retpoline_sites_type,
	[TABLE_RETURN_SITES] = &return_sites_type,
	[TABLE_CALL_SITES] = &call_sites_type,
	[TABLE_CFI_SITES] = &cfi_sites_type,
	[TABLE_CFI_TRAPS] = &cfi_traps_type,
	[TABLE_ENDBR_SEALS] = &endbr_seals_type,
	[TABLE_FTRACE_SITES] = &ftrace_sites_type,
	[TABLE_KPROBE_BLACKLIST] = &kprobe_blacklist_type,
	[TABLE_RUNTIME_CONSTANTS] = &runtime_constants_type,
};

uint64_t table_get(const struct table *table, size_t index, int field)
{
	const struct table_field *layout = &table->type->fields[field];
	const uint8_t *bytes = table_entry(table, index) + layout->offset;

	if (layout->encoding == FIELD_ABS64)
		return load_u64(bytes);
	if (layout->encoding == FIELD_NONE || (table->type->zero_is_unused && !load_u32(bytes)))
		return 0;
	return table_field_addr(table, index, field) + load_s32(bytes);
}

void table_set(const struct table *table, uint8_t *copy, size_t index, int field, uint64_t addr)
{
	uint64_t place = table_field_addr(table, index, field);

	if (table->type->fields[field].encoding == FIELD_ABS64)
		store_u64(copy + (place - table->addr), addr);
	else
		store_u32(copy + (place - table->addr), (uint32_t)(addr - place));
}

size_t table_window_size(const struct table *table, size_t index)
{
	if (table->id == TABLE_ALTERNATIVES)
		return alternative_site_length(table, index);
	return table->id == TABLE_PARAVIRT ? paravirt_site_length(table, index) : 0;
}

/* An empty replacement may sit at the very end of its section. */
bool table_entry_fits(const struct table *table, size_t index, const struct image *image)
{
	uint64_t site = table_get(table, index, FIELD_SITE);
	uint64_t target = table_get(table, index, FIELD_TARGET);

	if (!site)
		return table->type->zero_is_unused || table->type->may_name_data;
	return (table->type->may_name_data || image_is_code(image, site)) &&
	       (!target || image_is_code(image, target) || image_is_code(image, target - 1));
}

/*
 * Vendors backport, so the release does not tell the size of an entry. We take the stride that
 * leaves the fewest bad entries.
 */
static void try_stride(struct table *table, const struct table_type *type, size_t stride)
{
	struct table trial = *table;
	size_t rest = table->size % stride;

	if (rest && (!type->least_size || rest < type->least_size))
		return;
	trial.type = type;
	trial.stride = stride;
	trial.count = table->size / stride + !!rest;
	trial.bad_entries = 0;
	for (size_t index = 0; index < trial.count; index++)
		trial.bad_entries += !table_entry_fits(&trial, index, table->image);
	if (!table->stride || trial.bad_entries < table->bad_entries)
		*table = trial;
}

static void choose_stride(struct table *table)
{
	for (const struct table_type *type = table->type; type; type = type->variant)
		for (size_t i = 0; i < ARRAY_SIZE(type->strides) && type->strides[i]; i++)
			if (!table->stride || table->bad_entries)
				try_stride(table, type, type->strides[i]);
	if (!table->stride)
		table->problem = "its size is not a multiple of any known entry size";
}

/* module_place() puts the pieces next to each other, as the link will. */
static void join_pieces(struct table *table, const struct image *image)
{
	vec_for_each(piece, &image->sections) {
		if (strcmp(piece->name, CFI_TRAP_PIECES) != 0 || !piece->size)
			continue;
		if (!table->size)
			table->addr = piece->addr;
		if (piece->addr != table->addr + table->size ||
		    piece->size % table->type->strides[0] ||
		    image_section_at(image, piece->addr) != piece)
			table->problem = "its sections do not join up";
		table->size += piece->size;
	}
	table->present = table->size;
	if (table->size && !table->problem)
		choose_stride(table);
}

static bool has_namesake(const struct image *image, const struct section *section)
{
	for (const struct section *other = section; other < vec_last(&image->sections);)
		if (!strcmp((++other)->name, section->name))
			return true;
	return false;
}

static struct table locate(const struct image *image, enum table_id id, const char *name,
			   const struct table_type *where)
{
	struct table table = { .id = id, .type = types[id], .name = name, .image = image };
	const struct symbol *start = where->start ? image_symbol(image, where->start) : NULL;
	const struct symbol *stop = where->stop ? image_symbol(image, where->stop) : NULL;
	const struct section *section =
		where->section ? image_section(image, where->section) : NULL;

	if (start && stop) {
		table.addr = start->addr;
		table.size = stop->addr - start->addr;
	} else if (start || stop) {
		table.problem = "only one of the symbols at its bounds exists";
	} else if (section) {
		table.addr = section->addr;
		table.size = section->size;
		table.problem = has_namesake(image, section) ? "it has several sections" : NULL;
	} else if (id == TABLE_CFI_TRAPS && image->type == ET_REL) {
		join_pieces(&table, image);
		return table;
	}
	table.sorted = table.type->sorted && image->type != ET_REL;
	table.present = table.size || table.problem;
	if (table.size && !table.problem) {
		table.data = image_bytes(image, table.addr, table.size);
		if (table.data)
			choose_stride(&table);
		else
			table.problem = "its bounds are not within one section";
	}
	return table;
}

static void find_runtime_constants(table_vec *tables, const struct image *image)
{
	vec_for_each(section, &image->sections) {
		if (!starts_with(section->name, RUNTIME_CONSTANT_PREFIX))
			continue;

		AUTO_FREE char *start = xasprintf("__start_%s", section->name);
		AUTO_FREE char *stop = xasprintf("__stop_%s", section->name);
		struct table_type where = { .start = start,
					    .stop = stop,
					    .section = section->name };

		vec_push(tables, locate(image, TABLE_RUNTIME_CONSTANTS, section->name, &where));
	}
}

void tables_find(table_vec *tables, const struct image *image)
{
	tables->len = 0;
	for (enum table_id id = 0; id < ARRAY_SIZE(types); id++) {
		if (id == TABLE_RUNTIME_CONSTANTS)
			find_runtime_constants(tables, image);
		if (tables->len == id)
			vec_push(tables, locate(image, id, types[id]->name, types[id]));
	}
}

struct error *tables_require_sound(const table_vec *tables, const struct image *image)
{
	vec_for_each(table, tables) {
		if (table->problem)
			return error_refused("%s: table %s: %s", image->path, table->name,
					     table->problem);
		if (table->bad_entries)
			return error_refused(
				"%s: table %s: %zu of %zu entries point outside the code",
				image->path, table->name, table->bad_entries, table->count);
	}
	return NULL;
}
