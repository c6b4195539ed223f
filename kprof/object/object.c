// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/object.h"

#include "kprof/object/addr_map.h"

static struct error *wrong_file(const struct image *image, const char *rule, const char *cause,
				const char *remedy)
{
	return error_remedy(error_rule(rule, error_failed("%s: %s", image->path, cause)), "%s",
			    remedy);
}

static struct error *require_kernel(const struct image *image)
{
	const struct section *text = image_section(image, ".text");

	if (image->type == ET_REL)
		return wrong_file(image, "input.module",
				  "this is a module or an object file, not a vmlinux",
				  "BOLT takes only the linked kernel; build hot modules in (=y)");
	if (image->machine != EM_X86_64 || !image->is_64bit)
		return wrong_file(
			image, "input.architecture",
			image->machine == EM_AARCH64 ?
				"this is an arm64 file, and BOLT rewrites only x86-64 kernels" :
				"this is not an x86-64 file, and BOLT rewrites no other kernels",
			"build the kernel without BOLT on this architecture");
	if (!image->symbols.len)
		return wrong_file(image, "input.stripped", "the symbols were stripped",
				  VMLINUX_REMEDY);
	if (!image_is_kernel(image))
		return wrong_file(image, "input.not-a-kernel",
				  "not a Linux kernel: it has no _stext or no linux_banner",
				  VMLINUX_REMEDY);
	if (!text || !section_is_code(text))
		return wrong_file(
			image, "input.no-code", "the file holds no code",
			"give the whole vmlinux, not one from `objcopy --only-keep-debug`");
	return NULL;
}

static void index_sites(struct kernel *kernel)
{
	vec_for_each(table, &kernel->tables) {
		for (size_t index = 0; index < table->count; index++) {
			for (int field = 0; field < FIELD_COUNT; field++) {
				struct site site = { table_get(table, index, field), index,
						     table - kernel->tables.at, field };

				if (site.addr)
					vec_push(&kernel->sites, site);
			}
		}
	}
	vec_sort_by_key(&kernel->sites);
}

static bool has_short_static_keys(const struct kernel *kernel)
{
	const struct table *keys = &kernel->tables.at[TABLE_STATIC_KEYS];

	for (size_t i = 0; i < keys->count; i++) {
		const uint8_t *code =
			image_bytes(&kernel->image, table_get(keys, i, FIELD_SITE), 2);

		if (code && (code[0] == 0xeb || (code[0] == 0x66 && code[1] == 0x90)))
			return true;
	}
	return false;
}

struct error *kernel_load(struct kernel *kernel)
{
	TRY(require_kernel(&kernel->image));
	kernel->text = image_section(&kernel->image, ".text");
	kernel->debug = xcalloc(1, sizeof(*kernel->debug));
	TRY(relocs_read(&kernel->relocs, &kernel->image));
	functions_init(&kernel->functions, &kernel->image);
	/* A name that ends in .S shows nothing: a few files give themselves one, whatever links
	 * them. */
	vec_for_each(symbol, &kernel->image.symbols)
		if (symbol->type == STT_FILE && ends_with(symbol->name, ".o"))
			kernel->marks_assembly |= !starts_with(symbol->name, "vmlinux") &&
						  !starts_with(symbol->name, "ld-temp");
	tables_find(&kernel->tables, &kernel->image);
	index_sites(kernel);
	kernel_find_inroads(kernel);
	kernel->short_static_keys = has_short_static_keys(kernel);
	kernel->orc_error = orc_read(&kernel->orc, &kernel->image);
	return NULL;
}

struct error *kernel_open(struct kernel *kernel, const char *path)
{
	*kernel = (struct kernel){ 0 };
	TRY(image_open(&kernel->image, path));
	return kernel_load(kernel);
}

void kernel_close(struct kernel *kernel)
{
	if (kernel->debug)
		source_close(kernel->debug->source);
	free(kernel->debug);
	error_free(kernel->orc_error);
	orc_deinit(&kernel->orc);
	vec_free(&kernel->relocs);
	vec_free(&kernel->sites);
	vec_free(&kernel->inroads);
	vec_free(&kernel->tables);
	functions_deinit(&kernel->functions);
	image_close(&kernel->image);
	*kernel = (struct kernel){ 0 };
}

struct error *kernel_require_sound(const struct kernel *kernel)
{
	size_t unsorted = orc_first_unsorted(&kernel->orc.entries);

	TRY(error_remedy(tables_require_sound(&kernel->tables, &kernel->image),
			 "`kprof check` lists the entries"));
	if (kernel->orc_error)
		return error_refused("%s", kernel->orc_error->message);
	if (unsorted)
		return error_remedy(error_refused("%s: ORC entry %zu is out of order",
						  kernel->image.path, unsorted),
				    "use the vmlinux as it is after scripts/sorttable has run");
	return NULL;
}

bool kernel_has_relocs(const struct kernel *kernel)
{
	return section_has_relocs(&kernel->image, kernel->text);
}

bool kernel_is_rewritten(const struct kernel *kernel)
{
	return image_section(&kernel->image, CODE_MAP_SECTION) ||
	       image_section(&kernel->image, ".note.bolt_info");
}

bool kernel_sorted_at(const struct kernel *kernel, uint64_t addr)
{
	vec_for_each(table, &kernel->tables)
		if (table->type->sorted && addr - table->addr < table->size)
			return true;
	return addr - kernel->orc.ip_addr < kernel->orc.entries.len * ORC_IP_SIZE;
}

bool kernel_field_at(const struct kernel *kernel, uint64_t addr)
{
	vec_for_each(table, &kernel->tables) {
		if (!table->count || addr - table->addr >= table->size)
			continue;
		for (int i = 0; i < FIELD_COUNT; i++)
			if (table->type->fields[i].encoding != FIELD_NONE &&
			    table->type->fields[i].offset == (addr - table->addr) % table->stride)
				return true;
	}
	return false;
}

const struct site *kernel_site(const struct kernel *kernel, enum table_id id, uint64_t addr)
{
	vec_for_range(site, &kernel->sites, addr, addr + 1)
		if (site->field == FIELD_SITE && site_table(kernel, site)->id == id)
			return site;
	return NULL;
}
