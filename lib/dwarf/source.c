// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw's own look-ups need .debug_aranges, which Clang leaves out, and search a whole unit for
 * each address. So the units are indexed here, and a function's inlined calls are listed once.
 */
#include "lib/dwarf/source.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include "lib/dwarf/line_table.h"

#define NESTING_MAX 256
#define ATTRIBUTE_DISCRIMINATOR 0x2136 /* DW_AT_GNU_discriminator, which older headers lack */

/* One address range of a unit, a function or an inlined call. */
struct die_range {
	uint64_t addr, end;
	Dwarf_Die die;
	struct frame callee,
		call; /* for a function or a call: what it is, and where it was inlined */
};

typedef VEC(struct die_range) die_range_vec;

/* One address range of a function. Its scopes are listed when it is first looked at. */
struct function_range {
	uint64_t addr, end;
	Dwarf_Die die;
	die_range_vec scopes; /* its own, then its inlined calls, outer first */
};

/* The rest is read when the unit is first looked at. */
struct unit_index {
	uint64_t offset; /* of its DIE */
	bool is_read;
	struct line_table lines;
	VEC(struct function_range) functions;
};

struct source {
	const struct image *image;
	const char *path;
	byte_vec copy; /* of a file that exists only in memory; libdw writes relocations into it */
	Dwfl *session;
	die_range_vec units; /* by address */
	struct line_sections line_sections;
	VEC(struct unit_index) indexes;
};

bool image_has_dwarf(const struct image *image)
{
	const struct section *info = image_section(image, ".debug_info");

	return (info && info->data) || image_section(image, ".zdebug_info");
}

static int open_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		     char **path, Elf **elf)
{
	const struct source *source = *context;

	(void)module, (void)name, (void)base;
	if (source->copy.len) {
		*elf = elf_memory((char *)source->copy.at, source->copy.len);
		return -1;
	}
	*path = xstrdup(source->path);
	return open(source->path, O_RDONLY | O_CLOEXEC);
}

static int section_address(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
			   const char *section_name, GElf_Word index, const GElf_Shdr *header,
			   Dwarf_Addr *addr)
{
	const struct source *source = *context;
	const struct section *section = image_section(source->image, section_name);

	(void)module, (void)name, (void)base, (void)index, (void)header;
	*addr = section ? section->addr : (Dwarf_Addr)-1;
	return 0;
}

static void add_ranges(die_range_vec *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start && start < end)
			vec_push(ranges, (struct die_range){ start, end, .die = *die });
}

/* libdw reads zstd only from elfutils 0.189 on. An older one skips such sections in silence. */
static bool has_zstd_dwarf(const struct image *debug)
{
	const struct section *info = image_section(debug, ".debug_info");

	return info && info->data && (info->flags & SHF_COMPRESSED) &&
	       info->size >= sizeof(Elf64_Chdr) && load_u32(info->data) == COMPRESS_ZSTD;
}

static struct error *unreadable(const struct image *debug)
{
	if (has_zstd_dwarf(debug))
		return error_failed(
			"%s: its DWARF is compressed with zstd, which this libdw cannot read; "
			"`objcopy --decompress-debug-sections` makes it readable",
			debug->path);
	return error_failed("%s: cannot read its DWARF: %s", debug->path, dwfl_errmsg(-1));
}

static uint64_t number_of(Dwarf_Die *die, unsigned int name, uint64_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

/* By now libdw has decompressed and relocated the section. */
static struct cursor debug_section(Elf *elf, const char *ending)
{
	GElf_Shdr header;
	size_t names = 0;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) ?
					   elf_strptr(elf, names, header.sh_name) :
					   NULL;
		Elf_Data *data =
			name && ends_with(name, ending) ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf && header.sh_type == SHT_PROGBITS)
			return cursor_over(data->d_buf, data->d_size);
	}
	return cursor_over(NULL, 0);
}

static void prepare_indexes(struct source *source, Elf *elf)
{
	source->line_sections = (struct line_sections){ debug_section(elf, "debug_line"),
							debug_section(elf, "debug_line_str"),
							debug_section(elf, "debug_str") };
	vec_for_each(unit, &source->units) {
		uint64_t offset = dwarf_dieoffset(&unit->die);

		if (!source->indexes.len || vec_last(&source->indexes)->offset != offset)
			vec_push(&source->indexes, (struct unit_index){ .offset = offset });
	}
	vec_sort_by_key(&source->indexes);
}

struct error *source_open(struct source **result, const struct image *debug,
			  const struct image *image)
{
	/* libdw needs its search for debug files to find the part that dwz has moved out. */
	static const Dwfl_Callbacks callbacks = { .find_elf = open_file,
						  .find_debuginfo = dwfl_standard_find_debuginfo,
						  .section_address = section_address };
	struct source *source = xcalloc(1, sizeof(*source));
	Dwarf *dwarf = NULL;
	Dwarf_Addr bias;
	Dwarf_Die die;
	void **context;

	*source = (struct source){ image, debug->path, .session = dwfl_begin(&callbacks) };
	if (!debug->file.mapped)
		vec_append(&source->copy, debug->file.data, debug->file.size);

	Dwfl_Module *module =
		source->session ? dwfl_report_module(source->session, "", 0, UINT64_MAX) : NULL;

	if (module && dwfl_report_end(source->session, NULL, NULL) == 0) {
		dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
		*context = source;
		dwarf = dwfl_module_getdwarf(module, &bias);
	}
	for (Dwarf_CU *unit = NULL;
	     dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
		add_ranges(&source->units, &die);
	if (!dwarf || (!source->units.len && has_zstd_dwarf(debug))) {
		struct error *error = unreadable(debug);

		source_close(source);
		return error;
	}
	prepare_indexes(source, dwarf_getelf(dwarf));
	vec_sort_by_key(&source->units);
	*result = source;
	return NULL;
}

static void add_inlined_calls(die_range_vec *scopes, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > NESTING_MAX || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine)
			add_ranges(scopes, &die);
		if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block)
			add_inlined_calls(scopes, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void add_functions(die_range_vec *ranges, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > NESTING_MAX || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_ranges(ranges, &die);
		else if (tag == DW_TAG_namespace)
			add_functions(ranges, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static bool holds(const struct die_range *range, uint64_t addr)
{
	return addr >= range->addr && addr < range->end;
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static struct unit_index *index_of(struct source *source, Dwarf_Die *unit)
{
	struct unit_index *index = vec_floor(&source->indexes, dwarf_dieoffset(unit));
	AUTO_VEC die_range_vec ranges = { 0 };

	if (index->is_read)
		return index;
	index->is_read = true;
	line_table_read(&index->lines, &source->line_sections,
			number_of(unit, DW_AT_stmt_list, UINT64_MAX),
			text_of(unit, DW_AT_comp_dir));
	add_functions(&ranges, unit, 0);
	vec_for_each(range, &ranges)
		vec_push(&index->functions,
			 (struct function_range){ range->addr, range->end, .die = range->die });
	vec_sort_by_key(&index->functions);
	return index;
}

/* The line of an outer frame is that of the inlined call, which is an attribute of the call. */
static void describe_scope(struct die_range *scope, Dwarf_Die *unit, const struct line_table *lines)
{
	Dwarf_Die *die = &scope->die;

	scope->callee.function = dwarf_diename(die);
	scope->callee.linkage_name = text_of(die, DW_AT_linkage_name)		   ?:
					     text_of(die, DW_AT_MIPS_linkage_name) ?:
					     scope->callee.function;
	scope->callee.directory = text_of(unit, DW_AT_comp_dir);
	dwarf_decl_line(die, &scope->callee.first_line);
	scope->call.file = line_table_file(lines, number_of(die, DW_AT_call_file, UINT64_MAX));
	scope->call.line = number_of(die, DW_AT_call_line, 0);
	scope->call.discriminator = number_of(die, ATTRIBUTE_DISCRIMINATOR, 0);
}

static const die_range_vec *scopes_at(struct unit_index *index, Dwarf_Die *unit, uint64_t addr)
{
	static const die_range_vec none;
	struct function_range *function = vec_floor(&index->functions, addr);

	if (!function || addr >= function->end)
		return &none;
	if (!function->scopes.len) {
		add_ranges(&function->scopes, &function->die);
		add_inlined_calls(&function->scopes, &function->die, 0);
		vec_for_each(scope, &function->scopes)
			describe_scope(scope, unit, &index->lines);
	}
	return &function->scopes;
}

void source_frames(struct source *source, uint64_t addr, frame_vec *frames)
{
	struct die_range *unit = vec_floor(&source->units, addr);

	frames->len = 0;
	if (!unit || !holds(unit, addr))
		return;

	struct unit_index *index = index_of(source, &unit->die);
	const struct line_table *lines = &index->lines;
	const die_range_vec *scopes = scopes_at(index, &unit->die, addr);

	vec_for_each(scope, scopes) {
		if (!holds(scope, addr))
			continue;
		if (frames->len) {
			vec_last(frames)->file = scope->call.file;
			vec_last(frames)->line = scope->call.line;
			vec_last(frames)->discriminator = scope->call.discriminator;
		}
		vec_push(frames, scope->callee);
	}

	const struct line_row *row = line_table_row(lines, addr);

	if (!row)
		return;
	if (!frames->len)
		vec_push(frames,
			 (struct frame){ .directory = text_of(&unit->die, DW_AT_comp_dir) });
	vec_last(frames)->file = line_table_file(lines, row->file);
	vec_last(frames)->line = (int)row->line;
	vec_last(frames)->discriminator = row->discriminator;
}

void source_close(struct source *source)
{
	if (!source)
		return;
	dwfl_end(source->session);
	vec_free(&source->copy);
	vec_free(&source->units);
	vec_for_each(index, &source->indexes) {
		line_table_deinit(&index->lines);
		vec_for_each(function, &index->functions)
			vec_free(&function->scopes);
		vec_free(&index->functions);
	}
	vec_free(&source->indexes);
	free(source);
}
