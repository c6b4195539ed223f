// SPDX-License-Identifier: GPL-2.0-or-later
/* The text is that of __sprint_symbol() in kernel/kallsyms.c. */
#include "kprof/debug/oops.h"

#include <ctype.h>

#include "kprof/object/kernel.h"
#include "kprof/object/module.h"
#include "kprof/object/note.h"
#include "kprof/object/placement.h"

#define BUILD_ID_DIGITS 40

/* One "NAME+0xOFFSET/0xSIZE". */
struct location {
	const char *name;
	uint64_t offset, size;
};

/* is_ignored_symbol() in scripts/kallsyms.c and is_mapping_symbol() leave out local labels. */
static bool is_in_kallsyms(const struct symbol *symbol)
{
	return !starts_with(symbol->name, ".L") && !starts_with(symbol->name, "L0\x01");
}

static void add_old_symbol(struct oops_object *file, struct symbol_ref ref)
{
	const struct addr_map *map = &file->object.map;
	const struct move_ref *move = addr_map_find_new(map, ref.addr);

	/* A kernel that was split after its link has unused symbols for cold parts too. */
	if (move && range_holds(move->func->cold, ref.addr))
		return;
	if (move)
		ref.addr = move->func->addr + (ref.addr - move->func->hot.addr);
	vec_push(&file->old_symbols, ref);
}

static void index_symbols(struct oops_object *file)
{
	const struct symtab *symtab = &file->object.symtab;

	file->next_named = xcalloc(symtab->by_addr.len, sizeof(*file->next_named));
	vec_for_each(ref, &symtab->by_addr) {
		if (!is_in_kallsyms(ref->symbol))
			continue;

		size_t index = ref - symtab->by_addr.at;
		size_t *first = strmap_put(&file->first_named, ref->symbol->name);

		file->next_named[index] = *first;
		*first = index + 1;
		add_old_symbol(file, *ref);
	}
	vec_sort_by_key(&file->old_symbols);
}

static struct error *open_object(struct oops_decoder *decoder, const char *path)
{
	struct oops_object *file = xcalloc(1, sizeof(*file));
	struct image *image = &file->object.image;
	CLEANUP(note_deinit) struct note note = { 0 };

	vec_push(&decoder->objects, file);
	TRY(object_open(&file->object, path));
	if (image->type == ET_REL && image_section(image, THIS_MODULE_SECTION)) {
		file->module = image_section(image, THIS_MODULE_SECTION)->data ?
				       module_image_name(image) :
				       module_name(path);
		TRY(module_place(image, PLACE_AS_LOADED));
	} else if (!image_is_kernel(image)) {
		return error_remedy(
			error_failed("%s: not a vmlinux with symbols, or a module", path),
			VMLINUX_REMEDY);
	}
	TRY(addr_map_read(&file->object.map, image));
	TRY(note_from_image(&note, image));
	if (!file->object.map.funcs.len && note.functions)
		return error_remedy(
			error_refused("%s: was optimised, and its code map has been stripped",
				      path),
			CODE_MAP_REMEDY);
	object_load_symtab(&file->object);
	index_symbols(file);
	return NULL;
}

struct error *oops_decoder_open(struct oops_decoder *decoder, const char *path, const char *modules)
{
	TRY(open_object(decoder, path));
	return modules ? module_list_given(&decoder->module_files, modules) : NULL;
}

/* Leaves *@found NULL if the decoder has no file for the @module, which is NULL for the kernel. */
static struct error *find_object(struct oops_decoder *decoder, const char *module,
				 const struct oops_object **found)
{
	*found = NULL;
	vec_for_each(file, &decoder->objects)
		if (module && (*file)->module ? !strcmp(module, (*file)->module) :
						module == (*file)->module)
			*found = *file;
	if (*found || !module)
		return NULL;

	AUTO_FREE char *path =
		module_find(&decoder->module_files, (struct module_query){ .name = module });

	if (path) {
		TRY(open_object(decoder, path));
		*found = *vec_last(&decoder->objects);
	}
	return NULL;
}

/* get_symbol_pos() in kernel/kallsyms.c lets a symbol reach to the next one. */
static uint64_t kallsyms_size(const struct symbol_ref *ref, const struct symbol_ref *end)
{
	for (const struct symbol_ref *next = ref; next < end; next++)
		if (next->addr != ref->addr && is_in_kallsyms(next->symbol) &&
		    next->symbol->section == ref->symbol->section)
			return next->addr - ref->addr;
	return 0;
}

/* The last symbol of a section reaches to a place that depends on how the file was loaded. */
static bool has_size(const struct oops_object *file, const struct symbol_ref *ref, uint64_t size)
{
	uint64_t known = kallsyms_size(ref, vec_last(&file->object.symtab.by_addr) + 1);

	return known ? known == size : size >= ref->symbol->size;
}

/* A return address belongs to the call before it, which may be the last of its block. */
static uint64_t old_address(const struct addr_map *map, uint64_t addr, bool is_return_address)
{
	const struct move_ref *before = addr_map_find_new(map, addr - 1);

	if (is_return_address && before && before->move->kind == MOVE_COPY)
		return before->move->old_addr + (addr - before->addr);
	return addr_map_to_old(map, addr);
}

static struct location translate(const struct oops_object *file, const struct symbol_ref *ref,
				 struct location location, bool is_return_address)
{
	const struct addr_map *map = &file->object.map;
	const struct move_ref *start = addr_map_find_new(map, ref->addr);
	const struct moved_func *func = start ? start->func : NULL;
	const struct move_ref *inside =
		addr_map_find_new(map, ref->addr + location.offset - (location.offset != 0));
	uint64_t addr = ref->addr;

	/* A cold part may start with kprobe guards, which are in no move of their own. */
	func = func ? func : inside ? inside->func : NULL;
	if (func) {
		bool is_cold = range_holds(func->cold, ref->addr);

		addr = func->addr + (is_cold ? 0 : ref->addr - func->hot.addr);
		if (inside && inside->func == func)
			location.offset = old_address(map, ref->addr + location.offset,
						      is_return_address && location.offset) -
					  addr;
		if (is_cold)
			location.name = NULL;
	}

	const struct symbol_ref *old = vec_find(&file->old_symbols, addr);

	if (!old)
		return (struct location){ 0 };

	uint64_t size = kallsyms_size(old, vec_last(&file->old_symbols) + 1);

	/* Hot code has been put after it, so it used to be the last of its section. */
	vec_for_range(moved, &map->by_new, addr + 1, addr + size)
		if (moved->func->addr != addr)
			size = func ? func->old_size : ref->symbol->size;

	return (struct location){ location.name ? location.name : old->symbol->name,
				  location.offset, size ? size : location.size };
}

static void note_problem(struct oops_decoder *decoder, struct oops_problem *problem,
			 const char *text, size_t length)
{
	if (problem->count++)
		return;
	problem->line = decoder->lines;
	problem->text = xstrndup(text, length);
}

/* Static functions may share a name and a size. They then have to agree on the result. */
static struct oops_problem *decode_location(struct oops_decoder *decoder,
					    const struct oops_object *file,
					    struct location *location, bool is_return_address)
{
	const size_t *first = strmap_get(&file->first_named, location->name);
	struct location result = { 0 };

	for (size_t link = first ? *first : 0; link; link = file->next_named[link - 1]) {
		const struct symbol_ref *ref = &file->object.symtab.by_addr.at[link - 1];

		if (!has_size(file, ref, location->size) || location->offset > location->size)
			continue;

		struct location old = translate(file, ref, *location, is_return_address);

		if (result.name && (old.offset != result.offset || old.size != result.size))
			return &decoder->ambiguous;
		result = old;
	}
	if (!result.name)
		return &decoder->unknown;
	*location = result;
	return NULL;
}

static bool is_name_character(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '$';
}

/* dump_stack_print_info() in lib/dump_stack.c ends its first line with the build-id. */
static void check_build_id(struct oops_decoder *decoder, const char *line)
{
	const struct oops_object *kernel = decoder->objects.at[0];
	const struct image *image = &kernel->object.image;
	const char *word = strstr(line, "Comm: ") ? strrchr(line, '#') : NULL;

	if (kernel->module || !image->build_id)
		return;

	AUTO_FREE char *own = text_hex(image->build_id, image->build_id_size);

	for (; word; word = strchr(word + 1, ' '))
		if (strspn(word + 1, "0123456789abcdef") == BUILD_ID_DIGITS &&
		    !starts_with(word + 1, own))
			note_problem(decoder, &decoder->other_build, word + 1, BUILD_ID_DIGITS);
}

/* Parses the numbers at @plus, and gives their end, or NULL. */
static const char *parse_numbers(const char *plus, struct location *location)
{
	char *end;

	if (!isxdigit((unsigned char)plus[strlen("+0x")]))
		return NULL;
	location->offset = strtoull(plus + 1, &end, 16);
	if (!starts_with(end, "/0x") || !isxdigit((unsigned char)end[strlen("/0x")]))
		return NULL;
	location->size = strtoull(end + 1, &end, 16);
	return end;
}

/* The name in " [NAME]" or " [NAME BUILD-ID]", or NULL. The caller frees it. */
static char *parse_module(const char *text)
{
	size_t length = 0;

	if (!starts_with(text, " ["))
		return NULL;
	while (is_name_character(text[2 + length]))
		length++;
	return length && text[2 + length] && strchr("] ", text[2 + length]) ?
		       xstrndup(text + 2, length) :
		       NULL;
}

/* @text ends at a NUL. */
static struct error *decode_text(struct oops_decoder *decoder, const char *text, FILE *out)
{
	/* show_ip() and __warn() name the instruction itself, and a call trace return addresses. */
	bool has_return_addresses = !strstr(text, "RIP: ") && !strstr(text, "WARNING: ");
	const char *done = text;

	check_build_id(decoder, text);
	for (const char *plus = text; (plus = strstr(plus, "+0x")); plus++) {
		struct location location;
		const char *start = plus, *end = parse_numbers(plus, &location);
		const struct oops_object *file;

		while (start > done && is_name_character(start[-1]))
			start--;
		if (!end || start == plus)
			continue;

		AUTO_FREE char *name = xstrndup(start, plus - start);
		AUTO_FREE char *module = parse_module(end);

		TRY(find_object(decoder, module, &file));
		if (!file)
			continue;
		location.name = name;

		struct oops_problem *problem =
			decode_location(decoder, file, &location, has_return_addresses);

		if (problem) {
			note_problem(decoder, problem, start, end - start);
			continue;
		}
		fprintf(out, "%.*s%s+0x%" PRIx64 "/0x%" PRIx64, (int)(start - done), done,
			location.name, location.offset, location.size);
		done = end;
	}
	fputs(done, out);
	return NULL;
}

/* The log of a serial console can hold NULs. */
struct error *oops_decode_line(struct oops_decoder *decoder, const char *line, size_t size,
			       FILE *out)
{
	decoder->lines++;
	for (const char *at = line; at < line + size; at += strlen(at) + 1) {
		TRY(decode_text(decoder, at, out));
		if (at + strlen(at) < line + size)
			fputc('\0', out);
	}
	return NULL;
}

void oops_decoder_deinit(struct oops_decoder *decoder)
{
	vec_for_each(file, &decoder->objects) {
		free((*file)->module);
		free((*file)->next_named);
		strmap_deinit(&(*file)->first_named);
		vec_free(&(*file)->old_symbols);
		object_close(&(*file)->object);
		free(*file);
	}
	vec_free(&decoder->objects);
	texts_free(&decoder->module_files);
	free(decoder->unknown.text);
	free(decoder->ambiguous.text);
	free(decoder->other_build.text);
}
