// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/object.h"

#include "arch/x86/plt.h"
struct error *object_open(struct object *object, const char *path)
{
	*object = (struct object){ 0 };
	TRY(image_open(&object->image, path));
	object_init(object);
	return NULL;
}

void object_init(struct object *object)
{
	object->is_kernel = image_code_bounds(&object->image).addr >= KERNEL_BASE;
}

void object_close(struct object *object)
{
	error_free(object->orc_error);
	orc_deinit(&object->orc);
	vec_free(&object->relocs);
	addr_map_deinit(&object->map);
	vec_free(&object->sites);
	vec_free(&object->tables);
	symtab_deinit(&object->symtab);
	texts_free(&object->plt_names);
	vec_free(&object->bat);
	image_close(&object->image);
	*object = (struct object){ 0 };
}

/* BOLT takes each stub of a program's PLT for a function, and gives it this name. */
static void add_plt_symbols(struct object *object)
{
	struct image *image = &object->image;
	AUTO_VEC plt_stub_vec stubs = { 0 };

	plt_find_stubs(&stubs, image);
	vec_for_each(stub, &stubs) {
		if (!stub->import)
			continue;
		vec_push(&object->plt_names, xasprintf("%s" PLT_SUFFIX, stub->import));
		vec_push(&image->symbols,
			 (struct symbol){ stub->addr, stub->size, *vec_last(&object->plt_names),
					  .index = image->symbols.len, .type = STT_FUNC,
					  .bind = STB_GLOBAL,
					  .section = image_section_at(image, stub->addr) -
						     image->sections.at });
	}
}

void object_load_symtab(struct object *object)
{
	if (!object->is_kernel && !object->plt_names.len)
		add_plt_symbols(object);
	symtab_init(&object->symtab, &object->image);
}

static void add_entry(struct object *object, const struct table *table, size_t index)
{
	uint64_t source = table_get(table, index, FIELD_SITE);
	uint64_t target = table_get(table, index, FIELD_TARGET);
	uint16_t number = table - object->tables.at;

	if (source)
		vec_push(&object->sites, (struct site){ source, target, index, number, FIELD_SITE,
							table_window_size(table, index) });
	if (target)
		vec_push(&object->sites,
			 (struct site){ target, source, index, number, FIELD_TARGET, 0 });
}

void object_load_sites(struct object *object, uint32_t table_set)
{
	tables_find(&object->tables, &object->image);
	vec_for_each(table, &object->tables)
		for (size_t i = 0; (table_set & TABLE_BIT(table->id)) && i < table->count; i++)
			add_entry(object, table, i);
	vec_sort_by_key(&object->sites);
}

/* The code from @addr to the end of its section, or of its function if that is restored. */
static const uint8_t *code_from(const struct object *object, uint64_t addr, uint64_t *size)
{
	const struct moved_func *moved =
		object->is_restored ? addr_map_func(&object->map, addr) : NULL;
	const struct section *section = moved ? NULL : image_section_at(&object->image, addr);

	if (moved) {
		*size = moved->addr + moved->old_size - addr;
		return moved->old_code + (addr - moved->addr);
	}
	*size = section ? section->addr + section->size - addr : 0;
	return section ? section->data + (addr - section->addr) : NULL;
}

const uint8_t *object_code(const struct object *object, uint64_t addr, uint64_t size)
{
	uint64_t left;
	const uint8_t *code = code_from(object, addr, &left);

	return size <= left ? code : NULL;
}

/* A branch into a restored function, from one that was not rewritten, holds the new address. */
static void restore_target(const struct object *object, struct insn *insn)
{
	if (insn_is_direct_branch(insn) && !addr_map_func(&object->map, insn->addr))
		insn->target = addr_map_to_old(&object->map, insn->target);
}

bool object_insn_at(const struct object *object, uint64_t addr, struct insn *insn)
{
	uint64_t size;
	const uint8_t *code = code_from(object, addr, &size);

	if (!code || !insn_decode(code, size, addr, insn))
		return false;
	if (object->is_restored)
		restore_target(object, insn);
	return true;
}

bool object_decode(const struct object *object, struct range range, insn_vec *insns)
{
	const uint8_t *code = object_code(object, range.addr, range_size(range));

	insns->len = 0;
	if (!code || !insns_decode(code, range_size(range), range.addr, insns))
		return false;
	if (object->is_restored)
		vec_for_each(insn, insns)
			restore_target(object, insn);
	return true;
}

const struct symbol *object_import_at(const struct object *object, uint64_t addr)
{
	const struct symbol_ref *ref = vec_find(&object->symtab.by_addr, addr);

	return ref && ref->symbol->section == SHN_UNDEF ? ref->symbol : NULL;
}

bool object_has_reloc_at(const struct object *object, uint64_t addr)
{
	vec_for_range(reloc, &object->relocs, addr, addr + 1)
		if (reloc->type != R_X86_64_NONE)
			return true;
	return false;
}

const struct site *object_site(const struct object *object, enum table_id id, uint64_t addr)
{
	vec_for_range(site, &object->sites, addr, addr + 1)
		if (site->field == FIELD_SITE && site_table(object, site)->id == id)
			return site;
	return NULL;
}

struct range site_replacement(const struct object *object, const struct site *site)
{
	size_t length = alternative_replacement_length(site_table(object, site), site->index);

	return (struct range){ site_target(site), site_target(site) + length };
}
