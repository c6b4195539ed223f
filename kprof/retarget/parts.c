// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/retarget/parts.h"

#include <sha1.h>

#include "kprof/object/module.h"
#include "kprof/retarget/context.h"
#include "lib/base/memstream.h"
#include "lib/base/walk.h"

struct recorded_func {
	const struct profile *part;
	const struct meta_function *meta;
	char *plain; /* its name without a local's number */
	char *base;  /* base_name() of that */
	bool is_local;
	size_t source; /* for a local, an index into part_index.source_sizes */
	size_t next;   /* with the same base name, plus 1 */
};

/* The symbol that a file has for a recorded function. */
struct definition {
	uint64_t index; /* into part_index.funcs */
	const struct symbol *symbol;
};

typedef VEC(struct definition) definition_vec;

static void index_part(struct part_index *index, const struct profile *part)
{
	CLEANUP(strmap_deinit) struct strmap sources = { 0 };

	vec_for_each(function, &part->meta.functions) {
		const char *number = local_number(function->name);
		struct recorded_func func = { .part = part, .meta = function, .is_local = number };

		func.plain = number ? xstrndup(function->name, number - function->name) :
				      xstrdup(function->name);
		func.base = base_name(func.plain);
		if (func.is_local) {
			size_t *source = strmap_put(&sources, function->file ? function->file : "");

			func.source = *source ? *source - 1 : index->source_sizes.len;
			*source = func.source + 1;
			if (func.source >= index->source_sizes.len)
				vec_push(&index->source_sizes, 0);
			index->source_sizes.at[func.source]++;
		}

		size_t *first = strmap_put(&index->by_base_name, func.base);

		func.next = *first;
		vec_push(&index->funcs, func);
		*first = index->funcs.len;
	}
}

void part_index_init(struct part_index *index, const struct profile *profile)
{
	*index = (struct part_index){ .profile = profile };
	index_part(index, profile);
	vec_for_each(module, &profile->meta.modules)
		index_part(index, module);
}

void part_index_deinit(struct part_index *index)
{
	vec_for_each(func, &index->funcs) {
		free(func->plain);
		free(func->base);
	}
	vec_free(&index->funcs);
	vec_free(&index->source_sizes);
	strmap_deinit(&index->by_base_name);
}

static const struct recorded_func *numbered(const struct part_index *index, size_t number)
{
	return number ? &index->funcs.at[number - 1] : NULL;
}

#define for_each_with_base(func, index, name)                                           \
	for (const struct recorded_func *(func) = first_with_base(index, name); (func); \
	     (func) = numbered(index, (func)->next))

static const struct recorded_func *first_with_base(const struct part_index *index, const char *base)
{
	const size_t *first = strmap_get(&index->by_base_name, base);

	return numbered(index, first ? *first : 0);
}

/* A stripped file does not name its sources, and then any source may be meant. */
static bool may_be(const struct recorded_func *func, bool is_local, const char *source)
{
	return func->is_local == is_local &&
	       (!source || !func->meta->file || strcmp(source, func->meta->file) == 0);
}

static bool is_in_part(const struct part_index *index, const struct recorded_func *func,
		       const struct profile *part)
{
	for_each_with_base(other, index, func->base) if (other->part == part &&
							 may_be(other, func->is_local,
								func->meta->file)) return true;
	return false;
}

/* Lists, in the order of the index, the functions that @image defines and that @own lacks. */
static void find_definitions(const struct part_index *index, const struct image *image,
			     const struct profile *own, definition_vec *found)
{
	size_t kept = 0;

	vec_for_each(symbol, &image->symbols) {
		if (symbol->type != STT_FUNC || symbol->section == SHN_UNDEF)
			continue;

		AUTO_FREE char *base = strchr(symbol->name, '.') ? base_name(symbol->name) : NULL;

		for_each_with_base(func, index,
				   base ? base :
					  symbol->name) if (may_be(func, symbol->bind == STB_LOCAL,
								   symbol_source(symbol)) &&
							    !is_in_part(index, func, own))
			vec_push(found, (struct definition){ func - index->funcs.at, symbol });
	}
	vec_sort_by_key(found);
	vec_for_each(definition, found)
		if (!kept || found->at[kept - 1].index != definition->index)
			found->at[kept++] = *definition;
	found->len = kept;
}

/*
 * Whether these definitions, all of one part, show that code has moved from it. Any global function
 * does, because its name is unique in a kernel. But many files named inode.c have a local
 * init_once(), so it takes most of a source file's locals, and a lone one must have kept its size.
 */
static bool shows_move(const struct part_index *index, const struct definition *first,
		       const struct definition *end)
{
	AUTO_FREE size_t *counts = xcalloc(index->source_sizes.len, sizeof(*counts));

	for (const struct definition *definition = first; definition < end; definition++) {
		const struct recorded_func *func = &index->funcs.at[definition->index];

		if (!func->is_local) {
			if (definition->symbol->bind == STB_GLOBAL &&
			    strcmp(func->plain, "init_module") != 0 &&
			    strcmp(func->plain, "cleanup_module") != 0)
				return true;
			continue;
		}

		size_t count = ++counts[func->source];

		if (2 * count > index->source_sizes.at[func->source] &&
		    (count > 1 || definition->symbol->size == func->meta->size))
			return true;
	}
	return false;
}

/* Lists the functions that have moved to @image from other parts than @own. */
static void find_moved(const struct part_index *index, const struct image *image,
		       const struct profile *own, definition_vec *moved)
{
	AUTO_VEC definition_vec found = { 0 };

	find_definitions(index, image, own, &found);
	for (size_t first = 0, end = 0; first < found.len; first = end) {
		const struct profile *part = index->funcs.at[found.at[first].index].part;

		while (end < found.len && index->funcs.at[found.at[end].index].part == part)
			end++;
		if (shows_move(index, found.at + first, found.at + end))
			vec_append(moved, found.at + first, end - first);
	}
}

static char *copy_text(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

static void copy_header(struct profile *to, const struct profile *from)
{
	to->fdata.kind = from->fdata.kind;
	to->fdata.bolted = from->fdata.bolted;
	to->fdata.events = copy_text(from->fdata.events);
	to->meta.release = copy_text(from->meta.release);
}

static struct meta_function *copy_function(struct profile *to, const char *name,
					   const struct meta_function *function)
{
	struct meta_function *copy = meta_add(&to->meta, name, function->size, function->hash);

	meta_describe(copy, function->file, function->blocks);
	return copy;
}

static void copy_own(struct profile *to, const struct profile *own)
{
	to->meta.build_id = copy_text(own->meta.build_id);
	vec_for_each(name, &own->fdata.names)
		fdata_location(&to->fdata, *name, 0);
	vec_for_each(record, &own->fdata.records)
		vec_push(&to->fdata.records, *record);
	vec_for_each(function, &own->meta.functions)
		copy_function(to, function->name, function);
	vec_for_each(weight, &own->meta.recorded.list)
		weights_add(&to->meta.recorded, weight->name, weight->count);
}

/* Adds @func to the meta file of @to, and returns its name there. A local may need a new number. */
static const char *adopt_function(struct profile *to, const struct recorded_func *func)
{
	const struct weights *scaled = &func->part->meta.recorded;
	AUTO_FREE char *name = xstrdup(func->meta->name);

	if (!func->is_local && meta_find(&to->meta, name))
		return NULL;
	for (size_t number = 1; meta_find(&to->meta, name); number++) {
		free(name);
		name = xasprintf("%s/%zu", func->plain, number);
	}
	if (strmap_get(&scaled->index, func->meta->name))
		weights_add(&to->meta.recorded, name, weights_get(scaled, func->meta->name, 0));

	struct meta_function *copy = copy_function(to, name, func->meta);

	copy->moved = true;
	return copy->name;
}

/* Of the functions that stay behind, only a global one can still be named. */
static struct fdata_location adopt_location(struct fdata *to, const struct fdata *from,
					    const char **new_names, struct fdata_location location)
{
	const char *name = fdata_name(from, location);

	if (location.symbol && new_names[location.name])
		return fdata_location(to, new_names[location.name], location.offset);
	return location.symbol && !local_number(name) ? fdata_location(to, name, location.offset) :
							fdata_unknown(to);
}

/*
 * @new_names is indexed like the names of @from, and has NULL for the functions that stay behind.
 * Adds to @calls how often those were called by the others.
 */
static void adopt_records(struct fdata *to, const struct fdata *from, const char **new_names,
			  struct weights *calls)
{
	vec_for_each(record, &from->records) {
		struct fdata_record copy = { .count = record->count,
					     .mispredicts = record->mispredicts };
		bool starts = record->from.symbol && new_names[record->from.name];
		bool ends = record->to.symbol && new_names[record->to.name];

		if (!starts && !(ends && !record->to.offset))
			continue;
		copy.from = starts ? adopt_location(to, from, new_names, record->from) :
				     fdata_unknown(to);
		if (to->kind == FDATA_BRANCHES)
			copy.to = adopt_location(to, from, new_names, record->to);
		if (!ends && copy.to.symbol)
			weights_add(calls, fdata_name(to, copy.to), copy.count);
		vec_push(&to->records, copy);
	}
}

/* A call between two parts is in both: the callee's part has it as an entry from nowhere. */
static void drop_doubled_entries(struct fdata *fdata, struct weights *calls)
{
	size_t kept = 0;

	vec_for_each(record, &fdata->records) {
		struct named_weight *call =
			!record->from.symbol && record->to.symbol ?
				weights_find(calls, fdata_name(fdata, record->to)) :
				NULL;

		if (call) {
			uint64_t doubled = MIN(record->count, call->count);

			call->count -= doubled;
			record->count -= doubled;
			record->mispredicts = MIN(record->mispredicts, record->count);
		}
		if (record->count || !call)
			fdata->records.at[kept++] = *record;
	}
	fdata->records.len = kept;
}

static void adopt_all(struct profile *to, const struct part_index *index,
		      const definition_vec *moved)
{
	CLEANUP(weights_deinit) struct weights calls = { 0 };

	for (size_t i = 0; i < moved->len;) {
		const struct profile *from = index->funcs.at[moved->at[i].index].part;
		AUTO_FREE const char **new_names =
			xcalloc(from->fdata.names.len, sizeof(*new_names));

		for (; i < moved->len && index->funcs.at[moved->at[i].index].part == from; i++) {
			const struct recorded_func *func = &index->funcs.at[moved->at[i].index];
			const size_t *name = strmap_get(&from->fdata.name_index, func->meta->name);

			if (name && from->fdata.kind == to->fdata.kind)
				new_names[*name] = adopt_function(to, func);
		}
		adopt_records(&to->fdata, &from->fdata, new_names, &calls);
	}
	drop_doubled_entries(&to->fdata, &calls);
}

/* NULL for vmlinux, for vmlinux.o and for a program. The caller frees it. */
static char *name_if_module(const struct image *image)
{
	return image->type == ET_REL && !image_is_kernel_object(image) ? module_image_name(image) :
									 NULL;
}

static bool was_recorded_on(const struct profile *part, const struct image *image)
{
	AUTO_FREE char *id = text_hex(image->build_id, image->build_id_size);

	return part && same_text(part->meta.build_id, id);
}

/* The part that was recorded on this file or on another build of it, or NULL. */
static const struct profile *own_part(const struct profile *profile, const struct image *image)
{
	AUTO_FREE char *name = name_if_module(image);

	if (same_text(profile->meta.module, name) || was_recorded_on(profile, image))
		return profile;
	return name ? meta_find_module(&profile->meta, name) : NULL;
}

void part_index_select(const struct part_index *index, const struct image *image,
		       struct profile *part)
{
	const struct profile *own = own_part(index->profile, image);
	AUTO_VEC definition_vec moved = { 0 };

	part->meta_state = META_PRESENT;
	part->meta.module = name_if_module(image);
	if (!was_recorded_on(own, image))
		find_moved(index, image, own, &moved);
	if (!own && !moved.len)
		return;
	copy_header(part, own ? own : index->funcs.at[moved.at->index].part);
	if (own)
		copy_own(part, own);
	adopt_all(part, index, &moved);
	if (!own && !part_has_weight(part))
		part->fdata.records.len = 0;
}

bool part_has_weight(const struct profile *part)
{
	vec_for_each(record, &part->fdata.records)
		if (record->from.symbol && record->count)
			return true;
	return false;
}

char *part_digest(const struct profile *part)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = xopen_memstream(&text, &size);
	char digest[SHA1_DIGEST_STRING_LENGTH];

	fdata_print(&part->fdata, stream);
	meta_print(&part->meta, 0, stream);
	xclose_memstream(stream);
	return xstrdup(SHA1Data((const uint8_t *)text, size, digest));
}

/* kbuild links a module only after vmlinux, and compiles NAME.o before. */
struct error *module_open_symbols(struct image *image, const char *path)
{
	AUTO_FREE char *object =
		ends_with(path, ".ko") ? xasprintf("%.*s.o", (int)strlen(path) - 3, path) : NULL;

	return image_open(image, is_regular_file(object) ? object : path);
}

/* A module that has not been compiled yet is passed over. */
static struct error *mark_moved_to_modules(struct profile *profile, const char *modules)
{
	CLEANUP(texts_free) text_vec files = { 0 };
	CLEANUP(part_index_deinit) struct part_index index = { .profile = profile };

	TRY(module_list_given(&files, modules));
	index_part(&index, profile);
	vec_for_each(path, &files) {
		CLEANUP(image_close) struct image image = { 0 };
		AUTO_VEC definition_vec moved = { 0 };

		error_free(module_open_symbols(&image, *path));
		find_moved(&index, &image, NULL, &moved);
		vec_for_each(definition, &moved)
			profile->meta.functions.at[definition->index].moved = true;
	}
	return NULL;
}

/* The modules' parts stay with that of vmlinux. */
static void replace_by_part(struct profile *profile, const struct image *image)
{
	struct part_index index;
	struct profile part = { 0 };

	part_index_init(&index, profile);
	part_index_select(&index, image, &part);
	part_index_deinit(&index);
	if (!part.meta.module) {
		part.meta.modules = profile->meta.modules;
		memset(&profile->meta.modules, 0, sizeof(profile->meta.modules));
	}
	profile_deinit(profile);
	*profile = part;
}

struct error *profile_select_part(struct profile *profile, const char *path,
				  const struct image *image, const char *modules)
{
	AUTO_FREE char *recorded = copy_text(profile->meta.module);

	if (profile->meta_state != META_PRESENT || was_recorded_on(profile, image))
		return NULL;
	if (recorded || profile->meta.modules.len || image->type == ET_REL)
		replace_by_part(profile, image);
	if (profile->meta.module)
		return NULL;
	if (recorded && !profile->fdata.records.len)
		return error_remedy(error_refused("%s: is a profile of the module %s, not of %s",
						  path, recorded, image->path),
				    "give that module's .ko file, or the kernel's profile");
	return modules ? mark_moved_to_modules(profile, modules) : NULL;
}

struct error *profile_require_part(const struct profile *profile, const char *path)
{
	if (!profile->meta.module || profile->fdata.records.len)
		return NULL;
	return error_remedy(
		error_refused("%s: holds no profile for the module %s", path, profile->meta.module),
		"record while the module works, and convert with --modules");
}
