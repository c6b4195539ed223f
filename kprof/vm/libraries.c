// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The search follows ld.so(8). The program is not trusted and may name any file on this machine,
 * so a file counts only if it is an ELF file of the right type, for the program's machine.
 */
#include "kprof/vm/libraries.h"

#include <gelf.h>
#include <sys/stat.h>

#include "kprof/vm/initramfs.h"
#include "lib/base/cursor.h"
#include "lib/base/path.h"

#define GLIBC_CACHE "/etc/ld.so.cache"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_HEADER_BYTES 48
#define CACHE_ENTRY_BYTES 24
#define SYSTEM_DIRECTORIES "/$LIB:/usr/$LIB"
#define MUSL_DIRECTORIES "/lib:/usr/local/lib:/usr/lib"
/* Each $LIB or $PLATFORM multiplies the directories to try. */
#define MAX_TOKENS 4

/* What the dynamic linker reads of an ELF file. */
struct elf_object {
	char *path;
	const struct elf_object *parent; /* the first object that needed it */
	GElf_Ehdr header;
	bool is_dynamic, is_pie;
	char *interpreter, *soname, *rpath, *runpath; /* each may be NULL */
	text_vec needed;
};

struct library_search {
	VEC(struct elf_object *) objects; /* the program, then the others in the order of loading */
	struct strmap loaded;		  /* names that were already searched for */
	struct input cache;		  /* glibc's, or empty */
	char *system_directories;
	bool is_musl;
	text_vec *files;
};

static void object_destroy(struct elf_object *object)
{
	if (!object)
		return;
	free(object->path);
	free(object->interpreter);
	free(object->soname);
	free(object->rpath);
	free(object->runpath);
	texts_free(&object->needed);
	free(object);
}

static void search_deinit(struct library_search *search)
{
	vec_for_each(object, &search->objects)
		object_destroy(*object);
	vec_free(&search->objects);
	strmap_deinit(&search->loaded);
	input_close(&search->cache);
	free(search->system_directories);
}

static void end_elf(Elf **elf)
{
	elf_end(*elf);
}

/* NULL unless it is an executable or a shared library for x86. */
static Elf *begin_elf(const struct input *file, GElf_Ehdr *header)
{
	elf_version(EV_CURRENT);

	Elf *elf = elf_memory((char *)file->data, file->size);

	if (gelf_getehdr(elf, header) && (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
	    (header->e_machine == EM_X86_64 || header->e_machine == EM_386))
		return elf;
	elf_end(elf);
	return NULL;
}

bool is_x86_program(const struct input *file)
{
	GElf_Ehdr header;
	CLEANUP(end_elf) Elf *elf = begin_elf(file, &header);

	return elf != NULL;
}

/* The string at @offset, or NULL if it does not end within the file. */
static const char *string_at(const struct input *file, uint64_t offset)
{
	if (offset >= file->size || !memchr(file->data + offset, '\0', file->size - offset))
		return NULL;
	return (const char *)file->data + offset;
}

static void keep_string(char **field, const char *text)
{
	free(*field);
	*field = text ? xstrdup(text) : NULL;
}

/* A program may have no section headers, so only its segments are read. */
static uint64_t offset_of_address(Elf *elf, uint64_t addr)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && addr - segment.p_vaddr < segment.p_filesz)
			return segment.p_offset + (addr - segment.p_vaddr);
	return UINT64_MAX;
}

static void read_dynamic(struct elf_object *object, const struct input *file, Elf *elf,
			 const GElf_Phdr *segment)
{
	Elf_Data *table =
		elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_DYN);
	uint64_t strings = UINT64_MAX;
	GElf_Dyn entry;

	object->is_dynamic = table != NULL;
	for (int i = 0; gelf_getdyn(table, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == DT_STRTAB)
			strings = offset_of_address(elf, entry.d_un.d_ptr);
	for (int i = 0; gelf_getdyn(table, i, &entry) && entry.d_tag != DT_NULL; i++) {
		uint64_t value = entry.d_un.d_val;
		const char *text = range_fits(strings, value, file->size) ?
					   string_at(file, strings + value) :
					   NULL;

		if ((entry.d_tag == DT_NEEDED || entry.d_tag == DT_FILTER) && text)
			vec_push(&object->needed, xstrdup(text));
		else if (entry.d_tag == DT_SONAME)
			keep_string(&object->soname, text);
		else if (entry.d_tag == DT_RPATH)
			keep_string(&object->rpath, text);
		else if (entry.d_tag == DT_RUNPATH)
			keep_string(&object->runpath, text);
		else if (entry.d_tag == DT_FLAGS_1)
			object->is_pie = value & DF_1_PIE;
	}
}

/* Opens regular files only. A device, a pipe or a file in /proc could block or have an effect. */
static bool open_ordinary(struct input *file, const char *path)
{
	AUTO_FREE char *resolved = realpath(path, NULL);
	struct stat status;

	if (!resolved || initramfs_hides(resolved) || stat(resolved, &status) < 0 ||
	    !S_ISREG(status.st_mode))
		return false;
	error_free(input_open(file, resolved, status.st_size));
	return file->size > 0;
}

/* NULL unless @path is an executable or a shared library for x86. */
static struct elf_object *object_read(const char *path)
{
	CLEANUP(input_close) struct input file = { 0 };
	GElf_Ehdr header;
	GElf_Phdr segment;
	CLEANUP(end_elf) Elf *elf = open_ordinary(&file, path) ? begin_elf(&file, &header) : NULL;

	if (!elf)
		return NULL;

	struct elf_object *object = xcalloc(1, sizeof(*object));

	object->path = xstrdup(path);
	object->header = header;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_INTERP && !object->interpreter)
			keep_string(&object->interpreter, string_at(&file, segment.p_offset));
		else if (segment.p_type == PT_DYNAMIC && !object->is_dynamic)
			read_dynamic(object, &file, elf, &segment);
	}
	return object;
}

static bool same_machine(const struct elf_object *a, const struct elf_object *b)
{
	return a->header.e_machine == b->header.e_machine &&
	       a->header.e_ident[EI_CLASS] == b->header.e_ident[EI_CLASS];
}

/* Takes ownership of @object. */
static void add_object(struct library_search *search, struct elf_object *object,
		       const struct elf_object *parent)
{
	object->parent = parent;
	vec_push(&search->objects, object);
	if (object->soname)
		strmap_put(&search->loaded, object->soname);
	if (parent)
		vec_push(search->files, xstrdup(object->path));
}

static bool try_file(struct library_search *search, const struct elf_object *parent,
		     const char *path)
{
	struct elf_object *library = object_read(path);

	if (!library || !same_machine(library, parent) || library->header.e_type != ET_DYN ||
	    !library->is_dynamic || library->is_pie) {
		object_destroy(library);
		return false;
	}
	add_object(search, library, parent);
	return true;
}

/* The length of $NAME or ${NAME} at @text, or 0. */
static size_t token_length(const char *text, const char *name)
{
	bool braced = text[1] == '{';
	size_t length = 1 + braced + strlen(name);

	if (!starts_with(text + 1 + braced, name) || (braced && text[length] != '}'))
		return 0;
	return length + braced;
}

/*
 * Adds each path that @done followed by @rest can expand to. $ORIGIN is the directory of @owner.
 * $LIB and $PLATFORM depend on the distribution and the guest's CPU, so each usual value is tried.
 */
static void expand(text_vec *paths, const char *done, const char *rest,
		   const struct elf_object *owner, int tokens_left)
{
	AUTO_FREE char *origin = path_directory(owner->path);
	const char *const values[][2] = {
		{ "ORIGIN", origin },
		{ "LIB", "lib/x86_64-linux-gnu" },
		{ "LIB", "lib/i386-linux-gnu" },
		{ "LIB", "lib64" },
		{ "LIB", "lib32" },
		{ "LIB", "lib" },
		{ "PLATFORM", "x86_64" },
		{ "PLATFORM", "haswell" },
		{ "PLATFORM", "i686" },
	};
	bool expanded = false;

	for (const char *at = rest; tokens_left && !expanded && (at = strchr(at, '$')); at++) {
		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			size_t length = token_length(at, values[i][0]);

			if (!length)
				continue;

			AUTO_FREE char *start =
				xasprintf("%s%.*s%s", done, (int)(at - rest), rest, values[i][1]);

			expand(paths, start, at + length, owner, tokens_left - 1);
			expanded = true;
		}
	}
	if (!expanded)
		vec_push(paths, xasprintf("%s%s", done, rest));
}

/* ld.so picks a glibc-hwcaps build by the guest's CPU, so every build that exists is taken. */
static bool try_directory(struct library_search *search, const struct elf_object *parent,
			  const char *directory, const char *name)
{
	static const char *const variants[] = { "", "glibc-hwcaps/x86-64-v2/",
						"glibc-hwcaps/x86-64-v3/",
						"glibc-hwcaps/x86-64-v4/" };
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
		AUTO_FREE char *path = xasprintf("%s/%s%s", directory, variants[i], name);

		found |= try_file(search, parent, path);
	}
	return found;
}

/* @list comes from @owner, and may be NULL. An empty entry is the current directory. */
static bool try_list(struct library_search *search, const struct elf_object *parent,
		     const char *name, const char *list, const struct elf_object *owner)
{
	AUTO_FREE char *copy = list && *list ? xstrdup(list) : NULL;
	bool found = false;

	for (char *rest = copy, *entry; !found && (entry = strsep(&rest, ":;\n"));) {
		CLEANUP(texts_free) text_vec directories = { 0 };

		expand(&directories, "", *entry ? entry : ".", owner, MAX_TOKENS);
		vec_for_each(directory, &directories)
			found |= try_directory(search, parent, *directory, name);
	}
	return found;
}

/*
 * glibc's sysdeps/generic/dl-cache.h has the format. The number of entries follows the magic. An
 * entry has flags, then the offsets of a name and of its path. An older format may come first.
 */
static bool try_cache(struct library_search *search, const struct elf_object *parent,
		      const char *name)
{
	const struct input *file = &search->cache;
	const uint8_t *start =
		file->size ? memmem(file->data, file->size, CACHE_MAGIC, strlen(CACHE_MAGIC)) :
			     NULL;
	const struct input cache = { .data = start,
				     .size = start ? file->size - (start - file->data) : 0 };
	bool found = false;

	if (cache.size < CACHE_HEADER_BYTES)
		return false;

	size_t count = MIN(load_u32(start + strlen(CACHE_MAGIC)),
			   (cache.size - CACHE_HEADER_BYTES) / CACHE_ENTRY_BYTES);

	for (size_t i = 0; i < count; i++) {
		const uint8_t *entry = start + CACHE_HEADER_BYTES + i * CACHE_ENTRY_BYTES;
		const char *key = string_at(&cache, load_u32(entry + 4));
		const char *path = string_at(&cache, load_u32(entry + 8));

		if (key && path && strcmp(key, name) == 0)
			found |= try_file(search, parent, path);
	}
	return found;
}

static bool try_path(struct library_search *search, const struct elf_object *parent,
		     const char *name)
{
	CLEANUP(texts_free) text_vec paths = { 0 };
	bool found = false;

	expand(&paths, "", name, parent, MAX_TOKENS);
	vec_for_each(path, &paths)
		found |= try_file(search, parent, *path);
	return found;
}

static bool find_library(struct library_search *search, const struct elf_object *parent,
			 const char *name)
{
	const struct elf_object *program = search->objects.at[0];
	const char *user_directories = getenv("LD_LIBRARY_PATH");

	if (strchr(name, '/'))
		return try_path(search, parent, name);
	/* musl's interpreter is its C library too. It searches $LD_LIBRARY_PATH first. */
	if (search->is_musl && (starts_with(name, "libc.") ||
				try_list(search, parent, name, user_directories, program)))
		return true;
	/* An RPATH also serves the libraries' libraries. Under musl, so does a RUNPATH. */
	for (const struct elf_object *owner = parent;
	     owner && (search->is_musl || !parent->runpath); owner = owner->parent)
		if ((search->is_musl || !owner->runpath) &&
		    try_list(search, parent, name, owner->runpath ?: owner->rpath, owner))
			return true;
	return try_list(search, parent, name, user_directories, program) ||
	       try_list(search, parent, name, parent->runpath, parent) ||
	       try_cache(search, parent, name) ||
	       try_list(search, parent, name, search->system_directories, program);
}

static void use_musl_directories(struct library_search *search)
{
	CLEANUP(input_close) struct input list = { 0 };
	const char *path = search->objects.at[0]->header.e_machine == EM_386 ?
				   "/etc/ld-musl-i386.path" :
				   "/etc/ld-musl-x86_64.path";

	search->is_musl = true;
	if (!open_ordinary(&list, path)) {
		search->system_directories = xstrdup(MUSL_DIRECTORIES);
		return;
	}
	search->system_directories = xstrndup((const char *)list.data, list.size);
	vec_push(search->files, xstrdup(path));
}

/* A glibc that is installed under a prefix of its own has its libraries beside its interpreter. */
static void use_glibc_directories(struct library_search *search, const char *interpreter)
{
	AUTO_FREE char *resolved = interpreter ? realpath(interpreter, NULL) : NULL;
	AUTO_FREE char *directory = resolved ? path_directory(resolved) : NULL;

	search->system_directories = directory ? xasprintf("%s:" SYSTEM_DIRECTORIES, directory) :
						 xstrdup(SYSTEM_DIRECTORIES);
	if (open_ordinary(&search->cache, GLIBC_CACHE))
		vec_push(search->files, xstrdup(GLIBC_CACHE));
}

static struct error *add_interpreter(struct library_search *search,
				     const struct elf_object *program)
{
	struct elf_object *interpreter = object_read(program->interpreter);

	if (!interpreter || !same_machine(interpreter, program) || interpreter->interpreter) {
		object_destroy(interpreter);
		return error_failed("%s: its interpreter %s is missing, or is no ELF interpreter "
				    "for its machine",
				    program->path, program->interpreter);
	}
	add_object(search, interpreter, program);
	return NULL;
}

struct error *libraries_find(const char *path, text_vec *files)
{
	CLEANUP(search_deinit) struct library_search search = { .files = files };
	struct elf_object *program = object_read(path);
	struct error *error = NULL;

	if (!program)
		return error_failed("%s: not an x86 program", path);
	add_object(&search, program, NULL);
	if (program->interpreter)
		TRY(add_interpreter(&search, program));
	else if (!program->needed.len)
		return NULL;
	if (program->interpreter && starts_with(basename(program->interpreter), "ld-musl-"))
		use_musl_directories(&search);
	else
		use_glibc_directories(&search, program->interpreter);

	/* Each name is searched for only once, so this ends even if libraries need each other. */
	for (size_t i = 0; i < search.objects.len; i++) {
		const struct elf_object *object = search.objects.at[i];

		vec_for_each(name, &object->needed) {
			if (strmap_get(&search.loaded, *name))
				continue;
			strmap_put(&search.loaded, *name);
			if (!find_library(&search, object, *name) && !error)
				error = error_remedy(
					error_failed("%s: needs %s, and no such library for its "
						     "machine was found",
						     object->path, *name),
					"install it, or name its directory in LD_LIBRARY_PATH");
		}
	}
	return error;
}
